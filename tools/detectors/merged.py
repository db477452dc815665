"""The merged tree: siblings with the same operation fused, so one node for each call path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tools.detectors.arrays import Array, distinct, offsets_of, pair_keys, scramble
from tools.detectors.forest import Forest


@dataclass(frozen=True, eq=False, repr=False)
class MergedTrees(Forest):
    """Nodes are numbered breadth-first, with children sorted by operation. Durations are means."""

    path_key: Array  # names the operations from the root to the node
    longest: Array  # the largest duration among the node's spans
    node_of_span: Array

    @cached_property
    def shape_key(self) -> Array:
        """Names each tree's set of call paths."""
        return self.reduce(np.add, scramble(self.path_key))

    @cached_property
    def preorder(self) -> Array:
        """Each node's number within its tree, depth-first."""
        below = self.pass_up(np.ones(len(self.parent), dtype=np.int64))
        before = np.cumsum(below) - below
        eldest, family = distinct(self.parent)  # siblings are adjacent rows
        return self.pass_down(np.where(self.parent < 0, 0, 1 + before - before[eldest][family]))


def merge(spans: Forest) -> MergedTrees:
    path, path_keys = _number_paths(spans)
    node, nodes = pd.factorize(spans.tree * len(path_keys) + path, sort=True)
    span = np.empty(len(nodes), dtype=np.int64)
    span[node] = np.arange(len(node))
    longest, status = spans.duration[span], spans.status[span]
    np.maximum.at(longest, node, spans.duration)
    np.maximum.at(status, node, spans.status)
    parent = spans.parent[span]
    return MergedTrees(
        offsets=offsets_of(np.bincount(spans.tree[span], minlength=len(spans))),
        parent=np.where(parent < 0, -1, node[parent]),
        depth=spans.depth[span],
        operation=spans.operation[span],
        operations=spans.operations,
        status=status,
        duration=np.bincount(node, spans.duration) / np.bincount(node),
        path_key=path_keys[path[span]],
        longest=longest,
        node_of_span=node,
    )


def _number_paths(spans: Forest) -> tuple[Array, Array]:
    """Number the distinct call paths breadth-first. Returns each span's number, and their keys."""
    path = np.zeros(len(spans.parent) + 1, dtype=np.int64)  # the extra row is every root's parent
    keys = np.zeros(len(path), dtype=np.uint64)
    count = 1
    for rows in spans.levels:
        above = path[spans.parent[rows]]
        codes, found = pd.factorize(
            above * len(spans.operations) + spans.operation[rows], sort=True
        )
        example = np.empty(len(found), dtype=np.int64)
        example[codes] = np.arange(len(rows))
        keys[count : count + len(found)] = pair_keys(
            keys[above[example]], spans.operation_key[rows[example]]
        )
        path[rows] = count + codes
        count += len(found)
    return path[:-1], keys[:count]
