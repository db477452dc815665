"""Between the SDK's `Trace` objects and columns."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from tools.detectors.arrays import look_up
from tools.detectors.frames import traces_from_frame
from tools.detectors.sdk import Span, Trace
from tools.detectors.traces import TraceSet
from tools.errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COLUMNS = ["trace_id", "span_id", "parent_id", "time", "duration_ms", "component", "operation"]


def traces_from_objects(traces: Iterable[Trace]) -> TraceSet:
    """One trace for each object, in their order. Times without a zone are read as UTC.

    The tree is that of `children_span_list`. A span that is reached twice counts as repeated.
    """
    ids: list[str] = []
    span_ids: list[str] = []
    rows = []
    try:
        for trace in traces:
            for span, number, parent, repeated in _walk(trace.root_span):
                if not repeated:
                    span_ids.append(str(span.span_id))
                place = (len(ids), number, parent, span.start_time, span.duration)
                rows.append((*place, span.service_name, span.operation_name, span.status_code))
            ids.append(str(trace.trace_id))
        frame = pd.DataFrame(rows, columns=[*COLUMNS, "status"], dtype=object)
        frame["time"] = pd.to_datetime(frame["time"], utc=True, format="ISO8601")
        frame["duration_ms"] = pd.to_numeric(frame["duration_ms"])
    except (AttributeError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"not a list of well-formed Trace objects ({cause})") from error
    if len(timeless := frame["trace_id"][frame["time"].isna()]):
        raise InputError(f"a span of trace {ids[timeless.iloc[0]]!r} has no start_time")
    return _with_own_ids(traces_from_frame(frame), ids, span_ids)


def objects_of(traces: TraceSet, anomaly_types: Iterable[int]) -> list[Trace]:
    span_ids, parents = traces.span_ids.tolist(), traces.parent.tolist()
    spans: list[Span] = []
    for row, parent in enumerate(parents):
        service, operation = traces.operations[traces.operation[row]]
        span = Span(
            trace_id=traces.trace_ids[traces.tree[row]],
            span_id=span_ids[row],
            parent_span_id=span_ids[parent] if parent >= 0 else None,
            children_span_list=[],
            start_time=(EPOCH + timedelta(milliseconds=traces.start[row])).replace(tzinfo=None),
            duration=float(traces.duration[row]),
            service_name=service,
            status_code=str(traces.status[row]) if traces.status[row] else None,
            operation_name=operation,
        )
        spans.append(span)
        if parent >= 0:
            spans[parent].children_span_list.append(span)
    return [
        Trace(trace_id, spans[root], int(size), int(anomaly_type))
        for trace_id, root, size, anomaly_type in zip(
            traces.trace_ids, traces.roots, traces.sizes, anomaly_types, strict=True
        )
    ]


def _walk(root: Span) -> Iterator[tuple[Span, int, int | None, bool]]:
    """Each span, its number, its parent's, and whether it was met before. Never recurses."""
    numbers: dict[int, int] = {}
    queue: list[tuple[Span, int | None]] = [(root, None)]
    for span, parent in queue:
        repeated = id(span) in numbers
        number = numbers.setdefault(id(span), len(numbers))
        yield span, number, parent, repeated
        if not repeated:
            queue.extend((child, number) for child in span.children_span_list or ())


def _with_own_ids(numbered: TraceSet, ids: list[str], span_ids: list[str]) -> TraceSet:
    """Traces and spans were linked by number, because their own ids need not be unique."""
    traces = numbered.take(look_up(numbered.trace_ids.astype(np.int64), np.arange(len(ids))))
    rows = traces.roots[traces.tree] + traces.span_ids.astype(np.int64).to_numpy()
    return replace(
        traces,
        trace_ids=np.array(ids, dtype=object),
        span_ids=pd.Index(span_ids, dtype="str").take(rows),
    )
