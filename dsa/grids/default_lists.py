"""The contingencies that a study takes when it is given none: a solid fault on each line, cleared by tripping it."""

from collections.abc import Iterator

from dsa.grids.events import BranchTrip, BusFault, Contingency, LineFault
from dsa.grids.grid import Grid

CLEARING_S = 0.1
LOCATIONS = (0.02, 0.5, 0.98)


def line_end_faults(grid: Grid, clearing_s: float = CLEARING_S) -> list[Contingency]:
    """At each end, for screening."""
    return [
        Contingency(_name(grid, line, near, far), (BusFault(near, 0.0, clearing_s), BranchTrip(line, clearing_s)))
        for line, start, end in _lines(grid)
        for near, far in ((start, end), (end, start))
    ]


def line_faults(grid: Grid) -> list[Contingency]:
    """At the contrastive paper's three places, for operating points."""
    return [
        Contingency(
            f"{_name(grid, line, start, end)} at {at:.0%}",
            (LineFault(line, at, 0.0, CLEARING_S), BranchTrip(line, CLEARING_S)),
        )
        for line, start, end in _lines(grid)
        for at in LOCATIONS
    ]


def _lines(grid: Grid) -> Iterator[tuple[int, int, int]]:
    branches, lines = grid.branches, grid.branches.lines
    return zip(lines.tolist(), branches.from_bus[lines].tolist(), branches.to_bus[lines].tolist(), strict=True)


def _name(grid: Grid, line: int, near: int, far: int) -> str:
    return f"{grid.buses.number[near]}-{grid.buses.number[far]}:{grid.branches.circuit[line]}"
