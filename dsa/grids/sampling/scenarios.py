"""Describing cases in the columns of a dataset, under the names that users know."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from dsa.arrays import Flags, Ints
from dsa.grids.events import (
    SOLID_FAULT_X_PU,
    BranchTrip,
    BusFault,
    Case,
    Contingency,
    Event,
    GeneratorTrip,
    LineFault,
    LoadTrip,
)
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.lists import COLUMNS as LIST_COLUMNS
from dsa.grids.lists import contingency_rows
from dsa.grids.sampling.points import gross_load
from dsa.grids.seasons import branch_names, bus_names

NO_BUS = 0  # no bus has this number
# The contingency list's come first. Where unused, bus numbers are masked, numbers NaN and texts empty.
COLUMNS: dict[str, type] = {
    "name": object,
    "fault_bus": np.int64,
    "duration_s": float,
    "fault_x_pu": float,
    "location": float,  # along the line, from `fault_bus`
    "trip_from": np.int64,
    "trip_to": np.int64,
    "trip_third": np.int64,
    "trip_circuit": object,
    "trip_generator": object,
    "trip_load": np.int64,
    "events": object,  # all of them in words, with semicolons between
    "grid": object,  # the name of the seasonal case
    "load_scale": float,
    "units_off": object,  # `BUS:ID` of those that run in the base case, with spaces between
    "lines_out": object,  # `FROM-TO:CIRCUIT`, likewise
}
_BLANKS: dict[type, Any] = {np.int64: NO_BUS, float: nan, object: ""}
_BLANK_ROW = {name: _BLANKS[kind] for name, kind in COLUMNS.items() if name in LIST_COLUMNS[1:]}


class ScenarioTable:
    """A contingency of many events is shown by its first row as a list would have it, and whole in `events`."""

    def __init__(self, grids: Sequence[Grid], lists: Sequence[Sequence[Contingency]]) -> None:
        self._describers = [_Describer(grid, listed) for grid, listed in zip(grids, lists, strict=True)]

    def columns(self, grid: Ints, cases: Sequence[Case]) -> dict[str, Any]:
        """One NumPy array per name in COLUMNS, each fit for `pyarrow.array`."""
        rows, points = [], {}
        for position, (point, contingency) in zip(grid.tolist(), cases, strict=True):
            describer = self._describers[position]
            if point not in points:
                points[point] = describer.point(point)
            rows.append(describer.contingency(contingency) + points[point])
        table = np.array(rows, object).reshape(len(rows), len(COLUMNS))
        columns: dict[str, Any] = {name: table[:, k].astype(kind) for k, (name, kind) in enumerate(COLUMNS.items())}
        for name in ("fault_bus", "trip_from", "trip_to", "trip_third", "trip_load"):
            columns[name] = np.ma.MaskedArray(columns[name], columns[name] == NO_BUS)
        return columns


class _Describer:
    def __init__(self, grid: Grid, listed: Sequence[Contingency]) -> None:
        self._grid = grid
        self._numbers = grid.buses.number.clip(NO_BUS).tolist()  # an inner bus has none that users know
        self._ends = grid.branches.ends.tolist()
        self._bus_names = bus_names(grid)
        self._circuits = grid.branches.circuit.tolist()
        self._branch_names = branch_names(grid)
        self._load = gross_load(grid.buses.load)
        rows = contingency_rows([Contingency(str(k), events) for k, (_, events) in enumerate(listed)], grid)
        first_row = {int(row["name"]): row for row in reversed(rows)}
        self._listed = {c: (*_cells(first_row.get(k, {})), self._in_words(c.events)) for k, c in enumerate(listed)}

    def contingency(self, contingency: Contingency) -> tuple[Any, ...]:
        if self._listed:
            return contingency.name, *self._listed[contingency]
        return contingency.name, *_cells(self._first_row(contingency.events)), self._in_words(contingency.events)

    def _first_row(self, events: Sequence[Event]) -> dict[str, Any]:
        """Of sampled events, which begin with their fault. Equipment that a list cannot name is among them."""
        row: dict[str, Any] = {}
        for event in reversed(events):
            match event:
                case GeneratorTrip():
                    row["trip_generator"] = self._grid.generator_names[event.generator]
                case LoadTrip():
                    row["trip_load"] = self._numbers[event.bus]
                case BusFault():
                    row |= {"fault_bus": self._numbers[event.bus], "duration_s": event.end_s, "fault_x_pu": event.x_pu}
                case _:
                    start, end = (self._numbers[bus] for bus in self._ends[event.branch])
                    row |= {"trip_from": start, "trip_to": end, "trip_circuit": self._circuits[event.branch]}
                    if isinstance(event, LineFault):
                        row |= {"fault_bus": start, "duration_s": event.end_s, "fault_x_pu": event.x_pu}
                        row["location"] = event.location
        return row

    def _in_words(self, events: Sequence[Event]) -> str:
        return "; ".join(map(self._event_in_words, events))

    def _event_in_words(self, event: Event) -> str:
        match event:
            case BranchTrip():
                return f"trip {self._branch_names[event.branch]} at {event.time_s:.4g} s"
            case GeneratorTrip():
                return f"trip unit {self._grid.generator_names[event.generator]} at {event.time_s:.4g} s"
            case LoadTrip():
                return f"trip load {self._bus_names[event.bus]} at {event.time_s:.4g} s"
            case BusFault():
                place = f"at bus {self._bus_names[event.bus]}"
            case LineFault():
                start = self._bus_names[self._ends[event.branch][0]]
                place = f"on {self._branch_names[event.branch]} at {event.location:.1%} from bus {start}"
        through = "" if event.x_pu == SOLID_FAULT_X_PU else f" through {event.x_pu:.4g} pu"
        return f"fault {place}{through}, {event.start_s:.4g} to {event.end_s:.4g} s"

    def point(self, point: OperatingPoint) -> tuple[Any, ...]:
        grid = self._grid
        units_off = _join(grid.generator_names, grid.generators.online & ~point.generator_online)
        lines_out = _join(self._branch_names, grid.branches.online & ~point.branch_online)
        return grid.name, gross_load(point.load) / self._load, units_off, lines_out


def _join(names: list[str], chosen: Flags) -> str:
    return " ".join([names[k] for k in np.flatnonzero(chosen)])


def _cells(row: dict[str, Any]) -> tuple[Any, ...]:
    """A row of the list, without its name, in the order of COLUMNS."""
    return tuple([blank if row.get(name) is None else row[name] for name, blank in _BLANK_ROW.items()])
