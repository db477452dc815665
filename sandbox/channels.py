"""The client's side of the Jupyter protocol, over Unix sockets in one folder."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import zmq
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session

from sandbox.output import CellOutput

Outcome = Literal["done", "late", "died"]

# The kernel cuts its output far below this, unless a cell undoes that.
LARGEST_MESSAGE = 16 << 20


class Channels:
    """Not thread-safe. `alive` tells whether the kernel's process still runs."""

    def __init__(self, folder: Path) -> None:
        key = secrets.token_hex(16).encode()
        self.connection_file, address = write_connection_file(
            str(folder / "kernel.json"), ip=str(folder / "k"), key=key, transport="ipc"
        )
        self.alive: Callable[[], bool] = lambda: True
        self._session = Session(key=key, username="firstfault")
        self._shell = _connect(zmq.DEALER, address["ip"], address["shell_port"])
        self._control = _connect(zmq.DEALER, address["ip"], address["control_port"])
        self._published = _connect(zmq.SUB, address["ip"], address["iopub_port"])
        self._published.subscribe(b"")
        self._poller = zmq.Poller()
        for socket in (self._shell, self._control, self._published):
            self._poller.register(socket, zmq.POLLIN)
        self._request = ""
        self._awaited: set[str] = set()

    def wait_until_ready(self, timeout: float) -> bool:
        """Ready means that its broadcasts reach us: those sent before we subscribed are lost."""
        deadline = time.monotonic() + timeout
        while self.alive() and time.monotonic() < deadline:
            self._send("kernel_info_request", {}, "kernel_info_reply")
            if self.follow(CellOutput(0), 1) == "done":
                return True
        return False

    def execute(self, code: str) -> None:
        content = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        self._send("execute_request", content, "execute_reply")

    def interrupt(self) -> None:
        self._session.send(self._control, "interrupt_request", {})

    def follow(self, output: CellOutput, timeout: float) -> Outcome:
        """Pass what the last request prints to `output`, until it has finished."""
        deadline = time.monotonic() + timeout
        while self._awaited:
            if time.monotonic() >= deadline:
                return "late"
            ready = self._poller.poll(50)
            if not ready and not self.alive():
                return "died"
            for socket, _ in ready:
                try:
                    self._take(self._session.recv(socket)[1], output)
                except (ValueError, TypeError, LookupError, AttributeError):
                    return "died"  # A kernel that breaks the protocol is of no more use.
        return "done"

    def close(self) -> None:
        for socket in (self._shell, self._control, self._published):
            socket.close()

    def _send(self, kind: str, content: dict[str, Any], reply: str) -> None:
        message = self._session.msg(kind, content)
        self._request, self._awaited = message["msg_id"], {reply, "idle"}
        self._session.send(self._shell, message)

    def _take(self, message: dict[str, Any] | None, output: CellOutput) -> None:
        if message is None or message["parent_header"].get("msg_id") != self._request:
            return
        kind, content = message["msg_type"], message["content"]
        self._awaited.discard(content["execution_state"] if kind == "status" else kind)
        if kind == "stream":
            output.write(content["text"])
        elif kind in ("execute_result", "display_data"):
            output.show(content["data"].get("text/plain", ""))
        elif kind == "error":
            output.fail("\n".join(content["traceback"]) or content["ename"])
        elif kind == "execute_reply" and content["status"] != "ok" and not output.failed:
            output.fail(f"{content.get('ename', 'Aborted')}: {content.get('evalue', '')}")


def _connect(kind: int, path: str, number: int) -> "zmq.Socket[bytes]":
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.maxmsgsize = LARGEST_MESSAGE
    socket.connect(f"ipc://{path}-{number}")
    return socket
