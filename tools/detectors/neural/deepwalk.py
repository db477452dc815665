"""DeepWalk (Perozzi, Al-Rfou and Skiena, 2014): skip-gram over random walks."""

import numpy as np
import torch
from torch.nn import functional

from tools.detectors.arrays import Array, offsets_of
from tools.detectors.neural.base import indices

WALKS_PER_NODE = 15
WALK_LENGTH = 20
WINDOW = 5
PASSES = 5
STEPS_PER_PASS = 40
NEGATIVES = 5


def random_walks(edges: Array, count: int, random: np.random.Generator) -> Array:
    """One walk in each row, along distinct directed edges. -1 follows a dead end."""
    source, target = np.divmod(np.unique(edges[0] * count + edges[1]), count)
    degree = np.append(np.bincount(source, minlength=count), 0)
    first = offsets_of(degree)
    walks = np.full((count * WALKS_PER_NODE, WALK_LENGTH), -1)
    walks[:, 0] = np.tile(np.arange(count), WALKS_PER_NODE)
    for step in range(1, WALK_LENGTH):
        moving = np.flatnonzero(degree[walks[:, step - 1]] > 0)
        here = walks[moving, step - 1]
        walks[moving, step] = target[first[here] + random.integers(degree[here])]
    return walks


def deepwalk(edges: Array, count: int, width: int, random: np.random.Generator) -> Array:
    """A vector for each of `count` nodes. `edges` has a row of sources and a row of targets."""
    walks = random_walks(edges, count, random)
    pairs = np.concatenate(
        [
            np.stack([walks[:, :-gap].ravel(), walks[:, gap:].ravel()])
            for gap in range(1, WINDOW + 1)
        ],
        axis=1,
    )
    pairs = pairs[:, pairs[1] >= 0]
    pairs = np.concatenate([pairs, pairs[::-1]], axis=1)
    frequency = np.bincount(pairs[0], minlength=count) ** 0.75
    start = random.uniform(-0.5, 0.5, (count, width)) / width
    centres = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    contexts = torch.zeros(count, width, requires_grad=True)
    optimiser = torch.optim.Adam([centres, contexts], 0.025)
    sign = torch.tensor([1.0] + [-1.0] * NEGATIVES)
    for _ in range(PASSES):
        order = random.permutation(pairs.shape[1])
        for batch in np.array_split(order, min(STEPS_PER_PASS, len(order))):
            centre, context = pairs[:, batch]
            strangers = random.choice(count, (len(batch), NEGATIVES), p=frequency / frequency.sum())
            others = functional.embedding(indices(np.column_stack([context, strangers])), contexts)
            affinity = (others * functional.embedding(indices(centre), centres)[:, None]).sum(-1)
            optimiser.zero_grad()
            (-functional.logsigmoid(sign * affinity).mean()).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
    return centres.detach().numpy()
