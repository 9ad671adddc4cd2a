"""What both engines stand behind: the guards before a run, and the labels after it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from dsa.arrays import Floats, Ints, Texts
from dsa.errors import InputError
from dsa.grids.events import Case
from dsa.grids.grid import Grid
from dsa.grids.seasons import bus_names, require_buses
from dsa.sim import swings
from dsa.sim.events import EventTable, unsupported
from dsa.sim.results import BUSES, FIGURES, UNITS, Results, Status
from dsa.sim.settings import SimulationSettings

TOO_SOON = "the run ends too soon after its last event"


class Observed(NamedTuple):
    """What an engine saw of each case."""

    outcome: Floats  # OUTCOME records
    reason: Texts  # why a run broke down; otherwise empty
    last_angles: Floats  # [case, generator], in the island of the widest spread, and NaN elsewhere
    window: Floats
    traces: list[pd.DataFrame] | None


class Engine(ABC):
    name: ClassVar[str]

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._busy = threading.Lock()  # an engine has one working memory
        # The last name is that of the position -1, which stands for none.
        self._bus_names = np.array([*bus_names(grid), ""], object)
        self._unit_names = np.array([*grid.generator_names, ""], object)

    def run(self, cases: Sequence[Case], settings: SimulationSettings, measured: Ints | None = None) -> Results:
        """Simulate the cases, with PMUs at the buses `measured` (by default, the grid's `generating_buses`).

        A case's result depends on that case alone. One that cannot be solved, or whose run ends too soon after its
        last event to tell, is `failed`, and the others go on. Threads may share an engine, and then take turns.
        """
        if "engine" in settings.model_fields_set and settings.engine != self.name:
            raise InputError(f"the settings ask for the {settings.engine} engine, and this is the {self.name} one")
        measured = self.grid.generating_buses if measured is None else np.asarray(measured)
        require_buses(self.grid, measured)
        events = EventTable([case.contingency for case in cases], self.grid)
        with self._busy:
            outcome, reason, last_angles, window, traces = self._simulate(cases, events, settings, measured)

        reason[(reason == "") & ~events.has_room(settings)] = TOO_SOON
        for case, why in unsupported(self.grid, cases, events).items():
            reason[case], outcome["max_angle_deg"][case] = why, np.nan
        # A run that broke down after the machines had separated is unstable all the same.
        separated = outcome["max_angle_deg"] >= settings.angle_limit_deg
        failed = (reason != "") & ~separated
        critical = np.full(len(cases), "", object)
        critical[separated] = swings.broken_away(last_angles[separated], self.grid.generator_names)
        return Results(
            status=np.select([separated, failed], [Status.UNSTABLE.value, Status.FAILED.value], Status.STABLE.value),
            reason=np.where(failed, reason, "").astype(str),
            settled=separated | (outcome["settled"] & ~failed),
            critical_machines=critical,
            swings_growing=outcome["swing_decay_per_s"] < swings.GROWING_BELOW_PER_S,
            window=window,
            traces=traces,
            **{name: outcome[name].copy() for name in (*FIGURES, "islands")},
            **{name: self._bus_names[outcome[name]] for name in BUSES},
            **{name: self._unit_names[outcome[name]] for name in UNITS},
        )

    @abstractmethod
    def _simulate(
        self, cases: Sequence[Case], events: EventTable, settings: SimulationSettings, measured: Ints
    ) -> Observed: ...
