from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dsa.analysis.criteria import ANGLES_ALONE, Criteria
from dsa.analysis.security import SecurityCheck
from dsa.data.simulate import Recipe, Simulator
from dsa.errors import InputError
from dsa.grids.default_lists import line_faults
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.sampling.domain import PRESETS, read_domain
from dsa.grids.steady import steady_state
from dsa.papers.experiments import paper_recipe
from dsa.sim.engine import SimulationSettings, open_engine

GRID = load_grid("ieee39-renewables")
PLANTS_MW = {32: 650, 33: 632, 36: 560}


def test_the_grid_is_the_papers():
    models = {GRID.generator_names[device.generator]: device.model for device in GRID.devices}
    assert {name for name, model in models.items() if model != "GENCLS"} == {"32:1", "33:1", "36:1"}
    assert len(line_faults(GRID)) == 102


@pytest.mark.parametrize("name", PRESETS)
def test_points_keep_to_their_domain(name):
    table, domain = paper_recipe(name, "test", 0).features(np.arange(40)), PRESETS[name]
    output = np.array([table[f"gen_p_mw:{bus}:1"] / mw for bus, mw in PLANTS_MW.items()])
    assert domain.renewable_output[0] <= output.min() < output.max() <= domain.renewable_output[1]
    assert table.filter(like="v_pu").stack().between(0.95, 1.05).all()
    if domain.load_follows:
        assert (table["gen_p_mw:35:1"] / 650).between(0.79, 1.21).all()
    else:
        assert (table.filter(like="load_p_mw").sum(axis=1) / 6254.23).between(1.1, 1.2).all()


def test_flows_obey_kirchhoffs_law():
    """Bus 1 has a load and two lines, and is the lower-numbered end of both."""
    row = steady_state(GRID, [solve_base(GRID)]).iloc[0]
    for kind in ("p_mw", "q_mvar"):
        assert row[f"line_{kind}:1-2:1"] + row[f"line_{kind}:1-39:1"] == pytest.approx(-row[f"load_{kind}:1"], abs=1e-3)


def test_stopping_early_gives_the_labels_of_running_everything(points):
    recipe, rows = paper_recipe("source", "learning", 0), points.rows()[:24]
    settings = recipe.settings.model_copy(update={"window_s": 0})  # a window shortens the first steps
    cases = Simulator().run(Recipe(recipe.study, recipe.seed, settings), np.arange(24 * 102)).rows
    by_point = cases.groupby("operating_point")
    assert 0 < rows.secure.sum() < 24
    assert (rows.secure == by_point.status.agg(lambda status: (status == "stable").all())).all()
    assert np.allclose(rows.max_angle_deg[rows.secure], by_point.max_angle_deg.max()[rows.secure])
    assert (rows.simulations[rows.secure] == 102).all()
    assert rows.simulations[~rows.secure].mean() < 40


def test_a_point_does_not_depend_on_its_batch(points):
    alone = Simulator().run(paper_recipe("source", "learning", 0), [301, 7]).rows
    pd.testing.assert_frame_equal(alone, points.rows().iloc[[301, 7]].reset_index(drop=True), check_dtype=False)


def test_a_point_that_kills_its_worker_is_not_secure():
    rows = Simulator().run(paper_recipe("source", "learning", 0), [0], {0: "it died"}).rows
    assert rows.loc[0, ["secure", "status", "violation", "reason"]].tolist() == [False, "failed", "failed", "it died"]


@pytest.mark.parametrize(
    ("field", "value", "violation", "by_angles"),
    [
        ("recovered_voltage_pu", 0.6, "voltage", ""),
        ("swing_decay_per_s", -0.1, "damping", ""),
        ("frequency_deviation_hz", np.nan, "frequency", ""),
        ("settled", False, "unsettled", ""),
        ("status", "failed", "failed", "failed"),
    ],
)
def test_one_bad_case_makes_a_point_insecure(field, value, violation, by_angles):
    grid = load_grid("ieee9")
    engine, base, faults = open_engine(grid), solve_base(grid), line_faults(grid)

    class Spoilt:
        grid = engine.grid

        def run(self, cases, settings):
            results = engine.run(cases, settings)
            spoilt = [case.contingency is faults[4] for case in cases]
            return replace(results, **{field: np.where(spoilt, value, getattr(results, field))})

    def check(criteria):
        return SecurityCheck(Spoilt(), base, faults, SimulationSettings(), criteria).run([base])

    assert (check(Criteria()).violation[0], check(Criteria()).worst[0]) == (violation, 4)
    assert check(ANGLES_ALONE).violation[0] == by_angles


def test_an_outage_keeps_the_columns_and_drops_its_faults(dsa, tmp_path, points):
    (tmp_path / "d.toml").write_text('preset = "source"\noutages = ["18 - 17"]')
    result = dsa(
        "simulate ieee39-renewables --preset paper --operating-points 6 --domain d.toml --no-early-stop --out d"
    )
    table = pd.read_parquet(tmp_path / "d")
    assert (result["simulations"], result["secure"]) == (6 * 99, table.secure.sum())
    assert (table["line_p_mw:17-18:1"] == 0).all()
    assert list(table.filter(like="line_")) == list(points.rows().filter(like="line_"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('outages = ["1-3"]', "1-3 is not one of its branches"),
        ('outages = ["16-19"]', "16-19 splits the grid"),
        ("renewable_output = [20, 40]", "share of capacity"),
        ("load_scael = [1, 1.1]", "d.toml: load_scael"),
        ('preset = "heavy"', "heavy"),
        ("load_scale = [1, 1.1]\nload_follows = true", "not both"),
        ("outages = 1-3", "d.toml"),
        ("", "d.toml: is empty"),
    ],
)
def test_bad_domains_are_refused(tmp_path, text, cause):
    (tmp_path / "d.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_domain(str(tmp_path / "d.toml")).applied_to(GRID)
