"""Matching the equipment of several cases of one grid, which may list it in another order or leave some of it out."""

from collections.abc import Sequence

import numpy as np

from dsa.arrays import Ints
from dsa.errors import InputError
from dsa.grids.events import Contingency, Event, LineFault
from dsa.grids.grid import Grid

# Seasons differ in which equipment is energised, but not by more than this.
MIN_COMMON_SHARE = 0.8


def bus_names(grid: Grid) -> list[str]:
    """Each bus's number. An inner bus, whose number depends on the file's order, goes by its name in brackets."""
    buses = zip(grid.buses.number.tolist(), grid.buses.name, strict=True)
    return [str(number) if number >= 0 else f"({name})" for number, name in buses]


def branch_names(grid: Grid) -> list[str]:
    """`FROM-TO:CIRCUIT` of each branch, with the lower bus number first."""
    branches, ends, names = grid.branches, grid.branches.ends.T, bus_names(grid)
    low, high = np.take_along_axis(ends, grid.buses.number[ends].argsort(axis=0), axis=0).tolist()
    return [f"{names[a]}-{names[b]}:{circuit}" for a, b, circuit in zip(low, high, branches.circuit, strict=True)]


NAMES = {"bus": bus_names, "branch": branch_names, "generator": lambda grid: grid.generator_names}


def require_buses(grid: Grid, positions: Ints) -> None:
    if len(unknown := np.setdiff1d(positions, np.arange(len(grid.buses.number)))):
        raise InputError(f"{grid.name} has no bus at position {unknown[0]}")


def require_one_grid(grids: Sequence[Grid]) -> None:
    """Refuse cases that are not of the first one's grid."""
    first = grids[0]
    for other in grids[1:]:
        refusal = f"{other.name} is not a case of the same grid as {first.name}"
        if (other.frequency_hz, other.base_mva) != (first.frequency_hz, first.base_mva):
            raise InputError(f"{refusal}: their frequency or system base differs.")
        for kind in ("bus", "branch"):
            a, b = set(NAMES[kind](first)), set(NAMES[kind](other))
            if len(a & b) < MIN_COMMON_SHARE * max(len(a), len(b)):
                raise InputError(f"{refusal}: only {len(a & b)} of {len(a | b)} {kind}es are in both.")


class Translation:
    """Turns positions in one case into positions in another."""

    def __init__(self, source: Grid, target: Grid) -> None:
        self._source, self._target = source, target
        self._names = {kind: names(source) for kind, names in NAMES.items()}
        self._positions = {(kind, name): k for kind, names in NAMES.items() for k, name in enumerate(names(target))}
        self._target_buses = bus_names(target)

    def buses(self, buses: Ints) -> Ints:
        return np.array([self._find("bus", bus, "the PMU list") for bus in buses], np.int64)

    def contingency(self, contingency: Contingency) -> Contingency:
        user = f"contingency {contingency.name}"
        return Contingency(contingency.name, tuple(self._event(event, user) for event in contingency.events))

    def _event(self, event: Event, user: str) -> Event:
        kind = event._fields[0]  # every event begins with its bus, branch or generator
        position = self._find(kind, event[0], user)
        if isinstance(event, LineFault):
            was = self._names["bus"][self._source.branches.from_bus[event.branch]]
            if was != self._target_buses[self._target.branches.from_bus[position]]:
                event = event._replace(location=1 - event.location)
        return event._replace(**{kind: position})

    def _find(self, kind: str, position: int, user: str) -> int:
        name = self._names[kind][position]
        if (kind, name) not in self._positions:
            raise InputError(f"{self._target.name}: {user} names {kind} {name}, which this case does not have.")
        return self._positions[kind, name]
