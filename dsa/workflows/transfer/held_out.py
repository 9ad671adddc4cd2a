"""The parts of a labelled dataset that a transfer learns from, calibrates on and tests on."""

from typing import NamedTuple

from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.learn.core.examples import Examples
from dsa.learn.trust.calibration import Risk, independent

TEST_FOLDS = 5  # one operating point in five is kept for the test


class Split(NamedTuple):
    test: Examples
    learning: Examples
    calibration: Examples


def split_dataset(dataset: Dataset, examples: Examples, risk: Risk, seed: int) -> Split:
    examples.require_both_classes(f"the cases of {dataset.folder}")
    if examples.cases.operating_point.nunique() < 2:
        raise InputError(f"{dataset.folder} has one operating point, and the test needs some of its own")
    drawn, test = examples.split(TEST_FOLDS, seed)
    rest, held_out = drawn.split(TEST_FOLDS - 1, seed)
    if independent(held_out).unstable.sum() >= risk.unstable_needed:  # otherwise they prove nothing
        drawn = rest
    drawn.require_both_classes(f"the learning cases of {dataset.folder}")
    return Split(test, drawn, held_out)
