"""Telemetry straight from DataFrames, for tests that are not about the readers."""

from tools.telemetry.profile import SystemProfile
from tools.telemetry.schema import COLUMNS
from tools.telemetry.tables import Telemetry, database
from tools.telemetry.topology import Topology


def telemetry_from(folder, *, profile=None, topology=None, **frames):
    """`telemetry_from(tmp_path, metrics=frame)`. Columns that a frame lacks are NULL."""
    files, components = {}, set()
    folder.mkdir(parents=True, exist_ok=True)
    for table, frame in frames.items():
        columns = ", ".join(
            f'CAST({name if name in frame else "NULL"} AS {kind}) AS "{name}"'
            for name, kind in COLUMNS[table].items()
        )
        files[table] = [folder / f"{table}.parquet"]
        components |= set(frame["component"])
        with database() as connection:
            connection.from_df(frame).project(columns).write_parquet(str(files[table][0]))
    topology = topology or Topology(levels=dict.fromkeys(sorted(components), "service"))
    return Telemetry(files, profile or SystemProfile(), topology)
