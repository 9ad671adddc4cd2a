#!/usr/bin/env python3
"""`dsa scaling-study`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from cluster.scaling import speeds
from dsa.report.scaling import advice, scaling_report
from dsa.workflows.bank import Bank
from dsa.workflows.cost import CostSettings, cost_study
from dsa.workflows.transfer.target import TransferSettings
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import REPORT, Learning
from jobs.common.options import Job, StudyOptions, basis
from jobs.common.progress import progress_bar


def scaling_study(
    *grid: str,
    price: Annotated[float, Parameter(validator=validators.Number(gte=0))] = 0.05,
    bank: str | None = None,
    settings: Annotated[CostSettings, Parameter(name="*", consume_multiple=True)] = CostSettings(),
    transfer: Annotated[TransferSettings, Parameter(name="*")] = TransferSettings(),
    learning: Learning = Learning(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Measure throughput, parallel efficiency and offline cost, and project them to more cores.

    Parameters
    ----------
    grid
        A bundled name or a case file. Several are cases of one grid, such as its seasons.
    price
        Of a core-hour, in your currency. Another price needs no new measurements.
    bank
        A bank from `dsa build-source-bank`. By default, one is built inside the output folder.
    """
    study, sources = options.study(*grid), Bank(lasting_folder(bank)) if bank else None
    folder = job.folder(f"{Path(grid[0]).stem}-scaling")
    result = cost_study(
        study,
        folder,
        partial(speeds, job.workers, progress_bar),
        learning.compute(job),
        workers=job.workers,
        price=price,
        bank=sources,
        method=learning.chosen(sources.method if sources else None),
        settings=settings,
        transfer=transfer,
        seed=job.seed,
    )
    figures = result.model_dump()
    report = folder.write_unless_edited(REPORT, scaling_report(figures).encode())
    own = [row for row in result.measured["throughput"] if row["grid"] == result.grid]
    lines = [f"Measured: {row['cases_per_s']:,.0f} cases a second with --workers {row['workers']}" for row in own]
    for row in result.projected:
        lines.append(f"Projected: {row['cases_per_s']:,.0f} on {row['cores']:,} cores, bound by {row['bound_by']}")
    lines += [*advice(figures), *basis(figures), f"Report: {folder / report}"]
    return job.result(figures | {"out": str(folder)}, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
