"""Every reader of tables, on the forms that spreadsheets save, and on rows that are out of place."""

import csv
import io
import re
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa.errors import InputError
from dsa.grids.lists import read_contingencies, read_pmus
from dsa.grids.load import load_grid
from dsa.grids.readers.files import read_text
from dsa.learn.prefault.tables import read_points
from dsa.online.recordings.importing import read_labels
from dsa.pmu.channels import read_channels
from dsa.pmu.records import read_record

GRID = load_grid("ieee39")
FEATURES = ["v_pu:1", "v_pu:2", "load_p_mw:3"]


def contingencies(path):
    return [(listed.name, len(listed.events)) for listed in read_contingencies(path, GRID)]


def pmus(path):
    return read_pmus(path, GRID).tolist()


def channels(path):
    return [(channel.name, channel.bus, channel.unit) for channel in read_channels(path)]


def labels(path):
    return [row.cells["status"] for row in read_labels(path, [Path("Süd.csv"), Path("b.csv")]).values()]


def points(path):
    return read_points(path, SimpleNamespace(features=FEATURES, equipment_features=FEATURES)).T.to_dict("list")


def recording(path):
    record = read_record(path)
    return record.rate_hz, record.frames[:, 1, 0].tolist()


LIST = [["name", "fault_bus", "duration_s", "trip_generator"], ["Süd", None, None, "30:1"], ["b – €", 16, 0.1, 31]]
FRAMES = [["time_s", "v_pu:1", "Angle (°)", "angle_deg:1"], [0, 1, 0, 5], [0.02, 1.01, 0, 5.5], [0.04, 1, 0, 6]]
TABLES = {
    contingencies: (LIST, [("Süd", 1), ("b – €", 2)]),
    pmus: ([["station", "bus"], ["Süd", 30], ["Tie", 39]], [29, 38]),
    channels: (
        [["channel", "bus", "unit"], ["Zeit", None, "ms"], ["Süd Va", 30, "°"]],
        [("zeit", None, "ms"), ("süd_va", 30, "deg")],
    ),
    labels: ([["file", "status"], ["Süd", "unstable"], ["b", "stable"]], ["unstable", "stable"]),
    points: (
        [["name", *FEATURES], ["Süd", 1.02, 0.98, 1264.5], ["b", 1, 1, 300]],
        {"Süd": [1.02, 0.98, 1264.5], "b": [1, 1, 300]},
    ),
    recording: (FRAMES, (50, [5, 5.5, 6])),
}
TEXT_FORMS = {
    "plain.csv": ("cp1252", ","),
    "utf8.csv": ("utf-8-sig", ","),
    "european.csv": ("cp1252", ";"),
    "unicode.txt": ("utf-16", "\t"),
}


def save(path, rows, **more_sheets):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, sheet_rows in (more_sheets | {"Data": rows}).items():
            sheet = book.create_sheet(name)
            for row in sheet_rows:
                sheet.append(row)
        book.save(path)
    else:
        encoding, separator = TEXT_FORMS[path.name]
        csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
        path.write_bytes(text.getvalue().replace(".", "," if separator == ";" else ".").encode(encoding))
    return path


@pytest.mark.parametrize("name", [*TEXT_FORMS, "book.xlsx"])
@pytest.mark.parametrize("read", TABLES)
def test_each_table_is_read_as_excel_saves_it(tmp_path, read, name):
    rows, expected = TABLES[read]
    titles = [["Summer peak 2024"], [], ["Saved", "2024-05-31 12:30", "by Renée"]]
    assert read(save(tmp_path / name, rows)) == expected
    assert read(save(tmp_path / name, titles + rows)) == expected


@pytest.mark.parametrize("name", ["plain.csv", "book.xlsx"])
@pytest.mark.parametrize("read", TABLES)
def test_a_row_sorted_above_the_header_is_refused(tmp_path, read, name):
    header, *rows = TABLES[read][0]
    for moved in rows:
        with pytest.raises(InputError, match=r"row 2: could be data, but is not under the header \(.*row 3\)"):
            read(save(tmp_path / name, [["A title"], moved, header, *rows]))


@pytest.mark.parametrize(
    "first",
    ["name,trip_generator\nunit,30:1\n", "name;fault_bus;duration_s\na;1;0,1\n", "name,note,trip_generator\nu,,30\n"],
)
def test_lists_joined_under_different_headers_are_refused(write, first):
    with pytest.raises(InputError, match="row 1: is a header, and so is row 3"):
        contingencies(write("joined.csv", first + "name,fault_bus,duration_s,trip_from,trip_to\nb,1,0.1,1,2\n"))


