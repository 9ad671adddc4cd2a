import numpy as np
import pytest
import torch

from dsa.data.simulate import Recipe, Simulator
from dsa.data.storage import Folder
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study
from dsa.learn.postfault.methods import DefaultMethod
from dsa.workflows.bank import build_bank
from dsa.workflows.compute import Compute

SMALL = DefaultMethod(bank_scale=0.3, variants=2, width=32, fine_tune_steps=15)


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="package")
def recipe():
    return Recipe(Study([read_bundled("ieee39")]), 0)


@pytest.fixture(scope="package")
def shard(recipe):
    return Simulator().run(recipe, np.arange(128))


@pytest.fixture(scope="package")
def bank(tmp_path_factory):
    return build_bank(Folder(tmp_path_factory.mktemp("bank")), SMALL, 0, Compute())
