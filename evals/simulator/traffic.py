"""`metric_service.csv` and `metric_mesh.csv`: the calls, counted by the minute."""

from collections.abc import Iterator

import numpy as np

from evals.simulator.calls import DEADLINE_EXCEEDED, OK, UNAVAILABLE, Calls
from evals.simulator.cluster import (
    EDGES,
    MIDNIGHT,
    OUTSIDE,
    PODS,
    REPLICAS,
    SERVICE_OF,
    SERVICES,
    Flags,
    Floats,
    Ints,
    pods_of,
)
from evals.simulator.lines import Text, pick, row
from evals.simulator.series import Kpi, Noise, counter
from evals.simulator.world import World

SERVICE_HEADER = "service,timestamp,rr,sr,mrt,count"
AGENT_GAUGES = (
    "go_goroutines",
    "go_threads",
    "process_open_fds",
    "process_resident_memory_bytes",
    "process_virtual_memory_bytes",
    *(
        f"go_memstats_{area}_{state}_bytes"
        for area in ("heap", "stack", "mcache", "mspan")
        for state in ("inuse", "sys")
    ),
    *(f"go_memstats_heap_{state}_bytes" for state in ("alloc", "idle", "released")),
    *(f"go_gc_duration_seconds.{quantile}" for quantile in ("0.0", "0.25", "0.5", "0.75", "1.0")),
)


class Tally:
    """Calls, failures and time spent, as groups by minutes."""

    def __init__(self, world: World, groups: int) -> None:
        self.start = world.start
        self.calls, self.failed, self.unanswered, self.milliseconds = np.zeros(
            (4, groups, len(world.minutes))
        )

    def add(self, groups: Ints, start: Floats, end: Floats, status: Ints) -> None:
        minute = ((end - self.start) // 60).astype(np.int64) + 1  # The next sample reports it.
        kept = minute < self.calls.shape[1]
        unanswered = (status == DEADLINE_EXCEEDED) | (status == UNAVAILABLE)
        amounts: list[tuple[Floats, Floats | Flags]] = [
            (self.calls, kept),
            (self.failed, status != OK),
            (self.unanswered, unanswered),
            (self.milliseconds, 1000 * (end - start)),
        ]
        for total, amount in amounts:
            np.add.at(total, (groups[kept], minute[kept]), amount[kept].astype(np.float64))

    def per_call(self, total: Floats) -> Floats:
        return total / np.where(self.calls > 0, self.calls, np.nan)


class Traffic:
    def __init__(self, world: World) -> None:
        self.world = world
        self.services = Tally(world, len(SERVICES))
        self.sources = Tally(world, len(EDGES) * REPLICAS)
        self.destinations = Tally(world, len(EDGES) * REPLICAS)
        self.edge_of = np.zeros((len(SERVICES), len(SERVICES)), dtype=np.int64)
        for number, (caller, callee) in enumerate(EDGES):
            self.edge_of[SERVICES.index(caller), SERVICES.index(callee)] = number

    def add(self, calls: Calls) -> None:
        self.services.add(SERVICE_OF[calls.callee], calls.sent, calls.returned, calls.caller_status)
        made = calls[calls.caller != OUTSIDE]
        self.sources.add(
            self._ends(made, made.caller), made.sent, made.returned, made.caller_status
        )
        got = made[made.reached]
        self.destinations.add(self._ends(got, got.callee), got.began, got.ended, got.callee_status)

    def _ends(self, calls: Calls, pods: Ints) -> Ints:
        edges = self.edge_of[SERVICE_OF[calls.caller], SERVICE_OF[calls.callee]]
        return np.asarray(edges * REPLICAS + pods % REPLICAS)

    def service_rows(self) -> Text:
        tally, seen = self.services, self.services.calls > 0
        services, minutes = np.nonzero(seen)
        names = [f"{name}-{'http' if name == 'frontend' else 'grpc'}" for name in SERVICES]
        return row(
            pick(names, services),
            MIDNIGHT + self.world.minutes[minutes],
            (100 - 100 * tally.per_call(tally.unanswered)[seen]).round(4),
            (100 - 100 * tally.per_call(tally.failed)[seen]).round(4),
            tally.per_call(tally.milliseconds)[seen].round(4),
            tally.calls[seen],
        )

    def mesh_kpis(self) -> Iterator[Kpi]:
        yield from self._edge_kpis("source", self.sources)
        yield from self._edge_kpis("destination", self.destinations)
        carts = [f"{PODS[pod]}.source.cartservice.redis-cart" for pod in pods_of("cartservice")]
        noise = Noise(self.world, "redis", len(carts))
        queries = self.services.calls[SERVICES.index("cartservice")] / REPLICAS
        for name, size in (("sent", 310), ("received", 120)):
            yield Kpi(f"istio_tcp_{name}_bytes.-", carts, counter(size * noise.counts(queries)))
        noise = Noise(self.world, "agents", len(PODS))
        sidecars = [f"{pod}.source.unknown.unknown" for pod in PODS]
        for name in AGENT_GAUGES:
            usual = 4e6 if "bytes" in name else 0.002 if "seconds" in name else 20
            values = usual * noise.level(1, 3) * noise.jitter(0.03)
            yield Kpi(f"istio_agent_{name}", sidecars, values.round(4 * (usual < 1)), minor=True)

    def _edge_kpis(self, side: str, tally: Tally) -> Iterator[Kpi]:
        ids = [
            f"{PODS[pod]}.{side}.{caller}.{callee}"
            for caller, callee in EDGES
            for pod in pods_of(caller if side == "source" else callee)
        ]
        noise = Noise(self.world, side, len(ids))
        succeeded, errors = tally.calls - tally.failed, tally.failed - tally.unanswered
        mean_ms = tally.per_call(tally.milliseconds)
        yield Kpi("istio_requests.grpc.200.0.0", ids, counter(succeeded), side != "source")
        yield Kpi(
            "istio_request_duration_milliseconds.grpc.200.0.0", ids, mean_ms, side != "source"
        )
        yield Kpi("istio_requests.grpc.200.13.0", ids, errors, minor=True)
        yield Kpi("istio_requests.grpc.0.14.0", ids, tally.unanswered, minor=True)
        for way in ("request", "response"):
            size = noise.level(200, 1500) * noise.jitter(0.05)
            named = {
                "bytes.grpc.200.0.0": counter(np.rint(succeeded * size)),
                "bytes.grpc.200.13.0": np.rint(errors * size),
                "bytes.grpc.0.14.0": np.rint(tally.unanswered * size),
                "messages": counter(tally.calls),
            }
            for name, values in named.items():
                yield Kpi(f"istio_{way}_{name}", ids, values, minor=True)
