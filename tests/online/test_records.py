import json

import numpy as np
import pandas as pd
import pytest

from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import read_examples
from dsa.pmu.channels import read_channels
from dsa.pmu.defects import Defects
from dsa.pmu.records import read_record
from jobs.cli import main

BUSES, BASE_KV = range(30, 40), 199.186


def table(window, rate_hz=120, lead=12):
    frames = Defects(frame_rate=rate_hz).frames(window, lead)
    names = [f"{name}:{bus}" for name in ("v_pu", "angle_deg", "frequency_deviation_hz") for bus in BUSES]
    columns = pd.DataFrame(frames.reshape(len(frames), -1).astype(float), columns=names)
    return columns.assign(time_s=np.arange(len(frames)) / rate_hz)


def write_comtrade(path, columns, binary):
    """Secondary volts and radians, with its channel map."""
    volts, radians = columns.filter(like="v_pu").to_numpy() * BASE_KV * 1e3 / 3000, columns.filter(like="angle")
    counts = np.rint(np.c_[volts / 0.004, np.radians(radians) / 1e-4]).astype("<i2")
    lines = ["North,PDC,1999", "20,20A,0D"]
    lines += [f"{k + 1},B{bus} Vm,,,V,0.004,0,0,-32767,32767,3000,1,S" for k, bus in enumerate(BUSES)]
    lines += [f"{k + 11},B{bus} Va,,,rad,0.0001,0,0,-32767,32767,3000,1,S" for k, bus in enumerate(BUSES)]
    lines += [
        "60",
        "1",
        f"120,{len(counts)}",
        *["31/05/2024,12:00:00.000000"] * 2,
        "BINARY" if binary else "ASCII",
        "1",
    ]
    path.write_text("\r\n".join(lines) + "\r\n")
    rows = [([k + 1, round(k * 1e6 / 120)], row) for k, row in enumerate(counts)]
    if binary:
        path.with_suffix(".dat").write_bytes(b"".join(np.uint32(head).tobytes() + row.tobytes() for head, row in rows))
    else:
        path.with_suffix(".dat").write_text("".join(",".join(map(str, [*head, *row])) + "\n" for head, row in rows))
    mapped = [f"B{bus} Vm,{bus},{BASE_KV}\nB{bus} Va,{bus},\n" for bus in BUSES]
    path.with_name("map.csv").write_text("channel,bus,base_kv\n" + "".join(mapped))
    return path.with_name("map.csv")


def run(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("status", ["stable", "unstable"])
def test_every_format_gives_the_offline_verdict(model, model_folder, cases, clear, status, tmp_path, capsys):
    window = cases.window[clear[status]]
    columns = table(window)
    columns.to_csv(tmp_path / "plain.csv", index=False)
    table(window, lead=1).to_parquet(tmp_path / "abrupt.parquet")
    stamps = pd.Timestamp("2024-05-31") + pd.to_timedelta(columns.time_s.round(3), unit="s")
    stamped = columns.drop(columns="time_s").assign(Timestamp=stamps).sample(frac=1, random_state=0)
    (tmp_path / "sheet.csv").write_text("Event 7\n\n" + stamped.to_csv(sep=";", decimal=",", index=False))
    fine = columns.set_axis(np.arange(len(columns)) * 4).reindex(range(4 * len(columns) - 3)).bfill()
    pd.concat([fine.assign(time_s=fine.index / 480), columns[11:12]]).to_parquet(tmp_path / "simulator.parquet")
    channels = write_comtrade(tmp_path / "text.cfg", columns, False)
    write_comtrade(tmp_path / "binary.cfg", columns, True)
    parts = (
        f"--- file type: {kind} ---\n" + (tmp_path / f"text.{kind[:3].lower()}").read_text()
        for kind in ("CFG", "DAT ASCII")
    )
    (tmp_path / "single.cff").write_text("".join(parts))
    expected = 1 / (1 + np.exp(-model.logits(model.features(window[None]))[0]))
    for name in (
        "plain.csv",
        "abrupt.parquet",
        "sheet.csv",
        "simulator.parquet",
        "text.cfg",
        "binary.cfg",
        "single.cff",
    ):
        found = run(capsys, "assess", model_folder, tmp_path / name, *["--channels", channels] * (".cf" in name))
        assert (found["verdict"], found["probability"]) == (status, pytest.approx(expected, abs=1e-3)), name


def test_a_short_quiet_or_partial_recording_is_uncertain(model_folder, cases, clear, tmp_path, capsys):
    columns = table(cases.window[clear["stable"]])
    for part, reason in (
        (columns[:50], "incomplete"),
        (columns[:12], "no event"),
        (columns.filter(regex="[^3]$"), "9 of"),
    ):
        part.to_csv(tmp_path / "part.csv", index=False)
        found = run(capsys, "assess", model_folder, tmp_path / "part.csv")
        assert found["verdict"] == "uncertain" and reason in found["reason"]


@pytest.mark.parametrize(("rate_hz", "digits"), [(30, 3), (50, 2), (60, 3), (120, 3), (100, 6)])
def test_rounded_time_stamps_and_gaps_keep_the_rate(cases, tmp_path, rate_hz, digits):
    columns = table(cases.window[0], rate_hz)
    columns.assign(time_s=columns.time_s.round(digits)).drop(index=[3, 20]).to_csv(tmp_path / "a.csv", index=False)
    record = read_record(tmp_path / "a.csv")
    assert record.rate_hz == rate_hz and np.flatnonzero(np.isnan(record.frames[:, 0, 0])).tolist() == [3, 20]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("V30,30,,", "v30 has no known unit"),
        ("V30,30,kV,", "needs base_kv"),
        ("V30,30,kV,345", "bus 30 starts at 0.6"),
        ("V30,30,MV,199", "the unit 'MV' is not one of"),
        ("V31,30,kV,199", "bus 30 lacks a voltage"),
    ],
)
def test_units_are_never_guessed(tmp_path, row, message):
    (tmp_path / "event.csv").write_text("t,V30,A30\n" + "".join(f"{k * 10},208,5\n" for k in range(9)))
    (tmp_path / "map.csv").write_text(f"channel,bus,unit,base_kv\nt,,ms,\nA30,30,deg,\n{row}\n")
    with pytest.raises(InputError, match=message):
        read_record(tmp_path / "event.csv", read_channels(tmp_path / "map.csv"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("120,79", "120,99", "its data end before"),
        ("120,79", "120,9000000000", "the limit is"),
        ("20,20A", "20,2000000000A", "not valid COMTRADE"),
        ("0.004", "x", "not valid COMTRADE"),
        (",V,", ",,", "no known unit"),
    ],
)
def test_damaged_comtrade_is_refused(cases, tmp_path, old, new, message):
    channels = write_comtrade(path := tmp_path / "event.cfg", table(cases.window[0]), True)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_record(path, read_channels(channels))


