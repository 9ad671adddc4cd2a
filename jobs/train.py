#!/usr/bin/env python3
"""`dsa train`."""

from pathlib import Path

from dsa.data.dataset import Dataset
from dsa.learn.core.supervised import Training
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.workflows import train as workflow
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import DefectOptions, Learning, RiskOptions, TrainingOptions, figures_text
from jobs.common.options import Count, Job, basis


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
    data, folder = Dataset(lasting_folder(dataset)), job.folder(f"{Path(dataset).name}-model")
    compute = Learning(train_workers=train_workers).compute(job)
    result = workflow.train(data, folder, training=training, risk=risk, defects=defects, seed=job.seed, compute=compute)
    card, facts = result.model.card, result.model.card.coverage.facts
    lines = [f"Held out: {figures_text(result.held_out)}", card.bound, *card.meaning, *basis(facts), f"Model: {folder}"]
    made = {"task": card.task.name, "trained_on": card.provenance["trained_on"], "bound": card.bound}
    return job.result(result.held_out.model_dump() | made | {"out": str(folder)} | facts, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
