#!/usr/bin/env python3
"""`dsa adapt`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from dsa.api.common import chosen_mix
from dsa.data.dataset import Dataset
from dsa.grids.sampling.domain import read_domain
from dsa.learn.core.retuning import Retuning
from dsa.learn.model import load_model
from dsa.learn.trust.calibration import Risk
from dsa.report.figures import called_stable
from dsa.report.models import adapt_report
from dsa.workflows import adapt as workflow
from dsa.workflows.adapt import AdaptSettings
from jobs.cli import run_script
from jobs.common.folders import lasting_folder
from jobs.common.learning import Learning, ModelPmus, RiskOptions, model_output
from jobs.common.options import Job, StudyOptions
from jobs.common.verdicts import guess_text, verdicts_text


def adapt(
    model: str,
    /,
    *grid: str,
    domain: str | None = None,
    data: str | None = None,
    engine: Literal["batch", "andes"] = "batch",
    retuning: Annotated[Retuning, Parameter(name="*", group="Active transfer")] = Retuning(),
    settings: Annotated[AdaptSettings, Parameter(name="*", group="Active transfer")] = AdaptSettings(),
    risk: RiskOptions = Risk(),
    pmus: ModelPmus = ModelPmus(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Bring a model up to date with changed loading, topology or PMUs. The old model stays as it is.

    Without `--mix` or `--domain`, cases are drawn as the model's were.

    Parameters
    ----------
    model
        A pre-fault or post-fault model's folder.
    grid
        The grid as it now is: a bundled name or a case file. Several are cases of one grid.
    domain
        The new conditions: a TOML file, or paper, source, target-1 or target-2. By default, the model's own.
    data
        The dataset that the model was trained on, to borrow similar samples from. By default, where it was then.
    engine
        The simulator.
    """
    old = load_model(lasting_folder(model))
    result = workflow.adapt(
        old,
        options.study(*grid),
        job.folder(f"{Path(grid[0]).stem}-adapted"),
        mix=chosen_mix(options.mix, domain) if options.mix else None,
        domain=read_domain(domain) if domain else None,
        source=Dataset(lasting_folder(data)) if data else None,
        engine=engine,
        retuning=retuning,
        settings=settings,
        risk=risk,
        defects=pmus.defects(old.card.defects),
        seed=job.seed,
        compute=Learning().compute(job),
    )
    lines = [
        verdicts_text(result, result.model.card),
        "",
        guess_text(result),
        f"Old model, on the same cases: {called_stable(result.old)} {guess_text(result.old)}",
        f"Learnt from {result.labels:,} labels ({result.label_simulations:,} simulations) and "
        f"{result.instances:,} old samples, and stopped at the {result.stopped_at}.",
    ]
    if result.kept_old_weights:
        lines.append("Fine-tuning did not help, so the old weights were kept, and calibrated afresh.")
    return model_output(job, result, adapt_report(result), lines + old.card.meaning)


if __name__ == "__main__":
    run_script(__file__)
