"""Numbers for operations, paths and the like, fitted on training data only."""

from dataclasses import dataclass

import numpy as np

from tools.detectors.arrays import Array, look_up

UNKNOWN = 0


def by_frequency(keys: Array) -> Array:
    found, counts = np.unique(keys, return_counts=True)
    return np.asarray(found[np.argsort(-counts, kind="stable")])


@dataclass(frozen=True)
class Vocabulary:
    """0 is unknown. Keys beyond the `limit` most frequent share one number, to bound a model."""

    keys: Array  # most frequent first
    limit: int = 2048

    def __len__(self) -> int:
        return min(len(self.keys), self.limit + 1) + 1

    def numbers(self, keys: Array) -> Array:
        return np.asarray(np.minimum(look_up(self.keys, keys), self.limit) + 1)
