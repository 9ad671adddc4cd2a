"""Whole plants in a network, on both engines."""

import andes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa.grids.events import BranchTrip, BusFault
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.interface import TOO_SOON
from tests.devices.harness import example
from tests.reference.small_grid import case, small_grid

ENGINES = ("andes", "batch")
WIND = ("REGCA1", "REECA1", "REPCA1", "WTDTA1", "WTARA1", "WTPTA1", "WTTQA1")


def plant(models, **changes):
    return {
        model: {k: v for k, v in example(model).items() if not k.startswith(("busr", "line"))} | changes.get(model, {})
        for model in models
    }


def voltages(results, k):
    return results.traces[k].filter(like="v_pu").to_numpy()


@settings(max_examples=10)
@given(
    st.sampled_from([("REGCA1", "REECB1", "REPCA1"), WIND]),
    st.lists(st.sampled_from([0, 1]), min_size=6, max_size=6),
    st.floats(-0.1, 0.35),
    st.floats(0.84, 1.22),
    st.sampled_from([0, 1.0]),
)
def test_any_flags_start_flat_even_outside_their_limits(models, flags, angle, voltage, v_ref):
    electrical = dict(zip(("PFFLAG", "VFLAG", "QFLAG", "PQFLAG"), flags, strict=False)) | {"Vref0": v_ref}
    changes = {models[1]: electrical, "REPCA1": {"RefFlag": flags[4], "VCFlag": flags[5]}}
    grid, point = small_grid(plant(models, **changes), angle=angle, voltage=voltage)
    for engine in ENGINES:
        results = open_engine(grid, engine).run([case(point)], SimulationSettings(duration_s=0.05, traces=True))
        assert results.reason[0] == TOO_SOON
        assert np.ptp(voltages(results, 0), axis=0).max() < 1e-5


@pytest.mark.parametrize("engine", ENGINES)
def test_a_plant_holds_its_remote_bus_rides_a_solid_fault_and_dies_in_an_island(engine):
    control = {"Kc": 0, "dbd1": 0, "dbd2": 0, "Ki": 15, "Fflag": 0}
    unit = plant(("REGCA1", "REECB1", "REPCA1"), REPCA1=control)
    grid, point = small_grid(unit, angle=0.2, load=0.2 + 0.1j, rating_mva=150, links={"REPCA1": {"busr": 1, "line": 0}})
    cases = [case(point, event) for event in (BranchTrip(3, 0), BusFault(0, 0, 0.15), BranchTrip(0, 0))]
    results = open_engine(grid, engine).run(cases, SimulationSettings(duration_s=2.15, traces=True))
    assert (results.status == "stable").all()
    start = abs(point.voltage)
    assert voltages(results, 0)[2, 1] > start[1] + 0.01
    assert voltages(results, 0)[-1, 1] == pytest.approx(start[1], abs=5e-4)
    assert voltages(results, 1)[-1] == pytest.approx(start, abs=5e-3)
    assert voltages(results, 2)[-1, 0] == 0
    assert results.lost_generation_mw[2] == pytest.approx(100 * point.generation[0].real)


@pytest.mark.parametrize("name", ["hawaii40", "wecc240", "bench4_rena", "ieee14_solar", "ieee14_wt3"])
def test_published_plants_start_flat_and_ride_a_fault_at_their_terminals(request, name):
    if name.startswith("ieee14"):
        grid = load_grid(andes.get_case(f"ieee14/{name}.xlsx"))
    else:
        folder = request.getfixturevalue("shared") / "grids" / name
        grid = load_grid(next(folder.glob("*.[rR][aA][wW]")), next(folder.glob("*.dyr")))
    point = solve_base(grid)
    bus = grid.generators.bus[next(device.generator for device in grid.devices if device.model == "REGCA1")]
    cases, options = [case(point, BusFault(bus, 0.1, 0.2))], SimulationSettings(duration_s=0.9, traces=True)
    reference, batch = (open_engine(grid, engine).run(cases, options) for engine in ENGINES)
    for results in (reference, batch):
        assert results.reason[0] == TOO_SOON
        assert np.ptp(voltages(results, 0)[:13], axis=0).max() < 1e-4
        assert voltages(results, 0)[-1, bus] > 0.85
    assert batch.max_angle_deg == pytest.approx(reference.max_angle_deg, abs=0.5)
