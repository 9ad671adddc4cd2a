"""The field mix's events, kind by kind."""

import numpy as np

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.grids.events import BranchTrip, BusFault, Event, GeneratorTrip, LineFault, LoadTrip
from dsa.grids.grid import OperatingPoint
from dsa.grids.mix import EventKind
from dsa.grids.sampling.faults import FaultSampler
from dsa.grids.sampling.field_points import FieldPointSampler
from dsa.grids.sampling.places import Choice, Place, Places
from dsa.grids.sampling.points import Kept
from dsa.grids.sampling.severity import short_circuit_impedance

RANKING_POINTS = 16
MAX_DRAWS = 1000


class FieldEventSampler:
    def __init__(self, points: FieldPointSampler) -> None:
        grid = self._grid = points.grid
        mix = self._mix = points.mix
        rng = np.random.default_rng(0)
        sample = [points.draw(rng, Kept(set(), set())) for _ in range(RANKING_POINTS)]
        places = Places(grid, points.base, sample, mix.even_share)
        self._can_fault = places.can_fault
        self._impedance_pu = abs(short_circuit_impedance(grid, points.base))
        if EventKind.LONG_FAULT in mix.kinds:
            self._long = FaultSampler(grid, points.base, mix, np.flatnonzero(grid.branches.online & places.can_fault))
        self._places: dict[EventKind, list[Place]] = {}
        self._totals: dict[EventKind, Floats] = {}
        for kind in (kind for kind in mix.kinds if kind != EventKind.LONG_FAULT):
            forms = _forms(kind, places)
            self._places[kind] = [place for _, choice in forms for place in choice.places]
            self._totals[kind] = np.concatenate([share * choice.chances for share, choice in forms]).cumsum()
            if not self._places[kind]:
                raise InputError(
                    f"{grid.name} has no place for the field mix's events of the kind {kind}. "
                    "Use the standard mix, or give a contingency list."
                )

    def draw(self, rng: np.random.Generator, point: OperatingPoint, kind: EventKind) -> tuple[Event, ...]:
        mix = self._mix
        if kind == EventKind.LONG_FAULT:
            return self._long.draw(rng, point, 1)[0]
        place = self._place(rng, point, kind)
        if kind == EventKind.LOSS_OF_SUPPLY:
            return _trips(place, point, 0.0)
        if kind == EventKind.STUCK_BREAKER:
            end_s = rng.uniform(*mix.delayed_clearing_s)
            return BusFault(place.bus, 0.0, end_s, self._ground_shunt_pu(rng, place.bus)), *_trips(place, point, end_s)
        end_s = rng.uniform(*(mix.uncleared_s if kind == EventKind.UNCLEARED else mix.normal_clearing_s))
        if kind == EventKind.BUS_OR_TRANSFORMER:
            return BusFault(place.bus, 0.0, end_s), *_trips(place, point, end_s)
        fault = self._line_fault(rng, place, end_s)
        if kind == EventKind.RECLOSING:
            again_s = end_s + rng.uniform(*mix.dead_time_s)
            return fault, *_trips(place, point, end_s), fault._replace(start_s=again_s, end_s=again_s + end_s)
        return fault, *_trips(place, point, end_s)

    def _place(self, rng: np.random.Generator, point: OperatingPoint, kind: EventKind) -> Place:
        """One whose equipment is in service at this point."""
        totals = self._totals[kind]
        for _ in range(MAX_DRAWS):
            place = self._places[kind][totals.searchsorted(rng.random() * totals[-1])]
            running = not place.units or place.branches or any(point.generator_online[unit] for unit in place.units)
            if running and all(point.branch_online[branch] for branch in place.branches):
                break
        return place

    def _line_fault(self, rng: np.random.Generator, place: Place, end_s: float) -> LineFault:
        """On one of the lines, in the half nearer to the bus."""
        lines = [line for line in place.branches if self._can_fault[line]]
        line = lines[rng.integers(len(lines))]
        away = 0.0 if rng.random() < self._mix.line_end_share else rng.uniform(0, 0.5)
        return LineFault(line, away if self._grid.branches.from_bus[line] == place.bus else 1 - away, 0.0, end_s)

    def _ground_shunt_pu(self, rng: np.random.Generator, bus: int) -> float:
        """The negative and zero sequence networks: in parallel if two phases are grounded, and in series if one is."""
        zero = self._mix.zero_sequence_ratio
        ratio = zero / (1 + zero) if rng.random() < self._mix.double_ground_share else 1 + zero
        return float(ratio * self._impedance_pu[bus])


def _forms(kind: EventKind, places: Places) -> list[tuple[float, Choice]]:
    """The forms that a kind takes, with their shares."""
    match kind:
        case EventKind.STUCK_BREAKER:
            return [(1, places.two_elements())]
        case EventKind.BUS_OR_TRANSFORMER:
            return [(0.2, places.buses()), (0.4, places.whole_buses()), (0.4, places.transformers())]
        case EventKind.LOSS_OF_SUPPLY:
            return [(0.2, places.units()), (0.45, places.plants()), (0.35, places.load_blocks())]
    return [(1, places.lines({EventKind.TWO_LINES: 2, EventKind.THREE_LINES: 3}.get(kind, 1)))]


def _trips(place: Place, point: OperatingPoint, time_s: float) -> tuple[Event, ...]:
    return (
        *(BranchTrip(branch, time_s) for branch in place.branches),
        *(GeneratorTrip(unit, time_s) for unit in place.units if point.generator_online[unit]),
        *(LoadTrip(bus, time_s) for bus in place.loads),
    )
