"""States that reach a limit within a step."""

import pytest

from dsa.grids.events import BusFault
from dsa.sim.engine import SimulationSettings, open_engine
from tests.reference.small_grid import case, small_grid


@pytest.mark.parametrize("max_step_s", [None, 1 / 120])
def test_a_fast_regulator_reaches_its_moving_ceiling_at_any_step(max_step_s):
    exciter = {"KA": 300, "TA": 0.02, "TE": 0.3, "KE": 1, "VRMAX": 6, "VRMIN": -6}
    grid, point = small_grid({"GENROU": {}, "ESDC2A": exciter}, angle=0.2)
    engine, cases = open_engine(grid), [case(point, BusFault(1, 0, 0.15))]
    coarse, fine = (
        engine.run(cases, SimulationSettings(duration_s=2.5, traces=True, max_step_s=step_s)).traces[0]
        for step_s in (max_step_s, 1 / 4800)
    )
    assert abs(coarse - fine)["angle_deg:1:1"].max() < 0.1
