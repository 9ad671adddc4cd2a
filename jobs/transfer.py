#!/usr/bin/env python3
"""`dsa transfer`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.analysis.points import require_task
from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe
from dsa.errors import InputError
from dsa.learn.model import Coverage
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.report.transfer import transfer_report
from dsa.sim.engine import SimulationSettings
from dsa.workflows.bank import Bank
from dsa.workflows.transfer import RESULT, Transfer, TransferPlan, stored_result
from jobs.cli import run_script
from jobs.folders import lasting_folder
from jobs.learning import DefectOptions, Learning, RiskOptions, figures_text, verdicts_text
from jobs.options import Job, StudyOptions, basis

REPORT = "report.html"


def transfer(
    *grid: str,
    bank: str | None = None,
    data: str | None = None,
    engine: Literal["batch", "andes"] = "batch",
    duration: float | None = None,
    angle_limit: float = 360.0,
    plan: Annotated[TransferPlan, Parameter(name="*")] = TransferPlan(),
    risk: RiskOptions = Risk(),
    defects: DefectOptions = Defects(),
    learning: Learning = Learning(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Make a tested stability model of a grid from few labelled cases, and a report on it.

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
    method = learning.chosen(sources.method if sources else None)
    if sources and (method.name, method.design(1)) != (sources.method.name, sources.method.design(1)):
        raise InputError(f"{sources.folder} holds other networks than these options ask for: {sources.method!r}")
    settings = SimulationSettings(engine=engine, duration_s=duration, angle_limit_deg=angle_limit)
    labelled = require_task(Dataset(lasting_folder(data)), points=False) if data else None
    target = Recipe(options.study(*grid), job.seed, settings) if labelled is None else labelled
    folder = job.folder(f"{Path(data or grid[0]).stem}-transfer")
    work = Transfer(folder, target, method, plan, job.seed, sources, risk, defects)
    with work.claimed():
        if not folder.exists(RESULT):
            with learning.compute(job, folder) as compute:
                work.run(compute)
        result = stored_result(folder)
        report = folder.write_unless_edited(REPORT, transfer_report(result).encode())
    facts = Coverage(**result["coverage"]).facts
    places = {"out": str(folder), "model": str(folder / "model"), "report": str(folder / report)}
    lines = [
        figures_text(result),
        f"Learnt from {result['labels']:,} labels, starting from the source {result['source']}.",
        verdicts_text(result),
        *basis(facts),
        f"Model: {places['model']}",
        f"Report: {places['report']}",
    ]
    del result["swings"]
    return job.result(result | places | facts, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
