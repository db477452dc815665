"""Turns calls and log lines into one binned signal for each component."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tools.evidence.scope import Floats, Scope


@dataclass(frozen=True)
class Binned:
    """A bin without rows is absent, not zero: nothing is inferred from missing data."""

    component: str
    group: Hashable
    times: Floats
    values: Floats
    counts: Floats


def binned(rows: pd.DataFrame, scope: Scope, how: Literal["median", "sum"]) -> Iterator[Binned]:
    """`rows` has `t`, `component`, `service`, `value` and, optionally, `group` and `count`.

    A pod that has no baseline of its own takes that of its service.
    """
    rows = rows.assign(
        bin=scope.bins(rows["t"].to_numpy()),
        group=rows.get("group", 0),
        count=rows.get("count", 1),
    ).dropna(subset="value")
    table = (
        rows.groupby(["service", "group", "component", "bin"], observed=True)
        .agg(t=("t", "min"), value=("value", how), count=("count", "sum"))
        .reset_index()
    )
    columns = table[["t", "value", "count"]].to_numpy(float).T
    baseline = scope.baseline(columns[0])
    of_service = table.groupby(["service", "group"], observed=True).indices
    of_pod = table.groupby(["service", "group", "component"], observed=True).indices
    for key, own in of_pod.items():
        assert isinstance(key, tuple)
        own = np.asarray(own)
        if not scope.inside(columns[0][own]).any():
            continue
        if not baseline[own].any():
            shared = np.asarray(of_service[key[:2]])
            own = np.concatenate([shared[baseline[shared]], own])
            own = own[np.argsort(columns[0][own], kind="stable")]
        yield Binned(str(key[2]), key[1], *columns[:, own])


def usual_by(rows: pd.DataFrame, column: str, keys: list[str], scope: Scope) -> Floats:
    """For each row, the baseline median of `column` among rows with the same keys."""
    in_baseline = rows[column].where(scope.baseline(rows["t"].to_numpy()))
    grouped = in_baseline.groupby([rows[key] for key in keys], observed=True)
    return grouped.transform("median").to_numpy(float)
