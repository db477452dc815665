"""Whole traces from the store, in bounded memory however large the day."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from tools.detectors.arrays import Array
from tools.detectors.frames import traces_from_frame
from tools.detectors.traces import TraceSet
from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window

MINUTE = timedelta(minutes=1)
FEWEST_MINUTES = 30  # a busy system is sampled thinly over this long, not fully over seconds
BUCKETS = 1_000_000
STATUS = r'"(?:http\.(?:response\.)?)?status_code": ?"?(\w+)'
SELECT_SPANS = f"""
    SELECT time, trace_id, span_id, parent_id, component, operation, duration_ms, error,
           regexp_extract(attributes, '{STATUS}', 1) AS status
    FROM spans
"""
# The order settles which of two repeated spans is kept, and makes seeded runs repeat.
IN_ORDER = "ORDER BY ALL"


class Sample(NamedTuple):
    traces: TraceSet
    share: float  # of the traces in that time


def spans_by_minute(telemetry: Telemetry) -> "pd.Series[int]":
    counts = telemetry.query(
        "SELECT date_trunc('minute', time) AS minute, count(*) AS spans FROM spans "
        "WHERE time IS NOT NULL GROUP BY ALL ORDER BY minute"
    )
    return counts.set_index("minute")["spans"]


def nearest_period(
    counts: "pd.Series[int]", window: Window, avoid: Sequence[Window], limit: int
) -> Window:
    """The window, widened until the time around it holds `limit` spans, or all that there are."""
    counts = counts[~_overlapping(counts, avoid)]
    minutes = _seconds(counts)
    reach = np.maximum(window.start.timestamp() - minutes, minutes + 60 - window.end.timestamp())
    order = np.argsort(reach, kind="stable")
    needed = max(FEWEST_MINUTES, int(np.searchsorted(counts.to_numpy()[order].cumsum(), limit)))
    return window.widened(timedelta(seconds=float(reach[order[:needed]].max(initial=0))))


def sample_traces(
    telemetry: Telemetry,
    counts: "pd.Series[int]",
    period: Window,
    avoid: Sequence[Window],
    limit: int,
) -> Sample:
    """Traces that start in `period` and touch none of `avoid`: about `limit` spans at most."""
    inside = _overlapping(counts, [period]) & ~_overlapping(counts, avoid, wholly=True)
    share = min(1.0, limit / max(int(counts[inside].sum()), 1))
    # Read a little beyond each edge, so that no trace that is kept has been cut.
    conditions = ["hash(trace_id) % ? < ?", "time >= ? AND time < ?"]
    parameters: list[object] = [BUCKETS, share * BUCKETS, *period.widened(MINUTE).stored_bounds()]
    for window in avoid:
        if window.length > 2 * MINUTE:
            conditions.append("NOT (time >= ? AND time < ?)")
            parameters += window.widened(-MINUTE).stored_bounds()
    spans = telemetry.query(
        f"{SELECT_SPANS} WHERE {' AND '.join(conditions)} {IN_ORDER}", parameters
    )
    traces = traces_from_frame(spans, telemetry.topology.services)
    began = traces.start[traces.roots] / 1000
    ended = began + traces.duration[traces.roots] / 1000
    keep = (began >= period.start.timestamp()) & (began < period.end.timestamp())
    for window in avoid:
        keep &= (ended < window.start.timestamp()) | (began >= window.end.timestamp())
    return Sample(traces.take(keep), share)


def _overlapping(
    counts: "pd.Series[int]", windows: Sequence[Window], wholly: bool = False
) -> Array:
    """Which minutes lie partly, or wholly, in one of the windows."""
    starts = _seconds(counts)
    found = np.zeros(len(counts), dtype=bool)
    for window in windows:
        first, last = window.start.timestamp(), window.end.timestamp()
        if wholly:
            found |= (starts >= first) & (starts + 60 <= last)
        else:
            found |= (starts + 60 > first) & (starts < last)
    return found


def _seconds(counts: "pd.Series[int]") -> Array:
    """When each minute starts."""
    return counts.index.to_numpy(dtype="datetime64[s]").astype(np.int64)
