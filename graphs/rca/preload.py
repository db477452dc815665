"""What a fork server imports once, so that the cases forked from it need not."""

GRAPH_MODULES = (
    "graphs.rca.dataset_command",
    "graphs.rca.graph",
    "graphs.rca.session",
    "graphs.report.precompiled",
    "langchain_core.tracers.context",
    "langchain_core.tracers.stdout",
)
SURVEY_MODULES = (
    "duckdb",
    "graphs.rca.head_start",
    "tools.evidence.survey",
    "pyarrow.pandas_compat",
)
MODEL_MODULES = (
    "graphs.rca.checkpoints",
    "graphs.rca.warmed",
    "httpcore2",
    "openai.resources.chat.chat",
    "sandbox.local",
    "tools.toolbox",
)


def modules_for(*, with_model: bool, one_case: bool = False) -> tuple[str, ...]:
    """Of `one_case` without a model, only the survey is forked."""
    if with_model:
        return GRAPH_MODULES + SURVEY_MODULES + MODEL_MODULES
    return SURVEY_MODULES if one_case else GRAPH_MODULES + SURVEY_MODULES
