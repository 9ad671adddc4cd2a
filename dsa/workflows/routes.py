"""The routes to a model of a given accuracy, each followed as `transfer` would, with ideal PMUs at 0.5 s.

Our engine on the whole grid plays the dear simulator. A route is charged for the cases that it looks at.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dsa.arrays import Ints
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.grids.synthetic.guesses import Guesses, with_unknown_controls
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import score_on
from dsa.learn.model import Model
from dsa.learn.postfault.methods import DefaultMethod
from dsa.pmu.window import SAMPLES
from dsa.workflows.active import ActiveLearning, Fit
from dsa.workflows.compute import read_costs
from dsa.workflows.streams import Streams
from dsa.workflows.transfer.matching import GUESSES, Matching
from dsa.workflows.transfer.target import Learner
from dsa.workflows.transfer.ways import Transfer
from dsa.workflows.whole_grid.learner import MANY_LABELS, WholeGridLearner, scale_free
from dsa.workflows.whole_grid.rounds import Exploring

SCRATCH, TRANSFER, ACTIVE = "From scratch", "Transfer", "Active transfer"
GUESSED, MATCHED = "Our engine with guesses", "Our engine with matched guesses"
CURVES, MATCHING = "curves.json", "matching"
GROWTH = 2**0.5  # from one number of random labels to the next
CANDIDATES = 6000  # at most, of the cases, are those that labels are chosen among

# Dear labels and windows, runs of our own engine, the training's CPU seconds, and the test's figures by then.
Step = dict[str, Any]
Fits = Iterator[tuple[int, Model, float]]  # the cases learnt from, the model, and the CPU seconds that it is charged


def learning_curves(job: Transfer, recipe: Recipe, accuracy: float, unknown_share: float) -> dict[str, list[Step]]:
    """Each route's steps, up to the first that reaches the accuracy or the last that its cases allow."""
    folder, settings = job.folder, job.settings
    if folder.exists(CURVES):
        return folder.read_json(CURVES)
    blank = job.untrained(recipe, (SAMPLES,)) if isinstance(job.method, DefaultMethod) else None
    streams = Streams(folder, recipe, (blank or job.card).reader, job.seed, job.compute)
    test, cases = streams.test(settings.test_cases), streams.drawn("learning", settings.pool_size)
    cases.require_both_classes("the learning cases")
    own = _own_cases(streams, cases, settings.labels, unknown_share) if blank else {}
    routes = _Routes(job.learner(), blank, cases, test, accuracy)
    job.compute.train(folder, "Measuring learning curves", lambda: folder.write_json(CURVES, routes.curves(own)))
    return folder.read_json(CURVES)


def _own_cases(
    streams: Streams, truth: Examples, labels: int, unknown_share: float
) -> dict[str, tuple[Examples, Step]]:
    """By route, the same cases on an engine that lacks some controls, and what else the route has spent."""
    study, seed, folder = streams.recipe.study, streams.seed, streams.folder / MATCHING
    study = replace(study, grids=[with_unknown_controls(grid, unknown_share, seed) for grid in study.grids])
    drawn = replace(streams.store("learning").recipe, study=study, guesses=Guesses.drawn(study.grids, GUESSES, seed))

    def under(name: str, guesses: Guesses) -> Examples:
        store = replace(streams.store(name), recipe=replace(drawn, guesses=guesses))
        return streams.compute.gather(streams.folder, f"Simulating with the {name} guesses", store, truth.case_ids)

    assert drawn.guesses
    guessed, matching = under("unmatched", drawn.guesses.with_stated_loads), Matching(folder, drawn, streams.compute)
    ids = matching.most_disputed(guessed.cases[:CANDIDATES], labels)
    matched = under("matched", matching.matched(ids, truth.unstable[ids])[0])
    runs = min(len(guessed), CANDIDATES) + sum(stage["simulations"] for stage in read_costs(folder).values())
    return {
        GUESSED: (guessed, {"labels": 0, "own_runs": 0}),
        MATCHED: (matched, {"labels": len(ids), "own_runs": runs}),
    }


