"""Adapting a model of either task to changed loading or topology.

The job's folder gets `model/`, `result.json` and `costs.json`. The rest is there so that the job can resume.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from dsa.data.dataset import Dataset
from dsa.data.provenance import study_inputs
from dsa.data.simulate import Recipe
from dsa.data.storage import MANIFEST, Folder
from dsa.grids.mix import AnyMix, Mix
from dsa.grids.sampling.domain import Domain, mix_of
from dsa.grids.study import Study, stream_seed
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, read_examples, stored_examples
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.retuning import Retuning, similar
from dsa.learn.core.scores import alarms, score_on
from dsa.learn.core.task import criteria_in
from dsa.learn.metrics import Evaluation, evaluate
from dsa.learn.model import Model, load_model
from dsa.learn.tasks import PRE_FAULT, require_task
from dsa.learn.trust.calibration import Risk
from dsa.settings import Settings
from dsa.workflows.active import ActiveLearning, Label
from dsa.workflows.compute import Compute, read_costs
from dsa.workflows.result import MODEL, CurvePoint, ModelResult

KIND = "adaptation"


class AdaptSettings(Settings):
    candidates: int = Field(default=5000, ge=1, le=1_000_000)
    """Unlabelled power flows, or half-second runs, to choose the labels from. At least the budget is used."""
    test_cases: int = Field(default=1000, ge=1, le=1_000_000)
    """Cases that the old and the new model are compared on."""
    target_score: float | None = Field(default=None, gt=0, le=100)
    """Stop once the mean of the two classes' recall, on the validation cases, reaches this percentage."""
    validation_cases: int = Field(default=300, ge=1, le=1_000_000)
    """Simulated only for a target score."""
    disputes: int = Field(default=30, ge=0, le=1_000_000)
    """Candidates that the old and the tuned network disagree on. If the old one wins these, its weights are kept."""


class AdaptResult(ModelResult):
    old: Evaluation  # the old model, on the same test
    label_simulations: int
    instances: int  # borrowed from the old dataset
    old_labels_hold: bool | None  # None without that dataset
    stopped_at: Literal["budget", "target score"]
    prefault: bool
    disputes: dict[str, int]  # how many the old and the new network won
    kept_old_weights: bool


def adapt(
    old: Model,
    study: Study,
    folder: Folder,
    *,
    mix: AnyMix | None = None,
    domain: Domain | None = None,
    source: Dataset | None = None,
    engine: Literal["batch", "andes"] = "batch",
    retuning: Retuning = Retuning(),
    settings: AdaptSettings = AdaptSettings(),
    risk: Risk = Risk(),
    seed: int = 0,
    compute: Compute | None = None,
) -> AdaptResult:
    """Make a model of the study's grid in `domain`. Whatever is not given is as the old model had it.

    `source` is the dataset that it was trained on, to borrow similar samples from. By default, where it was then.
    """
    card, covered, compute = old.card, old.card.coverage, compute or Compute()
    study = replace(study, grids=[covered.with_loads(grid) for grid in study.grids])
    mix = domain or mix or (mix_of(covered.mix) if covered.mix else Mix())
    study = study.within(mix) if isinstance(mix, Domain) else replace(study, mix=mix)
    recipe = card.task.recipe(card.design, covered, Recipe(study, seed, covered.settings(engine)))
    source = _trained_on(card) if source is None else source
    if source is not None:
        require_task(source, card.task)
    job = _Adaptation(folder, old, recipe, source, retuning.settled(), settings, risk, compute)
    depends_on = {
        "model": old.digest,
        "target": job.target,
        "source": source and source.manifest["settings"],
        "seed": seed,
        "retuning": job.retuning.model_dump(),
        "plan": settings.model_dump(),
        "risk": risk.model_dump(),
    }
    compute.run_job(folder, KIND, depends_on, job.run, inputs=study_inputs(recipe.study), **recipe.facts)
    return AdaptResult.load(folder)


