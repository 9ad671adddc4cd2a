"""A run lasts until its outcome is settled."""

import andes
import numpy as np
import pytest

from dsa.grids.events import BusFault, GeneratorTrip
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings, open_engine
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
