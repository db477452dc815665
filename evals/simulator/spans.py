"""`trace_span.csv`: a span on each side of a call, and one for a database query."""

import numpy as np

from evals.simulator.calls import OK, Calls
from evals.simulator.cluster import MIDNIGHT, NODE_OF, OPERATIONS, OUTSIDE, PODS, Floats, Ints
from evals.simulator.lines import Part, Text, choose, hexadecimal, join, pick, row, scrambled

HEADER = "timestamp,cmdb_id,span_id,trace_id,duration,type,status_code,operation_name,parent_span"
CLOCK_SKEW = np.array([0.0, 0.002, -0.001, 0.004, -0.003, 0.001])  # Seconds, for each node.
SUCCESS = {"frontend": "200", "cartservice": "Ok", "emailservice": "OK", "paymentservice": "OK"}

_NAMES = [
    "hipstershop.Frontend/Recv." + op.name if op.service == "frontend" else op.name
    for op in OPERATIONS
]
_HAS_QUERY = np.array([bool(op.query) for op in OPERATIONS])


def span_rows(calls: Calls) -> list[Text]:
    served = calls[calls.reached]
    return [
        _client_spans(calls[calls.caller != OUTSIDE]),
        _server_spans(served),
        _query_spans(served[_HAS_QUERY[served.operation]]),
    ]


def _client_id(calls: Calls) -> Text:
    return hexadecimal(scrambled(calls.span, 1))


def _client_spans(calls: Calls) -> Text:
    timing = (calls.caller, calls.sent, calls.returned)
    rest = ("rpc", calls.caller_status, pick(_NAMES, calls.operation))
    return _spans(calls, *timing, _client_id(calls), *rest, hexadecimal(calls.parent_span))


def _server_spans(calls: Calls) -> Text:
    root = calls.caller == OUTSIDE
    success = pick([SUCCESS.get(op.service, "0") for op in OPERATIONS], calls.operation)
    failure = join(np.where(root, 500, calls.callee_status))
    return _spans(
        calls,
        calls.callee,
        calls.began,
        calls.ended,
        hexadecimal(calls.span),
        pick(["rpc", "http"], root),
        choose(calls.callee_status == OK, success, failure),
        pick(_NAMES, calls.operation),
        choose(root, "", _client_id(calls)),
    )


def _query_spans(calls: Calls) -> Text:
    start = calls.began + 0.2 * (calls.ended - calls.began)
    length = np.minimum(0.0003 + calls.span % 400 / 1e6, 0.6 * (calls.ended - calls.began))
    name = pick([op.query for op in OPERATIONS], calls.operation)
    rest = (hexadecimal(scrambled(calls.span, 2)), "db", "Ok", name, hexadecimal(calls.span))
    return _spans(calls, calls.callee, start, start + length, *rest)


def _spans(calls: Calls, pods: Ints, start: Floats, end: Floats, span: Text, *rest: Part) -> Text:
    milliseconds = ((MIDNIGHT + start + CLOCK_SKEW[NODE_OF[pods]]) * 1000).astype(np.int64)
    trace = join(hexadecimal(calls.trace), hexadecimal(scrambled(calls.trace, 3)))
    microseconds = ((end - start) * 1e6).astype(np.int64)
    return row(milliseconds, pick(PODS, pods), span, trace, microseconds, *rest)
