"""A transfer whose truth is another simulator. Our engine does the teaching, with guesses at what it cannot model.

The dear runs do two things: labels match those guesses, and random checks test the model and give its bound.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from dsa.arrays import Floats, Ints
from dsa.data.labeller.answers import LABELS
from dsa.data.labeller.asking import LabellerFails
from dsa.data.labeller.recipe import LabelledRecipe, require_answers
from dsa.data.labeller.settings import Labeller
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.grids.mix import FieldMix
from dsa.grids.study import stream_seed
from dsa.grids.synthetic.guesses import Guesses
from dsa.learn.core.examples import Examples, ExampleStore, Reader, joined
from dsa.learn.core.scores import log_losses, score_on
from dsa.learn.model import Model
from dsa.learn.postfault.examples import recording
from dsa.learn.postfault.similarity import Profiles, dissimilarity
from dsa.learn.postfault.whole_grid import LOOKS
from dsa.learn.trust.calibration import Risk
from dsa.pmu.window import SAMPLES
from dsa.sim.results import Status
from dsa.workflows.bank import method_profiles
from dsa.workflows.transfer.matching import GUESSES, Match, Matching
from dsa.workflows.transfer.target import Ranked
from dsa.workflows.transfer.ways import Learnt, Transfer
from dsa.workflows.whole_grid.learner import scale_free

CALLS = "labeller"
SPARE_CHECKS = 2.5  # standard deviations of the count of unstable ones


class DearRuns(BaseModel):
    """What the other simulator did for a model."""

    labels: int
    checks: int
    paid: int  # runs in its folder, with any that had to be made again
    failed: int  # of both, as the labeller says
    recorded: int  # of the checks
    unknown_units: int
    match: Match | None  # None with too few labels
    own_labels: int
    own_accuracy: float | None  # on our engine's own test cases, with the guesses
    own_uncertain: float | None


def recordings(runs: Examples) -> int:
    return int(runs.cases.recorded.sum()) if runs else 0


def checks_needed(risk: Risk, unstable_share: float) -> int:
    return math.ceil((risk.unstable_needed + SPARE_CHECKS * math.sqrt(risk.unstable_needed)) / unstable_share)


@dataclass(frozen=True, eq=False)
class DearTarget:
    job: Transfer
    target: Recipe
    labeller: Labeller

    @property
    def name(self) -> str:
        """As a source."""
        return f"{self.target.study.grids[0].name} on gridsa's engine"

    @property
    def calls(self) -> Folder:
        return Folder(self.labeller.folder or self.job.folder / CALLS)

    @cached_property
    def guesses(self) -> Guesses:
        return Guesses.drawn(self.target.study.grids, GUESSES, stream_seed(self.job.seed, "guesses"))

    @cached_property
    def candidates(self) -> Examples:
        """Random cases on our engine, as a source model reads them."""
        job, recipe = self.job, replace(self._stream("dear"), guesses=self.guesses.with_stated_loads)
        store, ids = ExampleStore(job.folder / "candidates", recipe, job.card.reader), np.arange(job.settings.pool_size)
        candidates = job.compute.gather(job.folder, "Simulating the candidates", store, ids)
        candidates.require_both_classes(f"the cases of {recipe.study.grids[0].name}")
        return candidates

    @cached_property
    def check_ids(self) -> Ints:
        """A random case of each of so many operating points."""
        count, per_point = self.job.settings.checks, self.target.study.cases_per_point
        if count is None:
            count = checks_needed(self.job.risk, self.candidates.unstable.mean())
        return np.arange(count) * per_point + np.random.default_rng(self.job.seed).integers(per_point, size=count)

    def matched(self) -> tuple[Recipe, Examples, Match | None]:
        """The target with the best guesses, and the labels that were paid for."""
        job, count = self.job, self.job.settings.labels
        total = f"{count + len(self.check_ids):,} runs in all: {count:,} labels and {len(self.check_ids):,} checks"
        with job.compute.progress(f"The labeller will be asked for {total}"):
            matching = Matching(job.folder, replace(self._stream("dear"), guesses=self.guesses), job.compute)
        ids = self.candidates.case_ids[:0]
        if count:
            at_random = job.settings.strategy == "random"
            ids = np.sort(job.random_ids) if at_random else matching.most_disputed(self.candidates.cases, count)
        labels = self._labelled("dear", self.guesses.with_stated_loads.only(0))
        require_answers((labels, ids), (self._labelled("checks", self.guesses), self.check_ids))
        labelled = self._asked("labels", labels, ids, job.card.reader)
        known = labelled[(labelled.cases.status != Status.FAILED).to_numpy()]
        guesses, match = matching.matched(known.case_ids, known.unstable)
        return replace(self.target, guesses=guesses), labelled, match

    def checks(self, guesses: Guesses | None, reader: Reader) -> Examples:
        """Where the labeller records nothing, the windows are our engine's, with these guesses."""
        return self._asked("checks", self._labelled("checks", guesses), self.check_ids, reader)

    def ranked(self, model: Model, learnt: Learnt, checks: Examples) -> list[dict[str, Any]]:
        """The guessed grid among the bank's sources, nearest to the checks first. Losses are at 0.5 s."""
        method, checks, look = self.job.method, checks.trainable(), model.looks.index(SAMPLES)
        if not checks:
            return []
        theirs = method_profiles(method, plain := scale_free(model, checks))

        def row(name: str, profiles: Profiles, logits: Floats) -> Ranked:
            distance, loss = dissimilarity(profiles, theirs), float(log_losses(checks.unstable, logits).mean())
            return Ranked(name=name, distance=distance, loss=loss, chosen=name == self.name)

        own_profiles = method_profiles(method, self.candidates.trainable())
        own = {"cases": len(learnt.labelled), "validation": score_on(model.network, learnt.test).model_dump()}
        rows = [own | row(self.name, own_profiles, model.network.look_logits(checks.rows)[:, look])]
        rows += [s.summary | row(s.name, s.profiles, s.model().logits(plain.rows)) for s in learnt.bank.sources]
        return sorted(rows, key=lambda ranked: ranked["distance"])

    def _stream(self, name: str) -> Recipe:
        """The other simulator runs its own models as they are, so the field mix has no errors of model here."""
        return replace(self._exact, seed=stream_seed(self.job.seed, name))

    @cached_property
    def _exact(self) -> Recipe:
        study = self.target.study
        if not isinstance(study.mix, FieldMix):
            return self.target
        mix = study.mix.model_copy(update={"inertia_error": 0.0, "gain_error": 0.0, "load_error": 0.0})
        return replace(self.target, study=replace(study, mix=mix))

    def _labelled(self, stream: str, guesses: Guesses | None) -> LabelledRecipe:
        recipe = LabelledRecipe.of(recording(self._stream(stream), LOOKS), self.labeller, self.calls)
        return replace(recipe, guesses=guesses)

    def _asked(self, name: str, recipe: LabelledRecipe, ids: Ints, reader: Reader) -> Examples:
        """Nothing is stored here: the labeller's own folders hold all that was paid for."""
        if not len(ids):
            return self.candidates[:0]
        parts: list[Examples] = []
        with self.job.compute.stage(self.job.folder, f"Asking the labeller for {name}", len(ids)) as stage:
            for part in self.job.compute.pool.run(recipe, ids, partial(_with_origin, reader)):
                parts.append(part)
                stage.on_progress(sum(map(len, parts)), len(ids))
        found = joined(parts)
        if len(lacking := found.cases.reason[~found.cases.answered]):
            raise LabellerFails(
                f"{len(lacking):,} case(s) lack an answer. For the first, {lacking.iloc[0]}. The same command asks for "
                f"these alone. If they cannot be run, give them the status failed in a {LABELS} beside that log."
            )
        return found[np.argsort(found.case_ids)]


def _with_origin(reader: Reader, shard: Shard) -> Examples:
    examples = reader(shard)
    return Examples(examples.cases.join(shard.rows[["recorded", "answered", "reason"]]), examples.rows)
