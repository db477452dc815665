"""Scales for charts. Positions are percentages, so a chart fits any width without scripts."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import accumulate, pairwise
from statistics import median

from graphs.report.wording import compact

MINUTE, HOUR, DAY = 60, 3600, 86400
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(MINUTE * n for n in (1, 2, 5, 10, 15, 30)),
    *(HOUR * n for n in (1, 2, 3, 6, 12)),
    *(DAY * n for n in (1, 2, 7, 30, 365, 36500)),
)
_BREAK_WIDTH = 0.08


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


def usual_step(seconds: list[float]) -> float:
    return median([b - a for a, b in pairwise(seconds) if b > a] or [0.0])


class TimeAxis:
    """Long stretches without data are cut out, so a baseline from days ago still shows."""

    def __init__(self, start: float, end: float, samples: Iterable[float], zone: tzinfo) -> None:
        self.zone = zone
        seconds = sorted(samples)
        longest_gap = max(2 * (end - start), 10 * usual_step(seconds))
        self.stretches: list[list[float]] = []
        for first, last in sorted([(start, end), *((second, second) for second in seconds)]):
            if self.stretches and first - self.stretches[-1][1] <= longest_gap:
                self.stretches[-1][1] = max(self.stretches[-1][1], last)
            else:
                self.stretches.append([first, last])
        shown = sum(last - first for first, last in self.stretches) or 1.0
        self._times = [time for stretch in self.stretches for time in stretch]
        widths = [b - a for a, b in pairwise(self._times)]
        widths[1::2] = [shown * _BREAK_WIDTH] * (len(self.stretches) - 1)
        self._span = sum(widths) or 1.0
        self._places = [100 * width / self._span for width in accumulate(widths, initial=0.0)]

    def place(self, second: float) -> float:
        after = bisect_right(self._times, second)
        if not 0 < after < len(self._times):
            return round(self._places[-1 if after else 0], 2)
        (early, late), (left, right) = (
            each[after - 1 : after + 1] for each in (self._times, self._places)
        )
        return round(left + (right - left) * (second - early) / (late - early), 2)

    def covers(self, second: float) -> bool:
        return any(first <= second <= last for first, last in self.stretches)

    @property
    def breaks(self) -> list[float]:
        ends = pairwise(self.stretches)
        return [(self.place(before[1]) + self.place(after[0])) / 2 for before, after in ends]

    def ticks(self, most: int = 5) -> list[Tick]:
        step = next(step for step in _TIME_STEPS if self._span / step <= most)
        moments = [moment for stretch in self.stretches for moment in self._round(stretch, step)]
        ticks: list[Tick] = []
        several_days = len({moment.date() for moment in moments}) > 1
        form = "%m-%d" if step >= DAY else "%H:%M:%S" if step < MINUTE else "%H:%M"
        form = f"%m-%d {form}" if several_days and step < DAY else form
        for moment in moments:
            at = self.place(moment.timestamp())
            if not ticks or at - ticks[-1].at >= (150 if " " in form else 90) / most:
                ticks.append(Tick(at, moment.strftime(form)))
        return ticks

    def _round(self, stretch: list[float], step: int) -> list[datetime]:
        """The round times on the local clock in a stretch, or else its start."""
        first, last = stretch
        offset = datetime.fromtimestamp(first, self.zone).utcoffset()
        shift = int(offset.total_seconds()) if offset else 0
        seconds = range(math.ceil((first + shift) / step) * step - shift, int(last) + 1, step)
        return [datetime.fromtimestamp(second, self.zone) for second in seconds or [first]]


class ValueAxis:
    """From zero, unless that would flatten the line."""

    def __init__(self, values: list[float]) -> None:
        low, high = min(values), max(values)
        if 0 <= low <= 0.6 * high or low == high > 0:
            low = 0.0
        high = max(high, low + (abs(low) * 1e-9 or (1.0 if high == low else 1e-300)))
        rough = high / 3 - low / 3
        power = 10.0 ** math.floor(math.log10(rough))
        self.step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough * 0.8)
        self.first, self.last = math.floor(low / self.step), math.ceil(high / self.step)
        self.top = float(self.last)
        # A peak just over a line does not deserve a whole further step.
        if self.last - high / self.step > 0.6 and self.last - self.first > 2:
            self.last, self.top = self.last - 1, high / self.step

    def place(self, value: float) -> float:
        """From the top."""
        return round(100 * (self.top - value / self.step) / (self.top - self.first), 2)

    def ticks(self) -> list[Tick]:
        digits = max(3, len(str(max(abs(self.first), abs(self.last)))) + 1)
        values = (n * self.step for n in range(self.first, self.last + 1))
        return [Tick(self.place(value), compact(value, digits)) for value in values]
