"""Users' lists of contingencies and of measured buses."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsa.arrays import Ints
from dsa.grids.events import (
    SOLID_FAULT_X_PU,
    BranchTrip,
    BusFault,
    Contingency,
    Event,
    GeneratorTrip,
    LineFault,
    LoadTrip,
)
from dsa.grids.grid import Grid
from dsa.grids.readers.names import Equipment
from dsa.grids.readers.sheets import TextSheet, read_text_sheets
from dsa.grids.readers.table import Row, read_table, rows_of_frame

COLUMNS = (
    *("name", "fault_bus", "duration_s", "fault_x_pu", "trip_from", "trip_to", "trip_circuit", "trip_generator"),
    *("trip_third", "location", "time_s", "trip_load"),
)
FREE_TEXT = ("note", "notes", "comment", "comments", "remark", "remarks", "description")
OPTIONAL = (*COLUMNS[1:], *FREE_TEXT)
MAX_NAME_LENGTH = 80
MAX_DURATION_S = 10  # longer ones are milliseconds by mistake
MAX_TIME_S = 600


def read_contingencies(path: str | Path, grid: Grid) -> list[Contingency]:
    """In the order in which their names first appear. Rows that share a name are one contingency."""
    return _contingencies(read_table(Path(path), ["name"], OPTIONAL, could_be_data=_could_be_event), grid)


def contingencies_in(table: pd.DataFrame, grid: Grid) -> list[Contingency]:
    """The same, from a table in memory."""
    return _contingencies(rows_of_frame(table, ["name"], OPTIONAL), grid)


def _contingencies(rows: list[Row], grid: Grid) -> list[Contingency]:
    equipment = Equipment(grid)
    spelling: dict[str, str] = {}
    # A fault repeated in each row of its trips counts once. Events are tuples, so their type is part of the key.
    events: dict[str, dict[tuple[type, Event], Event]] = {}
    for row in rows:
        name = _name(row)
        if spelling.setdefault(name.casefold(), name) != name:
            raise row.error(f"the names {name!r} and {spelling[name.casefold()]!r} differ only in letter case")
        events.setdefault(name, {}).update({(type(event), event): event for event in _events(row, equipment)})
    return [Contingency(name, tuple(listed.values())) for name, listed in events.items()]


def read_pmus(path: str | Path, grid: Grid) -> Ints:
    """The positions of the measured buses, in order. The file has a column `bus`, or nothing but bus numbers."""
    filled = [sheet for sheet in read_text_sheets(Path(path)) if sheet.text.strip()]
    if len(filled) == 1 and re.fullmatch(r"[\s,;]*\d[\d\s,;]*", re.sub(r'"(\d*)"', r"\1", filled[0].text)):
        rows = list(_bare_numbers(filled[0]))
    else:
        rows = read_table(Path(path), ["bus"], optional=None, could_be_data=lambda row: row.has_number("bus"))
    return _measured(rows, grid)


def pmus_at(numbers: Iterable[int], grid: Grid) -> Ints:
    """The same, from bus numbers."""
    return _measured(rows_of_frame(pd.DataFrame({"bus": list(numbers)}), ["bus"], ()), grid)


def _measured(rows: list[Row], grid: Grid) -> Ints:
    equipment = Equipment(grid)
    return np.unique([equipment.bus(row, "bus") for row in rows])


def contingency_rows(contingencies: Iterable[Contingency], grid: Grid) -> list[dict[str, Any]]:
    """The rows, in `COLUMNS`, of a list that reads back as these contingencies. Unused cells are None."""
    equipment = Equipment(grid)
    return [
        dict.fromkeys(COLUMNS) | {"name": contingency.name} | cells
        for contingency in contingencies
        for cells in _rows_of(contingency, equipment)
    ]


def list_digest(contingencies: Iterable[Contingency], grid: Grid) -> str:
    """A hash of what a list says, whatever the order of its rows or of the grid's equipment."""
    # Stored models name their list by this hash, so a row that trips no load must not take in that column.
    rows = [
        str([str(cell) for name, cell in row.items() if name != "trip_load" or cell])
        for row in contingency_rows(contingencies, grid)
    ]
    return hashlib.sha256("".join(sorted(rows)).encode()).hexdigest()[:16]


def _could_be_event(row: Row) -> bool:
    return any(map(row.has_number, COLUMNS[1:])) or bool(re.match(r"\d+\s*:", row.cells.get("trip_generator", "")))


def _bare_numbers(sheet: TextSheet) -> Iterator[Row]:
    seen = set()
    for n, line in enumerate(sheet.text.splitlines(), 1):
        for number in re.findall(r"\d+", line):
            if number not in seen:
                seen.add(number)
                yield Row(f"{sheet.place}, row {n}", {"bus": number})


def _name(row: Row) -> str:
    name = " ".join(row.cells.get("name", "").split())
    if not name:
        raise row.error("name is empty; give every row of a contingency its name")
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise row.error(f"name must be at most {MAX_NAME_LENGTH} printable characters")
    if name[0] in "=+-@":
        raise row.error(f"the name {name!r} starts with {name[0]}, which spreadsheets take for a formula")
    return name


