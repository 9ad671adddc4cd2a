#!/usr/bin/env python3
"""`dsa screen`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from dsa.analysis import screening
from dsa.data.claim import claim
from dsa.data.provenance import study_inputs
from dsa.data.simulate import Recipe
from dsa.grids.lists import read_contingencies
from dsa.grids.study import Plan, Study
from dsa.report.screen import screen_report
from dsa.sim.engine import SimulationSettings
from jobs.cli import run_script
from jobs.options import CriteriaOptions, GridOptions, Job, basis
from jobs.pools import simulation_pool
from jobs.progress import progress_bar

FaultTime = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=10))]
SHOWN = 10
RUNS_PER_CONTINGENCY = 15  # roughly, for planning


def screen(
    grid: str,
    /,
    *,
    contingencies: Path | None = None,
    clearing_time: FaultTime = 0.1,
    max_clearing_time: FaultTime = screening.LONGEST_FAULT_S,
    duration: float | None = None,
    angle_limit: float = 360.0,
    engine: Literal["batch", "andes"] = "batch",
    criteria: CriteriaOptions = CriteriaOptions(),
    options: GridOptions = GridOptions(),
    job: Job = Job(),
) -> str:
    """Find each contingency's critical clearing time, and rank them by margin.

    Parameters
    ----------
    grid
        A bundled name or a case file.
    contingencies
        A CSV list. By default, a solid fault at each end of every line, cleared by tripping the line.
    clearing_time
        Seconds in which protection clears those default faults. Margins and checks refer to it.
    max_clearing_time
        The longest fault to try, in seconds.
    duration
        Seconds to simulate. By default, a run lasts until its outcome is settled, and at most 20 s.
    angle_limit
        Degrees between two machines at which a case is unstable.
    engine
        The compiled simulator, or the far slower reference.
    """
    settings = SimulationSettings(engine=engine, duration_s=duration, window_s=0, angle_limit_deg=angle_limit)
    (loaded,) = options.load(grid)
    if contingencies:
        listed = read_contingencies(contingencies, loaded)
    else:
        listed = screening.line_end_faults(loaded, clearing_time)
    screening.require_room(listed, loaded, max_clearing_time, settings)
    study, folder = Study([loaded], contingencies=listed, plan=Plan.LISTED), job.folder(f"{Path(grid).stem}-screen")
    recipe, chosen = Recipe(study, 0, settings), criteria.chosen()
    identity: dict[str, Any] = {
        "study": study.digest,
        "criteria": chosen.model_dump(),
        "simulation": settings.model_dump(),
    }
    identity["max_clearing_time"] = max_clearing_time
    facts = {"grid": loaded.name, **recipe.facts}
    work_s = RUNS_PER_CONTINGENCY * len(listed) * recipe.case_cost_s
    finished, inputs = partial(folder.exists, "screen.csv"), study_inputs(study)
    with claim(folder, screening.KIND, screening.FORMAT_VERSION, identity, finished=finished, inputs=inputs, **facts):
        with simulation_pool(job, folder, work_s) as pool:
            ranked = screening.screen(pool, folder, loaded, listed, chosen, settings, progress_bar, max_clearing_time)
        table = folder.write_unless_edited("screen.csv", screening.to_csv(ranked, listed, loaded).encode())
        page = screen_report(loaded, listed, ranked, chosen, settings, max_clearing_time)
        report = folder.write_unless_edited("report.html", page.encode())

    worst = ranked.head(SHOWN)[["name", "cct_s", "margin_s", "finding", "critical_machines", "violations"]]
    insecure = ranked[~ranked.secure]
    lines = [worst.to_string(index=False, na_rep="–")]
    lines.append(f"{len(insecure):,} of {len(ranked):,} contingencies fail a check.")
    lines += [f"  {row.name}: {row.where}" for row in insecure.head(SHOWN).itertuples()]
    if cutting := int(((ranked.lost_generation_mw > 0) | (ranked.lost_load_mw > 0)).sum()):
        lines.append(
            f"{cutting:,} cut off generation or load: up to {ranked.lost_generation_mw.max():,.0f} MW "
            f"and {ranked.lost_load_mw.max():,.0f} MW."
        )
    lines += [f"Secure means that {chosen}.", *basis(facts), f"{table} and {report} are in {folder}"]
    summary = {"out": str(folder), "contingencies": len(ranked), "violating": len(insecure), "cpu_s": pool.cpu_s}
    summary |= {"table": str(folder / table), "report": str(folder / report), "criteria": chosen.model_dump()}
    return job.result(summary | facts | {"worst": worst.to_dict("records")}, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
