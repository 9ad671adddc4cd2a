"""The contingencies that a study takes when it is given none: a solid fault on each line, cleared by tripping it."""

from itertools import permutations

from dsa.grids.events import BranchTrip, BusFault, Contingency, LineFault
from dsa.grids.grid import Grid

CLEARING_S = 0.1
LOCATIONS = (0.02, 0.5, 0.98)


def line_end_faults(grid: Grid, clearing_s: float = CLEARING_S) -> list[Contingency]:
    """At each end, for screening."""
    return [
        Contingency(_name(grid, line, near, far), (BusFault(near, 0.0, clearing_s), BranchTrip(line, clearing_s)))
        for line in grid.branches.lines.tolist()
        for near, far in permutations(grid.branches.ends[line].tolist())
    ]


def line_faults(grid: Grid) -> list[Contingency]:
    """At the contrastive paper's three places, for operating points."""
    return [
        Contingency(
            f"{_name(grid, line, *grid.branches.ends[line])} at {at:.0%}",
            (LineFault(line, at, 0.0, CLEARING_S), BranchTrip(line, CLEARING_S)),
        )
        for line in grid.branches.lines.tolist()
        for at in LOCATIONS
    ]


def _name(grid: Grid, line: int, near: int, far: int) -> str:
    return f"{grid.buses.number[near]}-{grid.buses.number[far]}:{grid.branches.circuit[line]}"
