"""What a DC power flow tells of a grid: its areas, and how hard an outage strains what is left."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from dsa.arrays import Flags, Floats, Ints
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.powerflow.solve import find_islands

SOLVED_AT_ONCE = 128
SPLITS = 4
CUT_OFF = 1e-6  # less of a branch's flow than this finds another way


class DcNetwork:
    def __init__(self, grid: Grid) -> None:
        self._grid, branches, size = grid, grid.branches, len(grid.buses.number)
        self._reactance = np.copysign(abs(branches.impedance), branches.impedance.imag)
        rows = np.repeat(np.arange(len(branches.ends)), 2)
        signs = np.outer(branches.online, [1.0, -1.0]).ravel()
        self._incidence = sparse.csr_array((signs, (rows, branches.ends.ravel())), shape=(len(branches.ends), size))
        self._island = find_islands(grid, branches.online)
        grounded = np.isin(np.arange(size), np.unique(self._island, return_index=True)[1])
        matrix = self._incidence.T @ sparse.diags_array(1 / self._reactance) @ self._incidence
        self._factors = splu(sparse.csc_array(matrix + sparse.diags_array(grounded * 1.0)))

    def splits(self) -> list[tuple[Flags, Flags]]:
        """Pairs of areas, as their units: those that swing against each other in each of the slowest modes."""
        units = self._grid.generators
        running = units.online & (self._island[units.bus] == np.bincount(self._island).argmax())
        buses, at = np.unique(units.bus[running], return_inverse=True)
        if len(buses) < 2:
            return []
        weight = np.bincount(at, units.rating_mva[running]) / units.rating_mva[running].sum()
        fed = sparse.eye_array(len(self._island), format="csr")[buses]
        blocks = (fed[k : k + SOLVED_AT_ONCE].toarray().T for k in range(0, len(buses), SOLVED_AT_ONCE))
        angles = np.hstack([self._factors.solve(block)[buses] for block in blocks])
        angles -= weight @ angles
        angles -= (angles @ weight)[:, None]
        modes = np.linalg.eigh(np.sqrt(np.outer(weight, weight)) * angles)[1][:, ::-1]
        found = []
        for mode in modes.T[: min(SPLITS, len(buses) - 1)]:
            leading = np.zeros(len(running), bool)
            leading[running] = (mode * mode[abs(mode).argmax()] > 0)[at]
            found.append((leading, running & ~leading))
        return found

    def angles(self, injected: Floats) -> Floats:
        """Of the buses, for powers that add up to zero in each island."""
        return self._factors.solve(injected)

    def opened_angles(self, outages: Sequence[Sequence[int]], flows: Floats) -> Floats:
        """For each set of branches, the widest angle across one of them once all are open. `flows`: [point, branch]."""
        sizes, opened = np.array([len(outage) for outage in outages], int), np.zeros(len(outages))
        for size in np.unique(sizes[sizes > 0]):
            rows = np.flatnonzero(sizes == size)
            sets = np.array([outages[row] for row in rows.tolist()])
            reactance = self._reactance[sets][..., None]
            across = self._angles_across(*np.broadcast_arrays(sets[:, :, None], sets[:, None, :]))
            left, detour, right = np.linalg.svd(np.eye(size) - across / reactance)
            # What an outage cuts off strains nothing, so those directions are left out of the inverse.
            gain = np.where(detour > CUT_OFF, 1 / np.maximum(detour, CUT_OFF), 0)[..., None]
            moved = right.swapaxes(1, 2) @ (gain * (left.swapaxes(1, 2) @ flows.T[sets]))
            opened[rows] = abs(reactance * moved).max(axis=(1, 2))
        return opened

    def _angles_across(self, seen: Ints, fed: Ints) -> Floats:
        """Across each branch of `seen`, for a unit of power from one end to the other of its branch in `fed`."""
        across, branches = np.empty(seen.shape), np.unique(fed)
        for first in range(0, len(branches), SOLVED_AT_ONCE):
            block = branches[first : first + SOLVED_AT_ONCE]
            angles = self._factors.solve(self._incidence[block].toarray().T)
            wanted = (fed >= block[0]) & (fed <= block[-1])
            (start, end), column = self._grid.branches.ends[seen[wanted]].T, np.searchsorted(block, fed[wanted])
            across[wanted] = angles[start, column] - angles[end, column]
        return across


def active_flows(grid: Grid, point: OperatingPoint) -> Floats:
    """Into each branch at its from bus."""
    voltage = point.voltage[grid.branches.ends]
    current = (grid.branches.admittance[:, 0] * voltage).sum(axis=1)
    return (voltage[:, 0] * current.conj()).real * point.branch_online
