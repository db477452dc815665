"""TraceCRL's augmentations: mutations that make new examples, and views of one example."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tools.detectors import edits
from tools.detectors.arrays import Array
from tools.detectors.frames import concatenate
from tools.detectors.traces import TraceSet

SHARE = 0.2
MUTATIONS = ("status", "swap", "add", "delete", "slow")
VIEWS = ("nodes", "edges", "both", "cut", "subgraph")


class View(NamedTuple):
    """Three flags for each span."""

    kept: Array
    noisy_node: Array
    noisy_edge: Array


def mutate_half(
    traces: TraceSet, deviation: Callable[[TraceSet], Array], random: np.random.Generator
) -> TraceSet:
    """`deviation` gives each span's standard deviation. The traces come back in another order."""
    kind = random.integers(-len(MUTATIONS), len(MUTATIONS), len(traces))
    parts = [traces.take(kind < 0)]
    for number, name in enumerate(MUTATIONS):
        if chosen := traces.take(kind == number):
            parts.append(mutate(chosen, name, deviation, random))
    return concatenate(parts)


def mutate(
    traces: TraceSet, name: str, deviation: Callable[[TraceSet], Array], random: np.random.Generator
) -> TraceSet:
    anywhere = np.ones(len(traces.parent), dtype=bool)
    rows = edits.pick(traces, anywhere, random)
    some = (random.random(len(anywhere)) < SHARE) | edits.flags(traces, rows)
    if name == "status":
        codes = random.choice(np.array([100, 300, 400, 500], dtype=np.int16), len(some))
        return replace(traces, status=np.where(some, codes, traces.status))
    if name == "swap":
        return edits.swap_operations(traces, rows, edits.pick(traces, anywhere, random))
    if name == "add":
        parents = np.flatnonzero(some)
        return edits.add_calls(traces, parents, random.integers(len(some), size=len(parents)))
    if name == "delete":
        return edits.remove(traces, some)
    return edits.delay(traces, rows, random.integers(3, 20, len(rows)) * deviation(traces)[rows])


def draw_view(traces: TraceSet, kind: Array, random: np.random.Generator) -> View:
    """`kind` gives each trace's position in `VIEWS`."""

    def among(*names: str) -> Array:
        return np.asarray(np.isin(kind, [VIEWS.index(name) for name in names])[traces.tree])

    count = len(traces.parent)
    kept = np.select(
        [among("cut"), among("subgraph")],
        [_larger_part(traces, random), _neighbourhood(traces, random)],
        True,
    )
    return View(
        kept=kept,
        noisy_node=among("nodes", "both") & (random.random(count) < SHARE),
        noisy_edge=among("edges", "both") & (random.random(count) < SHARE),
    )


def _larger_part(traces: TraceSet, random: np.random.Generator) -> Array:
    below = traces.pass_down(edits.flags(traces, edits.pick(traces, traces.parent >= 0, random)))
    mostly_below = 2 * np.bincount(traces.tree, below) > traces.sizes
    return np.asarray(below == mostly_below[traces.tree])


def _neighbourhood(traces: TraceSet, random: np.random.Generator) -> Array:
    """The fifth of each trace that is nearest to a random span, which is connected."""
    centre = edits.pick(traces, np.ones(len(traces.parent), dtype=bool), random)
    shared_depth = traces.pass_down(traces.pass_up(edits.flags(traces, centre)).astype(int)) - 1
    distance = traces.depth + traces.depth[centre][traces.tree] - 2 * shared_depth
    order = np.argsort(traces.tree * (distance.max() + 1) + distance + random.random(len(distance)))
    kept = np.zeros(len(order), dtype=bool)
    kept[order] = traces.position < np.ceil(SHARE * traces.sizes)[traces.tree]
    return kept
