import pytest
from pytest import approx

from dsa.errors import InputError
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from tests.readers.cases import DYR, GENROU, generator, raw_text, solved_buses, transformer, winding

IEEEST = "1 'IEEEST' 1 2 {bus} 0 0 0 0 0 0 0.1 0.02 0.1 0.02 10 10 5 0.1 -0.1 0 0 /\n"
IEEEG1 = "1 'IEEEG1' 1 {second} 20 0 0 0.1 0.1 -0.1 1 0 0.3 0.3 0 7 0.7 0 0 0 0 0 0 0 /\n"
REGCA1 = "1 0.02 10 0.9 0.4 1.22 1.2 0.8 0.4 -1.3 0.02 0.7 99 -99 0.7"
REECB1 = "0 0 0 0 0 -99 99 0.02 0 0 1 1.1 -1.1 0 0.02 0.4 -0.4 1.1 0.9 0 0.1 10 60 0.02 99 -99 1 0 1.1 0.02"
REPCA1 = "1 1 1 0.02 18 5 0 0.05 0 0 0 0 0.1 -0.1 0 0 0.4 -0.4 1 0.05 0.25 0 0 99 -99 1 0 0.1 0 0"
MACHINE_1 = "".join(DYR.splitlines(keepends=True)[:2])
DC_LINE = [
    "'DC',1,5,50,500,0,0,0,I,0,20,1",
    "1,2,90,18,0,5,230,1,1,1,1,0.006,0,0,0,1,0",
    "3,2,90,17,0,5,230,1,1,1,1,0.006,0,0,0,1,0",
]


def models(grid):
    return [(device.model, grid.generator_names[device.generator]) for device in grid.devices]


def test_values_go_by_column_and_the_source_impedance_comes_from_the_raw_file(load):
    rotor, exciter, classical = load().devices
    assert {"M": 13, "xd2": 0.25, "Td10": 8, "ra": 0.002}.items() <= rotor.parameters.items()
    assert exciter.parameters["K"] == 100
    assert classical.parameters == {"M": 8, "D": 1, "ra": 0.002, "xd1": 0.25}


@pytest.mark.parametrize(
    "text",
    [
        DYR.lower().replace("'", ""),
        DYR.replace(" /", "/").replace(" ", ", "),
        "\ufeff" + DYR.replace(" 0.3 ", "\n   .3D0 ").replace("\n", "\r\n") + "\x1a",
        "// Bus 'GENROU' ID\n@! more\n/ 1 'TGOV1' 1 0.05 /\n\n" + DYR.replace("/", "/ the unit's 2nd record, 1/2"),
        DYR.replace("' 1 ", "' '1 ' ").replace("G1", '"g1"').replace("'SEXS'", "'SEXS  '").replace(" 0.", "\t0."),
        "".join(reversed(DYR.splitlines(keepends=True))),
        DYR + "Line 'Toggle' Line_1 1.0 /\n",
    ],
)
def test_a_file_saved_another_way_is_the_same_grid(load, text):
    assert load(text).digest == load().digest


def test_a_classical_machine_without_inertia_is_an_infinite_bus(load):
    assert models(load(DYR.replace("G1 4 1", "G1 0 0")))[-1] == ("INFBUS", "2:G1")


def test_a_remote_bus_becomes_a_link(load):
    remote, local = (load(DYR + IEEEST.format(bus=bus)).devices[2] for bus in (3, 0))
    assert (remote.links, local.links) == ({"busr": 2}, {})
    assert remote.parameters == local.parameters


@pytest.mark.parametrize("ends", [(3, 4), (4, 3)])
def test_a_monitored_branch_is_measured_from_the_end_named_first(load, ends):
    raw = raw_text(transformer=transformer(33, magnetising="0.01,-0.02", first=winding(33, 1.05, shift=10)))
    plant = f"2 REGCA1 G1 {REGCA1} /\n2 REECB1 G1 {REECB1} /\n2 REPCA1 G1 3 {ends[0]} {ends[1]} 't1' {REPCA1} /"
    grid = load(MACHINE_1 + plant, raw)
    links = grid.devices[-1].links
    assert grid.buses.number[[links["busr"], grid.branches.from_bus[links["line"]]]].tolist() == [3, ends[0]]
    assert solve_base(grid).voltage == approx(solve_base(load(DYR, raw)).voltage)


