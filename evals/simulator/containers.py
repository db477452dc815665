"""`metric_container.csv`: what cAdvisor sees of each pod."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evals.simulator.cluster import (
    CALLS_PER_REQUEST,
    MIDNIGHT,
    NODE_OF,
    NODES,
    PODS,
    SERVICE_OF,
    SERVICES,
    Floats,
)
from evals.simulator.faults import Reason
from evals.simulator.series import Kpi, Noise, counter
from evals.simulator.world import World

IDS = [f"{NODES[node]}.{pod}" for pod, node in zip(PODS, NODE_OF, strict=True)]
CPU_LIMIT = 24.0  # Seconds in a minute.
MEMORY_LIMIT = 512.0
MEGABYTE = 2**20
Named = dict[str, Floats | float]


@dataclass(frozen=True)
class Usage:
    """What each pod takes from its node in each minute."""

    cpu_seconds: Floats
    memory_mb: Floats
    read_mb: Floats
    written_mb: Floats
    packets: Floats
    retransmitted: Floats


def pod_usage(world: World) -> Usage:
    noise = Noise(world, "usage", len(PODS))
    running = 1 - world.rate(Reason.KILL).clip(0, 1)
    traffic = (0.3 + CALLS_PER_REQUEST[SERVICE_OF, None]) * world.load(world.minutes) * running
    age = world.minutes - world.started()
    cpu = noise.level(0.3, 0.6) + 1.5 * traffic * noise.jitter(0.08) + noise.blips(0.004, 2.5)
    # Heaps fill and are collected, each at its own pace. A new process starts small.
    heap = noise.level(2, 9) * (age / noise.level(900, 4000) % 1)
    resident = noise.rng.uniform(30, 140, len(SERVICES))[SERVICE_OF, None] * noise.level(0.9, 1.1)
    memory = (resident * noise.jitter(0.004) + heap) * (1 - 0.6 * np.exp(-age / 150))
    packets = 2400 * traffic * noise.jitter(0.05)
    resent = (
        0.0002
        + 0.3 * world.rate(Reason.LOSS)
        + 0.2 * world.rate(Reason.CORRUPTION)
        + 0.05 * world.rate(Reason.DUPLICATION)
    )
    reading = 2400 * world.rate(Reason.READ) * noise.jitter(0.08)
    writing = 1500 * world.rate(Reason.WRITE) * noise.jitter(0.08)
    # Stressing memory or a disk costs some CPU too.
    stress = 22 * world.rate(Reason.CPU) + world.rate(Reason.MEMORY) + (reading + writing) / 1200
    return Usage(
        cpu_seconds=np.minimum(cpu + stress, CPU_LIMIT * noise.jitter(0.005)),
        memory_mb=np.minimum(memory + 300 * world.gauge(Reason.MEMORY), MEMORY_LIMIT - 4),
        read_mb=noise.blips(0.02, 3) + reading,
        written_mb=0.2 * traffic * noise.jitter(0.3) + noise.blips(0.01, 6) + writing,
        packets=packets * (1 + 1.2 * world.rate(Reason.DUPLICATION)),
        retransmitted=noise.counts(packets * resent),
    )


def container_kpis(world: World, usage: Usage) -> Iterator[Kpi]:
    noise = Noise(world, "containers", len(PODS))
    absent = np.where(world.gauge(Reason.KILL) > 0, np.nan, 0)
    for family in (_cpu, _memory, _disk, _network, _process):
        for minor, named in enumerate(family(world, usage, noise)):
            for name, values in named.items():
                yield Kpi(f"container_{name}", IDS, values + absent, bool(minor))


def _cpu(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    cpu, started = usage.cpu_seconds, world.started()
    throttled = noise.counts(0.2 + 520 * (cpu / CPU_LIMIT) ** 4)
    contended = (world.gauge(Reason.NODE_CPU) + world.gauge(Reason.NODE_SPIKE))[NODE_OF]
    waiting = noise.counts(0.03 + 4 * world.gauge(Reason.CPU) + 0.5 * contended)
    main: Named = {
        "cpu_usage_seconds": cpu,
        "cpu_user_seconds": counter(0.75 * cpu, started),
        "cpu_cfs_throttled_seconds": 0.06 * throttled * noise.jitter(0.1),
    }
    return main, {
        "cpu_system_seconds": counter(0.25 * cpu, started),
        "cpu_cfs_periods": counter(np.minimum(noise.counts(150 + 60 * cpu), 600), started),
        "cpu_cfs_throttled_periods": counter(throttled, started),
        "cpu_load_average_10s": waiting,
        "tasks_state.running": noise.counts(cpu / 12),
        "spec_cpu_period": 100_000,
        "spec_cpu_quota": 100_000 * CPU_LIMIT / 60,
        "spec_cpu_shares": 204,
    }


def _memory(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    memory, started = usage.memory_mb, world.started()
    squeezed = world.gauge(Reason.NODE_MEMORY)[NODE_OF]  # The node reclaims its pods' page cache.
    cache = noise.level(4, 12) * noise.jitter(0.03) * (1 - 0.3 * squeezed)
    faults = noise.counts(900 * noise.jitter(0.2) + 60_000 * world.rate(Reason.MEMORY))
    major_faults = noise.counts(0.05 + 0.5 * squeezed)
    main: Named = {
        "memory_usage_MB": memory + cache,
        "memory_working_set_MB": memory + 0.3 * cache,
        "memory_failures.container.pgfault": counter(faults, started),
    }
    return main, {
        "memory_rss": np.rint(0.95 * memory * MEGABYTE),
        "memory_cache": np.rint(cache * MEGABYTE),
        "memory_mapped_file": np.rint(noise.level(1, 3)) * MEGABYTE,
        "memory_max_usage_MB": np.maximum.accumulate(memory + cache + 15, axis=1),
        "memory_failcnt": 0,
        "memory_swap": 0,
        "memory_failures.hierarchy.pgfault": counter(faults, started),
        "memory_failures.container.pgmajfault": major_faults,
        "memory_failures.hierarchy.pgmajfault": major_faults,
        "spec_memory_limit_MB": MEMORY_LIMIT,
        "spec_memory_reservation_limit_MB": 0,
        "spec_memory_swap_limit_MB": MEMORY_LIMIT,
    }


def _disk(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    reads, writes = noise.counts(16 * usage.read_mb), noise.counts(16 * usage.written_mb)
    shared = (world.rate(Reason.NODE_READ) + world.rate(Reason.NODE_WRITE))[NODE_OF]
    seconds_each = 0.0008 * (1 + shared) * noise.jitter(0.15)
    busy = (reads + writes) * seconds_each
    main: Named = {
        "fs_reads./dev/vda": reads,
        "fs_reads_MB./dev/vda": usage.read_mb,
        "fs_writes./dev/vda": writes,
        "fs_writes_MB./dev/vda": usage.written_mb,
    }
    partition: Named = {
        "usage_MB": noise.level(0.1, 30) + 60 * world.gauge(Reason.WRITE),
        "limit_MB": 604_630,
        "inodes": np.rint(noise.level(20, 90)),
        "inodes_free": 0,
        "io_current": noise.counts(busy / 20),
        "io_time_seconds": busy,
        "io_time_weighted_seconds": 1.3 * busy,
        "read_seconds": reads * seconds_each,
        "write_seconds": writes * seconds_each,
        "reads": reads,
        "writes": writes,
        "reads_merged": noise.counts(reads / 50),
        "writes_merged": noise.counts(writes / 10),
        "sector_reads": np.rint(2048 * usage.read_mb),
        "sector_writes": np.rint(2048 * usage.written_mb),
    }
    minor: Named = {f"fs_{name}./dev/vda1": values for name, values in partition.items()}
    minor["tasks_state.iowaiting"] = noise.counts(busy / 30)
    minor["tasks_state.uninterruptible"] = noise.counts(busy / 60)
    return main, minor


def _network(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    started = world.started()
    received = np.rint(usage.packets * noise.jitter(0.02))
    sent = np.rint(0.9 * usage.packets) + usage.retransmitted
    corrupt = noise.counts(0.002 + 0.1 * received * world.rate(Reason.CORRUPTION))
    main: Named = {
        "receive_packets": received,
        "receive_MB": received * noise.level(250, 400) / MEGABYTE,
        "receive_errors": counter(corrupt, started),
        "receive_packets_dropped": noise.counts(0.01),
        "transmit_packets": counter(sent, started),
    }
    minor: Named = {
        "transmit_MB": counter(sent * noise.level(300, 700) / MEGABYTE, started),
        "transmit_errors": 0,
        "transmit_packets_dropped": 0,
    }
    return (
        {f"network_{name}.eth0": values for name, values in main.items()},
        {f"network_{name}.eth0": values for name, values in minor.items()},
    )


def _process(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    started = world.started()
    warmed_up = 1 - 0.6 * np.exp((started - world.minutes) / 100)
    stressors = (Reason.CPU, Reason.MEMORY, Reason.READ, Reason.WRITE)
    stressed = sum(world.gauge(reason) for reason in stressors) > 0
    threads = np.rint(noise.level(10, 40) * warmed_up) + noise.counts(0.2) + 2 * stressed
    sockets = np.rint(noise.level(6, 20) * warmed_up) + noise.counts(usage.packets / 4000)
    main: Named = {"threads": threads, "start_time_seconds": MIDNIGHT + started.astype(np.float64)}
    return main, {
        "sockets": sockets,
        "file_descriptors": sockets + 9,
        "last_seen": MIDNIGHT + world.minutes - noise.counts(4),
        "tasks_state.sleeping": threads - 1,
        "tasks_state.stopped": 0,
        "threads_max": 0,
        "ulimits_soft.max_open_files": 1_048_576,
    }
