"""Whatever the tables hold, the survey and the tools answer, and their answers are valid JSON."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evidence.shop import WINDOW, at
from tests.support.telemetry import telemetry_from
from tools.errors import InputError
from tools.evidence.briefing import brief
from tools.evidence.explorer import Explorer
from tools.evidence.search import most_abnormal_window
from tools.evidence.survey import survey

CHOICES = {
    "metrics": {
        "kpi": ["cpu_pct", "up", "uptime", "errors_total", "x_sum", "x_count", "memory"],
        "value": [0.0, 1.0, -5.0, 1e15, 0.5, float("nan"), float("inf")],
    },
    "spans": {
        "trace_id": list("tuvwxyz"),
        "span_id": [str(number) for number in range(12)],
        "parent_id": [None, "0", "1", "2", "3", "missing"],
        "operation": ["get", "", None, "/item/42"],
        "duration_ms": [1.0, 5000.0, 0.0, -3.0, None],
        "error": [True, False, None],
        "peer": [None, "db", "a"],
    },
    "logs": {
        "message": ["ok", "", None, "error 5", '"GET / HTTP/1.1" 503 - 1 2 3 4', "é\n[]"],
        "level": [None, "ERROR", "INFO"],
        "trace_id": [None, "t", "u", "v"],
        "span_id": [None, "1", "2"],
    },
}


def odd_table(table, random):
    """Few values in each column, and other ones inside the window than outside it."""
    size = random.choice([1, 5, 600])
    seconds = random.uniform(*sorted(random.choice([0, 1100, 1300, 1700, 2400], 2)), size)
    columns = {"time": [at(second) for second in seconds]}
    for name, values in {"component": ["a", "b", "c"], **CHOICES[table]}.items():
        pools = [random.permutation(len(values))[: random.integers(1, 8)] for _ in range(2)]
        columns[name] = [values[random.choice(pools[int(at(s) in WINDOW)])] for s in seconds]
    frame = pd.DataFrame(columns)
    if table == "spans" and random.random() < 0.7:
        frame["trace_id"] += (seconds // 20).astype(str)
    return frame


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sets(st.sampled_from(list(CHOICES)), min_size=1))
def test_no_table_breaks_the_survey(tmp_path_factory, seed, tables):
    random = np.random.default_rng(seed)
    frames = {table: odd_table(table, random) for table in sorted(tables)}
    telemetry = telemetry_from(tmp_path_factory.mktemp("odd"), **frames)
    found = survey(telemetry, WINDOW, failures=1)
    assert len(found.causes) == (found.status != "no_telemetry")
    assert all(cause.onset in WINDOW for cause in found.causes)
    json.dumps(found.model_dump(), default=str, allow_nan=False)
    assert brief(found)
    assert most_abnormal_window(telemetry).length
    explorer, component = Explorer(telemetry, WINDOW), next(iter(telemetry.topology.levels))
    for tool in ("series", "operations", "example_trace", "search_logs", "access_log"):
        with suppress(InputError):
            assert getattr(explorer, tool)(component=component).text
