#!/usr/bin/env python3
"""`dsa train`."""

from pathlib import Path

from dsa.data.dataset import Dataset
from dsa.learn.core.supervised import Training
from dsa.learn.trust.calibration import Risk
from dsa.report.training import training_report
from dsa.workflows import train as workflow
from jobs.cli import Refusal, run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import REPORT, Learning, ModelPmus, RiskOptions, TrainingOptions, figures_text
from jobs.common.options import Count, Job, basis


def train(
    dataset: str,
    /,
    *,
    train_workers: Count = 1,
    keep_beaten: bool = False,
    training: TrainingOptions = Training(),
    risk: RiskOptions = Risk(),
    pmus: ModelPmus = ModelPmus(),
    job: Job = Job(),
) -> str:
    """Train a model from scratch, and write a report that holds it against baselines.

    Three to five operating points in ten are held out, to test the model and to calibrate it. A model that a baseline
    clearly beats is not kept.

    Parameters
    ----------
    dataset
        Of operating points, for a pre-fault model, or of faults, for a post-fault one.
    train_workers
        Workers that train the network together. Each uses a GPU if Ray has enough.
    keep_beaten
        Keep the model even if a baseline clearly beats it.
    """
    data, folder = Dataset(lasting_folder(dataset)), job.folder(f"{Path(dataset).name}-model")
    compute = Learning(train_workers=train_workers).compute(job)
    result = workflow.train(
        data,
        folder,
        training=training,
        risk=risk,
        defects=pmus.defects(),
        keep_beaten=keep_beaten,
        seed=job.seed,
        compute=compute,
    )
    report, facts = folder / folder.write_unless_edited(REPORT, training_report(result).encode()), result.coverage.facts
    summary = result.model_dump(include={"task", "validation"}) | {"out": str(folder), "report": str(report)} | facts
    if not (figures := result.held_out):
        raise Refusal(result.refusal, job.result(summary | {"kept": False}, f"Report: {report}"))
    card, rivals = result.model.card, {name: figures.baselines.get(key) for key, name in workflow.BASELINES.items()}
    lines = [
        f"Held out: {figures_text(figures)}",
        f"Baselines: {', '.join(f'{rival.accuracy:.2f}% by {name}' for name, rival in rivals.items() if rival)}",
        f"Verdicts: {figures.uncertain:.2f}% uncertain. {card.bound}",
        *card.meaning,
        *(f"Warning: {caution}" for caution in result.cautions),
        *basis(facts),
        f"Model: {folder}",
        f"Report: {report}",
    ]
    made = {"kept": True, "trained_on": card.provenance["trained_on"], "bound": card.bound, "cautions": result.cautions}
    return job.result(figures.model_dump() | summary | made, "\n".join(lines))


if __name__ == "__main__":
    run_script(__file__)
