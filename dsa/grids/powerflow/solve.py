"""AC power flow with reactive limits, remote voltage control and any number of islands.

Taps and switched shunts stay as stored. Swing buses hold their stored angle and have no reactive limits.
"""

import numpy as np
from scipy import sparse

from dsa.arrays import Complexes, Flags, Floats, Ints
from dsa.errors import InputError
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.islands import islands_of
from dsa.grids.powerflow.newton import Given, State, Units, iterate
from dsa.grids.powerflow.sparse import plan_elimination

# Reactive power per unit of voltage error at a regulated bus. Steeper would let rounding into the mismatch.
REGULATOR_GAIN = 1e7
# Files round their values, so a unit this close to a limit is taken to be on it.
AT_LIMIT_PU = 1e-4
# The equations also have roots at collapsed voltages, where no grid can run.
COLLAPSED_PU = 0.4


class DivergenceError(InputError):
    """A power flow has no usable solution."""


def admittance_matrix(grid: Grid, branch_online: Flags | None = None) -> sparse.csc_array:
    """The bus admittance matrix of branches and shunts, without loads."""
    online = grid.branches.online if branch_online is None else branch_online
    rows, columns = (index[online].ravel() for index in _branch_entries(grid))
    size = len(grid.buses.number)
    matrix = sparse.coo_array((grid.branches.admittance[online].ravel(), (rows, columns)), shape=(size, size))
    return (matrix + sparse.diags_array(grid.buses.shunt)).tocsc()


def find_islands(grid: Grid, branch_online: Flags) -> Ints:
    """Each bus's island, numbered from 0."""
    return islands_of(len(grid.buses.number), grid.branches.ends[branch_online])


def solve_base(grid: Grid) -> OperatingPoint:
    """The case as its file gives it. Units on one bus keep the file's split, and share any change by rating."""
    return PowerFlow(grid).base


