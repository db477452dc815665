import pandas as pd
import pytest

from tests.evidence.shop import WINDOW, fleet, series, steady
from tools.telemetry.profile import SystemProfile
from tools.telemetry.topology import Topology

PODS = {f"{service}{number}": service for service in ("web", "db", "mail") for number in (1, 2, 3)}
TOPOLOGY = Topology(
    levels=dict.fromkeys(PODS, "pod")
    | dict.fromkeys(PODS.values(), "service")
    | dict.fromkeys(("host1", "host2", "host3"), "node"),
    services=PODS,
    nodes={pod: f"host{pod[-1]}" for pod in PODS},
)
NAMES = (*PODS, "host1", "host2", "host3")


@pytest.mark.parametrize(
    ("busy", "blamed"),
    [
        (["web1"], ("web1", "pod")),
        (["web1", "host1"], ("web1", "pod")),
        (["web1", "web2", "web3"], ("web", "service")),
        (["web1", "web2", "web3", "host1", "host2", "host3"], ("web", "service")),
        (["host2"], ("host2", "node")),
        (["web2", "db2", "mail2"], ("host2", "node")),
    ],
)
def test_the_level_follows_the_spread_of_the_fault(surveyed, busy, blamed):
    metrics = fleet(names=NAMES, **dict.fromkeys(busy, 400))
    found = surveyed(metrics=metrics, topology=TOPOLOGY)
    assert [(cause.component, cause.level) for cause in found.causes] == [blamed]
    ranked = [suspect.component for suspect in found.ranking]
    assert len(ranked) == len(set(ranked))


def test_a_pod_that_is_no_allowed_answer_goes_by_its_service(surveyed):
    profile = SystemProfile(components=["web", "db", "mail"])
    found = surveyed(metrics=fleet(names=NAMES, db1=400), topology=TOPOLOGY, profile=profile)
    assert [suspect.component for suspect in found.ranking] == ["db"]


def test_a_pod_born_in_the_window_is_compared_with_its_siblings(surveyed):
    newborn = series("web3", "cpu_usage", steady(400))
    newborn = newborn[newborn["time"] > WINDOW.start + WINDOW.length / 3]
    metrics = pd.concat([fleet(names=("web1", "web2", "db1")), newborn])
    assert surveyed(metrics=metrics, topology=TOPOLOGY).causes[0].component == "web3"