def test_converter_models_in_their_older_user_model_form(load):
    older = load(MACHINE_1 + f"2 'USRMDL' G1 'REGCAU1' 101 1 1 14 3 4 {REGCA1} /")
    assert older.digest == load(MACHINE_1 + f"2 'REGCA1' G1 {REGCA1} /").digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DYR + "1 'TGOV1' 1 0.05 0.5 /", "line 4: TGOV1 takes 7 values .* not 2"),
        (DYR.replace("0 3 /", "0 3"), "line 2: SEXS .* closing slash missing"),
        ("1 'MYGOV' 1 0.05 0.5\n" + DYR, "line 1: MYGOV runs on into a GENROU; is a closing slash missing"),
        (DYR[:-3], "line 3: .* no closing slash"),
        (DYR.replace("100", "1OO"), "line 2: K of SEXS, '1OO', is not a number"),
        (DYR.replace("100", "nan"), "line 2: K of SEXS"),
        (DYR + f"2 'GENROU' G1 {GENROU} /", "line 4: GENROU does the job of unit 2:G1's GENCLS"),
        (DYR + f"2 'REGCA1' G1 {REGCA1} /", "line 4: REGCA1 does the job of unit 2:G1's GENCLS"),
        (DYR.split("\n", 1)[1], "line 1: SEXS needs a machine at unit 1:1"),
        (DYR + IEEEST.format(bus=9), "line 4: IEEEST names unknown bus 9"),
        ("Summer peak\n" + DYR, "line 1: 'Summer' is not a bus number"),
        ("// nothing\n", "holds no DYR record"),
    ],
)
def test_bad_records_are_refused_even_with_approximate(load, text, message):
    with pytest.raises(InputError, match=f"case.dyr.*{message}"):
        load(text, approximate=True)


RAGGED_RAW = raw_text(
    more_generator=[generator(33, 2, "2", 25), generator(33, 2, "3", 15), generator(33, 2, "4", 99, status=0)],
    two_terminal_dc=DC_LINE,
    vsc_dc_line=["'VSC',1,0.7", "1,1,1,300,1.0", "2,2,1,-20,1.0", "'BLOCKED',0,0.7", "1,1,1,300", "2,2,1,-99"],
    multi_terminal_dc=["'MT',2,0,0,1,1,0,0", "1,2,90,5,0,5,230,1,1,1,1,0,500", "3,2,90,5,0,5,230,1,1,1,1,0,-30"],
    facts_device=["'STATCOM',3,0,1,0,0,1.0,50"],
    induction_machine=["4,'1',1,1,2,1,1,1,1,1,10,20,1,5"],
)
RAGGED_DYR = (
    DYR
    + IEEEG1.format(second="2 'G1'")
    + "2 'USRMDL' 2 'MYGEN' 1 1 0 2 0 0 1.5 2.5 /\n2 'SEXS' 2 0.1 10 100 0.1 0 3 /\n"
    + "3 'CLODBL' 1 10 10 /\n4 'CLODBL' * 10 10 /\n3 'GENCLS' 1 4 0 /\n2 'GENCLS' 4 4 0 /"
)
RAGGED = [
    "CLODBL × 2, 120.0 MW, at bus 3, 4",
    "IEEEG1 (cannot run a cross-compound unit (JBUS = 2)) × 1, 60.0 MW, at bus 1",
    "USRMDL MYGEN × 1, 25.0 MW, at bus 2",
    "online unit with no record × 1, 15.0 MW, at bus 2",
    "GENCLS × 1, 0.0 MW, at bus 3",
    "two-terminal DC line × 1, 50.0 MW, at bus 1, 3",
    "VSC DC line × 1, 20.0 MW, at bus 1, 2",
    "multi-terminal DC line × 1, 30.0 MW, at bus 1, 3",
    "FACTS device × 1, 0.0 MW, at bus 3",
    "induction machine × 1, 5.0 MW, at bus 4",
]


def test_one_list_holds_all_that_cannot_be_run(load):
    with pytest.raises(InputError) as refusal:
        load(RAGGED_DYR, RAGGED_RAW)
    assert [line.strip() for line in str(refusal.value).splitlines() if "×" in line] == RAGGED


