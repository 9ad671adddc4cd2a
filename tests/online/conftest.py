from functools import partial

import numpy as np
import pytest
import torch

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import joined
from dsa.learn.model import Model
from dsa.learn.postfault.examples import from_shard
from dsa.learn.postfault.methods import DefaultMethod
from dsa.learn.trust.calibration import Risk, draw_calibration
from dsa.pmu.defects import Defects
from dsa.sim.engine import SimulationSettings

FIELD = Defects(tve=1, missing_pmus=20, frame_rate=60, pmu_class="P", dropped_frames=1)
METHOD = DefaultMethod()


@pytest.fixture(scope="session")
def study():
    return Study([read_bundled("ieee39")])


@pytest.fixture(scope="session")
def pool():
    return LocalPool()


@pytest.fixture(scope="session")
def label(study, pool):
    def label(seed, defects, ids):
        examples = partial(from_shard, METHOD.design(10).inputs, defects=defects)
        return joined(pool.run(Recipe(study, seed), ids, examples))

    return label


def _trained(study, label, defects, risk):
    torch.set_num_threads(1)
    cases = label(1, defects, np.arange(2048))
    network = METHOD.from_scratch(METHOD.initial_network(10, cases, 0), cases, 0)
    card = Card(design=METHOD.design(10), coverage=Coverage.of_recipe(Recipe(study, 1)), provenance={}, defects=defects)
    return Model(card, network).calibrated(draw_calibration(partial(label, 2, defects), 32, risk), risk)


@pytest.fixture(scope="session")
def model(study, label):
    return _trained(study, label, Defects(), Risk())


@pytest.fixture(scope="session")
def field_model(study, label):
    return _trained(study, label, FIELD, Risk(miss_rate=3))


@pytest.fixture
def model_folder(model, tmp_path):
    model.save(folder := Folder(tmp_path / "model"))
    return folder


@pytest.fixture(scope="session")
def dataset(study, pool, tmp_path_factory):
    write_dataset(pool, folder := Folder(tmp_path_factory.mktemp("cases")), Recipe(study, 3), 160)
    return Dataset(folder)


@pytest.fixture(scope="session")
def cases(dataset):
    return next(iter(dataset))


@pytest.fixture(scope="session")
def long_cases(study, pool):
    """With all five seconds measured."""
    recipe = Recipe(study, 3, SimulationSettings(window_s=5))
    return next(pool.run(recipe, np.arange(160), lambda shard: shard))


@pytest.fixture(scope="session")
def clear(model, cases, long_cases):
    """The position of a case that is plainly stable, and of one that is plainly unstable."""
    assessed = model.assess_windows(cases.window)
    whole = (long_cases.rows.islands == 1) & (assessed.novelty < 0.5) & (assessed.verdict == cases.rows.status)
    logit = np.where(whole, assessed.logit, 0)
    return {"stable": int(logit.argmin()), "unstable": int(logit.argmax())}
