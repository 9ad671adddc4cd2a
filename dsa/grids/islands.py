"""The parts of a network that no branch in service joins."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dsa.arrays import Flags, Ints
from dsa.jit import cached_njit


def islands_of(size: int, ends: Ints) -> Ints:
    """Each bus's island, numbered from 0, given the ends [branch, 2] of the branches in service."""
    links = coo_array((np.ones(len(ends)), ends.T), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.int64)


@cached_njit(error_model="numpy")
def label_islands(ends: Ints, online: Flags, island: Ints) -> int:
    """Labels each bus with the highest of its island, and counts the islands.

    By union-find, for inner loops. SciPy's routines take longer to set up than a small grid's whole power flow.
    """
    count = len(island)
    for bus in range(len(island)):
        island[bus] = bus
    for branch in range(len(ends)):
        if online[branch]:
            first, second = ends[branch, 0], ends[branch, 1]
            while island[first] != first:
                island[first] = first = island[island[first]]
            while island[second] != second:
                island[second] = second = island[island[second]]
            island[min(first, second)] = max(first, second)
            count -= first != second
    for bus in range(len(island) - 1, -1, -1):
        island[bus] = island[island[bus]]
    return count
