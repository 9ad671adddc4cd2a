"""What release 0.1.0 stored opens whole, scores as it did then, and serves as input."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dsa.data.dataset import Dataset
from dsa.learn.model import load_model
from dsa.workflows.compute import Compute

QUICK = "--miss-rate 50 --confidence 70"
FEW = f"--budget 20 --candidates 32 --test-cases 32 --calibration-cases 32 {QUICK}"
FIGURES = ("cases", "accuracy", "missed", "false_alarms", "uncertain", "drifted", "verdicts", "confusion")


@pytest.fixture(autouse=True)
def untouched(released, monkeypatch):
    """Commands run without Ray, and must leave every file of the release as it was."""
    monkeypatch.setattr("jobs.common.learning.Learning.compute", lambda *_: Compute())
    before = contents(released)
    yield
    assert {name: content for name, content in contents(released).items() if name in before} == before


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def then(released, name):
    return json.loads((released / "scores" / f"{name}.json").read_bytes())


@pytest.mark.parametrize(("name", "cases"), [("faults", 80), ("points", 128), ("records", 2)])
def test_datasets_open_whole(released, name, cases):
    dataset, stored = Dataset(released / name), pd.read_parquet(released / name)
    assert len(dataset) == len(stored) == cases
    pd.testing.assert_frame_equal(dataset.rows()[stored.columns.drop("window")], stored.drop(columns="window"))
    windows = np.concatenate([shard.window for shard in dataset])
    np.testing.assert_array_equal(windows.reshape(cases, -1), np.stack(stored.window))


@pytest.mark.parametrize("name", ["transfer/model", "bank/sources/ieee9/model", "bank/sources/pooled/model"])
def test_models_judge_windows_alike_with_and_without_a_pmu(released, name):
    (shard,) = Dataset(released / "faults")
    gapped = np.where(np.arange(3) == 2, np.nan, shard.window).astype(np.float32)
    now, expected = load_model(released / name).assess_windows(np.r_[shard.window, gapped]), then(released, "windows")
    np.testing.assert_allclose(now.logit, expected[name]["logit"], atol=1e-3)
    np.testing.assert_allclose(now.novelty, expected[name]["novelty"], atol=1e-3)
    # Windows now meet the safeguards of a stream, which can only withhold "stable".
    withheld = (now.verdict != expected[name]["verdict"]) & np.equal(expected[name]["verdict"], "stable")
    assert list(np.where(withheld, "stable", now.verdict)) == expected[name]["verdict"]
    assert set(now.verdict[withheld]) <= {"uncertain"} and withheld.mean() < 0.1


@pytest.mark.parametrize(
    ("model", "name"), [("transfer/model", "faults"), ("transfer/model", "records"), ("prefault-model", "points")]
)
def test_evaluate_gives_the_same_figures(dsa, model, name, released):
    now, expected = dsa(f"evaluate {model} {name}"), then(released, name)
    assert {key: now[key] for key in FIGURES} == {key: expected[key] for key in FIGURES}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("brief", "transfer/model brief.csv"),
        ("long", "transfer/model long.csv"),
        ("table", "prefault-model points.csv"),
        ("simulated", "prefault-model points.csv --grid ieee9 --contingencies list.csv"),
    ],
)
def test_assess_gives_the_same_verdicts(dsa, name, arguments, released):
    now, expected = dsa(f"assess {arguments}"), then(released, name)
    assert (now["verdict"], now["bound"]) == (expected["verdict"], expected["bound"])
    for ours, theirs in zip(now["verdicts"], expected["verdicts"], strict=True):
        assert (ours["verdict"], ours.get("simulated")) == (theirs["verdict"], theirs.get("simulated"))
        assert ours["probability"] == pytest.approx(theirs["probability"], abs=1e-3)


@pytest.mark.parametrize(("name", "task"), [("faults", "post-fault"), ("points", "pre-fault")])
def test_datasets_train_models(dsa, name, task):
    assert dsa(f"train {name} --epochs 1 --min-steps 5 --width 8 {QUICK} --out new")["task"] == task
    assert dsa(f"evaluate new {name}")["cases"] == len(Dataset(name))


@pytest.mark.parametrize(
    "old", ["transfer/model ieee9 --data faults", "prefault-model ieee9 --data points --contingencies list.csv"]
)
def test_models_adapt(dsa, old):
    assert dsa(f"adapt {old} {FEW} --steps 5 --out new")["labels"] == 20


def test_the_bank_serves_a_grid_and_a_dataset(dsa):
    assert dsa(f"transfer ieee9 --mix standard --bank bank {FEW} --out of-grid")["labels"] == 20
    assert dsa(f"transfer --data faults --bank bank {QUICK} --out of-data")["labels"] > 20


def test_a_finished_transfer_gives_its_result_again(dsa, released):
    sizes = (
        "--budget 20 --candidates 20 --test-cases 20 --calibration-cases 96 --missing-pmus 30 --ideal-pmus --width 8"
    )
    now = dsa(f"transfer ieee9 --mix standard --bank bank {sizes} {QUICK} --duration 5 --load-current 0 --out transfer")
    expected = json.loads((released / "transfer/result.json").read_bytes())
    assert {key: now[key] for key in (*FIGURES, "curve")} == {key: expected[key] for key in (*FIGURES, "curve")}
    assert f"{expected['accuracy']:.2f}" in Path(now["report"]).read_text("utf-8")


def test_a_finished_training_gives_its_model_again(dsa, released):
    now = dsa(f"train points --epochs 1 --width 8 {QUICK} --out prefault-model")
    assert now["bound"] == then(released, "table")["bound"]


def test_a_finished_screen_opens_and_is_not_mixed_with_todays_criteria(dsa):
    assert "another version" in dsa("screen ieee9 --contingencies list.csv --out screen", refused=True)
    assert len(Dataset("screen/_rounds/1").rows()) == 24
    dsa("screen ieee9 --contingencies list.csv --duration 5 --load-current 0 --out new")
    old, new = (pd.read_csv(f"{name}/screen.csv", index_col="name") for name in ("screen", "new"))
    assert set(old.columns) <= set(new.columns)
    np.testing.assert_allclose(new.cct_s[old.index], old.cct_s, atol=0.002)
