"""Status and latency in the access logs of proxies and web servers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tools.evidence.detection.binning import binned
from tools.evidence.detection.levels import level_episodes
from tools.evidence.detection.scope import Scope
from tools.evidence.detection.shares import share_episode
from tools.evidence.observation import Observation
from tools.evidence.records import ToolCall
from tools.evidence.traces.network import JITTER_MS
from tools.telemetry.tables import Telemetry

IS_ACCESS_SQL = (
    "(contains(message, ' HTTP/') AND regexp_matches(message, ' HTTP/[0-9.]+\" [0-9]')"
    " OR contains(message, '\"response_code\"'))"
)
# What follows the request line. Envoy: status, flags, details, bytes in and out, milliseconds.
_AFTER_REQUEST = "substr(message, instr(message, ' HTTP/') + 6, 120)"
_ENVOY_MS = r'^\S+ \d+ [A-Z,-]+ (?:[^"]*"[^"]*" )?\d+ \d+ (\d+) '
_JSON_FIELD = r'"{}": ?"?(\d+)'
_NGINX_SECONDS = r'(?:request_time=|rt=|" (?:\d+ )?)(\d+\.\d{3})\b'


def access_log_bins(telemetry: Telemetry, scope: Scope) -> pd.DataFrame:
    """Requests, failures and median latency by component, bin and direction (`group`)."""
    return telemetry.query(
        f"""
        SELECT component, outbound AS "group", min(epoch(time)) AS t, count(*) AS count,
               count(*) FILTER (status >= 500 OR status = 0) AS failed,
               median(milliseconds) AS milliseconds
        FROM (
            SELECT time, coalesce(component, 'unknown') AS component,
                   contains(message, 'outbound|') AS outbound, {_AFTER_REQUEST} AS tail,
                   coalesce(try_cast(split_part(tail, ' ', 2) AS INTEGER),
                            try_cast(regexp_extract(message, ?, 1) AS INTEGER)) AS status,
                   coalesce(try_cast(regexp_extract(tail, ?, 1) AS DOUBLE),
                            try_cast(regexp_extract(message, ?, 1) AS DOUBLE),
                            try_cast(regexp_extract(message, ?, 1) AS DOUBLE) * 1000
                   ) AS milliseconds
            FROM logs WHERE {scope.where_sql()} AND {IS_ACCESS_SQL})
        GROUP BY component, outbound, {scope.bin_sql()}
        """,
        [
            _JSON_FIELD.format("response_code"),
            _ENVOY_MS,
            _JSON_FIELD.format("duration"),
            _NGINX_SECONDS,
        ],
    )


def access_log_findings(telemetry: Telemetry, scope: Scope) -> Iterator[Observation]:
    table = access_log_bins(telemetry, scope)
    table["service"] = table["component"].map(telemetry.topology.service_of)
    for column, family, unit in (("failed", "errors", "%"), ("milliseconds", "latency", "ms")):
        rows = table.assign(value=table[column].astype(float))
        for signal in binned(rows, scope, "sum"):
            if family == "errors":
                episodes = [share_episode(signal.times, signal.values, signal.counts, scope, 0.2)]
            else:
                floor = max(JITTER_MS, float(np.median(signal.values)) / 10)
                episodes = [*level_episodes(signal.times, signal.values, scope, floor)]
            side = "outbound" if signal.group else "inbound"
            measure = "failures" if family == "errors" else "latency"
            call = ToolCall(tool="access_log", arguments={"component": signal.component})
            for episode in filter(None, episodes):
                name = f"{side} {measure} in the access log"
                own = 0.6 if signal.group else 1.0
                yield Observation(
                    signal.component, "logs", family, name, episode, call, unit, own=own
                )
