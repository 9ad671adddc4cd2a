import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cluster import pool as pools
from cluster.start import ray_session
from dsa.data.labeller.asking import LabellerFails
from dsa.data.labeller.calls import runs_paid
from dsa.data.labeller.carrying import AnswersAwaited
from dsa.data.labeller.recipe import LabelledRecipe, require_answers
from dsa.data.labeller.settings import Labeller
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.grid import MACHINE_PARTS
from dsa.grids.synthetic.guesses import TRAITS, Guesses
from dsa.learn.core.examples import Examples, ExampleStore
from tests.labeller.asking import POOL, RECIPE, asked_again, has_ended, labelled, ledger, rows_of, truth
from tests.servers import ROOT, wait_until


def test_a_point_is_one_call_and_the_status_is_the_labellers(tmp_path):
    ids = [7, 0, 2, 8, 6]
    store = ExampleStore(
        Folder(tmp_path / "store"), labelled(tmp_path), lambda shard: Examples(shard.rows, shard.window)
    )
    examples = store.gather(POOL, np.array(ids))
    rows, (own,) = examples.cases, POOL.run(RECIPE, np.array(ids), lambda shard: shard)
    assert [len(call["names"]) for call in ledger(tmp_path)] == [2, 3]
    assert rows.status.tolist() == truth(rows)
    assert rows.own_status.tolist() == own.rows.status.tolist()
    assert not rows.recorded.any()
    np.testing.assert_array_equal(examples.features, own.window)
    differ = rows.status != rows.own_status
    assert 0 < differ.sum() < len(ids)
    assert rows.max_angle_deg.isna().equals(differ)
    assert (rows.critical_machines[differ] == "").all()


def test_an_answer_serves_other_batches_and_other_dynamics(tmp_path):
    first = rows_of(labelled(tmp_path), [0, 4])
    grid = RECIPE.study.grids[0]
    machines_alone = replace(grid, name="other", devices=tuple(d for d in grid.devices if d.model.startswith("GEN")))
    other = labelled(tmp_path, recipe=replace(RECIPE, study=replace(RECIPE.study, grids=[machines_alone])))
    rows_of(other, [4, 0])
    unknown = replace(RECIPE.study, grids=[replace(grid, unknown=dict.fromkeys(range(3), MACHINE_PARTS))])
    lightest = Guesses(tuple(grid.generator_names), np.full((1, 1 + 3 * len(TRAITS)), -3.0))
    rows = rows_of(labelled(tmp_path, recipe=replace(RECIPE, study=unknown, guesses=lightest)), [0, 4])
    assert len(ledger(tmp_path)) == 2
    assert rows.events.equals(first.events)
    assert (rows.max_angle_deg > first.max_angle_deg).any()
    rows_of(other, [0, 1])
    assert [len(call["names"]) for call in ledger(tmp_path)] == [1, 1, 1]
    assert runs_paid(other.folder) == 3
    rows_of(replace(other, settings=other.settings.model_copy(update={"angle_limit_deg": 180})), [0])
    assert runs_paid(other.folder) == 4


def test_a_tenth_of_the_calls_go_wrong(tmp_path):
    wrong = np.arange(0, 30, 10) + np.random.default_rng(0).integers(8, size=3)
    plan = dict(zip(map(str, wrong), ["hang", "killed", "nonsense"], strict=True))
    ids = [case for case in range(81) if case % 3]
    disturbed = rows_of(labelled(tmp_path, plan, timeout_s=1.5, tries=6), ids)
    assert len(ledger(tmp_path)) >= 30
    assert not asked_again(tmp_path)
    (hung,) = tmp_path.glob("labeller/calls/*/pids")
    wait_until(lambda: has_ended(hung.parent))

    calm = LabelledRecipe.of(RECIPE, Labeller(), tmp_path / "calm")  # by hand, which spares a process for each call
    with pytest.raises(AnswersAwaited):
        require_answers((calm, np.array(ids)))
    for file in tmp_path.glob("calm/*/*/contingencies.csv"):
        listed = pd.read_csv(file)
        listed.assign(status=truth(listed))[["name", "status"]].to_csv(file.with_name("labels.csv"), index=False)
    pd.testing.assert_frame_equal(disturbed, rows_of(calm, ids))


def test_a_case_that_stops_the_tool_goes_unanswered_alone(tmp_path):
    recipe = labelled(tmp_path, {"*": "poisoned"}, tries=3)
    rows = rows_of(recipe, range(3))
    (reason,) = rows.reason[rows.status == "failed"]
    assert "no answer in 3 tries: it exited with 1" in reason
    assert reason.endswith("labeller.log")
    assert rows.answered.sum() == 2 and len(ledger(tmp_path)) == 3
    assert rows_of(labelled(tmp_path), range(3)).status.tolist() == truth(rows)
    assert not asked_again(tmp_path)


