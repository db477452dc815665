"""Time and memory of a question on a day of telemetry, beside `pandas.read_csv` on its files.

    python -m evals.speed.store [--day DIR] [--tenth DIR]

It simulates a day (about 6 GB) and a tenth of one, unless they are given. Every measurement is a
whole process, and the first question starts from an empty cache.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

import psutil  # type: ignore[import-untyped]

from evals.openrca.queries import QUERY_FILE, read_queries
from evals.simulator.dataset import simulate

FURTHER_QUESTIONS = 5
SAMPLE_SECONDS = 0.1
READ_WITH_PANDAS = """
import sys, time, pandas
start = time.perf_counter()
for path in sys.argv[1:]:
    pandas.read_csv(path)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    output: str


def peak_bytes(process: subprocess.Popen[bytes]) -> int:
    """Sampled, since cases run in grandchildren, which the kernel's own figure leaves out."""
    peak = 0
    while process.returncode is None:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(process.pid)
            family = [root, *root.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(SAMPLE_SECONDS)
    return peak


def measure(*arguments: str | Path, cache: Path) -> Run:
    """Run Python with `arguments`. Its memory is that of all its processes together."""
    environment = os.environ | {"FIRSTFAULT_CACHE": str(cache)}
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with (
            subprocess.Popen(
                [sys.executable, *arguments], stdout=output, stderr=errors, env=environment
            ) as process,
            ThreadPoolExecutor(1) as pool,
        ):
            peak = pool.submit(peak_bytes, process)
            status = process.wait()
            seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{' '.join(map(str, arguments))} failed:\n{errors.read()}")
        return Run(seconds, peak.result() / 1e9, output.read())


def ask(dataset: Path, row: int, scratch: Path) -> Run:
    rows = ("--start_idx", str(row), "--end_idx", str(row))
    command = ("-m", "graphs.rca", "--dataset", dataset, "--model", "none", *rows)
    return measure(*command, "--out", scratch / f"row-{row}", cache=scratch / "cache")


def sources(dataset: Path) -> list[Path]:
    """The dataset's files, read once so that no measurement pays for a cold disk."""
    paths = sorted((dataset / "telemetry").rglob("*.csv"))
    for path in paths:
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass
    return paths


def compare(day: Path, tenth: Path, scratch: Path) -> list[tuple[str, str, float, float]]:
    """What was measured, in words and as a figure, with the figure's limit."""
    small_bytes = sum(path.stat().st_size for path in sources(tenth))
    small = ask(tenth, 0, scratch / "tenth")
    paths = sources(day)
    full_bytes = sum(path.stat().st_size for path in paths)
    loaded = measure("-c", READ_WITH_PANDAS, *paths, cache=scratch)
    pandas = float(loaded.output)
    print(f"pandas.read_csv: {full_bytes / 1e9:.2f} GB in {pandas:.1f} s, {loaded.peak_gb:.1f} GB")

    first = ask(day, 0, scratch / "day")
    rows = range(1, len(read_queries(day / QUERY_FILE)))
    chosen = rows[:: max(len(rows) // FURTHER_QUESTIONS, 1)][:FURTHER_QUESTIONS]
    further = [ask(day, row, scratch / "day") for row in chosen]
    times = [run.seconds for run in further]
    peak = max(run.peak_gb for run in (first, *further))
    growth, more_data = first.seconds / small.seconds, full_bytes / small_bytes
    helped = min(measure("-m", "firstfault", "--help", cache=scratch).seconds for _ in range(3))
    spread = f"slowest of {len(times)}: {max(times):.1f} s, median {median(times):.1f} s"
    scaled = f"{small.seconds:.1f} s to {first.seconds:.1f} s for {more_data:.1f} times the data"
    return [
        ("first question / pandas", f"{first.seconds:.1f} s", first.seconds / pandas, 3),
        ("further question / pandas", spread, max(times) / pandas, 1 / 3),
        ("peak memory, GB", f"first question: {first.peak_gb:.2f}", peak, 3),
        ("growth of time / of data", scaled, growth / more_data, 1),
        ("firstfault --help, s", "best of 3", helped, 0.5),
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evals.speed.store", description=__doc__)
    parser.add_argument("--day", type=Path, help="a folder from `firstfault simulate --size day`")
    parser.add_argument("--tenth", type=Path, help="the same with `--scale 0.1`")
    arguments = parser.parse_args(argv)
    with TemporaryDirectory(prefix="firstfault-speed-") as name:
        scratch = Path(name)
        day, tenth = arguments.day or scratch / "full", arguments.tenth or scratch / "small"
        for given, folder, scale in ((arguments.day, day, 1.0), (arguments.tenth, tenth, 0.1)):
            if given is None:
                print(f"Simulating a day at scale {scale}", file=sys.stderr)
                simulate(folder, "day", scale=scale)
        results = compare(day, tenth, scratch)
    for what, detail, figure, limit in results:
        verdict = "met" if figure <= limit else "MISSED"
        print(f"{what:<26}{figure:6.2f}  (at most {limit:.2f}: {verdict})  {detail}")
    return int(any(figure > limit for _, _, figure, limit in results))


if __name__ == "__main__":
    sys.exit(main())
