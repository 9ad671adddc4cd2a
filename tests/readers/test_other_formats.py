"""MATPOWER and ANDES files."""

import json
from importlib.resources import files

import numpy as np
import pytest
from pytest import approx

from dsa.errors import InputError
from dsa.grids.load import load_grid, read_network
from dsa.grids.powerflow.solve import admittance_matrix, solve_base

MATPOWER = """function mpc = small
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [
    1 3 0 0 0 0 1 1 0 230 1 1.1 0.9;
    2 1 90 30 1 19 1 1 0 230 1 1.1 0.9;
    3 1 10 0 0 0 1 1 0 20 1 1.1 0.9;
];
mpc.gen = [
    1 60 0 Inf -Inf 1.02 250 1 200 10;
    3 40 7 30 -30 1.0 0 1 50 0;
];
mpc.branch = [
    1 2 0.01 0.1 0.04 0 0 0 0 0 1 -360 360;
    2 1 0.02 0.2 0.02 0 0 0 0 0 0 -360 360;
    2 3 0 0.05 0.01 0 0 0 1.05 30 1 -360 360;
];
mpc.genfuel = {
    'Coal';
    'wind';
};
"""


def andes_case(**more):
    """Two machines share the generator at bus 2."""
    machine = {"bus": 2, "gen": "G", "fn": 50, "M": 8, "xd1": 0.3}
    tables = {
        "Bus": [{"idx": 1, "Vn": 400}, {"idx": 2, "Vn": 20}],
        "PQ": [{"bus": 2, "p0": 1, "q0": 0.2}, {"bus": 2, "p0": 9, "u": 0}],
        "Shunt": [{"bus": 2, "b": 0.1, "Sn": 200, "Vn": 10}],
        "Slack": [{"idx": "S", "bus": 1}],
        "PV": [{"idx": "G", "bus": 2, "p0": 2, "q0": 1, "pmax": 4, "qmax": 3}],
        "Line": [{"idx": "L", "bus1": 1, "bus2": 2, "x": 0.1, "Sn": 500, "Vn1": 380, "tap": 1.1, "b1": 0.01}],
        "GENCLS": [
            {"idx": 1, "bus": 1, "gen": "S", "Sn": 900, "fn": 50, "M": 9, "xd1": 0.2},
            {"idx": 2, **machine, "Sn": 300, "Vn": 21, "gammap": 0.75, "gammaq": 0.5},
            {"idx": 3, **machine, "Sn": 100, "gammap": 0.25, "gammaq": 0.5},
        ],
        "Fault": [{"bus": 1, "tf": 1, "tc": 1.1}],
    }
    return json.dumps(tables | more)


def test_matpower_keeps_ratings_and_fuels(write):
    grid = read_network(write("small.m", MATPOWER))
    units, branches = grid.generators, grid.branches
    assert units.rating_mva.tolist() == [250, 100]
    assert units.fuel.tolist() == ["coal", "wind"]
    assert units.q_max.tolist() == [np.inf, 0.07]  # a generator at a load bus holds its output
    assert grid.buses.shunt[1] == approx(0.01 + 0.19j)
    assert (branches.circuit.tolist(), branches.is_line.tolist()) == (["1", "2", "1"], [True, True, False])
    tap = 1.05 * np.exp(1j * np.pi / 6)
    assert branches.admittance[2] == approx(np.array([[-19.995j / 1.05**2, 20j / tap.conj()], [20j / tap, -19.995j]]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATPOWER + "mpc.bus(:, 3) = mpc.bus(:, 3) / 1e3;", "line 22: changes its tables with code"),
        (MATPOWER + "mpc.dcline = [\n1 2 1 10 9 0 0 1 1 0 20 -9 9 -9 9 1 0;\n];", "DC line × 1, 10.0 MW"),
        (MATPOWER.replace("2 3 0 0.05", "2 7 0 0.05"), "unknown bus 7"),
        (MATPOWER.replace("90 30", "NaN 30"), "bus 2 has a value that is not finite"),
        ("disp('hello')", "bad.m"),
    ],
)
def test_bad_matpower_files(write, text, message):
    with pytest.raises(InputError, match=message):
        read_network(write("bad.m", text))


