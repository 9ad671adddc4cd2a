#!/usr/bin/env python3
"""`dsa train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dsa.data.claim import claim
from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.learn.core.supervised import Training
from dsa.learn.metrics import alarms, score
from dsa.learn.model import is_model, load_model
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.workflows.train import LEARNING, Material
from jobs.cli import run_script
from jobs.folders import lasting_folder
from jobs.learning import DefectOptions, Learning, RiskOptions, figures_text, meaning
from jobs.options import Count, Job, basis

KIND, FORMAT_VERSION = "trained model", 1
TrainingOptions = Annotated[Training, Parameter(name="*", group="Training")]


def train(
    dataset: str,
    /,
    *,
    train_workers: Count = 1,
    training: TrainingOptions = Training(),
    risk: RiskOptions = Risk(),
    defects: DefectOptions = Defects(),
    job: Job = Job(),
) -> str:
    """Train a model from scratch, with the supervised contrastive loss.

    Three operating points in ten are held out, to test the model and to calibrate it.

    Parameters
    ----------
    dataset
        Of operating points, for a pre-fault model, or of faults, for a post-fault one.
    train_workers
        Workers that train the network together. Each uses a GPU if Ray has enough.
    """
    if risk.calibration_cases:
        raise InputError("--calibration-cases is for commands that simulate: `train` calibrates on its held-out cases")
    material = Material(Dataset(lasting_folder(dataset)), job.seed, defects)
    training = training.settled(material.prefault)
    material.require_trainable(training, LEARNING)
    folder = job.folder(f"{Path(dataset).name}-model")
    settings = material.identity | {"training": training.model_dump(), "risk": risk.model_dump()}
    inputs = material.dataset.manifest.get("inputs")
    with claim(folder, KIND, FORMAT_VERSION, settings, finished=partial(is_model, folder), inputs=inputs):
        if not is_model(folder):
            with (
                Learning(train_workers=train_workers).compute(job, folder) as compute,
                compute.stage(folder, "Training"),
            ):
                compute.train(partial(material.make_model, training, risk, folder), folder)
    model = load_model(folder)
    held_out = material.held_out(model)
    figures = score(held_out.unstable, alarms(model.logits(held_out.rows)))
    covered = model.card.coverage.facts
    lines = [
        f"Held out: {figures_text(figures)}",
        model.card.bound,
        *meaning(model.card.design),
        *basis(covered),
        f"Model: {folder}",
    ]
    facts = {
        "task": "pre-fault" if material.prefault else "post-fault",
        "trained_on": model.card.provenance["trained_on"],
    }
    more = {"out": str(folder), "bound": model.card.bound, **covered}
    return job.result(figures | facts | more, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
