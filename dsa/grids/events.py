"""Disturbances. Times count from the start of the run, and equipment is named by its position in the grid."""

from typing import NamedTuple

from dsa.grids.grid import OperatingPoint

SOLID_FAULT_X_PU = 1e-4


class BusFault(NamedTuple):
    bus: int
    start_s: float
    end_s: float
    x_pu: float = SOLID_FAULT_X_PU


class LineFault(NamedTuple):
    """A fault `location` (0 to 1) of the way from the line's from bus. It ends early if the line trips.

    A line that tripped before the fault starts is closed onto it for as long as it lasts. The line's charging stays
    at its ends.
    """

    branch: int
    location: float
    start_s: float
    end_s: float
    x_pu: float = SOLID_FAULT_X_PU


class BranchTrip(NamedTuple):
    branch: int
    time_s: float


class GeneratorTrip(NamedTuple):
    generator: int
    time_s: float


class LoadTrip(NamedTuple):
    """All the load of a bus. Its shunts stay."""

    bus: int
    time_s: float


Event = BusFault | LineFault | BranchTrip | GeneratorTrip | LoadTrip


class Contingency(NamedTuple):
    name: str
    events: tuple[Event, ...]


class Case(NamedTuple):
    """One simulation. Cases at one operating point share the object, and engines initialise it once."""

    point: OperatingPoint
    contingency: Contingency
