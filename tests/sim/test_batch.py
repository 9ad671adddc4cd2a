"""What is particular to the batch engine: lanes, steps, precision and its vector functions."""

from dataclasses import fields

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.analysis.screening import cleared_after
from dsa.data.simulate import Recipe, Simulator
from dsa.errors import InputError
from dsa.grids.default_lists import line_end_faults
from dsa.grids.events import BusFault, Case, LineFault
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
from dsa.grids.study import Study, stream_seed
from dsa.grids.synthetic.variants import source_variants
from dsa.sim.batch import steps
from dsa.sim.batch.compiler.functions import FUNCTIONS
from dsa.sim.batch.compiler.lanes import LANES, LaneArray, bind, call, lane_array
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.swings import broken_away
from tests.reference.small_grid import case, small_grid
from tests.sim.modes import linearise

run_call = numba.njit(lambda calls: call(calls, 0))


@pytest.fixture(scope="module")
def large():
    grid = load_grid("activsg2000")
    engine, cases = open_engine(grid), Study([grid]).cases(7, range(0, 96, 4)).cases
    return engine, cases, engine.run(cases, SimulationSettings())


def test_a_result_is_the_same_to_the_bit_in_any_batch(large):
    engine, cases, together = large
    chosen = [20, 3, 11, 12]
    apart = engine.run([cases[k] for k in chosen], SimulationSettings())
    for field in fields(apart):
        if field.name != "traces":
            np.testing.assert_array_equal(getattr(apart, field.name), getattr(together, field.name)[chosen])


def test_a_critical_time_does_not_move_when_no_window_is_recorded():
    """With impedance loads, at steps of 1/960 s and on the reference engine, this fault is lost from 391 ms."""
    engine = open_engine(load_grid("activsg2000", load_model=LoadModel(current=0)))
    fault = next(listed for listed in line_end_faults(engine.grid, 0.1) if listed.name == "5120-5045:1")
    cases = [Case(engine.base, cleared_after(fault, ms)) for ms in (388, 393)]
    assert engine.run(cases, SimulationSettings(window_s=0)).status.tolist() == ["stable", "unstable"]


def test_default_steps_match_fine_ones_on_a_grid_with_converters(large):
    engine, cases, default = large
    fine = engine.run(cases, SimulationSettings(max_step_s=1 / 240, precision="double"))
    stable = fine.status == "stable"
    assert 0 < stable.sum() < len(cases)
    assert (default.status == fine.status).all()
    assert default.max_angle_deg[stable] == pytest.approx(fine.max_angle_deg[stable], abs=0.5)
    assert default.recovered_voltage_pu[stable] == pytest.approx(fine.recovered_voltage_pu[stable], abs=0.05)
    as_long = stable & (abs(default.run_s - fine.run_s) < 0.1)
    assert as_long.sum() > 0.8 * stable.sum()
    assert default.swing_decay_per_s[as_long] == pytest.approx(fine.swing_decay_per_s[as_long], abs=0.05)


@pytest.mark.parametrize("name", ["ieee9", "ieee39"])
def test_peaks_and_windows_match_the_reference(name):
    grid = load_grid(name)
    cases, settings = Study([grid]).cases(3, range(0, 96, 32)).cases, SimulationSettings(duration_s=2.5)
    ours, theirs = (open_engine(grid, engine).run(cases, settings) for engine in ("batch", "andes"))
    stable = theirs.status == "stable"
    assert stable.any()
    assert (ours.status == theirs.status).all()
    assert (ours.critical_machines == theirs.critical_machines).all()
    assert ours.max_angle_deg[stable] == pytest.approx(theirs.max_angle_deg[stable], abs=0.5)
    assert (abs(ours.window - theirs.window)[stable].max(axis=(0, 2, 3)) < [2e-3, 0.2, 0.03]).all()


