"""Runs the ingest jobs that the cache has no answer for, and reports on their progress."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue

from tools.telemetry.ingest import Connection, IngestJob
from tools.telemetry.summary import FileSummary
from tools.telemetry.tables import database

Progress = Callable[[str, int, int], None]
Ingested = list[tuple[IngestJob, FileSummary]]

SMALL_FILE_BYTES = 1 << 20
SMALL_FILES_AT_ONCE = 3
# Each ingest uses every core and up to DuckDB's memory limit, so threads take turns.
_one_ingest_at_a_time = threading.Lock()


def run_jobs(jobs: list[IngestJob], progress: Progress | None) -> Ingested:
    summaries = {job.path: summary for job in jobs if (summary := job.cached())}
    if missing := [job for job in jobs if job.path not in summaries]:
        with _one_ingest_at_a_time:
            ingested = _run_all(missing, progress)
        summaries |= {job.path: summary for job, summary in ingested}
    return [(job, summaries[job.path]) for job in jobs]


def _run_all(jobs: list[IngestJob], progress: Progress | None) -> Ingested:
    sizes = {job.path: job.size for job in jobs}
    total, done, shown = sum(sizes.values()), 0, 0
    ingested: Ingested = []

    def report(job: IngestJob, fraction: float) -> None:
        nonlocal shown
        # A file may take several queries, so the figure is kept from going back.
        shown = max(shown, done + int(sizes[job.path] * min(fraction, 0.99)))
        if progress:
            progress(job.path.name, shown, total)

    def finish(job: IngestJob, summary: FileSummary) -> None:
        nonlocal done
        ingested.append((job, summary))
        done += sizes[job.path]
        report(job, 0)

    for job, summary in _run_small([job for job in jobs if sizes[job.path] < SMALL_FILE_BYTES]):
        finish(job, summary)
    for job in jobs:
        if sizes[job.path] >= SMALL_FILE_BYTES:
            report(job, 0)
            finish(job, job.run(partial(report, job) if progress else None))
    return ingested


def _run_small(jobs: list[IngestJob]) -> Iterator[tuple[IngestJob, FileSummary]]:
    """A small file cannot keep the cores busy, so several are read at once."""
    idle: SimpleQueue[Connection] = SimpleQueue()

    def run(job: IngestJob) -> FileSummary:
        shared = idle.get()
        try:
            return job.run(shared=shared)
        finally:
            idle.put(shared)

    with ExitStack() as stack:
        for _ in jobs[:SMALL_FILES_AT_ONCE]:
            idle.put(stack.enter_context(database()))
        pool = ThreadPoolExecutor(SMALL_FILES_AT_ONCE)
        stack.callback(pool.shutdown, cancel_futures=True)
        yield from zip(jobs, pool.map(run, jobs), strict=True)
