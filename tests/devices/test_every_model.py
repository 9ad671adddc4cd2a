"""Both engines on every model of the catalogue, with its typical parameters, all in one grid.

Each unit has its own bus and transformer to a hub, which feeds a load and has two lines to an infinite bus.
"""

from collections import defaultdict
from itertools import cycle

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.linalg import spsolve

from dsa.devices.catalogue import folders
from dsa.grids.events import BranchTrip, BusFault, Case, Contingency
from dsa.grids.grid import Branches, Buses, Device, Generators, Grid, LoadModel
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.readers.declarations import declaration
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.reference.adapter import Equations
from tests.devices.harness import example

NOT_IN_A_DYR = {"INFBUS": {"xd1": 1e-3}, "FIXED": {}}
PLANT_PARTS = ("RenPlant", "RenGovernor", "RenAerodynamics", "RenPitch", "RenTorque")
FROM_THE_RAW = {"GENCLS": {"xd1": 0.25}}
# The second unit that has one of these models takes its other options, and its time constants that may be zero.
OTHERWISE = {
    "TGOV1": {"T1": 0, "T2": 0, "T3": 0},
    "GAST": {"T1": 0, "T2": 0, "AT": 0.6},
    "HYGOV": {"Tg": 0, "GMAX": 0.5},
    "IEESGO": dict.fromkeys(["T1", "T2", "T3", "T4", "T6"], 0),
    "IEEEG1": dict.fromkeys(["T1", "T2", "T4", "T7"], 0),
    "WSIEG1": {"db1": 0, "db2": 0, "PMAX": 0, "IBLOCK": 2},
    "GGOV1": {
        "Rselect": -1,
        "Kdgov": 2,
        "Kimw": 0.1,
        "Dm": -1,
        "db": 1e-4,
        "Ldref": 0.6,
        "Tact": 0,
        "Tpelec": 0,
        "Tb": 0,
    },
    "IEEEST": dict.fromkeys(["A1", "A2", "A5", "A6", "T3", "T4"], 0) | {"MODE": 4, "KS": -0.2},
    "ST2CUT": {"MODE": 1, "MODE2": 5, "T1": 0, "T2": 0, "VCL": -0.2},
    "PSS2A": {"N": 0, "Ks3": 0.5, "Tw2": 0},
}


def plan_units():
    """The models of each unit: every exciter once, with the other models dealt round in turn."""
    groups = defaultdict(list)
    for name, folder in folders().items():
        if folder != "network" and name not in ("INFBUS", "GENCLS"):
            groups[declaration(name).group].append(name)
    dealt = [cycle(groups[group]) for group in ("SynGen", "TurbineGov")]
    units = [[exciter, *map(next, dealt)] for exciter in groups["Exciter"]]
    for unit, name in zip(reversed(units), 2 * groups["PSS"] + groups["VoltComp"], strict=False):
        unit.append(name)
    plants = [[converter, control] for converter in groups["RenGen"] for control in groups["RenExciter"]]
    plants[0] += [name for group in PLANT_PARTS for name in groups[group]]
    return [*units, *plants, ["GENCLS"], ["FIXED"], ["INFBUS"]]


UNITS = plan_units()
COUNT = len(UNITS)
HUB, INFINITE = COUNT, COUNT - 1  # bus positions; unit k is at bus k


def device(name, unit):
    values = NOT_IN_A_DYR[name] if name in NOT_IN_A_DYR else example(name) | FROM_THE_RAW.get(name, {})
    parameters = {key: value for key, value in values.items() if key in declaration(name).parameters}
    if sum(name in earlier for earlier in UNITS[:unit]) == 1:
        parameters |= OTHERWISE.get(name, {})
    links = {"ST2CUT": {"busr": HUB}, "REPCA1": {"busr": HUB, "line": unit}}
    return Device(name, unit, parameters, links.get(name, {}))


@pytest.fixture(scope="module")
def grid():
    at, ones, numbers = np.arange(COUNT), np.ones(COUNT), np.arange(1, COUNT + 2)
    none, rating = np.zeros(COUNT + 1, complex), np.linspace(60, 240, COUNT)  # so that a wrong base shows
    load = np.append(none[1:], 10 + 2j)
    buses = Buses(numbers, numbers.astype(str), none.real + 230, none + 1, numbers == COUNT, load, none)
    impedance = np.append((0.01 + 0.15j) * 100 / rating[:-1], [0.01j, 0.01j])
    ends, circuits = (np.append(at, INFINITE), np.full(COUNT + 1, HUB)), np.array([*"1" * COUNT, "2"])
    branches = Branches(*ends, circuits, impedance, none.real, none, none, none + 1, numbers >= COUNT, numbers > 0)
    limits, texts = (-99 * ones, 99 * ones) * 2, np.full(COUNT, "1")
    generators = Generators(
        at, texts, 0.007 * rating + 0j, *limits, 1.02 * ones, at, rating, 0.25j * ones, texts, at >= 0
    )
    devices = tuple(device(name, unit) for unit, names in enumerate(UNITS) for name in names)
    return Grid("every model", 100.0, 60.0, buses, branches, generators, devices, LoadModel(current=0.3, power=0.2))


