"""A thread-safe cache that forgets the least recently used, read and filled in batches."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import Generic, TypeVar

V = TypeVar("V")
_lock = threading.Lock()  # shared, so that a detector can still be copied and pickled


class Recent(Generic[V]):
    def __init__(self, capacity: int) -> None:
        self.capacity = max(capacity, 0)
        self.entries: OrderedDict[int, V] = OrderedDict()

    def find(self, keys: Iterable[int]) -> dict[int, V]:
        with _lock:
            found = {key: self.entries[key] for key in keys if key in self.entries}
            for key in found:
                self.entries.move_to_end(key)
        return found

    def keep(self, entries: dict[int, V]) -> dict[int, V]:
        with _lock:
            self.entries.update(entries)
            while len(self.entries) > self.capacity:
                self.entries.popitem(last=False)
        return entries
