"""The detectors as one LangChain tool."""

from datetime import datetime, tzinfo

from langchain_core.tools import BaseTool, StructuredTool

from tools.detectors.investigate import BUDGET_SECONDS, detect
from tools.detectors.names import BUILT_IN
from tools.errors import InputError
from tools.evidence.records import ToolReply
from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window

DESCRIPTION = (
    "Share of anomalous traces against the baseline, the calls that carry it, example trace ids. "
    f"detector: Quantile (instant), or slower: {', '.join(list(BUILT_IN)[1:])}."
)


def detector_tool(
    telemetry: Telemetry,
    window: Window,
    *,
    baseline: Window | None = None,
    budget_seconds: float = BUDGET_SECONDS,
) -> BaseTool:
    """`detect_trace_anomalies`. `start` and `end` default to those of `window`.

    A neural detector trains for at most `budget_seconds`. Bad arguments raise `InputError`.
    """
    zone = telemetry.profile.zone

    def detect_trace_anomalies(
        detector: str = "Quantile", start: str | None = None, end: str | None = None
    ) -> tuple[str, ToolReply]:
        first = _moment("start", start, zone) if start else window.start
        last = _moment("end", end, zone) if end else window.end
        if last <= first:
            raise InputError(
                f"end ({last.isoformat()}) must come after start ({first.isoformat()})"
            )
        asked = Window(start=first, end=last)
        found = detect(
            telemetry, asked, detector, budget_seconds, incident=window, baseline=baseline
        )
        named = [name for c in found.carriers for name in (c.component, c.callee) if name]
        text = found.describe()
        return text, ToolReply(text=text, components=list(dict.fromkeys(named)), window=asked)

    return StructuredTool.from_function(
        detect_trace_anomalies, description=DESCRIPTION, response_format="content_and_artifact"
    )


def _moment(argument: str, text: str, zone: tzinfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{argument} must be a time like 2025-03-20T09:30, not {text!r}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
