import pytest
import torch

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.learn.core.supervised import Training
from dsa.learn.trust.calibration import Risk
from dsa.papers.experiments import paper_recipe
from dsa.workflows.compute import Compute
from dsa.workflows.train import train
from jobs.common.learning import Learning


@pytest.fixture(scope="package")
def points(tmp_path_factory):
    """A dataset of the source domain."""
    torch.set_num_threads(1)
    folder = Folder(tmp_path_factory.mktemp("points"))
    write_dataset(LocalPool(), folder, paper_recipe("source", "learning", 0), 500)
    return Dataset(folder)


@pytest.fixture(scope="package")
def model(points, tmp_path_factory):
    """Its bound is loose enough for so few points to calibrate."""
    folder = Folder(tmp_path_factory.mktemp("model"))
    train(points, folder, training=Training(epochs=1, min_steps=500), risk=Risk(miss_rate=10))
    return folder


@pytest.fixture
def without_ray(monkeypatch):
    monkeypatch.setattr(Learning, "compute", lambda *_: Compute())
