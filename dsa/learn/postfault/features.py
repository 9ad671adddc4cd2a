"""The scale-free features: a row of fixed length for each window, however many PMUs the grid has."""

from functools import cache

import numpy as np

from dsa.arrays import Floats, Ints
from dsa.jit import cached_njit
from dsa.pmu.disturbance import Disturbances, find_disturbances
from dsa.pmu.window import ANGLE, FREQUENCY, SAMPLES, VOLTAGE
from dsa.sim.results import PMU_RATE_HZ

RANKS = 8  # the most disturbed PMUs that are described
FAULT_BINS, SWING_BINS = 2, 6  # stretches of the window before and after clearing, each reduced to its mean
BINS = FAULT_BINS + SWING_BINS
RATES = SWING_BINS - 1  # rates of change between neighbouring stretches after clearing

# Angles, frequencies and rates pass through asinh at these sizes, so that a pole slip does not drown the rest.
SWING_DEG, SWING_HZ = 40.0, 0.4
RATE_PU_PER_S, RATE_HZ_PER_S = 0.5, 3.0

PMU_FEATURES = 3 * BINS + 2 * RATES + 2


def scale_free_features(windows: Floats) -> Floats:
    """[case, RANKS * PMU_FEATURES], each of a size near 1. A row is NaN where its window holds too little data.

    Nothing describes the grid as a whole: such features tell its size, and misled models on grids of another.
    """
    return describe(find_disturbances(windows, RANKS))


def describe(found: Disturbances) -> Floats:
    """`scale_free_features` of windows whose disturbances are already found."""
    features = np.empty((len(found.cleared), RANKS, PMU_FEATURES), np.float32)
    _describe(found.series, found.cleared, _bin_weights(found.series.shape[3]), features)
    return features.reshape(len(features), RANKS * PMU_FEATURES)


@cached_njit(nogil=True)
def _describe(series: Floats, cleared: Ints, weights: Floats, features: Floats) -> None:
    binned = np.empty((3, BINS + RATES), np.float32)
    for case in range(len(series)):
        for rank in range(RANKS):
            binned[:] = 0
            for channel in range(3):
                for sample in range(series.shape[3]):
                    for k in range(BINS + RATES):
                        binned[channel, k] += series[case, rank, channel, sample] * weights[cleared[case], sample, k]
            row = features[case, rank]
            for k in range(BINS):
                row[k] = (binned[VOLTAGE, k] - 0.7) * 4
                row[BINS + k] = np.arcsinh(binned[ANGLE, k] / SWING_DEG)
                row[2 * BINS + k] = np.arcsinh(binned[FREQUENCY, k] / SWING_HZ)
            for k in range(RATES):
                row[3 * BINS + k] = np.arcsinh(binned[VOLTAGE, BINS + k] / RATE_PU_PER_S)
                row[3 * BINS + RATES + k] = np.arcsinh(binned[FREQUENCY, BINS + k] / RATE_HZ_PER_S)
            row[-2] = (series[case, rank, VOLTAGE, 0] - 1) * 10
            row[-1] = ((cleared[case] - 1) / PMU_RATE_HZ - 0.25) * 10


def angle_spreads_deg(windows: Floats) -> Floats:
    """[case, 2]: the spread of the PMUs' angles at the window's end, and of their changes since its start."""
    angles = windows[:, ANGLE]
    ends = np.stack([angles[:, -1], angles[:, -1] - angles[:, 0]], axis=1)
    return np.fmax.reduce(ends, axis=2) - np.fmin.reduce(ends, axis=2)


@cache
def _bin_weights(count: int) -> Floats:
    """[clearing sample, sample, BINS + RATES]: the weights that turn a series into its bins' means and their rates.

    The samples at the fault and at its clearing are skipped, because frequency spikes where the angle jumps. The
    swing's bins cover the latest half second at most.
    """
    samples = np.arange(count)[:, None]
    table = np.zeros((SAMPLES - 1, count, BINS + RATES), np.float32)
    for cleared in range(1, min(count, SAMPLES) - 1):
        swing = np.linspace(max(cleared + 1, count - SAMPLES), count, SWING_BINS + 1)
        fault = np.linspace(2, max(cleared, 3), FAULT_BINS + 1)
        starts, ends = np.r_[fault[:-1], swing[:-1]], np.r_[fault[1:], swing[1:]]
        means = (np.minimum(samples + 1, ends) - np.maximum(samples, starts)).clip(0) / (ends - starts)
        rates = np.diff(means[:, FAULT_BINS:], axis=1) * PMU_RATE_HZ / (swing[1] - swing[0])
        table[cleared] = np.c_[means, rates]
    return table
