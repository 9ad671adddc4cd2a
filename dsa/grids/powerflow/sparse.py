"""Linear algebra on matrices with a grid's pattern, where SciPy's is too slow.

For the power flow's 2×2 blocks, the elimination order is chosen once and serves every outage and every iteration.
Pivots are whole diagonal blocks, as is usual there.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from dsa.arrays import Complexes, Floats, Ints
from dsa.jit import cached_njit


class Pattern(NamedTuple):
    """Rows in compressed form, with room for fill. Each row's entries stand in the order of elimination."""

    order: Ints
    start: Ints
    column: Ints
    diagonal: Ints

    def slots(self, rows: Ints, columns: Ints) -> Ints:
        """Where the entries (row, column) are stored."""
        size = len(self.order)
        keys = np.repeat(np.arange(size), np.diff(self.start)) * size + self.column
        by_key = np.argsort(keys)
        return by_key[np.searchsorted(keys[by_key], rows.astype(np.int64) * size + columns)]


def factorise(matrix: sparse.sparray) -> SuperLU:
    """Factors that pivot on the diagonal, so rows and columns keep one order."""
    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def plan_elimination(size: int, rows: Ints, columns: Ints) -> Pattern:
    """Room for the entries (row, column), their mirror images, the diagonal, and all that elimination adds."""
    links = sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))
    links = links + links.T
    # Nothing cancels while this matrix is factorised, so its factors show all the fill.
    model = sparse.diags_array(links.sum(axis=0) + 1e-3) - links
    lu = factorise(model)
    order = np.argsort(lu.perm_c)
    filled = (abs(lu.L) + abs(lu.L.T)).tocsr()[lu.perm_c].sorted_indices()
    start, column = filled.indptr.astype(np.int64), order[filled.indices]
    return Pattern(order, start, column, np.flatnonzero(column == np.repeat(np.arange(size), np.diff(start))))


@cached_njit(error_model="numpy")
def solve_in_place(pattern: Pattern, blocks: Floats, x: Floats) -> None:
    """Turn `x` [row, 2] from the right-hand side into the solution. `blocks` [slot, 4], row-major, is used up."""
    order, start, column, diagonal = pattern
    slot_of = np.empty(len(order), np.int64)
    for i in order:
        for s in range(start[i], start[i + 1]):
            slot_of[column[s]] = s
        for s in range(start[i], diagonal[i]):
            k = column[s]
            a, b, c, d = blocks[s, 0], blocks[s, 1], blocks[s, 2], blocks[s, 3]
            x[i, 0] -= a * x[k, 0] + b * x[k, 1]
            x[i, 1] -= c * x[k, 0] + d * x[k, 1]
            for u in range(diagonal[k] + 1, start[k + 1]):
                t = slot_of[column[u]]
                e, f, g, h = blocks[u, 0], blocks[u, 1], blocks[u, 2], blocks[u, 3]
                blocks[t, 0] -= a * e + b * g
                blocks[t, 1] -= a * f + b * h
                blocks[t, 2] -= c * e + d * g
                blocks[t, 3] -= c * f + d * h
        s = diagonal[i]
        scale = 1 / (blocks[s, 0] * blocks[s, 3] - blocks[s, 1] * blocks[s, 2])
        a, b, c, d = blocks[s, 3] * scale, -blocks[s, 1] * scale, -blocks[s, 2] * scale, blocks[s, 0] * scale
        x[i, 0], x[i, 1] = a * x[i, 0] + b * x[i, 1], c * x[i, 0] + d * x[i, 1]
        for u in range(s + 1, start[i + 1]):
            e, f, g, h = blocks[u, 0], blocks[u, 1], blocks[u, 2], blocks[u, 3]
            blocks[u, 0], blocks[u, 1] = a * e + b * g, a * f + b * h
            blocks[u, 2], blocks[u, 3] = c * e + d * g, c * f + d * h
    for i in order[::-1]:
        for u in range(diagonal[i] + 1, start[i + 1]):
            k = column[u]
            x[i, 0] -= blocks[u, 0] * x[k, 0] + blocks[u, 1] * x[k, 1]
            x[i, 1] -= blocks[u, 2] * x[k, 0] + blocks[u, 3] * x[k, 1]


def inverse_entries(lu: SuperLU, rows: Ints, columns: Ints) -> Complexes:
    """Entries of a symmetric matrix's inverse, at places where the matrix itself is not zero."""
    inverse = sparse.csr_array(lu.U).sorted_indices()
    _invert_on_pattern(inverse.indptr, inverse.indices, inverse.data)
    first, second = np.sort(lu.perm_c[[rows, columns]], axis=0)
    return inverse[first, second]


@cached_njit()
def _invert_on_pattern(start: Ints, column: Ints, values: Complexes) -> None:
    """Takahashi's recurrence: the upper factor becomes the inverse, from the last row to the first."""
    place = np.full(len(start), -1, np.int64)
    for i in range(len(start) - 2, -1, -1):
        first, count = start[i] + 1, start[i + 1] - start[i] - 1
        pivot = values[start[i]]
        factor, row = np.empty(count, np.complex128), np.zeros(count, np.complex128)
        for m in range(count):
            factor[m] = values[first + m] / pivot
            place[column[first + m]] = m
        for m in range(count):
            k = column[first + m]
            for s in range(start[k], start[k + 1]):
                n = place[column[s]]
                if n >= 0:
                    row[n] -= factor[m] * values[s]
                    if n != m:
                        row[m] -= factor[n] * values[s]
        values[start[i]] = 1 / pivot
        for m in range(count):
            values[start[i]] -= factor[m] * row[m]
            values[first + m] = row[m]
            place[column[first + m]] = -1
