"""Findings in spans: self time, response time, errors and throughput."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tools.evidence.detection.binning import binned, count_table, usual_by
from tools.evidence.detection.episodes import persistence
from tools.evidence.detection.levels import level_episodes
from tools.evidence.detection.shares import share_episode
from tools.evidence.observation import Observation
from tools.evidence.records import ToolCall
from tools.evidence.text import shortened
from tools.evidence.traces.network import JITTER_MS
from tools.evidence.traces.span_tree import SpanTree

BUSY_CALLS_PER_BIN = 5


def trace_findings(tree: SpanTree) -> list[Observation]:
    return [*_self_time(tree), *_response_time(tree), *_errors(tree), *_throughput(tree)]


def example_call(component: str) -> ToolCall:
    return ToolCall(tool="operations", arguments={"component": component})


def _self_time(tree: SpanTree) -> Iterator[Observation]:
    """Time spent in the component itself. A span that calls out also holds the network's time."""
    spans = tree.spans
    calls_peer = spans["peer"].notna() & spans["outbound"]
    is_call = spans["calls_out"] | calls_peer | spans["key"].isin(tree.usual_callees.index)
    columns = ["t", "component", "service", "key", "operation", "own_ms"]
    local = spans.loc[spans["whole"] & ~is_call, columns]
    operations = dict(local.groupby("key")["operation"].first())
    rows = local[["t", "component", "service"]].assign(group=local["key"], value=local["own_ms"])
    for signal in binned(rows, tree.scope, "median"):
        floor = max(JITTER_MS, float(np.median(signal.values)) / 10)
        for episode in level_episodes(signal.times, signal.values, tree.scope, floor):
            name = f"self time of {shortened(operations[signal.group], 60) or 'its spans'}"
            call = example_call(signal.component)
            yield Observation(signal.component, "traces", "processing", name, episode, call, "ms")


def _response_time(tree: SpanTree) -> Iterator[Observation]:
    """The symptom. Self time and gaps say whose fault it is, so it carries little blame."""
    entries = tree.entries
    usual = usual_by(entries, "duration_ms", ["key"], tree.scope)
    typical = pd.Series(usual, entries.index).groupby(entries["component"], observed=True).median()
    rows = entries[["t", "component", "service"]].assign(value=entries["duration_ms"] - usual)
    for signal in binned(rows, tree.scope, "median"):
        level = float(typical[signal.component])
        floor = max(JITTER_MS, level / 10)
        for episode in level_episodes(signal.times, signal.values + level, tree.scope, floor):
            call = example_call(signal.component)
            name = "response time"
            yield Observation(
                signal.component, "traces", "latency", name, episode, call, "ms", own=0.5
            )


def _errors(tree: SpanTree) -> Iterator[Observation]:
    """An error starts in the deepest failed span. An unanswered call counts against the callee."""
    spans = tree.spans
    if not spans["error"].any():
        return
    failed_child = np.zeros(len(spans), bool)
    failed_child[tree.parents[spans["error"] & (tree.parents >= 0)]] = True
    origin = spans["error"] & ~failed_child
    named = spans["key"].isin(tree.usual_callees.index)
    is_call = named | (spans["peer"].notna() & spans["outbound"])
    by_key = tree.usual_callees.astype(spans["peer"].dtype).reindex(spans["key"])
    callee = spans["peer"].mask(named, by_key.set_axis(spans.index))

    own = spans[["t", "component", "service"]].assign(group=spans["key"])
    entries = tree.entries[["t", "component", "service", "error"]]
    calls = pd.DataFrame({"t": spans["t"], "component": callee, "service": callee})
    unanswered = origin & (spans["children"] == 0)
    measures = (
        ("spans where an error starts", "control_flow", 1.0, own.assign(value=origin)[~is_call]),
        ("calls to it that fail", "errors", 1.0, calls.assign(value=unanswered)[is_call]),
        ("failed requests", "errors", 0.5, entries.assign(value=entries["error"])),
    )
    for name, family, share, rows in measures:
        for signal in binned(rows, tree.scope, "sum"):
            episode = share_episode(signal.times, signal.values, signal.counts, tree.scope, 0.2)
            if episode:
                call = example_call(signal.component)
                yield Observation(
                    signal.component, "traces", family, name, episode, call, "%", own=share
                )


def _throughput(tree: SpanTree) -> Iterator[Observation]:
    """Each component's share of all requests, so that a pause in collection is no evidence."""
    scope, entries = tree.scope, tree.entries
    counts = count_table(entries["t"].to_numpy(), entries["component"], scope)
    totals = counts.sum(axis=1)
    counts = counts[totals >= totals.median() / 2]
    times = counts.index.to_numpy(float)
    shares = counts.div(counts.sum(axis=1), axis=0) * 100
    baseline = scope.baseline(times)
    if not baseline.any() or counts.shape[1] < 2:
        return
    for component in map(str, counts.columns):
        expected = float(counts[component][baseline].median())
        if expected < BUSY_CALLS_PER_BIN:
            continue
        values = shares[component].to_numpy(float)
        floor = float(np.median(values[baseline])) / max(np.sqrt(expected), 10)
        call = example_call(component)
        for episode in level_episodes(times, values, scope, floor, (1, -1)):
            name = "share of all requests"
            observation = Observation(component, "traces", "traffic", name, episode, call, "%")
            if episode.observed == 0:
                samples = int(episode.covers(times).sum())
                strength = max(episode.strength, 6 * persistence(samples, episode.seconds, scope))
                observation.episode = replace(episode, strength=strength)
                observation.family = "idle"
                observation.statement = "it served no requests while others went on"
            yield observation
