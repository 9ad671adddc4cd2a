#!/usr/bin/env python3
"""`dsa screen`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

import dsa
from dsa.analysis import screening
from dsa.api.common import Workers
from jobs.cli import run_script
from jobs.common.options import CriteriaOptions, GridOptions, Job, basis
from jobs.common.pools import simulation_pool
from jobs.common.progress import progress_bar

FaultTime = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=10))]
SHOWN = 10


def screen(
    grid: str,
    /,
    *,
    contingencies: Path | None = None,
    clearing_time: FaultTime | None = None,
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
        Seconds in which protection clears those default faults, by default 0.1. Margins and checks refer to it.
    max_clearing_time
        The longest fault to try, in seconds.
    duration
        Seconds to simulate. By default, a run lasts until its outcome is settled, and at most 20 s.
    angle_limit
        Degrees between two machines at which a case is unstable.
    engine
        The compiled simulator, or the far slower reference.
    """
    (loaded,) = options.load(grid)
    folder = job.folder(f"{Path(grid).stem}-screen")
    found = dsa.screen(
        loaded,
        contingencies,
        clearing_time_s=clearing_time,
        max_clearing_time_s=max_clearing_time,
        criteria=criteria.chosen(),
        out=folder,
        workers=Workers(partial(simulation_pool, job), progress_bar),
        engine=engine,
        duration_s=duration,
        angle_limit_deg=angle_limit,
    )
    ranked, chosen, facts = found.table, found.recipe.criteria, found.recipe.facts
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
    lines += [
        f"Secure means that {chosen}.",
        *basis(facts),
        *(f"{name.title()}: {at}" for name, at in found.files.items()),
    ]
    summary = {"out": str(folder), "contingencies": len(ranked), "violating": len(insecure), "cpu_s": found.cpu_s}
    summary |= {"grid": loaded.name, **found.files, "criteria": chosen.model_dump()}
    return job.result(summary | facts | {"worst": worst.to_dict("records")}, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
