"""`metric_node.csv`: each host carries its pods' usage, its own, and its own faults."""

from collections.abc import Iterator

import numpy as np

from evals.simulator.cluster import NODE_OF, NODES, Floats
from evals.simulator.containers import Named, Usage
from evals.simulator.faults import Reason
from evals.simulator.series import Kpi, Noise, smoothed
from evals.simulator.world import World

CORES = 8
MEMORY_MB = 32_000.0
DISK_MB = 604_630.0
INODES = 39_321_600


def node_kpis(world: World, usage: Usage) -> Iterator[Kpi]:
    noise = Noise(world, "nodes", len(NODES))
    for family in (_cpu, _memory, _disk_io, _disk_space, _network):
        for minor, named in enumerate(family(world, usage, noise)):
            for name, values in named.items():
                yield Kpi(name, NODES, values + np.zeros(noise.shape), bool(minor))


def _of_pods(values: Floats) -> Floats:
    return np.array([values[node == NODE_OF].sum(axis=0) for node in range(len(NODES))])


def _cpu(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    usual = noise.level(4, 14) * noise.jitter(0.1) + noise.blips(0.006, 7)
    pods = 100 * _of_pods(usage.cpu_seconds) / (60 * CORES)
    stress = 55 * world.rate(Reason.NODE_CPU) + 85 * world.rate(Reason.NODE_SPIKE)
    percent = np.minimum(usual + pods + stress * noise.jitter(0.03), 99.8)
    runnable = percent / 100 * CORES * noise.jitter(0.15)
    main: Named = {
        "system.cpu.pct_usage": percent,
        "system.cpu.user": 0.78 * percent,
        "system.load.1": smoothed(runnable, 0.37),
    }
    return main, {
        "system.cpu.system": 0.2 * percent * noise.jitter(0.05),
        "system.load.5": smoothed(runnable, 0.82),
        "system.load.15": smoothed(runnable, 0.94),
        "system.process.zombie.num": noise.counts(0.01),
    }


def _memory(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    usual = noise.level(5000, 11_000) * noise.jitter(0.006) + _of_pods(usage.memory_mb)
    real = np.minimum(usual + 15_000 * world.gauge(Reason.NODE_MEMORY), 0.96 * MEMORY_MB)
    used = np.minimum(real + noise.level(3000, 6000) * noise.jitter(0.01), 0.99 * MEMORY_MB)
    main: Named = {
        "system.mem.used": used,
        "system.mem.free": MEMORY_MB - used,
        "system.mem.pct_usage": 100 * used / MEMORY_MB,
    }
    return main, {
        "system.mem.real.used": real,
        "system.mem.real.pct_useage": 100 * real / MEMORY_MB,
        "system.mem.usable": MEMORY_MB - real,
        "system.mem.total": MEMORY_MB,
        **{f"system.swap.{name}": 0 for name in ("free", "si", "so", "total", "used", "used_pct")},
    }


def _disk_io(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    # Each node rotates its logs once an hour, at its own minute.
    rotating = world.minutes // 60 % 60 == noise.level(0, 60).astype(np.int64)
    read_mb = (
        _of_pods(usage.read_mb) + noise.level(1, 4) * noise.jitter(0.4) + noise.blips(0.01, 90)
    )
    read_mb += 9000 * world.rate(Reason.NODE_READ) * noise.jitter(0.06)
    written_mb = _of_pods(usage.written_mb) + noise.level(40, 90) * noise.jitter(0.15)
    written_mb += 250 * rotating + 7000 * world.rate(Reason.NODE_WRITE) * noise.jitter(0.06)
    reads, writes = 16 * read_mb / 60, 16 * written_mb / 60
    busy = 1 - np.exp(-(reads + writes) / 900)
    wait = 0.8 * noise.jitter(0.15) / (1.05 - busy)
    main: Named = {
        "system.io.r_s": reads,
        "system.io.rkb_s": 1024 * read_mb / 60,
        "system.io.w_s": writes,
        "system.io.util": 100 * busy,
        "system.cpu.iowait": 12 * busy * noise.jitter(0.1),
    }
    return main, {
        "system.io.await": wait,
        "system.io.r_await": wait * (0.5 + reads / (reads + writes)),
        "system.io.w_await": wait * (0.5 + writes / (reads + writes)),
        "system.io.svctm": 1000 * busy / (reads + writes),
        "system.io.avg_q_sz": (reads + writes) * wait / 1000,
    }


def _disk_space(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    # The space is allocated, not written, so the disk stays idle.
    grown = noise.level(0.25, 0.45) * DISK_MB + noise.counts(3).cumsum(axis=1)
    used = grown + 0.38 * DISK_MB * world.gauge(Reason.NODE_SPACE)
    inodes = np.rint(noise.level(4e5, 9e5)) + noise.counts(30)
    main: Named = {"system.disk.used": used, "system.disk.pct_usage": 100 * used / DISK_MB}
    return main, {
        "system.disk.free": DISK_MB - used,
        "system.disk.total": DISK_MB,
        "system.disk.readonly": 0,
        "system.fs.inodes.used": inodes,
        "system.fs.inodes.free": INODES - inodes,
        "system.fs.inodes.in_use": 100 * inodes / INODES,
        "system.fs.inodes.total": INODES,
    }


def _network(world: World, usage: Usage, noise: Noise) -> tuple[Named, Named]:
    packets = _of_pods(usage.packets) / 60 + noise.level(800, 2000) * noise.jitter(0.08)
    resent = _of_pods(usage.retransmitted) / 60 + noise.level(1, 4) * noise.jitter(0.5)
    open_files = np.rint(noise.level(3000, 6000) * noise.jitter(0.01))
    main: Named = {"system.net.packets_in.count": packets, "system.net.tcp.retrans_segs": resent}
    silent = ("packets_in.error", "packets_out.error", "udp.in_errors")
    return main, {
        "ping.can_connect": 1,
        "system.net.packets_out.count": 0.95 * packets * noise.jitter(0.02),
        "system.net.bytes_rcvd": 420 * packets * noise.jitter(0.05),
        "system.net.bytes_sent": 460 * packets * noise.jitter(0.05),
        "system.net.tcp.in_segs": 0.9 * packets,
        "system.net.tcp.out_segs": 0.88 * packets,
        "system.tcp.retrans_pct": 100 * resent / (0.88 * packets),
        "system.net.udp.in_datagrams": noise.counts(12),
        "system.net.udp.out_datagrams": noise.counts(12),
        "system.net.udp.rcv_buf_errors": 0,
        "system.net.udp.snd_buf_errors": 0,
        **{f"system.net.{name}": 0 for name in silent},
        "system.udp.connect.num": noise.counts(6),
        "system.os.nofile.current": open_files,
        "system.os.nofile.max": 3_200_000,
        "system.os.nofile.used_pct": open_files / 32_000,
    }