def active_retuning(
    folder: Folder,
    start: Model,
    source: Examples | None,
    candidates: Examples,
    label: Label,
    settings: Retuning,
    seed: int,
) -> ActiveLearning:
    """Rounds of queries and fine-tuning. `start` is the old network with the new card. No examples are encoded."""
    card, unlabelled = start.card, candidates.features
    retuner = card.task.retuner(start.network, unlabelled, settings, _loss_of(card), seed)
    borrowed = source and similar(source, unlabelled, settings.instance_share, settings.method == "default")

    def fit(labelled: Examples) -> Model:
        design, network = retuner.retuned(card.design, labelled, borrowed)
        provenance = card.provenance | {"labels": len(labelled), "instances": len(borrowed or ())}
        return Model(card.model_copy(update={"design": design, "provenance": provenance}), network)

    encoded = candidates.encoded(start.network.encode)
    first = encoded.case_ids[retuner.first_queries(encoded.features)]
    return ActiveLearning(folder, encoded, first, label, fit, settings.budget, settings.batch, settings.strategy, seed)


@dataclass(frozen=True, eq=False)
class _Adaptation:
    folder: Folder
    old: Model
    recipe: Recipe  # of the new conditions, with the job's seed
    source: Dataset | None
    retuning: Retuning
    settings: AdaptSettings
    risk: Risk
    compute: Compute

    @property
    def target(self) -> dict[str, Any]:
        recipe = self.recipe
        return {"study": recipe.study.digest, "simulation": recipe.settings.model_dump()} | recipe.extra_settings

    def run(self) -> None:
        old, folder, compute = self.old, self.folder, self.compute
        card, candidates = self._candidates()
        test = self._drawn("test", self.settings.test_cases)
        labels_hold = self._labels_hold(self.source) if self.source else None
        source = read_examples(self.source, old.card.reader) if self.source and labels_hold else None
        start, label = Model(card, old.network), self._queries("labels").gather
        learning = active_retuning(folder / "rounds", start, source, candidates, label, self.retuning, self.recipe.seed)
        learning = replace(learning, enough=self._stopping_rule())
        with compute.stage(folder, "Labelling and fine-tuning") as stage:
            compute.coordinate(learning, stage.on_progress)
            stage.simulations = stored_examples(folder / "labels").simulations
        rounds = [(asked, load_model(kept)) for asked, kept in learning.rounds()]
        asked, model = rounds[-1]
        disputes = self._disputes(model, learning.candidates[~np.isin(candidates.case_ids, asked)])
        if kept_old := disputes["old"] > disputes["new"]:
            model = Model(model.card.model_copy(update={"design": card.design}), old.network)
        ids_per_point = card.task.ids_per_point(self.recipe)
        held_out = compute.calibration_cases(folder, self._store("calibration"), ids_per_point, self.risk)
        model = model.calibrated(held_out.encoded(old.network.encode), self.risk)
        model.save(folder / MODEL)

        # Only here, with every choice made, does a model meet the test cases.
        encoded = test.encoded(model.network.encode)
        AdaptResult(
            **dict(evaluate(model, encoded)),
            folder=folder,
            old=evaluate(old, test.encoded(old.network.encode)),
            labels=len(asked),
            label_simulations=stage.simulations,
            instances=model.card.provenance["instances"],
            old_labels_hold=labels_hold,
            stopped_at="budget" if len(asked) >= self.retuning.budget else "target score",
            curve=[CurvePoint.of(len(ids), fitted, encoded) for ids, fitted in rounds],
            coverage=card.coverage,
            prefault=card.task is PRE_FAULT,
            costs=read_costs(folder),
            disputes=disputes,
            kept_old_weights=kept_old,
        ).save()

    def _labels_hold(self, source: Dataset) -> bool:
        """Only if the mix alone differs: not the equipment, its dynamics, the contingencies or the rules."""
        mix, then, now = source.manifest["mix"], source.manifest["settings"], self.recipe
        return (
            mix is not None
            and then["study"] == replace(now.study, mix=mix_of(mix)).digest
            and criteria_in(then) == criteria_in(now.extra_settings)
            and all(then["simulation"][key] == getattr(now.settings, key) for key in ("angle_limit_deg", "duration_s"))
        )

    def _store(self, name: str, stream: str | None = None) -> ExampleStore:
        # The old model's digest keeps these points apart from any that it was trained or adapted on.
        seed = stream_seed(self.recipe.seed, f"{self.old.digest}/{stream or name}")
        return ExampleStore(self.folder / name, replace(self.recipe, seed=seed), self.old.card.reader)

    def _queries(self, name: str) -> ExampleStore:
        """For labels of the candidates."""
        store = self._store(name, "learning")
        return replace(store, recipe=self.old.card.task.queries(store.recipe))

    def _drawn(self, name: str, count: int) -> Examples:
        return self.compute.gather(self.folder, f"Simulating the {name} cases", self._store(name), np.arange(count))

    def _candidates(self) -> tuple[Card, Examples]:
        """The card of a model for the new conditions, and unlabelled samples of them."""
        old, store = self.old.card, self._store("candidates", "learning")
        ids = np.arange(max(self.settings.candidates, self.retuning.budget))
        with self.compute.stage(self.folder, old.task.unlabelled_stage) as stage:
            design, candidates = old.task.unlabelled(old.design, store, self.compute.pool, ids, stage.on_progress)
            stage.simulations = candidates.simulations
        made = {name: value for name, value in old.provenance.items() if name in ("training", "learning")}
        made |= {"adapted_from": self.old.digest, "seed": self.recipe.seed, "target": self.target}
        coverage = Coverage.of_recipe(self.recipe)
        return Card(design=design, coverage=coverage, provenance=made, defects=old.defects), candidates

    def _stopping_rule(self) -> Callable[[Model], bool] | None:
        if self.settings.target_score is None:
            return None
        validation = self._drawn("validation", self.settings.validation_cases)
        validation.require_both_classes("the validation cases")
        return partial(_reaches, self.settings.target_score, validation.encoded(self.old.network.encode))

    def _disputes(self, new: Model, unasked: Examples) -> dict[str, int]:
        """How many each network wins, of random candidates that they disagree on. No others change the accuracy."""
        differ = alarms(new.logits(unasked.rows)) != alarms(self.old.logits(unasked.rows))
        ids = np.random.default_rng(self.recipe.seed).permutation(unasked.case_ids[differ])[: self.settings.disputes]
        if not len(ids) or self.retuning.method == "paper":
            return {"old": 0, "new": 0}
        name = "Simulating cases that the two models dispute"
        cases = self.compute.gather(self.folder, name, self._queries("disputes"), ids).encoded(new.network.encode)
        won = int((alarms(new.logits(cases.rows)) == cases.unstable).sum())
        return {"old": len(ids) - won, "new": won}


def _trained_on(card: Card) -> Dataset | None:
    """Only a local path is followed: a model from elsewhere must not make us reach for an address of its choosing."""
    recorded = Path(str(card.provenance.get("dataset", "")))
    return Dataset(recorded) if recorded.is_absolute() and (recorded / MANIFEST).is_file() else None


def _loss_of(card: Card) -> StabilityLoss:
    """Cross-entropy and the model's own contrastive term. Queries lie along the boundary, and need no weights."""
    settings = card.provenance.get("training") or card.provenance.get("learning", {})
    contrast = {name: settings[name] for name in ("contrastive_weight", "temperature") if name in settings}
    return StabilityLoss(margin_weight=0, **contrast)


def _reaches(target: float, validation: Examples, model: Model) -> bool:
    figures = score_on(model.network, validation)
    return (figures.unstable_recall or 0) + (figures.stable_recall or 0) >= 2 * target
