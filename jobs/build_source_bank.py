#!/usr/bin/env python3
"""`dsa build-source-bank`."""

from dataclasses import replace

from dsa.data.claim import MANIFEST
from dsa.workflows.bank import bank_settings, build_bank
from dsa.workflows.compute import read_costs
from jobs.cli import run_script
from jobs.common.learning import Learning, figures_text
from jobs.common.options import Job, StudyOptions


def build_source_bank(
    *grid: str, learning: Learning = Learning(), options: StudyOptions = StudyOptions(), job: Job = Job()
) -> str:
    """Simulate the source grids and train their models.

    Sources are drawn from the standard mix. `--mix` applies only to a grid that you add.

    Parameters
    ----------
    grid
        A grid of your own to add to the five IEEE grids. Sources that the bank already has are not trained again.
    """
    added = replace(options, mix=options.mix or "standard").study(*grid) if grid else None
    folder = job.folder("paper-source-bank" if learning.method == "paper" else "source-bank")
    method, seed = learning.chosen(), job.seed
    if added and folder.exists(MANIFEST):
        of_bank, seed = bank_settings(folder)
        method = learning.chosen(of_bank)
    bank = build_bank(folder, method, seed, learning.compute(job), added)
    sources = {source.name: source.summary for source in bank.sources}
    summary = {"out": str(folder), "method": method.name, "sources": sources, "costs": read_costs(folder)}
    lines = [f"{source.name}: {figures_text(source.validation)}" for source in bank.sources]
    return job.result(summary, "\n".join([*lines, f"The source bank is in {folder}"]))


if __name__ == "__main__":
    run_script(__file__)
