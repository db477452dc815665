"""Where Python and the user's own programs lie, so that they alone can be made visible."""

import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path


def package_folders() -> list[Path]:
    named = ("site-packages", "dist-packages")
    return [path.resolve() for path in map(Path, sys.path) if path.name in named and path.is_dir()]


def interpreter() -> Path:
    """The Python behind the virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def python_paths() -> list[Path]:
    """Never a whole prefix: that may be a checkout or a home folder."""
    libraries = [Path(sys.base_prefix, name) for name in {"lib", sys.platlibdir}]
    paths = [interpreter(), Path(sysconfig.get_path("stdlib")), *libraries, *package_folders()]
    return [path.resolve() for path in paths if path.exists()]


def offer_programs(names: Sequence[str], folder: Path) -> list[Path]:
    """Fill `folder` with those of `names` that are on our PATH. Gives the paths that they need.

    `python3` is our own Python, with our packages.
    """
    needed = [folder]
    for name in names:
        if name in ("python", "python3"):
            packages = shlex.quote(os.pathsep.join(map(str, package_folders())))
            command = f'PYTHONPATH={packages} exec {shlex.quote(str(interpreter()))} -s "$@"'
            (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\n{command}\n"))
            (folder / name).chmod(0o755)
            needed += python_paths()
        elif found := shutil.which(name):
            program = Path(found).resolve()
            (folder / name).symlink_to(program)
            needed += program_paths(program)
    return needed


def program_paths(program: Path) -> list[Path]:
    """A program from conda needs the libraries of its environment."""
    prefix = program.parent.parent
    from_conda = (prefix / "conda-meta").is_dir() and (prefix / "lib").is_dir()
    return [program, prefix / "lib"] if from_conda else [program]
