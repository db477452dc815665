"""The sandbox in E2B's cloud. Every file that it is given is uploaded."""

import os
import weakref
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

import pyarrow as pa
from pyarrow import csv, parquet

from sandbox.e2b_machine import REQUEST_SECONDS, Machine, MachineLate, MachineLost
from sandbox.output import CellOutput
from sandbox.preamble import Files, kernel_code
from sandbox.protocol import CellResult, Limits, SandboxError, SandboxUnavailable
from sandbox.serial import CHECK_FREE_MEMORY, CHECK_SECONDS, INTERRUPT_SECONDS, SerialSandbox

# Fails in a kernel that was restarted behind our back, which has not been through our set-up.
PREPARED = "get_ipython().next_cell"


class E2BSandbox(SerialSandbox):
    """`variables` holds E2B_API_KEY and the SDK's other settings; by default, the environment."""

    def __init__(
        self,
        files: Files,
        services: Mapping[str, str],
        timezone: str,
        *,
        limits: Limits | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(files, services, timezone, limits)
        self._variables = dict(os.environ if variables is None else variables)
        if not self._variables.get("E2B_API_KEY"):
            raise SandboxUnavailable("E2B needs a key: set E2B_API_KEY, or use --sandbox local")
        self._machine: Machine | None = None

    @property
    def isolation(self) -> Literal["e2b"]:
        return "e2b"

    def _run(self, code: str, timeout: float) -> CellResult:
        arm = f"{PREPARED}.allow({min(timeout, 86400.0)})"
        vanished = self._machine is not None and not self._accepts(self._machine, arm)
        if vanished:
            self._discard()
        machine = self._machine or self._start(arm)
        output = CellOutput(self._limits.output_chars)
        try:
            raised = machine.execute(code, output, timeout + INTERRUPT_SECONDS)
        except MachineLost as error:
            self._discard()
            if isinstance(error, MachineLate):
                return output.timed_out(timeout, state_lost=True)
            output.fail(f"{error}. The kernel may have died, or the sandbox vanished.")
            return output.result(state_lost=True)
        if output.out_of_memory and not self._accepts(machine, CHECK_FREE_MEMORY, CHECK_SECONDS):
            self._discard()
            return output.result(state_lost=True)
        if not self._accepts(machine, f"{PREPARED}.allow"):
            self._discard()
            return output.died()
        if raised == "CellDeadline":
            return output.timed_out(timeout, state_lost=vanished)
        return output.result(state_lost=vanished)

    def _accepts(self, machine: Machine, statement: str, timeout: float = REQUEST_SECONDS) -> bool:
        """Whether it ran. The stream of a dying kernel can end without any error."""
        output = CellOutput(self._limits.output_chars + 100)
        try:
            machine.execute(f"{statement}; print('ready')", output, timeout)
        except MachineLost:
            return False
        return "ready" in output.result().output

    def _start(self, arm: str) -> Machine:
        try:
            return self._start_once(arm)
        except MachineLost:
            # New machines vanish too.
            self._discard()
            return self._start_once(arm)

    def _start_once(self, arm: str) -> Machine:
        self._machine = machine = Machine(self._variables)
        weakref.finalize(self, machine.kill)
        self._refuse_if_closed()
        machine.create()
        reads_parquet = self._accepts(machine, "import pyarrow.dataset")
        uploaded = self._upload(machine, as_csv=not reads_parquet)
        setup = kernel_code(uploaded, self._services, self._timezone, self._limits)
        output = CellOutput(self._limits.output_chars)
        if machine.execute(f"{setup}\n{arm}", output, 2 * REQUEST_SECONDS):
            raise SandboxError(f"the loaders could not be set up in E2B: {output.cause}")
        return machine

    def _upload(self, machine: Machine, as_csv: bool) -> dict[str, list[PurePosixPath]]:
        """A template without pyarrow cannot install it, having no internet."""
        uploaded: dict[str, list[PurePosixPath]] = {table: [] for table in self._files}
        with TemporaryDirectory(prefix="firstfault-") as folder:
            for table, paths in self._existing_files().items():
                for number, path in enumerate(paths):
                    name = f"telemetry/{table}-{number}.{'csv.gz' if as_csv else 'parquet'}"
                    source = to_csv(path, Path(folder, "part.csv.gz")) if as_csv else path
                    uploaded[table].append(PurePosixPath(machine.upload(name, source)))
        return uploaded

    def _kill(self) -> None:
        if machine := self._machine:
            machine.kill()

    def _discard(self) -> None:
        self._kill()
        self._machine = None


def to_csv(source: Path, target: Path) -> Path:
    with (
        parquet.ParquetFile(source) as rows,
        pa.CompressedOutputStream(str(target), "gzip") as stream,
        csv.CSVWriter(stream, rows.schema_arrow) as writer,
    ):
        for batch in rows.iter_batches():
            writer.write_batch(batch)
    return target
