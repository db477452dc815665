"""Spans linked to their parents, with the timings that locate a delay."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tools.evidence.detection.scope import Floats, Scope
from tools.telemetry.tables import Telemetry
from tools.telemetry.topology import Topology

# Ids in an operation's name would make every call look new.
_IDENTIFIER = re.compile(r"\b(?:[0-9a-fA-F-]{12,}|\d+)\b|\?.*")


@dataclass(frozen=True)
class SpanTree:
    """One row per distinct span, in time order.

    `parent` is a row number or -1. `own_ms` is the time that no child covers. `gap_ms` is, for a
    call into another component, the caller's wait beyond the callee's span. `whole` is false in
    traces that lack a parent, or that the scope cuts short. `trace_ids` has the same rows, and
    stands apart because selecting from text is slow.
    """

    spans: pd.DataFrame
    trace_ids: "pd.Series[str]"
    scope: Scope

    @cached_property
    def parents(self) -> NDArray[np.int64]:
        return self.spans["parent"].to_numpy()

    @cached_property
    def entries(self) -> pd.DataFrame:
        """The spans with which a request enters a component."""
        columns = ["t", "component", "service", "key", "duration_ms", "error"]
        return self.spans.loc[self.spans["remote"] | (self.spans["parent"] < 0), columns]

    @cached_property
    def usual_callees(self) -> "pd.Series[str]":
        """For the key of each operation that is a call to one other service, that service."""
        spans = self.spans
        called = spans.loc[spans["remote"], ["parent", "service"]]
        keys = spans["key"].to_numpy()[called["parent"]]
        pairs = pd.DataFrame({"key": keys, "callee": called["service"].array})
        pairs = pairs.groupby(["key", "callee"], observed=True).size().reset_index(name="count")
        calls = pairs["key"].map(spans["key"].value_counts())
        single = pairs[(pairs["count"] >= 0.7 * calls) & ~pairs["key"].duplicated(keep=False)]
        return single.set_index("key")["callee"].astype(str)

    @cached_property
    def calls(self) -> pd.DataFrame:
        """Calls between components. One to an untraced peer, such as a database, is all gap."""
        spans = self.spans
        called = spans[spans["remote"]]
        calling = spans[["t", "component", "service", "error"]].iloc[called["parent"].to_numpy()]
        untraced = spans[spans["peer"].notna() & (spans["children"] == 0) & spans["outbound"]]

        def table(caller: pd.DataFrame, span: pd.DataFrame, callee: str, gap: str) -> pd.DataFrame:
            return pd.DataFrame(
                {
                    "t": caller["t"].array,
                    "caller": caller["component"].array,
                    "caller_service": caller["service"].array,
                    "callee": span[callee].array,
                    "callee_service": span["service" if callee == "component" else callee].array,
                    "key": span["key"].array,
                    "gap_ms": span[gap].array,
                    "duration_ms": span["duration_ms"].array,
                    "error": caller["error"].to_numpy() | span["error"].to_numpy(),
                    "traced": callee == "component",
                }
            )

        tables = [
            table(calling, called, "component", "gap_ms"),
            table(untraced, untraced, "peer", "duration_ms"),
        ]
        return pd.concat(tables, ignore_index=True)


def load_spans(telemetry: Telemetry, scope: Scope) -> SpanTree:
    with telemetry.connect() as connection:
        table = connection.sql(
            f"""
            SELECT epoch(time) AS t, trace_id, hash(trace_id) AS trace,
                   hash(trace_id, span_id) AS id, hash(trace_id, parent_id) AS parent_hash,
                   parent_id IS NULL OR parent_id = span_id AS root,
                   coalesce(component, 'unknown') AS component,
                   coalesce(operation, '') AS operation, peer, duration_ms,
                   coalesce(error, false) AS error,
                   coalesce(kind NOT IN ('server', 'consumer'), true) AS outbound,
                   coalesce(kind = 'consumer', false) AS queued
            FROM spans WHERE {scope.where_sql()} AND hash(trace_id) % {scope.thinning} = 0
            ORDER BY t, id, duration_ms
            """
        ).to_arrow_table()
    spans = table.to_pandas(categories=["component", "operation", "peer"])
    spans = spans.drop_duplicates("id", ignore_index=True)
    trace_ids = spans.pop("trace_id")
    _name(spans, telemetry.topology)
    _link(spans, scope)
    _time(spans)
    return SpanTree(spans, trace_ids, scope)


def _name(spans: pd.DataFrame, topology: Topology) -> None:
    components = {*spans["component"].cat.categories, *spans["peer"].cat.categories}
    names = pd.CategoricalDtype(sorted(components | set(map(topology.service_of, components))))
    for column in ("component", "peer"):
        spans[column] = spans[column].cat.set_categories(names.categories)
    services = names.categories.get_indexer(pd.Index(map(topology.service_of, names.categories)))
    spans["service"] = pd.Categorical.from_codes(
        services[spans["component"].cat.codes], dtype=names
    )
    masked = [_IDENTIFIER.sub("*", name) for name in spans["operation"].cat.categories]
    codes, operations = pd.factorize(pd.Index(masked), sort=True)
    spans["operation"] = pd.Categorical.from_codes(codes[spans["operation"].cat.codes], operations)
    spans["key"] = spans.groupby(["service", "operation"], observed=True).ngroup()


def _link(spans: pd.DataFrame, scope: Scope) -> None:
    parents = pd.Index(spans["id"]).get_indexer(pd.Index(spans.pop("parent_hash")))
    parents[spans["root"].to_numpy()] = -1
    components = spans["component"].cat.codes.to_numpy()
    spans["parent"] = parents
    spans["remote"] = (parents >= 0) & (components != components[parents])
    # One method can serve several endpoints, so a local parent is part of what a span is doing.
    keys = spans["key"].to_numpy()
    within = np.where((parents >= 0) & ~spans["remote"], keys[parents], -1)
    spans["context"] = pd.factorize(keys * (keys.max(initial=0) + 2) + within, sort=True)[0]
    spans["children"] = np.bincount(parents[parents >= 0], minlength=len(spans))
    spans["calls_out"] = np.bincount(parents[spans["remote"]], minlength=len(spans)) > 0
    spans["end"] = spans["t"] + spans["duration_ms"].fillna(0) / 1000
    cut = spans["end"] >= max(scope.end, scope.last)
    orphans = (parents < 0) & ~spans["root"]
    # Where no trace has a marked root, a single parentless span is the root.
    tops = (spans["parent"] < 0).groupby(spans["trace"]).transform("sum")
    broken = spans["trace"][cut | (orphans & (tops > 1))]
    spans["whole"] = ~spans["trace"].isin(broken.unique())


def _time(spans: pd.DataFrame) -> None:
    """Both timings use the children's lengths, not their place in the parent: clocks differ."""
    durations: Floats = spans["duration_ms"].to_numpy(float)
    children = spans.loc[spans["parent"] >= 0, ["parent", "t", "duration_ms"]]
    children = children.sort_values("parent", kind="stable")
    parents = children["parent"].to_numpy()
    starts = (children["t"].to_numpy() - spans["t"].to_numpy()[parents]) * 1000
    ends = starts + children["duration_ms"].fillna(0).to_numpy()
    siblings = pd.DataFrame({"start": starts, "end": ends}).groupby(parents)
    latest_before = siblings["end"].cummax().groupby(parents).shift().to_numpy()
    covered = np.maximum(0, ends - np.fmax(starts, latest_before))
    own = durations - np.bincount(parents, covered, minlength=len(spans))
    spans["own_ms"] = np.maximum(own, 0)

    # The idle time on both sides of a call. A skew adds to one side what it takes from the other.
    next_start = siblings["start"].shift(-1).to_numpy()
    before = starts - np.nan_to_num(latest_before, nan=0.0)
    after = np.where(np.isnan(next_start), durations[parents], next_start) - ends
    gaps = np.full(len(spans), np.nan)
    gaps[children.index] = np.clip(before + after, 0, np.maximum(own[parents], 0))
    spans["gap_ms"] = np.where(spans["queued"] | np.isnan(durations), np.nan, gaps)
