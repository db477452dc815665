"""Requests run through the call trees. Spans, logs and traffic metrics all describe these calls."""

from dataclasses import dataclass, fields

import numpy as np

from evals.simulator.cluster import (
    OPERATIONS,
    OUTSIDE,
    PAGES,
    REPLICAS,
    Flags,
    Floats,
    Ints,
    Operation,
    pods_of,
)
from evals.simulator.faults import Reason
from evals.simulator.world import World

OK, DEADLINE_EXCEEDED, INTERNAL, UNAVAILABLE = 0, 4, 13, 14  # gRPC's codes.
DEADLINE = 3.0
RETRANSMISSION_TIMEOUT = 0.2  # Linux's minimum. It doubles with every further loss.
EJECTED_AFTER = 15.0  # Until the load balancer notices that a pod is down.
BACKGROUND_FAILURES = 0.0002


@dataclass(frozen=True)
class Calls:
    """One row for each call. The caller waits from `sent` to `returned`; the callee, if the
    call `reached` it, works from `began` to `ended`."""

    operation: Ints
    caller: Ints
    callee: Ints
    trace: Ints
    parent_span: Ints
    span: Ints
    sent: Floats
    began: Floats
    ended: Floats
    returned: Floats
    reached: Flags
    callee_status: Ints
    caller_status: Ints

    def __getitem__(self, chosen: Flags | Ints) -> "Calls":
        return Calls(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def __len__(self) -> int:
        return len(self.operation)


def run_requests(world: World, start: int, end: int, per_minute: float) -> Calls:
    """All calls of the requests that arrive from `start` to `end`."""
    rng = world.random("calls", start)
    seconds = np.arange(start, end)
    run = _Run(world, rng)
    for page, share in PAGES.items():
        arrivals = np.repeat(seconds, rng.poisson(world.load(seconds) * per_minute * share / 60))
        nobody = np.full(len(arrivals), OUTSIDE)
        run.call(page, nobody, run.ids(len(nobody)), nobody, arrivals + rng.random(len(nobody)))
    return Calls(
        *(np.concatenate([getattr(part, c.name) for part in run.parts]) for c in fields(Calls))
    )


class _Run:
    def __init__(self, world: World, rng: np.random.Generator) -> None:
        self.world, self.rng = world, rng
        self.parts: list[Calls] = []

    def ids(self, count: int) -> Ints:
        return self.rng.integers(0, 2**63, count)

    def call(
        self, operation: Operation, caller: Ints, trace: Ints, parent: Ints, sent: Floats
    ) -> Calls:
        callee = self._balance(operation.service, sent)
        refused = self.world.is_down(callee, sent)
        outward = self._transit(caller, sent)
        reached = ~refused & (outward < DEADLINE)
        span, began = self.ids(len(sent)), sent + outward
        ended, callee_status = self._handle(operation, callee, trace, span, began, reached)
        answered = np.where(refused, began, ended + self._transit(callee, ended))
        late = answered - sent >= DEADLINE
        calls = Calls(
            operation=np.full(len(sent), OPERATIONS.index(operation)),
            caller=caller,
            callee=callee,
            trace=trace,
            parent_span=parent,
            span=span,
            sent=sent,
            began=began,
            ended=ended,
            returned=np.minimum(answered, sent + DEADLINE),
            reached=reached,
            callee_status=callee_status,
            caller_status=np.select(
                [late, refused], [DEADLINE_EXCEEDED, UNAVAILABLE], callee_status
            ),
        )
        self.parts.append(calls)
        return calls

    def _handle(
        self,
        operation: Operation,
        pods: Ints,
        trace: Ints,
        span: Ints,
        began: Floats,
        reached: Flags,
    ) -> tuple[Floats, Ints]:
        """Work and call onwards. The first required call that fails ends the handler."""
        count = len(pods)
        pause = (self.rng.random(count) < 0.004) * self.rng.exponential(25, count)
        work_ms = operation.work_ms * self.rng.lognormal(0, 0.3, count) + pause
        work = work_ms / 1000 * self.world.slowdown(pods, began)
        now = began + 0.7 * work
        going = reached & (self.rng.random(count) >= BACKGROUND_FAILURES)
        for below in operation.calls:
            made = self.call(below, pods[going], trace[going], span[going], now[going])
            now[going] = made.returned
            if not below.optional:
                going[going.copy()] = made.caller_status == OK
        return now + 0.3 * work, np.where(going, OK, INTERNAL)

    def _balance(self, service: str, times: Floats) -> Ints:
        replicas = pods_of(service)
        choice = self.rng.integers(0, REPLICAS, len(times))
        pods = replicas[choice]
        ejected = self.world.is_down(pods, times) & self.world.is_down(pods, times - EJECTED_AFTER)
        other = replicas[(choice + self.rng.integers(1, REPLICAS, len(times))) % REPLICAS]
        return np.where(ejected, other, pods)

    def _transit(self, sender: Ints, times: Floats) -> Floats:
        """Seconds on the wire. A network fault acts on the packets that leave a pod."""
        count = len(sender)

        def pressure(reason: Reason) -> Floats:
            return self.world.pressure(reason, sender, times)

        # A corrupt packet fails its checksum, so TCP treats it as lost.
        chance = 0.0001 + 0.35 * pressure(Reason.LOSS) + 0.2 * pressure(Reason.CORRUPTION)
        losses = np.minimum(self.rng.geometric(1 - chance) - 1, 6)
        wire = 0.0005 * self.rng.lognormal(0, 0.35, count) * (1 + pressure(Reason.DUPLICATION) / 2)
        delay = 0.15 * pressure(Reason.DELAY) * self.rng.normal(1, 0.05, count)
        return np.asarray(wire + delay + RETRANSMISSION_TIMEOUT * (2.0**losses - 1))
