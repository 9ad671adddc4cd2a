"""Both engines against results found by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from dsa.grids.events import BranchTrip, BusFault, GeneratorTrip, LineFault
from dsa.grids.grid import LoadModel
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.reference.adapter import build_system
from tests.reference.small_grid import CLASSICAL, case, small_grid

EVERY_BUS = np.arange(4)
IMPEDANCE = LoadModel(current=0)  # for closed forms that take the load for an admittance


@pytest.fixture(params=["andes", "batch"])
def engine(request):
    return request.param


def run(engine, grid, point, *contingencies, **options):
    cases = [case(point, *events) for events in contingencies]
    return open_engine(grid, engine).run(cases, SimulationSettings(**options), EVERY_BUS)


def phasors(results, sample):
    v, angle_deg, _ = results.window[0, :, sample]
    return v * np.exp(1j * np.radians(angle_deg))


def internal_voltages(point):
    at = point.voltage[[0, 2]]
    return at + 1j * np.array([0.3, 1e-3]) * np.conj(point.generation / at)


@pytest.mark.parametrize("hz", [50, 60])
def test_the_critical_clearing_time_is_the_equal_area_one(engine, hz):
    grid, point = small_grid(hz=hz)
    e, infinite = internal_voltages(point)
    p, start = point.generation[0].real, np.angle(e / infinite)
    top = abs(e * infinite) / 0.601
    critical = brentq(lambda d: p * (np.pi - 2 * start) - top * (np.cos(d) + np.cos(start)), start, np.pi - start)
    cct_s = np.sqrt(2 * 8.0 * (critical - start) / (2 * np.pi * hz * p))
    results = run(
        engine, grid, point, *([BusFault(0, 0, cct_s + change)] for change in (-0.002, 0.002)), duration_s=2.4
    )
    assert results.status.tolist() == ["stable", "unstable"]
    assert results.critical_machines.tolist() == ["", "1:1"]
    assert np.isnan(results.separation_s[0])
    assert cct_s < results.separation_s[1] < 1.6


def test_events_between_steps_fall_on_their_time(engine):
    grid, point = small_grid()
    e, infinite = internal_voltages(point)
    state = [np.angle(e / infinite), 0]
    for span, transfer in (((0.0131, 0.0872), 0), ((0.0872, 0.5), abs(e * infinite) / 0.801)):

        def swing(_, y, transfer=transfer):
            return [120 * np.pi * y[1], (point.generation[0].real - transfer * np.sin(y[0])) / 8]

        state = solve_ivp(swing, span, state, rtol=1e-9, atol=1e-12).y[:, -1]
    events = [LineFault(1, 0, 0.0131, 9, 1e-7), BranchTrip(1, 0.0872)]
    last = run(engine, grid, point, events, duration_s=0.5, traces=True, max_step_s=1 / 240).traces[0].iloc[-1]
    assert last["time_s"] == 0.5
    assert last["angle_deg:1:1"] - last["angle_deg:3:1"] == pytest.approx(np.degrees(state[0]), abs=0.02)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0.05, 0.95), st.floats(0.9, 1.1), st.floats(-0.2, 0.2), st.floats(0, 0.2), st.floats(1e-4, 0.3))
def test_voltages_in_a_line_fault_are_those_of_a_nodal_solution(engine, location, ratio, shift, shunt, x_pu):
    grid, _ = small_grid(load=0.3 + 0.1j, loads=IMPEDANCE)
    branches = replace(
        grid.branches,
        tap=np.array([ratio * np.exp(1j * shift), 1, 1, 1]),
        charging=np.full(4, shunt),
        from_shunt=np.full(4, 0.3j * shunt),
        to_shunt=np.full(4, (0.1 - 1j) * shunt),
    )
    grid = replace(grid, branches=branches)
    point = solve_base(grid)

    y = np.zeros((5, 5), complex)  # node 4 is the fault
    for a, b, section in zip(branches.from_bus, branches.to_bus, branches.admittance, strict=True):
        y[np.ix_([a, b], [a, b])] += section
    for ends, share in (([1, 2], -1), ([1, 4], location), ([4, 2], 1 - location)):
        y[np.ix_(ends, ends)] += np.array([[1, -1], [-1, 1]]) / (0.4j * share)
    sources = np.array([1 / 0.3j, 0, 1 / 1e-3j, np.conj(point.load[3]) / abs(point.voltage[3]) ** 2, 1 / (1j * x_pu)])
    e, infinite = internal_voltages(point)
    expected = np.linalg.solve(y + np.diag(sources), sources * [e, 0, infinite, 0, 0])[:4]

    # The fault starts just before a sample, so that the rotor has no time to move.
    results = run(engine, grid, point, [LineFault(1, location, 1 / 120 - 1e-6, 1, x_pu)], duration_s=1 / 120)
    assert phasors(results, 0) == pytest.approx(point.voltage, abs=1e-6)
    assert phasors(results, 1) == pytest.approx(expected, abs=1e-5)


def test_samples_are_taken_just_before_events_and_end_with_the_run(engine):
    grid, point = small_grid()
    results = run(engine, grid, point, [BusFault(1, 0, 0.05)], duration_s=0.1, window_s=0.2)
    v, angle_deg, hz = results.window[0, :, :, 1]
    assert len(v) == 25
    assert v[0] == pytest.approx(abs(point.voltage[1]))
    assert (v[1:7] < 0.01).all()
    assert (v[7:13] > 0.9).all()
    assert np.isnan(v[13:]).all()
    assert hz[1:13] == pytest.approx(np.diff(angle_deg[:13]) * 120 / 360, abs=1e-4)


def test_early_stop_waits_for_the_window(engine):
    results = run(engine, *small_grid(), [BusFault(0, 0, 9)], angle_limit_deg=60, window_s=0.4, traces=True)
    assert results.separation_s[0] < 0.2
    assert results.traces[0]["time_s"].iloc[-1] == pytest.approx(0.4)
    assert np.isfinite(results.window).all()


def test_trips_and_islands(engine):
    grid, point = small_grid(load=0.3 + 0.1j)
    unit_mw, grid_mw = 100 * point.generation.real
    contingencies = [[BranchTrip(3, 0.1)], [BranchTrip(0, 0)], [GeneratorTrip(0, 0)]]
    results = run(engine, grid, point, *contingencies, [GeneratorTrip(0, 0), GeneratorTrip(1, 0.1)], duration_s=2.1)
    assert results.status.tolist() == ["stable"] * 3 + [
        "failed"
    ]  # a machine that runs away alone is in step with itself
    assert results.islands.tolist() == [1, 2, 1, 0]
    assert results.lost_load_mw == pytest.approx([30, 0, 0, 30 - grid_mw])  # the infinite bus was drawing power
    assert results.lost_generation_mw == pytest.approx([0, unit_mw, unit_mw, unit_mw])
    assert results.window[0, 0, -1, 3] == 0
    assert results.window[1, 2, -1, 0] == pytest.approx(60 * unit_mw / 100 * 0.496 / 8, rel=0.01)


def test_frequency_voltage_and_decay(engine):
    grid, point = small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": 8.0}}, load=0.5 + 0j, loads=IMPEDANCE)
    swinging, alone = [BusFault(1, 0, 0.02)], [BranchTrip(1, 0), BranchTrip(2, 0)]
    results = run(engine, grid, point, swinging, alone, duration_s=3, recovery_s=2.5)
    assert results.swing_decay_per_s[0] == pytest.approx(8 / (2 * 8), rel=0.1)
    assert not results.swings_growing[0]
    assert results.recovered_voltage_pu[0] == pytest.approx(abs(point.voltage).min(), abs=0.005)
    load = abs(point.voltage[3]) ** 2 / 0.5
    surplus = point.generation[0].real - abs(internal_voltages(point)[0] / (load + 0.45j)) ** 2 * load
    assert results.frequency_deviation_hz == pytest.approx([0, 60 * surplus / 8 * (1 - np.exp(-3))], abs=0.01)


def test_a_case_depends_on_itself_alone_and_a_failure_ends_no_batch(engine):
    grid, point = small_grid({"GENROU": {}, "SEXS": {}, "TGOV1": {}}, angle=0.2)
    wrong = replace(point, generation=point.generation * [1.1, 1])
    fault = BusFault(1, 0, 0.05)
    cases = [case(point, fault), case(point, BusFault(0, 0, 0.3), GeneratorTrip(0, 0.2)), case(point, fault)]
    cases += [case(wrong, fault), case(point, BusFault(1, 0, 0.1, 0.0)), case(point, fault)]
    results = open_engine(grid, engine).run(cases, SimulationSettings(duration_s=2.1))
    assert results.status[2:].tolist() == ["stable", "failed", "failed", "stable"]
    assert "does not start" in results.reason[3]
    assert {"andes": "no solution", "batch": "infinite"}[engine] in results.reason[4]
    assert (results.window[[2, 5]] == results.window[0]).all()


def test_limits_that_the_start_violates_are_widened(engine):
    unit = {"GENROU": {}, "SEXS": {"EMAX": 1.0}, "TGOV1": {"VMIN": 2.0, "VMAX": 3.0}}
    grid, point = small_grid(unit)
    assert build_system(grid, point).TGOV1.VMIN.v[0] == pytest.approx(point.generation[0].real)
    results = run(engine, grid, point, [], duration_s=2)
    assert results.status[0] == "stable"
    assert np.ptp(results.window[0], axis=1).max() < 1e-5


@pytest.mark.parametrize("x_pu", [1e-4, 0.05, 0.5])
def test_loads_and_fixed_injections_follow_their_law(engine, x_pu):
    """Whatever crosses the spur is the load, and whatever crosses the transformer is the injection."""
    loads = LoadModel(current=0.3, power=0.5, cutover_pu=0.6)
    grid, point = small_grid({"FIXED": {"vcut": 0.6}}, load=0.4 + 0.2j, loads=loads)
    v = phasors(run(engine, grid, point, [BusFault(1, 0, 1, x_pu)], duration_s=0.05), 6)
    size, above = abs(v[3]), np.maximum(abs(v), 0.6)
    current = 1 - max(1 - 2 * size, 0) ** 2 * (1 - size)
    power = 2 * (size / 0.6) ** 2 if size < 0.3 else 1 - 2 * max(1 - size / 0.6, 0) ** 2
    ratio, fade = above / abs(point.voltage), (abs(v) / above) ** 2
    load_ratio = size / abs(point.voltage[3])
    drawn = (0.4 + 0.2j) * (0.2 * load_ratio**2 + 0.3 * load_ratio * current + 0.5 * power)
    assert v[3] * np.conj((v[1] - v[3]) / 0.05j) == pytest.approx(drawn, rel=1e-3)
    assert v[0] * np.conj((v[0] - v[1]) / 0.1j) == pytest.approx(point.generation[0] * ratio[0] * fade[0], rel=1e-3)


def test_a_constant_power_load_comes_back_after_a_solid_fault(engine):
    grid, point = small_grid(CLASSICAL, load=0.8 + 0.3j, loads=LoadModel(power=1))
    results = run(engine, grid, point, [BusFault(3, 0, 0.05)], duration_s=0.2)
    assert results.window[0, 0, 7:25].min() > 0.85


def test_a_plant_whose_monitored_branch_opens_gets_no_label_unless_it_is_cut_off(engine):
    unit = {"REGCA1": {}, "REECB1": {}, "REPCA1": {}}
    for branch, status in ((1, "failed"), (0, "stable")):
        grid, point = small_grid(unit, angle=0.1, links={"REPCA1": {"line": branch}})
        results = run(engine, grid, point, [BranchTrip(branch, 0)], duration_s=2)
        assert results.status[0] == status
        assert ("monitors a branch" in results.reason[0]) == (status == "failed")
