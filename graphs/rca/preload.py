"""What a fork server imports once, so that the cases forked from it need not."""

from graphs.rca.settings import Settings

GRAPH_MODULES = (
    "graphs.rca.dataset_command",
    "graphs.rca.graph",
    "graphs.rca.session",
    "graphs.report.precompiled",
    "langchain_core.tracers.context",
    "nbformat",
    "pyarrow.pandas_compat",
)
MODEL_MODULES = (
    "agents.endpoint",
    "graphs.rca.checkpoints",
    "httpcore2",
    "openai.resources.chat.chat",
    "sandbox.local",
    "tools.toolbox",
)


def modules_for(settings: Settings) -> tuple[str, ...]:
    return GRAPH_MODULES + (MODEL_MODULES if settings.controller else ())
