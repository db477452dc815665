"""Makes one tree of each trace, whatever its spans name as their parents."""

import numpy as np

from tools.detectors.arrays import Array, best_rows


def repair_parents(
    trace: Array, parent: Array, declared_root: Array, start: Array, duration: Array
) -> tuple[Array, int, int]:
    """Returns the repaired parent rows, the number of orphans and the number of cycles.

    The root is the span that names no parent, else the earliest and longest whose parent is
    missing. The others are attached to it.
    """
    parent = parent.copy()
    cuts = _cycle_cuts(parent, start)
    parent[cuts] = -1
    loose = parent < 0
    count = int(trace.max(initial=-1)) + 1
    root = best_rows(trace, count, loose, [declared_root, -start, duration])
    loose[root] = False
    parent[loose] = root[trace[loose]]
    loose[cuts] = False
    return parent, int(loose.sum()), len(cuts)


def depths(parent: Array) -> Array:
    """By pointer doubling, so that a chain of n spans takes log n steps."""
    depth = np.append(parent >= 0, 0).astype(np.int64)
    jump = np.append(parent, -1)
    while (jump >= 0).any():
        depth += depth[jump]
        jump = jump[jump]
    return depth[:-1]


def _cycle_cuts(parent: Array, start: Array) -> Array:
    """The earliest row of each cycle."""
    jump = np.append(parent, -1)
    for _ in range(len(parent).bit_length()):
        if (jump < 0).all():
            break
        jump = jump[jump]
    # Whatever has not passed a root after so many steps is going round a cycle.
    members = np.unique(jump[jump >= 0])
    members = members[np.argsort(start[members], kind="stable")]
    following = np.empty(len(parent), dtype=np.int64)
    following[members] = np.arange(len(members))
    following = following[parent[members]]
    earliest = np.arange(len(members))
    for _ in range(len(members).bit_length()):
        earliest = np.minimum(earliest, earliest[following])
        following = following[following]
    return np.asarray(members[np.unique(earliest)])
