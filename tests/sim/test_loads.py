"""Loads that are not admittances, on both engines."""

from dataclasses import replace

import numpy as np
import pytest

from dsa.grids.events import BusFault
from dsa.grids.grid import LoadModel, LoadParts
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings, open_engine
from tests.reference.small_grid import case, small_grid

LOAD = 0.4 + 0.2j
ENGINES = pytest.mark.parametrize("engine", ["batch", "andes"])


def drawn_in_a_dip(engine, grid, point):
    """What crosses the spur to the load, and the load's voltage as a share of its initial one."""
    settings = SimulationSettings(duration_s=2.1, precision="double")
    results = open_engine(grid, engine).run([case(point, BusFault(1, 0, 0.06, 0.5))], settings, np.array([1, 3]))
    size, angle_deg, _ = results.window[0, :, 6]
    near, far = size * np.exp(1j * np.radians(angle_deg))
    assert 0.7 < abs(far) < 0.85
    return far * np.conj((near - far) / 0.05j), abs(far / point.voltage[3])


@ENGINES
def test_by_default_p_holds_its_current_and_q_is_an_admittance(engine):
    drawn, ratio = drawn_in_a_dip(engine, *small_grid(load=LOAD))
    assert drawn == pytest.approx(0.4 * ratio + 0.2j * ratio**2, rel=1e-3)


@ENGINES
def test_a_files_own_parts_keep_their_kind_and_grow_with_the_load(engine):
    grid, _ = small_grid(load=LOAD / 2, loads=LoadModel(power=1))
    grid = replace(grid, load_parts={3: LoadParts(current=0.1 + 0.02j, admittance=0.05 - 0.03j)})
    drawn, ratio = drawn_in_a_dip(engine, grid, small_grid(load=LOAD)[1])
    assert drawn == pytest.approx((0.1 + 0.22j) + (0.2 + 0.04j) * ratio + (0.1 - 0.06j) * ratio**2, rel=1e-3)


@ENGINES
def test_a_load_where_the_grid_has_none_is_an_admittance(engine):
    drawn, ratio = drawn_in_a_dip(engine, small_grid()[0], small_grid(load=LOAD)[1])
    assert drawn == pytest.approx(LOAD * ratio**2, rel=1e-3)


def test_no_sampled_fault_fails_with_the_default_loads():
    grid = load_grid("ieee39")
    cases = Study([grid]).cases(1, range(512)).cases
    assert set(open_engine(grid).run(cases, SimulationSettings(duration_s=3)).status) == {"stable", "unstable"}
