from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binomtest

from dsa.data.storage import Folder
from dsa.learn.core.examples import Examples
from dsa.learn.metrics import evaluate
from dsa.learn.model import load_model
from dsa.learn.postfault.examples import from_shard
from dsa.learn.trust.blind_spots import BlindSpots
from dsa.learn.trust.calibration import Calibration, Risk, draw_calibration, independent
from dsa.learn.trust.drift import DriftDetector
from dsa.pmu.defects import Defects
from dsa.pmu.disturbance import Dips
from tests.online.conftest import FIELD


def test_the_default_bound_takes_299_unstable_cases():
    assert Risk().unstable_needed == 299
    assert Risk().threshold(-np.arange(1.0, 299)) is None
    assert Risk().threshold(-np.arange(1.0, 300)) == -299


@given(st.integers(1, 3000), st.sampled_from([0.5, 1, 5]), st.sampled_from([90, 95, 99]))
def test_the_threshold_is_the_highest_that_keeps_the_confidence(count, miss_rate, confidence):
    """The share below the kth lowest of n is Beta(k, n + 1 - k)."""
    threshold = Risk(miss_rate=miss_rate, confidence=confidence).threshold(np.arange(-count, 0.0))
    rank = 0 if threshold is None else int(threshold) + count + 1

    def holds(k):
        return beta.cdf(miss_rate / 100, k, count + 1 - k) >= confidence / 100

    assert (not rank or holds(rank)) and not holds(rank + 1)


def test_repeated_calibrations_bear_the_bound_out():
    thresholds = np.array([Risk().threshold(-scores) for scores in np.random.default_rng(0).random((2000, 700))])
    assert 0.01 < np.mean(1 + thresholds > 0.01) < 0.05


def test_the_bound_holds_on_fresh_cases(model, field_model, label):
    for judged, defects in ((model, Defects()), (field_model, FIELD)):
        figures = evaluate(judged, label(4, defects, np.arange(1000) * 32))
        unstable, allowed = figures.verdicts["unstable"], judged.card.calibration.risk.miss_rate / 100
        assert binomtest(unstable["stable"], sum(unstable.values()), allowed, "greater").pvalue > 0.01
        assert figures.uncertain < (25 if defects.ideal else 40) and figures.accuracy > 92
        assert figures.drifted < 2.5 and not figures.drift_notice
        assert "the standard mix (one three-phase line fault" in figures.calibration["statement"]


def test_a_silent_pmu_matters_only_near_a_long_fault_or_one_that_is_hardly_seen():
    """Twenty PMUs along a line, where a dip falls to a third from each to the next."""
    rng = np.random.default_rng(0)

    def dips(places, seconds, silent):
        pu = np.float32(0.9 / 3.0 ** abs(np.array(places)[:, None] - np.arange(20)))
        return Dips(np.where(silent, np.nan, pu), np.full(len(pu), seconds))

    known = dips(rng.integers(20, size=400), 0.1, rng.random((400, 20)) < 0.2)
    spots = BlindSpots.of(known, dips(range(20), 0.25, False))

    def hidden(seconds, *silent):
        return spots.hides(dips([10], seconds, np.isin(range(20), silent)))[0]

    assert hidden(0.25, 10) and hidden(0.05, 8, 9, 10, 11, 12)
    assert not hidden(0.25, 2, 3, 17) and not hidden(0.1, 10)


def test_without_blind_spots_any_silent_pmu_withholds_stable(model, cases):
    assert "stable" not in model.assess_windows(Defects(missing_pmus=10).windows(cases.window)).verdict


def test_blind_spots_survive_the_model_file(field_model, cases, tmp_path):
    field_model.save(Folder(tmp_path))
    measured = from_shard(field_model.features, cases, FIELD)
    stored, original = (m.assess(*measured.observation).reason for m in (load_model(tmp_path), field_model))
    assert (stored == original).all() and {"", "a silent PMU may be near the fault"} <= set(stored)


def test_cases_of_one_operating_point_count_once_and_too_few_never_say_stable(model, label):
    crowded = label(5, Defects(), np.arange(2048))
    assert crowded.unstable.sum() > 299 and len(independent(crowded)) == 64
    weak = model.calibrated(crowded)
    assert set(weak.assess(*crowded.observation).verdict) == {"uncertain", "unstable"}
    assert "needs 299 unstable cases" in weak.card.bound
    bare = replace(model, card=model.card.model_copy(update={"calibration": None}), drift=None)
    assert "stable" not in bare.assess(*crowded.observation).verdict


