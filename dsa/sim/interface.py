"""What both engines stand behind: the guards before a run, and the labels after it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from dsa.arrays import Floats, Ints, Texts
from dsa.errors import InputError
from dsa.grids.events import BusFault, Case, Contingency
from dsa.grids.grid import Grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.seasons import bus_names, require_buses
from dsa.sim import swings
from dsa.sim.events import EventTable, leaves_room, unsupported
from dsa.sim.results import BUSES, FIGURES, UNITS, Results, Status
from dsa.sim.settings import LONGEST_RUN_S, SimulationSettings
from dsa.sim.settling import LONG_WATCH_S

TOO_SOON = "the run ends too soon after its last event"
NO_TIME_TO_SETTLE = f"its last event leaves no time to settle within {LONGEST_RUN_S:g} s: give a longer duration"
POOR_DECAY_PER_S = 0.1
NUDGE_S, NUDGE_X_PU, NUDGED_UNITS = 0.02, 0.001, 3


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
        until_settled = settings.duration_s is None
        if until_settled and self.is_poorly_damped:
            settings = settings.model_copy(update={"duration_s": LONGEST_RUN_S})
        with self._busy:
            outcome, reason, last_angles, window, traces = self._simulate(cases, events, settings, measured)

        watched_briefly = outcome["run_s"] - events.last_s < LONG_WATCH_S
        if (outcome["settled"] & watched_briefly).any() and self.is_poorly_damped:
            outcome["settled"] &= ~watched_briefly
        if until_settled:
            reason[(reason == "") & watched_briefly & ~outcome["settled"]] = NO_TIME_TO_SETTLE
        reason[(reason == "") & ~leaves_room(events.last_s, settings)] = TOO_SOON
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

    @property
    def is_poorly_damped(self) -> bool:
        """A lasting mode can hide under those that die out, so on such a grid no brief run counts as settled."""
        return self.base_decay_per_s < POOR_DECAY_PER_S

    @cached_property
    def base_decay_per_s(self) -> float:
        """Of the swings late in a long run, after a brief fault at the large units whose angles lead the most."""
        point, bus = solve_base(self.grid), self.grid.generators.bus
        angle = np.angle(point.voltage[bus] / point.voltage.mean())
        leading = np.unique(bus[np.argsort(-point.generation.real * (angle - angle.mean()))[:NUDGED_UNITS]])
        nudge = Contingency("nudge", tuple(BusFault(at, 0, NUDGE_S, NUDGE_X_PU) for at in leading.tolist()))
        settings = SimulationSettings(duration_s=LONGEST_RUN_S, window_s=0)
        with self._busy:
            seen = self._simulate([Case(point, nudge)], EventTable([nudge], self.grid), settings, leading)
        return float(np.nan_to_num(seen.outcome["swing_decay_per_s"][0], nan=0, posinf=np.inf))

    @abstractmethod
    def _simulate(
        self, cases: Sequence[Case], events: EventTable, settings: SimulationSettings, measured: Ints
    ) -> Observed: ...
