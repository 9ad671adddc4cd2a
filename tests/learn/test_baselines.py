import numpy as np
import pandas as pd

from dsa.learn.core.baselines import boosting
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
