import cmath
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from dsa.errors import InputError
from dsa.grids.load import load_grid, read_network
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.readers import files
from tests.readers.cases import generator, line, raw_text, solved_buses, three_winding, transformer, winding

versions = pytest.mark.parametrize("version", [32, 33, 34, 35])


@versions
def test_each_field_lands_in_its_column(network, version):
    grid = network(
        version,
        hz=50,
        fixed_shunt=["3,'1',1,2,20", "3,'2',0,0,99"],
        switched_shunt=[
            "3,'1',1,0,1,1.05,0.95,0,0,100,'',15,1,2,15" if version == 35 else "3,1,0,1,1.05,0.95,0,100,'',15,2,15",
            "2,'1',1,0,0,1.05,0.95,0,0,100,'',15,1,2,15" if version == 35 else "2,1,0,0,1.05,0.95,0,100,'',15,2,15",
        ],
        more_branch=[line(version, 1, -3, "b", 0.3, "0.01,-0.2,0.02,-0.3", status=0)],
        more_generator=[generator(version, 2, "2", 40, 7, 1.03, remote=3, status=0)],
    )
    assert grid.frequency_hz == 50
    assert grid.buses.shunt == approx([0, 0, 0.02 + 0.35j, 0])
    assert grid.buses.load == approx([0, 0, 1 + 0.3j, 0.2 + 0.05j])
    assert grid.buses.is_swing.tolist() == [True, False, False, False]
    branches, units = grid.branches, grid.generators
    assert branches.circuit.tolist() == ["1", "1", "1", "2", "B", "T1"]
    assert branches.is_line.tolist() == [True] * 5 + [False]
    assert branches.online.tolist() == [True] * 4 + [False, True]
    pi = [column[4] for column in (branches.impedance, branches.charging, branches.from_shunt, branches.to_shunt)]
    assert pi == approx([0.03 + 0.3j, 0.15, 0.01 - 0.2j, 0.02 - 0.3j])
    assert grid.generator_names == ["1:1", "2:G1", "2:2"]
    last = {name: column[2] for name, column in vars(units).items() if name not in ("id", "fuel", "online")}
    limits = {"p_min": 0.1, "p_max": 1.8, "q_min": -2, "q_max": 3}
    machine = {"rating_mva": 200, "source_impedance": 0.002 + 0.25j}
    assert last == approx({"bus": 1, "power": 0.4 + 0.07j, "v_set": 1.03, "regulated_bus": 2, **limits, **machine})
    assert units.online.tolist() == [True, True, False]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(",", "  "),
        lambda text: text.replace("'", '"'),
        lambda text: re.sub(r"(?m)^0 /.*", "0", text),
        lambda text: text.replace("0 / END OF FIXED SHUNT DATA\n", "").replace("0 / END OF AREA DATA\n", ""),
        lambda text: text.replace("\n0 / END", "\n\n 0 /end"),
        lambda text: (
            text.replace("1,2,'1',", "1,2,,").replace("'T1',1,1,1,0,0", "'T1',,,,,").replace(",1,1,1,100", ",,,,100")
        ),
        lambda text: text.removesuffix("Q\n"),
        lambda text: text[: text.index("0 / END OF AREA")] + "Q",
        lambda text: text.replace("1,1,1,1.0,0\n", ",,,,\n").replace("\n0,0.05,100", "\n,0.05"),
    ],
)
@pytest.mark.parametrize("version", [33, 35])
def test_a_file_saved_another_way_is_the_same_grid(write, network, resave, version):
    assert read_network(write("other.RAW", resave(raw_text(version)))).digest == network().digest


@pytest.mark.parametrize("name", ["Zürich/Süd", "A, B", "O'BRIEN 2"])
def test_names_may_hold_any_character(write, name):
    grid = read_network(write("case.raw", raw_text().replace("THREE", name)))
    assert grid.buses.name[2].replace("`", "'") == name
    assert grid.buses.base_kv[2] == 230


