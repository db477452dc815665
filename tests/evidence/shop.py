"""A small traced system whose faults the tests choose: edge calls api, api calls stock and pay."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from tools.telemetry.window import Window

ORIGIN = datetime(2025, 3, 1, 12, tzinfo=UTC)
WINDOW = Window(start=ORIGIN + timedelta(minutes=20), end=ORIGIN + timedelta(minutes=30))
ONSET = ORIGIN + timedelta(minutes=23)
CALLS = {"edge": ["api"], "api": ["stock", "pay"], "stock": [], "pay": []}


def at(seconds):
    return ORIGIN + timedelta(seconds=float(seconds))


def faulty(seconds):
    return (seconds >= 23 * 60) & (seconds < 28 * 60)


def series(component, kpi, values, step=60, labels=None):
    """`values` maps an array of seconds to the samples. NaN leaves a sample out."""
    seconds = np.arange(0, 40 * 60, step)
    frame = pd.DataFrame({"time": map(at, seconds), "value": values(seconds).astype(float)})
    return frame.dropna().assign(component=component, kpi=kpi, labels=labels)


def steady(level, during=None, seed=0):
    def values(seconds):
        noise = np.random.default_rng(seed).normal(1, 0.03, seconds.size)
        return noise * np.where(faulty(seconds), level if during is None else during, level)

    return values


def fleet(kpi="cpu_usage", level=20, names=tuple(CALLS), **during):
    return pd.concat(
        series(name, kpi, steady(level, during.get(name), seed)) for seed, name in enumerate(names)
    )


def requests(*, delayed=None, lossy=None, slow=None, failing=None, returning=None, skew=None):
    """Spans and logs of one request every two seconds. Each argument names the faulty service."""
    random = np.random.default_rng(1)
    spans, logs = [], []

    def serve(service, trace, parent, start, on):
        identifier, now = f"{trace}-{service}", start + random.uniform(2, 4) / 1000
        now += 0.3 if on and service == slow else 0
        logged = ["request received", "cart checked", "reply sent"]
        error = on and service == failing
        stops = on and service == returning
        for callee in [] if stops or error else CALLS[service]:
            wire = random.uniform(1, 2) / 1000
            wire += 0.4 if on and delayed in (service, callee) else 0
            wire += 0.2 if on and lossy in (service, callee) and random.random() < 0.3 else 0
            end, failed = serve(callee, trace, f"{identifier}>{callee}", now + wire / 2, on)
            end += wire / 2
            add(trace, f"{identifier}>{callee}", identifier, service, "HTTP GET", now, end, failed)
            now, error = end, error or failed
        add(trace, identifier, parent, service, f"/{service}", start, now, error)
        for message in logged[:1] if stops else logged:
            logs.append(
                (at(start), service, "INFO", f"{message} id={len(logs)}", trace, identifier)
            )
        return now, error

    def add(trace, identifier, parent, service, operation, start, end, error):
        shown = start + (0.7 if service == skew else 0)
        milliseconds = (end - start) * 1000
        spans.append(
            (at(shown), trace, identifier, parent, service, operation, milliseconds, error)
        )

    for second in range(10 * 60, 34 * 60, 2):
        serve("edge", f"t{second}", None, second, faulty(second))
    span_columns = "time trace_id span_id parent_id component operation duration_ms error"
    log_columns = "time component level message trace_id span_id"
    return (
        pd.DataFrame(spans, columns=span_columns.split()),
        pd.DataFrame(logs, columns=log_columns.split()),
    )
