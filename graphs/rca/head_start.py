"""A question's survey, made before its graph starts: during the workers' imports, or in turn."""

import time
from dataclasses import dataclass
from functools import partial

from agents.meter import Meter, Overdue
from graphs.imports import quick_imports
from tools.evidence.records import Survey
from tools.question import parse_question
from tools.telemetry.store import Store

# The survey is the answer of last resort, so a short time budget does not cut it off.
SURVEY_SECONDS = 30


@dataclass(frozen=True)
class HeadStart:
    """`survey` is None if it ran out of time. The case is charged the `seconds`."""

    survey: Survey | None
    seconds: float


def survey_ahead(
    store: Store, instruction: str, timeout: float, *, parallel: bool = True
) -> HeadStart | None:
    """None leaves the survey to the case, which meets the same fault and reports it."""
    with quick_imports():
        from tools.evidence.survey import survey

    try:
        question = parse_question(instruction, store.profile.zone)
        telemetry = store.load(question.window)
        work = partial(
            survey, telemetry, question.window, failures=question.failures, parallel=parallel
        )
        began = time.monotonic()
        found = Meter().within(max(timeout, SURVEY_SECONDS), work)
    except Overdue:
        found = None
    except Exception:
        return None
    return HeadStart(found, time.monotonic() - began)
