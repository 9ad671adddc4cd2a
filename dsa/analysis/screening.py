"""Critical clearing times, by rounds of trials. Each round is a small dataset, so a search resumes where it stopped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.criteria import Criteria
from dsa.data.dataset import Dataset
from dsa.data.simulate import Pool, Progress, Recipe, no_progress
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.grids.events import BusFault, Contingency, Event, LineFault
from dsa.grids.grid import Grid
from dsa.grids.lists import COLUMNS, contingency_rows
from dsa.grids.study import Plan, Study
from dsa.sim.engine import SimulationSettings
from dsa.sim.events import EventTable
from dsa.sim.results import COLUMNS as RESULT_COLUMNS
from dsa.sim.results import Status

RESOLUTION_MS = 2
SCAN_MS = 100
# A later swing can lose a case that a slightly longer fault survives, so times just below a boundary are tried too.
PROBES_MS = (5, 10, 20, 35)
LONGEST_FAULT_S = 1.0
AS_LISTED = (
    *("status", "max_angle_deg", "islands", "lost_generation_mw", "lost_load_mw"),
    *("recovered_voltage_pu", "frequency_deviation_hz", "swing_decay_per_s", "run_s"),
)


@dataclass
class Search:
    """One contingency's trials, by clearing time in milliseconds. A failed run counts as unstable."""

    longest_ms: int
    stable: dict[float, bool] = field(default_factory=dict)

    @property
    def first_unstable_ms(self) -> float | None:
        return min((ms for ms, stable in self.stable.items() if not stable), default=None)

    @property
    def critical_ms(self) -> float | None:
        """The longest fault known to be stable, below the shortest that is not."""
        limit = self.first_unstable_ms
        return None if limit is None else max((ms for ms in self.stable if ms < limit), default=0)

    @property
    def finding(self) -> str:
        if self.first_unstable_ms is None:
            return "never unstable"
        if any(stable and ms > self.first_unstable_ms for ms, stable in self.stable.items()):
            return "not monotonic"
        return "always unstable" if self.first_unstable_ms == 0 else "found"

    def next_trials_ms(self) -> list[float]:
        low, high = self.critical_ms, self.first_unstable_ms
        wanted: list[float] = [*range(0, self.longest_ms, SCAN_MS), self.longest_ms]
        if low is not None and high is not None and self.stable.keys() >= set(wanted):
            wanted = [(low + high) // 2] if high - low > RESOLUTION_MS else [low - ms for ms in PROBES_MS if low > ms]
        return [ms for ms in wanted if ms not in self.stable]


def main_fault(contingency: Contingency) -> BusFault | LineFault | None:
    """The fault whose clearing time is searched: the longest."""
    faults = [event for event in contingency.events if isinstance(event, BusFault | LineFault)]
    return max(faults, key=lambda fault: fault.end_s - fault.start_s, default=None)


def clearing_ms(contingency: Contingency) -> float:
    fault = main_fault(contingency)
    return round(1e3 * (fault.end_s - fault.start_s), 6) if fault else 0


def cleared_after(contingency: Contingency, ms: float) -> Contingency:
    """What follows the clearing keeps its delay. What preceded it keeps its time, but comes no later than it."""
    fault = main_fault(contingency)
    if fault is None:
        return contingency

    def moved(time_s: float) -> float:
        cleared_s = fault.start_s + ms / 1e3
        return round(cleared_s + time_s - fault.end_s if time_s >= fault.end_s else min(time_s, cleared_s), 9)

    def retimed(event: Any) -> Event:
        return event._replace(**{name: moved(getattr(event, name)) for name in event._fields if name.endswith("_s")})

    return Contingency(contingency.name, tuple(map(retimed, contingency.events)))


def screen(
    pool: Pool,
    folder: Folder,
    listed: JudgedRecipe,
    longest_s: float = LONGEST_FAULT_S,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """One row per contingency of the recipe, at its first grid's operating point, the smallest margin first."""
    grid, contingencies, settings = listed.study.grids[0], listed.study.contingencies, listed.settings
    require_room(contingencies, grid, longest_s, settings)
    searches = [Search(round(1e3 * longest_s) if main_fault(contingency) else 0) for contingency in contingencies]
    trials = [
        (k, ms)
        for k, (search, contingency) in enumerate(zip(searches, contingencies, strict=True))
        for ms in sorted({clearing_ms(contingency), *search.next_trials_ms()})
    ]
    rounds = []
    for number in count(1):
        study = Study([grid], contingencies=[cleared_after(contingencies[k], ms) for k, ms in trials], plan=Plan.LISTED)
        recipe, place = Recipe(study, 0, settings), folder / "_rounds" / str(number)
        with progress(f"Round {number}") as on_progress:
            write_dataset(pool, place, recipe, len(trials), on_progress)
        rows = Dataset(place).rows(RESULT_COLUMNS)
        rounds.append(rows.set_axis(pd.MultiIndex.from_tuples(trials)))
        for (k, ms), status in zip(trials, rows.status, strict=True):
            searches[k].stable[ms] = status == Status.STABLE
        trials = [(k, ms) for k, search in enumerate(searches) for ms in search.next_trials_ms()]
        if not trials:
            break
    return _rank(contingencies, searches, pd.concat(rounds), listed.criteria)


def to_csv(ranked: pd.DataFrame, contingencies: Sequence[Contingency], grid: Grid) -> str:
    """The ranking in a contingency list's own columns. A contingency of several rows has its result on each."""
    listing = pd.DataFrame(contingency_rows(contingencies, grid), columns=list(COLUMNS), dtype=object)
    table = ranked.merge(listing, on="name")[[*COLUMNS, *ranked.columns.drop("name")]]
    # A spreadsheet would run a circuit id such as @1 as a formula.
    return table.replace(r"^([=+@-])", r"'\1", regex=True).to_csv(index=False, float_format="%.6g")


def require_room(
    contingencies: Sequence[Contingency], grid: Grid, longest_s: float, settings: SimulationSettings
) -> None:
    """For the contingencies as listed, and with the longest fault of the search."""
    longest = [cleared_after(contingency, 1e3 * longest_s) for contingency in contingencies]
    EventTable([*contingencies, *longest], grid).require_room(settings)


def _rank(contingencies: Sequence[Contingency], searches: list[Search], runs: Any, criteria: Criteria) -> pd.DataFrame:
    listed_ms = np.array([clearing_ms(contingency) for contingency in contingencies])
    is_fault = np.array([main_fault(contingency) is not None for contingency in contingencies])
    critical_ms = np.where(is_fault, np.array([search.critical_ms for search in searches], float), np.nan)
    listed = runs.loc[list(enumerate(listed_ms))].reset_index(drop=True)
    boundary = runs.loc[[(k, search.first_unstable_ms or 0) for k, search in enumerate(searches)]]
    findings = np.where(is_fault, [search.finding for search in searches], "no fault")
    stable = listed.status == Status.STABLE
    table = pd.DataFrame(
        {
            "name": [contingency.name for contingency in contingencies],
            "cct_s": critical_ms / 1e3,
            "margin_s": ((critical_ms - listed_ms) / 1e3).round(9),
            "finding": np.where(boundary.status == Status.FAILED, "solver failed", findings),
            "critical_machines": boundary.critical_machines.to_numpy(),
        }
    ).join([criteria.verdicts(listed), listed[list(AS_LISTED)]])
    order = np.lexsort([-listed.max_angle_deg, table.margin_s.fillna(np.inf).where(is_fault | stable, -np.inf)])
    return table.iloc[order].reset_index(drop=True)
