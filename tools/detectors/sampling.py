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
    minutes = pd.DatetimeIndex(counts.index)
    reach = np.maximum(
        (window.start - minutes).to_numpy(), (minutes + MINUTE - window.end).to_numpy()
    )
    order = np.argsort(reach, kind="stable")
    needed = max(FEWEST_MINUTES, int(np.searchsorted(counts.to_numpy()[order].cumsum(), limit)))
    farthest = reach[order[:needed]].max(initial=np.timedelta64(0, "s"))
    return window.widened(pd.Timedelta(farthest).to_pytimedelta())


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
    starts = pd.DatetimeIndex(counts.index)
    ends = starts + MINUTE
    found = np.zeros(len(counts), dtype=bool)
    for window in windows:
        if wholly:
            found |= (starts >= window.start) & (ends <= window.end)
        else:
            found |= (ends > window.start) & (starts < window.end)
    return found
