#!/usr/bin/env python3
"""`dsa transfer`."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.data.dataset import Dataset
from dsa.data.labeller.settings import Labeller
from dsa.data.simulate import Recipe
from dsa.errors import InputError
from dsa.learn.trust.calibration import Risk
from dsa.report import figures
from dsa.report.models import transfer_report
from dsa.sim.engine import SimulationSettings
from dsa.workflows.bank import Bank
from dsa.workflows.transfer import job as workflow
from dsa.workflows.transfer.target import TransferSettings
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import Learning, ModelPmus, RiskOptions, model_output
from jobs.common.options import Count, Job, StudyOptions
from jobs.common.verdicts import guess_text, verdicts_text


@Parameter(name="*", group="Labels from another simulator")
@dataclass(frozen=True, kw_only=True)
class Labelling:
    labeller: str | None = None
    """A command that runs your own simulator. It is called with a folder as its last argument, and with no shell."""
    by_hand: bool = False
    """Write those folders and stop, for a simulator on another machine. The same command goes on once they are back."""
    labeller_folder: str | None = None
    """Where its runs are kept; by default, labeller in the output folder. Name an earlier job's to reuse them."""
    labeller_calls: Count = 1
    """The most calls at once, such as the number of your licences."""
    labeller_timeout: float = Labeller().timeout_s
    """Seconds that a call may take for each of its contingencies."""

    def chosen(self) -> Labeller | None:
        if self == Labelling():
            return None
        try:
            words = tuple(shlex.split((self.labeller or "").replace(os.sep, "/")))  # a backslash would escape
        except ValueError as error:
            raise InputError(f"--labeller cannot be split into words: {error}") from None
        if bool(words) == self.by_hand:
            raise InputError("give either --labeller with a command, or --by-hand")
        folder = self.labeller_folder and str(lasting_folder(self.labeller_folder))
        return Labeller(command=words, folder=folder, calls=self.labeller_calls, timeout_s=self.labeller_timeout)


def transfer(
    *grid: str,
    bank: str | None = None,
    data: str | None = None,
    engine: Literal["batch", "andes"] = "batch",
    duration: float | None = None,
    angle_limit: float = 360.0,
    settings: Annotated[TransferSettings, Parameter(name="*")] = TransferSettings(),
    risk: RiskOptions = Risk(),
    labelling: Labelling = Labelling(),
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
        labeller=labelling.chosen(),
        seed=job.seed,
        compute=learning.compute(job),
    )
    learnt = f"Learnt from {result.labels:,} labels, starting from the source {result.source}."
    learnt = figures.dear_runs(result.labeller) if result.labeller else learnt
    lines = [verdicts_text(result, result.model.card), "", guess_text(result), learnt]
    return model_output(job, result, transfer_report(result), lines)


if __name__ == "__main__":
    run_script(__file__)
