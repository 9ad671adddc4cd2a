"""Finding a fault's traces in a PMU window: when it was cleared, and what the most disturbed PMUs saw.

Simulated, recorded and live windows all come through here. Anything unmeasured is NaN. Angles may be wrapped and the
grid may run off its nominal frequency: only changes relative to the quieter half of the PMUs are kept.
"""

from typing import NamedTuple

import numpy as np

from dsa.arrays import Flags, Floats, Ints, wrapped_deg
from dsa.errors import InputError
from dsa.jit import cached_njit
from dsa.sim.results import PMU_RATE_HZ

WINDOW_S = 0.5
SAMPLES = round(WINDOW_S * PMU_RATE_HZ) + 1  # sample 0 is from before the fault
VOLTAGE, ANGLE, FREQUENCY = range(3)

# A PMU is left out if it misses more samples in a row than this, which is one lost frame at 30 frames a second.
LONGEST_GAP = 7
# The clearing instant is sought once converters have reacted to the fault, and while enough samples are left.
EARLIEST_CLEARING = 4
SAMPLES_AFTER_CLEARING = 4
# A rise in voltage counts as a fault's clearing if it is at least this share of the steepest fall.
CLEARING_RISE = 0.03
# In ranking PMUs, a voltage that has not recovered by 1 pu weighs as much as this swing of angle.
DEGREES_PER_PU = 150.0

compiled_wrap = cached_njit(inline="always", error_model="numpy")(wrapped_deg)


class Dips(NamedTuple):
    """How far the voltages fell while the fault was on."""

    pu: Floats  # [case, PMU]: NaN where a PMU is not usable
    seconds: Floats  # the whole window's, where no clearing can be told from the fault's start

    @property
    def deepest_pu(self) -> Floats:
        return np.fmax.reduce(self.pu, axis=1)

    def of_cases(self, rows: Ints | Flags | slice) -> "Dips":
        return Dips(self.pu[rows], self.seconds[rows])


class Disturbances(NamedTuple):
    """One entry per window. PMUs come most disturbed first, and repeat where a window has too few."""

    pmus: Ints  # [case, rank]: positions in the window; -1 if fewer than two PMUs are usable
    usable: Ints  # how many PMUs have enough samples
    cleared: Ints  # the first sample after the fault; 1 if no clearing is seen
    series: Floats  # [case, rank, channel, sample]: pu, then degrees and hertz from the quiet PMUs
    dips: Dips


def find_disturbances(windows: Floats, ranks: int) -> Disturbances:
    """`windows` is [case, channel, sample, PMU] at PMU_RATE_HZ. Samples after WINDOW_S are ignored."""
    if windows.shape[2] < SAMPLES:
        raise InputError(f"a window has {windows.shape[2]} samples, but a model needs {SAMPLES} ({WINDOW_S} s)")
    count = len(windows)
    found = Disturbances(
        np.full((count, ranks), -1),
        np.zeros(count, np.int64),
        np.ones(count, np.int64),
        np.full((count, ranks, 3, SAMPLES), np.nan, np.float32),
        Dips(np.full((count, windows.shape[3]), np.nan, np.float32), np.full(count, WINDOW_S, np.float32)),
    )
    for case in range(count):
        window = np.array(windows[case, :, :SAMPLES], np.float32, order="C")
        usable = _mend(window)
        found.usable[case] = usable.sum()
        if found.usable[case] >= 2:
            cleared = found.cleared[case] = _isolate(window, usable, found.pmus[case], found.series[case])
            _dips(window[VOLTAGE], usable, cleared, found.dips.pu[case])
            if cleared > EARLIEST_CLEARING + 1:
                found.dips.seconds[case] = cleared / PMU_RATE_HZ
    return found


