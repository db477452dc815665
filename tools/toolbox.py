"""The survey, the drill-downs and the trace detectors as typed LangChain tools."""

from collections.abc import Callable

from langchain_core.tools import BaseTool, StructuredTool, create_schema_from_function

from tools.detectors.tool import detector_tool
from tools.evidence import survey as surveys
from tools.evidence.briefing import brief
from tools.evidence.explorer import DRILL_DOWNS, Explorer
from tools.evidence.records import ToolReply
from tools.telemetry.tables import Telemetry
from tools.telemetry.window import Window


def build_toolbox(
    telemetry: Telemetry, window: Window, *, baseline: Window | None = None
) -> list[BaseTool]:
    """Tools for any LangChain agent. Each gives its text, with a `ToolReply` as the artifact."""
    explorer = Explorer(telemetry, window, baseline)

    def survey() -> ToolReply:
        """Rank the components that may have failed first, with the findings against each."""
        found = surveys.survey(telemetry, window, baseline=baseline)
        suspects = [suspect.component for suspect in found.ranking]
        return ToolReply(text=brief(found), components=suspects, window=window)

    functions = [survey, *(getattr(explorer, name) for name in DRILL_DOWNS)]
    return [*map(_as_tool, functions), detector_tool(telemetry, window, baseline=baseline)]


def _as_tool(function: Callable[..., ToolReply]) -> BaseTool:
    def run(**arguments: str) -> tuple[str, ToolReply]:
        reply = function(**arguments)
        return reply.text, reply

    return StructuredTool(
        name=function.__name__,
        description=function.__doc__ or "",
        args_schema=create_schema_from_function(function.__name__, function),
        func=run,
        response_format="content_and_artifact",
    )
