"""A window of PMU data, [channel, sample, PMU] at PMU_RATE_HZ with NaN for anything unmeasured, and its mending."""

from typing import Any

import numpy as np

from dsa.arrays import Flags, Floats, wrapped_deg
from dsa.jit import cached_njit
from dsa.sim.results import PMU_RATE_HZ

WINDOW_S = 0.5  # the first window, which every model judges
SAMPLES = round(WINDOW_S * PMU_RATE_HZ) + 1  # sample 0 is from before the event
VOLTAGE, ANGLE, FREQUENCY = range(3)
LIVE_PU = 0.2  # under this voltage an angle means little

# A PMU is left out if it misses more samples in a row than this, which is one lost frame at 25 frames a second.
LONGEST_GAP = 9
FROZEN_SAMPLES = 24  # 0.2 s
STUCK_DEG = 0.2  # off a straight line, which takes far more than the 1 mHz that PMUs resolve

compiled_wrap = cached_njit(inline="always", error_model="numpy")(wrapped_deg)


def seconds_in(samples: Any) -> Any:
    return (samples - 1) / PMU_RATE_HZ


def implausible(v_pu: Floats) -> Flags:
    """Of voltages before an event: a dead bus, or a base that is wrong by √3 or by 1000."""
    return abs(v_pu - 1) > 0.3


@cached_njit(nogil=True)
def frozen(window: Floats) -> Flags:
    """The live PMUs that end by repeating one phasor, as a historian does when data stop."""
    highest = np.full((2, window.shape[2]), -np.inf, np.float32)
    lowest = -highest
    for channel in range(FREQUENCY):
        for k in range(max(window.shape[1] - FROZEN_SAMPLES, 0), window.shape[1]):
            for pmu in range(window.shape[2]):
                value = window[channel, k, pmu]  # NaN fails both comparisons
                highest[channel, pmu] = value if value > highest[channel, pmu] else highest[channel, pmu]
                lowest[channel, pmu] = value if value < lowest[channel, pmu] else lowest[channel, pmu]
    return (highest[VOLTAGE] == lowest[VOLTAGE]) & (highest[ANGLE] == lowest[ANGLE]) & (lowest[VOLTAGE] > LIVE_PU)


def mend(window: Floats) -> Floats:
    """Fill gaps, and unwrap angles from 0 at the first sample, in place. Gives each PMU's weight.

    A PMU that is frozen, implausible or silent for too long becomes 0 and weighs 0.
    """
    usable = _mend(window, implausible(window[VOLTAGE, 0]) | frozen(window))
    _drop_stuck_frequencies(window, usable)
    return usable


@cached_njit(nogil=True)
def _drop_stuck_frequencies(window: Floats, usable: Floats) -> None:
    """An angle cannot bend while the frequency holds still."""
    last = window.shape[1] - 1
    for p in np.flatnonzero(window[FREQUENCY, last] == window[FREQUENCY, 0]):
        if usable[p] and (window[FREQUENCY, :, p] == window[FREQUENCY, 0, p]).all():
            angle = window[ANGLE, :, p]
            if np.abs(angle - angle[last] * np.arange(last + 1) / last).max() > STUCK_DEG:
                usable[p], window[:, :, p] = 0, 0


@cached_njit(nogil=True)
def _mend(window: Floats, faulty: Flags) -> Floats:
    _, samples, pmus = window.shape
    check = np.zeros(pmus, np.float32)
    for channel in range(3):
        for k in range(samples):
            for p in range(pmus):
                check[p] += window[channel, k, p]
    usable = (~faulty).astype(np.float32)
    for p in range(pmus):
        if usable[p] and np.isfinite(check[p]):
            continue
        for channel in range(3):
            if usable[p] and not _fill_gaps(window[channel, :, p], channel == ANGLE):
                usable[p] = 0
        if not usable[p]:
            window[:, :, p] = 0
    angle = window[ANGLE]
    previous = angle[0].copy()
    angle[0] = 0
    for k in range(1, samples):
        for p in range(pmus):
            step = compiled_wrap(angle[k, p] - previous[p])
            previous[p] = angle[k, p]
            angle[k, p] = angle[k - 1, p] + step
    return usable


@cached_njit()
def _fill_gaps(values: Floats, is_angle: bool) -> bool:
    """Interpolate in place, and hold the last value to the end. False if the first sample or too many are lost."""
    if not np.isfinite(values[0]):
        return False
    last = 0
    for k in range(1, len(values)):
        if np.isfinite(values[k]):
            change = values[k] - values[last]
            slope = (compiled_wrap(change) if is_angle else change) / (k - last)
            for between in range(last + 1, k):
                values[between] = values[last] + slope * (between - last)
            last = k
        elif k - last > LONGEST_GAP:
            return False
        else:
            values[k] = values[last]
    return True
