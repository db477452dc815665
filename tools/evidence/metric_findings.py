"""Findings in metrics: rises, drops, restarts and series that stop."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tools.evidence.episodes import Episode, persistence
from tools.evidence.families import EITHER_WAY
from tools.evidence.levels import level_episodes, reference_values, sampling_step
from tools.evidence.metric_series import Series
from tools.evidence.observation import Observation
from tools.evidence.records import ToolCall
from tools.evidence.scope import Floats, Scope
from tools.telemetry.topology import Topology

FLEET_FLOOR = 0.05
PERCENT_FLOOR = 0.01
CERTAIN = 11.0


def metric_findings(series: list[Series], scope: Scope, topology: Topology) -> list[Observation]:
    series = _with_borrowed_baselines(series, scope, topology)
    floors = spread_floors(series, scope)
    own_families = {(s.component, s.kind.family) for s in series if not s.kind.of_host}
    found = []
    for one in series:
        # A pod's export may repeat its node's figures, which say little about the pod.
        borrowed = one.kind.of_host and (one.component, one.kind.family) in own_families
        for observation in _changes(one, scope, floors[one.kpi]):
            if borrowed and one.component in topology.nodes:
                observation.component = topology.nodes[one.component]
            elif borrowed:
                observation.own *= 0.2
            found.append(observation)
    return found + list(_silences(series, scope))


def _observation(series: Series, episode: Episode) -> Observation:
    call = ToolCall(tool="series", arguments={"component": series.component, "kpi": series.kpi})
    family, unit = series.kind.family, series.unit
    return Observation(series.component, "metrics", family, series.name, episode, call, unit)


def _changes(series: Series, scope: Scope, floor: float) -> Iterator[Observation]:
    kind = series.kind
    if kind.family == "restart":
        yield from _restarts(series, scope)
        return
    if series.values.min() == series.values.max():
        return
    if not floor:
        # Zero everywhere until now: there is no scale, so the change counts as clear, not vast.
        floor = float(np.abs(series.values).max()) / 40
    for episode in level_episodes(series.times, series.values, scope, floor, (1, -1)):
        # The change came at some time between the last normal sample and the first abnormal one.
        start = max(scope.start, episode.start - min(sampling_step(series.times) / 2, 60.0))
        observation = _observation(series, replace(episode, start=start))
        worse = (episode.observed - episode.baseline) * kind.worse > 0
        if not worse and kind.family not in EITHER_WAY:
            observation.family, observation.own = "other", 0.5
        elif kind.family in ("latency", "errors") and kind.outbound:
            observation.own = 0.6
        elif series.is_rate and series.kpi.endswith("_sum"):
            observation.own = 0.5
        yield observation


def _restarts(series: Series, scope: Scope) -> Iterator[Observation]:
    """An uptime that falls, or a restart count or start time that rises."""
    jumps = np.flatnonzero(np.diff(series.values) * series.kind.worse > 0) + 1
    step = sampling_step(series.times)
    seen = series.times[jumps] - series.times[jumps - 1] < max(10 * step, scope.length)
    inside = jumps[scope.inside(series.times[jumps]) & seen]
    if inside.size:
        first, usual = inside[0], jumps.size - inside.size
        # The gap before the new value is the outage.
        start = max(scope.start, float(series.times[first - 1]) + min(step / 2, 60.0))
        episode = Episode(
            start=start,
            end=min(scope.end, float(series.times[inside[-1]]) + step),
            baseline=float(series.values[first - 1]),
            observed=float(series.values[first]),
            strength=CERTAIN / (1 + (usual / 4) ** 2),
            times=series.times,
            values=series.values,
        )
        statement = f"{series.name} shows a restart"
        yield replace(_observation(series, episode), statement=statement)


def spread_floors(series: list[Series], scope: Scope) -> dict[str, float]:
    """The least change that matters for each KPI, judged by its busier components.

    An idle pod can triple its CPU use and still be idle.
    """
    peaks, percent = defaultdict(list), {}
    for one in series:
        usual = np.abs(one.values[scope.baseline(one.times)])
        peaks[one.kpi].append(np.sort(usual)[int(0.9 * usual.size)] if usual.size else 0.0)
        if one.kind.percent:
            whole = 1.0 if one.values.max() <= 1 else 100.0
            percent[one.kpi] = max(percent.get(one.kpi, 0.0), whole * PERCENT_FLOOR)
    return {
        kpi: percent.get(kpi) or FLEET_FLOOR * float(np.quantile(values, 0.75))
        for kpi, values in peaks.items()
    }


def _with_borrowed_baselines(
    series: list[Series], scope: Scope, topology: Topology
) -> list[Series]:
    """A pod that started in the window is compared with another pod of its service."""

    def key(one: Series) -> tuple[str, str, bool]:
        return topology.service_of(one.component), one.kpi, one.is_rate

    def is_new(one: Series) -> bool:
        return bool(one.times[0] >= scope.start) and one.component not in established

    established = {one.component for one in series if one.times[0] < scope.start}
    lenders = {key(one): one for one in series if one.times[0] < scope.start}
    completed = []
    for one in series:
        if is_new(one) and (lender := lenders.get(key(one))) and one.kind.family != "restart":
            earlier = lender.times < scope.start
            one = replace(
                one,
                times=np.concatenate([lender.times[earlier], one.times]),
                values=np.concatenate([lender.values[earlier], one.values]),
            )
        completed.append(one)
    return completed


def _silences(series: list[Series], scope: Scope) -> Iterator[Observation]:
    """Series that stop while other components go on reporting."""
    by_component: dict[str, list[Series]] = defaultdict(list)
    for one in series:
        if reference_values(one.times, one.values, scope).size >= 5:
            by_component[one.component].append(one)
    reporting: dict[str, list[Series]] = defaultdict(list)
    for one in series:
        reporting[one.kpi].append(one)
    for component, own in by_component.items():
        stopped = []
        for one in own:
            if gap := _longest_silence(one.times, scope):
                # Peers with the same KPI share its exporter, whose own outage is no evidence.
                peers = reporting[one.kpi] if len(reporting[one.kpi]) > 2 else series
                others = [peer for peer in peers if peer.component != component][:30]
                going_on = sum(gap.covers(peer.times).sum() >= 2 for peer in others)
                if going_on > len(others) / 2:
                    stopped.append((one, gap))
        if stopped:
            one, gap = max(stopped, key=lambda pair: pair[1].strength)
            observation = _observation(one, gap)
            share = len(stopped) / len(own)
            observation.family, observation.own = "availability", min(1.0, 0.15 + share**2)
            observation.statement = (
                f"{len(stopped)} of {len(own)} series stopped while others went on, "
                f"such as {one.name}"
            )
            yield observation


def _longest_silence(times: Floats, scope: Scope) -> Episode | None:
    before, inside = times[times < scope.start], times[scope.inside(times)]
    if before.size < 5:
        return None
    step = sampling_step(before)
    recent = before[-1] >= scope.start - 3 * step
    edges = np.concatenate([before[-1:] if recent else [], inside, [scope.end]])
    if edges.size < 2:
        return None
    longest = int(np.argmax(np.diff(edges)))
    start, end = max(scope.start, float(edges[longest]) + step / 2), float(edges[longest + 1])
    if (missed := int((end - start) / step)) < 2:
        return None
    usual = int((np.diff(before) >= (end - start) / 2 + step).sum())
    strength = 0.9 * CERTAIN * persistence(missed, end - start, scope) / (1 + (usual / 2) ** 2)
    return Episode(start, end, 0.0, 0.0, strength, runs_past=end == scope.end)