@dataclass(frozen=True, eq=False)
class _Routes:
    learner: Learner
    blank: Model | None  # a whole-grid model, unless the method is the paper's
    cases: Examples  # all labelled already, and their ids are their positions
    test: Examples
    accuracy: float

    def curves(self, own: dict[str, tuple[Examples, Step]]) -> dict[str, list[Step]]:
        settings, seed = self.learner.settings, self.learner.seed
        first = settings.first_batch
        drawn = self.cases[np.random.default_rng(seed).permutation(len(self.cases))]
        scratch, tuned = self._fits(drawn)
        curves = {SCRATCH: self._steps(_at_random(scratch, drawn, first))}
        curves[TRANSFER] = self._steps(_at_random(tuned, drawn, first))
        if self.blank:
            candidates = drawn[:CANDIDATES]
            query = Exploring(candidates, settings.batch, settings.strategy, seed)
            with TemporaryDirectory() as rounds:  # a round that was kept from an earlier run would cost nothing
                ids, label = candidates.case_ids[:first], lambda _, ids: self.cases[ids]
                active = ActiveLearning(Folder(rounds), ids, label, tuned, query, settings.labels)
                curves[ACTIVE] = self._steps(_timed(active.steps(LocalPool())))
            for step in curves[ACTIVE][1:]:  # the first labels are drawn at random, and need no windows
                step["windows"] = len(candidates)
        for name, (cases, spent) in own.items():
            steps = self._steps(_at_random(tuned, cases, MANY_LABELS))
            curves[name] = [step | spent | {"own_runs": spent["own_runs"] + step["learnt_from"]} for step in steps]
        return curves

    def _fits(self, drawn: Examples) -> tuple[Fit, Fit]:
        """From scratch, and from the bank's best source."""
        learner, blank = self.learner, self.blank
        plain: Callable[[Examples], Examples] = partial(scale_free, blank) if blank else lambda cases: cases
        initial = learner.initial_network(plain(drawn))

        def encoded(cases: Examples) -> Examples:
            return plain(cases).encoded(initial.encode)

        def whole_grid(start: Model, cases: Examples) -> Model:
            return WholeGridLearner(blank, start.network, learner.seed).fitted(cases, final=True) if blank else start

        source = learner.chosen(learner.rank_sources(initial, encoded(drawn[: learner.settings.first_batch])))
        start = source.model()
        return (
            lambda cases: whole_grid(learner.from_scratch(initial, encoded(cases)), cases),
            lambda cases: whole_grid(start, cases) if blank else learner.fine_tuned(initial, source, encoded(cases)),
        )

    def _steps(self, fits: Fits) -> list[Step]:
        steps: list[Step] = []
        for count, model, cpu_s in fits:
            figures = score_on(model.network, self.test.encoded(model.network.encode))
            spent = {"learnt_from": count, "labels": count, "windows": 0, "training_cpu_s": cpu_s}
            steps.append(spent | figures.model_dump(include={"accuracy", "unstable_recall", "unstable_share"}))
            if (figures.accuracy or 0) >= self.accuracy:
                break
        return steps


def _at_random(fit: Fit, drawn: Examples, first: int) -> Fits:
    """Only the last fit is charged, as if the number of labels needed had been known."""
    labels = 0
    while labels < len(drawn):
        labels, began_s = min(max(round(labels * GROWTH), first), len(drawn)), time.process_time()
        model = fit(drawn[:labels])
        yield labels, model, time.process_time() - began_s


def _timed(rounds: Iterable[tuple[Ints, Model]]) -> Fits:
    """Every round so far is charged, and nothing that the caller does between them."""
    spent_s, began_s = 0.0, time.process_time()
    for asked, model in rounds:
        spent_s += time.process_time() - began_s
        yield len(asked), model, spent_s
        began_s = time.process_time()
