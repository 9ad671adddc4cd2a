#!/usr/bin/env python3
"""`dsa simulate`."""

import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

import dsa
from dsa.analysis.paper import preset_named
from dsa.analysis.points import SecurityRecipe
from dsa.api.common import Workers
from dsa.api.simulation import Runs
from dsa.sim.results import Status
from jobs.cli import run_script
from jobs.common.options import Count, CriteriaOptions, Job, StudyOptions, basis, given
from jobs.common.pools import simulation_pool
from jobs.common.progress import progress_bar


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
        Draw this many cases: events of the mix, or rows of `--contingencies`.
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
    runs = dsa.simulate(
        options.load(*grid),
        options.contingencies,
        cases=cases,
        operating_points=operating_points,
        every_case=every_case,
        cases_per_point=cases_per_point,
        mix=options.mix,
        domain=domain,
        pmus=options.pmus,
        criteria=criteria.chosen(preset_named(preset).criteria),
        preset=preset,
        seed=job.seed,
        out=job.folder(f"{Path(grid[0]).stem}-dataset"),
        workers=Workers(partial(simulation_pool, job), progress_bar),
        engine=engine,
        window_s=window,
        precision=precision,
        early_stop=not no_early_stop,
        traces=traces,
        **given(duration_s=duration, angle_limit_deg=angle_limit, max_step_s=max_step),
    )
    summary, lines = _summary(runs)
    return job.result(summary | {"wall_s": time.monotonic() - began_s}, "\n".join(lines))


def _summary(runs: Runs) -> tuple[dict[str, Any], list[str]]:
    recipe, dataset, written = runs.recipe, runs.dataset, runs.written
    count, counts = len(dataset), {status.value: written.statuses[status] for status in Status}
    of_points, simulations, failing = isinstance(recipe, SecurityRecipe), 0, Counter[tuple[str, str]]()
    for shard in dataset.shard_names:  # one at a time, since a dataset need not fit in memory
        rows = dataset.shard_rows(shard, ["secure", *(("name", "violation", "simulations") if of_points else ())])
        simulations += int(rows.simulations.sum()) if of_points else len(rows)
        failing.update(
            rows[~rows.secure].reindex(columns=["name", "violation"], fill_value="").value_counts().to_dict()
        )
    secure = count - failing.total()
    summary = {"out": str(dataset.folder), "cases": count, **counts, "secure": secure, "insecure": count - secure}
    summary |= {"simulated": written.simulated, "cpu_s": written.cpu_s, "criteria": recipe.criteria.model_dump()}
    statuses = ", ".join(f"{n:,} {status}" for status, n in counts.items())
    lines = [f"{count:,} cases in {dataset.folder}: {statuses}; {secure:,} secure"]
    if of_points:
        summary |= {"operating_points": count, "simulations": simulations}
        verdicts = f"{secure:,} secure, {count - secure:,} not ({simulations:,} runs)"
        lines = [f"{count:,} operating points in {dataset.folder}: {verdicts}"]
        lines += [f"  {n:,} fail by {name}: {violation}" for (name, violation), n in failing.most_common(3)]
    if counts[Status.FAILED]:
        lines.append("The column `reason` says why each failed.")
    lines += [f"Set aside a stray copy: {name}" for name in written.set_aside]
    return summary | recipe.facts, [*lines, f"Secure means that {recipe.criteria}.", *basis(recipe.facts)]


if __name__ == "__main__":
    run_script(__file__)
