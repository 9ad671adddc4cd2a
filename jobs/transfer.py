#!/usr/bin/env python3
"""`dsa transfer`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe
from dsa.errors import InputError
from dsa.learn.trust.calibration import Risk
from dsa.report.models import transfer_report
from dsa.sim.engine import SimulationSettings
from dsa.workflows.bank import Bank
from dsa.workflows.transfer import job as workflow
from dsa.workflows.transfer.target import TransferSettings
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import Learning, ModelPmus, RiskOptions, model_output
from jobs.common.options import Job, StudyOptions
from jobs.common.verdicts import guess_text, verdicts_text


def transfer(
    *grid: str,
    bank: str | None = None,
    data: str | None = None,
    engine: Literal["batch", "andes"] = "batch",
    duration: float | None = None,
    angle_limit: float = 360.0,
    settings: Annotated[TransferSettings, Parameter(name="*")] = TransferSettings(),
    risk: RiskOptions = Risk(),
    pmus: ModelPmus = ModelPmus(),
    learning: Learning = Learning(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Make a tested stability model of a grid from simulated cases, and a report on it.

    Parameters
    ----------
    grid
        A bundled name or a case file. Several are cases of one grid, such as its seasons.
    bank
        A bank from `dsa build-source-bank`. By default, one is built inside the output folder.
    data
        A labelled dataset to learn from, in place of a grid to simulate. A fifth of its operating points are the test.
    engine
        The simulator of the target grid.
    duration
        Seconds that a labelled case runs. By default, until its outcome is settled, and at most 20 s.
    angle_limit
        Degrees between two machines at which a case is unstable.
    """
    if data and (grid or options != StudyOptions()):
        raise InputError("--data takes the place of a grid and its options: give one or the other")
    sources = Bank(lasting_folder(bank)) if bank else None
    simulation = SimulationSettings(engine=engine, duration_s=duration, angle_limit_deg=angle_limit)
    result = workflow.transfer(
        Dataset(lasting_folder(data)) if data else Recipe(options.study(*grid), job.seed, simulation),
        job.folder(f"{Path(data or grid[0]).stem}-transfer"),
        bank=sources,
        method=learning.chosen(sources.method if sources else None),
        settings=settings,
        risk=risk,
        defects=pmus.defects(),
        seed=job.seed,
        compute=learning.compute(job),
    )
    learnt = f"Learnt from {result.labels:,} labels, starting from the source {result.source}."
    lines = [verdicts_text(result, result.model.card), "", guess_text(result), learnt]
    return model_output(job, result, transfer_report(result), lines)


if __name__ == "__main__":
    run_script(__file__)
