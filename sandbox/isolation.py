"""Chooses the strongest isolation that works here, and runs untrusted programs under it."""

import codecs
import os
import selectors
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sandbox.confinement import SYSTEM_PROGRAMS, Confinement, is_system_path, stop
from sandbox.output import HeadAndTail
from sandbox.programs import offer_programs, program_paths
from sandbox.protocol import LocalIsolation, SandboxUnavailable

STRONGEST_FIRST: tuple[LocalIsolation, ...] = ("bubblewrap", "landlock")


@dataclass(frozen=True)
class ProcessResult:
    """`returncode` is as a shell gives it: 128 plus the number of a fatal signal."""

    returncode: int
    stdout: str
    stderr: str
    timed_out: bool
    isolation: LocalIsolation


def choose_isolation(allow_unisolated: bool = False) -> LocalIsolation:
    """`allow_unisolated` is a last resort: it never turns off an isolation that works."""
    if os.name != "posix":
        raise SandboxUnavailable("untrusted code cannot be run on Windows itself: use WSL 2")
    obstacles = []
    for isolation in STRONGEST_FIRST:
        if (obstacle := why_unusable(isolation)) is None:
            return isolation
        obstacles.append(f"{isolation}: {obstacle}")
    if allow_unisolated:
        return "none"
    raise SandboxUnavailable(
        f"nothing here can isolate untrusted code ({'; '.join(obstacles)}). Install bubblewrap,"
        " use Linux 5.13 or later with Landlock, or pass --allow-unisolated to let that code run"
        " with your own access to files and the network"
    )


def why_unusable(isolation: LocalIsolation) -> str | None:
    """Found by trying: containers and security modules often forbid what is installed."""
    if sys.platform != "linux":
        return "needs Linux"
    if isolation == "bubblewrap" and shutil.which("bwrap") is None:
        return "not installed"
    return _probe(isolation, shutil.which("bwrap"))


@cache
def _probe(isolation: LocalIsolation, _bubblewrap: str | None) -> str | None:
    with TemporaryDirectory(prefix="firstfault-") as folder:
        result = run_isolated(["/bin/sh", "-c", ":"], Path(folder), 60, isolation=isolation)
    if result.returncode == 0:
        return None
    return " ".join(result.stderr.split()) or f"exit status {result.returncode}"


def run_isolated(
    argv: Sequence[str | Path],
    cwd: Path,
    timeout: float,
    *,
    readable: Sequence[Path] = (),
    programs: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    output_chars: int = 1_000_000,
    allow_unisolated: bool = False,
    isolation: LocalIsolation | None = None,
) -> ProcessResult:
    """Run a program that may write in `cwd` alone, without our environment or a network.

    It can call the system's programs, and those of `programs` that are on our PATH.
    """
    isolation = isolation or choose_isolation(allow_unisolated)
    cwd = cwd.resolve(strict=True)
    program = _find_program(str(argv[0]), cwd)
    visible = [path.resolve(strict=True) for path in readable]
    # A link that untrusted code left in `cwd` must not make its target visible.
    if not program.is_relative_to(cwd):
        # System programs keep their names: `sh` may be a link to a program that looks at it.
        if not (is_system_path(program) and is_system_path(program.resolve())):
            program = program.resolve()
        visible += program_paths(program)
    with TemporaryDirectory(prefix="firstfault-") as folder:
        private = Path(folder).resolve()
        scratch, offered = private / "work", private / "bin"
        scratch.mkdir()
        offered.mkdir()
        visible += offer_programs(programs, offered)
        env = {"PATH": f"{offered}:{SYSTEM_PROGRAMS}", **(env or {})}
        confinement = Confinement(isolation, scratch, visible, [cwd], env, temporary=[private])
        command = [str(program), *map(str, argv[1:])]
        with confinement.start(command, cwd, subprocess.PIPE, subprocess.PIPE) as process:
            try:
                stdout, stderr, timed_out = _collect(process, timeout, output_chars)
            finally:
                stop(process)
    return ProcessResult(process.returncode, stdout, stderr, timed_out, isolation)


def _find_program(name: str, cwd: Path) -> Path:
    found = name if os.sep in name else shutil.which(name)
    if found is None:
        raise FileNotFoundError(f"`{name}` is not on PATH")
    path = cwd / found if os.sep in name else Path(found).absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    return path.parent.resolve() / path.name


def _collect(
    process: "subprocess.Popen[bytes]", timeout: float, limit: int
) -> tuple[str, str, bool]:
    """Both streams close when the supervisor, which holds them too, has ended."""
    deadline = time.monotonic() + timeout
    stdout, stderr = HeadAndTail(limit), HeadAndTail(limit)
    with selectors.DefaultSelector() as selector:
        for stream, text in ((process.stdout, stdout), (process.stderr, stderr)):
            assert stream is not None
            decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
            selector.register(stream, selectors.EVENT_READ, (decoder, text))
        while selector.get_map() and (left := deadline - time.monotonic()) > 0:
            for key, _ in selector.select(min(left, 3600)):
                decoder, text = key.data
                chunk = os.read(key.fd, 1 << 16)
                text.add(decoder.decode(chunk, final=not chunk))
                if not chunk:
                    selector.unregister(key.fileobj)
        timed_out = bool(selector.get_map())
    if not timed_out:
        process.wait()
    return str(stdout), str(stderr), timed_out
