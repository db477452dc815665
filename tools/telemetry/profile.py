"""What is special about a system, as data: `system.yaml` or a built-in profile."""

from datetime import UTC, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field

from tools.telemetry.topology import Level


class SystemProfile(BaseModel):
    """Every key is optional."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = ""
    timezone: str = "UTC"
    span_duration_unit: Literal["ns", "us", "ms", "s"] | None = None
    components: list[str] = Field(default=[], description="Allowed answers; else discovered.")
    reasons: list[str] = Field(default=[], description="Allowed reasons; else general ones.")
    levels: dict[str, Level] = Field(default={}, description="Component to level.")
    services: dict[str, str] = Field(default={}, description="Pod to service.")
    placement: dict[str, str] = Field(default={}, description="Pod to node.")
    kpi_families: dict[str, str] = Field(default={}, description="KPI name pattern to family.")
    notes: str = Field(default="", description="What the agents should know about the system.")

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