@pytest.fixture(scope="module")
def batch(grid):
    return open_engine(grid, "batch")


@pytest.fixture(scope="module")
def reference(grid):
    return Equations(grid, solve_base(grid))


def test_the_grid_holds_every_model(batch):
    compiled = {name for group in batch.groups for name in group.family.unit.models}
    assert compiled | {"BUSFREQ"} == set(folders())
    assert any("ST2CUT_busf" in state for group in batch.groups for state in group.program.states)


def settle(equations, z):
    """Solve the devices' algebraic equations at these states and bus voltages, with states held within their limits."""
    unknown = equations.time_constant == 0
    unknown[equations.angle] = unknown[equations.voltage] = False
    for _ in range(60):
        residual, lowest, highest = equations.evaluate(z)
        pinned = (z <= lowest) & (residual < 0) | (z >= highest) & (residual > 0)
        free = np.flatnonzero(unknown & ~pinned)
        if abs(residual[free]).max() < 1e-10 and (z == z.clip(lowest, highest)).all():
            return z, np.where(pinned, 0, residual)
        rows, columns, values = equations.jacobian()
        z = z.copy()
        z[free] -= spsolve(coo_array((values, (rows, columns))).tocsr()[free][:, free], residual[free])
        z = z.clip(*equations.evaluate(z)[1:])
    raise AssertionError("ANDES's algebraic equations do not settle")


def address(equations, group, state):
    """Where ANDES keeps a compiled state of the group's one unit."""
    model, name = state.split("_", 1)
    index = group.generators[0]
    if name.startswith("busf_"):
        owner = equations.system.models[model]
        model, name, index = "BUSFREQ", name.removeprefix("busf_"), owner.busf.v[owner.idx2uid(index)]
    owner = equations.system.models[model]
    return getattr(owner, name).a[owner.idx2uid(index)]


def injected_power(equations, group):
    """What the unit's devices add to the power balance of its bus, in ANDES."""
    drawn = 0
    for name in group.family.unit.models:
        model = equations.system.models[name]
        k = model.idx2uid(HUB if name == "ZIP" else group.generators[0])
        for variable in model.algebs_ext.values():
            if variable.model in ("Bus", "ACNode") and variable.e_str:
                drawn += variable.e[k] * {"a": 1, "v": 1j}[variable.src]
    return -drawn


@settings(phases=[Phase.generate])  # a smaller seed is no simpler a case
@given(seed=st.integers(0, 2**32 - 1), size=st.sampled_from([0.002, 0.03, 0.3]))
def test_compiled_equations_equal_andess_at_perturbed_states(batch, reference, seed, size):
    z, random = reference.start.copy(), np.random.default_rng(seed)
    moving = reference.time_constant != 0
    moving[reference.angle] = moving[reference.voltage] = True
    z[moving] += size * random.uniform(-1, 1, moving.sum()) * np.maximum(abs(z[moving]), 0.1)
    z, residual = settle(reference, z)
    voltage = z[reference.voltage] * np.exp(1j * z[reference.angle])

    for group in batch.groups:
        at = [address(reference, group, state) for state in group.program.states]
        rates, current = group.evaluate([z[[k]] for k in at], [voltage[buses] for buses in group.buses.T])
        compiled = dict(zip(group.program.states, rates.ravel(), strict=True))
        expected = dict(zip(group.program.states, residual[at] / reference.time_constant[at], strict=True))
        assert compiled == pytest.approx(expected, rel=1e-6, abs=1e-6)
        power = voltage[group.buses[0, 0]] * current.item().conjugate()
        assert power == pytest.approx(injected_power(reference, group), rel=1e-6, abs=1e-6), group.family.unit.models


@pytest.fixture(scope="module")
def fault_runs(grid, batch):
    """A fault at the hub, cleared by opening one of its two lines."""
    case = Case(batch.base, Contingency("fault", (BusFault(HUB, 0.1, 0.2, 0.002), BranchTrip(COUNT, 0.2))))
    chosen = SimulationSettings(duration_s=2.2, early_stop=False, traces=True)
    return batch.run([case], chosen), open_engine(grid, "andes").run([case], chosen)


def test_both_engines_find_the_same_peak_spread(fault_runs):
    ours, theirs = fault_runs
    assert ours.status[0] == theirs.status[0] == "stable", (ours.reason, theirs.reason)
    assert ours.max_angle_deg[0] == pytest.approx(theirs.max_angle_deg[0], abs=0.5)


@pytest.mark.parametrize("unit", range(INFINITE), ids=lambda unit: "-".join(UNITS[unit]))
def test_each_unit_swings_alike_on_both_engines(fault_runs, unit):
    """The peak spread sees only the outermost machines, so each unit's whole trace is compared too."""
    ours, theirs = (results.traces[0] for results in fault_runs)
    voltage, angle = f"v_pu:{unit + 1}", f"angle_deg:{unit + 1}:1"
    assert abs(ours[voltage] - theirs[voltage]).max() < 0.01
    if angle in theirs:
        assert np.ptp(theirs[angle]) > 10
        assert abs(ours[angle] - theirs[angle]).max() < 0.5
