"""Series that stop while other components go on reporting."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tools.evidence.detection.episodes import Episode, persistence
from tools.evidence.detection.levels import sampling_step
from tools.evidence.detection.scope import Floats, Scope
from tools.evidence.metrics.series import Series
from tools.evidence.observation import Observation

FEWEST_MISSED = 3
STRENGTH = 10.0
# These have no value while there are no requests to measure.
PER_REQUEST = frozenset({"latency", "errors"})


def silences(series: list[Series], scope: Scope) -> Iterator[Observation]:
    by_component: dict[str, list[Series]] = defaultdict(list)
    by_kpi: dict[str, list[Series]] = defaultdict(list)
    for one in series:
        by_kpi[one.kpi].append(one)
        if one.times.size >= 5 and one.times[4] < scope.start:
            by_component[one.component].append(one)
    for component, own in by_component.items():
        stopped = []
        for one in own:
            if gap := _longest_silence(one.times, scope):
                # Peers with the same KPI share its exporter, whose own outage is no evidence.
                peers = by_kpi[one.kpi] if len(by_kpi[one.kpi]) > 2 else series
                others = [peer for peer in peers if peer.component != component][:30]
                if sum(gap.covers(peer.times).sum() >= 2 for peer in others) > len(others) / 2:
                    stopped.append((one, gap))
        if stopped:
            one, gap = max(stopped, key=lambda pair: pair[1].strength)
            observation, share = one.observation(gap), len(stopped) / len(own)
            if all(silent.kind.family in PER_REQUEST for silent, _ in stopped):
                serving = any(not silent.kind.outbound for silent, _ in stopped)
                observation.family = "idle" if serving else "traffic"
            else:
                observation.family, observation.own = "availability", min(1.0, 0.15 + share**2)
            observation.statement = (
                f"{len(stopped)} of {len(own)} series stopped while others went on, "
                f"such as {one.name}"
            )
            yield observation


def _longest_silence(times: Floats, scope: Scope) -> Episode | None:
    _, first, stop, _ = scope.places(times)
    before, inside = times[:first], times[first:stop]
    if before.size < 5:
        return None
    step = sampling_step(before)
    if inside.size * step > scope.length - step:
        return None
    recent = before[-1] >= scope.start - 3 * step
    edges = np.concatenate([before[-1:] if recent else [], inside, [scope.end]])
    if edges.size < 2:
        return None
    longest = int(np.argmax(np.diff(edges)))
    start, end = max(scope.start, float(edges[longest]) + step / 2), float(edges[longest + 1])
    if (missed := int((end - start) / step)) < FEWEST_MISSED:
        return None
    usual = int((np.diff(before) >= (end - start) / 2 + step).sum())
    strength = STRENGTH * persistence(missed, end - start, scope) / (1 + (usual / 2) ** 2)
    return Episode(start, end, 0.0, 0.0, strength, runs_past=end == scope.end)
