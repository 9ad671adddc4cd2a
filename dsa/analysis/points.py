"""Datasets of operating points: a row per point, with its worst contingency and its steady-state features."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
import pandas as pd

from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.criteria import Violation
from dsa.analysis.security import SecurityCheck
from dsa.arrays import Ints
from dsa.data.shard import Shard
from dsa.data.simulate import Simulator
from dsa.errors import InputError
from dsa.grids.default_lists import line_faults
from dsa.grids.grid import OperatingPoint
from dsa.grids.lists import list_digest
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.seasons import branch_names
from dsa.grids.steady import steady_state
from dsa.grids.study import Plan, Study
from dsa.sim.engine import Engine

SECURE = "secure"
SIMULATIONS = "simulations"  # a column that only these datasets have
MARGIN = "margin:"  # and a contingency's name: the margin of its angles
BATCH_COST_S = 5.0
BATCH_COST_S_PER_COLUMN = 0.005  # a shard pays for each column, whatever its rows, so wide ones must be long too
# How the columns of each check's margins begin.
MARGINS = {check: f"{check.replace('-', '_')}_{MARGIN}" for check in Violation} | {Violation.ANGLE: MARGIN}


@dataclass(frozen=True, eq=False)
class SecurityRecipe(JudgedRecipe):
    """Its ids are the operating points of a study that sweeps a list."""

    most_points: int = 256  # in a batch

    @property
    def extra_settings(self) -> dict[str, Any]:
        listed = list(self.study.contingencies)
        names = None if listed == line_faults(self.study.grids[0]) else [contingency.name for contingency in listed]
        digest = names and list_digest(listed, self.study.grids[0])
        covered = {"listed": names, "list_digest": digest, "lines_drawn_out": self.study.lines_drawn_out or None}
        return {"security": self.criteria.model_dump(), **covered}

    @property
    def window_shape(self) -> tuple[int, int, int]:
        channels, _, pmus = super().window_shape
        return channels, 1, pmus

    @property
    def batch_size(self) -> int:
        cost_s = max(BATCH_COST_S, BATCH_COST_S_PER_COLUMN * len(self._columns))
        return int(2 ** np.floor(np.log2(np.clip(cost_s / self.case_cost_s, 1, self.most_points))))

    @property
    def case_cost_s(self) -> float:
        return super().case_cost_s * self.study.cases_per_point

    def features(self, point_ids: Ints) -> pd.DataFrame:
        """Needs power flows only. What a season lacks is zero."""
        points, position = self._points(point_ids)
        parts = [
            steady_state(grid, [points[row] for row in rows]).set_index(rows)
            for k, grid in enumerate(self.study.grids)
            if len(rows := np.flatnonzero(position == k))
        ]
        return pd.concat([part.reindex(columns=self._columns, fill_value=np.float32(0)) for part in parts]).sort_index()

    def run(self, simulator: Simulator, case_ids: Ints | list[int], fatal: Mapping[int, str]) -> Shard:
        study, ids = self.study, np.asarray(case_ids)
        points, position = self._points(ids)
        worst, simulations = np.zeros((2, len(ids)), int)
        violation = np.full(len(ids), Violation.FAILED.value, object)
        checks = self.criteria.checks
        margin = np.full((len(ids), study.cases_per_point, len(checks)), np.nan, np.float32)
        for k in np.unique(position).tolist():
            rows = np.flatnonzero((position == k) & ~np.isin(ids, list(fatal)))
            checked = self._check(simulator.engine(self, k), k).run([points[row] for row in rows])
            worst[rows], violation[rows], simulations[rows], margin[rows] = checked
        # The worst case once more, so that its row is made as any other dataset's is.
        cases = ids * study.cases_per_point + worst
        reasons = {
            case: fatal[point] for point, case in zip(ids.tolist(), cases.tolist(), strict=True) if point in fatal
        }
        settings = self.settings.model_copy(update={"window_s": 0})
        shard = simulator.run(JudgedRecipe(study, self.seed, settings, self.criteria), cases, reasons)
        verdicts = {SECURE: violation == "", "violation": violation, SIMULATIONS: simulations}
        names = [MARGINS[check] + contingency.name for contingency in study.contingencies for check in checks]
        margins = pd.DataFrame(margin.reshape(len(ids), -1), columns=names)
        parts = [shard.rows.assign(case_id=ids, **verdicts), margins, self.features(ids)]
        return replace(shard, rows=pd.concat(parts, axis=1))

    def _points(self, point_ids: Ints) -> tuple[list[OperatingPoint], Ints]:
        draw = self.study.cases(self.seed, point_ids * self.study.cases_per_point)
        return [case.point for case in draw.cases], draw.grid

    @cached_property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys(name for grid in self.study.grids for name in steady_state(grid, [solve_base(grid)])))

    def _check(self, engine: Engine, position: int) -> SecurityCheck:
        checks, key = _checks_on(cast(Hashable, engine)), (self.study.digest, self.settings, self.criteria)
        if key not in checks:
            base, listed = solve_base(self.study.grids[position]), self.study.lists[position]
            checks[key] = SecurityCheck(engine, base, listed, self.settings, self.criteria)
        return checks[key]


@lru_cache(maxsize=16)
def _checks_on(engine: Hashable) -> dict[Any, SecurityCheck]:
    """Putting a list in order costs as much as a secure point does."""
    return {}


def swept(study: Study) -> Study:
    """Each operating point against every listed contingency, or with no list, against faults on every line."""
    if study.contingencies:
        return replace(study, plan=Plan.SWEEP)
    lines = [set(np.array(branch_names(grid))[grid.branches.lines]) for grid in study.grids]
    if odd := set.union(*lines) - set.intersection(*lines):
        raise InputError(f"line {min(odd)} is in service in only some of the cases, so give `contingencies=`")
    return replace(study, plan=Plan.SWEEP, contingencies=line_faults(study.grids[0]))
