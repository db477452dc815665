"""`metric_runtime.csv`: the JVM of the one Java service."""

from collections.abc import Iterator

import numpy as np

from evals.simulator.cluster import PODS
from evals.simulator.containers import MEGABYTE, Usage
from evals.simulator.faults import Reason
from evals.simulator.series import Kpi, Noise, counter
from evals.simulator.world import World

SCRAPED = {"adservice.ts:8088": "adservice-0", "adservice2.ts:8088": "adservice2-0"}
POOLS = ("Eden_Space", "Survivor_Space", "Tenured_Gen", "Metaspace", "Code_Cache")


def runtime_kpis(world: World, usage: Usage) -> Iterator[Kpi]:
    pods = [PODS.index(pod) for pod in SCRAPED.values()]
    noise = Noise(world, "runtime", len(pods))
    started = world.started()[pods]
    age = world.minutes - started
    absent = np.where(world.gauge(Reason.KILL)[pods] > 0, np.nan, 0)
    heap = 20 + 45 * (age / noise.level(400, 700) % 1)
    main = {
        "java_lang_Memory_HeapMemoryUsage_used": np.rint(heap * MEGABYTE),
        "java_lang_Threading_ThreadCount": 28 + noise.counts(1),
        "java_lang_Runtime_Uptime": 1000.0 * age,
        "java_lang_GarbageCollector_CollectionCount.Copy": counter(noise.counts(2), started),
        "java_lang_OperatingSystem_ProcessCpuLoad": usage.cpu_seconds[pods] / 60,
    }
    for name, values in main.items():
        yield Kpi(name, list(SCRAPED), values + absent)
    for pool in POOLS:
        size = np.rint(noise.level(4, 60)) * MEGABYTE
        for view in ("Usage", "PeakUsage", "CollectionUsage"):
            used = np.rint(0.5 * size * noise.jitter(0.05 * (view != "PeakUsage")))
            parts = {"used": used, "committed": size, "init": size / 2, "max": 4 * size}
            for part, values in parts.items():
                name = f"java_lang_MemoryPool_{view}_{part}.{pool}"
                yield Kpi(name, list(SCRAPED), values + absent, minor=True)
