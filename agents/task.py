"""What the agents are told about a case."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from agents.tokens import estimate_tokens
from tools.telemetry.window import Window


@dataclass(frozen=True)
class Task:
    """`failures` is None when their number is unknown, and may then be nought."""

    question: str
    symptom: str
    window: Window
    zone: tzinfo
    failures: int | None
    components: Sequence[str]
    reasons: Sequence[str]
    notes: str

    def clock(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M:%S}"

    @property
    def period(self) -> str:
        return f"{self.clock(self.window.start)} to {self.clock(self.window.end)}"


def listed(names: Sequence[str], tokens: int) -> str:
    """As many whole names as fit, and how many do not."""
    for count, name in enumerate(names):
        tokens -= estimate_tokens(name) + 1
        if tokens < 0:
            return ", ".join([*names[:count], f"and {len(names) - count} more"])
    return ", ".join(names)
