import numpy as np
import pandas as pd
import pytest

from dsa.analysis.paper import PAPER
from dsa.analysis.points import SecurityRecipe, swept
from dsa.data.simulate import Simulator
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.sampling.domain import PRESETS
from dsa.grids.steady import steady_state
from dsa.grids.study import Study
from dsa.papers.experiments import paper_recipe

GRID = load_grid("ieee39-renewables", load_model=PAPER.load_model)


@pytest.fixture(scope="module")
def fresh():
    return Simulator().run(paper_recipe("source", "test", 0), np.arange(30)).rows


def write_case(path, point):
    """As a MATPOWER file, which leaves out the branches that are out."""
    number, units, lines = GRID.buses.number, GRID.generators, GRID.branches
    kind = 1 + np.isin(np.arange(39), units.bus) + GRID.buses.is_swing
    v, load, power, z = point.voltage, 100 * point.load, 100 * point.generation, lines.impedance
    tap = np.where(lines.is_line, 0, lines.tap.real)
    tables = {
        "bus": [number, kind, load.real, load.imag, 0, 0, 1, abs(v), np.angle(v, deg=True), 345, 1, 1.1, 0.9],
        "gen": [number[units.bus], power.real, power.imag, 999, -999, units.v_set, 100, 1, 5000, 0],
        "branch": [*number[[lines.from_bus, lines.to_bus]], z.real, z.imag, lines.charging, 0, 0, 0, tap, 0, 1, 0, 0],
    }  # fmt: skip
    rows = {name: np.array(np.broadcast_arrays(*columns)).T for name, columns in tables.items()}
    rows["branch"] = rows["branch"][point.branch_online]
    blocks = [f"mpc.{k} = [\n" + "".join(" ".join(map(str, r)) + ";\n" for r in rows[k]) + "];" for k in rows]
    path.write_text("\n".join(["function mpc = case", "mpc.version = '2';", "mpc.baseMVA = 100;", *blocks]))


def test_a_case_a_spreadsheet_and_parquet_get_the_same_verdict(dsa, model, fresh, tmp_path):
    recipe = paper_recipe("source", "test", 0)
    write_case(tmp_path / "case.m", recipe.study.cases(recipe.seed, [0]).cases[0].point)
    fresh.to_parquet("points.parquet")
    turned = fresh.assign(**(fresh.filter(like="angle_deg:") + 170 + 180) % 360 - 180)  # another reference bus
    turned[turned.columns[::-1]].rename(columns=str.upper).to_csv("points.csv", sep=";", decimal=",", index=False)
    parquet, sheet, case = (dsa(f"assess {model} {f}")["verdicts"] for f in ("points.parquet", "points.csv", "case.m"))
    for others in (sheet, case):
        for ours, theirs in zip(parquet, others, strict=False):
            assert (ours["name"] == theirs["name"] or others is case) and ours["verdict"] == theirs["verdict"]
            assert ours["novelty"] == pytest.approx(theirs["novelty"], abs=0.01)
    assert {"stable", "unstable"} <= {report["verdict"] for report in parquet}


def test_a_new_topology_is_uncertain_until_it_is_simulated(dsa, model, tmp_path):
    study = swept(Study([GRID]).within(PRESETS["source"].model_copy(update={"outages": ["17-18"]})))
    old = paper_recipe("source", "test", 0)
    rows = Simulator().run(SecurityRecipe(study, 1, old.settings, old.criteria), np.arange(12)).rows
    rows.to_parquet("points.parquet")
    write_case(tmp_path / "case.m", study.cases(1, [0]).cases[0].point)
    for file in ("points.parquet", "case.m"):
        for report in dsa(f"assess {model} {file}")["verdicts"]:
            assert report["verdict"] == "uncertain" and "line 17-18:1 is out" in report["reason"]
        simulated = dsa(f"assess {model} {file} --grid ieee39-renewables")["verdicts"]
        assert all(report["simulated"] for report in simulated), simulated
        assert [report["verdict"] for report in simulated] == rows.status.tolist()[: len(simulated)]
    assert rows.status.nunique() == 2


