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


def _captured(column: str, pattern: str) -> str:
    return f"try_cast(regexp_extract({column}, '{pattern}', 1) AS DOUBLE)"


IS_ACCESS_SQL = (
    "(contains(message, ' HTTP/') AND regexp_matches(message, ' HTTP/[0-9.]+\" [0-9]')"
    " OR contains(message, '\"response_code\"'))"
)
# SQL expressions over `message`, and over `tail`, which follows the request line.
# Envoy's has the status, flags, details, bytes in and out, and then the milliseconds.
_ENVOY_MS = _captured("tail", r'^\S+ \d+ [A-Z,-]+ (?:[^"]*"[^"]*" )?\d+ \d+ (\d+) ')
_NGINX_SECONDS = _captured("tail", r'(?:request_time=|rt=|" (?:\d+ )?)(\d+\.\d{3})\b')
_JSON_STATUS = _captured("message", r'"response_code": ?"?(\d+)')
_JSON_MS = _captured("message", r'"duration": ?"?(\d+)')


def access_log_bins(telemetry: Telemetry, scope: Scope) -> pd.DataFrame:
    """Requests, failures and median latency by component, bin and direction (`group`)."""
    return telemetry.query(
        f"""
        SELECT component, outbound AS "group", min(epoch(time)) AS t, count(*) AS count,
               count(*) FILTER (status >= 500 OR status = 0) AS failed,
               median(milliseconds) AS milliseconds
        FROM (
            SELECT time, coalesce(component, 'unknown') AS component,
                   contains(message, 'outbound|') AS outbound,
                   CASE WHEN tail <> '' THEN try_cast(split_part(tail, ' ', 2) AS INTEGER)
                        ELSE {_JSON_STATUS}
                   END AS status,
                   -- Istio's usual line is split, as a pattern would take most of the time.
                   CASE WHEN tail = '' THEN {_JSON_MS}
                        WHEN split_part(tail, ' ', 6) = '"-"' AND contains(tail, 'bound|')
                        THEN try_cast(split_part(tail, ' ', 9) AS DOUBLE)
                        ELSE coalesce({_ENVOY_MS},
                                      {_NGINX_SECONDS} * 1000)
                   END AS milliseconds
            FROM (SELECT *, split_part(message, ' HTTP/', 2) AS tail FROM logs
                  WHERE {scope.where_sql()} AND {IS_ACCESS_SQL}))
        GROUP BY component, outbound, {scope.bin_sql()}
        """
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
