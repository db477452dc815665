"""The critical path of CRISP (Zhang et al., USENIX ATC 2022), for all traces at once."""

import numpy as np

from tools.detectors.arrays import Array, distinct, rows_by_value
from tools.detectors.traces import TraceSet

TOLERATED_OVERLAP = 0.01  # of the parent's duration


def critical_time(traces: TraceSet) -> tuple[Array, Array]:
    """Which spans lie on their trace's critical path, and the exclusive time of those."""
    start, end, inside = _trimmed(traces)
    taken = _taken_by_parent(traces, start, end, inside)
    critical = ~traces.pass_down(~taken)
    length = np.where(critical, end - start, 0)
    return critical, length - np.bincount(traces.parent + 1, length, len(length) + 1)[1:]


def _trimmed(traces: TraceSet) -> tuple[Array, Array, Array]:
    """Each span cut to its parent's interval, and whether any of it lay inside."""
    start, end = traces.offset.copy(), traces.offset + traces.duration
    inside = np.ones(len(start), dtype=bool)
    for rows in traces.levels[1:]:
        above = traces.parent[rows]
        first, last = np.maximum(start[rows], start[above]), np.minimum(end[rows], end[above])
        instant = traces.duration[rows] == 0
        inside[rows] = inside[above] & ((first < last) | (instant & (first == last)))
        start[rows], end[rows] = first, last
    return start, end, inside


def _taken_by_parent(traces: TraceSet, start: Array, end: Array, inside: Array) -> Array:
    """Walk every family backwards in time, one child of each in a step."""
    taken = traces.parent < 0
    rows = np.flatnonzero(inside & ~taken)
    rows = rows[np.lexsort((start[rows], -end[rows], traces.parent[rows]))]
    family = traces.parent[rows]
    eldest, group = distinct(family)
    # Complex numbers sort by family and then by time, so one search serves all families.
    endpoints = np.sort(np.concatenate([family + 1j * start[rows], family + 1j * end[rows]]))
    reached = np.full(len(start), np.inf)  # where the child that was last taken starts
    last_end = np.full(len(start), np.inf)
    for step in rows_by_value(np.arange(len(rows)) - eldest[group]):
        child, parent = rows[step], family[step]
        take = end[child] <= reached[parent]
        near = np.flatnonzero(
            ~take
            & (end[child] - reached[parent] < TOLERATED_OVERLAP * (end[parent] - start[parent]))
            & (start[child] < reached[parent])
            & (end[child] < last_end[parent])
        )
        after = np.searchsorted(endpoints, parent[near] + 1j * end[child[near]], side="right")
        before = np.searchsorted(endpoints, parent[near] + 1j * reached[parent[near]])
        take[near] = after - before == 2  # only the two ends of the overlap itself
        child, parent = child[take], parent[take]
        taken[child], reached[parent], last_end[parent] = True, start[child], end[child]
    return taken
