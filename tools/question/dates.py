"""Dates in prose."""

import re
from datetime import date

from tools.question.errors import UnreadableQuestion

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


def find_dates(text: str) -> dict[int, date]:
    """Dates by their place in the text. A missing year is taken from the first full date."""
    found = {match.start(): _read_date(match[0]) for match in DATE.finditer(text)}
    if not found:
        return {}
    anchor = next(iter(found.values()))
    for match in DATE_WITHOUT_YEAR.finditer(DATE.sub(blank, text)):
        if (match["month"] or match["month_last"]) != "may":
            day = _read_date(f"{match[0]} {anchor.year}")
            years_off = round((day - anchor).days / 365)
            found[match.start()] = _read_date(f"{match[0]} {anchor.year - years_off}")
    return dict(sorted(found.items()))


def without_dates(text: str) -> str:
    return DATE_WITHOUT_YEAR.sub(blank, DATE.sub(blank, text))


def blank(match: re.Match[str]) -> str:
    """Hides a match and leaves the rest of the text in its place."""
    return "~" * len(match[0])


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