@pytest.mark.parametrize(("every", "fewest", "most"), [(4, 628, 660), (18, 299, 420), (10_000, 1, 1)])
def test_drawing_stops_when_it_has_enough_or_cannot(every, fewest, most):
    def label(ids):
        status = np.where(ids // 32 % every, "stable", "failed")
        return Examples(pd.DataFrame({"operating_point": ids // 32, "status": status}), np.zeros((len(ids), 1)))

    drawn = draw_calibration(label, 32, Risk())
    assert fewest <= drawn.unstable.sum() <= most and drawn.cases.operating_point.is_unique


def test_each_kind_is_drawn_until_it_has_a_bound_or_cannot():
    every = {"common": 4, "rarer": 15, "never": 10**9}

    def kinds_of(ids):
        return np.array(list(every))[ids % 3]

    def label(ids):
        stable = (ids // 3 + 1) % pd.Series(kinds_of(ids)).map(every) > 0
        cases = {"operating_point": ids // 3, "status": np.where(stable, "stable", "unstable"), "kind": kinds_of(ids)}
        return Examples(pd.DataFrame(cases), np.zeros((len(ids), 1)))

    drawn = draw_calibration(label, 3, Risk(), kinds_of, affordable=12_000)
    unstable = pd.Series(drawn.unstable).groupby(drawn.kinds).sum()
    assert 299 <= unstable["common"] < 473 and unstable["rarer"] >= 299 and (drawn.kinds == "never").sum() == 1024
    assert len(drawn) <= 9000 and drawn.cases.operating_point.is_unique
    drawn = draw_calibration(label, 3, Risk(), kinds_of, affordable=20_000)
    assert pd.Series(drawn.unstable).groupby(drawn.kinds).sum()[["common", "rarer"]].between(628, 700).all()


def test_the_bound_holds_for_a_hard_kind_that_the_average_would_hide():
    rng, kinds = np.random.default_rng(0), np.repeat(["easy", "hard", "rare"], [6000, 700, 1000])
    unstable = (kinds != "rare") | (np.arange(len(kinds)) >= len(kinds) - 2)
    logits = rng.normal(np.where(kinds == "easy", 8, 0), 3)
    logits[-1] = -50
    pooled, each = (Calibration.of(logits, unstable, Risk(), "these", given) for given in (None, kinds))
    hard = rng.normal(0, 3, 100_000)
    assert np.mean(hard < each.stable_below) < 0.01 < np.mean(hard < pooled.stable_below)
    assert "not shown for rare" in each.statement and "2 were unstable and 1 of those called stable" in each.statement
    assert f"at most {100 * beta.ppf(0.95, 2, 999):.2g}% of all such" in each.statement


def test_calibration_survives_the_model_file(model, model_folder, cases):
    loaded, windows = load_model(model_folder), cases.window
    assert loaded.card == model.card and loaded.digest == model.digest
    for stored, original in zip(loaded.assess_windows(windows), model.assess_windows(windows), strict=True):
        np.testing.assert_array_equal(stored, original)


def test_strange_or_absent_input_is_uncertain(model, cases):
    backwards = model.assess_windows(cases.window * np.float32([1, -3, -3])[:, None, None])
    assert np.mean(backwards.reason == "unlike the calibration cases") > 0.5
    assert model.drift.sustained(backwards.novelty[:20])
    absent = model.assess_windows(np.full_like(cases.window[:2], np.nan))
    assert set(absent.verdict) == {"uncertain"} and set(absent.reason) == {"too little data"}


def test_a_slight_shift_is_noticed_once_it_lasts():
    usual = np.random.default_rng(0).standard_normal((3000, 40), np.float32)
    usual[:, 0] = 1
    calm = np.zeros(2000, bool)
    drift = DriftDetector.of(usual[:2000], calm)
    assert not drift.sustained(drift.novelty(usual[2000:], calm[:1000]))
    shifted = drift.novelty(usual[2000:2050] + np.float32([0] + [0.5] * 39), calm[:50])
    assert np.mean(shifted > 1) < 0.5 and drift.sustained(shifted) and not drift.sustained(shifted[:2])


def test_a_lone_case_gets_the_logit_of_its_batch(model, cases):
    features = model.features(cases.window[:20])
    features[3] = np.nan
    np.testing.assert_allclose([model.logits(row[None])[0] for row in features], model.logits(features), atol=1e-4)
