"""`dsa.simulate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.criteria import Criteria
from dsa.analysis.paper import preset_named
from dsa.analysis.points import SecurityRecipe, swept
from dsa.api.common import IN_PROCESS, Out, Pmus, Workers, chosen_mix, criteria_of, folder_for, settings_of, study_of
from dsa.api.events import Listed
from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe, Simulator
from dsa.data.write import Written, write_dataset
from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.grids.mix import AnyMix, Mix
from dsa.grids.sampling.domain import read_domain
from dsa.grids.study import Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Simulated cases. A `case` is a name, or a `case_id` of the table; by default it is the worst."""

    recipe: JudgedRecipe
    dataset: Dataset  # with the PMU windows
    written: Written

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per case, with a dataset's columns but for the window."""
        return self.dataset.rows()

    @property
    def warnings(self) -> list[str]:
        """The stand-ins that were used, and what is known against the grid's data."""
        return self.recipe.approximations + self.recipe.warnings

    def trace(self, case: str | int | None = None) -> pd.DataFrame:
        """The case's rotor angles and speeds and its bus voltages, by time. It is run again for them."""
        return self._trace(self._row(case))

    def _trace(self, row: pd.Series) -> pd.DataFrame:
        study, case_id = self.recipe.study, int(row.case_id)
        if isinstance(self.recipe, SecurityRecipe):  # a row is a point, and names its worst contingency
            case_id = case_id * study.cases_per_point + [name for name, _ in study.contingencies].index(row["name"])
        traced = Recipe(study, self.recipe.seed, self.recipe.settings.model_copy(update={"traces": True}))
        (trace,) = self._simulator.run(traced, [case_id]).traces
        assert trace is not None
        return trace.set_index("time_s")

    def plot(self, case: str | int | None = None, quantity: str = "angle", axes: "Axes | None" = None) -> "Axes":
        """The machines or buses whose "angle", "speed" or "voltage" moves most, and those that its row names."""
        from dsa.report.traces import draw_trace

        row = self._row(case)
        verdict = "secure" if row.secure else f"not secure ({row.violations})"
        return draw_trace(self._trace(row), quantity, f"{row['name']}: {verdict}", row, axes)

    def __repr__(self) -> str:
        shown = self.table[["name", "status", "secure", "max_angle_deg", "where"]]
        return "\n".join([repr(shown), *(f"Warning: {line}" for line in self.warnings[:10])])

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator()

    def _row(self, case: str | int | None) -> pd.Series:
        table = self.table
        if case is None:
            return table.sort_values(["secure", "max_angle_deg"], ascending=[True, False]).iloc[0]
        found = table[(table.name == str(case)) | (table.case_id == case)]
        if len(found) != 1:
            some = table.name.head().to_dict()
            raise InputError(
                f"{case!r} names {len(found)} cases: give a name as text, or a case_id if names repeat: {some}"
            )
        return found.iloc[0]


def simulate(
    grid: Grid | Sequence[Grid],
    contingencies: Listed | None = None,
    *,
    cases: int | None = None,
    operating_points: int | None = None,
    every_case: bool = False,
    cases_per_point: int | None = None,
    mix: AnyMix | str | None = None,
    domain: str | None = None,
    pmus: Pmus = None,
    criteria: Criteria | str | None = None,
    preset: Literal["paper"] | None = None,
    seed: int = 0,
    out: Out = None,
    workers: Workers = IN_PROCESS,
    **settings: Any,
) -> Runs:
    """Run each contingency at the grid's operating point, or else draw `cases` or `operating_points`.

    The arguments are those of `dsa simulate`. `settings` are fields of `SimulationSettings`, such as `duration_s`.
    With `out` the dataset is kept in that folder, and the same call resumes it.
    """
    plan, usual = _plan(cases, operating_points, contingencies is not None), preset_named(preset)
    if every_case and plan != Plan.SWEEP:
        raise InputError("`every_case=True` goes with `operating_points=`")
    if cases_per_point and plan != Plan.SAMPLED:
        raise InputError("`cases_per_point=` goes with `cases=`")
    if domain and plan == Plan.LISTED:
        raise InputError("`domain=` goes with `cases=` or `operating_points=`")

    domain = domain or usual.domain
    drawn = chosen_mix(mix, domain)
    if plan == Plan.LISTED:  # which draws nothing
        study = study_of(grid, contingencies, pmus, plan)
    else:
        study = study_of(grid, contingencies, pmus, mix=drawn)
    study = replace(study, grids=[one.with_default_loads(usual.load_model) for one in study.grids])
    if plan != Plan.LISTED and domain:
        study = study.within(read_domain(domain))
    if cases_per_point:
        Mix(cases_per_point=cases_per_point)  # a copy is not validated
        study = replace(study, mix=study.mix.model_copy(update={"cases_per_point": cases_per_point}))
    study = swept(study) if plan == Plan.SWEEP else study
    count, kind = study.case_count(cases or operating_points or 0), JudgedRecipe
    if operating_points and not every_case:
        count, kind = operating_points, SecurityRecipe
    chosen = settings_of(usual.settings.model_dump() | settings)
    chosen = chosen.model_copy(update={"window_s": min(chosen.window_s, chosen.longest_s)})
    recipe = kind(study, seed, chosen, criteria_of(criteria, usual.criteria))
    _ = recipe.warnings  # refuses a grid that does not start at rest, before any worker starts

    folder = folder_for(out)
    with workers.pool(folder, recipe.case_cost_s * count) as pool, workers.progress("Simulating") as on_progress:
        written = write_dataset(pool, folder, recipe, int(count), on_progress)
    dataset = Dataset(folder)
    dataset.folder = folder  # a temporary one lasts as long as this object
    return Runs(recipe, dataset, written)


def _plan(cases: int | None, operating_points: int | None, listed: bool) -> Plan:
    if cases and operating_points:
        raise InputError("give `cases=` or `operating_points=`, not both")
    if cases:
        return Plan.SAMPLED
    if not (listed or operating_points):
        raise InputError("say what to simulate: `cases=N`, `operating_points=N`, or `contingencies=`")
    return Plan.SWEEP if operating_points else Plan.LISTED
