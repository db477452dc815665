"""Confines this process, and all that it starts, with what Linux itself offers.

Landlock limits files. What it covers of the network depends on the kernel's version, so a
seccomp filter closes that off instead.
"""

import ctypes
import errno
import os
import socket
import stat
import struct
from collections.abc import Iterable

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE = 1, 2, 4, 8, 1 << 14
MAKE_DEVICES = 1 << 6 | 1 << 11
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE
RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38

DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
# Numeric libraries size their thread pools and caches from these.
MACHINE_FACTS = (
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
)

# The audit architecture, socket, socketpair, and then calls that are always refused: connect,
# io_uring_setup (which can open sockets), truncate (for Landlock before version 3), and the three
# calls of the kernel's key rings.
SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 41, 53, (42, 425, 76, 248, 249, 250)),
    "aarch64": (0xC00000B7, 198, 199, (203, 425, 45, 217, 218, 219)),
}
# Every form of chmod, chown and setxattr, which can set an access list.
PERMISSION_CALLS = {
    "x86_64": (90, 91, 268, 452, 92, 93, 94, 260, 188, 189, 190, 463),
    "aarch64": (52, 53, 452, 54, 55, 5, 6, 7, 463),
}


def call_libc(function: str, *arguments: int | bytes | None) -> int:
    call = getattr(ctypes.CDLL(None, use_errno=True), function)
    result: int = call(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def confine(readable: Iterable[str], writable: Iterable[str], may_chmod: bool) -> None:
    """Raises `OSError` where the kernel or the processor is not supported."""
    call_libc("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _limit_files([*readable, *MACHINE_FACTS], [*writable, *DEVICES])
    _filter_calls(may_chmod)
    # Root keeps its user id but none of its capabilities.
    call_libc("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def _limit_files(readable: list[str], writable: list[str]) -> None:
    version = call_libc("syscall", CREATE_RULESET, None, 0, 1)
    handled = (1 << RIGHTS_BY_VERSION.get(version, 16)) - 1
    # From version 6, signals and abstract sockets can be kept inside too.
    attributes = struct.pack("QQQ", handled, 0, 0b11 if version >= 6 else 0)
    ruleset = call_libc("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    for path in readable:
        _allow(ruleset, path, EXECUTE | READ_FILE | READ_DIR)
    for path in writable:
        _allow(ruleset, path, handled & ~MAKE_DEVICES)
    call_libc("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return  # Out of our own reach, so there is nothing to grant.
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= FILE_RIGHTS
    call_libc("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def _filter_calls(may_chmod: bool) -> None:
    """Leave only Unix stream sockets that listen, which is how we reach a Jupyter kernel."""
    machine = os.uname().machine
    if machine not in SYSTEM_CALLS:
        raise OSError(f"no system call filter for {machine} processors")
    architecture, make_socket, make_pair, refused = SYSTEM_CALLS[machine]
    # Refusing these would break `shutil.copy`, so they succeed and do nothing.
    ignored = () if may_chmod else PERMISSION_CALLS[machine]
    load, mask, equals, at_least, answer = 0x20, 0x54, 0x15, 0x35, 0x06
    # Each step is an operation, its operand, and where to go if true and if false.
    steps = [
        (load, 4, "", ""),
        (equals, architecture, "", "refuse"),
        (load, 0, "", ""),
        (at_least, 0x40000000, "refuse", ""),  # The x32 numbering of the same calls.
        *((equals, number, "refuse", "") for number in refused),
        *((equals, number, "ignore", "") for number in ignored),
        (equals, make_socket, "skip", ""),
        (equals, make_pair, "", "allow"),
        (load, 16, "", ""),
        (equals, socket.AF_UNIX, "", "refuse"),
        (load, 24, "", ""),
        (mask, 0xF, "", ""),
        (equals, socket.SOCK_STREAM, "allow", "refuse"),
        (answer, 0x00050000, "", ""),
        (answer, 0x7FFF0000, "", ""),
        # ZeroMQ aborts on most other errors when it lists the network interfaces.
        (answer, 0x00050000 | errno.EOPNOTSUPP, "", ""),
    ]
    program = b""
    for index, (operation, operand, if_true, if_false) in enumerate(steps):
        left = len(steps) - index - 1
        jumps = {"": 0, "skip": 1, "ignore": left - 3, "allow": left - 2, "refuse": left - 1}
        program += struct.pack("HBBI", operation, jumps[if_true], jumps[if_false], operand)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(steps), ctypes.addressof(buffer))
    call_libc("prctl", PR_SET_SECCOMP, 2, header, 0, 0)
