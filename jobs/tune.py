#!/usr/bin/env python3
"""`dsa tune`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from dsa.data.dataset import Dataset
from dsa.learn.core.supervised import Training
from dsa.workflows import tune as workflow
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import Learning, ModelPmus, TrainingOptions, figures_text
from jobs.common.options import Job


def tune(
    dataset: str,
    /,
    *,
    trials: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000))] = 16,
    training: TrainingOptions = Training(),
    pmus: ModelPmus = ModelPmus(),
    job: Job = Job(),
) -> str:
    """Search for the best training settings, and write them as a config file.

    It varies the contrastive weight, temperature, augmented share, learning rate, width and feature subset, except
    those that are given. The points that `dsa train` holds out play no part.

    Parameters
    ----------
    dataset
        Of operating points or of faults.
    trials
        Settings to try. The first is the default, and poor ones are stopped early.
    """
    data, folder = Dataset(lasting_folder(dataset)), job.folder(f"{Path(dataset).name}-sweep")
    result = workflow.tune(
        data,
        folder,
        trials=trials,
        training=training,
        defects=pmus.defects(),
        seed=job.seed,
        compute=Learning().compute(job),
    )
    best = ", ".join(f"{name} {value}" for name, value in result.best.settings.items())
    lines = [
        f"{len(result.trials)} trials, of which {result.stopped_early} were stopped early. The best: {best}",
        f"Validation: {figures_text(result.best)}",
        f"Use it with --config {result.config}",
    ]
    return job.result(result.model_dump() | {"out": str(folder)}, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
