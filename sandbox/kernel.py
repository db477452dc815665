"""One confined Jupyter kernel, from its start to its end."""

import os
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from sandbox.channels import Channels
from sandbox.confinement import Confinement, library_path, stop
from sandbox.output import printable
from sandbox.programs import interpreter, package_folders, python_paths
from sandbox.protocol import LocalIsolation, SandboxError

START_SECONDS = 120
# A Unix socket's whole path must fit in about 100 bytes.
LONGEST_SOCKET_PARENT = 60

# `site` stays off, so no `.pth` file of an editable install runs or points at a checkout.
LAUNCH = """\
import gc, site, sys
gc.disable()  # Until the kernel is prepared: imports make no garbage.
sys.path += {packages!r}
site.sethelper()
sys.modules["debugpy"] = None  # Nobody attaches a debugger, and it is slow to import.
from ipykernel.kernelapp import launch_new_instance
launch_new_instance()
"""
ENVIRONMENT = {
    # Arrow's own allocator, and each thread's buffers, reserve much of the memory cap unused.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OMP_NUM_THREADS": "2",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "2",
    # Landlock leaves no shared memory for worker processes, and joblib would warn of it.
    "JOBLIB_MULTIPROCESSING": "0",
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
}


def _link(paths: Sequence[Path], folder: Path) -> list[Path]:
    """Hard links put any number of files under one mount. Across disks, each gets its own."""
    folder.mkdir()
    visible = []
    for number, path in enumerate(paths):
        link = folder / f"{number}.parquet"
        try:
            link.hardlink_to(path)
        except OSError:
            link = path
        visible.append(link)
    return visible


class Kernel:
    """Starts at once. It ends on `close`, when it is collected, or with our process."""

    def __init__(
        self, isolation: LocalIsolation, files: Mapping[str, Sequence[Path]], memory_mb: int
    ) -> None:
        cleanup = ExitStack()
        self._finalizer = weakref.finalize(self, cleanup.close)
        parent = os.path.realpath(tempfile.gettempdir())
        parent = parent if len(os.fsencode(parent)) <= LONGEST_SOCKET_PARENT else "/tmp"
        made = tempfile.TemporaryDirectory(prefix="firstfault-", dir=parent)
        folder = Path(cleanup.enter_context(made)).resolve()
        sockets, scratch, self._log = folder / "s", folder / "work", folder / "log"
        data = folder / "data"
        for made_folder in (sockets, scratch, data):
            made_folder.mkdir()
        self.files = {table: _link(paths, data / table) for table, paths in files.items()}
        unlinked = [p for paths in self.files.values() for p in paths if p.parent.parent != data]
        self.channels = Channels(sockets)
        cleanup.callback(self.channels.close)
        confinement = Confinement(
            isolation,
            scratch,
            readable=[*python_paths(), data, *unlinked],
            writable=[sockets],
            env=ENVIRONMENT | library_path(),
            memory_mb=memory_mb,
            may_chmod=False,
            temporary=[folder],
        )
        launch = LAUNCH.format(packages=[str(path) for path in package_folders()])
        argv = [str(interpreter()), "-I", "-S", "-X", "utf8", "-c", launch]
        argv += ["-f", self.channels.connection_file, "--HistoryManager.enabled=False"]
        with self._log.open("wb") as log:
            self._process = process = confinement.start(argv, scratch, log, log)
        cleanup.callback(stop, process)
        self.channels.alive = lambda: process.poll() is None

    def wait_until_ready(self) -> None:
        if not self.channels.wait_until_ready(START_SECONDS):
            said = printable(self._log.read_text("utf-8", "replace")).strip().splitlines()
            cause = said[-1] if said else "it did not answer"
            raise SandboxError(f"the kernel did not start: {cause}")

    def kill(self) -> None:
        """The part of `close` that another thread may do."""
        stop(self._process)

    def close(self) -> None:
        self._finalizer()
