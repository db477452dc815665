"""The statistical trace detector's view of the window, as a finding."""

import math

import numpy as np
import pandas as pd

from tools.detectors.check import quick_check
from tools.detectors.contract import TooFewTraces
from tools.evidence.detection.episodes import Episode
from tools.evidence.detection.scope import Mask
from tools.evidence.observation import Observation
from tools.evidence.records import ToolCall
from tools.evidence.text import number
from tools.evidence.traces.span_tree import SpanTree
from tools.telemetry.topology import Topology

MOST_SPANS = 30_000
SIGNIFICANT = 1e-3


def trace_anomaly_findings(tree: SpanTree, topology: Topology) -> list[Observation]:
    times, scope = tree.spans["t"].to_numpy(), tree.scope
    usual, now = _sample(tree, scope.baseline(times)), _sample(tree, scope.inside(times))
    try:
        check = quick_check(usual, now, topology.services)
    except TooFewTraces:
        # The other trace findings need fewer traces, and stand without this one.
        return []
    if check.p_value > SIGNIFICANT or not check.carriers:
        return []
    carrier = check.carriers[0]
    shares = 100 * check.baseline_share, 100 * check.window_share
    strength = min(10.0, 2 * math.log2(1 + shares[1] / max(shares[0], 1.0)))
    onset = max(scope.start, carrier.onset.timestamp())
    return [
        Observation(
            carrier.component,
            "traces",
            "trace_anomaly",
            "anomalous traces",
            Episode(onset, scope.end, *shares, strength),
            ToolCall(tool="detect_trace_anomalies", arguments={"detector": "Quantile"}),
            unit="%",
            related=(carrier.callee,) if carrier.callee else (),
            statement=f"the Quantile detector flags {number(shares[1])}% of traces (usually "
            f"{number(shares[0])}%), most for the {carrier.kind} of {carrier.operation}",
        )
    ]


def _sample(tree: SpanTree, selected: Mask) -> pd.DataFrame:
    """Whole traces that start in the selection, in the store's columns."""
    spans = tree.spans
    traces = spans["trace"][selected & (tree.parents < 0)].unique()
    every = max(1, math.ceil(selected.sum() / MOST_SPANS))
    rows = spans[spans["trace"].isin(np.sort(traces)[::every]) & spans["whole"]]
    return rows[["duration_ms", "error"]].assign(
        trace_id=tree.trace_ids[rows.index],
        time=pd.to_datetime(rows["t"], unit="s", utc=True),
        span_id=rows.index.astype(str),
        parent_id=rows["parent"].astype(str).where(rows["parent"] >= 0),
        component=rows["component"].astype(str),
        operation=rows["operation"].astype(str),
    )