def test_load_parts_count_at_the_stored_voltage_less_distributed_generation(network):
    loads = ["3,'1',1,1,1,10,5,20,8,40,-10,1,1,0,6,2,1", "4,'1',1,1,1,10,5,0,0,0,0,1,1,0,6,2,0", "4,'2',0,1,1,99,9"]
    expected = (10 + 5j) + (20 + 8j) * 0.95 + (40 + 10j) * 0.95**2 - (6 + 2j)  # a negative YQ is inductive
    assert network(35, load=loads).buses.load[2:] == approx([expected / 100, 0.1 + 0.05j])


@given(
    version=st.sampled_from([32, 33, 34, 35]),
    codes=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(1, 2)),
    t1=st.floats(0.9, 1.1),
    t2=st.floats(0.9, 1.1),
    shift=st.floats(-60, 60),
    mva=st.floats(20, 900),
)
def test_transformer_codes_all_describe_one_transformer(network, version, codes, t1, t2, shift, mva):
    z, y, (cw, cz, cm), (kv1, kv2) = 0.002 + 0.08j, 0.001 - 0.006j, codes, (220, 21)
    ratios = {1: (t1, t2), 2: (t1 * 230, t2 * 20), 3: (t1 * 230 / kv1, t2 * 20 / kv2)}[cw]
    own = z * mva / 100
    series = {1: (z.real, z.imag), 2: (own.real, own.imag), 3: (own.real * mva * 1e6, abs(own))}[cz]
    at_rated_kv = y * (kv1 / 230) ** 2
    shunt = (y.real, y.imag) if cm == 1 else (at_rated_kv.real * 100e6, abs(at_rated_kv) * 100 / mva)
    record = transformer(
        version,
        f"{cw},{cz},{cm}",
        "{},{}".format(*shunt),
        "{},{},{}".format(*series, mva),
        winding(version, ratios[0], kv1, shift),
        f"{ratios[1]},{kv2}",
    )
    # PSS/E's circuit: the impedance lies between two ideal transformers, and the magnetising branch at the first bus.
    a = cmath.rect(t1, math.radians(shift))
    expected = np.array([[1 / t1**2 + y * z, -1 / (a.conjugate() * t2)], [-1 / (a * t2), 1 / t2**2]]) / z
    assert network(version, transformer=record).branches.admittance[-1] == approx(expected)


@pytest.mark.parametrize("version", [33, 35])
def test_impedance_correction_follows_the_first_winding_s_ratio(network, version):
    table = ["1, 0.9,1.4,0, 1.1,1.0,0, 0,0,0" if version == 35 else "1, 0.9,1.4, 1.1,1.0"]
    record = transformer(version, first=winding(version, 1.05, table=1), second="1.05,0")
    grid = network(version, transformer=record, impedance_correction=table)
    assert grid.branches.impedance[-1] == approx(0.05j * 1.05**2 * 1.1)


@versions
@pytest.mark.parametrize(("status", "online"), [(1, [1, 1, 1]), (2, [1, 0, 1]), (3, [1, 1, 0]), (4, [0, 1, 1])])
def test_three_windings_meet_at_a_star_bus(network, version, status, online):
    grid = network(version, more_transformer=three_winding(version, status, "2,1,1", (241.5, 230, 19)))
    legs = grid.branches
    assert grid.buses.number[legs.to_bus[-3:]].tolist() == [-1] * 3
    assert legs.impedance[-3:] == approx([0.07j, 0.03j, 0.13j])
    assert legs.tap[-3:] == approx([1.05, 1, 0.95])
    assert legs.from_shunt[-3:] == approx([0.001 - 0.004j, 0, 0])
    assert legs.online[-3:].tolist() == online


def test_equipment_that_is_cut_off_is_left_out(network):
    grid = network(
        more_bus=["5,'ISOLATED',230,4", "6,'SPARE',230,1"],
        more_load=["5,'1',1,1,1,50,0"],
        more_generator=[generator(33, 5, "1", 50)],
        more_branch=[line(33, 1, 5), line(33, 1, 6, status=0)],
        more_transformer=three_winding(33, status=0),
    )
    assert grid.digest == network().digest


def test_a_machine_at_a_load_bus_is_left_off_only_when_asked(write):
    path = write("idle.raw", raw_text(more_generator=[generator(33, 3, "1", 50)]))
    with pytest.raises(InputError, match=r"load bus \(type 1\) × 1, 50.0 MW, at bus 3"):
        read_network(path)
    assert read_network(path, approximate=["idle-units"]).generators.online.tolist() == [True, True, False]


