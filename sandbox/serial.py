"""What both sandboxes share: cells take turns, and closing ends whatever runs."""

import threading
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path

from sandbox.preamble import Files
from sandbox.protocol import CellResult, Limits, Sandbox, SandboxError

# How long a cell has to react to an interrupt, before its kernel is replaced.
INTERRUPT_SECONDS = 3.0
# A kernel whose variables have filled its memory can neither go on nor be told to drop them.
CHECK_FREE_MEMORY = "assert b'0' * (64 << 20)"
CHECK_SECONDS = 15.0


class SerialSandbox(Sandbox):
    """The kernel starts with the first cell, and again after one that ended it."""

    def __init__(
        self, files: Files, services: Mapping[str, str], timezone: str, limits: Limits | None
    ) -> None:
        self._files = {table: [Path(p).resolve() for p in paths] for table, paths in files.items()}
        self._services, self._timezone = services, timezone
        self._limits = limits or Limits()
        self._closed = False
        self._running = threading.RLock()

    def run(self, code: str, timeout: float) -> CellResult:
        with self._running:
            self._refuse_if_closed()
            try:
                # A model's JSON can spell a lone surrogate, which no message can carry.
                result = self._run(code.encode(errors="backslashreplace").decode(), timeout)
            except BaseException as error:
                # After Ctrl-C nobody waits for the cell, so it must not go on.
                self._discard()
                if isinstance(error, Exception):
                    self._refuse_if_closed()
                raise
            self._refuse_if_closed()
            return result

    def close(self) -> None:
        self._closed = True
        self._kill()
        with self._running:
            self._discard()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise SandboxError("the sandbox is closed")

    def _existing_files(self) -> dict[str, list[Path]]:
        for paths in self._files.values():
            if gone := [path for path in paths if not path.is_file()]:
                raise SandboxError(f"{gone[0]} is gone: was the cache pruned during this run?")
        return self._files

    @abstractmethod
    def _run(self, code: str, timeout: float) -> CellResult: ...

    @abstractmethod
    def _kill(self) -> None:
        """End the kernel, so that a cell in another thread returns."""

    @abstractmethod
    def _discard(self) -> None:
        """End the kernel and forget it."""
