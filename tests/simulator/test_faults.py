"""Each fault shows where it physically would, and nowhere that it would not."""

import numpy as np
import pytest

from evals.simulator.calls import OK, UNAVAILABLE, run_requests
from evals.simulator.cluster import NODE_OF, OUTSIDE, PODS, pods_of
from evals.simulator.containers import container_kpis, pod_usage
from evals.simulator.faults import Fault, Reason
from evals.simulator.logs import start_up_rows
from evals.simulator.nodes import node_kpis
from evals.simulator.sizes import SIZES
from evals.simulator.world import World

START, END = 1200, 1500
POD = "cartservice-1"
INDEX = PODS.index(POD)
DURING = slice(START // 60 + 1, END // 60)


def world_with(component=None, reason=None):
    return World(0, 2400, [Fault(component, reason, START, END)] if reason else [], seed=3)


def kpis(world):
    usage = pod_usage(world)
    return {k.name: k.values for k in (*container_kpis(world, usage), *node_kpis(world, usage))}


def calls_during(world):
    calls = run_requests(world, START, END - 10, per_minute=400)
    return calls[calls.sent < END]


def gap(calls):
    return (calls.returned - calls.sent) - (calls.ended - calls.began)


@pytest.fixture(scope="module")
def healthy():
    return kpis(world_with())


@pytest.mark.parametrize(
    ("reason", "kpi", "factor"),
    [
        (Reason.CPU, "container_cpu_usage_seconds", 5),
        (Reason.MEMORY, "container_memory_usage_MB", 2),
        (Reason.READ, "container_fs_reads./dev/vda", 100),
        (Reason.WRITE, "container_fs_writes./dev/vda", 100),
        (Reason.DUPLICATION, "container_network_receive_packets.eth0", 1.8),
        (Reason.CORRUPTION, "container_network_receive_errors.eth0", 100),
        (Reason.NODE_CPU, "system.cpu.pct_usage", 3),
        (Reason.NODE_SPIKE, "system.cpu.pct_usage", 3),
        (Reason.NODE_MEMORY, "system.mem.used", 1.5),
        (Reason.NODE_READ, "system.io.r_s", 100),
        (Reason.NODE_WRITE, "system.io.w_s", 10),
        (Reason.NODE_SPACE, "system.disk.pct_usage", 1.5),
    ],
)
def test_a_fault_raises_its_kpi_on_its_target_alone(healthy, reason, kpi, factor):
    component, index = ("node-3", 2) if reason.startswith("node") else (POD, INDEX)
    faulty = kpis(world_with(component, reason))[kpi]
    ratio = (faulty[:, DURING].mean(axis=1) + 1) / (healthy[kpi][:, DURING].mean(axis=1) + 1)
    assert ratio[index] > factor
    assert np.delete(ratio, index).max() < factor / 1.4
    before = slice(0, START // 60)
    assert faulty[index, before].mean() == pytest.approx(healthy[kpi][index, before].mean(), 0.5, 5)


def test_a_spike_is_short_and_a_load_lasts():
    faults = [fault for seed in range(10) for fault in SIZES["small"].world(seed).faults]
    assert max(f.end - f.start for f in faults if f.reason is Reason.NODE_SPIKE) < 120
    assert min(f.end - f.start for f in faults if f.reason is Reason.NODE_CPU) >= 300


def test_a_delay_lies_between_spans_on_every_edge_and_reaches_the_front_end():
    calls = calls_during(world_with("checkoutservice", Reason.DELAY))
    pods = pods_of("checkoutservice")
    inbound, outbound = np.isin(calls.callee, pods), np.isin(calls.caller, pods)
    assert np.median(gap(calls[inbound])) == pytest.approx(0.15, rel=0.1)
    assert np.median(gap(calls[outbound])) == pytest.approx(0.15, rel=0.1)
    assert np.median(gap(calls[~inbound & ~outbound])) < 0.002
    served = calls[outbound]
    assert np.median(served.ended - served.began) < 0.005
    pages = calls[(calls.caller == OUTSIDE) & np.isin(calls.trace, calls.trace[inbound])]
    assert np.median(pages.ended - pages.began) > 1


def test_loss_is_occasional_timeouts_and_failed_calls():
    calls = calls_during(world_with("cartservice", Reason.LOSS))
    hit = calls[np.isin(calls.callee, pods_of("cartservice"))]
    assert np.median(gap(hit)) < 0.002
    assert 0.25 < (gap(hit) > 0.2).mean() < 0.45
    assert 0.005 < (hit.caller_status != OK).mean() < 0.05


def test_cpu_load_lengthens_own_work_and_not_the_wire():
    calls = calls_during(world_with(POD, Reason.CPU))
    own, peer = (calls[calls.callee == pod] for pod in (INDEX, INDEX + 1))
    assert np.median(own.ended - own.began) > 5 * np.median(peer.ended - peer.began)
    assert np.median(gap(own)) < 0.002


def test_a_node_fault_slows_the_pods_on_that_node():
    calls = calls_during(world_with("node-3", Reason.NODE_CPU))
    carts = calls[np.isin(calls.callee, pods_of("cartservice"))]
    hosted, work = NODE_OF[carts.callee] == 2, carts.ended - carts.began
    assert np.median(work[hosted]) > 1.8 * np.median(work[~hosted])


def test_a_killed_process_refuses_calls_vanishes_and_restarts():
    world = world_with(POD, Reason.KILL)
    calls = calls_during(world)
    sent = calls[calls.callee == INDEX]
    assert set(sent.caller_status) == {UNAVAILABLE}
    assert not sent.reached.any()
    assert sent.sent.max() < START + 15
    assert (calls[calls.caller == OUTSIDE].callee_status != OK).sum() >= len(sent)
    values = kpis(world)
    assert np.isnan(values["container_threads"][INDEX, DURING]).all()
    started, total = (
        values[f"container_{n}"][INDEX] for n in ("start_time_seconds", "cpu_user_seconds")
    )
    assert started[-1] > started[0]
    assert total[-1] < total[0] / 10
    assert "server listening" in str(start_up_rows(world)[0].to_pylist())


def test_some_series_are_counters_and_none_is_negative(healthy):
    rising = {name for name, values in healthy.items() if (np.diff(values) > 0).all()}
    assert "container_cpu_user_seconds" in rising
    assert "container_cpu_usage_seconds" not in rising
    assert [name for name, values in healthy.items() if not (values >= 0).all()] == []


def test_load_follows_the_day():
    night, afternoon = world_with().load(np.array([3, 15]) * 3600)
    assert afternoon > 1.5 * night
