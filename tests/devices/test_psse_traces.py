"""Whole runs against trajectories that PSS/E computed: a line opens at 1 s, next to an infinite bus."""

import numpy as np
import pytest

from dsa.grids.events import BranchTrip, Case, Contingency
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.engine import SimulationSettings, open_engine

ANGLE, VOLTAGE, SPEED = "angle_deg:102:1", "v_pu:102", "speed_pu:102:1"
TOLERANCE = {ANGLE: 0.2, VOLTAGE: 0.001, SPEED: 2e-5}

# The DYR file, the trace, and the trace's columns that the engines also record.
TRACES = [
    ("OMIB/OMIB.dyr", "Test01_delta.csv", {ANGLE: 1}),
    ("GENROU/ThreeBus_GENROU.dyr", "TEST_GENROU.csv", {ANGLE: 1}),
    ("GENROE/ThreeBus_GENROE.dyr", "TEST_GENROE.csv", {ANGLE: 1}),
    ("GENSAL/ThreeBus_GENSAL.dyr", "TEST_GENSAL.csv", {ANGLE: 1}),
    ("SEXS/ThreeBus_SEXS.dyr", "SEXS_RESULTS.csv", {VOLTAGE: 1}),
    ("AC1A/ThreeBus_ESAC1A.dyr", "TEST_ESAC1A.csv", {ANGLE: 1, VOLTAGE: 2}),
    ("TGOV1/ThreeBus_TGOV1.dyr", "TEST_TGOV1.csv", {ANGLE: 1}),
    ("HYGOV/ThreeBus_HYGOV.dyr", "HYGOV_RESULTS.csv", {VOLTAGE: 1, ANGLE: 2, SPEED: 3}),
    ("IEEEST/ThreeBus_IEEEST.dyr", "IEEEST_SEXS_RESULTS_NOFILT.csv", {VOLTAGE: 2}),
    ("IEEEST/ThreeBus_IEEEST_with_filter.dyr", "IEEEST_SEXS_RESULTS_FILT.csv", {VOLTAGE: 2}),
]


def largest_errors(dyr, trace, columns, engine):
    grid = load_grid(next(dyr.parent.glob("*.raw")), dyr, load_model=LoadModel(current=0))  # as PSS/E ran them
    case = Case(solve_base(grid), Contingency("101-102 opens", (BranchTrip(0, 1.0),)))
    results = open_engine(grid, engine).run([case], SimulationSettings(engine=engine, duration_s=20, traces=True))
    assert results.status[0] == "stable", results.reason[0]
    ours = results.traces[0]
    ours[SPEED] -= 1
    psse = np.loadtxt(dyr.parent / trace, delimiter=",")
    psse = psse[abs(psse[:, 0] - 1) > 0.011]
    return {name: abs(np.interp(psse[:, 0], ours.time_s, ours[name]) - psse[:, k]).max() for name, k in columns.items()}


@pytest.mark.parametrize("engine", ["batch", "andes"])
@pytest.mark.parametrize(("dyr", "trace", "columns"), TRACES, ids=[trace[0].split("/")[1] for trace in TRACES])
def test_a_run_follows_psse(shared, engine, dyr, trace, columns):
    errors = largest_errors(shared / "psse-reference" / dyr, trace, columns, engine)
    print(engine, dyr, {name: f"{error:.2g}" for name, error in errors.items()})
    assert all(error < TOLERANCE[name] for name, error in errors.items()), errors
