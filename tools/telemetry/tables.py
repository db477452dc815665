"""Ingested telemetry: Parquet files behind four SQL views."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd

from tools.telemetry.profile import SystemProfile
from tools.telemetry.schema import COLUMNS, Table
from tools.telemetry.topology import Topology
from tools.telemetry.window import Window


@contextmanager
def database(scratch: Path | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """An in-memory DuckDB that downloads nothing and ignores the host's time zone."""
    with TemporaryDirectory(prefix="firstfault-spill-", dir=scratch) as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "memory_limit": "1500MB",
            "temp_directory": spill,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
            _hide_progress(connection)
            try:
                yield connection
            except RuntimeError as error:
                # DuckDB answers Ctrl-C with an error of its own.
                if "interrupted" in str(error):
                    raise KeyboardInterrupt from error
                raise


def _hide_progress(connection: duckdb.DuckDBPyConnection) -> None:
    # In Jupyter without ipywidgets the bar is off, and DuckDB refuses to set it at all.
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        connection.execute("SET enable_progress_bar = false")


@dataclass(frozen=True)
class Telemetry:
    """Read-only, picklable and safe to share between threads."""

    files: Mapping[Table, Sequence[Path]]
    profile: SystemProfile = field(default_factory=SystemProfile)
    topology: Topology = field(default_factory=Topology)
    warnings: Sequence[str] = ()
    _database: duckdb.DuckDBPyConnection | None = field(default=None, compare=False, repr=False)

    @contextmanager
    def held_open(self) -> Iterator["Telemetry"]:
        """The same telemetry, whose queries share one database, and its memory limit, meanwhile."""
        with self.connect() as connection:
            connection.execute("SET GLOBAL parquet_metadata_cache = true")
            yield replace(self, _database=connection)

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A private connection with the views `metrics`, `spans`, `logs` and `events`."""
        if self._database is not None:
            with self._database.cursor() as cursor:
                _hide_progress(cursor)
                yield cursor
            return
        with database() as connection:
            for table, columns in COLUMNS.items():
                if paths := [glob.escape(str(path)) for path in self.files.get(table, ())]:
                    connection.read_parquet(paths, hive_partitioning=False).create_view(table)
                else:
                    declared = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
                    connection.execute(f"CREATE TABLE {table} ({declared})")
            yield connection

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pd.DataFrame:
        """Run SQL over the views. Times come back in UTC."""
        with self.connect() as connection:
            frame = connection.execute(sql, parameters).df()
        for column in frame.select_dtypes("datetime"):
            frame[column] = frame[column].dt.tz_localize("UTC")
        return frame

    def rows(
        self, table: Table, window: Window | None = None, components: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """A table in time order. Naming a service selects its pods too."""
        conditions = ["true"]
        parameters: list[object] = []
        if window is not None:
            conditions.append("time >= ? AND time < ?")
            parameters += window.stored_bounds()
        if components is not None:
            conditions.append("list_contains(?::VARCHAR[], component)")
            parameters.append([name for c in components for name in self.topology.members(c)])
        where = " AND ".join(conditions)
        return self.query(f"SELECT * FROM {table} WHERE {where} ORDER BY ALL", parameters)

    def extent(self, *tables: Table) -> Window | None:
        """The time that the tables cover (by default all four), or None if they are empty."""
        times = " UNION ALL ".join(f"SELECT time FROM {table}" for table in tables or COLUMNS)
        first, last = self.query(f"SELECT min(time), max(time) FROM ({times})").iloc[0]
        if pd.isna(first):
            return None
        return Window(start=first.to_pydatetime(), end=last.to_pydatetime() + timedelta(seconds=1))
