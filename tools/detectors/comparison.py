"""Is a window's share of anomalous traces above the baseline's, and which calls carry it?"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import AwareDatetime, BaseModel, Field

from tools.detectors.baseline import Baseline
from tools.detectors.contract import Detector, TooFewTraces
from tools.detectors.quantile import Quantile
from tools.detectors.scores import Scores
from tools.detectors.traces import TraceSet

SIGNIFICANT = 0.01
SHOWN_CARRIERS = 5
SHOWN_EXAMPLES = 3
SHOWN_CHARACTERS = 80


class Carrier(BaseModel):
    """An operation that is blamed in more of the window's traces than of the baseline's."""

    component: str
    service: str
    operation: str
    callee: str = Field(description="The other service, if the span is a call to one.")
    kind: Literal["latency", "structure"]
    detail: str = Field(default="", description="Which call is missing or unexpected.")
    traces: int
    share: float
    baseline_share: float
    p_value: float
    onset: AwareDatetime
    examples: list[str]

    def describe(self) -> str:
        call = f" -> {self.callee}" if self.callee else ""
        detail = f", {_short(self.detail)}" if self.detail else ""
        return (
            f"{self.component} {_short(self.operation)}{call}: {self.kind}{detail}; "
            f"{self.traces} traces ({self.share:.1%}, baseline {self.baseline_share:.1%}), "
            f"first at {self.onset.isoformat(timespec='seconds')}, e.g. {_short(self.examples[0])}"
        )


class Comparison(BaseModel):
    """The baseline's figures come from traces that the detector did not train on."""

    detector: str
    window_traces: int
    window_share: float
    baseline_traces: int
    baseline_share: float
    p_value: float = Field(description="The chance of so high a share if nothing had changed.")
    carriers: list[Carrier]
    examples: list[str]
    notes: list[str] = []

    def describe(self) -> str:
        verdict = "above" if self.p_value < SIGNIFICANT else "not clearly above"
        lines = [
            f"{self.detector}: {self.window_share:.1%} of {self.window_traces:,} traces in the "
            f"window are anomalous, {verdict} the baseline's {self.baseline_share:.1%} of "
            f"{self.baseline_traces:,} (p={self.p_value:.2g})."
        ]
        if self.carriers:
            lines += ["Carried by:", *(f"- {carrier.describe()}" for carrier in self.carriers)]
        elif self.examples:
            lines.append("No operation is blamed clearly more often than in the baseline.")
        if self.examples:
            lines.append(f"Most anomalous traces: {', '.join(map(_short, self.examples))}")
        return "\n".join(lines + self.notes)


class Blame(NamedTuple):
    service: str
    operation: str
    callee: str
    kind: Literal["latency", "structure"]


def compare(
    detector: Detector[Any], quantile: Quantile, baseline: Baseline, window: TraceSet
) -> Comparison:
    """`quantile` places the blame in the traces where `detector` cannot."""
    if not window:
        raise TooFewTraces("no trace starts in the window")
    normal = baseline.held_out
    before, during = detector.score(normal), detector.score(window)
    usual = _blame(normal, before, quantile)
    details = _details(window, during, quantile)
    carriers = [
        _carrier(window, blame, rows, len(usual.get(blame, ())), len(normal), details)
        for blame, rows in _blame(window, during, quantile).items()
    ]
    carriers.sort(key=lambda carrier: (carrier.p_value, -carrier.traces))
    flagged, usually = int(during.anomalous.sum()), int(before.anomalous.sum())
    worst = np.argsort(-during.traces, kind="stable")[: min(flagged, SHOWN_EXAMPLES)]
    notes = list(detector.notes)
    if baseline.disturbed:
        notes.append(f"{baseline.disturbed} baseline traces were left out: they show other faults.")
    if flagged and during.spans is None:
        notes.append(f"{detector.name} scores whole traces; Quantile placed the blame within them.")
    return Comparison(
        detector=detector.name,
        window_traces=len(window),
        window_share=flagged / len(window),
        baseline_traces=len(normal),
        baseline_share=usually / len(normal),
        p_value=_p_value(flagged, len(window), usually, len(normal)),
        carriers=[c for c in carriers if c.p_value < SIGNIFICANT][:SHOWN_CARRIERS],
        examples=window.trace_ids[worst].tolist(),
        notes=notes,
    )


def _p_value(count: int, total: int, usual: int, usual_total: int) -> float:
    """Of all the flagged traces, would so many fall in the window if both rates were equal?"""
    if not count or not usual_total:
        return 1.0
    # A binomial tail, summed here because importing SciPy would add to every survey's time.
    flagged, share = count + usual, total / (total + usual_total)
    log_factorials = np.concatenate([[0], np.log(np.arange(1, flagged + 1)).cumsum()])
    inside = np.arange(count, flagged + 1)
    ways = log_factorials[flagged] - log_factorials[inside] - log_factorials[flagged - inside]
    chances = np.exp(ways + inside * np.log(share) + (flagged - inside) * np.log1p(-share))
    return min(1.0, float(chances.sum()))


def _blame(traces: TraceSet, scores: Scores, quantile: Quantile) -> dict[Blame, list[int]]:
    """The culprit rows of the anomalous traces, worst trace first, by what they blame."""
    culprit, structural = scores.culprit, scores.structural
    if (scores.anomalous & (culprit < 0)).any():
        placed = quantile.score(traces)
        structural = np.where(culprit < 0, placed.structural, structural)
        culprit = np.where(culprit < 0, placed.culprit, culprit)
    blamed = defaultdict(list)
    for trace in np.argsort(-scores.traces, kind="stable")[: scores.anomalous.sum()]:
        row = int(culprit[trace])
        service, name = traces.operations[traces.operation[row]]
        child = traces.callee[row]
        callee = traces.operations[traces.operation[child]].service if child >= 0 else ""
        blame = Blame(service, name, callee, "structure" if structural[trace] else "latency")
        blamed[blame].append(row)
    return blamed


def _details(traces: TraceSet, scores: Scores, quantile: Quantile) -> dict[int, str]:
    """What is missing or unexpected in each anomalous trace of an unseen shape."""
    return {
        trace: f"unexpected {found.unexpected[-1]}"
        if found.unexpected
        else f"missing {found.missing[-1]}"
        for trace, found in quantile.differences(traces).items()
        if scores.anomalous[trace]
    }


def _carrier(
    window: TraceSet,
    blame: Blame,
    rows: list[int],
    usual: int,
    usual_total: int,
    details: Mapping[int, str],
) -> Carrier:
    pods = np.unique(window.component[rows])
    traces = window.tree[rows]
    seen = Counter(details[trace] for trace in traces if trace in details)
    return Carrier(
        **blame._asdict(),
        component=window.components[pods[0]] if len(pods) == 1 else blame.service,
        detail=seen.most_common(1)[0][0] if seen and blame.kind == "structure" else "",
        traces=len(rows),
        share=len(rows) / len(window),
        baseline_share=usual / usual_total,
        p_value=_p_value(len(rows), len(window), usual, usual_total),
        onset=datetime.fromtimestamp(window.start[rows].min() / 1000, UTC),
        examples=window.trace_ids[traces[:SHOWN_EXAMPLES]].tolist(),
    )


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= SHOWN_CHARACTERS else line[: SHOWN_CHARACTERS - 3] + "..."
