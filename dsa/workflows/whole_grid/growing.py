"""Labelling until a whole-grid model is good, within a budget of CPU time."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dsa.grids.mix import EventKind, FieldMix
from dsa.learn.core.examples import Examples, joined
from dsa.learn.trust.calibration import Risk
from dsa.sim.results import Status
from dsa.workflows.active import ActiveLearning
from dsa.workflows.compute import read_costs, spent_s
from dsa.workflows.streams import Streams, stage_of
from dsa.workflows.whole_grid.learner import MANY_LABELS, WholeGridLearner
from dsa.workflows.whole_grid.rounds import Doubling, stopped_improving

VALIDATION = "validation"
CPU_MINUTES = 27.0
VALIDATION_CASES, MOST_LABELS = 3000, 128_000
TESTING_SHARE = 0.05  # of the CPU time that is left when the labels are planned
DEARER = 1.1  # than a validation case, which shares its operating point with more others
OUTSIDE_SHARE = 0.04  # as many labels again are of events outside the field mix, to teach their danger


@dataclass(frozen=True, eq=False)
class Growth:
    """A job's stages. What they can afford is measured once and stored, so a job that resumes keeps its plan."""

    streams: Streams
    budget: int | None  # of labels, in place of the CPU time's
    cpu_s: float  # for the job's stages, those already done included
    at_random: bool = False

    def first_labels(self) -> Examples:
        store = self.streams.store("labels", "learning")
        return self.streams.compute.gather(self.streams.folder, "Labelling at random", store, np.arange(MANY_LABELS))

    def calibration(self, risk: Risk) -> Examples:
        return self.streams.calibration(risk, None if self.budget else self._afford("calibration", 1))

    def learn(self, learner: WholeGridLearner) -> tuple[ActiveLearning, Examples]:
        """Store the model, not yet calibrated. Gives its rounds, and all that it learnt from."""
        folder, compute, labels = self.streams.folder, self.streams.compute, self.streams.store("labels", "learning")
        validation = self._validation
        budget = self.budget or self._afford("labels", 1 - TESTING_SHARE, learner.training_s(validation))
        budget = self.budget or min(max(budget, MANY_LABELS), MOST_LABELS)
        query, enough = Doubling(labels.recipe, self.at_random), partial(stopped_improving, validation)
        first = np.arange(MANY_LABELS)
        learning = ActiveLearning(folder / "rounds", first, labels.gather, learner.fitted, query, budget, enough)
        with compute.stage(folder, "Labelling and fine-tuning") as stage:
            compute.coordinate(learning, stage.on_progress)
            *_, (asked, _) = learning.rounds()
            stage.simulations = len(asked) - len(first)
            parts = [labels.gather(compute.pool, asked)]
        # They have done their work, and are as true as any other labels.
        labelled = parts[0] if self.budget else joined([*parts, validation, *self._outside(len(asked))])
        learner.train_into(folder, labelled, compute)
        return learning, labelled

    @cached_property
    def _validation(self) -> Examples:
        validation = self.streams.drawn(VALIDATION, VALIDATION_CASES)
        validation.require_both_classes("the validation cases")
        return validation

    def _outside(self, labels: int) -> list[Examples]:
        """A fault that is never cleared counts as unstable, whatever the angles do while it lasts."""
        recipe = self.streams.recipe
        if not isinstance(recipe.study.mix, FieldMix) or recipe.study.contingencies or recipe.settings.duration_s:
            return []
        mix = recipe.study.mix.model_copy(update={"kinds": (EventKind.THREE_LINES, EventKind.UNCLEARED)})
        streams = replace(self.streams, recipe=replace(recipe, study=replace(recipe.study, mix=mix)))
        outside = streams.drawn("unusual", round(OUTSIDE_SHARE * labels))
        spared = (outside.kinds == EventKind.UNCLEARED) & ~outside.unstable
        outside.cases.loc[spared, ["status", "margin"]] = Status.UNSTABLE.value, np.nan
        return [outside]

    def _afford(self, use: str, share: float, training_s: float = 0.0) -> int:
        cases, costs = len(self._validation), read_costs(self.streams.folder)
        case_s = DEARER * costs[stage_of(VALIDATION)]["cpu_s"] / cases + training_s
        left_s = self.cpu_s - spent_s(self.streams.folder)
        return self.streams.folder.once(f"affordable-{use}.json", lambda: max(int(share * left_s / case_s), 0))
