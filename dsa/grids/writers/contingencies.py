"""Contingencies as a list that goes with a written RAW file. It names only what that file numbers."""

import csv
import io
from collections.abc import Iterable

import numpy as np

from dsa.errors import InputError
from dsa.grids.events import BranchTrip, Contingency, Event, GeneratorTrip
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.lists import COLUMNS, contingency_rows

BUS_COLUMNS = ("fault_bus", "trip_from", "trip_to", "trip_third", "trip_load")


def list_content(contingencies: Iterable[Contingency], grid: Grid, point: OperatingPoint) -> bytes:
    listed = [Contingency(name, _as_filed(events, grid, point)) for name, events in contingencies]
    text = io.StringIO()
    table = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    table.writeheader()
    for row in contingency_rows(listed, grid):
        if any((row[column] or 0) < 0 for column in BUS_COLUMNS):
            raise InputError(f"{grid.name}: a contingency strikes inside a transformer, which a RAW file cannot name")
        table.writerow(row)
    return text.getvalue().encode()


def _as_filed(events: Iterable[Event], grid: Grid, point: OperatingPoint) -> tuple[Event, ...]:
    """A step-up transformer in a unit's own record trips as that unit, and any other trips with all its windings."""
    filed: list[Event] = []
    for event in events:
        if isinstance(event, BranchTrip) and grid.buses.number[inner := grid.branches.to_bus[event.branch]] < 0:
            if len(units := np.flatnonzero(grid.generators.bus == inner)):
                filed += [GeneratorTrip(int(unit), event.time_s) for unit in units if point.generator_online[unit]]
            else:
                filed += [BranchTrip(int(leg), event.time_s) for leg in np.flatnonzero(grid.branches.to_bus == inner)]
        else:
            filed.append(event)
    return tuple({(type(event), event): event for event in filed}.values())  # as tuples, two kinds can be equal
