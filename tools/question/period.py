"""Finds the one span of time that a piece of prose names."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tools.question.errors import UnreadableQuestion
from tools.telemetry.window import Window

# Spelled out, because the names in `calendar` and `strftime` follow the host's locale.
MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, start=1)}

_MONTH = rf"(?:{'|'.join(MONTHS)}|Sept|{'|'.join(MONTH_NUMBERS)})\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
DATE = re.compile(
    r"(?<![\w:])(?:\d{4}[-/._]\d{1,2}[-/._]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}"
    rf"|{_MONTH} (?:the )?{_DAY},? \d{{4}}|{_DAY}(?: of |[ -]){_MONTH},?[ -]\d{{4}})(?!\d)T?",
    re.IGNORECASE,
)
DATE_WITHOUT_YEAR = re.compile(
    rf"(?<![\w:])(?:(?P<month>{_MONTH}) {_DAY}|{_DAY} (?:of )?(?P<month_last>{_MONTH}))(?![\w:])",
    re.IGNORECASE,
)
CLOCK = re.compile(
    r"(?<![\w:.])(?:(?P<word>noon|midnight)\b"
    r"|(?P<hour>\d{1,2})(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?(?!\d)"
    r"|(?:\.(?P<dotted>\d\d))?(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])(?:\.m\.|\.?m\b))?)",
    re.IGNORECASE,
)
_OFFSET = r"[+-]\d{1,2}(?::?\d\d)?(?!\d)"
# After `14:30`, `-15:00` is the end of a range. It is an offset only in a full ISO time.
ZONE = re.compile(
    rf"\b(?:UTC|GMT)(?: ?{_OFFSET}|\b)|(?<=\d)Z\b|(?<=:\d\d) ?\+\d\d(?::?\d\d)?(?!\d)"
    r"|(?:(?<=\dT\d\d:\d\d)|(?<=:\d\d:\d\d)|(?<=:\d\d\.\d{3})|(?<=:\d\d\.\d{6}))"
    r"-(?:0\d|1[0-2]):?[03]0(?![\d:])"
    r"|\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)(?:/[A-Za-z_-]+)+"
)
ZONE_ABBREVIATION = re.compile(r"[ (]{1,2}([A-Z]{1,3}[SD]?T|[A-Z][a-z]+(?: Standard)? [Tt]ime)\b")
_UNIT = r"(?P<amount>\d{1,4}|an?|one|half an?)[ -](?P<unit>min|hour)(?:ute)?s?\b"
LENGTHS = [
    re.compile(rf"\b{_UNIT}(?: window| period)? (?:after|from|following|starting|beginning)\b"),
    re.compile(rf"\b(?:for|lasting|lasted) {_UNIT}"),
]
RANGE_LINK = re.compile(
    r"[~ ,]*(?:on [~ ,]+)?(?:to|and|until|till|through|[-–\u2014])[~ ,]*(?:at )?"
)
EXAMPLE = "write it like 'March 4, 2021, from 14:30 to 15:00'"


def read_window(text: str, zone: tzinfo) -> Window:
    """Raises `UnreadableQuestion` rather than choose between two readings."""
    zone = _stated_zone(text) or zone
    text = ZONE.sub(_blank, text)
    days = _days(text)
    text = _without_dates(text)
    clocks = list(CLOCK.finditer(text))
    for clock in clocks:
        if named := ZONE_ABBREVIATION.match(text, clock.end()):
            raise UnreadableQuestion(f"the zone {named[1]!r} is ambiguous; write it like UTC+8")
    if len(clocks) > 2:
        clocks = _only_range(text, clocks)
    if len(clocks) == 1 and len(days) == 1 and (length := _stated_length(text)):
        start = _place(days[0], _since_midnight(clocks[0]), zone)
        return Window(start=start, end=(start.astimezone(UTC) + length).astimezone(zone))
    if len(clocks) != 2:
        raise UnreadableQuestion(f"it does not give a start and an end time; {EXAMPLE}")
    return _between(days, clocks[0], clocks[1], zone)


def without_times(text: str) -> str:
    """The text with a mark for each date, time and zone, so that their digits count nothing."""
    return re.sub("~+", "~", CLOCK.sub(_blank, _without_dates(ZONE.sub(_blank, text))))


def describe_window(window: Window, zone: tzinfo) -> str:
    """The window to the minute, in words that `read_window` reads back."""
    start, end = window.start.astimezone(zone), window.end.astimezone(zone)
    offset = ""
    if _is_skipped_or_repeated(start) or _is_skipped_or_repeated(end):
        end, offset = end.astimezone(timezone(start.utcoffset() or timedelta())), f" UTC{start:%z}"
    first, last = (f"{MONTHS[each.month - 1]} {each.day}, {each.year}" for each in (start, end))
    if first == last:
        return f"on {first}, from {start:%H:%M} to {end:%H:%M}{offset}"
    return f"from {first}, at {start:%H:%M} to {last}, at {end:%H:%M}{offset}"


def times_named(text: str) -> set[timedelta]:
    """Every time of day in the text, as time since midnight."""
    clocks = CLOCK.finditer(_without_dates(ZONE.sub(_blank, text)))
    return {_since_midnight(clock) % timedelta(days=1) for clock in clocks}


def _is_skipped_or_repeated(moment: datetime) -> bool:
    return moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()


def _blank(match: re.Match[str]) -> str:
    return "~" * len(match[0])


def _without_dates(text: str) -> str:
    return DATE_WITHOUT_YEAR.sub(_blank, DATE.sub(_blank, text))


def _between(days: list[date], first: re.Match[str], last: re.Match[str], zone: tzinfo) -> Window:
    opens, closes = _since_midnight(first), _since_midnight(last)
    if last["half"] and not first["half"] and not first["word"]:
        # "2:30 to 3:00 pm" shares one pm; "11:30 to 12:00 pm" does not.
        afternoon = opens + timedelta(hours=12)
        opens = afternoon if afternoon < closes else opens
    elif first["half"] and not last["half"] and closes < opens < closes + timedelta(hours=12):
        closes += timedelta(hours=12)
    if len(days) == 1 and closes < opens:
        closes += timedelta(days=1)
        if closes - opens > timedelta(hours=12):
            raise UnreadableQuestion(f"its end ({last[0]}) comes before its start ({first[0]})")
    start, end = _place(days[0], opens, zone), _place(days[-1], closes, zone)
    if end <= start:
        raise UnreadableQuestion(f"its end ({end}) does not come after its start ({start})")
    return Window(start=start, end=end)


def _place(day: date, clock: timedelta, zone: tzinfo) -> datetime:
    moment = datetime.combine(day, time(), zone) + clock
    if _is_skipped_or_repeated(moment):
        raise UnreadableQuestion(
            f"the clocks of {zone} skip or repeat {moment:%Y-%m-%d %H:%M}; add an offset like UTC+1"
        )
    return moment


def _only_range(text: str, clocks: list[re.Match[str]]) -> list[re.Match[str]]:
    """Among many times, the pair that is joined as a range, however often it is repeated."""
    ranges = {
        (first[0], last[0]): [first, last]
        for first, last in pairwise(clocks)
        if RANGE_LINK.fullmatch(text, first.end(), last.start())
    }
    if len(ranges) != 1:
        raise UnreadableQuestion(f"it gives {len(clocks)} times and no single range; {EXAMPLE}")
    return next(iter(ranges.values()))


def _since_midnight(clock: re.Match[str]) -> timedelta:
    if clock["word"]:
        return timedelta(hours=12 if clock["word"].lower() == "noon" else 0)
    hour, minute = int(clock["hour"]), int(clock["minute"] or clock["dotted"] or 0)
    second = int(clock["second"] or 0)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"].lower() == "p" else 0)
    if minute > 59 or second > 59 or (hour, minute, second) > (24, 0, 0):
        raise UnreadableQuestion(f"{clock[0]!r} is not a time of day")
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _days(text: str) -> list[date]:
    """The one or two days named, in the order of the text."""
    found = {match.start(): _read_date(match[0]) for match in DATE.finditer(text)}
    if not found:
        raise UnreadableQuestion(f"it gives no date with a year; {EXAMPLE}")
    anchor = next(iter(found.values()))
    for match in DATE_WITHOUT_YEAR.finditer(DATE.sub(_blank, text)):
        if (match["month"] or match["month_last"]) != "may":
            day = _read_date(f"{match[0]} {anchor.year}")
            years_off = round((day - anchor).days / 365)
            found[match.start()] = _read_date(f"{match[0]} {anchor.year - years_off}")
    days = list(dict.fromkeys(found[position] for position in sorted(found)))
    if len(days) > 2:
        raise UnreadableQuestion(f"it gives {len(days)} dates; {EXAMPLE}")
    return days


def _read_date(text: str) -> date:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if name := re.search(_MONTH, text, re.IGNORECASE):
        (day, year), month = numbers, MONTH_NUMBERS[name[0][:3].lower()]
    elif text[:4].isdigit():
        year, month, day = numbers
    else:
        (month, day), year = sorted(numbers[:2]), numbers[2]
        if month != day and day <= 12:
            raise UnreadableQuestion(f"{text!r} may be day or month first; write it as YYYY-MM-DD")
    try:
        found = date(year, month, day)
    except ValueError:
        raise UnreadableQuestion(f"{text!r} is not a date") from None
    if not 1900 < year < 3000:
        raise UnreadableQuestion(f"{text!r} has an implausible year")
    return found


def _stated_length(text: str) -> timedelta | None:
    for pattern in LENGTHS:
        if match := pattern.search(text.lower()):
            word = match["amount"]
            amount = int(word) if word.isdigit() else 0.5 if word.startswith("half") else 1
            return timedelta(minutes=amount * (60 if match["unit"] == "hour" else 1))
    return None


def _stated_zone(text: str) -> tzinfo | None:
    zones = {_read_zone(match[0].strip()) for match in ZONE.finditer(text)}
    if len(zones) > 1:
        raise UnreadableQuestion("it gives several time zones")
    return zones.pop() if zones else None


def _read_zone(text: str) -> tzinfo:
    try:
        if "/" in text:
            return ZoneInfo(text)
        if offset := re.search(r"([+-])(\d{1,2}?):?(\d\d)?$", text):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(size if offset[1] == "+" else -size)
    except (ValueError, ZoneInfoNotFoundError):
        raise UnreadableQuestion(f"{text!r} is not a time zone") from None
    return UTC
