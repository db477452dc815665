"""Graph layers for trees. Every node has one parent, so messages are gathers and scatters."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.detectors.arrays import Array
from tools.detectors.neural.base import floats, indices


@dataclass(frozen=True)
class Trees:
    """A batch of trees. A node without a parent points to itself, and `linked` is 0 there."""

    parent: Tensor
    linked: Tensor
    tree: Tensor
    sizes: Tensor
    weight: Tensor | None = None  # for each node: how many traces its tree stands for

    @classmethod
    def of(cls, parent: Array, tree: Array, counts: Array | None = None) -> "Trees":
        return cls(
            parent=indices(np.where(parent < 0, np.arange(len(parent)), parent)),
            linked=floats(parent >= 0)[:, None],
            tree=indices(tree),
            sizes=floats(np.bincount(tree))[:, None],
            weight=None if counts is None else floats(counts[tree])[:, None],
        )

    def from_parent(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.parent)

    def total(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self.sizes), *values.shape[1:]).index_add(0, self.tree, values)

    def mean(self, values: Tensor) -> Tensor:
        return self.total(values) / self.sizes


class Attention(nn.Module):
    """Graph attention over projected features, with self-loops and concatenated heads.

    A node attends to itself and its parent and, with `undirected`, to its children.
    """

    def __init__(self, width: int, heads: int, *, undirected: bool) -> None:
        super().__init__()
        self.heads, self.undirected = heads, undirected
        self.as_source = nn.Parameter(torch.randn(heads, width) / width**0.5)
        self.as_target = nn.Parameter(torch.randn(heads, width) / width**0.5)

    def forward(self, features: Tensor, trees: Trees) -> Tensor:
        source = features @ torch.block_diag(*self.as_source).T  # type: ignore[no-untyped-call]
        target = features @ torch.block_diag(*self.as_target).T  # type: ignore[no-untyped-call]
        absent = trees.linked.log()
        own = functional.leaky_relu(source + target, 0.2)
        down = functional.leaky_relu(trees.from_parent(source) + target, 0.2) + absent
        values = features.unflatten(1, (self.heads, -1))  # type: ignore[no-untyped-call]
        above = trees.from_parent(values)
        if not self.undirected:  # a softmax over two is a sigmoid
            return torch.lerp(values, above, torch.sigmoid(down - own)[..., None]).flatten(1)

        up = functional.leaky_relu(source + trees.from_parent(target), 0.2) + absent
        places = trees.parent[:, None].expand_as(up)
        peak = torch.maximum(own, down).detach().scatter_reduce(0, places, up.detach(), "amax")
        own, down, up = (
            (own - peak).exp(),
            (down - peak).exp(),
            (up - trees.from_parent(peak)).exp(),
        )
        total = (own + down).index_add(0, trees.parent, up)
        own, down, up = own / total, down / total, up / trees.from_parent(total)
        mixed = torch.addcmul(own[..., None] * values, down[..., None], above).flatten(1)
        result: Tensor = mixed.index_add(0, trees.parent, (up[..., None] * values).flatten(1))
        return result


class Convolution(nn.Module):
    """Kipf and Welling's graph convolution, undirected and with self-loops."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, features: Tensor, trees: Trees) -> Tensor:
        scale = (1 + trees.linked).index_add(0, trees.parent, trees.linked).rsqrt()
        scaled = features * scale
        gathered = scaled + trees.from_parent(scaled) * trees.linked
        result: Tensor = self.linear(
            gathered.index_add(0, trees.parent, scaled * trees.linked) * scale
        )
        return result


class WeightedNorm(nn.Module):
    """Batch normalisation in which a tree counts once for each trace that it stands for."""

    running_mean: Tensor
    running_variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_variance", torch.ones(width))

    def forward(self, features: Tensor, trees: Trees) -> Tensor:
        if not self.training or trees.weight is None:
            running = (self.running_mean, self.running_variance)
            fitting = self.training and len(features) > 1
            return functional.batch_norm(features, *running, self.scale, self.shift, fitting)
        share = (trees.weight / trees.weight.sum()).T
        mean = (share @ features)[0]
        centred = features - mean
        variance = (share @ centred.square())[0]
        self.running_mean.lerp_(mean.detach(), 0.1)
        self.running_variance.lerp_(variance.detach(), 0.1)
        return torch.addcmul(self.shift, centred, self.scale * (variance + 1e-5).rsqrt())
