"""Prepares an IPython kernel for an agent's cells. Sent as text, like the loaders."""

import resource
from typing import Any

import pandas as pd


def shortened(content: Any, limit: int) -> Any:
    """Strings keep more than `limit` at each end, so the reader still sees that it must cut."""
    if isinstance(content, str) and len(content) > 2 * limit:
        return content[:limit] + content[-limit:]
    if isinstance(content, dict):
        return {key: shortened(value, limit) for key, value in content.items()}
    if isinstance(content, list):
        return [shortened(value, limit) for value in content]
    return content


def prepare(shell: Any, output_chars: int, memory_mb: int) -> None:
    session = shell.kernel.session
    serialize = session.serialize

    def serialize_shortened(message: dict[str, Any], *rest: Any, **options: Any) -> Any:
        content = shortened(message["content"], max(output_chars, 1000))
        return serialize({**message, "content": content}, *rest, **options)

    # Output is cut before it is sent, so that a huge print never reaches our own process.
    session.serialize = serialize_shortened
    # Otherwise every displayed DataFrame stays in memory as `Out[n]`.
    shell.displayhook.cache_size = 0
    shell.display_formatter.active_types = ["text/plain"]
    shell.InteractiveTB.set_mode("Plain")
    pd.set_option("display.width", 200, "display.max_columns", 30, "display.max_colwidth", 120)
    if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
