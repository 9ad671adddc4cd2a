import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.errors import InputError
from dsa.grids.events import BranchTrip, BusFault, Contingency, GeneratorTrip, LineFault
from dsa.grids.lists import COLUMNS, contingency_rows, read_contingencies, read_pmus
from dsa.grids.readers.table import read_table
from tests.readers.cases import three_winding

HEADER = (
    "name,fault_bus,duration_s,fault_x_pu,trip_from,trip_to,trip_circuit,trip_generator,trip_third,location,time_s\n"
)
CLEAN = f"""{HEADER}\
fault,3,0.1,0.02,1,3,1,,,,
unit,,,,,,,2:G1,,,
along,,0.08,,3,2,2,,,0.25,
stuck breaker,2,0.2,,2,3,1,1:1,,,
bank,4,0.1,,4,2,W,,3,,
stuck breaker,,,,1,2,,,,,0.3
"""
EXPECTED = [
    Contingency("fault", (BusFault(2, 0, 0.1, 0.02), BranchTrip(1, 0.1))),
    Contingency("unit", (GeneratorTrip(1, 0),)),
    Contingency("along", (LineFault(3, 0.75, 0, 0.08), BranchTrip(3, 0.08))),
    Contingency("stuck breaker", (BusFault(1, 0, 0.2), BranchTrip(2, 0.2), GeneratorTrip(0, 0.2), BranchTrip(0, 0.3))),
    Contingency("bank", (BusFault(3, 0, 0.1), *(BranchTrip(leg, 0.1) for leg in (5, 6, 7)))),
]


@pytest.fixture(scope="module")
def grid(network):
    return network(more_transformer=three_winding(33))


@pytest.fixture(scope="module")
def read(write, grid):
    return lambda text: read_contingencies(write("list.csv", text), grid)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        '"Summer peak", N-1 list,,\nName,J. Doe\n\n' + CLEAN.replace("\n", "\n\n,,,\n"),
        HEADER.upper().replace("DURATION_S", "Duration (s)") + CLEAN.removeprefix(HEADER).lower().replace(",", " , "),
        CLEAN.replace("0.08", '"0,08"').replace(",1,3,1,", ",3.0,1.0,1.0,").replace("1:1", "01:01:00"),
        CLEAN.replace("\n", ",,\n").replace("unit", "# page 2\n" + HEADER.replace("\n", ",,\n") + "unit"),
        CLEAN.replace("time_s", "time_s,note").replace("0.3\n", '0.3,"late; very, ""very""\nlate"\n'),
    ],
)
def test_a_list_reads_the_same_however_it_is_saved(read, text):
    assert repr(read(text)) == repr(read(CLEAN))
    assert read(text) == EXPECTED


def test_a_fault_repeated_beside_each_trip_counts_once(read):
    (listed,) = read("name,fault_bus,duration_s,trip_from,trip_to,trip_generator\na,1,0.1,1,2\na,1,0.1,1,3,2")
    assert [type(event) for event in listed.events] == [BusFault, BranchTrip, BranchTrip, GeneratorTrip]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,9,0.1", "row 2: fault_bus 9 is an unknown bus"),
        ("a,1,0.1\n\nb,1", "row 4: a fault needs a duration_s"),
        ("a,1,100", "row 2: duration_s, 100, is not between 0 and 10"),
        ("a,1,nan", "row 2: duration_s, 'nan', is not a number"),
        ("a,1.000,0.1", "row 2: fault_bus, '1.000', must be a whole number"),
        ("a,,0.1,,1,2", "row 2: duration_s is given without a fault"),
        ("a,,,,1,4", "row 2: there is no branch between buses 1 and 4"),
        ("a,,,,2,3", r"row 2: there is more than one circuit between buses 2 and 3 \(1, 2\)"),
        ("a,,,,2,3,7", "row 2: there is no circuit '7'"),
        ("a,,,,2", "row 2: trip_to is empty"),
        ("a,,,,,,,2:9", "row 2: there is no generator id '9' at bus 2, only G1"),
        ("a,,,,,,,3:1", "row 2: .* no generator at bus 3"),
        ("a,,0.1,,3,4,T1,,,0.5", "row 2: location needs a line"),
        ("a,2,0.1,,1,2,,,,0.2", "row 2: location counts from trip_from"),
        ("a", "row 2: 'a' has neither a fault nor a trip"),
        (",1,0.1", "row 2: name is empty"),
        ("a,1,0.1\nA,2,0.1", "row 3: .* differ only in letter case"),
        ("=1+1,1,0.1", "row 2: .* formula"),
        ("a\x1b[0m,1,0.1", "row 2: .* printable"),
        ("a,1,0,1,,,,,,,,0,3", "row 2: has a value under no column"),
        ('"a,1,0.1\nb,2,0.1', "row 2: is not valid CSV"),
        ("", "has no rows"),
    ],
)
def test_bad_rows_are_refused_with_row_and_cause(read, rows, message):
    with pytest.raises(InputError, match=f"list.csv.*{message}"):
        read(HEADER + rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,fault_bus,duration\na,1,0.1", "row 1: unknown column 'duration'. Is it duration_s"),
        ("name,fault_bus,Fault bus\na,1,2", "fault_bus is there twice"),
        ("fault_bus,duration_s\n1,0.1", "name is missing"),
        ("a,1,0.1", "no header row"),
        ("name,fault_bus,duration_s,fault_typo\na,1,0.1,x", "unknown column 'fault_typo'"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "is not plain text"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_rows_past_the_limit(write):
    with pytest.raises(InputError, match="limit of 3 rows"):
        read_table(write("long.csv", "bus\n1\n2\n3\n4"), ["bus"], max_rows=3)


times = st.sampled_from([0, 0.1, 0.25])
events = st.one_of(
    st.builds(BusFault, st.integers(0, 3), st.just(0.05), st.sampled_from([0.1, 0.25]), st.floats(1e-4, 1)),
    st.builds(BranchTrip, st.integers(0, 7), times),
    st.builds(GeneratorTrip, st.integers(0, 1), times),
)


@given(st.lists(events, min_size=1, max_size=6, unique_by=lambda event: (type(event), event)))
def test_written_rows_read_back(read, grid, drawn):
    listed = [*EXPECTED, Contingency("A/B, 'drawn'", tuple(drawn))]
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows(contingency_rows(listed, grid))

    def plain(contingencies):
        return [(name, {(type(event), event) for event in events}) for name, events in contingencies]

    assert plain(read(text.getvalue())) == plain(listed)


@pytest.mark.parametrize("text", ["bus\n3\n1\n3", "PMUs;\n\nName;BUS\nx;1\ny;3,0", "3\n1\n", "\ufeff1, 3"])
def test_pmu_lists(write, grid, text):
    assert read_pmus(write("pmus.csv", text), grid).tolist() == [0, 2]


@pytest.mark.parametrize("text", ["bus\n8", "1\n8"])
def test_a_pmu_at_an_unknown_bus(write, grid, text):
    with pytest.raises(InputError, match="row 2: bus 8 is an unknown bus"):
        read_pmus(write("pmus.csv", text), grid)
