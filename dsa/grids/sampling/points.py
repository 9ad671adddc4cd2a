"""Drawing operating points around a grid's base case."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dsa.arrays import Complexes, Flags, Floats, Ints
from dsa.errors import InputError
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.islands import label_islands
from dsa.grids.mix import AnyMix
from dsa.grids.powerflow.newton import share_by_headroom
from dsa.grids.powerflow.solve import DivergenceError, PowerFlow

MAX_DRAWS = 200
# A bus that is near or past a voltage bound in the base case may still move this far.
VOLTAGE_LEEWAY_PU = 0.05
# Units are taken off only while this share of the load stays in reserve.
RESERVE_SHARE = 0.03


class Kept(NamedTuple):
    """Equipment that must stay as it is in the base case, because a contingency names it."""

    generators: set[int]
    branches: set[int]


class PointSampler:
    def __init__(self, grid: Grid, mix: AnyMix) -> None:
        self.grid, self.mix = grid, mix
        self._flow = flow = PowerFlow(grid)
        self.base = flow.base
        self._p = flow.base.generation.real.copy()
        # A unit that the base case runs outside its limits may stay there, and goes no further out.
        flow.units = flow.units._replace(
            p_min=np.minimum(flow.units.p_min, self._p), p_max=np.maximum(flow.units.p_max, self._p)
        )
        self._islands = flow.island.max() + 1
        self._losses = self._by_island(flow.units.island, self._p) - self._by_island(flow.island, self.base.load.real)
        magnitude = abs(self.base.voltage)
        self._v_min = np.minimum(mix.voltage_pu[0], magnitude - VOLTAGE_LEEWAY_PU)
        self._v_max = np.maximum(mix.voltage_pu[1], magnitude + VOLTAGE_LEEWAY_PU)
        units = grid.generators
        is_fixed = (units.p_min == units.p_max) & (units.q_min == units.q_max)  # such as the ends of a DC line
        self._stoppable = np.flatnonzero(units.online & ~flow.is_swing_unit & ~is_fixed)
        self._lines = grid.branches.lines

    def draw(self, rng: np.random.Generator, kept: Kept) -> OperatingPoint:
        """A solved point. A draw that cannot be balanced or solved, or has voltages out of bounds, is made again."""
        return self._first_solved(lambda _: self._try(rng, kept))

    def _first_solved(self, attempt: Callable[[int], OperatingPoint | None]) -> OperatingPoint:
        for tries in range(MAX_DRAWS):
            if point := attempt(tries):
                return point
        raise InputError(
            f"{self.grid.name}: none of {MAX_DRAWS} operating points drawn from the mix could be solved within the "
            "units' limits and the voltage bounds. Narrow the mix's load_scale, or check the units' Pmin and Pmax."
        )

    def _try(self, rng: np.random.Generator, kept: Kept) -> OperatingPoint | None:
        return self._solved(rng, kept, *self._dispatch(rng, kept))

    def _dispatch(self, rng: np.random.Generator, kept: Kept) -> tuple[Complexes, Floats, Floats, Flags]:
        """The loads, each island's demand, the units' outputs before they are balanced, and which of them run."""
        mix, units = self.mix, self._flow.units
        scale = rng.uniform(*mix.load_scale)
        load = self.base.load * rng.uniform(1 - mix.load_spread, 1 + mix.load_spread, len(self.base.load))
        load *= scale * gross_load(self.base.load) / gross_load(load)
        demand = self._demand(load, scale)
        online = self._commit_units(rng, demand, kept)
        p = self._p * rng.uniform(1 - mix.dispatch_spread, 1 + mix.dispatch_spread, len(online))
        p = np.minimum(np.maximum(p, units.p_min), units.p_max) * online
        return load, demand, p, online

    def _balance(self, demand: Floats, p: Floats, online: Flags) -> bool:
        """Changes `p` to meet the demand. False if the units' limits do not allow that."""
        units = self._flow.units
        return bool(share_by_headroom(units, online, p, demand - self._by_island(units.island, p)))

    def _solved(
        self, rng: np.random.Generator, kept: Kept, load: Complexes, demand: Floats, p: Floats, online: Flags
    ) -> OperatingPoint | None:
        """Balance the dispatch, take lines out and solve. None if that fails, or leaves a voltage out of bounds."""
        if not self._balance(demand, p, online):
            return None
        try:
            point = self._flow.solve(load, p, online, self._open_lines(rng, kept))
        except DivergenceError:
            return None
        magnitude = abs(point.voltage)
        return point if ((magnitude >= self._v_min) & (magnitude <= self._v_max)).all() else None

    def _commit_units(self, rng: np.random.Generator, demand: Floats, kept: Kept) -> Flags:
        units, online = self._flow.units, self.grid.generators.online.copy()
        spare = self._by_island(units.island, units.p_max * online) - demand * (1 + RESERVE_SHARE)
        for unit in _pick(rng, self._stoppable, rng.binomial(len(self._stoppable), self.mix.units_off_share)):
            if unit not in kept.generators and units.p_max[unit] <= spare[units.island[unit]]:
                online[unit] = False
                spare[units.island[unit]] -= units.p_max[unit]
        return online

    def _open_lines(self, rng: np.random.Generator, kept: Kept) -> Flags:
        branches, online = self.grid.branches, self.grid.branches.online.copy()
        count = rng.binomial(len(self._lines), self.mix.lines_out_share)
        if count > self.mix.max_lines_out:
            count = int(rng.integers(self.mix.max_lines_out + 1))
        for line in _pick(rng, self._lines, count):
            if line not in kept.branches:
                online[line] = False
                online[line] = label_islands(branches.ends, online, np.empty_like(self._flow.island)) > self._islands
        return online

    def _demand(self, load: Complexes, scale: float) -> Floats:
        return self._by_island(self._flow.island, load.real) + self._losses * scale**2

    def _by_island(self, island: Ints, values: Floats) -> Floats:
        return np.bincount(island, values, self._islands)


def gross_load(load: Floats) -> float:
    """Total load, with negative loads counted by their size so that they cannot cancel it. Never zero."""
    return float(np.abs(load.real).sum()) or 1.0


def _pick(rng: np.random.Generator, items: Ints, count: int) -> list[int]:
    return rng.choice(items, count, replace=False).tolist() if count else []
