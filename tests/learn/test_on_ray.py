"""The commands as users run them, on one embedded Ray."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch

from cluster.start import ray_session
from cluster.train import train_on_ray
from dsa.data.storage import Folder
from dsa.learn.core.training import Schedule, fresh_network, is_leader, train
from dsa.learn.model import load_model
from jobs.cli import main

SMALL = [
    "--budget",
    "40",
    "--candidates",
    "200",
    "--test-cases",
    "200",
    "--calibration-cases",
    "20",
    "--mix",
    "standard",
]


@pytest.fixture(scope="module", autouse=True)
def embedded():
    with ray_session(workers=2):
        yield


def test_transfer_writes_a_model_and_a_report_and_repeats_nothing(bank, tmp_path, capsys):
    command = ["transfer", "ieee39", "--bank", str(bank.folder), "--out", str(tmp_path), "--json", *SMALL]
    assert main(command) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["labels"], result["cases"]) == (40, 200)
    assert result["accuracy"] > 92
    assert result["costs"]["Labelling and fine-tuning"]["cpu_s"] > 1  # the coordinator's own time is counted
    assert load_model(tmp_path / "model").card.provenance["labels"] == 40
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out) == result

    (tmp_path / "report.html").write_text("my notes")
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["report"] == str(tmp_path / "report-2.html")
    assert (tmp_path / "report.html").read_text() == "my notes"

    digest = load_model(tmp_path / "model").digest
    shutil.rmtree(tmp_path / "model")
    assert main(command) == 2
    assert f"delete {tmp_path}/result.json" in capsys.readouterr().err
    (tmp_path / "result.json").unlink()
    assert main(command) == 0
    assert load_model(tmp_path / "model").digest == digest


def test_labelled_cases_serve_in_place_of_a_simulator(bank, tmp_path, capsys):
    data, out = str(tmp_path / "cases"), str(tmp_path / "out")
    assert main(["simulate", "ieee39", "--cases", "640", "--mix", "standard", "--out", data]) == 0
    capsys.readouterr()
    assert main(["transfer", "--data", data, "--bank", str(bank.folder), "--out", out, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["labels"] + result["cases"] <= 640
    assert result["accuracy"] > 90


def test_the_quick_reproduction(tmp_path):
    assert main(["reproduce", "transfer", "--quick", "--out", str(tmp_path / "paper")]) == 0
    assert "98.83" in (tmp_path / "paper/report.html").read_text()


def test_a_study_with_one_class_is_refused_before_a_bank_is_built(tmp_path, capsys):
    (tmp_path / "mild.csv").write_text("name,fault_bus,duration_s\nbrief,4,0.02\n")
    listed = ["--contingencies", str(tmp_path / "mild.csv")]
    assert main(["transfer", "ieee39", *listed, "--out", str(tmp_path / "out"), *SMALL]) == 2
    assert "one class only" in capsys.readouterr().err
    assert not (tmp_path / "out/bank").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--data", "cases"], "one or the other"),
        (["--bank", "nowhere"], "not a source bank"),
        (["--budget", "1"], "class"),
    ],
)
def test_bad_options_are_refused(options, cause, tmp_path, capsys):
    assert main(["transfer", "ieee39", "--out", str(tmp_path), *options]) == 2
    assert cause in capsys.readouterr().err


def test_two_workers_learn_what_one_does(tmp_path):
    def work(folder):
        rows = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
        network = fresh_network(partial(torch.nn.Linear, 3, 1), 0)
        schedule = Schedule(epochs=5, batch_size=16, learning_rate=0.05)
        train(network, [rows[:, :3], rows[:, 3:]], lambda net, x, y: (net(x) - y).square().mean(), schedule)
        folder.write_json("leader" if is_leader() else "follower", network.weight.tolist())

    alone, together = Folder(tmp_path / "alone"), Folder(tmp_path / "together")
    work(alone)
    assert train_on_ray(partial(work, together), together, workers=2) > 0
    assert together.read_json("leader") == together.read_json("follower")
    np.testing.assert_allclose(together.read_json("leader"), alone.read_json("leader"), atol=1e-5)
