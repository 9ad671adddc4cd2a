import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool, Recipe, no_progress
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.grids.events import BusFault, Contingency
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from dsa.learn.core.examples import Examples
from dsa.learn.core.supervised import Training, at_imbalance, with_noisy_copies
from dsa.learn.model import load_model
from dsa.learn.tasks import PRE_FAULT
from dsa.papers.contrastive import Reproduction, Size
from dsa.papers.contrastive_report import contrastive_report, paper_metrics
from dsa.papers.experiments import Experiments
from dsa.workflows.split import SplitDataset
from dsa.workflows.train import train
from dsa.workflows.tune import tune

BRIEF = "--epochs 1 --min-steps 20"


@pytest.mark.parametrize(
    "settings", [{}, {"method": "paper"}, {"network": "lstm"}, {"network": "margins", "contrastive_weight": 0.1}]
)
@pytest.mark.parametrize(("stable", "unstable"), [(20, 1), (20, 0), (0, 1)])
def test_a_batch_with_one_unstable_sample_or_none_has_a_finite_loss(points, settings, stable, unstable):
    training, data = PRE_FAULT.settled(Training(epochs=1, min_steps=1, **settings)), SplitDataset(points, 0)
    model = data.trained(training, data.learning)
    held = data.encoded(model, data.held_out)
    batch = held[np.r_[np.flatnonzero(~held.unstable)[:stable], np.flatnonzero(held.unstable)[:unstable]]]
    arrays = map(np.asarray, model.network.training_arrays(batch))
    loss = model.network.loss(training.loss(batch.unstable), len(batch))(model.network, *map(torch.tensor, arrays))
    model.network.zero_grad()
    loss.backward()
    assert training.contrastive_weight > 0
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.network.parameters())


@given(st.integers(50, 400), st.integers(1, 400), st.integers(1, 50))
def test_an_imbalance_keeps_as_many_samples_as_it_can(stable, unstable, ratio):
    flags = np.arange(stable + unstable) >= stable
    rows = at_imbalance(flags, ratio, np.random.default_rng(0))
    kept = flags[rows].sum()
    assert len(set(rows)) == len(rows) == kept * (ratio + 1)
    assert kept == unstable or (kept + 1) * ratio > stable


def test_only_central_samples_get_noisy_copies():
    features = np.array([[-9], [-1], [1], [9], [91], [99], [101], [109]], np.float32)
    examples = Examples(pd.DataFrame({"status": ["stable"] * 4 + ["unstable"] * 4}), features.copy())
    extended = with_noisy_copies(examples, 0.5, np.random.default_rng(0))
    assert (examples.features == features).all() and (extended.features[:8] == features).all()
    assert extended.unstable[8:].tolist() == [True, True, False, False]
    assert 0 < abs(extended.features[8:, 0] - [99, 101, -1, 1]).max() < 1.5


def test_the_default_learns_from_a_few_hundred_points(points, model):
    loaded = load_model(model)
    data = SplitDataset(points, 0)
    held = data.encoded(loaded, data.held_out)
    assert ((loaded.logits(held.features) > 0) == held.unstable).mean() > 0.92


def test_no_seed_lets_a_sweep_see_the_held_out_points(points):
    def ids(seed, folds):
        data = SplitDataset(points, seed)
        return set(data.part(getattr(data, folds)).case_ids)

    assert len(ids(0, "held_out")) == 150
    assert not ids(0, "held_out") & (ids(1, "tuning") | ids(1, "validation"))
    assert not ids(1, "tuning") & ids(1, "validation")


def test_train_keeps_the_imbalance_resumes_and_refuses_other_settings(dsa, without_ray, points):
    line = f"train {points.folder} --method paper --features I --imbalance 10 {BRIEF} --keep-beaten --out m"
    first = dsa(line)
    assert first["trained_on"]["stable"] == 10 * first["trained_on"]["unstable"]
    assert 'never says "stable"' in first["bound"]
    assert (len(load_model("m").card.design.features), load_model("m").card.design.architecture) == (68, "cnn")
    assert dsa(line) == first
    assert "other settings" in dsa(f"{line} --seed 1", refused=True)
    assert "cannot be met" in dsa(f"train {points.folder} --imbalance 900 --out n", refused=True)
    assert "flatter" in dsa(f"evaluate m {points.folder}")["notes"][0]


def test_the_two_tasks_do_not_mix(dsa, without_ray, points, model):
    dsa("simulate ieee9 --cases 640 --out faults")
    assert dsa("train faults --epochs 1 --min-steps 60 --out m")["accuracy"] > 88
    assert "holds faults" in dsa(f"evaluate {model} faults", refused=True)
    assert "holds operating points" in dsa(f"evaluate m {points.folder}", refused=True)
    assert '"features" is for' in dsa("train faults --features I --out n", refused=True)


@pytest.mark.parametrize("job", [train, tune, lambda data, _: SplitDataset(data, 0).trained(Training(), range(10))])
def test_a_library_caller_is_refused_a_dataset_of_one_class(job, tmp_path):
    study = Study([load_grid("ieee9")], contingencies=[Contingency("brief", (BusFault(4, 0, 0.02),))])
    write_dataset(LocalPool(), Folder(tmp_path / "data"), Recipe(study, 0), 10 * study.cases_per_point)
    with pytest.raises(InputError, match="one class only"):
        job(Dataset(tmp_path / "data"), Folder(tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_the_papers_indices_are_means_over_the_classes():
    """Its Table 5 at 40:1 follows from the 61.9% of unstable points that its text says were recalled."""
    figures = {"stable_recall": 100, "unstable_recall": 61.9}
    assert paper_metrics(figures, 40) == pytest.approx([99.20, 99.59, 80.95, 88.03], abs=0.15)


def test_the_reproduction_shows_every_table_and_resumes(tmp_path, monkeypatch):
    tiny = {"weights": (0.1,), "ratios": (5,), "gan_steps": 5, "embedded_points": 40, "budget": 8, "steps": 2}
    size = Size(learning_points=40, test_points=40, schedule={"epochs": 1, "min_steps": 2}, **tiny)
    work = Reproduction(Experiments(Folder(tmp_path), 0), size)
    work.simulate(LocalPool(), no_progress)
    result = work.run(no_progress)
    page = contrastive_report(result)
    assert all(f"Table {n}" in page for n in range(3, 8))
    assert all(f"Figure {n}" in page for n in (6, 7, 8, 9, 10, 13))
    assert "Class-weighted" in page and "(97.90)" in page
    monkeypatch.delattr(SplitDataset, "epochs")
    assert Reproduction(Experiments(Folder(tmp_path), 0), size).run(no_progress) == result


def test_margins_are_tried_where_a_baseline_beats_the_slack_network(points, tmp_path, monkeypatch):
    slack, margins = PRE_FAULT.attempts(Training(epochs=1, min_steps=300), points)
    feeble = slack.model_copy(update={"min_steps": 1, "learning_rate": 1e-9, "false_alarms": 50})
    monkeypatch.setattr(PRE_FAULT, "attempts", lambda *_: [feeble, margins])
    result = train(points, Folder(tmp_path))
    assert [name for name, _ in result.validation.networks] == ["The slack network", "The margins network"]
    assert result.model.card.design.architecture == "margins" and result.held_out.accuracy > 90
