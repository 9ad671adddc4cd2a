"""Describing cases in the columns of a dataset, under the names that users know."""

from collections.abc import Sequence
from math import nan
from typing import Any, cast

import numpy as np

from dsa.arrays import Flags, Ints
from dsa.grids.events import Case, Contingency, LineFault
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.lists import COLUMNS as LIST_COLUMNS
from dsa.grids.lists import contingency_rows
from dsa.grids.sampling.points import gross_load
from dsa.grids.seasons import branch_names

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
    "grid": object,  # the name of the seasonal case
    "load_scale": float,
    "units_off": object,  # `BUS:ID` of those that run in the base case, with spaces between
    "lines_out": object,  # `FROM-TO:CIRCUIT`, likewise
}


class ScenarioTable:
    """A contingency of many events is shown by its first row in the list; its name leads to the rest."""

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
        for name in ("fault_bus", "trip_from", "trip_to", "trip_third"):
            columns[name] = np.ma.MaskedArray(columns[name], columns[name] == NO_BUS)
        return columns


class _Describer:
    def __init__(self, grid: Grid, listed: Sequence[Contingency]) -> None:
        self._grid = grid
        self._ends = grid.buses.number[grid.branches.ends].tolist()
        self._circuits = grid.branches.circuit.tolist()
        self._branch_names = branch_names(grid)
        self._load = gross_load(grid.buses.load)
        rows = contingency_rows([Contingency(str(k), events) for k, (_, events) in enumerate(listed)], grid)
        first_row = {int(row["name"]): row for row in reversed(rows)}
        self._listed = {contingency: _cells(first_row.get(k, {})) for k, contingency in enumerate(listed)}

    def contingency(self, contingency: Contingency) -> tuple[Any, ...]:
        if self._listed:
            return contingency.name, *self._listed[contingency]
        fault = cast(LineFault, contingency.events[0])  # the mix draws nothing else
        (start, end), circuit = self._ends[fault.branch], self._circuits[fault.branch]
        return contingency.name, start, fault.end_s, fault.x_pu, fault.location, start, end, NO_BUS, circuit, ""

    def point(self, point: OperatingPoint) -> tuple[Any, ...]:
        grid = self._grid
        units_off = _join(grid.generator_names, grid.generators.online & ~point.generator_online)
        lines_out = _join(self._branch_names, grid.branches.online & ~point.branch_online)
        return grid.name, gross_load(point.load) / self._load, units_off, lines_out


def _join(names: list[str], chosen: Flags) -> str:
    return " ".join([names[k] for k in np.flatnonzero(chosen)])


def _cells(row: dict[str, Any]) -> tuple[Any, ...]:
    """A row of the list, without its name, in the order of COLUMNS."""
    blank: dict[type, Any] = {np.int64: NO_BUS, float: nan, object: ""}
    shown = [(row.get(name), kind) for name, kind in COLUMNS.items() if name in LIST_COLUMNS and name != "name"]
    return tuple(blank[kind] if cell is None else cell for cell, kind in shown)
