"""A result names pods in its findings and services in its call graph. This relates the two."""

from collections.abc import Iterable
from string import digits

from tools.telemetry.pod_names import owner_of


def is_pod_of(pod: str, service: str) -> bool:
    """A second deployment of a service is often its name with a digit added."""
    owner = owner_of(pod, "pod")
    return owner is not None and service in (owner, owner.rstrip(digits))


def same_or_related(one: str, other: str) -> bool:
    return one == other or is_pod_of(one, other) or is_pod_of(other, one)


def service_among(component: str, services: Iterable[str]) -> str:
    """The one of `services` that `component` is, or is a pod of. Else `component` itself."""
    owners = (name for name in services if name == component or is_pod_of(component, name))
    return max(owners, key=len, default=component)
