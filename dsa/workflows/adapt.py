"""Adapting a model of either task to changed loading or topology.

The job's folder gets `model/`, `result.json` and `costs.json`. The rest is there so that the job can resume.
"""

from collections.abc import Callable, Sequence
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
from dsa.errors import InputError
from dsa.grids.mix import AnyMix, Mix
from dsa.grids.sampling.domain import Domain, mix_of
from dsa.grids.study import Study
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, Reader, read_examples, stored_examples
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.retuning import Retuning, similar
from dsa.learn.core.scores import alarms, score_on
from dsa.learn.core.task import criteria_in
from dsa.learn.metrics import Evaluation, evaluate
from dsa.learn.model import Model, load_model
from dsa.learn.tasks import PRE_FAULT, require_task
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import Defects
from dsa.settings import Settings
from dsa.workflows.active import ActiveLearning, FromCandidates, Label, Round
from dsa.workflows.compute import Compute, read_costs
from dsa.workflows.result import MODEL, CurvePoint, ModelResult
from dsa.workflows.streams import Streams
from dsa.workflows.whole_grid.growing import CPU_MINUTES, Growth
from dsa.workflows.whole_grid.learner import MANY_LABELS, WholeGridLearner, is_whole_grid
from dsa.workflows.whole_grid.rounds import Exploring

KIND = "adaptation"
Stop = Literal["budget", "target score", "point where it stopped improving"]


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
    cpu_minutes: float = Field(default=CPU_MINUTES, gt=0, le=100_000)
    """With no budget, a whole-grid model is given labels until it stops improving, or would cost more than this."""


class AdaptResult(ModelResult):
    old: Evaluation  # the old model, on the same test
    label_simulations: int
    instances: int  # borrowed from the old dataset
    old_labels_hold: bool | None  # None without that dataset
    stopped_at: Stop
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
    defects: Defects | None = None,
    seed: int = 0,
    compute: Compute | None = None,
) -> AdaptResult:
    """Make a model of the study's grid in `domain`. Whatever is not given is as the old model had it.

    `source` is the dataset that it was trained on, to borrow similar samples from. By default, where it was then.
    """
    card, covered, compute = old.card, old.card.coverage, compute or Compute()
    if "labelled_by" in card.provenance:
        raise InputError("this model is meant for a labeller's simulator: make another with `dsa transfer --labeller`")
    study = replace(study, grids=[covered.with_loads(grid) for grid in study.grids])
    mix = domain or mix or (mix_of(covered.mix) if covered.mix else Mix())
    study = study.within(mix) if isinstance(mix, Domain) else replace(study, mix=mix)
    recipe = card.task.recipe(card.design, covered, Recipe(study, seed, covered.settings(engine)))
    source = _trained_on(card) if source is None else source
    if source is not None:
        require_task(source, card.task)
    defects = card.defects if defects is None else defects.given if card.task is PRE_FAULT else defects
    if card.task is PRE_FAULT and not defects.ideal:
        raise InputError("a pre-fault model reads power flows, so it has no PMUs to describe")
    job = _Adaptation(folder, old, defects, recipe, source, retuning.settled(), settings, risk, compute)
    depends_on = {
        "model": old.digest,
        "target": job.target,
        "source": source and source.manifest["settings"],
        "seed": seed,
        "retuning": job.retuning.model_dump(),
        "plan": settings.model_dump(exclude=None if is_whole_grid(old) else {"cpu_minutes"}),
        "risk": risk.model_dump(),
    } | ({} if defects == card.defects else {"defects": defects.model_dump()})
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
    query = FromCandidates(encoded, settings.batch, settings.strategy, seed)
    return ActiveLearning(folder, first, label, fit, query, settings.budget)


