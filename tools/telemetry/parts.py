"""Writes a stream of rows as Parquet files that a query can skip by time."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tools.telemetry.schema import Table
from tools.telemetry.summary import TableSummary

# Sources are not sorted by time, and sorting gigabytes is slow. A large file is dealt out by the
# half hour of the day: a query skips whole files, and no span of time makes more than 48.
SLOT_MINUTES = 30
SLOTS = 48
BUFFER_BYTES = 192 << 20
# Random digits shrink by a tenth, for an eighth of the time of an ingest.
INCOMPRESSIBLE = ("trace_id", "span_id", "parent_id")
RARELY_REPEATED = ("time", "message", "value", "duration_ms", *INCOMPRESSIBLE)


class Parts:
    """Memory is bounded by the buffer, whatever the source's size. Close it when done."""

    def __init__(self, folder: Path, table: Table, *, split: bool) -> None:
        self._folder, self._table, self._slots = folder, table, SLOTS if split else 1
        self._writers: dict[Path, pq.ParquetWriter] = {}
        self._waiting: dict[int, list[pa.RecordBatch]] = defaultdict(list)
        self._waiting_bytes = self._rows = 0
        # One buffer is written while the next fills.
        self._pool = ThreadPoolExecutor(1)
        self._writing: Future[None] = self._pool.submit(lambda: None)
        self._extremes: list[datetime] = []
        self._minutes: set[int] = set()
        self._names: dict[str, set[str]] = {"component": set(), "peer": set()}

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        times = batch["time"].to_numpy()
        minutes = times.astype("datetime64[m]").astype(np.int64)
        self._rows += batch.num_rows
        self._extremes += [times.min().item(), times.max().item()]
        self._minutes.update(pa.array(minutes).unique().to_pylist())
        for column in self._names.keys() & batch.column_names:
            self._names[column].update(batch[column].unique().drop_null().to_pylist())

        slots = (minutes // SLOT_MINUTES % self._slots).astype(np.int8)
        batch, start = batch.take(np.argsort(slots, kind="stable")), 0
        for slot, count in enumerate(np.bincount(slots)):
            if count:
                self._waiting[slot].append(batch.slice(start, count))
                start += count
        self._waiting_bytes += batch.nbytes
        if self._waiting_bytes >= BUFFER_BYTES:
            self._flush()

    def finish(self) -> TableSummary | None:
        self._flush()
        self._writing.result()
        self.close()
        if not self._rows:
            return None
        spans: dict[str, tuple[int, int]] = {}
        for minute in sorted(self._minutes):
            name = self._name(minute // SLOT_MINUTES % self._slots)
            spans[name] = spans.get(name, (minute,))[0], minute
        return TableSummary(
            rows=self._rows,
            start=min(self._extremes),
            end=max(self._extremes),
            components=sorted(self._names["component"]),
            peers=sorted(self._names["peer"]),
            minutes=_runs(self._minutes),
            parts={path.name: path.stat().st_size for path in sorted(self._writers)},
            part_minutes=spans,
        )

    def close(self) -> None:
        self._pool.shutdown()
        for writer in self._writers.values():
            writer.close()

    def _name(self, slot: int) -> str:
        return f"{self._table}-{slot:02}.parquet"

    def _flush(self) -> None:
        self._writing.result()
        self._writing = self._pool.submit(self._write, self._waiting)
        self._waiting, self._waiting_bytes = defaultdict(list), 0

    def _write(self, waiting: dict[int, list[pa.RecordBatch]]) -> None:
        for slot, batches in waiting.items():
            rows = pa.Table.from_batches(batches)
            path = self._folder / self._name(slot)
            if path not in self._writers:
                self._writers[path] = pq.ParquetWriter(
                    path,
                    rows.schema,
                    use_dictionary=[n for n in rows.column_names if n not in RARELY_REPEATED],
                    write_statistics=["time"],
                    compression={
                        n: "none" if n in INCOMPRESSIBLE else "lz4" for n in rows.column_names
                    },
                    store_schema=False,
                )
            self._writers[path].write_table(rows, row_group_size=122_880)


def _runs(numbers: set[int]) -> list[tuple[int, int]]:
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return list(zip(starts, ends, strict=True))
