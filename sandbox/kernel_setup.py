"""Prepares an IPython kernel for an agent's cells. Sent as text, like the loaders."""

import gc
import resource
import signal
import sys
from typing import Any

import pandas as pd


class CellDeadline(KeyboardInterrupt):
    """Not an `Exception`, so that a cell's `except Exception` lets it through."""


class Alarm:
    """Interrupts the next cell from inside, for a kernel that we cannot send an interrupt to."""

    def __init__(self, shell: Any) -> None:
        self._seconds = 0.0
        shell.events.register("pre_run_cell", self._start)
        shell.events.register("post_run_cell", self._cancel)

    def allow(self, seconds: float) -> None:
        self._seconds = max(seconds, 0.01)

    def _start(self, _cell: object) -> None:
        seconds, self._seconds = self._seconds, 0.0
        signal.signal(signal.SIGALRM, self._ring)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def _cancel(self, _result: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _ring(self, *_: object) -> None:
        raise CellDeadline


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
    gc.freeze()
    gc.enable()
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
    # IPython's own `exit` would end the kernel, and not only the cell.
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)
    shell.next_cell = Alarm(shell)
    if sys.platform == "linux":
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        cap = memory_mb << 20 if hard == resource.RLIM_INFINITY else min(memory_mb << 20, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
