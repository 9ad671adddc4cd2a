"""Awkward files through the `dsa` command. Each folder of `inputs` holds one kind."""

import json
from pathlib import Path

import pytest

from jobs.cli import main

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture
def dsa(monkeypatch, capsys):
    """Runs a command in a folder of inputs, and gives its JSON. With `refused`, it gives the message."""

    def run(folder, line, refused=False):
        monkeypatch.chdir(INPUTS / folder)
        status, printed = main([*line.split(), "--json"]), capsys.readouterr()
        assert status == 2 * refused, printed.err
        return printed.err if refused else json.loads(printed.out)

    return run


@pytest.mark.parametrize(("name", "cause"), [("sorted", "row 1: could be data"), ("joined", "row 1: is a header")])
def test_rows_above_the_header_do_not_vanish(dsa, tmp_path, name, cause):
    line = f"screen ieee14 --contingencies {name}.csv --out {tmp_path}"
    assert f"{name}.csv, {cause}" in dsa("rows-above-header", line, refused=True)


@pytest.mark.parametrize(("name", "spelt"), [("isolated", "MILLERS'"), ("plant", "MILLERS'"), ("weir", "10' WEIR")])
def test_an_apostrophe_in_a_bus_name_changes_nothing(dsa, tmp_path, name, spelt):
    folder = "apostrophe-in-bus-name"
    plain = (INPUTS / folder / f"{name}.raw").read_text().replace(spelt, spelt.replace("'", " "))
    (tmp_path / f"{name}.raw").write_text(plain)
    found = dsa(folder, f"check {name}.raw --dyr g.dyr")
    expected = dsa(folder, f"check {tmp_path / name}.raw --dyr g.dyr")
    assert (found["buses"], found["units"], found["warnings"]) == (5, 3, [])
    assert found["least_damping_percent"] == pytest.approx(expected["least_damping_percent"])


def test_a_load_model_belongs_to_its_load_and_not_to_a_unit_of_the_same_id(dsa):
    assert "IEELBL × 1, 250.0 MW, at bus 5" in dsa("load-model-mw", "check g.raw --dyr a.dyr", refused=True)
    refusal = dsa("load-model-mw", "check g.raw --dyr b.dyr --approximate unknown-models", refused=True)
    assert "missing-records" in refusal and "online unit with no record × 1, 70.0 MW" in refusal


@pytest.mark.parametrize(
    ("folder", "left_out"),
    [
        ("stabiliser-without-exciter", ["IEEEST"]),
        ("wind-without-drive-train", ["WTARA1", "WTPTA1", "WTTQA1"]),
    ],
)
def test_a_control_with_nothing_to_work_through_is_left_out_if_that_is_allowed(dsa, folder, left_out):
    assert "--approximate unattached-controls" in dsa(folder, "check g.raw --dyr g.dyr", refused=True)
    found = dsa(folder, "check g.raw --dyr g.dyr --approximate")
    assert [line.split()[0] for line in found["approximations"]] == left_out
    assert all("70.0 MW, at bus 2: left out" in line for line in found["approximations"])
    assert not found["models"].keys() & set(left_out)


def test_an_open_branch_to_a_missing_bus_is_left_out(dsa):
    found = dsa("off-branch-to-missing-bus", "check g.raw --dyr g.dyr")
    assert (found["buses"], found["branches"]) == (5, 6)
    (said,) = found["approximations"]
    assert said.startswith("branch out of service × 1") and "at bus 77: left out" in said
