"""Network faults, seen as time lost between a caller's span and its callee's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tools.evidence.detection.binning import binned, usual_by
from tools.evidence.detection.episodes import Episode
from tools.evidence.detection.groups import medians_by, numbered
from tools.evidence.detection.levels import level_episodes
from tools.evidence.detection.scope import Scope
from tools.evidence.detection.shares import share_episode
from tools.evidence.observation import Observation
from tools.evidence.records import ToolCall
from tools.evidence.text import listed, number
from tools.evidence.traces.span_tree import SpanTree

# Scheduling and garbage collection cause gaps of a few milliseconds at any time.
JITTER_MS = 5.0
# TCP waits at least 200 ms before it sends a lost packet again.
RETRANSMISSION_MS = 180.0


@dataclass(frozen=True)
class _Stall:
    """A component's worst link, and how far its other links agree."""

    observation: Observation
    service: str
    coverage: float
    reach: float


def network_findings(tree: SpanTree) -> list[Observation]:
    """A component whose links all gain gap has the fault. Its neighbours gain on one link."""
    links = _links(tree.calls, tree.scope)
    anchors: dict[str, list[tuple[Episode, int]]] = {}
    for component, group, episode in _episodes(links, tree.scope):
        anchors.setdefault(component, []).append((episode, group))
    stalls = []
    for name, found in sorted(anchors.items()):
        own = links[links["component"] == name]
        taken: list[Episode] = []
        for episode, group in sorted(found, key=lambda anchor: -anchor[0].strength):
            if not any(episode.overlaps(other) for other in taken):
                taken.append(episode)
                stalls.append(_stall(name, own, group, episode))
    for stall in stalls:
        if _explained(stall, stalls):
            stall.observation.own *= 0.3
    return [stall.observation for stall in stalls]


def _links(calls: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    """Each call twice: as the callee's inbound link and as the caller's outbound one."""
    usual = usual_by(calls, "gap_ms", ["caller_service", "callee_service", "key"], scope)
    calls = calls.assign(usual=usual, excess=calls["gap_ms"] - usual).dropna(subset="excess")
    sides = [
        calls[["t", "usual", "excess", "traced"]].assign(
            component=calls[near],
            service=calls[f"{near}_service"],
            other=calls[f"{far}_service"],
            inbound=near == "callee",
        )
        for near, far in (("callee", "caller"), ("caller", "callee"))
    ]
    links = pd.concat(sides, ignore_index=True)
    return links.assign(group=numbered(links["other"], links["inbound"]))


def _episodes(links: pd.DataFrame, scope: Scope) -> list[tuple[str, int, Episode]]:
    typical = medians_by(links, "usual", ["component", "group"])
    found: list[tuple[str, int, Episode]] = []
    for signal in binned(links.assign(value=links["excess"]), scope, "median"):
        usual = typical[signal.component, signal.group]
        floor = max(JITTER_MS, usual / 4)
        for episode in level_episodes(signal.times, signal.values + usual, scope, floor):
            found.append((signal.component, signal.group, episode))
    stalled = links["excess"] > np.maximum(RETRANSMISSION_MS, 2 * links["usual"])
    for signal in binned(links.assign(value=stalled), scope, "sum"):
        if tail := share_episode(signal.times, signal.values, signal.counts, scope, material=0.2):
            found.append((signal.component, signal.group, _Tail(**vars(tail))))
    return found


class _Tail(Episode):
    """An episode in the share of stalled calls, not in their median gap."""


def _stall(component: str, links: pd.DataFrame, group: int, episode: Episode) -> _Stall:
    during = links[episode.covers(links["t"].to_numpy())]
    anchor = during[during["group"] == group]
    # Bins round the episode outwards, and calls from after the fault must not vote.
    slow_times = anchor["t"][anchor["excess"] >= anchor["excess"].quantile(0.9) / 8]
    if len(slow_times) >= 5:
        during = during[during["t"].between(slow_times.min(), slow_times.max())]
        anchor = during[during["group"] == group]
    least, lower, middle, upper = anchor["excess"].quantile([0.1, 0.25, 0.45, 0.75])
    # A delay slows nearly every call, or most calls alike. Loss stalls some and spares the rest.
    is_delay = upper > JITTER_MS and max(least / 0.1, lower / 0.3, middle / 0.9) >= upper
    is_tail = isinstance(episode, _Tail)
    threshold = RETRANSMISSION_MS if is_tail and not is_delay else max(JITTER_MS, upper / 4)

    slow = during.assign(slow=during["excess"] > threshold).groupby("group")
    by_link = slow.agg(
        share=("slow", "mean"),
        calls=("slow", "size"),
        other=("other", "first"),
        inbound=("inbound", "first"),
    )
    agreement = (by_link["share"] / max(by_link["share"][group], 0.01) / 0.6).clip(upper=1)
    votes = np.minimum(by_link["calls"] * by_link["share"][group], 5)
    coverage = _coverage(agreement, votes, by_link["inbound"])
    affected = by_link[agreement >= 0.5]

    other, inbound = str(anchor["other"].iloc[0]), bool(anchor["inbound"].iloc[0])
    caller, callee = (other, component) if inbound else (component, other)
    change = f"from {number(episode.baseline)} to {number(episode.observed)}"
    measure = (
        f"the share of calls stalled in transit rose {change}%"
        if is_tail
        else f"the gap between caller and callee rose {change} ms"
    )
    if is_tail and is_delay:
        measure += f" (about {number(anchor['excess'].median())} ms each)"
    related = tuple(dict.fromkeys(map(str, affected["other"])))
    observation = Observation(
        component,
        "traces",
        "network_delay" if is_delay else "network_loss",
        f"{'stalled calls' if is_tail else 'gap'} on {caller} → {callee}",
        episode,
        ToolCall(tool="call_edge", arguments={"caller": caller, "callee": callee}),
        unit="%" if is_tail else "ms",
        related=related,
        own=coverage**2,
        statement=f"{measure} on {caller} → {callee}; {len(affected)} of {len(by_link)} links "
        f"of this component are affected ({listed(related)})",
    )
    if not anchor["traced"].iloc[0] and inbound:
        # Without the callee's span, its own slowness cannot be told from the network's.
        observation = replace(observation, family="processing")
    reach = float(affected["share"].sum()) + 0.01 * affected["inbound"].any()
    return _Stall(observation, str(links["service"].iloc[0]), coverage, reach)


def _coverage(
    agreement: "pd.Series[float]", votes: "pd.Series[float]", inbound: "pd.Series[bool]"
) -> float:
    """How far the links agree. A fault in a proxy or on one port can spare one direction."""

    def mean(chosen: "pd.Series[bool]") -> float:
        return float((agreement * votes)[chosen].sum() / max(votes[chosen].sum(), 0.01))

    outbound_links = int((~inbound).sum())
    # One slow outgoing call says more about its callee than about the caller.
    return max(
        mean(inbound | ~inbound) * (1.0 if inbound.any() or outbound_links > 1 else 0.9),
        0.95 * mean(inbound),
        0.9 * mean(~inbound) * (outbound_links > 1),
    )


def _explained(stall: _Stall, stalls: list[_Stall]) -> bool:
    """Every affected link leads to a component that has lost more, on most of its links."""
    culprits = {
        other.service
        for other in stalls
        if other.coverage >= 0.6
        and other.reach > stall.reach
        and other.observation.episode.overlaps(stall.observation.episode)
    }
    return culprits >= set(stall.observation.related)
