"""What goes wrong, where and when."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import numpy as np

from evals.simulator.cluster import DAY, NODES, PODS, SERVICES, Ints, pods_of

HALF_HOUR = 1800


class Reason(StrEnum):
    CPU = "container CPU load"
    MEMORY = "container memory load"
    DUPLICATION = "container network packet retransmission"
    CORRUPTION = "container network packet corruption"
    DELAY = "container network latency"
    LOSS = "container packet loss"
    KILL = "container process termination"
    READ = "container read I/O load"
    WRITE = "container write I/O load"
    NODE_CPU = "node CPU load"
    NODE_SPIKE = "node CPU spike"
    NODE_MEMORY = "node memory consumption"
    NODE_READ = "node disk read I/O consumption"
    NODE_WRITE = "node disk write I/O consumption"
    NODE_SPACE = "node disk space consumption"


# How long a fault lasts, in seconds. A killed process is down until it has restarted.
SUSTAINED = (300, 480)
DURATIONS = {Reason.NODE_SPIKE: (70, 110), Reason.KILL: (80, 140)}


@dataclass(frozen=True)
class Fault:
    component: str
    reason: Reason
    start: int
    end: int
    severity: float = 1.0

    @property
    def level(self) -> str:
        return "node" if self.component in NODES else "pod" if self.component in PODS else "service"

    @property
    def onset(self) -> datetime:
        return DAY + timedelta(seconds=self.start)

    @property
    def targets(self) -> Ints:
        """Indices of the pods that it hits, or of the node."""
        if self.level == "service":
            return pods_of(self.component)
        return np.array([(NODES if self.level == "node" else PODS).index(self.component)])


Planned = tuple[str, Reason]


def place(half_hours: list[list[Planned]], start: int, rng: np.random.Generator) -> list[Fault]:
    """Give each fault a time inside its half hour. Two that share one do not overlap."""
    faults = []
    for number, planned in enumerate(half_hours):
        slots = [(240, 1080)] if len(planned) == 1 else [(120, 300), (1020, 1200)]
        for (component, reason), slot in zip(planned, slots, strict=False):
            onset = start + number * HALF_HOUR + int(rng.integers(*slot))
            length = int(rng.integers(*DURATIONS.get(reason, SUSTAINED)))
            faults.append(Fault(component, reason, onset, onset + length, rng.uniform(0.75, 1.25)))
    return faults


def draw(shape: str, rng: np.random.Generator) -> list[list[Planned]]:
    """Fill half hours with as many faults as `shape` has for each, using every reason in turn."""
    counts = [int(digit) for digit in shape]
    reasons = list(Reason)
    container = [reason for reason in reasons if reason.startswith("container")]
    rounds = sum(counts) // len(reasons) + 1
    order = np.concatenate([rng.permutation(len(reasons)) for _ in range(rounds)])
    # Each container reason alternates between one pod and a whole service.
    whole = dict(zip(container, rng.permutation(len(container)) % 2 == 0, strict=True))
    upcoming = (reasons[index] for index in order)
    half_hours = []
    for count in counts:
        nodes, services = rng.permutation(NODES), rng.permutation(SERVICES)
        planned = []
        for position in range(count):
            reason, service = next(upcoming), str(services[position])
            if reason in whole:
                component = service if whole[reason] else PODS[rng.choice(pods_of(service))]
                whole[reason] = not whole[reason]
            else:
                component = str(nodes[position])
            planned.append((component, reason))
        half_hours.append(planned)
    return half_hours