def test_a_labeller_that_never_answers_stops_the_job(tmp_path):
    with pytest.raises(LabellerFails, match="no-such-tool cannot be started"):
        rows_of(LabelledRecipe.of(RECIPE, Labeller(command=("no-such-tool",)), tmp_path / "labeller"), range(300))
    recipe = labelled(tmp_path, tries=2)
    (tmp_path / "down").touch()
    with pytest.raises(LabellerFails, match=r"no answer in 2 tries: it exited with 1\. Its log is (.*)\. Mend"):
        rows_of(recipe, range(300))
    assert [log.read_text() for log in tmp_path.glob("labeller/calls/*-3/labeller.log")] == ["no licence\n"]
    assert runs_paid(recipe.folder) == 0
    (tmp_path / "down").unlink()
    assert "failed" not in rows_of(recipe, range(3)).status.tolist()


def test_so_does_one_that_ceases_to(tmp_path):
    with pytest.raises(LabellerFails):
        rows_of(labelled(tmp_path, {"0": "well", "*": "crash"}, tries=1), range(300))
    assert len(ledger(tmp_path)) == 4


def test_a_killed_job_ends_its_call_and_keeps_its_answers(tmp_path):
    job = "import sys; from tests.labeller.asking import *; rows_of(labelled(Path(sys.argv[1]), {'0': 'hang'}), [0, 1])"
    with subprocess.Popen([sys.executable, "-c", job, tmp_path], cwd=ROOT) as process:
        (hanging,) = wait_until(lambda: list(tmp_path.glob("labeller/calls/*/hanging")))
        process.kill()
    wait_until(lambda: has_ended(hanging.parent))
    rows = rows_of(labelled(tmp_path), [0, 1])
    assert rows.status.tolist() == truth(rows)
    assert [len(call["names"]) for call in ledger(tmp_path)] == [2, 1]


def test_by_hand(tmp_path):
    recipe = LabelledRecipe.of(RECIPE, Labeller(tries=2), tmp_path)
    request = (recipe, np.arange(4)), (replace(recipe, seed=1), np.arange(2))
    for _ in range(2):
        with pytest.raises(AnswersAwaited, match=r"^6 run\(s\) in 3 folder.*carry-1 to it.*same command again"):
            require_answers(*request)
    lists = sorted(tmp_path.glob("*/*/contingencies.csv"), key=lambda file: -len(file.read_text()))
    assert len(lists) == 3
    for file in lists:
        names = pd.read_csv(file).name.str.upper()[int(file == lists[0]) :]
        file.with_name("LABELS.CSV").write_text("Run 7\n\nName;Status\n" + ";Stable\n\n".join([*names, ""]), "utf-16")
    with pytest.raises(AnswersAwaited, match=r"^1 run\(s\).*carry-2 to it.* 1 came back without an answer"):
        rows_of(recipe, range(4))
    (last,) = tmp_path.glob("carry-2/*")
    (last / "labels.csv").write_text(f"name,status\n{pd.read_csv(last / 'contingencies.csv').name[0]},maybe\n")
    require_answers(*request)
    rows = rows_of(recipe, range(4))
    assert rows.status.tolist() == ["failed", "stable", "stable", "stable"]
    assert "'maybe' is not stable, unstable or failed" in rows.reason[0]


def test_s3_is_refused():
    with pytest.raises(InputError, match="on a disk"):
        LabelledRecipe.of(RECIPE, Labeller(), Folder("s3://bucket/run"))


def test_workers_share_the_licences_and_may_wait_for_them(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "PATIENCE_S", 0.0)
    monkeypatch.setattr(pools, "SLOWEST", 0)
    with ray_session(workers=2), pools.SimulationPool(2) as pool:
        rows = rows_of(labelled(tmp_path, {"*": "company"}, calls=1), range(15), pool)
        assert pool.retries == 0
        assert rows.status.tolist() == truth(rows)
        assert [file.read_text() for file in tmp_path.glob("labeller/calls/*/company")] == ["1"] * 5

        # With two licences, one call ends while another hangs. A run that is then left kills its workers.
        other = labelled(folder := tmp_path / "other", {"0": "hang"}, calls=2)
        next(batches := pool.run(other, np.arange(6), bool))
        (hanging,) = wait_until(lambda: list(folder.glob("labeller/calls/*/hanging")))
        batches.close()
        wait_until(lambda: has_ended(hanging.parent))
