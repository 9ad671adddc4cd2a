import numpy as np
import pandas as pd

from dsa.learn.core.baselines import boosting, clearly_beats, threshold_alarms
from dsa.learn.core.examples import Examples


def band(count, seed):
    """Stable only where the second feature is small, either way."""
    features = np.random.default_rng(seed).normal(size=(count, 3)).astype(np.float32)
    return Examples(pd.DataFrame({"status": np.where(abs(features[:, 1]) < 0.7, "stable", "unstable")}), features)


def test_boosting_learns_a_band():
    assert boosting(band(300, 0), band(200, 1), 0).accuracy > 95


def test_boosting_raises_the_alarm_for_a_case_without_data():
    training, test = band(300, 0), band(50, 1)
    test.rows[:, 0] = np.nan
    assert boosting(training, test, 0).stable_recall == 0


def test_boosting_on_one_class_answers_that_class():
    training = band(100, 0)
    assert boosting(training[training.unstable], band(50, 1), 0).stable_recall == 0
    assert boosting(training[~training.unstable], band(50, 1), 0).unstable_recall == 0


def test_the_threshold_takes_the_best_feature_and_side():
    examples = band(200, 0)
    for sign in (1, -1):
        examples.cases["status"] = np.where(sign * examples.rows[:, 2] > 0.5, "unstable", "stable")
        assert (threshold_alarms(examples, examples) == examples.unstable).all()


def test_only_a_lead_beyond_luck_that_spares_the_rare_class_is_clear():
    unstable = np.arange(1000) < 10

    def wrong_in(rows):
        return unstable ^ np.isin(np.arange(1000), rows)

    assert clearly_beats(unstable, wrong_in(range(20, 27)), unstable)
    assert not clearly_beats(unstable, wrong_in(range(20, 26)), unstable)
    assert not clearly_beats(unstable, unstable, unstable)
    assert not clearly_beats(wrong_in(range(10)), wrong_in(range(100, 150)), unstable)
