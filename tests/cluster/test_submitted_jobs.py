"""Each RayJob's entry point, made small, through `ray job submit` to three nodes that write to S3."""

import re

import pytest
import yaml

from dsa.data.dataset import Dataset
from dsa.data.storage import Folder
from dsa.learn.model import load_model
from dsa.workflows.bank import Bank
from tests.servers import ROOT

LITTLE_LEARNING = "--test-cases 128 --candidates 128 --budget 40 --shortlist 1 --folds 2"
SMALLER = {
    "activsg2000": "ieee9",
    r"--workers \d+": "--workers 2",
    r"--operating-points \d+": "--operating-points 100",
}
SMALL = {
    "source-bank": "--bank-scale 0.2 --variants 4 --width 8 --epochs 1 --fine-tune-steps 2",
    "transfer": f"{LITTLE_LEARNING} --mix standard --calibration-cases 32",
    "tune": "--trials 2 --epochs 1",
    "scaling-study": f"{LITTLE_LEARNING} --mix standard --accuracy 60 --sizes ieee9 --seconds 0.1 --andes-cases 1",
}


@pytest.fixture(scope="module")
def storage(cluster):
    return Folder(cluster.environment["DSA_STORAGE"])


@pytest.fixture(scope="module")
def run(cluster):
    logs = {}

    def run_once(name):
        if name not in logs:
            entrypoint = yaml.safe_load((ROOT / "k8s" / "jobs" / f"{name}.yaml").read_text())["spec"]["entrypoint"]
            for large, small in SMALLER.items():
                entrypoint = re.sub(large, small, entrypoint)
            logs[name] = cluster.submit("--", "sh", "-c", f"{entrypoint} {SMALL[name]}")
        assert logs[name].returncode == 0, logs[name].stdout + logs[name].stderr
        return logs[name].stdout

    return run_once


def test_every_ray_job_is_run_here():
    assert {path.stem for path in (ROOT / "k8s" / "jobs").iterdir()} == set(SMALL)


def test_the_source_bank_lands_in_storage_and_the_job_says_where(run, storage):
    assert f"{storage}/source-bank" in run("source-bank")
    assert len(Bank(storage / "source-bank").sources) == 6


def test_transfer_leaves_a_model_and_a_report(run, storage):
    run("source-bank")
    assert f"{storage}/ieee9-transfer/report.html" in run("transfer")
    assert load_model(storage / "ieee9-transfer/model").card.provenance["labels"] == 40
    assert b"Stability model of ieee9" in storage.read("ieee9-transfer/report.html")


def test_tuning_leaves_a_config(run, storage):
    assert f"{storage}/ieee39-renewables-dataset-sweep/config.toml" in run("tune")
    assert len(storage.read_json("ieee39-renewables-dataset-sweep/trials.json")) == 2


def test_the_scaling_study_keeps_measured_and_projected_apart(run, storage):
    run("source-bank")
    assert "Projected" in run("scaling-study")
    result = storage.read_json("ieee9-scaling/result.json")
    assert [row["workers"] for row in result["measured"]["throughput"]] == [1, 2]
    assert [row["cores"] for row in result["projected"]] == [1_000, 10_000]
    batch, andes = (result["costs"][engine]["routes"]["Transfer"] for engine in ("batch", "andes"))
    assert andes["labels"] == batch["labels"]
    assert andes["simulation_cpu_s"] > batch["simulation_cpu_s"] > 0
    assert b"Projected throughput" in storage.read("ieee9-scaling/report.html")
    assert (storage / "ieee9-scaling/scratch").names() == []


def test_a_working_dir_brings_the_users_files_and_results_outlast_it(cluster, storage, tmp_path):
    (tmp_path / "list.csv").write_text("name,fault_bus,duration_s\nmine,7,0.05\n")
    command = ["dsa", "simulate", "ieee9", "--contingencies", "list.csv", "--out", "relative"]
    done = cluster.submit("--working-dir", tmp_path, "--", *command)
    assert f"{storage}/relative" in done.stdout, done.stdout + done.stderr
    assert Dataset(storage / "relative").rows().name.tolist() == ["mine"]
