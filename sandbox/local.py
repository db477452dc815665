"""The sandbox on this machine: a Jupyter kernel under bubblewrap or Landlock."""

import threading
from collections.abc import Mapping
from pathlib import Path

from sandbox.isolation import choose_isolation
from sandbox.kernel import START_SECONDS, Kernel
from sandbox.output import CellOutput
from sandbox.preamble import Files, kernel_code
from sandbox.protocol import CellResult, Limits, LocalIsolation, Sandbox, SandboxError

INTERRUPT_SECONDS = 3.0


class LocalSandbox(Sandbox):
    """The kernel starts with the first cell, and again after one that ended it."""

    def __init__(
        self,
        files: Files,
        services: Mapping[str, str],
        timezone: str,
        *,
        limits: Limits | None = None,
        allow_unisolated: bool = False,
        isolation: LocalIsolation | None = None,
    ) -> None:
        self._isolation = isolation or choose_isolation(allow_unisolated)
        self._files = {table: [Path(p).resolve() for p in paths] for table, paths in files.items()}
        self._services, self._timezone = services, timezone
        self._limits = limits or Limits()
        self._kernel: Kernel | None = None
        self._closed = False
        self._running = threading.RLock()

    @property
    def isolation(self) -> LocalIsolation:
        return self._isolation

    def run(self, code: str, timeout: float) -> CellResult:
        with self._running:
            self._refuse_if_closed()
            try:
                result = self._run(code, timeout)
            except BaseException:
                # After Ctrl-C nobody waits for the cell, so it must not go on.
                self._discard_kernel()
                self._refuse_if_closed()
                raise
            self._refuse_if_closed()
            return result

    def close(self) -> None:
        self._closed = True
        if kernel := self._kernel:
            kernel.kill()
        with self._running:
            self._discard_kernel()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise SandboxError("the sandbox is closed")

    def _run(self, code: str, timeout: float) -> CellResult:
        died_idle = self._kernel is not None and not self._kernel.channels.alive()
        if died_idle:
            self._discard_kernel()
        channels = (self._kernel or self._start_kernel()).channels
        output = CellOutput(self._limits.output_chars)
        channels.execute(code)
        outcome = channels.follow(output, timeout)
        if outcome == "done":
            return output.result(state_lost=died_idle)
        if outcome == "died":
            self._discard_kernel()
            return output.died()
        channels.interrupt()
        stuck = channels.follow(output, INTERRUPT_SECONDS) != "done"
        if stuck:
            self._discard_kernel()
        return output.timed_out(timeout, state_lost=stuck or died_idle)

    def _start_kernel(self) -> Kernel:
        self._kernel = kernel = Kernel(self._isolation, self._files, self._limits.memory_mb)
        self._refuse_if_closed()
        kernel.wait_until_ready()
        output = CellOutput(self._limits.output_chars)
        setup = kernel_code(kernel.files, self._services, self._timezone, self._limits)
        kernel.channels.execute(setup)
        if kernel.channels.follow(output, START_SECONDS) != "done" or output.failed:
            cause = (output.result().error or "it stopped answering").splitlines()[-1]
            raise SandboxError(
                f"the loaders could not be set up in a kernel of {self._limits.memory_mb} MB:"
                f" {cause}"
            )
        return kernel

    def _discard_kernel(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            kernel.close()