def test_only_the_models_own_list_is_taken(dsa, model, fresh, without_ray, tmp_path):
    header = "name,fault_bus,duration_s,trip_from,trip_to\n"
    rows = ["a,29,0.1,28,29\n", "b,16,0.2,16,17\n", "out,17,0.1,17,18\n"]
    lists = {
        "own": rows,
        "turned": rows[::-1],
        "softer": [row.replace("0.2", "0.1") for row in rows],
        "short": rows[:1],
    }
    for name, listed in lists.items():
        (tmp_path / f"{name}.csv").write_text(header + "".join(listed))
    (tmp_path / "domain.toml").write_text('preset = "source"\noutages = ["17-18"]')
    sizes = "--candidates 16 --test-cases 4 --calibration-cases 4 --budget 4 --disputes 0"
    dsa(f"adapt {model} ieee39-renewables --domain domain.toml --contingencies own.csv {sizes} --out new")
    fresh[:1].to_parquet("point.parquet")
    given = "point.parquet --grid ieee39-renewables --contingencies"
    assert dsa(f"assess new/model {given} turned.csv")["simulated"]
    for command in (f"new/model {given} softer.csv", f"new/model {given} short.csv", f"{model} {given} own.csv"):
        assert "is not what the model covers" in dsa(f"assess {command}", refused=True)
    assert "only with a grid" in dsa(f"assess {model} point.parquet --contingencies own.csv", refused=True)


def test_a_point_that_the_grid_cannot_reproduce_stays_uncertain(dsa, model, fresh):
    fresh[:1].assign(**{"v_pu:20": 0.8}).to_csv("odd.csv")
    pd.read_csv("odd.csv", index_col=0).to_csv("odd.csv", index=False)
    (report,) = dsa(f"assess {model} odd.csv --grid ieee39-renewables")["verdicts"]
    assert report["verdict"] == "uncertain" and "differs from it in v_pu:20" in report["reason"]


@pytest.mark.parametrize(("name", "named"), [("ieee14", "lacks line_p_mw:1-39:1"), ("ieee118", "has line_p_mw:1-3:1")])
def test_another_grids_features_are_refused_by_name(dsa, model, name, named):
    grid = load_grid(name)
    steady_state(grid, [solve_base(grid)]).to_parquet("other.parquet")
    assert named in dsa(f"assess {model} other.parquet", refused=True)


def test_every_command_refuses_another_grid(dsa, model, tmp_path):
    dsa("simulate ieee14 --operating-points 2 --out other")
    (tmp_path / "d.toml").write_text("load_spread = 0.05")
    for line in (f"evaluate {model} other", f"adapt {model} ieee14 --domain d.toml --out a"):
        assert "lacks line_p_mw:1-39:1" in dsa(line, refused=True)
    assert not (tmp_path / "a").exists()


def test_rounding_as_in_a_power_flow_report_is_not_drift(dsa, model, fresh):
    digits = {"line_": 1, "v_pu:": 4, "angle_deg:": 2}
    fresh.round({c: n for kind, n in digits.items() for c in fresh if c.startswith(kind)}).to_csv("a.csv", index=False)
    result = dsa(f"assess {model} a.csv")
    assert not result["drift_notice"] and sum(report["novelty"] > 1 for report in result["verdicts"]) <= 3


def test_gaps_in_a_table_are_refused(dsa, model, fresh):
    fresh.drop(columns="v_pu:7").to_csv("short.csv", index=False)
    assert "needs the column v_pu:7" in dsa(f"assess {model} short.csv", refused=True)
    fresh.assign(**{"v_pu:7": fresh["v_pu:7"].mask(fresh.index == 3)}).to_csv("blank.csv", index=False)
    assert "point 3 has no value for v_pu:7" in dsa(f"assess {model} blank.csv", refused=True)


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("line_p_mw:1-2:1", "1,264", "row 2: line_p_mw:1-2:1, '1,264', has a comma"),
        ("line_p_mw:1-2:1", "n/a", "row 2: line_p_mw:1-2:1, 'n/a', is not a number"),
        ("v_pu:7", "345", "v_pu:7 = 345, which is no voltage in per unit"),
    ],
)
def test_numbers_that_would_be_misread_are_refused(dsa, model, fresh, column, text, cause):
    fresh.assign(**{column: text}).to_csv("odd.csv", index=False)
    assert cause in dsa(f"assess {model} odd.csv", refused=True)


@pytest.mark.parametrize(("text", "cause"), [("", "c.toml: is empty"), ("width = 1", "dsa: width = 1: Input should")])
def test_a_bad_config_is_refused_in_one_line(dsa, tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    assert cause in dsa("train points --config c.toml", refused=True)
