"""What a network must beat to be worth having: stock methods that learn from the same inputs and labels."""

import math
from typing import Any

import numpy as np
from scipy.special import bdtr

from dsa.arrays import Flags, Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import Score, score
from dsa.learn.core.spool import by_chunk, finite, sample

MOST_VALUES = 2**25  # that a baseline learns from, so that memory does not grow with a dataset
BINS = 63  # of a feature. Boosting's time goes as their number where features outnumber cases
FEATURES_AT_ONCE = 256
CHANCE = 0.01  # a lead is clear once luck would give it this seldom


def baseline_alarms(training: Examples, test: Examples, seed: int) -> dict[str, Flags]:
    """What each baseline says of the test cases, once it has learnt from the others."""
    return {
        "majority": np.full(len(test), training.trainable().unstable.mean() > 0.5),
        "threshold": threshold_alarms(training, test),
        "boosting": boosted_alarms(training, test, seed),
    }


def clearly_beats(alarm: Flags, other: Flags, unstable: Flags) -> bool:
    """It is right more often than luck explains (McNemar's exact test), and not by neglecting the rarer class."""
    right, other_right = alarm == unstable, other == unstable
    won, lost = (right & ~other_right).sum(), (other_right & ~right).sum()
    recall_gained = sum(right[rows].mean() - other_right[rows].mean() for rows in (unstable, ~unstable) if rows.any())
    return bool(won and bdtr(lost, won + lost, 0.5) < CHANCE and recall_gained > 0)


def threshold_alarms(training: Examples, test: Examples) -> Flags:
    """On whichever side of whichever value of one feature gets most training cases right."""
    features, unstable = _in_memory(training)
    signs = np.where(unstable, 1, -1)
    most, best = -1, (0, 0.0, True)
    for start in range(0, features.shape[1], FEATURES_AT_ONCE):
        order = np.argsort(block := features[:, start : start + FEATURES_AT_ONCE], axis=0)
        values = np.take_along_axis(block, order, axis=0)
        lead = signs.sum() - 2 * signs[order].cumsum(axis=0)  # right less wrong, with the alarm above each value
        lead[:-1][values[:-1] == values[1:]] = 0  # no threshold lies between equal values
        row, column = np.unravel_index(abs(lead).argmax(), lead.shape)
        if abs(lead[row, column]) > most:
            most, best = (
                abs(lead[row, column]),
                (start + int(column), float(values[row, column]), lead[row, column] > 0),
            )
    feature, value, alarm_above = best
    return (by_chunk(lambda chunk: _flat(chunk)[:, feature] > value, test.rows) == alarm_above) | ~finite(test.rows)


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
