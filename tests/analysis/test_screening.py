import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from dsa.analysis.cases import JudgedRecipe
from dsa.analysis.screening import Search, cleared_after, screen, to_csv
from dsa.data.simulate import LocalPool
from dsa.data.storage import Folder
from dsa.grids.default_lists import line_end_faults
from dsa.grids.events import BranchTrip, BusFault, Contingency, GeneratorTrip
from dsa.grids.study import Study
from dsa.report.screen import screen_report
from dsa.sim.engine import SimulationSettings
from jobs.cli import main
from tests.reference.small_grid import small_grid

SETTINGS = SimulationSettings(window_s=0)


def searched(is_stable):
    search = Search(1000)
    while trials := search.next_trials_ms():
        search.stable |= {ms: is_stable(ms) for ms in trials}
    return search


@given(st.floats(0.5, 999.5))
def test_a_boundary_is_bracketed_from_the_stable_side(boundary_ms):
    search = searched(lambda ms: ms < boundary_ms)
    assert boundary_ms - 2 <= search.critical_ms < boundary_ms
    assert search.finding == "found"


@pytest.mark.parametrize(
    ("is_stable", "finding", "critical_ms"),
    [
        (lambda ms: True, "never unstable", None),
        (lambda ms: False, "always unstable", 0),
        (lambda ms: ms < 390 or 500 < ms < 700, "not monotonic", pytest.approx(388.5, abs=0.5)),
        (lambda ms: ms < 232 or 246 < ms < 260, "not monotonic", pytest.approx(230.5, abs=0.5)),
        (lambda ms: 50 < ms < 300, "not monotonic", 0),
    ],
)
def test_the_first_boundary_counts(is_stable, finding, critical_ms):
    search = searched(is_stable)
    assert (search.finding, search.critical_ms) == (finding, critical_ms)


def test_later_events_keep_their_delay_after_the_clearing():
    stuck = Contingency("stuck", (BusFault(0, 0, 0.2), BranchTrip(1, 0.08), BranchTrip(2, 0.2), GeneratorTrip(0, 0.25)))
    assert [event[-2 if k == 0 else -1] for k, event in enumerate(cleared_after(stuck, 50).events)] == [0.05] * 3 + [
        0.1
    ]
    assert cleared_after(stuck, 300).events[1:3] == (BranchTrip(1, 0.08), BranchTrip(2, 0.3))


def test_one_machine_gives_the_equal_area_time_and_every_kind_of_finding(tmp_path):
    grid, point = small_grid(angle=0.3, load=0.01 + 0j)
    e, infinite = point.voltage[[0, 2]] + 1j * np.array([0.3, 1e-3]) * np.conj(point.generation / point.voltage[[0, 2]])
    p, start, top = point.generation[0].real, np.angle(e / infinite), abs(e * infinite) / 0.601
    critical = brentq(lambda d: p * (np.pi - 2 * start) - top * (np.cos(d) + np.cos(start)), start, np.pi - start)
    listed = [
        Contingency("faint", (BusFault(3, 0, 0.1, 50.0),)),
        Contingency("terminal <b>", (BusFault(0, 0, 0.1, 1e-6),)),
        Contingency("split", (BranchTrip(0, 0),)),
    ]
    recipe = JudgedRecipe(Study([grid], contingencies=listed), 0, SETTINGS)
    ranked = screen(LocalPool(), Folder(str(tmp_path)), recipe)
    terminal, _, _ = ranked.itertuples()
    assert terminal.cct_s == pytest.approx(np.sqrt(16 * (critical - start) / (120 * np.pi * p)) - 0.001, abs=0.002)
    assert (terminal.name, terminal.critical_machines) == ("terminal <b>", "1:1")
    assert terminal.margin_s == pytest.approx(terminal.cct_s - 0.1)
    by_name = ranked.set_index("name")
    assert by_name.finding[["faint", "split"]].tolist() == ["never unstable", "no fault"]
    assert (by_name.islands["split"], by_name.lost_generation_mw["split"]) == (2, pytest.approx(100 * p, rel=0.02))
    page = screen_report(recipe, ranked, 1.0)
    assert "terminal &lt;b&gt;" in page
    assert "terminal <b>" not in page


def test_a_circuit_id_is_no_formula():
    grid, _ = small_grid()
    grid = replace(grid, branches=replace(grid.branches, circuit=np.array(["1", "@1", "2", "1"])))
    listed = line_end_faults(grid, 0.1)
    text = to_csv(pd.DataFrame({"name": [listed[0].name], "margin_s": [-0.05]}), listed, grid)
    assert pd.read_csv(io.StringIO(text)).loc[0, ["trip_circuit", "margin_s"]].tolist() == ["'@1", -0.05]


def test_the_command_takes_every_line_end_resumes_and_refuses_other_settings(tmp_path, capsys):
    command = ["screen", "ieee9", "--out", str(tmp_path), "--min-voltage", "0.99", "--json"]
    assert main(command) == 0
    table = pd.read_csv(tmp_path / "screen.csv")
    assert len(table) == json.loads(capsys.readouterr().out)["contingencies"] == 12
    assert table.margin_s.fillna(np.inf).is_monotonic_increasing
    assert table.violations.str.contains("voltage").any()
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["cpu_s"] == 0
    assert main([*command, "--clearing-time", "0.2"]) == 2
    assert main(["screen", "ieee9", "--out", str(tmp_path / "short"), "--duration", "1"]) == 2
    assert "Give a duration of 3 s or more" in capsys.readouterr().err
