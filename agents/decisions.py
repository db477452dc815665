"""What a controller may decide. Docstrings are left out: they would be sent with every schema."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, model_validator

from tools.evidence.records import Confidence

_lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Hypothesis(BaseModel):
    component: str
    reason: str = ""
    status: Annotated[Literal["leading", "rival", "rejected"], _lowered] = "rival"
    note: str = ""


class Claim(BaseModel):
    component: str
    reason: str
    onset: str
    evidence: list[str]
    confidence: Annotated[Confidence, _lowered]
    explanation: str
    path: list[str] = []


class UseTool(BaseModel):
    kind: Literal["tool"]
    tool: str
    arguments: dict[str, JsonValue] = {}


class Delegate(BaseModel):
    kind: Literal["executor"]
    instruction: str = Field(min_length=1)


class Answer(BaseModel):
    kind: Literal["answer"]
    causes: list[Claim]


class Decision(BaseModel):
    thought: str = ""
    hypotheses: list[Hypothesis] = []
    action: UseTool | Delegate | Answer = Field(discriminator="kind")

    @model_validator(mode="before")
    @classmethod
    def _nest_action(cls, value: Any) -> Any:
        """Without an enforced schema, models often write the action's fields at the top."""
        if isinstance(value, dict) and not isinstance(value.get("action"), dict):
            kind = value.get("action", value.get("kind"))
            if kind is not None:
                return value | {"action": value | {"kind": kind}}
        return value
