"""A result names pods in its findings and services in its call graph. This relates the two."""

import re
from collections.abc import Iterable

# What follows a service's name in its pods' names: an ordinal, or Kubernetes' generated part.
_POD_SUFFIX = re.compile(r"\d*[-_.]\d+|(-[a-z0-9]{6,10})?-[b-df-hj-np-tv-z2-9]{5}")


def is_pod_of(pod: str, service: str) -> bool:
    return bool(service and pod.startswith(service) and _POD_SUFFIX.fullmatch(pod, len(service)))


def service_among(component: str, services: Iterable[str]) -> str:
    """The one of `services` that `component` is, or is a pod of. Else `component` itself."""
    owners = (name for name in services if name == component or is_pod_of(component, name))
    return max(owners, key=len, default=component)
