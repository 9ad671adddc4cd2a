"""Small-signal modes of a grid at an operating point."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from dsa.arrays import Complexes, Floats
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.powerflow.solve import admittance_matrix
from dsa.sim.batch.groups import Group
from dsa.sim.batch.slopes import jacobians

DENSE_STATES = 1000  # up to here, finding every mode is quicker than searching
SEARCH_UP_TO_RAD_S = 40.0


class Linearisation:
    """The Jacobian of rates and bus current balances, by states and then by bus voltages (real, imaginary)."""

    def __init__(self, grid: Grid, point: OperatingPoint, groups: list[Group]) -> None:
        self.states = sum(len(group) * group.layout.states for group in groups)
        self.groups, self.blocks = groups, [jacobians(group) for group in groups]
        load = point.load.conj() / abs(point.voltage) ** 2
        y = admittance_matrix(grid, point.branch_online) + sparse.diags_array(load)
        network = sparse.kron(y.real, np.eye(2)) + sparse.kron(y.imag, [[0, -1], [1, 0]])
        self.jacobian = sparse.block_diag([sparse.csc_array((self.states, self.states)), -network], "csc")
        first, entries = 0, []
        for group, block in zip(groups, self.blocks, strict=True):
            own = first + np.arange(len(group) * group.layout.states).reshape(len(group), -1)
            columns = np.hstack([own, (self.states + 2 * group.buses[..., None] + [0, 1]).reshape(len(group), -1)])
            entries.append(
                np.reshape(np.broadcast_arrays(block, columns[:, : block.shape[1], None], columns[:, None]), (3, -1))
            )
            first += own.size
        values, *places = np.hstack(entries)
        self.jacobian += sparse.csc_array((values, np.array(places, int)), self.jacobian.shape)
        self.jacobian.eliminate_zeros()

    @cached_property
    def _parts(self) -> tuple[Any, Any, Any, Any]:
        n, j = self.states, self.jacobian
        return j[:n, :n], j[:n, n:], j[n:, :n], linalg.splu(j[n:, n:])

    def _apply(self, x: Floats) -> Floats:
        a, b, c, network = self._parts
        return a @ x - b @ network.solve(c @ x)

    def fastest(self) -> tuple[Complexes, list[str]]:
        """The modes that limit an explicit step, and whose they are.

        A limiter opens a loop and a fault pins a terminal, so each lone state and each lone unit counts too.
        """
        modes, owners = [], []
        for group, block in zip(self.groups, self.blocks, strict=True):
            alone = block[:, : group.layout.states, : group.layout.states]
            modes.append(np.hstack([np.linalg.eigvals(alone), alone.diagonal(0, 1, 2)]).ravel())
            owners += [name for name in map(group.family.name, group.members) for _ in range(2 * group.layout.states)]
        if self.states < 100:
            coupled = np.linalg.eigvals(self._apply(np.eye(self.states)))
        else:
            coupled = self._search(self._apply, float, 4, 1e-2)[0]
        return np.hstack([*modes, coupled]), owners + ["a loop through the network"] * len(coupled)

    def least_damped(self) -> list[tuple[complex, str]]:
        """Modes in 1/s, from the right of the plane, each with the state that moves most in it.

        Turning all angles together is no mode. A large grid is searched near the imaginary axis and to its right.
        """
        if self.states <= DENSE_STATES:
            values, vectors = np.linalg.eig(self._apply(np.eye(self.states)))
        else:
            found, frequency = [self._near(shift) for shift in (3, 10 + 10j, 60 + 60j)], 0.0
            while frequency < SEARCH_UP_TO_RAD_S:
                found.append(self._near(shift := 0.05 + 1j * frequency))
                frequency += max(0.05, 1.5 * abs(found[-1][0] - shift).max(initial=0))
            values, vectors = (np.hstack(part) for part in zip(*found, strict=True))
        names = [
            f"{state.replace('_', ' ', 1)} of {group.family.name(member)}"
            for group in self.groups
            for member in group.members
            for state in group.program.states
        ]
        _, distinct = np.unique(values.round(4), return_index=True)
        kept = [k for k in distinct[::-1] if values[k].imag >= 0 and abs(values[k]) > 5e-3]
        return [(complex(values[k]), names[np.argmax(abs(vectors[:, k]))]) for k in kept]

    def _near(self, shift: complex) -> tuple[Complexes, Complexes]:
        is_state = np.arange(self.jacobian.shape[0]) < self.states
        factors = _factorised((self.jacobian - sparse.diags_array(complex(shift) * is_state)).tocsc())
        padding = np.zeros(len(is_state) - self.states)
        inverse, vectors = self._search(lambda x: factors.solve(np.append(x, padding))[: self.states], complex, 8, 1e-6)
        return shift + 1 / inverse, vectors

    def _search(self, product: Any, dtype: type, count: int, tolerance: float) -> tuple[Complexes, Complexes]:
        """The largest eigenvalues of an operator, or as many as ARPACK settles in a bounded effort."""
        operator = linalg.LinearOperator((self.states, self.states), product, dtype=dtype)
        first = np.random.default_rng(0).normal(size=self.states)
        try:
            return linalg.eigs(operator, count, v0=first, ncv=5 * count, tol=tolerance, maxiter=10)
        except linalg.ArpackNoConvergence as partial:
            return partial.eigenvalues, partial.eigenvectors


def _factorised(matrix: Any) -> linalg.SuperLU:
    """The pattern is nearly symmetric, and ordering it as such halves the factors."""
    return linalg.splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-3, relax=1, options={"SymmetricMode": True})
