"""Synthetic faults in normal traces, for when there are no labels. They follow TADBench's rules."""

import numpy as np
import pandas as pd

from tools.detectors import edits
from tools.detectors.arrays import Array, group_moments, look_up
from tools.detectors.frames import concatenate
from tools.detectors.traces import TraceSet

ATTEMPTS = 10


def inject_latency(traces: TraceSet, normal: TraceSet, random: np.random.Generator) -> TraceSet:
    """Delay one span of each trace by 1 to 10 times the median normal trace's duration.

    The delay is at least six standard deviations of the span's call path.
    """
    rows = edits.pick(traces, np.ones(len(traces.parent), dtype=bool), random)
    path, paths = pd.factorize(normal.path_key)
    _, deviation = group_moments(path, normal.duration, len(paths))
    spread = np.append(deviation, 0)[look_up(np.asarray(paths), traces.path_key[rows])]
    typical = max(float(np.median(normal.duration[normal.roots])), 1.0)
    delays = np.maximum(typical * 10 ** random.random(len(rows)), 6 * spread)
    return edits.delay(traces, rows, delays)


def inject_structure(traces: TraceSet, normal: TraceSet, random: np.random.Generator) -> TraceSet:
    """Give each trace a missing, an unexpected or a misordered call.

    A change that leaves a normal set of call paths is no anomaly, and is drawn again. A trace
    that no change makes abnormal is left out.
    """
    done = [traces.take(np.arange(0))]
    known = np.unique(normal.merged.shape_key)
    for _ in range(ATTEMPTS):
        kind = random.integers(3, size=len(traces))
        settled = np.zeros(len(traces), dtype=bool)
        for number, change in enumerate((_drop_call, _add_call, _swap_calls)):
            chosen = np.flatnonzero(kind == number)
            if len(chosen):
                before = traces.take(chosen)
                after = change(before, random)
                shapes = after.merged.shape_key
                abnormal = (look_up(known, shapes) < 0) & (shapes != before.merged.shape_key)
                done.append(after.take(abnormal))
                settled[chosen[abnormal]] = True
        traces = traces.take(~settled)
    return concatenate(done)


def _on_same_path(traces: TraceSet, rows: Array) -> Array:
    node = traces.merged.node_of_span
    return np.isin(node, node[rows])


def _drop_call(traces: TraceSet, random: np.random.Generator) -> TraceSet:
    rows = edits.pick(traces, traces.parent >= 0, random)
    doomed = traces.pass_down(_on_same_path(traces, rows))
    return edits.remove(edits.delay(traces, rows, -traces.duration[rows]), doomed)


def _add_call(traces: TraceSet, random: np.random.Generator) -> TraceSet:
    parents = edits.pick(traces, np.ones(len(traces.parent), dtype=bool), random)
    models = random.choice(np.flatnonzero(traces.child_count == 0), len(parents))
    return edits.add_calls(traces, parents, models)


def _swap_calls(traces: TraceSet, random: np.random.Generator) -> TraceSet:
    rows = edits.pick(traces, traces.parent >= 0, random)
    return edits.swap_operations(traces, rows, traces.parent[rows])
