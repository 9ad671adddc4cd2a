"""Solutions against the voltages that files store."""

import re

import pytest

from dsa.errors import InputError
from dsa.grids.load import load_grid, read_network
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.stored import compare_with_stored
from tests.readers.cases import generator, solved_buses


def compare(grid):
    return compare_with_stored(grid, solve_base(grid))


def test_a_change_made_after_solving_is_found_at_its_bus(network):
    point = solve_base(network())
    units = [generator(33, bus, "1", s.real, s.imag) for bus, s in enumerate(point.generation * 100, 1)]
    solved = {"bus": solved_buses(point.voltage), "generator": units}
    assert not compare(network()).was_solved
    assert compare(network(**solved)).findings == ()
    _, where = compare(network(**solved, more_load=["4,'2',1,1,1,40,10"])).findings
    assert "1 bus(es) unbalanced, most of all bus 4 (-40.0 MW, -10.0 Mvar)" in where


@pytest.mark.parametrize(
    "name",
    [
        "activsg200/ACTIVSg200.RAW",
        "activsg2000/ACTIVSg2000.RAW",
        "hawaii40/Hawaii40_20231026.RAW",
        "ieee14_v35/IEEE_14_bus_rev35.raw",
        "ieee39_v35/IEEE39.raw",
        "kundur_v30/11BUS_KUNDUR.raw",
    ],
)
def test_published_cases_reproduce(shared, name):
    result = compare(read_network(shared / "grids" / name))
    assert result.was_solved
    assert result.voltage_error_pu < 2e-5
    assert result.angle_error_deg < 1e-3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bench4_rena/Benchmark_4ger_33_2015_RENA.RAW", "bus 4 (+700.0 MW"),  # a second unit was added there
        ("wecc240/240busWECC_2018_PSS33.raw", "beyond their limits: 3731:NH"),
        ("xfmr3w/ThreeMIB_T3W_modified.raw", "transformer 4-2-7"),  # put in by hand, in place of a two-winding one
        ("utf8_names/RawCaseWithSpecialCharacters.raw", "transformer 4-2-7"),
    ],
)
def test_published_cases_that_disagree_with_themselves(shared, name, cause):
    assert cause in " ".join(compare(read_network(shared / "grids" / name)).findings)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kundur_v30/11BUS_KUNDUR_30.raw", "version 30"),
        ("ieee118_comments/IEEE118.raw", r"(?s)swing bus 69 has no generator.*load bus \(type 1\) × 75"),
        ("hvdc_2t/two-terminal-hvdc_test.raw", "two-terminal DC line × 1, 20.0 MW, at bus 1001, 1002"),
        ("hvdc_2t/twoTerminalDc.raw", "bus 9 is joined to a swing bus only by a two-terminal DC line"),
    ],
)
def test_published_cases_that_are_refused(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        load_grid(shared / "grids" / name, typical_dynamics=True)


@pytest.mark.parametrize(
    ("folder", "devices"),
    [("activsg200", 114), ("hawaii40", 131), ("wecc240", 430), ("bench4_rena", 11), ("ieee39_v35", 30)],
)
def test_published_dynamics_load_whole(shared, folder, devices):
    raw, dyr = (next((shared / "grids" / folder).glob(pattern)) for pattern in ("*.[rR][aA][wW]", "*.dyr"))
    grid = load_grid(raw, dyr)
    assert (len(grid.devices), grid.approximations) == (devices, ())


def test_the_2000_bus_case_needs_stand_ins_only_for_units_without_a_record(shared):
    folder = shared / "grids/activsg2000"
    grid = load_grid(folder / "ACTIVSg2000.RAW", folder / "ACTIVSg2000_dynamics.dyr", approximate=["missing-records"])
    assert len({device.model for device in grid.devices} - {"FIXED"}) == 16
    assert sum(device.model == "FIXED" for device in grid.devices) == 98


def test_the_118_bus_dyr_with_comments_and_bare_names(shared, write):
    folder = shared / "grids/ieee118_comments"
    text = (folder / "IEEE118.raw").read_text()
    # Mended: the machines' buses become generator buses, and one of them the swing bus.
    text = re.sub(r"('Gen.*?', *[\d.]+),1,", r"\1,2,", text).replace("138.0000,3,", "138.0000,1,")
    text = re.sub(r"(158,'Gen.*?', *[\d.]+),2,", r"\1,3,", text).replace("0.000,0.00000,    0,", "0.000,1.0,0,")
    grid = load_grid(write("mended.raw", text), folder / "IEEE118.dyr")
    assert len(grid.devices) == 4 * 56 + 3 * 19 + 2 * 5
