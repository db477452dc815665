"""Metric series: their noise, and their rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from evals.simulator.cluster import MIDNIGHT, Floats, Ints
from evals.simulator.lines import pick, row, write_rows
from evals.simulator.world import World

HEADER = "timestamp,cmdb_id,kpi_name,value"
MISSED_SCRAPES = 0.002


@dataclass(frozen=True)
class Kpi:
    """One KPI of several components, as components by minutes. NaN is a sample not taken."""

    name: str
    components: Sequence[str]
    values: Floats
    minor: bool = False
    """Smaller datasets leave it out."""


class Noise:
    """Random shapes for one family of series."""

    def __init__(self, world: World, family: str, components: int) -> None:
        self.rng = world.random(family)
        self.shape = (components, len(world.minutes))

    def level(self, low: float, high: float) -> Floats:
        """A constant that differs between components."""
        return np.broadcast_to(self.rng.uniform(low, high, (self.shape[0], 1)), self.shape)

    def jitter(self, spread: float) -> Floats:
        """A factor near 1 that wanders: each minute remembers the last."""
        shocks = self.rng.normal(0, spread, self.shape)
        shocks[:, 0] /= 2  # Averaging halves the spread of every later minute.
        return np.exp(2 * smoothed(shocks, 0.6))

    def blips(self, chance: float, size: float) -> Floats:
        """Harmless bursts, one sample long."""
        happens = self.rng.random(self.shape) < chance
        return np.asarray(happens * self.rng.uniform(0.3 * size, size, self.shape))

    def counts(self, mean: Floats | float) -> Floats:
        return self.rng.poisson(mean, self.shape).astype(np.float64)


def smoothed(values: Floats, memory: float) -> Floats:
    """An exponential moving average along the minutes."""
    result = values.copy()
    for minute in range(1, values.shape[1]):
        result[:, minute] = memory * result[:, minute - 1] + (1 - memory) * values[:, minute]
    return result


def counter(increments: Floats, started: Ints | None = None) -> Floats:
    """A running total that began days ago, and begins again when `started` changes."""
    total = increments.cumsum(axis=1) + np.rint(3000 * np.median(increments, axis=1))[:, None]
    if started is not None:
        for component, minute in np.argwhere(np.diff(started) != 0):
            total[component, minute + 1 :] -= total[component, minute]
    return np.asarray(total)


def write_kpis(file: BinaryIO, world: World, kpis: Iterable[Kpi], detail: float) -> None:
    """Write the main KPIs, and the share `detail` of the minor ones."""
    for kpi in kpis:
        rng = world.random("rows", kpi.name)
        if kpi.minor and rng.random() >= detail:
            continue
        taken = ~np.isnan(kpi.values) & (rng.random(kpi.values.shape) >= MISSED_SCRAPES)
        components, minutes = np.nonzero(taken)
        times = MIDNIGHT + world.minutes[minutes]
        values = kpi.values[taken].round(4)
        write_rows(file, [row(times, pick(kpi.components, components), kpi.name, values)], rng)
