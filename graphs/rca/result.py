"""`result.json`: all that one investigation found."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from agents.decisions import Hypothesis
from tools.evidence.records import Baseline, CallEdge, Confidence, Event, Finding, ToolCall
from tools.telemetry.window import Window

Status = Literal["answered", "incomplete", "insufficient_evidence", "no_telemetry", "failed"]
Stop = Literal[
    "steps", "seconds", "tokens", "cost", "turns", "replies", "context", "endpoint", "crash"
]


class RootCause(BaseModel):
    component: str
    level: str
    reason: str
    onset: AwareDatetime
    confidence: Confidence
    explanation: str
    path: list[str] = []
    evidence: list[str] = []


class Ranked(BaseModel):
    component: str
    reason: str
    onset: AwareDatetime
    score: float
    evidence: list[str] = []
    lost_because: str = ""


class Evidence(BaseModel):
    """A finding, a tool's reply or an executor cell, under one numbering."""

    id: str
    kind: Literal["finding", "tool", "cell"]
    components: list[str] = []
    text: str = Field(description="The finding's summary, the tool's reply or the cell's output.")
    window: Window | None = Field(default=None, description="The time that a reply speaks of.")
    call: ToolCall | None = None
    code: str | None = None
    finding: Finding | None = None


class Step(BaseModel):
    """One thing that the survey, an agent or the verifier did."""

    actor: Literal["survey", "controller", "tool", "executor", "verifier"]
    text: str
    code: str | None = None
    output: str | None = None
    failed: bool = False
    evidence: list[str] = []


class Usage(BaseModel):
    steps: int = 0
    seconds: float = 0.0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = Field(default=None, description="Only when prices were given.")


class Result(BaseModel):
    """Times carry the offset of `timezone`."""

    version: Literal[1] = 1
    status: Status
    answered_by: Literal["model", "survey", "floor"] = "survey"
    model: str | None = None
    verified: bool = False
    question: str = ""
    window: Window | None = None
    timezone: str = "UTC"
    baseline: Baseline = Baseline()
    root_causes: list[RootCause] = []
    ranking: list[Ranked] = []
    evidence: list[Evidence] = []
    warnings: list[str] = []
    usage: Usage = Usage()
    isolation: str | None = Field(default=None, description="What confined the executor's code.")
    missing: list[str] = []
    call_graph: list[CallEdge] = []
    events: list[Event] = []
    steps: list[Step] = []
    strategy: str = "evidence"
    hypotheses: list[Hypothesis] = []
    stopped_by: Stop | None = Field(
        default=None, description="What cut the case short, if anything."
    )

    @property
    def retryable(self) -> bool:
        """A crash or a lost endpoint may not recur. A spent budget would."""
        return self.status == "failed" or self.stopped_by == "endpoint"
