"""Simulated datasets, written once for each test process. Copy one before changing it."""

import pytest

from evals.simulator.dataset import simulate


def _simulated(tmp_path_factory, size):
    folder = tmp_path_factory.getbasetemp() / f"simulated-{size}"
    # Each module that imports a fixture gets its own instance of it.
    if not (folder / "query.csv").exists():
        simulate(folder, size)
    return folder


@pytest.fixture(scope="session")
def simulated_demo(tmp_path_factory):
    """Two hours. Row 0 has one failure, and rows 1 and 2 share a window with two."""
    return _simulated(tmp_path_factory, "demo")


@pytest.fixture(scope="session")
def simulated_small(tmp_path_factory):
    """Eight hours with all 15 reasons, all three levels and windows with two failures."""
    return _simulated(tmp_path_factory, "small")
