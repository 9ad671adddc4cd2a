"""Whether operating points withstand every contingency of a list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsa.analysis.criteria import Criteria, Violation
from dsa.analysis.margin import margin
from dsa.arrays import Flags, Floats, Ints, Texts
from dsa.grids.events import BranchTrip, Case, Contingency, LineFault
from dsa.grids.grid import OperatingPoint
from dsa.sim.engine import Engine, SimulationSettings
from dsa.sim.events import EventTable
from dsa.sim.results import Status

STAGE_ENDS = 2 * 4 ** np.arange(12)  # a point that fails within the first 2, 8, 32, ... contingencies stops there
CASES_PER_CALL = 8192
QUICK_SEPARATION_S = 0.25  # of the margin
BY_GRAVITY = np.array(["", *(violation.value for violation in reversed(Violation))], object)
FAILURE = BY_GRAVITY.tolist().index(Violation.FAILED)


class Checked(NamedTuple):
    """One entry per operating point."""

    worst: Ints  # the position of its worst contingency among those that were run
    violation: Texts  # the worst Violation of that one; a point with none is secure
    simulations: Ints
    margins: Floats  # [point, contingency, check of the criteria]; NaN where it was not run, or could not tell


class Judged(NamedTuple):
    """[point, contingency]"""

    gravity: Ints  # the place of the case's worst violation in BY_GRAVITY; -1 if it was not run
    stress: Floats  # orders cases of equal gravity: by their swing, or by how soon they separated
    margins: Floats  # [point, contingency, check]

    def mildest_first(self) -> Ints:
        return np.lexsort([self.stress, self.gravity])


class SecurityCheck:
    """A point's outcome depends on that point alone: the order of the list is fixed by the grid's base point."""

    def __init__(
        self,
        engine: Engine,
        base: OperatingPoint,
        contingencies: Sequence[Contingency],
        settings: SimulationSettings,
        criteria: Criteria,
    ) -> None:
        EventTable(contingencies, engine.grid).require_room(settings)
        self._engine, self._contingencies, self._criteria = engine, contingencies, criteria
        self._settings = settings.model_copy(update={"window_s": 0.0, "traces": False})
        self._only_line = np.array([_only_line(contingency) for contingency in contingencies])
        self._stages = [np.arange(len(contingencies))]
        if settings.early_stop:
            likely_worst_first = self._judge([base], self._stages[0]).mildest_first()[0, ::-1]
            self._stages = np.split(likely_worst_first, STAGE_ENDS[len(contingencies) > STAGE_ENDS])

    def run(self, points: Sequence[OperatingPoint]) -> Checked:
        shape = len(points), len(self._contingencies)
        margins = np.full((*shape, len(self._criteria.checks)), np.nan, np.float32)
        found = Judged(np.full(shape, -1, np.int8), np.zeros(shape, np.float32), margins)
        for stage in self._stages:
            # A failure proves nothing, so the search goes on for a violation that can be learnt from.
            left = np.flatnonzero(found.gravity.max(axis=1) <= FAILURE)
            per_call = max(1, CASES_PER_CALL // len(stage))
            for start in range(0, len(left), per_call):
                rows = left[start : start + per_call]
                for whole, part in zip(found, self._judge([points[row] for row in rows], stage), strict=True):
                    whole[np.ix_(rows, stage)] = part
        gravest, simulations = found.gravity.max(axis=1), (found.gravity >= 0).sum(axis=1)
        violation = BY_GRAVITY[np.where(simulations, gravest, FAILURE)]
        return Checked(found.mildest_first()[:, -1], violation, simulations, found.margins)

    def _judge(self, points: Sequence[OperatingPoint], chosen: Ints) -> Judged:
        listed = [self._contingencies[k] for k in chosen]
        results = self._engine.run([Case(point, one) for point in points for one in listed], self._settings)
        table = results.table
        violated = self._criteria.violations(table).to_numpy()[:, ::-1]
        gravity = (violated * np.arange(1, len(BY_GRAVITY))).max(axis=1)
        gravity[self._cannot_happen(points, chosen).ravel()] = -1
        stress = np.where(results.status == Status.UNSTABLE, -results.separation_s, results.max_angle_deg)
        stable, limit_deg = results.status == Status.STABLE, self._settings.angle_limit_deg
        angle = margin(results.max_angle_deg, results.separation_s, stable, limit_deg, QUICK_SEPARATION_S)
        margins = np.column_stack([angle, *self._criteria.margins(table).values()])
        margins[gravity < 0] = np.nan
        parts = gravity, np.nan_to_num(stress), margins
        return Judged(*(part.reshape(len(points), len(chosen), *part.shape[1:]) for part in parts))

    def _cannot_happen(self, points: Sequence[OperatingPoint], chosen: Ints) -> Flags:
        """A line that is out of service has no fault."""
        line = self._only_line[chosen]
        return (line >= 0) & ~np.array([point.branch_online[line] for point in points])


def _only_line(contingency: Contingency) -> int:
    """The line that all of its events concern, or -1."""
    lines = {event.branch if isinstance(event, LineFault | BranchTrip) else -1 for event in contingency.events}
    return lines.pop() if len(lines) == 1 else -1
