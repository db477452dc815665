"""The datasets that can be simulated."""

from dataclasses import dataclass

import numpy as np

from evals.simulator.faults import HALF_HOUR, Planned, Reason, draw, place
from evals.simulator.world import World


@dataclass(frozen=True)
class Size:
    first_hour: int
    half_hours: str | list[list[Planned]]
    """The faults of each half hour, or a digit for how many to draw."""
    requests_per_minute: float
    detail: float
    """The share of minor KPIs that is written."""
    proxies_log_one_in: int

    def world(self, seed: int) -> World:
        rng = np.random.default_rng(seed)
        planned = self.half_hours
        half_hours = draw(planned, rng) if isinstance(planned, str) else planned
        start = self.first_hour * 3600
        return World(
            start, start + len(half_hours) * HALF_HOUR, place(half_hours, start, rng), seed
        )


_DEMO: list[list[Planned]] = [
    [],
    [("productcatalogservice-1", Reason.CPU)],
    [("cartservice", Reason.DELAY), ("node-4", Reason.NODE_MEMORY)],
    [],
]

SIZES = {
    "demo": Size(9, _DEMO, requests_per_minute=30, detail=0, proxies_log_one_in=4),
    "small": Size(8, "0121102112011220", requests_per_minute=40, detail=0, proxies_log_one_in=4),
    "day": Size(
        0, "000100100201010120110102101100210101020110101000", 408, detail=1, proxies_log_one_in=1
    ),
}