@cached_njit(nogil=True)
def _mend(window: Floats) -> Floats:
    """Fill gaps, and unwrap angles from 0 at the first sample, in place. Unusable PMUs become 0 and weigh 0."""
    _, samples, pmus = window.shape
    check = np.zeros(pmus, np.float32)
    for channel in range(3):
        for k in range(samples):
            for p in range(pmus):
                check[p] += window[channel, k, p]
    usable = np.ones(pmus, np.float32)
    for p in range(pmus):
        if np.isfinite(check[p]):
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


@cached_njit(fastmath=True)
def _clearing_sample(voltage: Floats) -> int:
    """Where the voltages rise most. Only rises are summed: a machine that is far ahead pulls some down instead."""
    samples, pmus = voltage.shape
    cleared, steepest_rise, least_rise, steepest_fall = 1, 0.0, 1e9, 0.0
    for k in range(1, samples - SAMPLES_AFTER_CLEARING):
        rise, fall = 0.0, 0.0
        for p in range(pmus):
            step = voltage[k, p] - voltage[k - 1, p]
            rise += max(step, 0)
            fall -= step
        steepest_fall = max(steepest_fall, fall)
        if k >= EARLIEST_CLEARING:
            least_rise = min(least_rise, rise)  # which is what noise gives
            if rise > steepest_rise:
                cleared, steepest_rise = k, rise
    return cleared if steepest_rise - least_rise >= CLEARING_RISE * steepest_fall else 1


@cached_njit(fastmath=True)
def _mean_change(window: Floats, weights: Floats, mean: Floats) -> None:
    total = weights.sum()
    for channel in range(3):
        for k in range(window.shape[1]):
            change = np.float32(0)
            for p in range(len(weights)):
                change += weights[p] * (window[channel, k, p] - window[channel, 0, p])
            mean[channel, k] = change / total


@cached_njit(fastmath=True)
def _disturbance(window: Floats, usable: Floats, quiet: Floats, cleared: int) -> Floats:
    """How far each PMU strays after clearing. Unusable ones get -1."""
    score = np.zeros(len(usable), np.float32)
    for k in range(cleared, window.shape[1]):
        for p in range(len(usable)):
            swing = abs(window[ANGLE, k, p] - quiet[ANGLE, k])
            score[p] += swing + DEGREES_PER_PU * abs(window[VOLTAGE, k, p] - window[VOLTAGE, 0, p])
    for p in range(len(usable)):
        if not usable[p]:
            score[p] = -1
    return score


@cached_njit()
def _dips(voltage: Floats, usable: Floats, cleared: int, dips: Floats) -> None:
    """The samples at either edge of the fault are skipped, since a PMU's filter blurs them."""
    during = voltage[2 : max(cleared - 1, 3)]
    dips[:] = np.where(usable > 0, voltage[0] - during.sum(axis=0) / len(during), np.nan)


@cached_njit()
def _isolate(window: Floats, usable: Floats, pmus: Ints, series: Floats) -> int:
    """Fill in one window's entries of `Disturbances`, and return its clearing sample."""
    cleared = _clearing_sample(window[VOLTAGE])
    quiet = np.empty((3, SAMPLES), np.float32)
    _mean_change(window, usable, quiet)
    count = np.count_nonzero(usable)
    score = _disturbance(window, usable, quiet, cleared)
    quieter = len(score) - 1 - count // 2
    _mean_change(window, usable * (score <= np.partition(score, quieter)[quieter]), quiet)
    score = _disturbance(window, usable, quiet, cleared)
    for rank in range(len(pmus)):
        pmu = pmus[rank] = score.argmax() if rank < count else pmus[rank - count]
        score[pmu] = -1
        for k in range(SAMPLES):
            series[rank, VOLTAGE, k] = window[VOLTAGE, k, pmu]
            series[rank, ANGLE, k] = window[ANGLE, k, pmu] - quiet[ANGLE, k]
            series[rank, FREQUENCY, k] = window[FREQUENCY, k, pmu] - window[FREQUENCY, 0, pmu] - quiet[FREQUENCY, k]
    return cleared
