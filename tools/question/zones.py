"""Time zones in prose."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tools.question.errors import UnreadableQuestion

ZONE = re.compile(
    r"\b(?i:UTC|GMT)(?: ?[+-]\d{1,2}(?::?\d\d)?(?!\d)|\b)|(?<=\d)Z\b"
    r"|(?<=:\d\d) ?\+\d\d(?::?\d\d)?(?!\d)|(?<=:\d\d) ?-(?:0\d|1[0-2])[03]0(?![\d:])"
    r"|\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)(?:/[A-Za-z_-]+)+"
)
# In `09:30-10:00` the dash makes a range. It starts an offset only when two full times have one.
WESTERN_OFFSET = re.compile(
    r"(\dT\d\d:\d\d|\d:\d\d:\d\d(?:\.\d+)?) ?-(0\d|1[0-2]):([03]0)(?![\d:])"
)
ZONE_ABBREVIATION = re.compile(r"[ (]{1,2}([A-Z]{1,3}[SD]?T|[A-Z][a-z]+(?: Standard)? [Tt]ime)\b")


def mark_offsets(text: str) -> str:
    """Spell offsets west of Greenwich so that they cannot be taken for the end of a range."""
    marked, count = WESTERN_OFFSET.subn(r"\1 UTC-\2\3", text)
    return marked if count > 1 else text


def stated_zone(text: str) -> tzinfo | None:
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
