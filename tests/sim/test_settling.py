"""A run lasts until its outcome is settled."""

from dataclasses import replace

import andes
import numpy as np
import pytest

from dsa.grids.events import BranchTrip, BusFault, GeneratorTrip
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.findings import quick_findings
from tests.reference.small_grid import case, small_grid


def swing(damping, engine="batch", **settings):
    grid, point = small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": damping}})
    return open_engine(grid, engine).run([case(point, BusFault(1, 0, 0.05))], SimulationSettings(**settings))


@pytest.mark.parametrize(("damping", "run_s", "settled"), [(8, 4.55, True), (1.2, 20, True), (0, 20, False)])
def test_the_less_damping_the_longer_the_run(damping, run_s, settled):
    """Swings decay at D / 2M."""
    results = swing(damping)
    assert (results.status[0], results.settled[0]) == ("stable", settled)
    assert results.run_s[0] == pytest.approx(run_s, abs=0.1)
    assert results.swing_decay_per_s[0] == pytest.approx(damping / 16, rel=0.1, abs=0.01)


def test_the_reference_engine_stops_by_the_same_rule():
    results = swing(8, "andes")
    assert (results.settled[0], results.run_s[0]) == (True, pytest.approx(4.55))


def test_a_fixed_duration_is_kept_whether_or_not_it_settles():
    assert [(r.run_s[0], r.settled[0]) for r in (swing(8, duration_s=9), swing(1.2, duration_s=5))] == [
        (pytest.approx(9), True),
        (pytest.approx(5), False),
    ]


def test_a_run_waits_for_the_lowest_frequency():
    grid = load_grid("ieee39")
    engine, base = open_engine(grid), solve_base(grid)
    cases = [case(base, GeneratorTrip(unit, 0)) for unit in range(9)]
    settled, whole = (engine.run(cases, SimulationSettings(duration_s=s)) for s in (None, 20))
    assert settled.frequency_deviation_hz == pytest.approx(whole.frequency_deviation_hz, abs=0.01)
    assert 5 < settled.run_s.max() < 12


def test_cases_that_separate_late_are_not_labelled_stable():
    grid = load_grid(andes.get_case("wecc/wecc.raw"), andes.get_case("wecc/wecc_full.dyr"), approximate=True)
    engine, cases = open_engine(grid), Study([grid]).cases(5, range(640)).cases
    settled, whole = (engine.run(cases, SimulationSettings(duration_s=s, window_s=0)) for s in (None, 20))
    assert (whole.separation_s > 5).sum() >= 10
    assert not (settled.status[whole.status == "unstable"] == "stable").any()
    assert np.median(settled.run_s[settled.status == "stable"]) < 9


def test_a_late_event_is_held_to_the_same_standard():
    grid, point = small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": 3.0}})
    cases = [case(point, BusFault(1, start_s, start_s + 0.1)) for start_s in (0, 15.2)]
    results = open_engine(grid).run(cases, SimulationSettings())
    assert (results.status.tolist(), results.run_s[0] > 6) == (["stable", "failed"], True)
    assert "no time to settle" in results.reason[1]


def test_a_frequency_that_ramps_has_not_settled():
    """With no governor, the losses that a trip adds are made good only as the frequency sinks."""
    grid = load_grid("ieee9", load_model=LoadModel(power=1))
    undamped = [replace(d, parameters={**d.parameters, "D": 0.0}) for d in grid.devices if d.model == "GENROU"]
    grid = replace(grid, devices=(*undamped, *(d for d in grid.devices if d.model == "SEXS")))
    results = open_engine(grid).run([case(solve_base(grid), BranchTrip(4, 0))], SimulationSettings())
    assert results.run_s[0] > 12
    assert results.frequency_deviation_hz[0] == pytest.approx(-0.11, abs=0.015)  # -0.05 after 5 s


def test_no_run_stops_early_on_a_grid_with_a_mode_that_grows(shared):
    grid = load_grid(shared / "grids/nordic44/N44_BC.raw", shared / "grids/nordic44/N44_BC.dyr", approximate=True)
    engine, cases = open_engine(grid), Study([grid]).cases(0, range(32)).cases
    results = engine.run(cases, SimulationSettings())
    assert results.run_s[results.status == "stable"] == pytest.approx(20)
    brief = engine.run(cases, SimulationSettings(duration_s=6))
    assert not brief.settled[brief.status == "stable"].any()
    assert "swings grow by" in quick_findings(grid, "batch")[0]