def test_approximate_states_each_stand_in(load):
    grid = load(RAGGED_DYR, RAGGED_RAW, approximate=["all"], load_model=LoadModel(cutover_pu=0.6))
    assert [sentence.split(": ")[0] for sentence in grid.approximations] == RAGGED
    fixed = [device for device in grid.devices if device.model == "FIXED"]
    assert [grid.generator_names[d.generator] for d in fixed] == ["2:2", "2:3", "1:FIX", "3:FIX", "2:FIX", "4:FIX"]
    assert fixed[0].parameters == {"vcut": 0.6}
    assert len(grid.devices) == len(fixed) + 3
    # The two-terminal line loses I²R = 0.1² kA² × 5 Ω.
    assert grid.generators.power.real[-4:] == approx([-0.5 + 0.2 - 0.3, 0.4995 + 0.3, -0.2, -0.05])


def test_approximate_allows_only_the_kinds_it_names(load):
    with pytest.raises(InputError) as refusal:
        load(RAGGED_DYR, RAGGED_RAW, approximate=["unknown-models,DC-lines", "stray_records", "other-equipment"])
    assert [line.strip() for line in str(refusal.value).splitlines() if "×" in line] == [RAGGED[3]]
    with pytest.raises(InputError, match="no kind 'hvdc'; use all, unknown-models"):
        load(approximate=["hvdc"])


def test_in_a_solved_case_a_dc_line_injects_what_the_stored_voltages_need(load, network):
    ends = ["1,'D',1,1,1,50,31", "3,'D',1,1,1,-49,22"]
    solved = solve_base(network(more_load=ends))
    units = [
        generator(33, n, unit, s.real, s.imag)
        for n, unit, s in zip((1, 2), ("1", "G1"), solved.generation * 100, strict=True)
    ]
    grid = load(
        raw=raw_text(bus=solved_buses(solved.voltage), generator=units, two_terminal_dc=DC_LINE),
        approximate=["dc-lines"],
    )
    assert grid.generators.power[2:] == approx([-0.5 - 0.31j, 0.49 - 0.22j], abs=1e-5)
    assert solve_base(grid).voltage == approx(solved.voltage, abs=1e-5)


def test_a_case_without_dynamics_needs_typical_ones_and_says_so(write):
    path = write("bare.raw", raw_text())
    with pytest.raises(InputError, match=r"no dynamic models.*dyr=.*typical_dynamics=True"):
        load_grid(path, approximate=True)
    grid = load_grid(path, typical_dynamics=True)
    assert {device.generator for device in grid.devices} == {0, 1}
    assert grid.approximations == ("2 unit(s) with no record, 120.0 MW: run with typical dynamics, not their own.",)


def test_typical_dynamics_leave_a_unit_s_own_records_alone(load):
    grid = load(MACHINE_1, typical_dynamics=True)
    assert grid.devices[:2] == load().devices[:2]
    assert grid.approximations[0].startswith("1 unit(s) with no record, 60.0 MW")


@pytest.mark.parametrize(
    ("record", "said"),
    [
        ("2 'IEELBL' G1 1 0", "IEELBL × 1, 7.0 MW, at bus 2"),
        ("2 'CLODBL' * 1 0", "CLODBL × 1, 10.0 MW, at bus 2"),
        ("2 'CLODAR' * 1 0", "CLODAR × 1, 7.0 MW, at bus 2"),
        ("5 'CIM5ZN' G1 1 0", "CIM5ZN × 1, 7.0 MW, at bus 2"),
        ("1 'LDFROW' * 1 0", "LDFROW × 1, 123.0 MW, at bus 2, 3, 4"),
        ("0 'IEELAL' 1 1 0", "IEELAL × 1, 120.0 MW, at bus 3, 4"),
        ("2 'USRLOD' G1 'CMLDBLU2' 12 1 2 133", "USRLOD CMLDBLU2 × 1, 7.0 MW, at bus 2"),
        ("1 'USRLOD' * 'CMLDARU2' 12 4 2 133", "USRLOD CMLDARU2 × 1, 123.0 MW, at bus 2, 3, 4"),
        ("2 'USRBUS' G1 'MYBUS' 1", "USRBUS MYBUS × 1, 0.0 MW, at bus 2"),
    ],
)
def test_a_model_of_something_else_does_not_stand_for_a_unit_s_record(load, record, said):
    raw = raw_text(more_load=["2,'G1',1,2,5,7,0,0,0,0,0,6", "2,'2',1,,,3,0", "2,'3',0,2,5,99,0"])
    assert load(f"{MACHINE_1}{record} /", raw, approximate=True).approximations[0].split(": ")[0] == said
    with pytest.raises(InputError, match=r"no record × 1, 60\.0 MW"):
        load(f"{MACHINE_1}{record} /", raw, approximate=["unknown-models"])
