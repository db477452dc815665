"""The sandbox on this machine: a Jupyter kernel under bubblewrap or Landlock."""

from collections.abc import Mapping

from sandbox.channels import Channels
from sandbox.isolation import choose_isolation
from sandbox.kernel import START_SECONDS, Kernel
from sandbox.output import CellOutput
from sandbox.preamble import Files, kernel_code
from sandbox.protocol import CellResult, Limits, LocalIsolation, SandboxError
from sandbox.serial import CHECK_FREE_MEMORY, CHECK_SECONDS, INTERRUPT_SECONDS, SerialSandbox


class LocalSandbox(SerialSandbox):
    """Uses the strongest isolation that works here, unless `isolation` names one."""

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
        super().__init__(files, services, timezone, limits)
        self._isolation = isolation or choose_isolation(allow_unisolated)
        self._kernel: Kernel | None = None

    @property
    def isolation(self) -> LocalIsolation:
        return self._isolation

    def _run(self, code: str, timeout: float) -> CellResult:
        died_idle = self._kernel is not None and not self._kernel.channels.alive()
        if died_idle:
            self._discard()
        channels = (self._kernel or self._start_kernel()).channels
        output = CellOutput(self._limits.output_chars)
        channels.execute(code)
        outcome = channels.follow(output, timeout)
        if outcome == "done" and output.out_of_memory and not _has_free_memory(channels):
            self._discard()
            return output.result(state_lost=True)
        if outcome == "done":
            return output.result(state_lost=died_idle)
        if outcome == "died":
            self._discard()
            return output.died()
        channels.interrupt()
        stuck = channels.follow(output, INTERRUPT_SECONDS) != "done"
        if stuck:
            self._discard()
        return output.timed_out(timeout, state_lost=stuck or died_idle)

    def _start_kernel(self) -> Kernel:
        files = self._existing_files()
        self._kernel = kernel = Kernel(self._isolation, files, self._limits.memory_mb)
        self._refuse_if_closed()
        kernel.wait_until_ready()
        output = CellOutput(self._limits.output_chars)
        setup = kernel_code(kernel.files, self._services, self._timezone, self._limits)
        kernel.channels.execute(setup)
        if kernel.channels.follow(output, START_SECONDS) != "done" or output.failed:
            raise SandboxError(
                f"the loaders could not be set up in a kernel of {self._limits.memory_mb} MB:"
                f" {output.cause}"
            )
        return kernel

    def _kill(self) -> None:
        if kernel := self._kernel:
            kernel.kill()

    def _discard(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            kernel.close()


def _has_free_memory(channels: Channels) -> bool:
    output = CellOutput(0)
    channels.execute(CHECK_FREE_MEMORY)
    return channels.follow(output, CHECK_SECONDS) == "done" and not output.failed
