"""A model that reads its grid, and has learnt nothing of stability. Its modes are found from unlabelled windows."""

from dataclasses import replace
from functools import partial

import numpy as np

from dsa.arrays import Floats
from dsa.data.dataset import Dataset
from dsa.data.shard import Shard
from dsa.data.simulate import Recipe, WindowRecipe
from dsa.data.storage import Folder
from dsa.grids.study import stream_seed
from dsa.learn.card import Card
from dsa.learn.core.examples import Inputs
from dsa.learn.core.training import fresh_network
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.postfault.examples import recording
from dsa.learn.postfault.modes import Modes
from dsa.learn.postfault.whole_grid import WholeGridDesign, WholeGridNetwork
from dsa.pmu.defects import Defects
from dsa.workflows.compute import Compute

MODES, SURVEYED_CASES = "modes", 768


def untrained_for_dataset(card: Card, dataset: Dataset, learnt_points: Floats) -> Model:
    """With the modes of the first cases at these operating points."""
    parts: list[Floats] = []
    for shard in dataset:
        rows = np.flatnonzero(shard.rows.operating_point.isin(learnt_points))[:SURVEYED_CASES]
        parts += [_surveyed(card.design.inputs, card.defects, shard.window[rows])] * bool(len(rows))
        if sum(map(len, parts)) >= SURVEYED_CASES:
            break
    return _untrained(card, parts)


def untrained_for_recipe(card: Card, folder: Folder, recipe: Recipe, seed: int, compute: Compute) -> Model:
    """With the modes of short runs, each at an operating point of its own."""
    assert isinstance(card.design, WholeGridDesign)
    if not is_model(folder / MODES):
        short = WindowRecipe.of(replace(recording(recipe, card.design.looks, 0), seed=stream_seed(seed, MODES)))
        ids = np.arange(SURVEYED_CASES) * recipe.study.cases_per_point
        with compute.stage(folder, "Finding the grid's modes", SURVEYED_CASES):
            parts = dict(compute.pool.run(short, ids, partial(_by_first_id, card.design.inputs, card.defects)))
            _untrained(card, [parts[first] for first in sorted(parts)]).save(folder / MODES)
    return load_model(folder / MODES)


def _untrained(card: Card, surveyed: list[Floats]) -> Model:
    network = fresh_network(card.design.build, 0)
    assert isinstance(network, WholeGridNetwork)
    network.take(Modes.of(np.concatenate(surveyed)))
    return Model(card, network)


def _surveyed(inputs: Inputs, defects: Defects, windows: Floats) -> Floats:
    return inputs(defects.windows(windows))


def _by_first_id(inputs: Inputs, defects: Defects, shard: Shard) -> tuple[int, Floats]:
    return int(shard.rows.case_id[0]), _surveyed(inputs, defects, shard.window)