def _events(row: Row, equipment: Equipment) -> list[Event]:
    cells = row.cells
    start_s = row.number("time_s", 0, MAX_TIME_S) or 0.0
    duration_s = row.number("duration_s", 0, MAX_DURATION_S)
    end_s = round(start_s + (duration_s or 0), 12)
    branches = []
    if cells.keys() & {"trip_from", "trip_to", "trip_third", "trip_circuit"}:
        third = ["trip_third"] if row.integer("trip_third") else []
        branches = equipment.branches(row, ["trip_from", "trip_to", *third], "trip_circuit")
    events: list[Event] = []
    if cells.keys() & {"fault_bus", "location"}:
        if not duration_s:
            raise row.error("a fault needs a duration_s above zero")
        x_pu = row.number("fault_x_pu", 0, 1e6) or SOLID_FAULT_X_PU
        if "location" in cells:
            events.append(LineFault(*_place_on_line(row, branches, equipment), start_s, end_s, x_pu))
        else:
            events.append(BusFault(equipment.bus(row, "fault_bus"), start_s, end_s, x_pu))
    elif duration_s:
        raise row.error("duration_s is given without a fault; add fault_bus, or use time_s to delay a plain trip")
    events += [BranchTrip(branch, end_s) for branch in branches]
    if "trip_generator" in cells:
        events.append(GeneratorTrip(equipment.generator(row, "trip_generator"), end_s))
    if "trip_load" in cells:
        events.append(LoadTrip(equipment.load(row, "trip_load"), end_s))
    if not events:
        raise row.error(f"{cells['name']!r} has neither a fault nor a trip")
    return events


def _place_on_line(row: Row, branches: list[int], equipment: Equipment) -> tuple[int, float]:
    """The row counts `location` from trip_from, and the event from the branch's own from bus."""
    location, start = row.number("location", 0, 1) or 0.0, row.integer("trip_from")
    if len(branches) != 1 or not equipment.grid.branches.is_line[branches[0]]:
        raise row.error("location needs a line, not a transformer or a switch, in trip_from and trip_to")
    if not equipment.grid.branches.online[branches[0]]:
        raise row.error("the faulted line is out of service")
    if row.integer("fault_bus") not in (None, start):
        raise row.error("location counts from trip_from, so fault_bus must be that bus or empty")
    return branches[0], location if equipment.ends[branches[0]][0] == start else 1 - location


def _rows_of(contingency: Contingency, equipment: Equipment) -> list[dict[str, Any]]:
    """Each fault shares its row with a branch and a generator that trip as it clears; other trips have their own."""
    grid = equipment.grid
    faults = [event for event in contingency.events if isinstance(event, BusFault | LineFault)]
    branch_trips = [event for event in contingency.events if isinstance(event, BranchTrip)]
    generator_trips = [event for event in contingency.events if isinstance(event, GeneratorTrip)]

    def take_branch(trip: BranchTrip) -> dict[str, Any]:
        windings = [BranchTrip(branch, trip.time_s) for branch in equipment.windings.get(trip.branch, [])]
        whole = bool(windings) and all(winding in branch_trips for winding in windings)
        for taken in windings if whole else [trip]:
            branch_trips.remove(taken)
        buses = [equipment.ends[winding.branch][0] for winding in windings] if whole else equipment.ends[trip.branch]
        ends = dict(zip(("trip_from", "trip_to", "trip_third"), buses, strict=False))
        return ends | {"trip_circuit": str(grid.branches.circuit[trip.branch])}

    def take_generator(trip: GeneratorTrip) -> dict[str, Any]:
        generator_trips.remove(trip)
        return {"trip_generator": grid.generator_names[trip.generator]}

    rows = []
    for fault in faults:
        row = {"time_s": fault.start_s, "duration_s": round(fault.end_s - fault.start_s, 12), "fault_x_pu": fault.x_pu}
        clearing = [trip for trip in branch_trips if trip.time_s == fault.end_s]
        if isinstance(fault, LineFault):
            own = BranchTrip(fault.branch, fault.end_s)
            branch_trips += [] if own in branch_trips else [own]
            row |= take_branch(own) | {"fault_bus": equipment.ends[fault.branch][0], "location": fault.location}
        else:
            row |= {"fault_bus": int(grid.buses.number[fault.bus])} | (take_branch(clearing[0]) if clearing else {})
        unit = next((trip for trip in generator_trips if trip.time_s == fault.end_s), None)
        rows.append(row | (take_generator(unit) if unit else {}))
    while branch_trips:
        rows.append({"time_s": branch_trips[0].time_s} | take_branch(branch_trips[0]))
    while generator_trips:
        rows.append({"time_s": generator_trips[0].time_s} | take_generator(generator_trips[0]))
    load_trips = (event for event in contingency.events if isinstance(event, LoadTrip))
    return rows + [{"time_s": trip.time_s, "trip_load": int(grid.buses.number[trip.bus])} for trip in load_trips]
