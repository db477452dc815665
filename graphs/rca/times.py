"""Times and durations as people type them. The host's time zone plays no part."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from tools.errors import InputError

EXAMPLE = '"2023-01-30 12:27"'
_UNIT_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["w", "week", "weeks"], 7 * 86400),
}
_AMOUNT = r"(\d{1,6}(?:\.\d+)?)\s*([a-z]+)\s*"
_RELATIVE = re.compile(r"now(?:\s*-\s*(.+))?|(.+?)\s+ago", re.IGNORECASE)
_NAMED_DAY = re.compile(r"(today|yesterday)\b\s*(?:at\b)?(.*)", re.IGNORECASE)
_EPOCH = re.compile(r"(\d{10}|\d{13}|\d{16}|\d{19})(\.\d+)?")
_ZONE_NAME = re.compile(r"(.*\S)\s+([A-Za-z]+/[\w+/-]+)")
_YEAR_FIRST = re.compile(r"\d{4}")
_LATEST_YEAR = 2200


def parse_duration(text: str) -> timedelta:
    """`30m`, `1h30m`, `90 seconds`, `1.5 hours`."""
    cleaned = text.strip().lower()
    parts = re.findall(_AMOUNT, cleaned)
    if re.fullmatch(f"(?:{_AMOUNT})+", cleaned) and all(unit in _UNIT_SECONDS for _, unit in parts):
        seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
        if 0 < seconds < 50 * 365 * 86400:
            return timedelta(seconds=seconds)
    raise InputError(f"{text!r} is not a duration; write it like 90s, 30m, 1h30m or 2d")


def parse_time(text: str, zone: tzinfo, date_of: Callable[[time], date] | None = None) -> datetime:
    """Read a time in `zone`, unless it names its own. `date_of` dates a bare clock time."""
    text = " ".join(text.split())
    if relative := _RELATIVE.fullmatch(text):
        ago = relative[1] or relative[2]
        return (now() - (parse_duration(ago) if ago else timedelta(0))).astimezone(zone)
    if epoch := _EPOCH.fullmatch(text):
        seconds = float(epoch[0]) / 10 ** (len(epoch[1]) - 10)
        return datetime.fromtimestamp(seconds, zone)
    if named := _NAMED_DAY.fullmatch(text):
        day = now().astimezone(zone).date() - timedelta(days=named[1].lower() == "yesterday")
        text = f"{day} {named[2]}"
    return localise(_read_calendar_time(text, zone, date_of), zone)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def localise(moment: datetime, zone: tzinfo) -> datetime:
    """Give `moment` in `zone`, refusing a clock time that the zone skips or repeats."""
    own = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    offsets = [own.replace(fold=fold).strftime("%z") for fold in (0, 1)]
    if moment.tzinfo is None and offsets[0] != offsets[1]:
        raise InputError(
            f"the clocks of {zone} change around {moment}; add the offset that you mean, "
            f"{offsets[0]} or {offsets[1]}"
        )
    return own.astimezone(zone)


def _read_calendar_time(
    text: str, zone: tzinfo, date_of: Callable[[time], date] | None
) -> datetime:
    body, named_zone = _split_zone_name(text)
    body = body.upper().replace("@", " ")
    # dateutil follows POSIX, where "UTC+8" is eight hours behind. People mean ahead.
    body = re.sub(r"(?:UTC|GMT) ?(?=[+-]\d)", " ", body)
    # Go prints both an offset and an abbreviation.
    body = re.sub(r"( [+-]\d{4}) [A-Z]{3,5}$", r"\1", body)
    # Two defaults show which fields the text leaves out; two orders show whether it is ambiguous.
    first, second = (_guess(body, default) for default in (date(2000, 1, 1), date(2004, 3, 2)))
    given = [a == b for a, b in zip(first.timetuple()[:3], second.timetuple()[:3], strict=True)]
    if not any(given) and date_of and re.search(":|[AP]M", body):
        clock = first.time().replace(tzinfo=first.tzinfo or named_zone or zone)
        first = datetime.combine(date_of(clock), first.timetz())
    elif not all(given) or not re.search(r"\d{4}", body):
        raise InputError(f"{text!r} lacks a full date; write it like {EXAMPLE}")
    elif not _YEAR_FIRST.match(body) and first != _guess(body, first.date(), day_first=True):
        raise InputError(f"{text!r} could be day first or month first; write it like {EXAMPLE}")
    if not 1970 <= first.year <= _LATEST_YEAR:
        raise InputError(f"{text!r} is in the year {first.year}; write it like {EXAMPLE}")
    return localise(first, named_zone) if named_zone else first


def _split_zone_name(text: str) -> tuple[str, tzinfo | None]:
    if not (named := _ZONE_NAME.fullmatch(text)):
        return text, None
    try:
        return named[1], ZoneInfo(named[2])
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{named[2]!r} is not a time zone; try one like Europe/Berlin") from None


def _guess(text: str, default: date, *, day_first: bool = False) -> datetime:
    try:
        midnight = datetime.combine(default, time())
        return parser.parse(text, default=midnight, dayfirst=day_first, tzinfos=_fixed_zone)
    except (ValueError, OverflowError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"{text!r} is not a time; write it like {EXAMPLE}") from None


def _fixed_zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name:
        raise InputError(
            f"{name!r} stands for different zones in different places; "
            "give an offset such as +01:00, or --timezone with a name such as Europe/Berlin"
        )
    return None
