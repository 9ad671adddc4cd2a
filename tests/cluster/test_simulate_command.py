import json
import subprocess
import sys

import pandas as pd
import pytest

from jobs.cli import COMMANDS, main
from tests.servers import ROOT

LIST = "name,fault_bus,duration_s,trip_from,trip_to\nbrief,7,0.05,7,8\n../long,7,0.9,7,8\n"


@pytest.fixture
def dsa(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DSA_STORAGE", str(tmp_path / "storage"))
    (tmp_path / "list.csv").write_text(LIST)

    def run(line):
        status, printed = main(["simulate", *line.split()]), capsys.readouterr()
        return status, printed.out if status == 0 else printed.err

    return run


def test_sampled_cases_resume_and_refuse_other_settings(dsa, tmp_path):
    first, again = (json.loads(dsa("ieee9 --cases 40 --json")[1]) for _ in range(2))
    assert first["out"] == str(tmp_path / "storage" / "ieee9-dataset")
    assert (first["simulated"], again["simulated"]) == (40, 0)
    assert first["unstable"] == again["unstable"] == (pd.read_parquet(first["out"]).status == "unstable").sum()
    status, message = dsa("ieee9 --cases 40 --seed 1")
    assert status == 2
    assert "seed was 0, now 1" in message


def test_listed_contingencies_with_traces(dsa, tmp_path):
    assert dsa("ieee9 --contingencies list.csv --traces --duration 3 --out d")[0] == 0
    frame = pd.read_parquet(tmp_path / "d")
    assert dict(zip(frame.name, frame.status, strict=True)) == {"brief": "stable", "../long": "unstable"}
    trace = pd.read_csv(tmp_path / "d" / "_traces" / "brief.csv")
    assert {"time_s", "angle_deg:1:1", "speed_pu:1:1", "v_pu:7"} <= set(trace)
    assert trace.time_s.iloc[-1] == pytest.approx(3)
    assert len(list((tmp_path / "d" / "_traces").iterdir())) == 2


def test_each_operating_point_meets_every_contingency(dsa, tmp_path):
    assert dsa("ieee9 --contingencies list.csv --operating-points 3 --every-case --traces --duration 3 --out d")[0] == 0
    frame = pd.read_parquet(tmp_path / "d")
    assert len(frame) == len(frame.drop_duplicates(["operating_point", "name"])) == 6
    assert len(list((tmp_path / "d" / "_traces").iterdir())) == 6


def test_the_command_line_overrides_the_config_file(dsa, tmp_path):
    (tmp_path / "c.toml").write_text(
        'cases = 3\nseed = 4\nno-early-stop = true\nload-current = 0.5\n[simulate]\nout = "d"\n[transfer]\nbudget = 9'
    )
    assert dsa("ieee9 --config c.toml --seed 5")[0] == 0
    manifest = json.loads((tmp_path / "d" / "_manifest.json").read_text())
    settings = manifest["settings"]
    assert (settings["cases"], settings["seed"], settings["simulation"]["early_stop"]) == (3, 5, False)
    assert manifest["load_model"]["current"] == 0.5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ieee9", "--cases N"),
        ("--cases 1", "name a grid"),
        ("missing.raw --cases 1", "missing.raw"),
        ("ieee9 --cases 0", "--cases"),
        ("ieee9 --cases many", "many"),
        ("ieee9 --cases 999999999999", "100,000,000"),
        ("ieee9 --cases 1 --duration -1", "duration"),
        ("ieee9 --cases 1 --duration nan", "duration"),
        ("ieee9 --cases 1 --workers 0", "--workers"),
        ("ieee9 --cases 1 --sede 1", "--sede"),
        ("ieee9 --cases 1 --every-case", "--operating-points"),
        ("ieee9 --contingencies missing.csv", "missing.csv"),
        ("ieee9 --contingencies list.csv --duration 0.8", "../long has an event as late as 0.9 s"),
        ("ieee9 --cases 1 --config missing.toml", "missing.toml"),
        ("ieee9 --cases 1 --config list.csv", "list.csv"),
        ("ieee9 --cases 1 --out .", "other files"),
        ("ieee9 --cases 1 --out list.csv", "list.csv"),
        ("ieee9 --cases 1 --address http://127.0.0.1:8265", "ray job submit"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(dsa, tmp_path, line, cause):
    status, message = dsa(line)
    assert status == 2
    assert cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["list.csv"]


def test_help_and_small_studies_load_nothing_heavy(tmp_path):
    script = f"""
import sys
from jobs.cli import main
main(["--help"])
assert "numpy" not in sys.modules
assert main(["simulate", "ieee9", "--cases", "1", "--out", "{tmp_path}"]) == 0
assert not {{"ray", "torch", "matplotlib"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_also_a_script(command):
    script = ROOT / "jobs" / f"{command.replace('-', '_')}.py"
    assert script.stat().st_mode & 0o100
    assert script.read_text().startswith("#!/usr/bin/env python3\n")
    assert script.read_text().endswith("run_script(__file__)\n")
