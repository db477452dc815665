"""Which metric series a sampling baseline shows."""

import random
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window

Item = TypeVar("Item")


def balanced_kpis(telemetry: Telemetry, window: Window, count: int, seed: str) -> list[str]:
    """`count` KPIs at random, taking the metric files in turn."""
    found = telemetry.query(
        "SELECT DISTINCT coalesce(source, ''), kpi FROM metrics "
        "WHERE time >= ? AND time < ? AND kpi IS NOT NULL",
        window.stored_bounds(),
    )
    by_file: dict[str, set[str]] = {}
    for source, kpi in found.itertuples(index=False):
        by_file.setdefault(source, set()).add(kpi)
    draw = random.Random(seed)
    piles = [shuffled(sorted(by_file[name]), draw) for name in shuffled(sorted(by_file), draw)]
    in_turn = (kpi for kpi in chain.from_iterable(zip_longest(*piles)) if kpi is not None)
    return list(dict.fromkeys(in_turn))[:count]


def shuffled(items: Sequence[Item], draw: random.Random) -> list[Item]:
    # Unlike `shuffle`, `random()` gives the same numbers in every version of Python.
    return sorted(items, key=lambda _: draw.random())
