"""Adapting a model of either task to changed loading or topology.

The job's folder gets `model/`, `result.json` and `costs.json`. The rest is there so that the job can resume.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from dsa.analysis.criteria import Criteria
from dsa.analysis.points import SecurityRecipe
from dsa.arrays import Ints
from dsa.data.claim import claim
from dsa.data.dataset import Dataset
from dsa.data.provenance import study_inputs
from dsa.data.simulate import Recipe, WindowRecipe
from dsa.data.storage import Folder
from dsa.grids.sampling.domain import mix_of
from dsa.grids.study import stream_seed
from dsa.learn.core.examples import Examples, gather, read_examples, stored_examples
from dsa.learn.metrics import Figures, alarms, evaluate, score
from dsa.learn.model import Card, Coverage, Model, load_model
from dsa.learn.prefault.networks import conditions
from dsa.learn.trust.calibration import Risk
from dsa.settings import Settings
from dsa.workflows.active import Campaign
from dsa.workflows.compute import Compute, read_costs
from dsa.workflows.retuning import Retuner, Retuning

KIND, FORMAT_VERSION = "adaptation", 1
RESULT = "result.json"
QUERY_BATCH = 2  # points sent to one actor, so that a round of queries keeps several busy
STAGES = {
    "test": "Simulating the test cases",
    "validation": "Simulating the validation cases",
    "labels": "Labelling and fine-tuning",
    "disputes": "Simulating cases that the two models dispute",
    "calibration": "Simulating the calibration cases",
}


class AdaptPlan(Settings):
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


@dataclass(frozen=True, eq=False)
class Adaptation:
    """One job. `recipe` holds the new conditions and the job's seed, and `source` is the old model's dataset."""

    folder: Folder
    old: Model
    recipe: Recipe
    source: Dataset | None
    retuning: Retuning
    plan: AdaptPlan
    risk: Risk

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder while the job runs and its report is written."""
        chosen = {name: getattr(self, name).model_dump() for name in ("retuning", "plan", "risk")}
        source = self.source and self.source.manifest["settings"]
        settings = {"model": self.old.digest, "target": self._target, "source": source, "seed": self.recipe.seed}
        finished, inputs = partial(self.folder.exists, RESULT), study_inputs(self.recipe.study)
        with claim(
            self.folder, KIND, FORMAT_VERSION, settings | chosen, finished=finished, inputs=inputs, **self.recipe.facts
        ):
            yield

    def run(self, compute: Compute) -> Figures:
        """Do what is left to do, and return the content of `result.json`."""
        plan, retuning, seed = self.plan, self.retuning, self.recipe.seed
        card, candidates = self._candidates(compute)
        test = self._drawn(compute, "test", plan.test_cases)
        source = None
        if self.source and self._labels_still_hold:
            source = read_examples(self.source, self._inputs, self.old.card.defects)
        retuner = Retuner(self.old, card, source, candidates.features, retuning, seed)
        enough = None
        if plan.target_score is not None:
            validation = self._drawn(compute, "validation", plan.validation_cases)
            validation.require_both_classes("the validation cases")
            enough = partial(_reaches, plan.target_score, validation.encoded(self.old.network.encode))
        label = self._gatherer("labels", self._queries)
        campaign = campaign_for(self.folder / "rounds", retuner, candidates, label)
        campaign = replace(campaign, enough=enough)
        with compute.stage(self.folder, STAGES["labels"]) as on_progress:
            compute.coordinate(campaign, on_progress)
        rounds = [(asked, load_model(folder)) for asked, folder in campaign.rounds()]
        asked, model = rounds[-1]
        disputes = self._disputes(compute, model, campaign.candidates[~np.isin(candidates.case_ids, asked)])
        if kept_old := disputes["old"] > disputes["new"]:
            model = Model(model.card.model_copy(update={"design": card.design}), self.old.network)
        label = partial(self._gatherer("calibration", self._stream("calibration")), compute.pool)
        held_out = compute.calibration_cases(self.folder, label, self._ids_per_point, self.risk)
        model = model.calibrated(held_out.encoded(self.old.network.encode), self.risk)
        model.save(self.folder / "model")
        result = self._compare(model, rounds, test) | {"disputes": disputes, "kept_old_weights": kept_old}
        self.folder.write_json(RESULT, result)
        return result

    @property
    def _target(self) -> Figures:
        recipe = self.recipe
        return {"study": recipe.study.digest, "simulation": recipe.settings.model_dump()} | recipe.extra_settings

    @property
    def _inputs(self) -> Callable[..., np.ndarray]:
        return self.old.card.design.inputs

    @property
    def _ids_per_point(self) -> int:
        return 1 if isinstance(self.recipe, SecurityRecipe) else self.recipe.study.cases_per_point

    @property
    def _labels_still_hold(self) -> bool:
        """Only if the mix alone differs: not the equipment, its dynamics, the contingencies or the rules."""
        assert self.source
        manifest, settings = self.source.manifest, self.recipe.settings
        then = manifest["settings"]
        return (
            manifest["mix"] is not None
            and then["study"] == replace(self.recipe.study, mix=mix_of(manifest["mix"])).digest
            and _criteria(then) == _criteria(self.recipe.extra_settings)
            and all(then["simulation"][name] == getattr(settings, name) for name in ("angle_limit_deg", "duration_s"))
        )

    def _stream(self, name: str) -> Recipe:
        # The old model's digest keeps these points apart from any that it was trained or adapted on.
        return replace(self.recipe, seed=stream_seed(self.recipe.seed, f"{self.old.digest}/{name}"))

    def _gatherer(self, name: str, recipe: Recipe) -> Callable[..., Examples]:
        defects = self.old.card.defects
        return partial(gather, recipe=recipe, inputs=self._inputs, defects=defects, folder=self.folder / name)

    @property
    def _queries(self) -> Recipe:
        recipe = self._stream("learning")
        return replace(recipe, most_points=QUERY_BATCH) if isinstance(recipe, SecurityRecipe) else recipe

    def _drawn(self, compute: Compute, name: str, count: int) -> Examples:
        with compute.stage(self.folder, STAGES[name]) as on_progress:
            return self._gatherer(name, self._stream(name))(compute.pool, np.arange(count), on_progress=on_progress)

    def _candidates(self, compute: Compute) -> tuple[Card, Examples]:
        """The card of a model for the new conditions, and unlabelled samples of them."""
        ids, recipe = np.arange(max(self.plan.candidates, self.retuning.budget)), self._stream("learning")
        design, made = self.old.card.design, self.old.card.provenance
        if isinstance(recipe, SecurityRecipe):
            with compute.stage(self.folder, "Solving unlabelled power flows"):
                table = recipe.features(ids)
            design = design.model_copy(update=conditions(table, recipe.extra_settings))
            features = self._inputs(table)
        else:
            short = WindowRecipe.of(recipe)
            with compute.stage(self.folder, "Simulating unlabelled windows", len(ids)) as on_progress:
                windows = self._gatherer("candidates", short)(compute.pool, ids, on_progress=on_progress)
            features = windows.features
        provenance: Figures = {name: made[name] for name in ("training", "learning") if name in made}
        provenance |= {"adapted_from": self.old.digest, "seed": self.recipe.seed, "target": self._target}
        card = Card(
            design=design, coverage=Coverage.of_recipe(recipe), provenance=provenance, defects=self.old.card.defects
        )
        return card, Examples(pd.DataFrame({"case_id": ids}), features)

    def _disputes(self, compute: Compute, new: Model, unasked: Examples) -> dict[str, int]:
        """How many each network wins, of random candidates that they disagree on. No others change the accuracy."""
        differ = alarms(new.logits(unasked.rows)) != alarms(self.old.logits(unasked.rows))
        ids = np.random.default_rng(self.recipe.seed).permutation(unasked.case_ids[differ])[: self.plan.disputes]
        if not len(ids) or self.retuning.method == "paper":
            return {"old": 0, "new": 0}
        with compute.stage(self.folder, STAGES["disputes"]) as on_progress:
            cases = self._gatherer("disputes", self._queries)(compute.pool, ids, on_progress=on_progress)
        won = int((alarms(new.logits(cases.encoded(new.network.encode).rows)) == cases.unstable).sum())
        return {"old": len(ids) - won, "new": won}

    def _compare(self, model: Model, rounds: list[tuple[Ints, Model]], test: Examples) -> Figures:
        """Only here, with every choice made, does a model meet the test cases."""
        old = evaluate(self.old, test.encoded(self.old.network.encode))
        test = test.encoded(model.network.encode)
        curve = [
            {"labels": len(ids), **score(test.unstable, alarms(fitted.logits(test.features)))} for ids, fitted in rounds
        ]
        costs, labels = read_costs(self.folder), len(rounds[-1][0])
        for name, stage in STAGES.items():
            if stage in costs:
                costs[stage]["simulations"] = _simulations(stored_examples(self.folder / name))
        return evaluate(model, test) | {
            "old": old,
            "labels": labels,
            "label_simulations": costs[STAGES["labels"]]["simulations"],
            "instances": model.card.provenance["instances"],
            "old_labels_hold": self._labels_still_hold if self.source else None,
            "stopped_at": "budget" if labels >= self.retuning.budget else "target score",
            "curve": curve,
            "coverage": model.card.coverage.model_dump(),
            "prefault": isinstance(self.recipe, SecurityRecipe),
            "costs": costs,
        }


def campaign_for(folder: Folder, retuner: Retuner, candidates: Examples, label: Callable[..., Examples]) -> Campaign:
    """Rounds of queries and fine-tuning. Neither the candidates nor what `label` gives are encoded."""
    plan, seed = retuner.plan, retuner.seed
    candidates = candidates.encoded(retuner.start.network.encode)
    first = candidates.case_ids[retuner.first_queries(candidates.features)]
    return Campaign(folder, candidates, first, label, retuner, plan.budget, plan.batch, plan.strategy, seed)


def _criteria(settings: Figures) -> Criteria | None:
    return Criteria(**settings["security"]) if "security" in settings else None


def _reaches(target: float, validation: Examples, model: Model) -> bool:
    figures = score(validation.unstable, alarms(model.logits(validation.features)))
    return bool(figures["unstable_recall"] + figures["stable_recall"] >= 2 * target)


def _simulations(examples: Examples) -> int:
    return int(examples.cases.simulations.sum()) if "simulations" in examples.cases else len(examples)