def test_values_left_off_a_generator_take_their_defaults(network):
    units = network(more_generator=["2,'3',10"]).generators
    assert (units.q_max[2], units.p_max[2], units.rating_mva[2], units.source_impedance[2]) == (99.99, 99.99, 100, 1j)


@versions
def test_a_wind_unit_at_fixed_power_factor(network, version):
    units = network(version, more_generator=[generator(version, 2, "W", 80, wind=(3, -0.8))]).generators
    assert (units.q_min[2], units.q_max[2]) == approx((-0.6, -0.6))


def test_switches_and_lines_without_impedance_join_their_buses(network):
    grid = network(
        35,
        more_bus=["5,'A',230,1,1,1,1,0.95", "6,'B',230,1,1,1,1,0.95"],
        more_load=["6,'1',1,1,1,30,5"],
        more_branch=[line(35, 5, 6, x=0)],
        system_switching_device=[f"3,5,'@1',0.0001{',0' * 12},1,1,1,2,''", f"1,6,'@2',0.0001{',0' * 12},0,1,1,2,''"],
    )
    voltage = solve_base(grid).voltage
    assert voltage[5] == approx(voltage[2], abs=1e-4)
    assert grid.branches.online[-2:].tolist() == [True, False]
    assert grid.branches.is_line.sum() == 4


@pytest.mark.parametrize("moved", [1, 2])
def test_step_up_data_moves_the_machine_and_leaves_the_network_as_it_was(network, moved):
    plain = solve_base(network())
    units = [
        generator(33, bus, "1", s.real, s.imag, step_up=(0.004, 0.2, 1.05) if bus == moved else (0, 0, 1))
        for bus, s in enumerate(plain.generation * 100, 1)
    ]
    grid = network(bus=solved_buses(plain.voltage), generator=units)
    assert solve_base(grid).voltage[:4] == approx(plain.voltage, abs=1e-6)
    assert (grid.branches.impedance[-1], grid.branches.tap[-1]) == approx((0.002 + 0.1j, 1.05))
    assert grid.generators.bus[moved - 1] == 4
    assert grid.generator_names == ["1:1", "2:1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (raw_text().replace(" 33,", " 30,"), "line 1: is PSS/E RAW version 30"),
        ("1" + raw_text()[1:], "change file"),
        ("name,bus\n1,2\n3,4\n5,6\n", "not the first line of a PSS/E RAW"),
        (raw_text()[: raw_text().index("0 / END OF BRANCH")], "ends in the branch data.*cut short"),
        (raw_text(more_branch=[line(33, 1, 9)]), "line 20: this branch record names unknown bus 9"),
        (raw_text(more_load=["3,'2',1,1,1,ten,0"]), "line 11: .*ten"),
        (raw_text(more_bus=["2,'AGAIN',230"]), "line 8: bus 2 is given twice"),
        (raw_text(more_generator=[generator(33, 2, "g1")]), "generator 2:G1 is given twice"),
        (raw_text(transformer=transformer(33)[:3]), "needs 4 lines"),
        (raw_text(transformer=[]), "at bus 4 has no path to a swing bus"),
        (raw_text(generator=[generator(33, 2, "1")]), "swing bus 1 has no generator"),
        (raw_text(more_branch=[line(33, 2, 2)]), "joins a bus to itself"),
        (raw_text().encode("utf-16-le"), "line 1: has a NUL character"),
        (raw_text(more_bus=["5,'FIVE,230,1"]), "line 8: its quotes do not pair up"),
        (raw_text(more_branch=["1,2,'2,0.01,0.1,0,'name',0"]), "line 20: its quotes do not pair up"),
        (raw_text(more_bus=["5,'FIVE',0,230,1"]), "line 8: the bus type, 230, is not"),
        ("", "is empty"),
    ],
)
def test_bad_files_are_refused_with_place_and_cause(write, text, message):
    with pytest.raises(InputError, match=f"bad.raw.*{message}"):
        read_network(write("bad.raw", text))