@dataclass(frozen=True, eq=False)
class _Adaptation:
    folder: Folder
    old: Model
    defects: Defects  # of the new model's PMUs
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

    @property
    def _reader(self) -> Reader:
        return self.old.card.task.reader(self.old.inputs, self.defects)

    @property
    def _streams(self) -> Streams:
        """Apart from any points that the old model was trained or adapted on."""
        return Streams(self.folder, self.recipe, self._reader, self.recipe.seed, self.compute, f"{self.old.digest}/")

    @property
    def _budget(self) -> int | None:
        """If one was given."""
        return self.retuning.budget if "budget" in self.retuning.model_fields_set else None

    def run(self) -> None:
        old, folder = self.old, self.folder
        card, candidates = self._candidates()
        test = self._streams.drawn("test", self.settings.test_cases)
        labels_hold = self._labels_hold(self.source) if self.source else None
        start, few = Model(card, old.network), (self._budget or MANY_LABELS) < MANY_LABELS
        until_good = is_whole_grid(old) and not few
        learning, held_out = self._until_good(start) if until_good else self._from_few(start, candidates, labels_hold)
        rounds = [(asked, load_model(kept)) for asked, kept in learning.rounds()]
        asked, model = rounds[-1]
        if until_good:  # its labels are not among these candidates, and it is trained once more after the rounds
            model, unasked = load_model(folder / MODEL), candidates
        else:
            unasked = candidates[~np.isin(candidates.case_ids, asked)]
        disputes = self._disputes(model, unasked.encoded(old.network.encode))
        early: Stop = "point where it stopped improving" if until_good else "target score"
        if kept_old := disputes["old"] > disputes["new"]:
            model = Model(model.card.model_copy(update={"design": card.design}), old.network)
        model = model.calibrated(held_out.encoded(old.network.encode), self.risk)
        model.save(folder / MODEL)

        # Only here, with every choice made, does a model meet the test cases.
        encoded = test.encoded(model.network.encode)
        AdaptResult(
            **dict(evaluate(model, encoded)),
            folder=folder,
            old=evaluate(old, test.encoded(old.network.encode)),
            labels=len(asked),
            label_simulations=int(read_costs(folder)["Labelling and fine-tuning"]["simulations"]),
            instances=model.card.provenance.get("instances", 0),
            old_labels_hold=labels_hold,
            stopped_at="budget" if len(asked) >= learning.budget else early,
            curve=[CurvePoint.of(len(ids), fitted, encoded) for ids, fitted in rounds],
            coverage=card.coverage,
            prefault=card.task is PRE_FAULT,
            costs=read_costs(folder),
            disputes=disputes,
            kept_old_weights=kept_old,
        ).save()

    def _from_few(self, start: Model, candidates: Examples, borrow: bool | None) -> tuple[ActiveLearning, Examples]:
        """Gives the rounds, and the calibration cases."""
        rounds, label = self.folder / "rounds", self._queries("labels").gather
        seed, retuning = self.recipe.seed, self.retuning
        if is_whole_grid(start):
            first = candidates.case_ids[np.argsort(abs(start.logits(candidates.rows)))[: retuning.first_batch]]
            query = Exploring(candidates, retuning.batch, retuning.strategy, seed)
            fit = WholeGridLearner(start, None, seed).fitted
            learning = ActiveLearning(rounds, first, label, fit, query, retuning.budget)
        else:
            source = read_examples(self.source, self._reader) if self.source and borrow else None
            learning = active_retuning(rounds, start, source, candidates, label, retuning, seed)
        learning = replace(learning, enough=self._stopping_rule())
        with self.compute.stage(self.folder, "Labelling and fine-tuning") as stage:
            self.compute.coordinate(learning, stage.on_progress)
            stage.simulations = stored_examples(self.folder / "labels").simulations
        ids_per_point = start.card.task.ids_per_point(self.recipe)
        return learning, self.compute.calibration_cases(
            self.folder, self._streams.store("calibration"), ids_per_point, self.risk
        )

    def _until_good(self, start: Model) -> tuple[ActiveLearning, Examples]:
        """Store the model. Gives its rounds, and its calibration cases."""
        streams = replace(self._streams, prefix=f"{self.old.digest}/growth/")
        growth = Growth(streams, self._budget, 60 * self.settings.cpu_minutes, self.retuning.strategy == "random")
        held_out = growth.calibration(self.risk)
        return growth.learn(WholeGridLearner(start, None, self.recipe.seed))[0], held_out

    def _labels_hold(self, source: Dataset) -> bool:
        """Only if the mix alone differs: not the equipment, its dynamics, the contingencies or the rules."""
        mix, then, now = source.manifest["mix"], source.manifest["settings"], self.recipe
        return (
            mix is not None
            and then["study"] == replace(now.study, mix=mix_of(mix)).digest
            and criteria_in(then) == criteria_in(now.extra_settings)
            and all(then["simulation"][key] == getattr(now.settings, key) for key in ("angle_limit_deg", "duration_s"))
        )

    def _queries(self, name: str) -> ExampleStore:
        """For labels of the candidates."""
        store = self._streams.store(name, "learning")
        return replace(store, recipe=self.old.card.task.queries(store.recipe))

    def _candidates(self) -> tuple[Card, Examples]:
        """The card of a model for the new conditions, and unlabelled samples of them."""
        old, store = self.old.card, self._streams.store("candidates", "learning")
        ids = np.arange(max(self.settings.candidates, self.retuning.budget))
        with self.compute.stage(self.folder, old.task.unlabelled_stage) as stage:
            design, candidates = old.task.unlabelled(old.design, store, self.compute.pool, ids, stage.on_progress)
            stage.simulations = candidates.simulations
        made = {name: value for name, value in old.provenance.items() if name in ("training", "learning")}
        made |= {"adapted_from": self.old.digest, "seed": self.recipe.seed, "target": self.target}
        coverage = Coverage.of_recipe(self.recipe)
        return Card(design=design, coverage=coverage, provenance=made, defects=self.defects), candidates

    def _stopping_rule(self) -> Callable[[Sequence[Round]], bool] | None:
        if self.settings.target_score is None:
            return None
        validation = self._streams.drawn("validation", self.settings.validation_cases)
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


def _reaches(target: float, validation: Examples, rounds: Sequence[Round]) -> bool:
    figures = score_on(rounds[-1][1].network, validation)
    return (figures.unstable_recall or 0) + (figures.stable_recall or 0) >= 2 * target