def test_the_settings_above_a_recording_are_titles(tmp_path):
    assert recording(save(tmp_path / "plain.csv", [["Rate", 50, "Nominal", 60], [2024], *FRAMES]))[0] == 50


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (pmus, "station,bus\na,1\nb,4\nTotal,5", "row 4: is a row of totals"),
        (pmus, "bus\n1\n#N/A\n4", "row 3: bus, '#N/A', is not a number"),
        (pmus, '"1,001"\n4', "no header row"),
        (labels, "file,status\n,unstable", "row 2: file is empty"),
        (recording, 'time_ms,v_pu:1,angle_deg:1\n960,1.0,5\n980,1.0,5\n"1,000",1.0,5', "row 4: .* thousands"),
    ],
)
def test_what_could_pass_for_something_else_is_refused(write, read, text, message):
    with pytest.raises(InputError, match=message):
        read(write("table.csv", text))


def test_a_name_may_be_total_and_remarks_are_free_text(write):
    text = "name,trip_generator,Remarks\na,30,x\nb,31,\nTotal,32,the refinery"
    assert contingencies(write("list.csv", text)) == [("a", 1), ("b", 1), ("Total", 1)]


def test_other_sheets_may_hold_notes_but_no_data(tmp_path):
    path = tmp_path / "book.xlsx"
    assert contingencies(save(path, LIST, Cover=[["Made by", "J. Doe"]], Empty=[])) == TABLES[contingencies][1]
    with pytest.raises(InputError, match="sheet Data, row 1: is a header, and so is sheet Winter, row 1"):
        contingencies(save(path, LIST, Winter=LIST))
    with pytest.raises(InputError, match="sheet More, row 1: could be data"):
        contingencies(save(path, LIST, More=LIST[1:]))


def test_a_workbook_of_bare_bus_numbers(tmp_path):
    assert pmus(save(tmp_path / "book.xlsx", [[30], [], [39]], Empty=[])) == [29, 38]


def test_cells_that_a_spreadsheet_holds_as_times(tmp_path, network):
    path = save(tmp_path / "book.xlsx", [["name", "trip_generator"], ["a", timedelta(hours=31, minutes=1)]])
    assert GRID.generator_names[read_contingencies(path, GRID)[0].events[0].generator] == "31:1"
    save(path, [["name", "trip_generator"], ["a", time(1, 1)]])
    assert read_contingencies(path, network())[0].events[0].generator == 0
    stamped = [[datetime(2024, 5, 31) + timedelta(seconds=row[0]), *row[1:]] for row in FRAMES[1:]]
    assert recording(save(path, [["timestamp", *FRAMES[0][1:]], *stamped])) == TABLES[recording][1]


def edit_sheet(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet], count = re.subn(old, new, parts[sheet])
    assert count == 1
    with zipfile.ZipFile(path, "w") as book:
        for name, text in parts.items():
            book.writestr(name, text)
    return path


def test_a_formula_stands_for_its_saved_result(tmp_path):
    path = save(tmp_path / "book.xlsx", [["bus"], [30], ["=A2+9"]])
    with pytest.raises(InputError, match="cell A3: has a formula with no result"):
        pmus(path)
    assert pmus(edit_sheet(path, "</f>.*?</c>", "</f><v>39</v></c>")) == [29, 38]
    assert pmus(edit_sheet(path, '<c r="A3".*?</c>', '<c r="A3" t="str"><f>""</f><v></v></c>')) == [29]


def test_a_sheet_is_read_past_the_size_that_it_states(tmp_path):
    path = save(tmp_path / "book.xlsx", [["bus"], [30], [39]])
    assert pmus(edit_sheet(path, "A1:A3", "A1:A2")) == [29, 38]
    with pytest.raises(InputError, match="is damaged"):
        pmus(edit_sheet(path, "</sheetData>", ""))


@settings(derandomize=True)
@given(st.text(st.characters(categories=["L", "N", "P", "S"], codec="utf-8"), min_size=1))
def test_unicode_is_never_taken_for_another_encoding(write, text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read_text(write("text.csv", text.encode(encoding))) == text


@pytest.mark.parametrize("text", ["€", "ÄÖÜ", "“q”", "x ×2 ± ½ µ", "1,2,3\n" * 5000 + "Süd – Île"], ids=len)
def test_windows_text_needs_no_words_to_be_known(write, text):
    assert read_text(write("text.csv", text.encode("cp1252"))) == text
