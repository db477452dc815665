"""Changes to many traces at once, for injected faults and for augmentation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tools.detectors.arrays import Array, best_rows
from tools.detectors.frames import arrange
from tools.detectors.traces import TraceSet

CLOCK_RESOLUTION_MS = 1


def pick(traces: TraceSet, eligible: Array, random: np.random.Generator) -> Array:
    """One eligible row at random from each trace that has any."""
    rows = best_rows(traces.tree, len(traces), eligible, [random.random(len(eligible))])
    return np.asarray(rows[rows >= 0])


def flags(traces: TraceSet, rows: Array) -> Array:
    return np.bincount(rows, minlength=len(traces.parent)) > 0


def delay(traces: TraceSet, rows: Array, milliseconds: Array) -> TraceSet:
    """Lengthen at most one span of each trace, and its ancestors. Later calls move back."""
    extra = traces.pass_up(np.bincount(rows, milliseconds, len(traces.parent)).astype(float))
    slowed = np.flatnonzero((extra != 0) & (traces.parent >= 0))
    waited_until = np.full(len(extra) + 1, np.inf)
    length = traces.duration[slowed]
    waited_until[traces.parent[slowed]] = traces.start[slowed] + np.maximum(
        length - CLOCK_RESOLUTION_MS, length / 2
    )
    waited = (extra == 0) & (traces.start >= waited_until[traces.parent])
    shift = traces.pass_down(np.where(waited, extra[traces.parent], 0))
    return replace(
        traces, duration=np.maximum(traces.duration + extra, 0), start=traces.start + shift
    )


def remove(traces: TraceSet, doomed: Array) -> TraceSet:
    """Drop the flagged spans, but no root. Their children go to the nearest ancestor left."""
    doomed = doomed & (traces.parent >= 0)
    parent = traces.parent.copy()
    for rows in traces.levels[1:]:
        above = parent[rows]
        parent[rows] = np.where(doomed[above], parent[above], above)
    rows = np.flatnonzero(~doomed)
    moved_to = np.append(np.cumsum(~doomed) - 1, -1)
    return _rebuild(traces, rows, traces.tree[rows], moved_to[parent[rows]])


def add_calls(traces: TraceSet, parents: Array, models: Array) -> TraceSet:
    """Give each of `parents` a new child: a copy of its model, within the parent's time."""
    count = len(traces.parent)
    rows = np.concatenate([np.arange(count), models])
    names = pd.Index([f"added-{number}" for number in range(len(models))], dtype="str")
    fitting = np.minimum(traces.duration[models], traces.duration[parents])
    return _rebuild(
        traces,
        rows,
        np.concatenate([traces.tree, traces.tree[parents]]),
        np.concatenate([traces.parent, parents]),
        span_ids=traces.span_ids.append(names),
        start=np.concatenate([traces.start, traces.start[parents]]),
        duration=np.concatenate([traces.duration, fitting]),
    )


def swap_operations(traces: TraceSet, first: Array, second: Array) -> TraceSet:
    rows = np.arange(len(traces.parent))
    rows[first], rows[second] = second, first
    return replace(traces, operation=traces.operation[rows], component=traces.component[rows])


def _rebuild(
    traces: TraceSet, rows: Array, tree: Array, parent: Array, **given: "Array | pd.Index[str]"
) -> TraceSet:
    """A set made of these rows, under these parents. `given` columns replace the rows' own."""
    order, offsets, parent, depth = arrange(tree, parent)
    columns = {
        name: given[name].take(order) if name in given else getattr(traces, name).take(rows[order])
        for name in ("operation", "status", "duration", "span_ids", "start", "component")
    }
    return replace(traces, offsets=offsets, parent=parent, depth=depth, **columns)  # type: ignore[arg-type]
