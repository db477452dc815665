"""Runs every detector over a window, and notes which signals it lacks."""

from dataclasses import dataclass, field

from tools.evidence.detection.scope import Scope, choose_scope
from tools.evidence.flow.findings import flow_findings
from tools.evidence.logs.access import access_log_findings
from tools.evidence.logs.findings import log_findings
from tools.evidence.logs.lines import LogLines, load_log_lines
from tools.evidence.metrics.findings import metric_findings
from tools.evidence.metrics.series import load_series
from tools.evidence.observation import Observation
from tools.evidence.ranking.inference import infer
from tools.evidence.traces.anomalies import trace_anomaly_findings
from tools.evidence.traces.call_graph import CallGraph
from tools.evidence.traces.findings import trace_findings
from tools.evidence.traces.network import network_findings
from tools.evidence.traces.span_tree import SpanTree, load_spans
from tools.telemetry.schema import Table
from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window

SIGNAL_NAMES: dict[Table, str] = {"metrics": "metrics", "spans": "traces", "logs": "logs"}


@dataclass
class Signals:
    """`scopes` has an entry for each table that has rows in the window."""

    scopes: dict[Table, Scope] = field(default_factory=dict)
    observations: list[Observation] = field(default_factory=list)
    active: set[str] = field(default_factory=set)
    graph: CallGraph = field(default_factory=CallGraph)
    missing: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def examine(telemetry: Telemetry, window: Window, baseline: Window | None = None) -> Signals:
    signals = Signals()
    usable: dict[Table, Scope] = {}
    for table, name in SIGNAL_NAMES.items():
        scope = choose_scope(telemetry, table, window, baseline)
        if not scope.rows_inside:
            signals.missing.append(f"No {name} in the window.")
            if table == "spans" and scope.rows:
                # Who calls whom still holds, and tells causes from victims in the metrics.
                signals.graph = CallGraph.of(load_spans(telemetry, scope))
            continue
        signals.scopes[table] = scope
        if scope.source == "none":
            signals.missing.append(f"No baseline for the {name}, so they were not judged.")
            continue
        usable[table] = scope
        if scope.source == "inside_window":
            signals.warnings.append(
                f"Too few {name} lie outside the window, so its first part is their baseline."
            )
        if scope.thinning > 1 and table != "metrics":
            signals.warnings.append(
                f"The window holds so many {name} that one request in {scope.thinning} was read. "
                "A shorter window is read whole."
            )

    if "metrics" in usable:
        scope = usable["metrics"]
        series = load_series(telemetry, scope)
        found, warnings = metric_findings(series, scope, telemetry.topology)
        signals.observations += found
        signals.warnings += warnings
        signals.active |= {one.component for one in series if scope.inside(one.times).any()}
    tree = _traces(telemetry, usable["spans"], signals) if "spans" in usable else None
    logs = _logs(telemetry, usable["logs"], signals) if "logs" in usable else None
    signals.observations += flow_findings(tree, logs)
    signals.observations += infer(signals.observations, signals.graph, telemetry.topology)
    signals.active |= {observation.component for observation in signals.observations}
    return signals


def _traces(telemetry: Telemetry, scope: Scope, signals: Signals) -> SpanTree | None:
    tree = load_spans(telemetry, scope)
    inside = tree.spans[scope.inside(tree.spans["t"].to_numpy())]
    if inside.empty:
        return None
    signals.active |= set(inside["component"].unique())
    signals.graph = CallGraph.of(tree)
    signals.observations += network_findings(tree) + trace_findings(tree)
    signals.observations += trace_anomaly_findings(tree, telemetry.topology)
    return tree


def _logs(telemetry: Telemetry, scope: Scope, signals: Signals) -> LogLines | None:
    signals.observations += access_log_findings(telemetry, scope)
    logs = load_log_lines(telemetry, scope)
    if logs.lines.empty:
        return None
    signals.active |= set(
        logs.lines["component"][scope.inside(logs.lines["t"].to_numpy())].unique()
    )
    signals.observations += log_findings(logs)
    return logs
