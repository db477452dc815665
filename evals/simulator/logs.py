"""`log_service.csv` and `log_proxy.csv`: what the services say, and their Envoy sidecars."""

import numpy as np

from evals.simulator.calls import DEADLINE_EXCEEDED, INTERNAL, OK, UNAVAILABLE, Calls
from evals.simulator.cluster import (
    MIDNIGHT,
    NODE_OF,
    OPERATIONS,
    OUTSIDE,
    PODS,
    PORTS,
    SERVICE_OF,
    SERVICES,
    Floats,
    Ints,
)
from evals.simulator.faults import Reason
from evals.simulator.lines import Text, choose, hexadecimal, join, pick, row, scrambled
from evals.simulator.world import World

HEADER = "log_id,timestamp,cmdb_id,log_name,value"
START_UP = ("loading configuration", "tracing enabled", "server listening")
FAILURES = {
    DEADLINE_EXCEEDED: "DeadlineExceeded desc = context deadline exceeded",
    INTERNAL: "Internal desc = request could not be completed",
    UNAVAILABLE: "Unavailable desc = connection refused",
}
# Status, flags and details of an access log line. gRPC carries its own errors in an HTTP 200.
OUTCOMES = {
    OK: "200 - via_upstream",
    INTERNAL: "200 - via_upstream",
    DEADLINE_EXCEEDED: "504 UT response_timeout",
    UNAVAILABLE: "503 UF upstream_reset_before_response_started{connection_failure}",
}
# The last address is that of the caller OUTSIDE.
_ADDRESSES = [f"172.20.{node + 1}.{pod + 10}" for pod, node in enumerate(NODE_OF)] + ["172.20.0.1"]


def service_rows(calls: Calls) -> list[Text]:
    served = calls[calls.reached]
    failed = calls[(calls.caller != OUTSIDE) & (calls.caller_status != OK)]
    cause = pick([FAILURES.get(code, "") for code in range(UNAVAILABLE + 1)], failed.caller_status)
    called = pick([op.name for op in OPERATIONS], failed.operation)
    complaint = join("call to ", called, " failed: rpc error: code = ", cause)
    # A warning that comes all day and means nothing.
    nagging = served[served.span % 150 == 0]
    nag = join("client sent the deprecated header x-shop-v", nagging.span % 7)
    return [
        _statements(served, 0),
        _statements(served[served.callee_status == OK], 1),
        _service_lines(
            failed.caller, failed.returned, scrambled(failed.span, 6), "error", complaint
        ),
        _service_lines(nagging.callee, nagging.began, scrambled(nagging.span, 7), "warning", nag),
    ]


def start_up_rows(world: World) -> list[Text]:
    """A killed process says nothing. Its successor does."""
    blocks = []
    for fault in world.faults:
        if fault.reason is Reason.KILL:
            pods = np.repeat(fault.targets, len(START_UP))
            message = pick(START_UP, np.arange(len(pods)) % len(START_UP))
            ids = world.random("start-up", fault.end).integers(0, 2**63, len(pods))
            times = np.full(len(pods), float(fault.end))
            blocks.append(_service_lines(pods, times, ids, "info", message))
    return blocks


def proxy_rows(calls: Calls) -> list[Text]:
    return [
        _access_lines(calls[calls.caller != OUTSIDE], inbound=False),
        _access_lines(calls[calls.reached], inbound=True),
    ]


def _statements(calls: Calls, position: int) -> Text:
    forms = [op.logs[position].partition("{}") for op in OPERATIONS]
    calls = calls[np.array([bool(before) for before, _, _ in forms])[calls.operation]]
    numbered = np.array([bool(slot) for _, slot, _ in forms])[calls.operation]
    message = join(
        pick([before for before, _, _ in forms], calls.operation),
        choose(numbered, join(calls.span % 90000), ""),
        pick([after for _, _, after in forms], calls.operation),
    )
    times = calls.ended if position else calls.began
    return _service_lines(calls.callee, times, scrambled(calls.span, 4 + position), "info", message)


def _service_lines(pods: Ints, times: Floats, ids: Ints, severity: str, message: Text) -> Text:
    value = join(f'"severity: {severity}, message: ', message, '"')
    return _lines(pods, times, ids, "service_application", value)


def _lines(pods: Ints, times: Floats, ids: Ints, kind: str, value: Text) -> Text:
    names = pick([f"log_{service}-{kind}" for service in SERVICES], SERVICE_OF[pods])
    seconds = (MIDNIGHT + times).astype(np.int64)
    return row(join("Cn8B", hexadecimal(ids)), seconds, pick(PODS, pods), names, value)


def _access_lines(calls: Calls, *, inbound: bool) -> Text:
    """Istio's default format, without its leading time. Quotes are doubled for CSV."""

    def per_operation(form: str) -> Text:
        texts = [
            form.format(
                request=f"GET {op.name} HTTP/1.1"
                if op.name[0] == "/"
                else f"POST /{op.name} HTTP/2",
                agent="Mozilla/5.0" if op.service == "frontend" else "grpc-go/1.22.0",
                service=op.service,
                host=f"{op.service}.ts.svc.cluster.local",
                port=PORTS[op.service],
            )
            for op in OPERATIONS
        ]
        return pick(texts, calls.operation)

    if inbound:
        pods, start, end, status = calls.callee, calls.began, calls.ended, calls.callee_status
    else:
        pods, start, end, status = calls.caller, calls.sent, calls.returned, calls.caller_status
    outcome = pick([OUTCOMES.get(code, "") for code in range(UNAVAILABLE + 1)], status)
    page_failed = (calls.caller == OUTSIDE) & (status != OK)
    milliseconds = np.rint((end - start) * 1000).astype(np.int64)
    unanswered = (status == DEADLINE_EXCEEDED) | (status == UNAVAILABLE)
    upstream = join(pick(_ADDRESSES, calls.callee), per_operation(":{port}"))
    downstream = join(pick(_ADDRESSES, calls.caller % len(_ADDRESSES)), ":", _port(calls.span))
    request_id = join(
        *(hexadecimal(scrambled(calls.trace, n), size) for n, size in enumerate((8, 4, 4, 4, 12))),
        separator="-",
    )
    value = join(
        per_operation('"""{request}""'),
        choose(page_failed, "500 - via_upstream", outcome),
        '- ""-""',
        5 + calls.span % 90,
        np.where(status == OK, 20 + calls.span % 1200, 0),
        milliseconds,
        choose(unanswered, "-", join(milliseconds)),
        per_operation('""-"" ""{agent}""'),
        join('""', request_id, '""'),
        per_operation('""{service}:{port}""'),
        join('""', upstream, '""'),
        per_operation("inbound|{port}||" if inbound else "outbound|{port}||{host}"),
        join("127.0.0.6:", _port(calls.trace)) if inbound else downstream,
        upstream,
        downstream,
        per_operation('outbound_.{port}_._.{host} default"' if inbound else '- default"'),
        separator=" ",
    )
    return _lines(pods, start, scrambled(calls.span, 8 + inbound), "envoy_gateway", value)


def _port(ids: Ints) -> Ints:
    return 32768 + ids % 28000
