"""Cases on which ANDES's own solver, or another simulator, has given a wrong label or none.

Each peak is the value on which both engines agree within 0.01° when finely stepped. It comes in the first swing.
Loads are impedances, as they were where the cases went wrong.
"""

from functools import cache

import andes
import numpy as np
import pytest

from dsa.grids.events import BusFault
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.engine import SimulationSettings, open_engine
from tests.reference.small_grid import case

CASES = [
    ("kundur/kundur_full", 1, 0.1, 54.98),
    ("kundur/kundur_full", 1, 0.05, 40.70),
    ("ieee39/ieee39_full", 19, 0.08, 90.45),
    ("ieee39/ieee39_full", 34, 0.08, 83.90),  # at a machine whose x″d is 0.006, with a mode of thousands of 1/s
    ("ieee39/ieee39_full", 37, 0.08, 68.03),
    ("ieee14/ieee14_solar", 8, 0.3, 47.75),
]


@cache
def run(engine, name, bus, duration_s):
    grid = load_grid(andes.get_case(f"{name}.xlsx"), load_model=LoadModel(current=0))
    fault = BusFault(grid.buses.number.tolist().index(bus), 0, duration_s)
    settings = SimulationSettings(duration_s=5 if engine == "batch" else duration_s + 2, recovery_s=1)
    return open_engine(grid, engine).run([case(solve_base(grid), fault)], settings, np.array([fault.bus]))


@pytest.mark.parametrize("engine", ["andes", "batch"])
@pytest.mark.parametrize("reported", CASES, ids=str)
def test_it_is_stable_and_the_voltage_returns(engine, reported):
    results = run(engine, *reported[:3])
    assert results.status[0] == "stable"
    assert results.window[0, 0, -1, 0] > 0.85
    assert results.recovered_voltage_pu[0] > 0.85


@pytest.mark.parametrize("engine", ["andes", "batch"])
@pytest.mark.parametrize("reported", CASES, ids=str)
def test_the_peak_spread(engine, reported):
    tolerance_deg = 0.1 if engine == "andes" else 0.5
    assert run(engine, *reported[:3]).max_angle_deg[0] == pytest.approx(reported[3], abs=tolerance_deg)
