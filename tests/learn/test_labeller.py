"""A transfer whose truth is another simulator: here our engine, on dynamics that the job is not told."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import andes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dsa
from dsa.data.labeller.asking import LabellerFails
from dsa.data.labeller.carrying import AnswersAwaited
from dsa.data.simulate import Recipe, Simulator
from dsa.data.storage import Folder
from dsa.devices.catalogue import folders
from dsa.errors import InputError
from dsa.grids.grid import MACHINE_PARTS, LoadModel
from dsa.grids.study import Study
from dsa.grids.synthetic.guesses import TRAITS, Guesses
from dsa.learn.trust.calibration import Calibration, Risk
from dsa.workflows.adapt import adapt
from dsa.workflows.compute import Compute
from dsa.workflows.transfer.matching import Matching

LEAST = {"mix": "standard", "cpu_minutes": 0.01, "candidates": 640, "test_cases": 320, "shortlist": 1, "folds": 2}
LEAST |= {"miss_rate": 20, "calibration_cases": 300, "ideal_pmus": True}


@pytest.fixture(scope="module")
def grid(recipe):
    whole = recipe.study.grids[0]
    return replace(whole, unknown=dict.fromkeys(range(1, 9, 2), MACHINE_PARTS))


def test_only_what_the_files_leave_unknown_is_guessed(tmp_path):
    raw, dyr = (Path(andes.get_case(f"ieee14/ieee14.{kind}")) for kind in ("raw", "dyr"))
    (tmp_path / "a.dyr").write_text(dyr.read_text().replace("'ESST3A'", "'VENDOR'").replace("'EXST1'", "'VENDOR'", 1))
    known, grid = dsa.load_grid(raw, dyr), dsa.load_grid(raw, tmp_path / "a.dyr", approximate=True)
    assert not known.unknown and set(grid.unknown.values()) == {frozenset({"exciters", "stabilisers"})}
    guessed = Guesses.drawn([grid], 1, 0).with_stated_loads.applied(grid, 0)
    assert guessed.devices[: len(grid.devices)] == grid.devices and guessed.load_model == grid.load_model
    added = {(device.generator, folders()[device.model]) for device in guessed.devices[len(grid.devices) :]}
    assert added == {(unit, part) for unit, parts in grid.unknown.items() for part in parts}


@given(st.floats(0, 1), st.floats(0, 1), st.floats(-9, 9))
def test_guessed_loads_are_loads_and_stiffen_with_their_score(grid, stiff, power, score):
    stated = LoadModel(current=stiff * (1 - power), power=stiff * power)
    guesses = Guesses((), np.array([[score]]))
    loads = LoadModel(**guesses.applied(replace(grid, unknown={}, load_model=stated), 0).load_model.model_dump())
    assert score * (loads.current + 2 * loads.power - stated.current - 2 * stated.power) >= -1e-9


def test_matching_finds_the_hidden_dynamics_and_is_dropped_where_it_cannot(grid, tmp_path):
    recipe, ids = Recipe(Study([grid]), 0, guesses=Guesses.drawn([grid], 12, 0)), np.arange(640)
    light = np.zeros((len(grid.unknown), len(TRAITS)))
    light[:, 0] = -1.2
    truth = replace(recipe, guesses=replace(recipe.guesses, scores=np.r_[0, light.ravel()][None]))
    rows = Simulator().run(truth, ids).rows
    matching = Matching(Folder(tmp_path), recipe, Compute())
    chosen = matching.most_disputed(rows.assign(margin=1 / rows.max_angle_deg), 100)
    guesses, match = matching.matched(chosen, (rows.status != "stable").to_numpy()[chosen])
    assert match.after > match.before + 5 and guesses.scores[:, 1 :: len(TRAITS)].mean() < -0.5

    misled = (rows.status != "stable").to_numpy()[chosen] ^ (np.arange(100) % 5 == 0)
    guesses, match = matching.matched(chosen, misled)
    assert not match.kept and guesses.digest == recipe.guesses.with_stated_loads.digest


def test_the_labellers_bound_holds_where_our_engine_is_too_kind():
    rng, risk, misses = np.random.default_rng(0), Risk(miss_rate=5), []
    own = Calibration.of(rng.normal(3, 2, 2000), np.ones(2000, bool), risk, "")
    for _ in range(200):
        checked = own.checked(rng.normal(0, 2, 130), np.ones(130, bool), True)
        misses.append((rng.normal(0, 2, 5000) < checked.stable_below).mean())
    assert np.mean(np.array(misses) > 0.05) < 0.08 and "at most 5% of all unstable" in checked.statement
    assert "at most 26% of all" in own.checked(rng.normal(0, 2, 10), np.ones(10, bool), False).statement
    assert own.checked(np.empty(0), np.empty(0, bool), True).statement.startswith("Nothing is shown")


def test_one_trip_by_hand_gives_a_model_with_the_labellers_bound(grid, bank, tmp_path):
    def job():
        return dsa.transfer(grid, labeller=[], budget=30, bank=bank.folder.path, out=tmp_path, **LEAST)

    with pytest.raises(AnswersAwaited, match="carry-1") as awaited:
        job()
    for file in tmp_path.glob("labeller/carry-1/*/contingencies.csv"):  # long faults are worse than our engine has it
        listed = pd.read_csv(file).groupby("name").duration_s.max()
        listed.gt(0.3).map({True: "unstable", False: "stable"}).rename("status").to_csv(file.with_name("labels.csv"))
    result = job()
    runs, model = result.labeller, result.model
    assert str(awaited.value).startswith(f"{runs.labels + runs.checks} run")
    assert (result.labels, result.cases) == (30, runs.checks)
    assert runs.paid == 30 + runs.checks
    assert runs.own_accuracy > 90 > result.accuracy and result.unstable_cleared < 20
    assert model.card.bound.startswith("On the labeller's simulator") and "want of its recordings" in model.card.bound
    assert [source["name"] for source in result.sources if source["chosen"]] == ["ieee39 on gridsa's engine"]
    assert f"{runs.checks} runs of the labeller" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="labeller"):
        adapt(model, Study([grid]), Folder(tmp_path / "adapted"))


def test_a_case_with_no_answer_stops_the_job_before_any_model(grid, bank, tmp_path):
    tool = Path(__file__).parents[1] / "labeller" / "tool.py"
    command = [sys.executable, "-S", tool, tmp_path / "ledger", json.dumps(dict.fromkeys("12345", "crash"))]
    with pytest.raises(LabellerFails, match="lack an answer"):
        dsa.transfer(grid, labeller=command, budget=4, strategy="random", out=tmp_path / "job", **LEAST)
    assert not (tmp_path / "job" / "model").exists()


def test_a_job_with_other_options_reuses_the_runs_of_another(dsa, tmp_path):
    line = "transfer ieee39 --mix standard --by-hand --budget 4 --strategy random --candidates 64"
    assert "7 run(s)" in dsa(f"{line} --checks 3 --out first", refused=True)
    for file in tmp_path.glob("first/labeller/carry-1/*/contingencies.csv"):
        pd.read_csv(file)[["name"]].assign(status="stable").to_csv(file.with_name("labels.csv"), index=False)
    assert "dsa: 2 run(s)" in dsa(f"{line} --checks 5 --out second --labeller-folder first/labeller", refused=True)


def test_options_that_make_no_sense_are_refused(dsa):
    assert "either --labeller" in dsa("transfer ieee9 --labeller tool --by-hand", refused=True)
    assert "either --labeller" in dsa("transfer ieee9 --labeller-calls 2", refused=True)
    assert "runs of a labeller" in dsa("transfer ieee9 --checks 10", refused=True)
    assert "default method" in dsa("transfer ieee9 --by-hand --method paper", refused=True)
