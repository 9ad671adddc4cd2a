import json

import pytest

from dsa.analysis.check import check_grid
from dsa.grids.load import load_grid
from jobs.cli import main
from tests.reference.small_grid import small_grid


@pytest.mark.parametrize("name", ["ieee9", "ieee14", "ieee39", "ieee118", "ieee162", "activsg2000"])
def test_bundled_grids_are_flat_and_damped(name):
    found = check_grid(load_grid(name))
    assert found.problems == found.warnings == []
    assert found.angle_drift_deg < 0.01
    assert found.least_damping_percent > 1


def test_it_names_the_device_of_each_finding():
    found = check_grid(small_grid({"GENROU": {"xd1": 2.0}, "SEXS": {"EMAX": 0.5}})[0])
    assert any("GENROU of unit 1:1: X'd must not exceed Xd" in line for line in found.warnings)
    assert any("unit 1:1 starts beyond its limit SEXS EMAX, widened from 0.5" in line for line in found.warnings)
    (problem,) = check_grid(small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": -4.0}})[0]).problems
    assert "grows by 0.25 per second, most of all in GENCLS delta of unit 1:1" in problem


def test_the_command_reports_and_gives_status_2_for_a_problem(capsys, monkeypatch):
    assert main(["check", "ieee9", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["models"] == {"GENROU": 3, "SEXS": 3, "TGOV1": 3}
    monkeypatch.setattr("jobs.common.options.load_grid", lambda *_, **__: small_grid({"GENCLS": {"D": -4.0}})[0])
    assert main(["check", "unstable.raw", "--json"]) == 2
    out, err = capsys.readouterr()
    assert json.loads(out)["problems"][0] in err


@pytest.mark.parametrize("folder", ["activsg200", "hawaii40", "wecc240", "bench4_rena"])
def test_published_cases_stay_flat(shared, folder):
    files = {file.suffix.lower(): file for file in (shared / "grids" / folder).iterdir()}
    found = check_grid(load_grid(files[".raw"], files[".dyr"], approximate=("all",)))
    assert found.angle_drift_deg < 0.05
    assert found.voltage_drift_pu < 5e-4
