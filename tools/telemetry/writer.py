"""Runs a reader's queries into Parquet, and sums up what was written."""

import shutil
from pathlib import Path

import duckdb

from tools.telemetry.readers.detect import read_file
from tools.telemetry.readers.reading import DirectReadError, NotTelemetryError, Reading
from tools.telemetry.readers.sql import EMPTY_VALUE, literal, path_literal
from tools.telemetry.schema import COLUMNS, Table
from tools.telemetry.summary import FileSummary, TableSummary

# Sources are not sorted by time, and sorting gigabytes is slow. A large file is dealt out by the
# half hour of the day: queries skip whole files, and no span of time makes more than 48.
SLOT = "epoch_ms(time) // 1800000 % 48"
SPLIT_FROM_BYTES = 32 << 20
REJECTED = -1


def convert(reading: Reading, folder: Path) -> FileSummary:
    try:
        try:
            return _convert(reading, folder)
        except (DirectReadError, duckdb.InvalidInputException, duckdb.IOException) as error:
            if not reading.direct or "write" in str(error).splitlines()[0].lower():
                raise
            for table in COLUMNS:
                shutil.rmtree(folder / table, ignore_errors=True)
            return _convert(reading.again_with_care(), folder)
    except NotTelemetryError as error:
        return FileSummary(path=reading.summary.path, skipped=str(error))


def _convert(reading: Reading, folder: Path) -> FileSummary:
    for table, query in read_file(reading).items():
        _write(reading, table, query, folder / table)
        for finish in reading.after_write:
            finish()
        _count_rejected(reading, folder / table / f"slot={REJECTED}")
        if parts := sorted((folder / table).glob("*/*.parquet")):
            reading.summary.tables[table] = _summarise(reading, table, parts, folder)
    return reading.finish()


def _write(reading: Reading, table: Table, query: str, folder: Path) -> None:
    """One pass. A rejected row goes to a slot of its own, with its problem as its component."""
    columns = ", ".join(
        "coalesce(problem, component) AS component"
        if name == "component"
        else f'"{name}"::{kind} AS "{name}"'
        for name, kind in COLUMNS[table].items()
    )
    slot = SLOT if reading.expanded_size >= SPLIT_FROM_BYTES else "0"
    reading.connection.execute(
        f"""COPY (
            SELECT {columns}, CASE WHEN problem IS NULL THEN {slot} ELSE {REJECTED} END AS slot
            FROM ({query})
        ) TO {literal(str(folder))} (FORMAT parquet, PARTITION_BY slot, COMPRESSION snappy)"""
    )


def _count_rejected(reading: Reading, folder: Path) -> None:
    if not folder.exists():
        return
    problems = reading.connection.execute(
        f"""SELECT min(component), count(*) FROM {_scan(list(folder.iterdir()))}
        GROUP BY split_part(component, ':', 1) ORDER BY 2 DESC, 1"""
    )
    for problem, count in problems.fetchall():
        if problem == EMPTY_VALUE:
            reading.summary.empty_values += count
        else:
            reading.reject(problem, count)
    shutil.rmtree(folder)


def _summarise(reading: Reading, table: Table, parts: list[Path], folder: Path) -> TableSummary:
    [(rows, start, end, components, peers, minutes)] = reading.connection.execute(
        f"""SELECT sum(n), min(earliest), max(latest),
            list(DISTINCT component), list(DISTINCT peer), list(DISTINCT minute)
        FROM (
            SELECT component, {"peer" if table == "spans" else "NULL"} AS peer,
                epoch_ms(time) // 60000 AS minute,
                count(*) AS n, min(time) AS earliest, max(time) AS latest
            FROM {_scan(parts)} GROUP BY ALL
        )"""
    ).fetchall()
    return TableSummary(
        rows=rows,
        start=start,
        end=end,
        components=sorted(components),
        peers=sorted(filter(None, peers)),
        minutes=_runs(minutes),
        parts={part.relative_to(folder).as_posix(): part.stat().st_size for part in parts},
    )


def _scan(parts: list[Path]) -> str:
    return f"read_parquet([{', '.join(map(path_literal, parts))}], hive_partitioning = false)"


def _runs(numbers: list[int]) -> list[tuple[int, int]]:
    present = set(numbers)
    starts = sorted(number for number in present if number - 1 not in present)
    ends = sorted(number for number in present if number + 1 not in present)
    return list(zip(starts, ends, strict=True))
