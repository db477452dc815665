"""Collects the runs that the real LangSmith client uploads."""

import json
from collections import defaultdict
from email import message_from_bytes, policy

from tests.support.loopback import LoopbackServer

KEY = "key-of-the-tracing-server"


class LangSmithServer(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.bodies = []
        self.variables = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": self.address,
            "LANGSMITH_API_KEY": KEY,
        }

    def respond(self, handler):
        self.bodies.append((handler.headers.get("Content-Type", ""), handler.body()))
        handler.send(200 if handler.command == "GET" else 202, b"{}")

    @property
    def uploaded(self):
        return b"".join(body for _, body in self.bodies).decode()

    def runs(self):
        """Each run by its id. Parts are named `post.ID`, `patch.ID.outputs` and so on."""
        runs = defaultdict(dict)
        for kind, body in self.bodies:
            header = f"Content-Type: {kind}\r\n\r\n".encode()
            for part in message_from_bytes(header + body, policy=policy.HTTP).iter_parts():
                _, run, *field = part.get_param("name", header="Content-Disposition").split(".")
                value = json.loads(part.get_payload(decode=True))
                runs[run] |= {field[0]: value} if field else value
        return dict(runs)
