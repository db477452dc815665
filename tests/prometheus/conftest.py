"""A real Prometheus on loopback, backfilled with a small cluster in which one pod burns CPU."""

import random
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from tools.telemetry.window import Window

START = datetime(2024, 3, 20, 11, 30, tzinfo=UTC)
WINDOW = Window(start=START, end=START + timedelta(minutes=15))
ONSET = START + timedelta(minutes=5)
TIMES = range(int(START.timestamp()) - 5400, int(START.timestamp()) + 1500, 30)
PODS = {"cart-7d4b9c8f6d-x2k9p": "alpha", "web-5f6d7c8b9d-m4n7q": "beta"}
CONTAINER_COUNTERS = """cpu_cfs_throttled_periods fs_reads_bytes fs_writes_bytes
    network_receive_bytes network_transmit_bytes network_receive_errors
    network_receive_packets_dropped network_transmit_packets_dropped"""
NODE_COUNTERS = """disk_read_bytes disk_written_bytes disk_io_time_seconds network_receive_bytes
    network_transmit_bytes network_receive_drop"""


def burning(at):
    return ONSET.timestamp() <= at < WINDOW.end.timestamp()


def counters():
    """Name, labels and the rate at a given time."""
    containers = [{"name": "plain-docker"}]
    for pod, node in PODS.items():
        containers.append({"namespace": "shop", "pod": pod, "container": "app", "instance": node})
    for labels in containers:
        hot = labels.get("pod", "").startswith("cart")
        yield (
            "container_cpu_usage_seconds_total",
            labels,
            lambda at, hot=hot: 0.2 + hot * burning(at),
        )
        if "pod" in labels:
            # The pod's own cgroup repeats its containers' sum.
            yield "container_cpu_usage_seconds_total", labels | {"container": ""}, lambda _: 50
        for name in CONTAINER_COUNTERS.split():
            yield f"container_{name}_total", labels, lambda _: 10
    for number in (1, 2):
        host = {"instance": f"exporter-{number}:9100"}
        yield "node_cpu_seconds_total", host | {"mode": "idle"}, lambda _: 0.75
        yield "node_cpu_seconds_total", host | {"mode": "iowait"}, lambda _: 0.01
        yield "node_netstat_Tcp_RetransSegs", host, lambda _: 1
        for name in NODE_COUNTERS.split():
            yield f"node_{name}_total", host, lambda _: 0.5
    for reporter in ("source", "destination"):
        call = {"reporter": reporter, "destination_service_name": "cart"}
        for side, name in (("source", "web"), ("destination", "cart")):
            call |= {f"{side}_workload": name, f"{side}_workload_namespace": "shop"}
        yield "istio_requests_total", call | {"response_code": "200"}, lambda _: 20
        for bound in ("10", "1000", "+Inf"):
            yield (
                "istio_request_duration_milliseconds_bucket",
                call | {"le": bound},
                lambda at, bound=bound: {"10": 2 if burning(at) else 20, "1000": 22}.get(
                    bound, 22.5
                ),
            )


def gauges():
    for number, (pod, node) in enumerate(PODS.items(), 1):
        labels = {"namespace": "shop", "pod": pod, "container": "app", "instance": node}
        yield "container_memory_working_set_bytes", labels, 3e8
        yield "container_threads", labels, 12
        yield "container_start_time_seconds", labels, TIMES[0] - 86400
        host = {"instance": f"exporter-{number}:9100"}
        yield "node_uname_info", host | {"nodename": node}, 1
        yield "node_memory_MemAvailable_bytes", host, 6e9
        yield "node_memory_MemTotal_bytes", host, 8e9
        yield "node_filesystem_avail_bytes", host | {"mountpoint": "/"}, 1e9
        yield "node_filesystem_size_bytes", host | {"mountpoint": "/"}, 4e9


def open_metrics():
    def line(name, labels, value, at):
        listed = ",".join(f'{key}="{text}"' for key, text in labels.items())
        return f"{name}{{{listed}}} {value} {at}\n"

    noise = random.Random(0)
    for name, labels, rate in counters():
        total = 1000
        for at in TIMES:
            total += 30 * rate(at) * noise.uniform(0.99, 1.01)
            yield line(name, labels, total, at)
    for name, labels, value in gauges():
        yield from (line(name, labels, value, at) for at in TIMES)
    yield "# EOF\n"


@pytest.fixture(scope="session")
def prometheus(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "samples").write_text("".join(open_metrics()))
    (folder / "prometheus.yml").write_text("scrape_configs: []")
    backfill = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
    subprocess.run(backfill, cwd=folder, check=True, capture_output=True)
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += ["--web.listen-address=127.0.0.1:0", "--storage.tsdb.retention.time=100y"]
    command += ["--query.max-samples=30000"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stderr=log) as server,
    ):
        try:
            url = wait_until_ready(server, folder / "log")
            yield SimpleNamespace(url=url, window=WINDOW, onset=ONSET, pods=PODS)
        finally:
            server.kill()


def wait_until_ready(server, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"127\.0\.0\.1:[1-9]\d+\s", log.read_text()):
            url = f"http://{found[0].strip()}"
            if httpx.get(f"{url}/-/ready", trust_env=False, timeout=60).is_success:
                return url
        time.sleep(0.05)
    pytest.fail(f"Prometheus did not start: {log.read_text()}")