@given(st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(write, data):
    pieces = re.split(r"([,\n])", raw_text(35, more_transformer=three_winding(35)))
    pieces[data.draw(st.integers(0, len(pieces) - 1))] = data.draw(st.sampled_from(["", "x", "0", "-1", "1e99", "\n"]))
    try:
        grid = read_network(write("damaged.raw", "".join(pieces)))
    except InputError as error:
        assert "damaged.raw" in str(error)
    else:
        assert np.isfinite(grid.branches.admittance).all()


def test_missing_strange_and_oversized_files(write, tmp_path):
    with pytest.raises(InputError, match=r"absent\.raw: cannot be read: No such file"):
        load_grid(tmp_path / "absent.raw")
    with pytest.raises(InputError, match=r"neither a bundled grid .*ieee39"):
        load_grid("ieee40")
    with pytest.raises(InputError, match="not a kind of case"):
        load_grid(write("case.sav", "x"))
    with pytest.raises(InputError, match="limit of 1 MB"):
        files.read_bytes(write("big.raw", "0" * (2**20 + 1)), limit_mb=1)


@pytest.mark.parametrize("separator", [",", " , ", " "])
@pytest.mark.parametrize("comment", ["", " / the town's bus, 'new'"])
@pytest.mark.parametrize(
    "name", ["MILLERS'    ", "MILLERS'", "10' WEIR", "O'HARE, IL", "'T ZAND", "THE 'OLD' ONE", "A,B/C", "O'HARE'S"]
)
def test_a_name_shifts_no_column(network, name, separator, comment):
    grid = network(
        more_bus=[separator.join(["5", f"'{name}'", "115", "1", "1", "1", "1", "0.97"]) + comment],
        more_branch=[line(33, 3, 5)],
    )
    assert grid.buses.name[-1] == name.replace("'", "`").strip()
    assert (grid.buses.base_kv[-1], abs(grid.buses.voltage[-1])) == approx((115, 0.97))


def test_an_apostrophe_in_a_transformer_s_name_keeps_its_status(network):
    first, *rest = transformer(33)
    spare = first.replace("'T1'", "'T2'").replace("'name',1,1,1", "'MILLERS' 1/2',0,1,1,0,1,0,1,0,1,'    '")
    assert network(more_transformer=[spare, *rest]).branches.online.tolist() == [True] * 5 + [False]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_names_in_each_encoding(write, encoding):
    assert read_network(write("case.raw", raw_text().replace("TWO", "SÜD").encode(encoding))).buses.name[1] == "SÜD"


def test_a_section_ends_at_a_quoted_zero_and_the_file_not_at_a_name(write, network):
    text = raw_text(vsc_dc_line=["'Q',0,0.7", "1,1,1,300", "2,2,1,-99"], switched_shunt=["3,0,0,1,1,1,0,100,'',50"])
    grid = read_network(write("quoted.raw", text.replace("0 / END OF LOAD", "'0' / END OF LOAD")))
    assert grid.digest == network(fixed_shunt=["3,'1',1,0,50"]).digest


@pytest.mark.parametrize("version", [33, 34, 35])
def test_what_is_off_at_a_missing_bus_is_left_out_and_named(network, version):
    def at_bus_9(status):
        first, *rest = transformer(version)
        switch = {"system_switching_device": [f"3,9,'1',0.0001{',0' * 12},{status},1"]} if version >= 34 else {}
        return switch | {
            "more_load": [f"9,'1',{status},1,1,80,20"],
            "fixed_shunt": [f"9,'1',{status},0,50"],
            "more_generator": [generator(version, 9, "1", status=status)],
            "more_branch": [line(version, 9, 3, status=status)],
            "more_transformer": [first.replace("3,4,", "3,9,").replace("'name',1", f"'name',{status}"), *rest],
            "switched_shunt": [f"9,{'1,' * (version == 35)}0,0,{status},1,1,0"],
        }

    grid = network(version, **at_bus_9(0))
    assert grid.digest == network(version).digest
    assert ["at bus 9: left out" in said for said in grid.approximations] == [True] * len(at_bus_9(0))
    for section, records in at_bus_9(1).items():
        with pytest.raises(InputError, match="names unknown bus 9"):
            network(version, **{section: records})