class PowerFlow:
    """A grid prepared for many power flows. Each starts from the base solution, so none depends on another."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        buses, generators = grid.buses, grid.generators
        self.island = find_islands(grid, grid.branches.online)
        _require_swing_units(grid, self.island)
        self.is_swing_unit = generators.online & buses.is_swing[generators.bus]
        self._swing_island = np.where(buses.is_swing, self.island, -1)

        regulated = self._regulated_buses()
        self._pattern = plan_elimination(
            len(buses.number), np.r_[grid.branches.from_bus, generators.bus], np.r_[grid.branches.to_bus, regulated]
        )
        self._branch_slots = self._pattern.slots(*_branch_entries(grid))
        self._admittance = np.zeros(len(self._pattern.column), complex)
        self._admittance[self._pattern.diagonal] = buses.shunt
        self._switch(self._admittance, grid.branches.online, 1)
        self.units = self._describe_units(regulated)
        self._swing_share = _shares(generators.bus, generators.rating_mva * self.is_swing_unit)

        stored = buses.load, generators.power.real, generators.online, grid.branches.online
        try:
            self._start = self._start_from(buses.voltage)
            self.base, self._start = self._run(*stored)
        except DivergenceError:  # stored voltages mislead where a bus was added after the case was solved
            flat = np.ones(self.island.max() + 1, complex)
            flat[self.island[buses.is_swing]] = np.exp(1j * np.angle(buses.voltage[buses.is_swing]))
            self._start = self._start_from(np.where(buses.is_swing, buses.voltage, flat[self.island]))
            self.base, self._start = self._run(*stored)

    def solve(self, load: Complexes, p: Floats, generator_online: Flags, branch_online: Flags) -> OperatingPoint:
        """Solve for other loads, dispatch and outages. What `p` leaves unbalanced is shared by headroom.

        The outages must leave every island whole and its swing units on.
        """
        return self._run(load, p, generator_online, branch_online, from_solved=True)[0]

    def solve_as_given(self, load: Complexes, p: Floats, online: Flags, branch_online: Flags) -> OperatingPoint:
        """The same, but only the swing units depart from `p`."""
        return self._run(load, p, online, branch_online)[0]

    def _run(
        self, load: Complexes, p: Floats, online: Flags, branch_online: Flags, from_solved: bool = False
    ) -> tuple[OperatingPoint, State]:
        admittance = self._admittance.copy()
        self._switch(admittance, self.grid.branches.online & ~branch_online, -1)
        p, load = p.astype(float), load.astype(complex)
        state = q, _, magnitude, angle = State(*(array.copy() for array in self._start))
        given = Given(self._swing_island, load, online.copy(), p)
        converged, worst_bus, mismatch = iterate(self._pattern, admittance, self.units, given, state, from_solved)
        if not converged or magnitude.min() < COLLAPSED_PU:
            bus = magnitude.argmin() if converged else worst_bus
            cause = f"the voltage collapses to {magnitude[bus]:.2f} pu" if converged else "the mismatch is largest"
            raise DivergenceError(
                f"{self.grid.name}: the power flow diverges; {cause} at bus {self.grid.buses.number[bus]}. "
                "Check the loads, impedances and reactive limits near it."
            )
        p += self._swing_share * mismatch[self.units.bus, 0]
        generation = np.where(online, p + 1j * q, 0)
        return OperatingPoint(magnitude * np.exp(1j * angle), load, generation, online, branch_online), state

    def _switch(self, admittance: Complexes, branches: Flags, sign: int) -> None:
        chosen = np.flatnonzero(branches)
        np.add.at(admittance, self._branch_slots[chosen], sign * self.grid.branches.admittance[chosen])

    def _regulated_buses(self) -> Ints:
        """Swing units, and units whose remote bus lies in another island, hold their own bus."""
        bus, remote = self.grid.generators.bus, self.grid.generators.regulated_bus
        local = self.is_swing_unit | (self.island[remote] != self.island[bus]) | self.grid.buses.is_swing[remote]
        return np.where(local, bus, remote).astype(np.int64)

    def _describe_units(self, regulated: Ints) -> Units:
        generators = self.grid.generators
        q_min = np.where(self.is_swing_unit, -np.inf, generators.q_min)
        q_max = np.where(self.is_swing_unit, np.inf, generators.q_max)
        share = _shares(regulated, generators.rating_mva * (generators.online & (q_min < q_max)))
        # Units that disagree on a bus's set point would only trade reactive power, so they meet at the mean.
        v_set = np.bincount(regulated, share * generators.v_set)[regulated]
        bus = generators.bus.astype(np.int64)
        p_min, p_max = generators.p_min.astype(float), generators.p_max.astype(float)
        slots = self._pattern.slots(bus, regulated)
        return Units(bus, self.island[bus], regulated, v_set, REGULATOR_GAIN * share, q_min, q_max, p_min, p_max, slots)

    def _start_from(self, voltage: Complexes) -> State:
        """As near to these voltages and the stored reactive powers as the set points allow."""
        units = self.units
        magnitude = np.where(abs(voltage) > COLLAPSED_PU, abs(voltage), 1.0)
        q = np.clip(self.grid.generators.power.imag, units.q_min, units.q_max)
        error = units.v_set - magnitude[units.regulated_bus]
        high = (units.gain == 0) | ((q > units.q_max - AT_LIMIT_PU) & (error > AT_LIMIT_PU))
        low = (q < units.q_min + AT_LIMIT_PU) & (error < -AT_LIMIT_PU)
        at_limit = np.where(high, 1, np.where(low, -1, 0))
        magnitude[units.regulated_bus[at_limit == 0]] = units.v_set[at_limit == 0]
        return State(q, at_limit, magnitude, np.angle(voltage))


def _branch_entries(grid: Grid) -> tuple[Ints, Ints]:
    """The row and column of each entry of `Branches.admittance`."""
    rows, columns = np.broadcast_arrays(grid.branches.ends[:, :, None], grid.branches.ends[:, None, :])
    return rows, columns


def _shares(group: Ints, weight: Floats) -> Floats:
    """Each weight as a part of its group's total."""
    return np.divide(weight, np.bincount(group, weight)[group], out=np.zeros(len(weight)), where=weight > 0)


def _require_swing_units(grid: Grid, island: Ints) -> None:
    buses, generators = grid.buses, grid.generators
    if len(idle := np.setdiff1d(np.flatnonzero(buses.is_swing), generators.bus[generators.online])):
        raise InputError(
            f"{grid.name}: swing bus {buses.number[idle[0]]} has no generator in service. "
            "Give it one, or make a generator's bus the swing bus."
        )
    if len(adrift := np.setdiff1d(island, island[buses.is_swing])):
        members = buses.number[island == adrift[0]]
        raise InputError(
            f"{grid.name}: the island of {len(members)} buses that holds bus {members.max()} has no swing bus. "
            "Give it one, or take its buses out of service."
        )
