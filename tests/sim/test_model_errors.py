"""Errors of model and the loss of a load, on both engines."""

from dataclasses import replace

import numpy as np
import pytest

from dsa.devices.catalogue import folders
from dsa.grids.bundled import read_bundled
from dsa.grids.events import BranchTrip, BusFault, Case, Contingency, GeneratorTrip, LoadTrip
from dsa.grids.grid import LoadModel
from dsa.grids.mix import FieldMix
from dsa.grids.model_errors import ModelErrors
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.readers.declarations import declaration
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.events import EventTable
from tests.reference.small_grid import case, small_grid

GRID = read_bundled("ieee9")
SETTINGS = SimulationSettings(duration_s=2.2, window_s=2.2)
FAULT = Contingency("fault", (BusFault(6, 0, 0.08, 0.02), BranchTrip(int(GRID.branches.lines[0]), 0.08)))
ERRORS = ModelErrors(np.array([0.9, 1.1, 0.95]), np.array([1.2, 0.8, 1.1]), np.array([0.8, 1.2, 1.15]), np.zeros(9))


def outright(device):
    unit, values = device.generator, dict(device.parameters)
    factors = {
        "machines": {"M": ERRORS.inertia[unit]},
        "exciters": dict.fromkeys(["KA", "K", "KPR", "KIR"], ERRORS.exciter_gain[unit]),
        "governors": {"R": 1 / ERRORS.governor_gain[unit], "K": ERRORS.governor_gain[unit]},
    }.get(folders()[device.model], {})
    return replace(device, parameters={name: value * factors.get(name, 1) for name, value in values.items()})


@pytest.mark.parametrize(("engine", "share", "shift"), [("batch", 1, -0.2), ("batch", 0, 0.2), ("andes", 1, -0.2)])
def test_errors_do_what_changing_the_grid_does(engine, share, shift):
    grid = replace(GRID, load_model=LoadModel(current=share, current_q=0))
    changed = replace(
        grid, devices=tuple(map(outright, grid.devices)), load_model=LoadModel(current=share + shift, current_q=0)
    )
    exact = solve_base(grid)
    point = replace(exact, errors=replace(ERRORS, load_current=np.full(9, shift)))
    seen = open_engine(grid, engine).run([Case(point, FAULT), Case(exact, FAULT)], SETTINGS)
    wanted = open_engine(changed, engine).run([Case(exact, FAULT)], SETTINGS)
    error, effect = abs(seen.window - wanted.window)[:, :2].max(axis=(2, 3))
    assert (error < 0.02 * effect).all()
    assert seen.frequency_deviation_hz[0] == pytest.approx(wanted.frequency_deviation_hz[0], rel=2e-3)


def test_the_engines_agree_on_each_kind_of_the_field_mix():
    cases = Study([GRID], FieldMix()).cases(3, range(6)).cases
    settings = SimulationSettings(duration_s=2.4, window_s=1)
    batch, andes = (open_engine(GRID, name).run(cases, settings) for name in ("batch", "andes"))
    assert batch.status.tolist() == andes.status.tolist()
    stable = batch.status == "stable"
    assert stable.sum() >= 4
    np.testing.assert_allclose(batch.window[stable, 0], andes.window[stable, 0], atol=5e-3)
    np.testing.assert_allclose(batch.max_angle_deg[stable], andes.max_angle_deg[stable], atol=0.5)


def test_a_case_is_the_same_among_cases_with_errors_or_without():
    exact, engine = solve_base(GRID), open_engine(GRID)
    cases = [Case(point, FAULT) for point in (replace(exact, errors=ERRORS), exact, replace(exact, errors=ERRORS))]
    together = engine.run(cases, SETTINGS).window
    np.testing.assert_array_equal(together, [engine.run([one], SETTINGS).window[0] for one in cases])


def test_every_exciter_and_governor_has_a_gain_with_an_error():
    for model in (name for name in folders() if declaration(name).group in ("Exciter", "TurbineGov")):
        assert any(ERRORS.factor(model, name) is not None for name in declaration(model).parameters), model


def test_errors_beyond_what_the_step_allows_are_refused():
    with pytest.raises(ValueError, match="at most 20%"):
        replace(ERRORS, exciter_gain=np.full(3, 1.5))


@pytest.mark.parametrize("engine", ["batch", "andes"])
def test_tripping_a_load_is_opening_its_spur(engine):
    grid, point = small_grid(load=0.5 + 0.2j)
    cases = [case(point, LoadTrip(3, 0.1)), case(point, BranchTrip(3, 0.1))]
    results = open_engine(grid, engine).run(cases, SETTINGS, np.array([0, 1, 3]))
    tripped, opened = results.window
    np.testing.assert_allclose(tripped[:2, :, :2], opened[:2, :, :2], atol=5e-3)
    assert tripped[0, -1, 2] == pytest.approx(tripped[0, -1, 1], abs=1e-5)  # its bus stays live
    assert results.lost_load_mw == pytest.approx([50, 50])
    assert results.lost_load_bus.tolist() == ["4", "4"]


def test_a_collapsed_voltage_takes_few_iterations_a_stage():
    grid, point = small_grid(load=3 + 0.5j)
    collapse = case(point, GeneratorTrip(0, 0), BranchTrip(1, 0))
    seen = open_engine(grid)._simulate([collapse], EventTable([collapse.contingency], grid), SETTINGS, np.array([3]))
    assert seen.window[0, 0, -1, 0] < 0.3
    assert seen.outcome["passes"][0] < 3 * 3 * SETTINGS.window_frames


def test_a_collapsed_voltage_is_solved_to_tolerance_and_alike_in_any_batch():
    grid, point = small_grid(load=3 + 0.5j)
    collapse, engine = case(point, GeneratorTrip(0, 0), BranchTrip(1, 0)), open_engine(grid)
    windows = engine.run([collapse] * 9, SETTINGS, [3]).window  # the ninth follows another in its lane
    assert (windows == windows[0]).all()
    exact = engine.run([collapse], SETTINGS.model_copy(update={"precision": "double"}), [3]).window
    assert windows[0, 0] == pytest.approx(exact[0, 0], abs=5e-3)
