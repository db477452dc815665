"""Recognises a file's format by its content."""

from collections.abc import Callable

from tools.telemetry.readers import text
from tools.telemetry.readers.delimited import find_dialect, read_delimited
from tools.telemetry.readers.documents import is_json
from tools.telemetry.readers.json_files import read_json
from tools.telemetry.readers.layout import Layout, lay_out
from tools.telemetry.readers.message_sheets import event_sheet_query, log_sheet_query
from tools.telemetry.readers.metric_sheets import metric_query
from tools.telemetry.readers.nested import add_nested_columns
from tools.telemetry.readers.parquet import read_parquet
from tools.telemetry.readers.plain_logs import read_plain_log
from tools.telemetry.readers.reading import Reading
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
        return _read_sheet(reading, read_parquet(reading))
    head = text.first_lines(reading)
    if is_json(head):
        found = read_json(reading, head)
        return _read_sheet(reading, found) if isinstance(found, Sheet) else found
    if dialect := find_dialect(reading, head):
        return _read_sheet(reading, read_delimited(reading, dialect))
    return _read_sheet(reading, read_plain_log(reading, head), usual="logs")


def _read_sheet(reading: Reading, sheet: Sheet, usual: Table | None = None) -> dict[Table, str]:
    table, layout = lay_out(reading, sheet, usual)
    if table != "metrics":
        add_nested_columns(layout)
    return {table: QUERIES[table](layout)}
