import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dsa.data.labeller.calls import new_call
from dsa.data.labeller.recipe import LabelledRecipe
from dsa.data.labeller.settings import Labeller
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.grids.load import load_grid
from dsa.grids.mix import FieldMix, Mix
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings
from tests.labeller.asking import POOL, RECIPE
from tests.servers import ROOT

INPUTS = Path(__file__).parents[1] / "analysis/inputs"
RUN_S, EVENT_S = 8.0, 1.0


@pytest.fixture
def read(tmp_path):
    """Reads a call that holds these labels and this recording, as (answer, fault). NAME is its case."""
    recipe = LabelledRecipe.of(replace(RECIPE, settings=SimulationSettings(duration_s=RUN_S)), Labeller(), tmp_path)
    (question,) = recipe.questions(np.array([0]))
    (name,) = question.events

    def read(labels=None, recording=None):
        call = new_call(Folder(tmp_path), "calls", question, [name])
        assert json.loads((call.path / "request.json").read_text())["buses"] == [1, 2, 3]
        if labels is not None:
            (call.path / "labels.csv").write_text(labels.replace("NAME", name))
        if recording is not None:
            recording.to_csv(call.path / f"{name}.csv", index=False)
        answers, faults = call.read(question, [name])
        return answers.get(name), faults.get(name, "")

    return read


def recording(growth_per_s=-0.5, slip_s=np.inf, run_s=RUN_S, buses=(1, 2, 3)):
    """A dip of 0.1 s, after which the first bus swings against the others."""
    time_s = np.arange(-EVENT_S * 60, run_s * 60 + 1) / 60
    after_s = time_s.clip(0)
    slip_deg = 200 * (time_s - slip_s).clip(0) ** 2
    columns = {"time_s": time_s + EVENT_S}
    for bus in buses:
        swing_deg = 10 * np.exp(growth_per_s * after_s) * np.sin(6 * after_s) + slip_deg
        v_pu = 1 - 0.4 * ((time_s > 0) & (time_s <= 0.1)) - 0.2 * (1 - np.cos(np.radians(slip_deg)))
        columns |= {f"v_pu:{bus}": v_pu, f"angle_deg:{bus}": swing_deg * (1 if bus == 1 else -0.1 * bus)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("labels", "status"),
    [
        ("name,status\nNAME,stable", "stable"),
        ("Results\n\nStatus\tName\tSeconds\n\n UNSTABLE \tNAME.csv\t18\n#end\n", "unstable"),
        ("name,status\nother,?\nNAME,unstable\nNAME,unstable\n", "unstable"),
        ("name,status,reason\nNAME,failed,no convergence\n", "failed"),
        ("name,status\nNAME,unstable\nNAME,stable\n", None),
        ("name,status\nNAME,stab", None),
        ("name,status\nNAME,1\n", None),
        ("NAME,unstable\nname,status\nNAME,stable\n", None),
        ("name,status\n", None),
        ("", None),
    ],
)
def test_labels(read, labels, status):
    answer, fault = read(labels)
    assert (answer and answer.status) == status
    assert ("labels.csv" in fault) == (status is None)


@pytest.mark.parametrize(
    ("changed", "status", "cause"),
    [
        ({}, "stable", ""),
        ({"slip_s": 5}, "unstable", ""),
        ({"slip_s": 1, "run_s": 3}, "unstable", ""),
        ({"slip_s": 5, "run_s": 4.5}, None, "ends 4.50 s after its event"),
        ({"buses": (2, 3), "slip_s": np.inf}, None, "bus 1 is not measured"),
        ({"run_s": 0}, None, "no event is seen"),
        ({"growth_per_s": 0.1}, "failed", "does not show whether it was stable"),
        ({"slip_s": 7.4}, "failed", "does not show whether it was stable"),
    ],
)
def test_a_recording_alone_is_stable_only_beyond_doubt(read, changed, status, cause):
    answer, fault = read(recording=recording(**changed))
    assert (answer and answer.status) == status
    assert cause in (answer.reason if answer else fault)


def test_a_label_decides_and_a_recording_gives_the_window(read):
    label = "name,status\nNAME,unstable\n"
    answer, _ = read(label, recording(run_s=1, buses=(1, 3)))
    assert answer.status == "unstable"
    np.testing.assert_allclose(answer.window[0, [0, 2, 60]], [[1, np.nan, 1], [0.6, np.nan, 0.6], [1, np.nan, 1]])
    answer, _ = read(label, recording(run_s=0.3))
    assert (answer.status, answer.window) == ("unstable", None)


@pytest.mark.parametrize(
    ("options", "mix", "cases"),
    [(["--engine", "batch", "--recordings"], FieldMix(), 6), ([], Mix(), 1)],
    ids=["batch", "andes"],
)
def test_the_example(tmp_path, options, mix, cases):
    grid = load_grid(INPUTS / "g.raw", INPUTS / "low.dyr")
    recipe = Recipe(Study([grid], mix), 0, SimulationSettings(duration_s=mix.last_event_s + 2))
    command = (sys.executable, str(ROOT / "examples/andes_labeller.py"), *options, str(INPUTS / "low.dyr"))
    labelled = LabelledRecipe.of(recipe, Labeller(command=command, tries=1), tmp_path / "a folder; with spaces")
    (shard,) = POOL.run(labelled, np.arange(cases), lambda shard: shard)
    assert shard.rows.status.tolist() == shard.rows.own_status.tolist()
    assert set(shard.rows.status) <= {"stable", "unstable"}
    assert set(shard.rows.recorded) == {bool(options)}
    for file in tmp_path.glob("*/calls/*/c???????????.csv"):
        file.unlink()
    (own,) = POOL.run(labelled, np.arange(cases), lambda shard: shard)
    assert not own.rows.recorded.any()
    np.testing.assert_allclose(shard.window, own.window, atol=0.02)
