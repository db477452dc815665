"""Which pod belongs to which service, and runs on which node."""

from dataclasses import dataclass, field
from typing import Literal

Level = Literal["pod", "service", "node"]


@dataclass(frozen=True)
class Topology:
    """`levels` lists every known component: those in the tables, and their services and nodes."""

    levels: dict[str, Level] = field(default_factory=dict)
    services: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, str] = field(default_factory=dict)

    def level_of(self, component: str) -> Level:
        return self.levels.get(component, "service")

    def service_of(self, component: str) -> str:
        """A pod's service. Anything else stands for itself."""
        return self.services.get(component, component)

    def pods_of(self, service: str) -> list[str]:
        return sorted(pod for pod, owner in self.services.items() if owner == service)

    def pods_on(self, node: str) -> list[str]:
        return sorted(pod for pod, host in self.nodes.items() if host == node)

    def members(self, component: str) -> list[str]:
        """The names under which a component's own telemetry is stored."""
        return [component, *self.pods_of(component)]
