"""Many call trees in columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tools.detectors.arrays import (
    Array,
    offsets_of,
    pair_keys,
    ranges,
    rows_by_value,
    scramble,
    text_keys,
)


class Operation(NamedTuple):
    service: str
    name: str

    def __str__(self) -> str:
        return f"{self.service} {self.name}"


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """One row for each node. Tree `i` is rows `offsets[i]:offsets[i + 1]`, shallowest first.

    Derived columns are computed on first use and kept, so that detectors share them.
    """

    offsets: Array
    parent: Array  # a row, or -1 for a root
    depth: Array
    operation: Array  # a position in `operations`
    operations: tuple[Operation, ...]  # sorted
    status: Array
    duration: Array  # milliseconds

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} trees, {len(self.parent)} nodes>"

    @property
    def roots(self) -> Array:
        return self.offsets[:-1]

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def tree(self) -> Array:
        """The tree that each row belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def position(self) -> Array:
        """Each row's number within its tree."""
        return np.asarray(np.arange(len(self.parent)) - self.roots[self.tree])

    @cached_property
    def levels(self) -> list[Array]:
        """The rows at each depth."""
        return rows_by_value(self.depth)

    @cached_property
    def child_count(self) -> Array:
        return np.bincount(self.parent + 1, minlength=len(self.parent) + 1)[1:]

    @cached_property
    def operation_key(self) -> Array:
        return np.asarray(text_keys(map("\0".join, self.operations))[self.operation])

    @cached_property
    def service_key(self) -> Array:
        return np.asarray(text_keys(each.service for each in self.operations)[self.operation])

    @cached_property
    def edge_key(self) -> Array:
        """Names the pair of a node's operation and its parent's."""
        caller = np.where(self.parent < 0, np.uint64(0), self.operation_key[self.parent])
        return pair_keys(caller, self.operation_key)

    @cached_property
    def subtree_key(self) -> Array:
        """Names the operations and statuses at and below a node, whatever the siblings' order."""
        keys = pair_keys(self.operation_key, self.status)
        for rows in reversed(self.levels[1:]):
            np.add.at(keys, self.parent[rows], scramble(keys[rows]))
        return keys

    def reduce(self, operator: np.ufunc, values: Array) -> Array:
        """One value for each tree, such as `reduce(np.maximum, duration)`."""
        return np.asarray(operator.reduceat(values, self.roots))

    def pass_down(self, values: Array) -> Array:
        """Each node's value plus its ancestors'. For flags: whether any of them is set."""
        totals = values.copy()
        for rows in self.levels[1:]:
            totals[rows] += totals[self.parent[rows]]
        return totals

    def pass_up(self, values: Array) -> Array:
        """Each node's value plus its descendants'. For flags: whether any of them is set."""
        totals = values.copy()
        for rows in reversed(self.levels[1:]):
            np.add.at(totals, self.parent[rows], totals[rows])
        return totals

    def rows_of(self, trees: Array) -> Array:
        return ranges(self.offsets[trees], self.sizes[trees])

    def subforest(self, trees: Array) -> "Forest":
        return Forest(**self._columns_of(trees, self.rows_of(trees)))

    def _columns_of(self, trees: Array, rows: Array) -> dict[str, Any]:
        parent = self.parent[rows]
        return {
            "offsets": offsets_of(self.sizes[trees]),
            "parent": np.where(parent < 0, -1, parent - rows + np.arange(len(rows))),
            "depth": self.depth[rows],
            "operation": self.operation[rows],
            "operations": self.operations,
            "status": self.status[rows],
            "duration": self.duration[rows],
        }
