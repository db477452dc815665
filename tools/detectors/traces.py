"""Traces in columns: what every detector reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pandas as pd

from tools.detectors.arrays import Array, best_rows, pair_keys
from tools.detectors.forest import Forest
from tools.detectors.merged import MergedTrees, merge


class Repairs(NamedTuple):
    """What was wrong with the spans as they were given."""

    repeated: int = 0
    orphans: int = 0
    cycles: int = 0
    without_duration: int = 0
    without_trace: int = 0

    def describe(self) -> str:
        """Empty if nothing was wrong."""
        actions = (
            "repeated spans dropped",
            "orphans attached to their trace's root",
            "cycles cut",
            "missing or negative durations read as 0",
            "spans without a trace id or a time dropped",
        )
        done = zip(actions, self, strict=True)
        return "; ".join(f"{action}: {count:,}" for action, count in done if count)


@dataclass(frozen=True, eq=False, repr=False)
class TraceSet(Forest):
    """A forest with one tree for each trace and one row for each span."""

    trace_ids: Array
    span_ids: "pd.Index[str]"
    start: Array  # milliseconds since 1970, UTC
    component: Array  # a position in `components`: the pod, where the telemetry names one
    components: tuple[str, ...]
    repairs: Repairs

    def take(self, traces: Array) -> "TraceSet":
        """The traces at these positions, or those that a mask selects."""
        traces = np.arange(len(self))[traces]
        rows = self.rows_of(traces)
        return replace(
            self,
            **self._columns_of(traces, rows),
            trace_ids=self.trace_ids[traces],
            span_ids=self.span_ids.take(rows),
            start=self.start[rows],
            component=self.component[rows],
        )

    def digest(self) -> str:
        """Equal for sets from which a detector would learn the same."""
        digest = blake2b(digest_size=16)
        for column in (self.parent, self.operation_key, self.status, self.start, self.duration):
            digest.update(column.tobytes())
        return digest.hexdigest()

    @cached_property
    def merged(self) -> MergedTrees:
        return merge(self)

    @cached_property
    def path_key(self) -> Array:
        return np.asarray(self.merged.path_key[self.merged.node_of_span])

    @cached_property
    def offset(self) -> Array:
        """Milliseconds from the start of the trace's root to the start of the span."""
        return np.asarray(self.start - self.start[self.roots][self.tree])

    @cached_property
    def siblings(self) -> Array:
        """The rows that have a sibling, family by family, in order of their start."""
        rows = np.flatnonzero((self.parent >= 0) & (self.child_count[self.parent] > 1))
        return np.asarray(rows[np.lexsort((self.start[rows], self.parent[rows]))])

    @cached_property
    def self_time(self) -> Array:
        """A span's duration less the time in which any of its children runs.

        Children are not clipped to their parent, so a skewed clock on the callee changes nothing.
        """
        rows = self.siblings
        end = self.offset[rows] + self.duration[rows]
        family = self.parent[rows]
        latest = pd.Series(end).groupby(family, sort=False).cummax().to_numpy()
        overlap = np.clip(latest[:-1] - self.offset[rows[1:]], 0, self.duration[rows[1:]])
        alone = self.duration.copy()
        alone[rows[1:]] -= np.where(family[1:] == family[:-1], overlap, 0)
        waiting = np.bincount(self.parent + 1, alone, len(alone) + 1)[1:]
        return np.asarray(np.maximum(self.duration - waiting, 0))

    @cached_property
    def callee(self) -> Array:
        """The row of each span's longest child in another service, or -1."""
        remote = (self.parent >= 0) & (self.service_key != self.service_key[self.parent])
        return best_rows(self.parent, len(self.parent), remote, [self.duration])

    @cached_property
    def call_key(self) -> Array:
        """Names a span's operation together with the service that it calls, if any."""
        callee = np.where(self.callee < 0, np.uint64(0), self.service_key[self.callee])
        return pair_keys(self.operation_key, callee)

    @cached_property
    def wrapper(self) -> Array:
        """Leaves that run for just as long as a sibling with children.

        Some instrumentation records a wrapper beside the call that it wraps. It is slow whenever
        the call is, so it is blamed last.
        """
        rows = self.siblings
        wrapper = np.zeros(len(self.parent), dtype=bool)
        for one, other in ((rows[:-1], rows[1:]), (rows[1:], rows[:-1])):
            end = np.minimum(*(self.start[side] + self.duration[side] for side in (one, other)))
            shared = end - np.maximum(self.start[one], self.start[other])
            wrapper[one] |= (
                (self.parent[one] == self.parent[other])
                & (self.child_count[one] == 0)
                & (self.child_count[other] > 0)
                & (shared >= 0.8 * np.maximum(self.duration[one], self.duration[other]))
            )
        return wrapper
