from tests.support.simulated import simulated_demo  # noqa: F401
