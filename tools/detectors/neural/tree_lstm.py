"""A child-sum Tree-LSTM (Tai, Socher and Manning, 2015) that visits each distinct subtree once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tools.detectors.arrays import Array, distinct, offsets_of, rows_by_value
from tools.detectors.forest import Forest
from tools.detectors.neural.base import indices


class Level(NamedTuple):
    """The subtrees of one height, and the edges to their children."""

    size: int
    child: Tensor
    parent: Tensor  # counted from the level's first subtree


@dataclass(frozen=True)
class Subtrees:
    """The distinct subtrees of a forest, numbered by height."""

    rows: Array  # a node at the top of each
    of_node: Array
    levels: list[Level]

    @classmethod
    def of(cls, trees: Forest) -> "Subtrees":
        height = np.zeros(len(trees.parent), dtype=np.int64)
        for level in reversed(trees.levels[1:]):
            np.maximum.at(height, trees.parent[level], height[level] + 1)
        first, subtree = distinct(trees.subtree_key)
        order = np.argsort(height[first], kind="stable")
        rows, of_node = first[order], np.argsort(order)[subtree]
        sizes = np.bincount(height[rows])
        children = np.flatnonzero(np.isin(trees.parent, rows))
        edges = rows_by_value(height[trees.parent[children]])
        levels = [
            Level(size, indices(of_node[below]), indices(of_node[trees.parent[below]] - start))
            for size, start, below in zip(
                sizes.tolist(), offsets_of(sizes), (children[e] for e in edges), strict=False
            )
        ]
        return cls(rows, of_node, levels)


class TreeLSTM(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.from_input = nn.Linear(inputs, 4 * width)
        self.from_children = nn.Linear(width, 3 * width, bias=False)
        self.forget = nn.Linear(width, width, bias=False)

    def forward(self, features: Tensor, levels: list[Level]) -> Tensor:
        """The hidden state of each subtree. A middle dimension may hold several draws."""
        states = features.new_zeros(*features.shape[:-1], 2 * self.width)
        done = 0
        inputs = self.from_input(features).split([level.size for level in levels])
        for level, own in zip(levels, inputs, strict=True):
            gates, forget = own.split([3 * self.width, self.width], -1)
            hidden, memory = states.index_select(0, level.child).chunk(2, -1)
            keep = torch.sigmoid(forget.index_select(0, level.parent) + self.forget(hidden))
            below = states.new_zeros(level.size, *states.shape[1:])
            below = below.index_add(0, level.parent, torch.cat([hidden, keep * memory], -1))
            summed, remembered = below.chunk(2, -1)
            admit, emit, update = (gates + self.from_children(summed)).chunk(3, -1)
            memory = torch.sigmoid(admit) * torch.tanh(update) + remembered
            hidden = torch.sigmoid(emit) * torch.tanh(memory)
            states[done : done + level.size] = torch.cat([hidden, memory], -1)
            done += level.size
        return states[..., : self.width]
