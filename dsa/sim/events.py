"""Contingencies as a table of events, and the rules that they must keep to."""

from collections.abc import Sequence
from enum import IntEnum
from operator import index

import numpy as np

from dsa.arrays import Flags, Floats, Ints
from dsa.errors import InputError
from dsa.grids.events import BranchTrip, BusFault, Case, Contingency, Event, GeneratorTrip, LineFault, LoadTrip
from dsa.grids.grid import Grid
from dsa.grids.powerflow.solve import find_islands
from dsa.grids.seasons import branch_names
from dsa.sim.settings import SimulationSettings

INSTANT_S = 1e-9  # times closer than this are the same time
ROOM_S = 2.0  # the least that a run must go on after its last event


class Kind(IntEnum):
    BUS_FAULT = 0
    LINE_FAULT = 1
    BRANCH_TRIP = 2
    GENERATOR_TRIP = 3
    LOAD_TRIP = 4


# A trip ends when it starts. `at` is the position of the bus, branch or generator.
EVENT = np.dtype([("kind", "i8"), ("at", "i8"), ("start_s", "f8"), ("end_s", "f8"), ("x_pu", "f8"), ("location", "f8")])


class EventTable:
    """The events of several contingencies, one after another. Those that make no sense on the grid are refused."""

    def __init__(self, contingencies: Sequence[Contingency], grid: Grid) -> None:
        self.contingencies = contingencies
        counts = np.array([len(contingency.events) for contingency in contingencies], int)
        self.first: Ints = np.append(0, counts.cumsum())  # each contingency's first row
        self.owner: Ints = np.repeat(np.arange(len(counts)), counts)  # each row's contingency
        self.rows = np.array([_row(event) for contingency in contingencies for event in contingency.events], EVENT)
        self._require_sense(grid)
        self.last_s: Floats = np.zeros(len(counts))
        np.maximum.at(self.last_s, self.owner, self.rows["end_s"])

    def require_room(self, settings: SimulationSettings) -> None:
        if len(self.last_s):
            latest = int(self.last_s.argmax())
            require_room(self.contingencies[latest].name, self.last_s[latest], settings)

    def _require_sense(self, grid: Grid) -> None:
        kind, at, start_s, end_s, x_pu, location = (self.rows[name] for name in EVENT.names or ())
        buses, branches, units = len(grid.buses.number), len(grid.branches.online), len(grid.generators.online)
        count = np.array([buses, branches, branches, units, buses])[kind]
        rules = {
            f"names equipment that {grid.name} does not have": (at >= 0) & (at < count),
            "must start at 0 s or later, and end no sooner": (start_s >= 0) & (end_s >= start_s),
            "needs a reactance that is not negative": x_pu >= 0,
            "must lie from 0 to 1 along its line": (location >= 0) & (location <= 1),
        }
        for rule, kept in rules.items():
            if not kept.all():
                row = kept.argmin()
                name, events = self.contingencies[self.owner[row]]
                raise InputError(f"{name}: {events[row - self.first[self.owner[row]]]} {rule}")


def leaves_room(last_event_s: Floats | float, settings: SimulationSettings) -> Flags:
    return np.less_equal(last_event_s + ROOM_S, settings.longest_s + INSTANT_S)


def require_room(name: str, last_event_s: float, settings: SimulationSettings) -> None:
    if not leaves_room(last_event_s, settings):
        raise InputError(
            f"{name} has an event as late as {last_event_s:g} s, so a run of {settings.longest_s:g} s could end "
            f"before its effect shows. Give a duration of {last_event_s + ROOM_S:g} s or more."
        )


def unsupported(grid: Grid, cases: Sequence[Case], events: EventTable) -> dict[int, str]:
    """The cases that neither engine can run as they are meant, by position, and why. They get no label."""
    return _monitors_of_open_branches(grid, cases) | _faults_on_idle_lines(grid, cases, events)


def _faults_on_idle_lines(grid: Grid, cases: Sequence[Case], events: EventTable) -> dict[int, str]:
    on_line = events.rows["kind"] == Kind.LINE_FAULT
    faults = zip(events.owner[on_line].tolist(), events.rows["at"][on_line].tolist(), strict=True)
    idle = {case: line for case, line in faults if not cases[case].point.branch_online[line]}
    names = branch_names(grid) if idle else []
    return {case: f"the faulted line {names[line]} is out of service" for case, line in idle.items()}


def _monitors_of_open_branches(grid: Grid, cases: Sequence[Case]) -> dict[int, str]:
    """A plant controller works out its branch's flow from the end voltages, so it would see a flow in an open branch.

    That is harmless only where the plant is cut off with it.
    """
    monitors = [device for device in grid.devices if "line" in device.links]
    found = {}
    for k, (point, contingency) in enumerate(cases if monitors else ()):
        online = point.branch_online.copy()
        online[[event.branch for event in contingency.events if isinstance(event, BranchTrip)]] = False
        for device in monitors:
            if not online[device.links["line"]] and point.generator_online[device.generator]:
                island = find_islands(grid, online)
                if island[grid.generators.bus[device.generator]] == np.bincount(island).argmax():
                    unit = grid.generator_names[device.generator]
                    found[k] = f"{device.model} of unit {unit} monitors a branch that is open while the plant runs on"
    return found


def _row(event: Event) -> tuple[int, int, float, float, float, float]:
    match event:
        case LineFault():
            return Kind.LINE_FAULT, index(event.branch), event.start_s, event.end_s, event.x_pu, event.location
        case BusFault():
            return Kind.BUS_FAULT, index(event.bus), event.start_s, event.end_s, event.x_pu, 0
        case BranchTrip():
            return Kind.BRANCH_TRIP, index(event.branch), event.time_s, event.time_s, 0, 0
        case GeneratorTrip():
            return Kind.GENERATOR_TRIP, index(event.generator), event.time_s, event.time_s, 0, 0
        case LoadTrip():
            return Kind.LOAD_TRIP, index(event.bus), event.time_s, event.time_s, 0, 0
    raise InputError(f"{event!r} is not an event")
