#!/usr/bin/env python3
"""`dsa adapt`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from cyclopts import Parameter

from dsa.analysis.points import SecurityRecipe, require_task, swept
from dsa.data.claim import MANIFEST
from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe
from dsa.errors import InputError
from dsa.grids.mix import Mix
from dsa.grids.sampling.domain import Domain, mix_of, read_domain
from dsa.grids.study import Study
from dsa.learn.model import Coverage, Model, load_model
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.trust.calibration import Risk
from dsa.report.adapt import adapt_report
from dsa.workflows.adapt import RESULT, Adaptation, AdaptPlan
from dsa.workflows.retuning import Retuning
from dsa.workflows.transfer import stored_result
from jobs.cli import run_script
from jobs.folders import lasting_folder
from jobs.learning import Learning, RiskOptions, figures_text, meaning, verdicts_text
from jobs.options import Job, StudyOptions, basis
from jobs.transfer import REPORT


def adapt(
    model: str,
    /,
    *grid: str,
    domain: str | None = None,
    data: str | None = None,
    engine: Literal["batch", "andes"] = "batch",
    retuning: Annotated[Retuning, Parameter(name="*", group="Active transfer")] = Retuning(),
    plan: Annotated[AdaptPlan, Parameter(name="*", group="Active transfer")] = AdaptPlan(),
    risk: RiskOptions = Risk(),
    options: StudyOptions = StudyOptions(),
    job: Job = Job(),
) -> str:
    """Bring a model up to date with changed loading or topology, from few new labels. The old model stays as it is.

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
    covered, design = old.card.coverage, old.card.design
    settings = covered.settings(engine)
    study = _study(old, options.study(*grid), read_domain(domain) if domain else None)
    recipe = Recipe(study, job.seed, settings)
    if isinstance(design, PrefaultDesign):
        recipe = SecurityRecipe(swept(study), job.seed, settings, design.criteria)
        design.inputs(recipe.features(np.arange(len(study.grids))))  # refuses another grid before anything is written
    folder = job.folder(f"{Path(grid[0]).stem}-adapted")
    work = Adaptation(folder, old, recipe, _source(old, data), retuning.settled(), plan, risk)
    with work.claimed():
        if not folder.exists(RESULT):
            with Learning().compute(job, folder) as compute:
                work.run(compute)
        result = stored_result(folder)
        report = folder.write_unless_edited(REPORT, adapt_report(result).encode())
    facts = Coverage(**result["coverage"]).facts
    places = {"out": str(folder), "model": str(folder / "model"), "report": str(folder / report)}
    lines = [
        f"Old model: {figures_text(result['old'])}",
        f"New model: {figures_text(result)}",
        verdicts_text(result),
        f"Learnt from {result['labels']:,} labels ({result['label_simulations']:,} simulations) and "
        f"{result['instances']:,} old samples, and stopped at the {result['stopped_at']}.",
        *["Fine-tuning did not help, so the old weights were kept, and calibrated afresh."]
        * result["kept_old_weights"],
        *meaning(design),
        *basis(facts),
        f"Model: {places['model']}",
        f"Report: {places['report']}",
    ]
    return job.result(result | places | facts, "\n".join(lines))


def _study(old: Model, study: Study, domain: Domain | None) -> Study:
    """Whatever was not given is as the old model had it."""
    covered, design = old.card.coverage, old.card.design
    study = replace(study, grids=[covered.with_loads(grid) for grid in study.grids])
    listed = design.listed if isinstance(design, PrefaultDesign) else covered.contingencies
    if listed and not study.contingencies:
        raise InputError(f"the model covers a list of {len(listed):,} contingencies: give it with --contingencies")
    measured = np.flatnonzero(np.isin(study.grids[0].buses.number, covered.pmu_buses))
    if study.pmus is None and covered.pmu_buses and not isinstance(design, PrefaultDesign):
        if lacking := set(covered.pmu_buses) - set(study.grids[0].buses.number.tolist()):
            raise InputError(f"the model measures bus {min(lacking)}, which {study.grids[0].name} lacks: give --pmus")
        study = replace(study, pmus=measured[np.argsort(study.grids[0].buses.number[measured])])
    mix = domain or (mix_of(covered.mix) if covered.mix else Mix())
    return study.within(mix) if isinstance(mix, Domain) else replace(study, mix=mix)


def _source(old: Model, data: str | None) -> Dataset | None:
    if data:
        return require_task(Dataset(lasting_folder(data)), points=old.card.design.kind == "prefault")
    # Only a local path is followed: a model from elsewhere must not make us reach for an address of its choosing.
    recorded = Path(str(old.card.provenance.get("dataset", "")))
    return Dataset(recorded) if recorded.is_absolute() and (recorded / MANIFEST).is_file() else None


if __name__ == "__main__":
    run_script(__file__)
