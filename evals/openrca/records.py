"""`record.csv`: the failures that really happened."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path

from evals.openrca.criteria import TIME_FORMAT
from tools.errors import InputError
from tools.sheets import SheetRow, read_sheet, write_sheet

RECORD_FILE = "record.csv"
COLUMNS = ("timestamp", "level", "component", "reason", "datetime")
EARLIEST_EPOCH, LATEST_EPOCH = 1e8, 1e10
ZONE_STEP_MINUTES = 15


@dataclass(frozen=True)
class Record:
    level: str
    component: str
    reason: str
    onset: datetime


def read_records(path: Path, zone: tzinfo | None = None) -> list[Record]:
    """Onsets come from `timestamp`, or else from `datetime` read in `zone`.

    They are returned in `zone`. Without one, they carry the offset by which the two columns differ.
    """
    records = [_record(row, zone) for row in read_sheet(path, ["component", "reason"])]
    if not records:
        raise InputError(f"{path}: it holds no records")
    return records


def write_records(path: Path, records: Iterable[Record], zone: tzinfo) -> None:
    rows = (
        {
            "timestamp": int(record.onset.timestamp()),
            "level": record.level,
            "component": record.component,
            "reason": record.reason,
            "datetime": record.onset.astimezone(zone).strftime(TIME_FORMAT),
        }
        for record in records
    )
    write_sheet(path, COLUMNS, rows)


def _record(row: SheetRow, zone: tzinfo | None) -> Record:
    for column in ("component", "reason"):
        if not row[column] or "\n" in row[column]:
            raise InputError(f"{row.where}: the {column} must be one line of text")
    return Record(row["level"], row["component"], row["reason"], _onset(row, zone))


def _onset(row: SheetRow, zone: tzinfo | None) -> datetime:
    written = _iso_time(row["datetime"])
    if row["timestamp"]:
        moment = _iso_time(row["timestamp"]) if ":" in row["timestamp"] else _epoch(row)
    else:
        moment = written
    if moment is None:
        raise InputError(
            f"{row.where}: give `timestamp` in epoch seconds, or `datetime` as YYYY-MM-DD HH:MM:SS "
            f"(found {row['timestamp'] or row['datetime']!r})"
        )
    if moment.tzinfo is not None:
        return moment.astimezone(zone or _implied_zone(moment, written))
    if zone is None:
        raise InputError(f"{row.where}: the time has no zone; add `timestamp` in epoch seconds")
    return moment.replace(tzinfo=zone)


def _epoch(row: SheetRow) -> datetime:
    """Seconds to nanoseconds. A spreadsheet's `1.65E+09` has lost the minutes, so it is refused."""
    text = re.sub(r"[ ,.'\u00a0\u202f](?=\d{3}(?:\D|$))", "", row["timestamp"])
    if re.fullmatch(r"\d{9,}[.,]\d+", row["timestamp"]):
        text = row["timestamp"]
    if re.fullmatch(r"\d+(?:[.,]\d+)?|\d[.,]\d{8,}[eE]\+?\d\d?", text):
        for per_second in (1, 1e3, 1e6, 1e9):
            seconds = float(text.replace(",", ".")) / per_second
            if EARLIEST_EPOCH <= seconds < LATEST_EPOCH:
                return datetime.fromtimestamp(seconds, UTC)
    raise InputError(f"{row.where}: the timestamp {row['timestamp']!r} is not in epoch seconds")


def _iso_time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text.replace("/", "-")) if ":" in text else None
    except ValueError:
        return None


def _implied_zone(moment: datetime, written: datetime | None) -> tzinfo:
    if written is None or written.tzinfo is not None:
        return (written or moment).tzinfo or UTC
    minutes = (written.replace(tzinfo=UTC) - moment) / timedelta(minutes=1)
    offset = timedelta(minutes=round(minutes / ZONE_STEP_MINUTES) * ZONE_STEP_MINUTES)
    return timezone(offset) if abs(offset) <= timedelta(hours=14) else UTC
