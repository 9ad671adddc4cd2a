#!/usr/bin/env python3
"""`dsa tune`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from dsa.data.claim import claim
from dsa.data.dataset import Dataset
from dsa.learn.core.supervised import Training
from dsa.pmu.defects import Defects
from dsa.workflows import tune as sweep
from dsa.workflows.train import TUNING, VALIDATION, Material
from jobs.cli import run_script
from jobs.folders import lasting_folder
from jobs.learning import DefectOptions, figures_text
from jobs.options import Job
from jobs.train import TrainingOptions

KIND, FORMAT_VERSION = "sweep", 1
TRIALS, CONFIG = "trials.json", "config.toml"


def tune(
    dataset: str,
    /,
    *,
    trials: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000))] = 16,
    training: TrainingOptions = Training(),
    defects: DefectOptions = Defects(),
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
    material = Material(Dataset(lasting_folder(dataset)), job.seed, defects)
    candidates = sweep.candidates(training, material.prefault, trials, job.seed)
    material.require_trainable(training, TUNING)
    material.require_both_classes(VALIDATION, "validation")
    folder, given = (
        job.folder(f"{Path(dataset).name}-sweep"),
        training.model_dump(exclude_unset=True, exclude_none=True),
    )
    settings = material.identity | {"training": given, "trials": trials}
    inputs = material.dataset.manifest.get("inputs")
    with claim(folder, KIND, FORMAT_VERSION, settings, finished=partial(folder.exists, TRIALS), inputs=inputs):
        if not folder.exists(TRIALS):
            from cluster.start import ray_session
            from cluster.tune import tune_on_ray

            with ray_session(job.address, job.workers, folder):
                scores = tune_on_ray(partial(sweep.trial, material, training), candidates, folder, job.workers)
            folder.write_json(TRIALS, [{"settings": c, **s} for c, s in zip(candidates, scores, strict=True)])
        results = folder.read_json(TRIALS)
        best = min(results, key=lambda result: (-result["checks"], result[sweep.LOSS]))
        if not folder.exists(CONFIG):
            folder.write(CONFIG, sweep.config_text(given | best["settings"], material.prefault).encode())
    stopped = sum(result["checks"] < sweep.CHECKS for result in results)
    lines = [
        f"{len(results)} trials, of which {stopped} were stopped early. The best: "
        + ", ".join(f"{name} {value}" for name, value in best["settings"].items()),
        f"Validation: {figures_text(best)}",
        f"Use it with --config {folder / CONFIG}",
    ]
    summary = {"out": str(folder), "config": str(folder / CONFIG), "stopped_early": stopped}
    return job.result(summary | {"best": best, "trials": results}, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