def test_imported_events_are_learning_cases(model, long_cases, tmp_path, capsys):
    rows = long_cases.rows[long_cases.rows.islands == 1].groupby("status").head(4)
    for case, name in rows.name.items():
        table(long_cases.window[case]).to_parquet(tmp_path / f"{name}.parquet")
    files = [tmp_path / f"{name}.parquet" for name in rows.name]
    assert run(capsys, "import-records", *files, "--out", tmp_path / "all")["cases"] == 8
    imported = pd.read_parquet(tmp_path / "all")
    assert imported.status.tolist() == rows.status.tolist()
    assert imported.operating_point.nunique() == rows.operating_point.nunique()
    dataset = Dataset(tmp_path / "all")
    examples = read_examples(dataset, model.card.reader)
    np.testing.assert_allclose(examples.features, model.features(long_cases.window[rows.index]), atol=1e-2)
    assert Coverage.of_dataset(dataset).pmu_buses == list(BUSES) and len(examples.trainable()) == 8


@pytest.mark.parametrize("fault", ["absent", "blank", "held"])
def test_stability_is_not_inferred_without_every_pmu(long_cases, clear, tmp_path, capsys, fault):
    whole = table(long_cases.window[clear["stable"]])
    lost = whole.filter(like=f":{BUSES[3]}")
    changed = {"absent": lost[[]], "blank": lost * np.nan, "held": lost * 0 + lost.iloc[0]}[fault]
    whole.to_csv(tmp_path / "whole.csv")  # with its row numbers
    whole.drop(columns=lost.columns).join(changed).to_csv(tmp_path / "part.csv")
    assert main(["import-records", *map(str, tmp_path.glob("*.csv")), "--out", str(tmp_path / "out")]) == 2
    assert f"part.csv: bus {BUSES[3]} is not measured throughout" in capsys.readouterr().err


def test_an_outcome_that_is_not_shown_needs_a_label(cases, clear, tmp_path, capsys):
    table(cases.window[clear["stable"]], 30).to_csv(tmp_path / "short.csv", index=False)
    command = ["import-records", str(tmp_path / "short.csv"), "--out", str(tmp_path / "out")]
    assert main(command) == 2 and "--labels" in capsys.readouterr().err and not (tmp_path / "out").exists()
    (tmp_path / "labels.csv").write_text("File,Status\nshort,Unstable\n")
    assert run(capsys, *command, "--labels", tmp_path / "labels.csv")["unstable"] == 1
    assert Coverage.of_dataset(Dataset(tmp_path / "out")).recorded.frame_rate == 30


def test_an_operating_point_is_one_however_its_label_spells_it(cases, clear, tmp_path, capsys):
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    for file in files:
        table(cases.window[clear["stable"]], 30).to_csv(file, index=False)
    (tmp_path / "labels.csv").write_text("file,status,operating_point\na,stable,1\nb,stable,1.0\nc,stable,2\n")
    run(capsys, "import-records", *files, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out").operating_point.tolist() == [0, 0, 1]
