#!/usr/bin/env python3
"""`dsa simulate`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.paper import PAPER, SetUp
from dsa.analysis.points import SECURE, SIMULATIONS, SecurityRecipe, swept
from dsa.data.dataset import Dataset
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.grids.sampling.domain import read_domain
from dsa.grids.study import Plan
from dsa.sim.engine import SimulationSettings
from dsa.sim.results import Status
from jobs.cli import run_script
from jobs.options import Count, CriteriaOptions, Job, StudyOptions, basis, given
from jobs.pools import simulation_pool
from jobs.progress import progress_bar


def simulate(
    *grid: str,
    cases: Count | None = None,
    cases_per_point: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=32))] | None = None,
    operating_points: Count | None = None,
    domain: str | None = None,
    preset: Literal["paper"] | None = None,
    every_case: bool = False,
    engine: Literal["batch", "andes"] = "batch",
    duration: float | None = None,
    window: float = 0.5,
    angle_limit: float | None = None,
    max_step: float | None = None,
    precision: Literal["single", "double"] = "single",
    no_early_stop: bool = False,
    traces: bool = False,
    criteria: CriteriaOptions = CriteriaOptions(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Simulate cases and write them as a dataset.

    With only `--contingencies`, each contingency runs once, at the operating point in the file.

    Parameters
    ----------
    grid
        A bundled name or a case file. Several are cases of one grid, such as its seasons.
    cases
        Draw this many cases: sampled line faults, or rows of `--contingencies`.
    cases_per_point
        How many of those share an operating point; by default 32. A calibration counts one of each point.
    operating_points
        Draw this many operating points, and run each against every row of `--contingencies`, or against faults on
        every line. Each point gets one row: its worst contingency, and its steady-state features.
    domain
        The conditions to draw from: a TOML file, or paper, source, target-1 or target-2.
    preset
        The contrastive paper's set-up: its domain, impedance loads, runs of 5 s, 180 degrees, and angles alone.
    every_case
        With `--operating-points`, write a row for every contingency of every point instead.
    engine
        The compiled simulator, or the far slower reference.
    duration
        Seconds to simulate. By default, a run lasts until its outcome is settled, and at most 20 s.
    window
        Seconds of PMU data to keep.
    angle_limit
        Degrees between two machines at which a case is unstable. By default, 360.
    max_step
        The longest time step, in seconds. By default the engine chooses.
    precision
        Of the batch engine's arithmetic.
    no_early_stop
        Run on after synchronism is lost, and run every contingency of an insecure point.
    traces
        Also write each case's angles, speeds and voltages as a CSV file.
    """
    began_s = time.monotonic()
    plan = _plan(cases, operating_points, options.contingencies)
    if every_case and plan != Plan.SWEEP:
        raise InputError("--every-case goes with --operating-points")
    if cases_per_point and plan != Plan.SAMPLED:
        raise InputError("--cases-per-point goes with --cases")
    if domain and plan == Plan.LISTED:
        raise InputError("--domain goes with --cases or --operating-points")
    usual = PAPER if preset else SetUp()
    fixed = usual.settings.model_dump() | given(duration_s=duration, angle_limit_deg=angle_limit, max_step_s=max_step)
    settings = SimulationSettings.model_validate(
        fixed
        | {"engine": engine, "precision": precision, "early_stop": not no_early_stop, "traces": traces}
        | {"window_s": min(window, fixed["duration_s"] or window)}
    )
    study = options.study(*grid, plan=Plan.SAMPLED if plan == Plan.SWEEP else plan, loads=usual.load_model)
    if plan != Plan.LISTED and (domain := domain or usual.domain):
        study = study.within(read_domain(domain))
    if cases_per_point:
        study = replace(study, mix=study.mix.model_copy(update={"cases_per_point": cases_per_point}))
    study = swept(study) if plan == Plan.SWEEP else study
    count, kind = study.case_count(cases or operating_points or 0), JudgedRecipe
    if operating_points and not every_case:
        count, kind = operating_points, SecurityRecipe
    recipe = kind(study, job.seed, settings, criteria.chosen(usual.criteria))
    facts = recipe.facts
    folder = job.folder(f"{Path(grid[0]).stem}-dataset")
    with simulation_pool(job, folder, recipe.case_cost_s * count) as pool, progress_bar("Simulating") as on_progress:
        written = write_dataset(pool, folder, recipe, count, on_progress)
    counts = {status.value: written.statuses[status] for status in Status}
    summary = {"out": str(folder), "cases": count, **counts, "simulated": written.simulated, "cpu_s": written.cpu_s}
    lines = [f"{count:,} cases in {folder}: " + ", ".join(f"{n:,} {status}" for status, n in counts.items())]
    rows = Dataset(folder).rows([SECURE, "name", "where", *[SIMULATIONS] * (kind is SecurityRecipe)])
    secure = int(rows.secure.sum())
    summary |= {"secure": secure, "insecure": count - secure, "criteria": recipe.criteria.model_dump()}
    lines[0] += f"; {secure:,} secure"
    if kind is SecurityRecipe:
        runs = int(rows.simulations.sum())
        summary |= {"operating_points": count, "simulations": runs}
        lines = [f"{count:,} operating points in {folder}: {secure:,} secure, {count - secure:,} not ({runs:,} runs)"]
        for name, own in rows[~rows.secure].groupby("name"):
            if len(own) > count / 2:
                lines.append(f"Most fail by {name}, as in {own['where'].iloc[0]}")
    if counts[Status.FAILED]:
        lines.append("The column `reason` says why each failed.")
    lines += [f"Set aside a stray copy: {name}" for name in written.set_aside]
    lines += [f"Secure means that {recipe.criteria}.", *basis(facts)]
    return job.result(summary | facts | {"wall_s": time.monotonic() - began_s}, "\n".join(lines))


def _plan(cases: int | None, operating_points: int | None, contingencies: Path | None) -> Plan:
    if cases and operating_points:
        raise InputError("give --cases or --operating-points, not both")
    if cases:
        return Plan.SAMPLED
    if not (contingencies or operating_points):
        raise InputError("say what to simulate: --cases N, --operating-points N, or --contingencies FILE.csv")
    return Plan.SWEEP if operating_points else Plan.LISTED


if __name__ == "__main__":
    run_script(__file__)
