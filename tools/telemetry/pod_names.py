"""What a name alone says about a component, by Kubernetes' naming rules."""

import re

from tools.telemetry.topology import Level

# Kubernetes draws generated suffixes from these characters, so that they spell no words.
RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
DEPLOYMENT = re.compile(
    rf"(.+?)-(?:{RANDOM}{{6,10}}-{RANDOM}{{5}}|(?=[a-z]*\d)[a-z0-9]{{8,10}}-(?=.*\d)[a-z0-9]{{5}}"
    rf"|[a-f0-9]{{8,10}}-[a-z0-9]{{5}})"
)
DAEMON_SET = re.compile(rf"(.+)-({RANDOM}{{5}})")
STATEFUL_SET = re.compile(r"(.*[A-Za-z].*)-\d{1,3}")
NODE = re.compile(
    r"(.*[-_])?(node|host|vm|machine|minion)[-_]?\d+|(k8s|kube|kind)[-_](worker|master|control).*"
    r"|ip(-\d{1,3}){4}(\..*)?|\d{1,3}(\.\d{1,3}){3}|i-[0-9a-f]{8,17}|gke-.*-[0-9a-f]{8}-\w{4}"
    r"|aks-.*-vmss\w+",
    re.IGNORECASE,
)


def looks_like_node(name: str) -> bool:
    return bool(NODE.fullmatch(name))


def owner_of(name: str, level: Level | None = None) -> str | None:
    """The Deployment, DaemonSet or StatefulSet that would give a pod this name."""
    if level == "node" or (level != "pod" and looks_like_node(name)):
        return None
    if match := DEPLOYMENT.fullmatch(name):
        return match[1]
    if level == "service":
        return None
    # Five consonants can be a word (`pgsql`) and five digits a port, unless this is surely a pod.
    match = DAEMON_SET.fullmatch(name)
    if match and (level == "pod" or not (match[2].isalpha() or match[2].isdigit())):
        return match[1]
    match = STATEFUL_SET.fullmatch(name)
    return match[1] if match else None
