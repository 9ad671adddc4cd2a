from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.optimize import approx_fprime

from dsa.learn.core.examples import Examples, read_examples
from dsa.learn.core.retuning import Retuning, similar
from dsa.learn.model import load_model
from dsa.learn.prefault.refit import _misfits, _Runs
from dsa.workflows.adapt import active_retuning

SMALL = "--candidates 400 --test-cases 120 --calibration-cases 30 --budget 40 --batch 20 --steps 100"
TINY = "--candidates 64 --test-cases 32 --calibration-cases 8 --budget 8 --batch 4 --steps 5 --disputes 4"


def test_the_nearest_samples_are_borrowed_whatever_the_units():
    features = np.array([[0, 0], [0, 3000], [3, 1000], [1, 1000]], np.float32)
    source = Examples(pd.DataFrame({"case_id": range(4), "status": "stable"}), features)
    assert similar(source, np.array([[0.1, 900]], np.float32), 0.5, False).case_ids.tolist() == [0, 3]


def test_few_labels_mend_a_model_for_heavy_load_and_the_old_one_stays(dsa, without_ray, model):
    before = load_model(model).digest
    line = f"adapt {model} ieee39-renewables --domain target-2 {SMALL} --out a"
    result = dsa(line)
    assert result["accuracy"] > max(85, result["old"]["accuracy"] + 5)
    assert (result["labels"], result["old_labels_hold"], load_model(model).digest) == (40, True, before)
    assert result["disputes"]["new"] > result["disputes"]["old"] and not result["kept_old_weights"]
    assert 40 < result["label_simulations"] < 40 * 102
    assert "Old model" in Path("a/report.html").read_text()
    assert dsa(line) == result
    assert not load_model("a/model").network.head.soft


def test_fine_tuning_that_does_harm_is_not_kept(dsa, without_ray, model):
    harmful = "--tuned-layers 3 --learning-rate 1 --instance-share 0"
    result = dsa(f"adapt {model} ieee39-renewables {TINY} {harmful} --out a")
    assert result["curve"][-1]["accuracy"] < result["old"]["accuracy"] == result["accuracy"]
    assert result["kept_old_weights"] and "old weights" in Path("a/report.html").read_text()


def test_a_refit_to_ten_labels_spoils_no_model_that_is_still_right(points, model):
    old = load_model(model)
    examples = read_examples(points, old.card.reader)
    learning = active_retuning(None, old, None, examples, None, Retuning(), 0)
    new, encoded = learning.fit(examples[learning.first]), learning.query.candidates
    before, after = (np.mean((m.logits(encoded.features) > 0) == examples.unstable) for m in (old, new))
    assert after > before - 0.02


def test_the_refit_has_the_derivatives_of_its_misfits():
    rng, margin = np.random.default_rng(0), np.array([0.3, 0.1, -0.2, -0.06, np.nan, np.nan])
    runs = _Runs(rng.normal(size=(6, 3)), rng.normal(size=6), np.array([0, 0, 1, 1, 1, 0], bool), margin)
    weights = np.r_[rng.normal(0, 0.2, 7), 2, 1]
    numerical = approx_fprime(weights, lambda w: _misfits(runs, 10, w)[0])
    np.testing.assert_allclose(_misfits(runs, 10, weights)[1], numerical, atol=1e-3)


def test_no_label_of_the_old_topology_is_used_for_the_new(dsa, without_ray, model):
    Path("d.toml").write_text('preset = "source"\noutages = ["17-18"]')
    result = dsa(f"adapt {model} ieee39-renewables --domain d.toml --method paper {TINY} --out a")
    assert (result["instances"], result["old_labels_hold"], result["calibration"]["cases"]) == (0, False, 8)
    old, new = load_model(model), load_model("a/model")
    assert new.card.design.features == old.card.design.features
    assert "line_p_mw:17-18:1" in set(new.card.design.seen_out) - set(new.card.design.seen_in)
    assert torch.equal(old.network.body[2].weight, new.network.body[2].weight)
    assert not torch.equal(old.network.head.outputs.weight, new.network.head.outputs.weight)


def test_it_stops_at_a_target_score(dsa, without_ray, model):
    result = dsa(f"adapt {model} ieee39-renewables {TINY} --target-score 70 --validation-cases 30 --out a")
    assert (result["labels"], result["stopped_at"]) == (4, "target score")


def test_a_post_fault_model_adapts_too(dsa, without_ray):
    dsa("simulate ieee14 --cases 640 --out faults")
    dsa("train faults --epochs 1 --min-steps 60 --out m")
    Path("heavy.toml").write_text("load_scale = [1.1, 1.2]")
    Path("outage.toml").write_text('outages = ["2-3"]')
    heavy, outage = (dsa(f"adapt m ieee14 --domain {name}.toml {TINY} --out {name}") for name in ("heavy", "outage"))
    assert heavy["instances"] > 0 == outage["instances"]
    assert heavy["labels"] == heavy["label_simulations"] == 8
    assert min(heavy["accuracy"], outage["accuracy"]) > 80
