"""`dsa.screen`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from dsa.analysis import screening
from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.criteria import Criteria
from dsa.api.common import IN_PROCESS, Out, Workers, criteria_of, folder_for, settings_of, study_of
from dsa.api.events import Listed
from dsa.data.claim import claim
from dsa.data.provenance import study_inputs
from dsa.errors import InputError
from dsa.grids.default_lists import CLEARING_S, line_end_faults
from dsa.grids.grid import Grid
from dsa.grids.lists import MAX_DURATION_S
from dsa.grids.study import Plan, Study
from dsa.sim.engine import open_engine

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KIND, FORMAT_VERSION = "screening", 2
TABLE, REPORT = "screen.csv", "report.html"
RUNS_PER_CONTINGENCY = 15  # roughly, for planning


@dataclass(frozen=True, eq=False, repr=False)
class Screening:
    table: pd.DataFrame  # a row per contingency, the smallest margin first
    recipe: JudgedRecipe
    cpu_s: float
    files: dict[str, str]  # where the "table" and the "report" were written, if they were

    @property
    def warnings(self) -> list[str]:
        """The stand-ins that were used, and what is known against the grid's data."""
        return self.recipe.approximations + self.recipe.warnings

    def plot(self, name: str | None = None, axes: "Axes | None" = None) -> "Axes":
        """A contingency's swings on either side of its critical clearing time. By default, the worst one's."""
        from dsa.report.screen import draw_limit

        cct_s, (study, settings) = self.table.set_index("name").cct_s, (self.recipe.study, self.recipe.settings)
        name = name or cct_s.index[0]
        if name not in cct_s:
            raise InputError(f"there is no contingency named {name!r}")
        contingency = next(listed for listed in study.contingencies if listed.name == name)
        return draw_limit(open_engine(study.grids[0], settings.engine), settings, contingency, cct_s[name], axes)

    def __repr__(self) -> str:
        shown = self.table[["name", "cct_s", "margin_s", "finding", "secure", "violations"]]
        return "\n".join([repr(shown), *(f"Warning: {line}" for line in self.warnings[:10])])


def screen(
    grid: Grid,
    contingencies: Listed | None = None,
    *,
    clearing_time_s: float | None = None,
    max_clearing_time_s: float = screening.LONGEST_FAULT_S,
    criteria: Criteria | str | None = None,
    out: Out = None,
    workers: Workers = IN_PROCESS,
    **settings: Any,
) -> Screening:
    """Find each contingency's critical clearing time, and judge it as listed.

    With no list, each line has a solid fault at each end for `clearing_time_s`, or 0.1 s, and then trips.
    `settings` are fields of `SimulationSettings`. With `out`, screen.csv and report.html are written there, and the
    same call resumes.
    """
    if clearing_time_s is not None and contingencies is not None:
        raise InputError("a clearing time is for the default faults: a list gives each of its own a duration_s")
    clearing_time_s = CLEARING_S if clearing_time_s is None else clearing_time_s
    if not all(0 < time_s <= MAX_DURATION_S for time_s in (clearing_time_s, max_clearing_time_s)):
        raise InputError(f"clearing times are in seconds, above 0 and up to {MAX_DURATION_S}")
    listed = study_of([grid], contingencies).contingencies or line_end_faults(grid, clearing_time_s)
    chosen = settings_of(settings | {"window_s": 0})
    screening.require_room(listed, grid, max_clearing_time_s, chosen)
    study = Study([grid], contingencies=listed, plan=Plan.LISTED)
    recipe = JudgedRecipe(study, 0, chosen, criteria_of(criteria, Criteria()))
    identity = {"study": study.digest, "simulation": chosen.model_dump(), "longest_fault_s": max_clearing_time_s}
    facts, folder, files = {"grid": grid.name, **recipe.facts}, folder_for(out), {}
    finished, inputs = partial(folder.exists, TABLE), study_inputs(study)
    with claim(
        folder, KIND, FORMAT_VERSION, identity | recipe.extra_settings, finished=finished, inputs=inputs, **facts
    ):
        with workers.pool(folder, RUNS_PER_CONTINGENCY * len(listed) * recipe.case_cost_s) as pool:
            ranked = screening.screen(pool, folder, recipe, max_clearing_time_s, workers.progress)
        if out is not None:
            from dsa.report.screen import screen_report

            table, page = screening.to_csv(ranked, listed, grid), screen_report(recipe, ranked, max_clearing_time_s)
            files["table"] = str(folder / folder.write_unless_edited(TABLE, table.encode()))
            files["report"] = str(folder / folder.write_unless_edited(REPORT, page.encode()))
    return Screening(ranked, recipe, pool.cpu_s, files)
