"""The bundled grids and typical dynamics, run on the batch engine."""

from dataclasses import replace

import numpy as np
import pytest

from dsa.errors import InputError
from dsa.grids.bundled import NAMES, read_bundled
from dsa.grids.events import Case, Contingency
from dsa.grids.mix import Mix
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Study
from dsa.grids.synthetic.typical import Variation, with_typical_dynamics, with_varied_dynamics
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.results import Status
from tests.grids.edits import edit
from tests.sim.modes import linearise
from tools.make_bundled import write_bundled

SMALL = ["ieee9", "ieee14", "ieee39", "ieee118", "ieee162"]
BARE = replace(read_bundled("ieee39"), devices=())


def points(grid, count):
    return [case.point for case in Study([grid], Mix(cases_per_point=1)).cases(0, range(count)).cases]


def models(grid):
    found = {}
    for device in grid.devices:
        found.setdefault(device.generator, {})[device.model] = device.parameters
    return found


@pytest.mark.parametrize("name", NAMES)
def test_every_running_unit_has_the_models_of_its_fuel(name):
    grid = read_bundled(name)
    found = models(grid)
    assert sorted(found) == np.flatnonzero(grid.generators.online).tolist()
    for unit, own in found.items():
        if grid.generators.fuel[unit] in ("wind", "solar"):
            assert set(own) == {"REGCA1", "REECB1"}
        else:
            assert set(own) == {"GENROU", "SEXS"} | ({"TGOV1"} if grid.generators.p_max[unit] > 0 else set())


def test_the_bundled_format_loses_nothing(tmp_path, monkeypatch):
    grid = with_typical_dynamics(BARE, seed=3, variation=Variation(converter_share=0.3))
    write_bundled(grid, tmp_path)
    monkeypatch.setattr("dsa.grids.bundled.FOLDER", tmp_path)
    assert read_bundled("ieee39").digest == grid.digest
    with pytest.raises(InputError, match="ieee40 is not a bundled grid"):
        read_bundled("ieee40")


def test_dynamics_follow_the_seed_and_leave_given_models_alone():
    first, again, other = (with_typical_dynamics(BARE, seed) for seed in (1, 1, 2))
    assert first.digest == again.digest != other.digest
    kept = tuple(device for device in first.devices if device.generator == 4)
    filled = models(with_typical_dynamics(replace(first, devices=kept), seed=2))
    assert filled == models(other) | {4: models(first)[4]}


def test_a_unit_is_sized_on_its_reactive_power_and_placeholder_limits_are_cut():
    grid = edit(BARE, "generators", slice(None), p_max=99.99, q_min=-99.99, q_max=99.99, rating_mva=100)
    grid = edit(grid, "generators", 0, power=0.1, v_set=1.1)
    before, sized = solve_base(grid), with_typical_dynamics(grid)
    assert before.generation[0].imag > 2
    assert (abs(before.generation) * 100 < sized.generators.rating_mva).all()
    assert (sized.generators.rating_mva < 2000).all()
    assert (np.maximum(sized.generators.p_max, sized.generators.q_max) * 100 < sized.generators.rating_mva).all()
    np.testing.assert_allclose(solve_base(sized).voltage, before.voltage, atol=1e-6)


def test_variation_scales_inertia_and_moves_output_to_converters():
    usual = models(with_typical_dynamics(BARE))
    varied = models(with_typical_dynamics(BARE, variation=Variation(inertia=0.5, converter_share=0.4)))
    converters = [unit for unit, own in varied.items() if "REGCA1" in own]
    p = solve_base(BARE).generation.real
    assert 0.25 < p[converters].sum() / p.sum() <= 0.4
    for unit in set(varied) - set(converters):
        assert varied[unit]["GENROU"]["M"] == pytest.approx(usual[unit]["GENROU"]["M"] / 2, abs=1e-3)


@pytest.mark.parametrize("name", SMALL)
def test_small_signal_stable_over_the_mix(name):
    for grid in read_bundled(name), with_varied_dynamics(read_bundled(name), 1):
        for point in points(grid, 3):
            mode, state = linearise(grid, point).least_damped()[0]
            assert mode.real < 0, state


@pytest.mark.parametrize("name", [*SMALL, "activsg2000"])
def test_flat_when_undisturbed_and_unstable_in_a_fair_share_of_faults(name):
    grid = read_bundled(name)
    engine, settings = open_engine(grid), SimulationSettings(window_s=4.5)
    quiet = engine.run([Case(point, Contingency("none", ())) for point in points(grid, 8)], settings)
    assert abs(quiet.window[:, 0] - quiet.window[:, 0, :1]).max() < 1e-3
    assert abs(quiet.frequency_deviation_hz).max() < 2e-3
    status = engine.run(Study([grid], Mix(cases_per_point=8)).cases(0, range(200)).cases, SimulationSettings()).status
    assert 0.1 < (status == Status.UNSTABLE).mean() < 0.4
    assert Status.FAILED not in status
