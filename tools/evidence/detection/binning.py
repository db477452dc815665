"""Turns calls and log lines into one binned signal for each component."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tools.evidence.detection.scope import Floats, Scope


@dataclass(frozen=True)
class Binned:
    """A bin without rows is absent, not zero: nothing is inferred from missing data."""

    component: str
    group: int
    times: Floats
    values: Floats
    counts: Floats


def binned(rows: pd.DataFrame, scope: Scope, how: Literal["median", "sum"]) -> Iterator[Binned]:
    """`rows` has `t`, `component`, `service`, `value` and, optionally, `group` and `count`.

    A pod that has no baseline of its own takes that of its service.
    """
    values = rows["value"].to_numpy(float)
    known = ~np.isnan(values)
    if not known.any():
        return
    values, times = values[known], rows["t"].to_numpy(float)[known]
    counts = rows["count"].to_numpy(float)[known] if "count" in rows else None
    services = pd.factorize(rows["service"])[0][known]
    pods, names = pd.factorize(rows["component"], sort=True)
    groups = rows["group"].to_numpy(np.int64)[known] if "group" in rows else np.zeros_like(services)
    bins = scope.bins(times)

    # One integer orders the rows by service, group, pod and bin.
    shared = services * (groups.max() + 1) + groups
    signals = shared * len(names) + pods[known]
    cells = pd.factorize(signals * (np.ptp(bins) + 1) + bins - bins.min(), sort=True)[0]
    example = np.empty(cells.max() + 1, np.int64)
    example[cells] = np.arange(cells.size)
    first = np.full(example.size, np.inf)
    np.minimum.at(first, cells, times)
    if how == "median":
        combined = pd.Series(values).groupby(cells).median().to_numpy()
    else:
        combined = np.bincount(cells, values)
    columns = np.array([first, combined, np.bincount(cells, counts)])
    shared, signals = shared[example], signals[example]

    inside, baseline = scope.inside(first), scope.baseline(first)
    for own in np.split(np.arange(example.size), np.flatnonzero(np.diff(signals)) + 1):
        if not inside[own].any():
            continue
        name, group = str(names[signals[own[0]] % len(names)]), int(groups[example[own[0]]])
        if not baseline[own].any():
            own = np.concatenate([np.flatnonzero(baseline & (shared == shared[own[0]])), own])
            own = own[np.argsort(first[own], kind="stable")]
        yield Binned(name, group, *columns[:, own])


def count_table(times: Floats, kinds: "pd.Series[Any]", scope: Scope) -> pd.DataFrame:
    """Rows counted by kind (the columns) in each bin that has any, indexed by the bin's time."""
    bins, occupied = pd.factorize(scope.bins(times), sort=True)
    codes, names = pd.factorize(kinds, sort=True)
    cells = np.bincount(bins * len(names) + codes, minlength=len(occupied) * len(names))
    starts = scope.start + occupied * scope.step + 1e-3
    return pd.DataFrame(cells.reshape(len(occupied), len(names)), starts, list(names))


def usual_by(rows: pd.DataFrame, column: str, keys: list[str], scope: Scope) -> Floats:
    """For each row, the baseline median of `column` among rows with the same keys."""
    in_baseline = rows[column].where(scope.baseline(rows["t"].to_numpy()))
    grouped = in_baseline.groupby([rows[key] for key in keys], observed=True)
    return grouped.transform("median").to_numpy(float)
