"""What a network must beat to be worth having: stock methods that learn from the same inputs and labels."""

import math
from typing import Any

import numpy as np

from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import Score, score
from dsa.learn.core.spool import by_chunk, finite, sample

MOST_VALUES = 2**25  # that a baseline learns from, so that memory does not grow with a dataset
BINS = 63  # of a feature. Boosting's time goes as their number where features outnumber cases


def boosting(training: Examples, test: Examples, seed: int) -> Score:
    """Scikit-learn's gradient boosting."""
    return score(test.unstable, boosted_alarms(training, test, seed))


def boosted_alarms(training: Examples, test: Examples, seed: int, **settings: Any) -> Flags:
    """A case with too little data raises the alarm, as it does in a network."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import, and only training needs it

    features, unstable = _in_memory(training)
    if unstable.all() or not unstable.any():
        return np.full(len(test), unstable.all()) | ~finite(test.rows)
    trees = HistGradientBoostingClassifier(**{"max_bins": BINS, "early_stopping": False} | settings, random_state=seed)
    trees.fit(features, unstable)
    return by_chunk(lambda chunk: trees.predict(_flat(chunk)), test.rows) | ~finite(test.rows)


def _in_memory(training: Examples) -> tuple[Floats, Flags]:
    training = training.trainable()
    training = training[sample(np.arange(len(training)), MOST_VALUES // math.prod(training.rows.shape[1:]))]
    return _flat(training.features), training.unstable


def _flat(features: Floats) -> Floats:
    return features.reshape(len(features), math.prod(features.shape[1:]))