def test_andes_bases_shares_and_frequency(write):
    governor = {"idx": 1, "syn": 2, "R": 0.05, "Tn": 150, "VMAX": 1, "VMIN": 0}
    grid = load_grid(write("case.json", andes_case(TGOV1=[governor, {"idx": 2, "syn": 3, "u": 0}])))
    assert grid.frequency_hz == 50
    assert grid.generator_names == ["1:1", "2:1", "2:2"]
    assert grid.generators.power[1:] == approx([1.5 + 0.5j, 0.5 + 0.5j])
    assert grid.generators.rating_mva.tolist() == [900, 300, 100]
    assert (grid.buses.load[1], grid.buses.shunt[1]) == approx((1 + 0.2j, 0.8j))
    assert grid.branches.impedance == approx([0.02j * 0.95**2])
    assert [(d.model, d.generator) for d in grid.devices] == [("GENCLS", 0), ("GENCLS", 1), ("TGOV1", 1), ("GENCLS", 2)]
    assert grid.devices[1].parameters["xd1"] == approx(0.3 * 1.05**2)
    assert grid.devices[2].parameters == {"R": 0.05, "Tn": 150, "VMAX": 1, "VMIN": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (andes_case(TG2=[{"idx": 1, "syn": 2}]), "TG2 × 1, 150.0 MW, at bus 2"),
        (andes_case(Motor5=[{"idx": 1, "bus": 2}]), "Motor5 × 1"),
        (andes_case(IEEEG1=[{"idx": 1, "syn": 2, "syn2": 3}]), "cross-compound"),
        (andes_case(TGOV1=[{"idx": 1, "syn": 2, "droop": 0.04}]), "has no parameter droop"),
        (andes_case(SEXS=[{"idx": 1, "syn": 2}], IEEEST=[{"idx": 1, "avr": 1, "MODE": 6}]), "input code 6"),
        (andes_case(TGOV1=[{"idx": 1, "syn": 7}]), "TGOV1 number 1: names unknown syn '7'"),
        (andes_case(PQ=[{"bus": 5}]), "PQ number 1: names unknown bus '5'"),
        (andes_case(PQ=[{"bus": 2, "p0": "x"}]), "p0, 'x', is not a number"),
        (andes_case().replace("0.75", "0.5"), "gammap .* must add up to 1"),
        (andes_case().replace('"fn": 50', '"fn": 60', 1), "differ in rated frequency"),
        (andes_case()[:-9], "not valid JSON"),
        ("[1, 2]", "not an ANDES case"),
    ],
)
def test_bad_andes_files(write, text, message):
    with pytest.raises(InputError, match=message):
        load_grid(write("bad.json", text))


def test_notes_and_letter_case_in_an_andes_file_change_nothing(write):
    edited = andes_case(Notes=[{"author": "planning"}]).replace('"p0"', '"P0"').replace('"Vn1"', '"VN1"')
    assert load_grid(write("edited.json", edited)).digest == load_grid(write("case.json", andes_case())).digest


def test_a_workbook_that_is_not_one(write):
    with pytest.raises(InputError, match="not an xlsx workbook"):
        load_grid(write("bad.xlsx", "a,b"))


@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("kundur/kundur_full.xlsx", 12),
        ("ieee39/ieee39_full.xlsx", 40),
        ("ieee14/ieee14_solar.xlsx", 15),
        ("GBnetwork/GBnetwork.xlsx", 394),
        ("smib/SMIB.xlsx", 2),
    ],
)
def test_andes_s_own_cases_load_whole_and_solve(name, devices):
    grid = load_grid(files("andes") / "cases" / name)
    assert (len(grid.devices), grid.approximations) == (devices, ())
    assert abs(solve_base(grid).voltage).min() > 0.75


@pytest.mark.parametrize(("workbook", "stem"), [("wecc/wecc_full.xlsx", "wecc/wecc"), ("npcc/npcc.xlsx", "npcc/npcc")])
def test_raw_and_dyr_read_as_andes_s_conversion_of_them(workbook, stem):
    cases = files("andes") / "cases"
    ours, theirs = load_grid(cases / f"{stem}.raw", cases / f"{stem}_full.dyr"), load_grid(cases / workbook)
    assert admittance_matrix(ours).toarray() == approx(admittance_matrix(theirs).toarray(), abs=1e-6)
    by_unit = {(theirs.generator_names[d.generator], d.model): d.parameters for d in theirs.devices}
    assert len(by_unit) == len(ours.devices)
    for device in ours.devices:
        converted = by_unit[ours.generator_names[device.generator], device.model]
        common = converted.keys() & device.parameters.keys()
        assert {name: device.parameters[name] for name in common} == approx({name: converted[name] for name in common})
        assert len(common) >= len(device.parameters) - 1


def test_an_andes_load_model_is_listed_with_its_load(write):
    case = andes_case(PQ=[{"idx": "A", "bus": 2, "p0": 1.5}], ZIP=[{"idx": 1, "pq": "A", "kpp": 100}])
    with pytest.raises(InputError, match=r"ZIP.* × 1, 150\.0 MW, at bus 2"):
        load_grid(write("zip.json", case))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATPOWER.replace("90 30", "90 5 30"), "line 6: has 14 values, and mpc.bus's first row has 13"),
        (MATPOWER + "mpc.gen = [\n1 10 0 9 -9 1 100 1 200 0;\n];", "line 22: mpc.gen is given twice"),
    ],
)
def test_matpower_tables_that_would_shift_or_vanish_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_network(write("small.m", text))


def test_matpower_comments_are_not_data(write):
    text = MATPOWER.replace("'Coal';", "'Coal'; % the town's").replace("360;", "360; % 1 2 [kV]")
    text = text.replace("mpc.gen =", "%{\nmpc.gen = [\n1 10 0 9 -9 1 100 1 200 0;\n];\n%}\nmpc.gen =")
    text = text.replace("90 30", "90 ...\n 30")
    assert read_network(write("noted.m", text)).digest == read_network(write("small.m", MATPOWER)).digest
