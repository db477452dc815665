"""The samples of many series, averaged into bins and laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from tools.evidence.detection.groups import Ints, minima, numbered
from tools.evidence.detection.scope import Floats, Mask, Scope
from tools.telemetry.tables import Telemetry

LABELS_SQL = "coalesce(nullif(labels, '{}'), '')"
ID_SQL = f"hash(component, kpi, {LABELS_SQL})"
# NumPy bins several times as fast as DuckDB does, but has to hold every row.
MOST_RAW_ROWS = 2_000_000


@dataclass(frozen=True)
class Samples:
    """`names` has each series' component, KPI, labels and unit, and `starts` its first place."""

    names: list[tuple[str, str, str, str]]
    starts: Ints
    times: Floats
    values: Floats

    def count(self, marked: Mask) -> Ints:
        return np.add.reduceat(marked, self.starts, dtype=np.int64)

    def split(self, column: Floats) -> list[Floats]:
        return [column[a:b] for a, b in pairwise([*self.starts.tolist(), column.size])]


def load_samples(
    telemetry: Telemetry, scope: Scope, conditions: str, parameters: Sequence[object]
) -> Samples:
    rows = f"FROM metrics WHERE {scope.where_sql()} AND isfinite(value) {conditions}"
    seconds = f"epoch(time) - {scope.start!r}"
    query = f"SELECT {ID_SQL} AS id, {seconds} AS seconds, value {rows}"
    if not 0 < scope.rows <= MOST_RAW_ROWS:
        query = f"SELECT {ID_SQL} AS id, avg({seconds}) AS seconds, avg(value) AS value {rows} "
        query += f"GROUP BY id, {scope.bin_sql()}"
    with telemetry.narrowed("metrics", *scope.bounds).connect() as connection:
        names = connection.execute(
            f"""
            SELECT component, kpi, {LABELS_SQL}, coalesce(min(unit), ''), {ID_SQL}
            {rows} GROUP BY component, kpi, {LABELS_SQL} ORDER BY ALL
            """,
            parameters,
        ).fetchall()
        ids, times, values = map(
            np.asarray, connection.execute(query, parameters).fetchnumpy().values()
        )
    series = pd.Index(np.array([name[-1] for name in names], np.uint64)).get_indexer(pd.Index(ids))
    cells = numbered(series, np.floor(times / scope.step).astype(np.int64))
    sizes = np.bincount(cells)
    return Samples(
        names=[name[:-1] for name in names],
        starts=minima(series, cells.astype(float)).astype(np.int64),
        times=np.bincount(cells, times) / sizes + scope.start,
        values=np.bincount(cells, values) / sizes,
    )
