"""The default network and `train`'s gate, on a small grid where frequency decides security."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dsa as gridsa
from dsa.analysis.criteria import ANGLES_ALONE, Criteria, Violation
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.steady import of_kinds
from dsa.learn.core.examples import Examples
from dsa.learn.core.supervised import Training, learn
from dsa.learn.core.training import fresh_network
from dsa.learn.model import is_model, load_model
from dsa.learn.prefault.examples import from_table
from dsa.learn.prefault.indicators import Indicators
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.prefault.watching import Watched, forward_selection, margins_of
from dsa.learn.tasks import PRE_FAULT
from dsa.learn.trust.calibration import Risk
from dsa.workflows.split import SplitDataset
from dsa.workflows.train import train

LIST = "name,fault_bus,duration_s,trip_from,trip_to,trip_generator\nunit 38,,,,,38\nbus 4,4,0.05,4,5,\n"
CRITERIA = Criteria(max_frequency_deviation=0.62)
FEEBLE = "--network mlp --epochs 1 --min-steps 1 --learning-rate 1e-6"


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    (path := tmp_path_factory.mktemp("list") / "list.csv").write_text(LIST)
    return path


@pytest.fixture(scope="module")
def trips(listed):
    grid = gridsa.load_grid("ieee39")
    return gridsa.simulate(grid, listed, operating_points=500, criteria=CRITERIA, out=listed.parent / "points").dataset


@pytest.fixture(scope="module")
def trained(trips, tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("model"))
    return train(trips, folder, training=Training(epochs=1, min_steps=400), risk=Risk(miss_rate=10))


def test_a_point_is_secure_just_where_all_of_its_margins_hold(trips):
    rows = trips.rows()
    margins = rows.filter(like="margin:")
    assert margins.shape[1] == 2 * len(CRITERIA.checks) == 16
    assert (rows.secure == (margins >= 0).all(axis=1)).all()
    unit = rows[(rows.name == "unit 38") & (rows.status == "stable")]
    spare_hz = CRITERIA.max_frequency_deviation - unit.frequency_deviation_hz.abs()
    np.testing.assert_allclose(unit["frequency_margin:unit 38"], spare_hz, atol=1e-3)
    assert ANGLES_ALONE.checks == [Violation.ANGLE]


def test_the_default_learns_where_frequency_decides(trained):
    figures, most = trained.held_out, trained.model.card.design.margins[0]
    assert figures.baselines["majority"].accuracy < 75 and figures.accuracy > 92
    assert (str(most), most.failures > 50) == ("unit 38: frequency", True)
    assert trained.validation.beaten_by == [] and "majority" in trained.validation.beats


def test_a_saved_model_gives_the_verdicts_of_its_report(trained, trips):
    data, model = SplitDataset(trips, 0), load_model(trained.folder)
    verdicts = model.assess(data.encoded(model, data.held_out).rows, None).verdict
    assert (verdicts == "stable").sum() == sum(counts["stable"] for counts in trained.held_out.verdicts.values()) > 0


def test_a_change_in_a_feature_that_no_margin_reads_is_noticed(trained, trips):
    model, rows = trained.model, trips.rows()[:20]
    read = {name for margin in model.card.design.margins for names in margin.inputs for name in names}
    unread = [name for name in of_kinds(rows.columns, ["load_q_mvar"]) if name not in read][:3]
    changed = rows.assign(**dict.fromkeys(unread, 900.0))
    assert set(model.assess(model.features(changed), None).verdict) == {"uncertain"}


def test_it_learns_a_secure_band_among_many_idle_features():
    def points(count, seed):
        flows = np.random.default_rng(seed).normal(0, 100, (count, 200))
        names = [f"line_{kind}:1-{bus}:1" for kind in ("p_mw", "q_mvar") for bus in range(2, 102)]
        margin = 0.2 - 0.2 * ((flows[:, 7] + 0.3 * flows[:, 9] - 20) / 80) ** 2
        ids = {"case_id": range(count), "operating_point": range(count), "name": "tie", "simulations": 1}
        labels = {"secure": margin >= 0, "violation": "", "voltage_margin:tie": margin}
        return pd.DataFrame(flows, columns=names).assign(**ids, **labels)

    learnt, tested = points(300, 0), points(500, 1)
    settings = {"security": {}, "listed": None, "list_digest": None}
    table = learnt.assign(status=np.where(learnt.secure, "stable", "unstable"))
    design = PrefaultDesign.for_points(table, "I", settings, architecture="margins")
    network, training = fresh_network(design.build, 0), Training(network="margins", epochs=1, min_steps=400)
    list(learn(network, from_table(design.inputs, learnt), PRE_FAULT.settled(training), 0))
    assert ((network.logits(network.encode(design.inputs(tested))) < 0) == tested.secure).mean() > 0.96


def test_selection_finds_a_value_and_a_size_from_the_known_rows():
    values = np.random.default_rng(0).normal(size=(200, 300)).astype(np.float32)
    targets = np.column_stack([3 * values[:, 5] - values[:, 250], abs(values[:, 17]) + 0.2 * values[:, 3]])
    targets[::2, 0] = np.nan
    assert forward_selection(values, targets, 2).tolist() == [[5, 250], [17, 3]]


def test_every_insecure_point_fails_some_watched_margin():
    cases = pd.DataFrame(
        {
            "status": ["stable", "unstable", "unstable", "unstable"],
            "margin:a": [0.5, -0.1, 0.4, 0.3],
            "margin:b": [0.6, np.nan, -0.2, 0.7],
            "voltage_margin:a": [0.1, np.nan, 0.1, 0.1],
        }
    )
    named = [("angle", "a"), ("voltage", "a"), ("angle", None), (None, None)]
    margins = margins_of([Watched(check=check, contingency=name) for check, name in named], cases)
    expected = [
        [0.5, 0.1, 0.6, np.inf],
        [-0.1, -np.inf, np.nan, np.nan],
        [0.4, 0.1, -0.2, np.nan],
        [0.3, 0.1, 0.7, -np.inf],
    ]
    np.testing.assert_allclose(margins, expected, rtol=1e-6)


def test_indicators_show_an_outage_and_pass_over_a_dead_bus():
    point = {"line_p_mw:1-2:1": 0, "line_q_mvar:1-2:1": 0, "v_pu:1": 1.0, "v_pu:2": 0.95, "v_pu:3": 0}
    point |= {"angle_deg:1": 10, "angle_deg:2": -10, "angle_deg:3": 99}
    indicators = Indicators(list(point))
    found = dict(zip(indicators.names, indicators(np.array([list(point.values())], np.float32))[0], strict=True))
    assert found["line_out:1-2:1"] > 0 == found["widest angle across a line"]
    assert (found["lowest voltage"], found["angle range"]) == pytest.approx((950, 200))


def test_the_report_shows_the_baselines_and_what_decides(dsa, without_ray, trips):
    result = dsa(f"train {trips.folder} --epochs 1 --min-steps 200 --miss-rate 10 --out m")
    page = Path(result["report"]).read_text("utf-8")
    assert set(result["baselines"]) == {"majority", "threshold", "boosting"}
    assert f"{result['baselines']['boosting']['accuracy']:.2f}%" in page and "unit 38: frequency" in page


def test_a_model_that_a_baseline_beats_is_not_kept_unless_asked(dsa, without_ray, trips):
    line = f"train {trips.folder} {FEEBLE} --out m"
    for _ in range(2):
        assert "no model was kept" in dsa(line, refused=True)
    assert not is_model(Folder("m")) and "clearly beats the network" in Path("m/report.html").read_text("utf-8")
    assert json.loads(Path("m/result.json").read_bytes())["held_out"] is None
    assert "kept on request" in dsa(f"train {trips.folder} {FEEBLE} --keep-beaten --out n")["cautions"][0]
    assert is_model(Folder("n"))


def test_a_library_caller_gets_no_beaten_model(trips, tmp_path):
    result = train(trips, Folder(tmp_path), training=Training(network="mlp", epochs=1, min_steps=1, learning_rate=1e-6))
    with pytest.raises(InputError, match="no model was kept"):
        _ = result.model


@pytest.mark.parametrize(("share", "folds"), [(0.6, 3), (0.45, 4), (0.34, 5), (0.2, 3)])
def test_more_points_are_held_out_where_that_gives_the_bound_enough(trips, monkeypatch, share, folds):
    status = np.where(np.random.default_rng(0).random(2000) < share, "unstable", "stable")
    examples = Examples(pd.DataFrame({"operating_point": range(2000), "status": status}), np.zeros((2000, 1)))
    monkeypatch.setattr("dsa.workflows.split.read_examples", lambda *_: examples)
    data = SplitDataset(trips, 0)
    assert len(data.held_out) == folds
    assert sorted([*data.held_out, *data.validation, *data.tuning]) == list(range(10))


def test_the_default_adapts_to_heavier_load(dsa, without_ray, trained, listed):
    Path("heavy.toml").write_text("load_scale = [1.1, 1.15]")
    sizes = "--candidates 200 --test-cases 100 --calibration-cases 20 --budget 40 --batch 20 --steps 100"
    result = dsa(f"adapt {trained.folder} ieee39 --domain heavy.toml --contingencies {listed} {sizes} --out a")
    assert result["accuracy"] >= max(90, result["old"]["accuracy"])
    assert load_model("a/model").card.design.margins == trained.model.card.design.margins


def test_an_outage_is_covered_if_the_mix_draws_it_though_training_never_met_it(trips):
    few = trips.rows()[:3]
    design = PrefaultDesign.for_points(few, "I", trips.manifest["settings"])
    assert (few["line_p_mw:1-2:1"] != 0).all() and "line_p_mw:1-2:1" in design.seen_out
    assert not {"line_p_mw:4-5:1", "line_p_mw:16-19:1"} & set(design.seen_out)  # one is listed, and one splits the grid


def test_a_dataset_with_no_secure_point_is_refused_with_the_contingency_to_blame(listed, tmp_path):
    runs = gridsa.simulate(
        gridsa.load_grid("ieee39"), listed, operating_points=20, criteria=Criteria(max_lost_share=0.01)
    )
    with pytest.raises(InputError, match="none is secure, and 14 of the 14 fail by unit 38"):
        train(runs.dataset, Folder(tmp_path))
