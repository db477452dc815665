"""Metric series as arrays, with counters turned into rates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tools.evidence.detection.episodes import Episode
from tools.evidence.detection.levels import middle
from tools.evidence.detection.scope import Floats, Scope
from tools.evidence.families import Kind, has_word, kind_of, words_of
from tools.evidence.observation import Observation
from tools.evidence.records import ToolCall
from tools.telemetry.tables import Telemetry

# These grow for hours by their nature, and their level is what matters.
LEVEL_FAMILIES = frozenset({"memory", "disk_space", "page_cache", "restart", "availability"})
COUNTER_WORDS = r"(total|sum|count|bucket)$|failcnt|failures|pg\w*fault"


@dataclass(frozen=True)
class Series:
    component: str
    kpi: str
    labels: str
    unit: str
    kind: Kind
    times: Floats
    values: Floats
    is_rate: bool = False
    resolution: float = 0.0

    @property
    def name(self) -> str:
        labels = self.labels.replace('"', "").replace(": ", "=").replace(":", "=")
        return f"{self.kpi}{labels}{' per second' if self.is_rate else ''}"

    def observation(self, episode: Episode) -> Observation:
        call = ToolCall(tool="series", arguments={"component": self.component, "kpi": self.kpi})
        family = self.kind.family
        return Observation(self.component, "metrics", family, self.name, episode, call, self.unit)


def load_series(
    telemetry: Telemetry,
    scope: Scope,
    components: Sequence[str] | None = None,
    kpi: str | None = None,
) -> list[Series]:
    """Every series in the scope, with at most one sample in each bin."""
    chosen, parameters = "", list[object]()
    if components is not None:
        chosen += " AND list_contains(?::VARCHAR[], component)"
        parameters.append(list(components))
    if kpi is not None:
        chosen += " AND list_contains(?, kpi)"
        stem = kpi.removesuffix("_mean")
        parameters.append([kpi] if stem == kpi else [kpi, f"{stem}_sum", f"{stem}_count"])
    labels = "coalesce(nullif(labels, '{}'), '')"
    rows = f"FROM metrics WHERE {scope.where_sql()} AND isfinite(value) {chosen}"
    with telemetry.connect() as connection:
        names = connection.execute(
            f"""
            SELECT component, kpi, {labels}, coalesce(min(unit), ''), hash(component, kpi, {labels})
            {rows} GROUP BY component, kpi, {labels} ORDER BY ALL
            """,
            parameters,
        ).fetchall()
        samples = connection.execute(
            f"""
            SELECT hash(component, kpi, {labels}) AS id,
                   avg(epoch(time) - {scope.start!r}) AS seconds, avg(value) AS mean
            {rows} GROUP BY id, {scope.bin_sql()} ORDER BY id, seconds
            """,
            parameters,
        ).fetchnumpy()
    ids = np.asarray(samples["id"])
    times, values = np.asarray(samples["seconds"]) + scope.start, np.asarray(samples["mean"])
    wanted = np.array([name[-1] for name in names], np.uint64)
    bounds = zip(np.searchsorted(ids, wanted), np.searchsorted(ids, wanted, "right"), strict=True)

    kinds: dict[tuple[str, str, str], Kind] = {}
    series = []
    for (component, name, label, unit, _), (first, stop) in zip(names, bounds, strict=True):
        if (key := (name, label, unit)) not in kinds:
            kinds[key] = kind_of(*key, hints=telemetry.profile.kpi_families)
        kind, own = kinds[key], values[first:stop]
        counts = kind.family != "availability" and bool((own == np.rint(own)).all())
        raw = Series(component, *key, kind, times[first:stop], own, resolution=float(counts))
        series.append(_as_rate(raw) if _is_counter(raw) else raw)
    series += _means_of_histograms(series, telemetry)
    return [one for one in series if one.times.size and kpi in (None, one.kpi)]


def _is_counter(series: Series) -> bool:
    """Decided by behaviour, since exporters disagree: it only rises, but for resets."""
    falls = series.values[1:] < series.values[:-1]
    rises = int(np.count_nonzero(series.values[1:] > series.values[:-1]))
    if not rises or np.count_nonzero(falls) > rises / 10:
        return False
    if not (series.values[1:][falls] < series.values[:-1][falls] / 2).all():
        return False
    if series.kind.family == "restart":
        return False
    if has_word(words_of(series.kpi), COUNTER_WORDS):
        return True
    if series.kind.family in LEVEL_FAMILIES or series.kind.percent:
        return False
    return rises >= (3 if series.kind.family.startswith(("network", "disk", "errors")) else 8)


def _as_rate(series: Series) -> Series:
    changes, elapsed = np.diff(series.values), np.diff(series.times)
    kept = changes >= 0
    rates = changes[kept] / elapsed[kept]
    resolution = series.resolution / middle(elapsed)
    times = series.times[1:][kept]
    return replace(series, times=times, values=rates, is_rate=True, resolution=resolution)


def _means_of_histograms(series: list[Series], telemetry: Telemetry) -> list[Series]:
    """A sum rises with traffic as well as with latency. Sum over count is the latency alone."""
    pairs: dict[tuple[str, str, str], dict[str, Series]] = defaultdict(dict)
    for one in series:
        stem, _, suffix = one.kpi.rpartition("_")
        if suffix in ("sum", "count") and one.is_rate:
            pairs[one.component, stem, one.labels][suffix] = one
    means = []
    for (_, stem, labels), pair in pairs.items():
        if len(pair) == 2:
            total, count = pair["sum"], pair["count"]
            times, left, right = np.intersect1d(total.times, count.times, return_indices=True)
            busy = count.values[right] > 0
            values = total.values[left][busy] / count.values[right][busy]
            kind = kind_of(stem, labels, total.unit, telemetry.profile.kpi_families)
            mean = replace(total, kpi=f"{stem}_mean", kind=kind, is_rate=False, resolution=0)
            means.append(replace(mean, times=times[busy], values=values))
    return means
