import time

import pandas as pd
import pytest

from sandbox.isolation import why_unusable
from tests.support.telemetry import telemetry_from

PODS = {"cart-0": "cart", "cart-1": "cart", "007": "spy"}


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """What a sandbox is made from: ten minutes from 09:00 in Shanghai, with no events."""
    minutes = pd.date_range("2024-03-20 01:00", periods=10, freq="min")
    metrics = pd.DataFrame(
        [
            (minute, pod, kpi, index / 10)
            for pod in PODS
            for kpi in ("cpu", "memory")
            for index, minute in enumerate(minutes)
        ],
        columns=["time", "component", "kpi", "value"],
    )
    spans = pd.DataFrame(
        {
            "time": minutes[:3] + pd.Timedelta(microseconds=1),
            "component": list(PODS),
            "trace_id": ["01", "01", "1e5"],
            "duration_ms": [5.0, None, 7.5],
            "error": [True, None, False],
        }
    )
    logs = pd.DataFrame(
        {"time": minutes[:2], "component": "cart-0", "message": ['a "b",\n数据', "NA"]}
    )
    folder = tmp_path_factory.mktemp("it's a [sample]")
    files = telemetry_from(folder, metrics=metrics, spans=spans, logs=logs).files
    return files, PODS, "Asia/Shanghai"


@pytest.fixture(scope="session")
def usable():
    def require(isolation):
        if obstacle := why_unusable(isolation):
            pytest.skip(f"{isolation}: {obstacle}")
        return isolation

    return require


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def isolation(request, usable):
    return usable(request.param)


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.05)
        return value

    return wait
