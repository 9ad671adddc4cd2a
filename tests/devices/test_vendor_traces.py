"""Whole runs at default steps against trajectories that PSS/E, PowerWorld and PowerFactory computed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dsa.grids.events import Case
from dsa.grids.grid import LoadModel
from dsa.grids.lists import read_contingencies
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.engine import SimulationSettings, open_engine

DEFAULT, IMPEDANCE, CURRENT, POWER = LoadModel(), LoadModel(current=0), LoadModel(current=1), LoadModel(power=1)
SWITCHING_S = 0.011  # voltages this near to a switching depend on how each program samples it

PSSE_FAULT = {"angle_deg": 0.1, "v_pu": 5e-4, "speed_pu": 2e-5}
PSSE_TRIP = {"angle_deg": 0.135, "v_pu": 4.5e-4, "speed_pu": 6e-5}
POWERFACTORY = {"angle_deg": 0.5, "speed_pu": 1.1e-4}  # its machine model is not GENROU
FAULTS = "esac1a esdc2a esst1a esst4b exac1 exst1 genrou hygov ieeeg1 ieeex1 pss2a"
TRIPS = """esac1a_sat esst1a exac1 exst1 genrou_nosat ieee14 multigen_gentrip multigen_linetrip
    rena_default rena_freq rena_qflag rena_vref sexs_note"""

# The loads that the vendor's program ran with, and the errors that are allowed.
TRACES = {
    **{f"smib_{name}": (DEFAULT, PSSE_FAULT) for name in FAULTS.split()},
    **{f"psid_{name}": (IMPEDANCE, PSSE_TRIP) for name in TRIPS.split()},
    "psid_load_current": (CURRENT, {"v_pu": 1e-4}),
    "psid_load_power": (POWER, {"v_pu": 1e-4}),
    "itesla7": (CURRENT, {"v_pu": 3e-4}),
    "pw_wecc240": (IMPEDANCE, {"speed_pu": 3e-5}),
    **{f"pf_{name}": (IMPEDANCE, POWERFACTORY) for name in ("ieee39", "kundur", "kundur_hygov", "kundur_ieesgo")},
}


def largest_errors(folder, loads):
    grid = load_grid(folder / "case.raw", folder / "case.dyr", load_model=loads)
    if folder.name == "pw_wecc240":  # that run made impedances of the file's own constant-current parts too
        grid = replace(grid, load_parts={})
    (contingency,) = read_contingencies(folder / "contingencies.csv", grid)
    switchings_s = [0, *(event.end_s for event in contingency.events if hasattr(event, "end_s"))]
    theirs = pd.read_csv(folder / "reference.csv", index_col="time_s").loc[0:]
    settings = SimulationSettings(duration_s=max(theirs.index[-1], max(switchings_s) + 2), traces=True)
    results = open_engine(grid).run([Case(solve_base(grid), contingency)], settings)
    assert results.status[0] == "stable", results.reason[0]

    ours = results.traces[0]
    errors = theirs.filter(items=ours.columns).apply(lambda it: np.interp(it.index, ours.time_s, ours[it.name]) - it)
    angles = errors.filter(like="angle_deg")
    if angles.shape[1] > 1:  # a lone angle is against the infinite bus already
        angles = angles.sub(angles.iloc[:, 0], axis=0)
    between = abs(np.subtract.outer(errors.index.to_numpy(), switchings_s)).min(axis=1) > SWITCHING_S
    parts = {"angle_deg": angles, "v_pu": errors.filter(like="v_pu")[between], "speed_pu": errors.filter(like="speed")}
    return {name: abs(part.to_numpy()).max() for name, part in parts.items() if part.size}


@pytest.mark.parametrize("name", TRACES)
def test_a_run_follows_the_vendors(shared, name):
    loads, allowed = TRACES[name]
    errors = largest_errors(shared / "vendor-traces" / name, loads)
    print(name, {quantity: f"{error:.2g}" for quantity, error in errors.items()})
    assert errors
    assert all(error < allowed[quantity] for quantity, error in errors.items()), errors
