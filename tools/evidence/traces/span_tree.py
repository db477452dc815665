"""Spans linked to their parents, with the timings that locate a delay."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tools.evidence.detection.groups import (
    Ints,
    count_of,
    first_rows,
    numbered,
    running_maxima,
)
from tools.evidence.detection.scope import Floats, Scope
from tools.telemetry.tables import Telemetry
from tools.telemetry.topology import Topology

# Ids in an operation's name would make every call look new.
_IDENTIFIER = re.compile(r"\b(?:[0-9a-fA-F-]{12,}|\d+)\b|\?.*")


@dataclass(frozen=True)
class SpanTree:
    """One row per distinct span, in no order.

    `parent` is a row number or -1. `own_ms` is the time that no child covers. `gap_ms` is, for a
    call into another component, the caller's wait beyond the callee's span. `whole` is false in
    traces that lack a parent, or that the scope cuts short. `request` numbers the traces from 0.
    `trace_ids` has the same rows, and stands apart because selecting from text is slow.
    """

    spans: pd.DataFrame
    trace_ids: "pd.Series[str]"
    scope: Scope

    @cached_property
    def parents(self) -> Ints:
        return self.spans["parent"].to_numpy()

    @cached_property
    def names(self) -> pd.DataFrame:
        """The `service` and `operation` of each key."""
        examples = first_rows(self.spans["key"].to_numpy())
        return self.spans[["service", "operation"]].iloc[examples].reset_index(drop=True)

    @cached_property
    def is_call(self) -> "pd.Series[bool]":
        """Spans that stand for a call to another service, whether or not it answered."""
        spans, usually = self.spans, self.names.index.isin(self.usual_callees.index)
        return (spans["peer"].notna() & spans["outbound"]) | usually[spans["key"].to_numpy()]

    @cached_property
    def entries(self) -> pd.DataFrame:
        """The spans with which a request enters a component."""
        columns = ["t", "component", "service", "key", "duration_ms", "error"]
        return self.spans.loc[self.spans["remote"] | (self.spans["parent"] < 0), columns]

    @cached_property
    def usual_callees(self) -> "pd.Series[str]":
        """For the key of each operation that is a call to one other service, that service."""
        keys = self.spans["key"].to_numpy()
        called = self.spans.loc[self.spans["remote"], ["parent", "service"]]
        callers = keys[called["parent"]]
        pairs = numbered(callers, called["service"])
        examples = first_rows(pairs)
        callees = called["service"].iloc[examples].astype(str).set_axis(callers[examples])
        usual = np.bincount(pairs) >= 0.7 * np.bincount(keys)[callers[examples]]
        return callees[usual & ~callees.index.duplicated(keep=False)]

    @cached_property
    def calls(self) -> pd.DataFrame:
        """Calls between components. One to an untraced peer, such as a database, is all gap."""
        spans = self.spans
        columns = ["t", "component", "service", "error", "peer", "key", "gap_ms", "duration_ms"]
        called = spans.loc[spans["remote"], columns]
        calling = spans[columns[:4]].iloc[self.parents[called.index]]
        is_untraced = spans["peer"].notna() & (spans["children"] == 0) & spans["outbound"]
        untraced = spans.loc[is_untraced, columns]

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
    with telemetry.narrowed("spans", *scope.bounds).connect() as connection:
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
            FROM spans WHERE {scope.where_sql()}{scope.sample_sql("trace_id")}
            """
        ).to_arrow_table()
    spans = table.to_pandas(
        categories=["component", "operation", "peer"], split_blocks=True, use_threads=False
    )
    del table
    if not (ids := pd.Index(spans["id"])).is_unique:
        # Of a repeated span, the earliest and shortest copy is kept.
        copies = spans.loc[ids.duplicated(keep=False), ["id", "t", "duration_ms"]]
        later = copies.sort_values(["t", "duration_ms"]).duplicated("id")
        spans = spans.drop(later.index[later]).reset_index(drop=True)
        ids = pd.Index(spans["id"])
    trace_ids = spans.pop("trace_id")
    _name(spans, telemetry.topology)
    _link(spans, ids.get_indexer(pd.Index(spans.pop("parent_hash"))), scope)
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
    spans["key"] = numbered(spans["service"], spans["operation"])


def _link(spans: pd.DataFrame, parents: Ints, scope: Scope) -> None:
    parents[spans["root"].to_numpy()] = -1
    components = spans["component"].cat.codes.to_numpy()
    spans["parent"] = parents
    spans["remote"] = (parents >= 0) & (components != components[parents])
    # One method can serve several endpoints, so a local parent is part of what a span is doing.
    keys = spans["key"].to_numpy()
    within = np.where((parents >= 0) & ~spans["remote"], keys[parents], -1)
    spans["context"] = numbered(keys, within)
    spans["children"] = np.bincount(parents[parents >= 0], minlength=len(spans))
    spans["calls_out"] = np.bincount(parents[spans["remote"]], minlength=len(spans)) > 0
    spans["end"] = spans["t"] + spans["duration_ms"].fillna(0) / 1000
    cut = spans["end"] >= max(scope.end, scope.last)
    orphans = (parents < 0) & ~spans["root"]
    # Where no trace has a marked root, a single parentless span is the root.
    requests = spans["request"] = pd.factorize(spans["trace"])[0]
    tops = np.bincount(requests[parents < 0], minlength=count_of(requests))
    broken = np.zeros(len(tops), bool)
    broken[requests[cut | (orphans & (tops > 1)[requests])]] = True
    spans["whole"] = ~broken[requests]


def _children_in_order(spans: pd.DataFrame) -> Ints:
    """Rows that have a parent: by parent, then start, then id."""
    times, parents, ids = (spans[name].to_numpy() for name in ("t", "parent", "id"))
    rows = np.flatnonzero(parents >= 0)
    # One key sorts many times as fast as three. It has room for the start, unless that is days off.
    offsets = np.clip((times[rows] - times[parents[rows]]) * 1e6, -(2**38), 2**38 - 1)
    keys = parents[rows] << 39 | (offsets + 2**38).round().astype(np.int64)
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    same = keys[1:] == keys[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows[tied] = rows[tied][np.lexsort((ids[rows[tied]], keys[tied]))]
    return rows


def _time(spans: pd.DataFrame) -> None:
    """Both timings use the children's lengths, not their place in the parent: clocks differ."""
    durations: Floats = spans["duration_ms"].to_numpy(float)
    times, parents = spans["t"].to_numpy(), spans["parent"].to_numpy()
    children = _children_in_order(spans)
    parents = parents[children]
    starts = (times[children] - times[parents]) * 1000
    ends = starts + np.nan_to_num(durations[children])
    eldest = np.diff(parents, prepend=-1) != 0
    latest_before = np.where(eldest, np.nan, np.roll(running_maxima(numbered(parents), ends), 1))
    covered = np.maximum(0, ends - np.fmax(starts, latest_before))
    own = np.maximum(durations - np.bincount(parents, covered, minlength=len(spans)), 0)
    spans["own_ms"] = own

    # The idle time on both sides of a call. A skew adds to one side what it takes from the other.
    before = starts - np.where(eldest, 0.0, latest_before)
    after = np.where(np.roll(eldest, -1), durations[parents], np.roll(starts, -1)) - ends
    gaps = np.full(len(spans), np.nan)
    gaps[children] = np.clip(before + after, 0, own[parents])
    spans["gap_ms"] = np.where(spans["queued"] | np.isnan(durations), np.nan, gaps)
