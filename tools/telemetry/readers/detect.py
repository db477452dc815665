"""Recognises a file's format by its content."""

from collections.abc import Callable

from tools.telemetry.readers import text
from tools.telemetry.readers.delimited import find_dialect, read_delimited
from tools.telemetry.readers.layout import Layout, lay_out
from tools.telemetry.readers.message_sheets import event_sheet_query, log_sheet_query
from tools.telemetry.readers.metric_sheets import metric_query
from tools.telemetry.readers.parquet import read_parquet
from tools.telemetry.readers.reading import NotTelemetryError, Reading
from tools.telemetry.readers.sheet import Sheet
from tools.telemetry.readers.span_sheets import span_query
from tools.telemetry.schema import Table

QUERIES: dict[Table, Callable[[Layout], str]] = {
    "metrics": metric_query,
    "spans": span_query,
    "logs": log_sheet_query,
    "events": event_sheet_query,
}


def read_file(reading: Reading) -> dict[Table, str]:
    """A query for each table that the file has rows for."""
    if text.head_bytes(reading).startswith(b"PAR1"):
        return read_sheet(reading, read_parquet(reading))
    if dialect := find_dialect(reading):
        return read_sheet(reading, read_delimited(reading, dialect))
    raise NotTelemetryError("no header row, JSON or lines with times")


def read_sheet(reading: Reading, sheet: Sheet) -> dict[Table, str]:
    table, layout = lay_out(reading, sheet)
    return {table: QUERIES[table](layout)}
