"""What a labeller is asked, under names that depend on the operating point and the events alone."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dsa.arrays import Complexes, Floats
from dsa.data.storage import Folder
from dsa.grids.events import Contingency, Event
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.study import Draw, Study
from dsa.grids.writers.contingencies import list_content
from dsa.grids.writers.raw import RawWriter
from dsa.sim.settings import SimulationSettings

CASE, LIST, REQUEST = "case.raw", "contingencies.csv", "request.json"
DECIMALS = 5  # that count in a name, so that another machine's last digits make no other case

_writer = lru_cache(8)(RawWriter)


@dataclass(frozen=True, eq=False)
class Question:
    """Contingencies at one operating point."""

    key: str  # of the point
    grid: Grid
    point: OperatingPoint
    events: Mapping[str, tuple[Event, ...]]  # by name
    buses: list[int]  # to record
    settings: SimulationSettings

    def write(self, call: Folder, names: Iterable[str]) -> None:
        """The list goes last, so a folder that has it is whole."""
        settings, listed = self.settings, [Contingency(name, self.events[name]) for name in names]
        request = {"buses": self.buses, "run_s": settings.longest_s, "until_settled": settings.duration_s is None}
        call.write(CASE, _writer(self.grid).content(self.point))
        call.write(REQUEST, json.dumps(request | {"angle_limit_deg": settings.angle_limit_deg}).encode())
        call.write(LIST, list_content(listed, self.grid, self.point))


def questions_of(
    study: Study, settings: SimulationSettings, draw: Draw, rows: Iterable[int]
) -> Iterator[tuple[Question, dict[int, str]]]:
    """One for each operating point among these rows of the draw, with each row's name in it."""
    rows_at: dict[OperatingPoint, list[int]] = {}
    for row in rows:
        rows_at.setdefault(draw.cases[row].point, []).append(row)
    for point, own in rows_at.items():
        grid = study.grids[draw.grid[own[0]]]
        key = _point_key(grid, point, settings)
        names = {row: _name(key, draw.cases[row].contingency.events) for row in own}
        events = {name: draw.cases[row].contingency.events for row, name in names.items()}
        yield Question(key, grid, point, events, study.measured_numbers.tolist(), settings), names


def _point_key(grid: Grid, point: OperatingPoint, settings: SimulationSettings) -> str:
    """Of the network, what its power flow was given, and what a label means. No dynamic model is in it."""
    branches, units = grid.branches, grid.generators
    network = [grid.buses.number, grid.buses.shunt, branches.ends, branches.impedance, branches.charging, branches.tap]
    given = [units.bus, units.v_set, point.load, point.generation.real, point.generator_online, point.branch_online]
    meaning = np.array([settings.angle_limit_deg, settings.duration_s or 0])
    return hashlib.sha256(b"".join(map(_rounded, [*network, *given, meaning]))).hexdigest()[:16]


def _name(key: str, events: Iterable[Event]) -> str:
    """All have one length, so none that is cut short is another's. A spreadsheet takes none for a number."""
    parts = sorted(type(event).__name__.encode() + _rounded(np.array(event)) for event in events)
    return "c" + hashlib.sha256(key.encode() + b"".join(parts)).hexdigest()[:11]


def _rounded(values: Floats | Complexes) -> bytes:
    return (np.asarray(values, "<c16").round(DECIMALS) + 0j).tobytes()  # the sum turns -0 into 0