def test_a_very_short_step_loses_nothing_to_rounding():
    grid, point = small_grid()
    engine, cases = open_engine(grid), [case(point, BusFault(1, 0, 0.01, 0.5))]
    peaks = [engine.run(cases, SimulationSettings(duration_s=0.5, max_step_s=h)).max_angle_deg[0] for h in (2e-3, 1e-5)]
    assert peaks[1] == pytest.approx(peaks[0], abs=2e-3)


@pytest.mark.parametrize(
    ("unit", "message"),
    [({"GENROU": {}, "SEXS": {"TE": 1e-7}}, "unit 1:1 has a time constant"), ({"GENROU": {"xl": 0.302}}, "leakage")],
)
def test_a_unit_that_cannot_run_is_named(unit, message):
    grid, point = small_grid(unit)
    with pytest.raises(InputError, match=message):
        open_engine(grid).run([case(point)], SimulationSettings())


def test_two_faults_on_one_line_fail_alone():
    grid, point = small_grid()
    one, other = LineFault(1, 0.2, 0, 0.05), LineFault(1, 0.8, 0.01, 0.05)
    results = open_engine(grid).run([case(point, one, other), case(point, one)], SimulationSettings())
    assert results.status.tolist() == ["failed", "stable"]


def test_the_swing_mode_of_one_machine_is_the_closed_form():
    grid, point = small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": 4.0}})
    e, infinite = point.voltage[[0, 2]] + 1j * np.array([0.3, 1e-3]) * np.conj(point.generation / point.voltage[[0, 2]])
    synchronising = (e * infinite.conjugate()).real / 0.601
    ((mode, state),) = linearise(grid, point).least_damped()
    assert mode == pytest.approx(max(np.roots([8, 4, 120 * np.pi * synchronising]), key=np.imag), rel=1e-5)
    assert state == "GENCLS delta of unit 1:1"


@pytest.mark.parametrize(("scheme", "order"), [(steps.SHORT, 3), (steps.LONG, 4)])
def test_the_schemes_have_their_order(scheme, order):
    def error(count):
        y, increment = 1.0, 0.0
        for keep, weight in list(zip(steps.KEEPS[scheme], steps.WEIGHTS[scheme], strict=True)) * count:
            increment = keep * increment - y**2 / count
            y += weight * increment
        return abs(y - 0.5)

    assert np.log2(error(16) / error(32)) == pytest.approx(order, abs=0.2)


def trigonometry(rows: LaneArray):
    x, y = rows[0], rows[1]
    rows[2], rows[3], rows[4] = FUNCTIONS["sin"](x), FUNCTIONS["cos"](x), FUNCTIONS["atan2"](y, x)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-12)])
@given(st.lists(st.integers(-(10**6), 10**6), min_size=2 * LANES, max_size=2 * LANES))
def test_vector_trigonometry_matches_numpy(dtype, tolerance, numbers):
    rows = lane_array(5, dtype)
    rows[:2] = np.reshape(numbers, (2, LANES)) / 1e4
    run_call(np.array([bind(trigonometry, None, dtype, rows)]))
    x, y = rows[:2].astype(float)
    assert rows[2:] == pytest.approx(np.array([np.sin(x), np.cos(x), np.arctan2(y, x)]), abs=tolerance)


def test_the_smaller_group_beyond_the_widest_gap_broke_away():
    angles = np.array([[0, 10, 400, 390, 20], [0, -400, 10, np.nan, 20]])
    assert broken_away(angles, list("abcde")) == ["c d", "b"]


def test_a_weak_grid_with_converters_and_current_loads_converges_when_its_fault_clears():
    """Halving the corrections leaves these swinging to and fro. The reference engine solves them."""
    study = Study(source_variants(load_grid("ieee9"), 16, stream_seed(0, "ieee9")))
    rows = Simulator().run(Recipe(study, stream_seed(0, "source ieee9")), [4818, 2304, 2305]).rows
    assert rows.status.tolist() == ["stable"] * 3
