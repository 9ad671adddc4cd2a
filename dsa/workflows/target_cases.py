"""The target's cases that no model chose, and what a job can afford of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dsa.arrays import Floats
from dsa.data.dataset import Dataset
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe, WindowRecipe
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.study import stream_seed
from dsa.learn.card import Card
from dsa.learn.core.examples import Examples, ExampleStore, Inputs, Reader
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.postfault.examples import recording
from dsa.learn.trust.calibration import Risk, independent
from dsa.pmu.defects import Defects
from dsa.workflows.compute import Compute
from dsa.workflows.whole_grid import untrained

TEST_FOLDS = 5  # of a labelled dataset, one operating point in five is kept for the test
MODES, SURVEYED_CASES = "modes", 768


class Split(NamedTuple):
    test: Examples
    learning: Examples
    calibration: Examples


def split_dataset(dataset: Dataset, examples: Examples, risk: Risk, seed: int) -> Split:
    examples.require_both_classes(f"the cases of {dataset.folder}")
    if examples.cases.operating_point.nunique() < 2:
        raise InputError(f"{dataset.folder} has one operating point, and the test needs some of its own")
    drawn, test = examples.split(TEST_FOLDS, seed)
    rest, held_out = drawn.split(TEST_FOLDS - 1, seed)
    if independent(held_out).unstable.sum() >= risk.unstable_needed:  # otherwise they prove nothing
        drawn = rest
    drawn.require_both_classes(f"the learning cases of {dataset.folder}")
    return Split(test, drawn, held_out)


def untrained_for_dataset(card: Card, dataset: Dataset, learnt_points: Floats) -> Model:
    """With the modes of the first cases at these operating points."""
    parts: list[Floats] = []
    for shard in dataset:
        rows = np.flatnonzero(shard.rows.operating_point.isin(learnt_points))[:SURVEYED_CASES]
        parts += [_surveyed(card, shard.window[rows])] * bool(len(rows))
        if sum(map(len, parts)) >= SURVEYED_CASES:
            break
    return untrained(card, np.concatenate(parts))


@dataclass(frozen=True, eq=False)
class Streams:
    """A recipe's cases for each use, at operating points that no other use shares."""

    folder: Folder
    recipe: Recipe
    reader: Reader
    seed: int
    compute: Compute

    @classmethod
    def of(cls, model: Model, folder: Folder, recipe: Recipe, seed: int, compute: Compute) -> "Streams":
        """As this model reads them."""
        return cls(folder, recording(recipe, model.looks), model.reader, seed, compute)

    def store(self, name: str, stream: str | None = None) -> ExampleStore:
        recipe = Recipe(self.recipe.study, stream_seed(self.seed, stream or name), self.recipe.settings)
        return ExampleStore(self.folder / name, recipe, self.reader)

    def drawn(self, name: str, count: int) -> Examples:
        return self.compute.gather(self.folder, f"Simulating the {name} cases", self.store(name), np.arange(count))

    def test(self, count: int) -> Examples:
        test = self.drawn("test", count)
        test.require_both_classes(f"the test cases of {self.recipe.study.grids[0].name}")
        return test

    def calibration(self, risk: Risk, affordable: int | None = None) -> Examples:
        store, per_point = self.store("calibration"), self.recipe.study.cases_per_point
        return self.compute.calibration_cases(self.folder, store, per_point, risk, affordable)


def untrained_for_recipe(card: Card, folder: Folder, recipe: Recipe, seed: int, compute: Compute) -> Model:
    """With the modes of short runs that need no label, each at an operating point of its own."""
    if not is_model(folder / MODES):
        short = WindowRecipe.of(replace(recording(recipe, card.design.build().looks, 0), seed=stream_seed(seed, MODES)))
        ids = np.arange(SURVEYED_CASES) * recipe.study.cases_per_point
        with compute.stage(folder, "Finding the grid's modes", SURVEYED_CASES):
            parts = dict(compute.pool.run(short, ids, partial(_by_first_id, card.design.inputs, card.defects)))
            untrained(card, np.concatenate([parts[first] for first in sorted(parts)])).save(folder / MODES)
    return load_model(folder / MODES)


def _surveyed(card: Card, windows: Floats) -> Floats:
    return card.design.inputs(card.defects.windows(windows))


def _by_first_id(inputs: Inputs, defects: Defects, shard: Shard) -> tuple[int, Floats]:
    return int(shard.rows.case_id[0]), inputs(defects.windows(shard.window))
