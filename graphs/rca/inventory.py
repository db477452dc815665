"""What the tables hold, for an agent that has to write code against them."""

import re

from agents.task import Task, listed
from tools.telemetry.schema import COLUMNS
from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window

IN_WINDOW = "time >= ? AND time < ?"


def rows_in(telemetry: Telemetry, window: Window) -> dict[str, int]:
    start, end = window.start.timestamp(), window.end.timestamp()
    known = {t: rows for t in COLUMNS if (rows := telemetry.rows_by_minute(t)) is not None}
    if len(known) == len(COLUMNS) and start % 60 == end % 60 == 0:
        return {
            table: sum(count for minute, count in rows.items() if start <= minute * 60 < end)
            for table, rows in known.items()
        }
    counts = ", ".join(f"(SELECT count(*) FROM {t} WHERE {IN_WINDOW}) AS {t}" for t in COLUMNS)
    row = telemetry.query(f"SELECT {counts}", window.stored_bounds() * len(COLUMNS)).iloc[0]
    return {table: int(row[table]) for table in COLUMNS}


def inventory(telemetry: Telemetry, task: Task, tokens: int) -> str:
    """Row counts, components and KPI names, within about `tokens`."""
    bounds = task.window.start.timestamp(), task.window.end.timestamp()
    kpis = telemetry.narrowed("metrics", *bounds).query(
        f"SELECT kpi FROM metrics WHERE {IN_WINDOW} AND kpi IS NOT NULL "
        "GROUP BY kpi ORDER BY count(DISTINCT component) DESC, kpi",
        task.window.stored_bounds(),
    )
    topology = telemetry.topology
    owners = sorted({topology.service_of(name) for name in topology.levels})
    counts = [f"{table} {rows}" for table, rows in rows_in(telemetry, task.window).items()]
    lines = [
        f"Rows in the window: {', '.join(counts)}",
        f"Components: {listed(owners, tokens // 3)}",
        f"KPIs: {listed(list(kpis['kpi']), tokens // 2)}",
    ]
    if topology.services:
        pod = min(topology.services)
        lines.append(f"Rows may name a pod, such as {pod} of {topology.services[pod]}.")
    return "\n".join(lines)


def components_named(text: str, telemetry: Telemetry) -> list[str]:
    """Whole names only: `cart` is not named by `cart-db`."""
    return sorted(
        name
        for name in telemetry.topology.levels
        if name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)
    )
