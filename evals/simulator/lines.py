"""CSV text built a column at a time, which is what makes gigabytes quick."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evals.simulator.cluster import Flags, Ints

Text = Any  # A pyarrow array of strings; pyarrow has no type annotations.
Part = Text | str | NDArray[Any]

_HEX_PAIRS = np.array([f"{byte:02x}" for byte in range(256)], dtype="S2")


def pick(choices: Sequence[str], indices: Ints | Flags) -> Text:
    return pa.array(choices, pa.string()).take(indices.astype(np.int64))


def join(*parts: Part, separator: str = "") -> Text:
    """Row by row. A string is the same in every row, and numbers are printed."""
    texts = (pa.array(p).cast(pa.string()) if isinstance(p, np.ndarray) else p for p in parts)
    return pc.binary_join_element_wise(*texts, separator)


def choose(condition: Flags, if_true: Part, if_false: Part) -> Text:
    return pc.if_else(condition, if_true, if_false)


def hexadecimal(numbers: Ints, digits: int = 16) -> Text:
    """The low `digits` of each number."""
    pairs = _HEX_PAIRS[numbers.astype("<i8").view(np.uint8).reshape(-1, 8)[:, : digits // 2]]
    raw = pa.py_buffer(pairs.tobytes())
    return pa.Array.from_buffers(pa.binary(digits), len(numbers), [None, raw]).cast(pa.string())


def scrambled(numbers: Ints, salt: int) -> Ints:
    """Other ids that follow from these, one to one."""
    mixed = (numbers ^ (numbers >> 29) ^ salt) * 0x2545F4914F6CDD1D
    return np.asarray(mixed ^ ((mixed >> 32) & 0xFFFFFFFF))


def row(*cells: Part) -> Text:
    """Cells must come quoted if they need it."""
    return join(*cells[:-1], join(cells[-1], "\n"), separator=",")


def write_rows(file: BinaryIO, blocks: Sequence[Text], rng: np.random.Generator) -> None:
    """Write the rows shuffled: a collector's export is not sorted."""
    rows = pa.concat_arrays(blocks) if blocks else pa.array([])
    if len(rows):
        _, offsets, data = rows.take(rng.permutation(len(rows))).buffers()
        file.write(data.slice(0, int(np.frombuffer(offsets, np.int32)[len(rows)])))
