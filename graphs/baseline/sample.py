"""Telemetry thinned to one point per series, one trace and five log lines for each interval."""

import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from graphs.baseline.kpis import Item, shuffled
from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window

Row = dict[Hashable, Any]

LOG_LINES_PER_INTERVAL = 5
LOG_LINE_CHARACTERS = 400
TRACE_MARGIN = timedelta(minutes=10)
"""How far outside the window the rest of a trace is looked for."""

_IN_WINDOW = "time >= $1 AND time < $2"
_SLOT = "(epoch_us(time) - epoch_us($1::TIMESTAMP)) // $3"
# A list of KPIs may also name all that was measured at one port of a service, as `cart-grpc`.
_PORT = "component || '-' || (labels ->> 'protocol')"
METRICS = f"""
    SELECT kpi, coalesce(component, '') AS component, coalesce(labels, '') AS labels,
           min(time) AS time, arg_min(value, (time, value)) AS value,
           any_value(CASE WHEN list_contains($4, kpi) THEN kpi ELSE {_PORT} END) AS listed_as
    FROM metrics
    WHERE {_IN_WINDOW} AND value IS NOT NULL
      AND (list_contains($4::VARCHAR[], kpi) OR list_contains($4, {_PORT}))
    GROUP BY kpi, component, labels, {_SLOT} ORDER BY ALL
"""
SPANS = f"""
    WITH traces AS (
        SELECT trace_id, min(time) AS time FROM spans WHERE {_IN_WINDOW} GROUP BY trace_id
    ), chosen AS (
        SELECT arg_min(trace_id, md5($4 || trace_id)) AS trace_id FROM traces GROUP BY {_SLOT}
    )
    SELECT DISTINCT time, trace_id, span_id, parent_id, component, operation, peer,
                    duration_ms, error
    FROM spans SEMI JOIN chosen USING (trace_id)
    WHERE time >= $5 AND time < $6 ORDER BY ALL
"""
LOGS = f"""
    SELECT time, component, level, message FROM logs WHERE {_IN_WINDOW}
    QUALIFY row_number() OVER (
        PARTITION BY {_SLOT} ORDER BY md5(concat($4, time, component, level, message))
    ) <= {LOG_LINES_PER_INTERVAL}
    ORDER BY ALL
"""


@dataclass(frozen=True)
class Series:
    name: str
    times: str
    values: str


@dataclass(frozen=True)
class Sample:
    series: Sequence[Series]
    traces: Sequence[str]
    log_lines: Sequence[str]
    kpis: frozenset[str]

    def __len__(self) -> int:
        return len(self.series) + len(self.traces) + len(self.log_lines)

    def __str__(self) -> str:
        series, traces, lines = len(self.series), len(self.traces), len(self.log_lines)
        return f"{series} series, {traces} traces and {lines} log lines"

    def reduced(self, seed: str) -> "Sample":
        """Two thirds of the series, of the traces and of the log lines, in their order."""
        draw = random.Random(seed)

        def kept(items: Sequence[Item]) -> list[Item]:
            places = shuffled(range(len(items)), draw)[: len(items) * 2 // 3]
            return [items[place] for place in sorted(places)]

        return Sample(kept(self.series), kept(self.traces), kept(self.log_lines), self.kpis)

    def sections(self) -> dict[str, str]:
        """Text under titles that say how to read it."""
        by_times: dict[str, list[str]] = {}
        for each in self.series:
            by_times.setdefault(each.times, []).append(f"{each.name}: {each.values}")
        metrics = [
            line for times, lines in by_times.items() for line in (f"times: {times}", *lines)
        ]
        sections = {
            "Metrics (KPI of component: one value for each of the times above it)": metrics,
            "Traces (span,parent,start,component,operation,peer,duration,error)": self.traces,
            "Logs": self.log_lines,
        }
        return {title: "\n".join(lines) for title, lines in sections.items() if lines}


def draw_sample(
    telemetry: Telemetry, window: Window, kpis: Sequence[str], interval: timedelta, seed: str
) -> Sample:
    slots = (*window.stored_bounds(), interval // timedelta(microseconds=1))
    around = window.widened(TRACE_MARGIN).stored_bounds()
    zone = telemetry.profile.zone
    points = _rows(telemetry.query(METRICS, [*slots, list(kpis)]), zone)
    spans = _rows(telemetry.query(SPANS, [*slots, seed, *around]), zone)
    logs = _rows(telemetry.query(LOGS, [*slots, seed]), zone)
    return Sample(
        series=list(_series(points)),
        traces=_traces(spans),
        log_lines=[_one_line(*row.values())[:LOG_LINE_CHARACTERS] for row in logs],
        kpis=frozenset(row["listed_as"] for row in points),
    )


def _rows(frame: pd.DataFrame, zone: tzinfo) -> list[Row]:
    """Plain rows, with local clock times and None for what is missing."""
    frame["time"] = frame["time"].dt.tz_convert(zone).dt.strftime("%H:%M:%S")
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _series(points: list[Row]) -> Iterator[Series]:
    for (kpi, component, labels), group in groupby(
        points, itemgetter("kpi", "component", "labels")
    ):
        rows = list(group)
        yield Series(
            name=_one_line(kpi, "of", component, "" if labels == "{}" else labels),
            times=" ".join(row["time"] for row in rows),
            values=" ".join(f"{row['value']:.6g}" for row in rows),
        )


def _traces(spans: list[Row]) -> list[str]:
    by_trace: dict[str, list[Row]] = {}
    for span in spans:
        by_trace.setdefault(span["trace_id"], []).append(span)
    return [_trace(rows) for rows in by_trace.values()]


def _trace(spans: list[Row]) -> str:
    """Spans get small numbers, because their ids would take most of the prompt."""
    ids = dict.fromkeys(span["span_id"] for span in spans if span["span_id"])
    numbers = {id_: str(number) for number, id_ in enumerate(ids, start=1)}
    lines = ["trace:"]
    for span in spans:
        cells = [
            *(numbers.get(span[column], "") for column in ("span_id", "parent_id")),
            *(_one_line(span[column]) for column in ("time", "component", "operation", "peer")),
            "" if span["duration_ms"] is None else f"{span['duration_ms']:.6g}",
            "error" if span["error"] else "",
        ]
        lines.append(",".join(cells).rstrip(","))
    return "\n".join(lines)


def _one_line(*parts: str | None) -> str:
    return " ".join(word for part in parts if part for word in part.split())
