"""The machines and exciters of published cases start at rest, with all their odd parameter values."""

import pytest
from andes import get_case

from dsa.devices.catalogue import folders, model_class
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.sim.reference.adapter import Equations
from tests.devices.harness import example

MODELS = [name for name, folder in folders().items() if folder in ("machines", "exciters")]


def assert_at_rest(grid):
    equations = Equations(grid, solve_base(grid))
    rates, lowest, highest = equations.evaluate(equations.start)
    unrest = abs(rates) + abs(equations.start - equations.start.clip(lowest, highest))
    ours = {name: size for name, size in zip(equations.names, unrest, strict=True) if name.split()[1] in MODELS}
    assert ours
    assert [name for name, size in ours.items() if not size < 1e-9] == []


@pytest.mark.parametrize(
    "files",
    [
        ("wecc/wecc.raw", "wecc/wecc_full.dyr"),
        ("npcc/npcc.raw", "npcc/npcc_full.dyr"),
        ("kundur/kundur.raw", "kundur/kundur_full.dyr"),
        ("ieee14/ieee14.raw", "ieee14/ieee14_ieeevc.dyr"),
        ("ieee39/ieee39_full.xlsx",),
    ],
    ids=lambda files: files[-1],
)
def test_a_case_from_andes_starts_at_rest(files):
    assert_at_rest(load_grid(*map(get_case, files)))


@pytest.mark.parametrize("folder", ["activsg2000", "bench4_rena", "hawaii40", "ieee39_v35"])
def test_a_shared_case_starts_at_rest(shared, folder):
    files = {file.suffix.lower(): file for file in (shared / "grids" / folder).iterdir()}
    assert_at_rest(load_grid(files[".raw"], files[".dyr"], approximate=True))


def faults(name, changes):
    model = model_class(name)(None, None)
    values = {key: parameter.default for key, parameter in model.num_params.items()} | example(name) | changes
    return [message for rule, message in getattr(model, "impossible", {}).items() if eval(rule, {}, values)]


@pytest.mark.parametrize("name", [name for name in MODELS if name != "INFBUS"])
def test_typical_parameters_are_possible(name):
    assert faults(name, {}) == []


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("GENROU", {"xl": 0.25}, "the leakage reactance must be below X″d"),
        ("GENSAL", {"S12": 0.05}, "S(1.2) must not be below S(1.0)"),
        ("ESDC2A", {"TE": 0}, "TE must be positive"),
        ("EXAC1", {"SE2": 0.01}, "saturation must rise with E"),
        ("ESST4B", {"VMMIN": 2}, "VMMIN must not exceed VMMAX"),
        ("EXPIC1", {"TA2": -1}, "TA2 must not be negative"),
    ],
)
def test_an_impossible_parameter_is_named(name, changes, message):
    assert faults(name, changes) == [message]
