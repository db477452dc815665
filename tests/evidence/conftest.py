from itertools import count

import pytest

from tests.evidence.shop import WINDOW
from tests.support.telemetry import telemetry_from
from tools.evidence.survey import survey


@pytest.fixture
def surveyed(tmp_path):
    """`surveyed(metrics=frame, options={...})` is the survey of those tables."""
    folders = (tmp_path / str(number) for number in count())

    def run(window=WINDOW, options=None, **tables):
        return survey(telemetry_from(next(folders), **tables), window, **(options or {}))

    return run
