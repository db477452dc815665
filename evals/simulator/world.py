"""The state of the system at any moment: its load, and how hard each fault presses."""

from dataclasses import dataclass

import numpy as np

from evals.simulator.cluster import NODE_OF, NODES, PODS, Flags, Floats, Ints
from evals.simulator.faults import Fault, Reason

SALE = (7 * 60, 11 * 60)  # A harmless rush of visitors, in these minutes of every fifth hour.


@dataclass(frozen=True)
class World:
    start: int
    end: int
    faults: list[Fault]
    seed: int

    def random(self, *stream: int | str) -> np.random.Generator:
        """An independent stream, so that one part's draws never shift another's."""
        return np.random.default_rng([self.seed, *repr(stream).encode()])

    @property
    def minutes(self) -> Ints:
        """When metrics are sampled."""
        return np.arange(self.start, self.end, 60)

    def load(self, times: Floats | Ints) -> Floats:
        """Traffic relative to the day's mean: a daily wave, slower swells and short sales."""
        phases = self.random("load").uniform(0, 2 * np.pi, 3)
        swells = sum(
            0.03 * np.sin(2 * np.pi * times / period + phase)
            for period, phase in zip((1130, 2870, 7310), phases, strict=True)
        )
        into_cycle = (times - 3 * 3600) % (5 * 3600)
        sale = 0.2 * ((into_cycle >= SALE[0]) & (into_cycle < SALE[1]))
        daily = 1 - 0.35 * np.cos(2 * np.pi * (times - 3 * 3600) / 86400)
        return np.asarray(daily * (1 + swells + sale))

    def pressure(self, reason: Reason, targets: Ints, times: Floats | Ints) -> Floats:
        """The severity of `reason` on each pod (or node) at each time; 0 when it is healthy."""
        total = np.zeros(np.broadcast_shapes(targets.shape, times.shape))
        for fault in self.faults:
            if fault.reason is reason:
                active = (times >= fault.start) & (times < fault.end)
                if active.any():
                    total += fault.severity * (active & np.isin(targets, fault.targets))
        return total

    def is_down(self, pods: Ints, times: Floats | Ints) -> Flags:
        return self.pressure(Reason.KILL, pods, times) > 0

    def gauge(self, reason: Reason) -> Floats:
        """Pressure at each sample, as pods (or nodes) by minutes."""
        count = len(NODES if reason.startswith("node") else PODS)
        return self.pressure(reason, np.arange(count)[:, None], self.minutes)

    def rate(self, reason: Reason) -> Floats:
        """Like `gauge`, but averaged over the minute before each sample, as a rate is."""
        total = np.zeros_like(self.gauge(reason))
        for fault in self.faults:
            if fault.reason is reason:
                first = np.maximum(self.minutes - 60, fault.start)
                overlap = np.minimum(self.minutes, fault.end) - first
                total[fault.targets] += fault.severity * overlap.clip(0) / 60
        return total

    def started(self) -> Ints:
        """When each pod's process last started, as pods by minutes."""
        first = -self.random("started").integers(2 * 86400, 3 * 86400, (len(PODS), 1))
        started = np.repeat(first, len(self.minutes), axis=1)
        for fault in self.faults:
            if fault.reason is Reason.KILL:
                started[np.ix_(fault.targets, self.minutes >= fault.end)] = fault.end
        return started

    def slowdown(self, pods: Ints, times: Floats) -> Floats:
        """How many times longer than usual a pod's own work takes."""
        own = {Reason.CPU: 9.0, Reason.MEMORY: 0.6, Reason.READ: 1.2, Reason.WRITE: 1.0}
        shared = {
            Reason.NODE_CPU: 1.2,
            Reason.NODE_SPIKE: 1.8,
            Reason.NODE_MEMORY: 0.2,
            Reason.NODE_READ: 0.3,
            Reason.NODE_WRITE: 0.3,
        }
        factor = 0.9 + 0.1 * self.load(times)
        for targets, costs in ((pods, own), (NODE_OF[pods], shared)):
            for reason, cost in costs.items():
                factor += cost * self.pressure(reason, targets, times)
        return factor
