import os
import signal
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from cluster import coordinator
from cluster.start import ray_session
from dsa.data.storage import Folder
from dsa.learn.core.examples import stored_examples
from dsa.learn.model import load_model
from dsa.learn.tasks import POST_FAULT, PRE_FAULT
from dsa.workflows import tune as sweep
from jobs import cli


@pytest.fixture(scope="module", autouse=True)
def two_cpus():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), os.pathsep)  # for the classes below
        with ray_session(workers=2):
            yield


def test_a_sweep_stops_poor_trials_resumes_and_configures_training(dsa, points, tmp_path):
    line = f"tune {points.folder} --trials 6 --epochs 1 --min-steps 48 --out s"
    result = dsa(line)
    assert 0 < result["stopped_early"] < len(result["trials"]) == 6
    assert result["best"]["checks"] == sweep.CHECKS
    (tmp_path / "s" / "trials.json").unlink()  # as if it had been killed just before its end
    assert dsa(line) == result
    dsa(f"train {points.folder} --config s/config.toml --out m")
    assert load_model("m").card.provenance["training"].items() >= result["best"]["settings"].items()


@pytest.mark.parametrize("command", ["build-source-bank", "transfer ieee9"])
@pytest.mark.parametrize("task", [PRE_FAULT, POST_FAULT])
def test_other_commands_accept_a_sweeps_config(tmp_path, command, task):
    values = sweep.candidates(sweep.Training(), task.settled(sweep.Training()), task, 2, 0)[1]
    (tmp_path / "c.toml").write_text(sweep.config_text(values, task))
    bound = cli._app().parse_args([*command.split(), "--config", str(tmp_path / "c.toml")], exit_on_error=False)[1]
    assert task is PRE_FAULT or bound.arguments["learning"].chosen().temperature == values["temperature"]


@dataclass
class DiesInRoundTwo:
    """The loop's `label`, whose process is killed when half of that round's labels are in."""

    label: object
    log: Path

    def __call__(self, pool, ids):
        run = pool.run

        def logged(recipe, missing, then):
            with self.log.open("a") as log:
                print(*missing, file=log)
            return run(recipe, missing, then)

        pool.run = logged
        try:
            if len(ids) == 8 and not self.log.with_name("killed").exists():
                self.label(pool, ids[:6])
                self.log.with_name("killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return self.label(pool, ids)
        finally:
            pool.run = run


def test_killing_the_coordinator_in_mid_round_loses_no_label(dsa, model, tmp_path, monkeypatch):
    def coordinate(learning, *rest):
        return coordinator.coordinate(replace(learning, label=DiesInRoundTwo(learning.label, tmp_path / "log")), *rest)

    monkeypatch.setattr("cluster.compute.coordinate", coordinate)
    sizes = "--candidates 64 --test-cases 8 --calibration-cases 4 --budget 8 --batch 4 --steps 5"
    assert dsa(f"adapt {model} ieee39-renewables --domain target-1 {sizes} --workers 1 --out a")["labels"] == 8
    paid_for = (tmp_path / "log").read_text().split()
    assert (tmp_path / "killed").exists()
    assert len(paid_for) == len(set(paid_for)) == len(stored_examples(Folder("a/labels"))) == 8
