"""Finding a fault's traces in a PMU window: when it was cleared, and what the most disturbed PMUs saw.

Simulated, recorded and live windows all come through here. Anything unmeasured is NaN. Angles may be wrapped and the
grid may run off its nominal frequency: only changes relative to the quieter half of the PMUs are kept.
"""

from typing import NamedTuple

import numpy as np

from dsa.arrays import Flags, Floats, Ints
from dsa.errors import InputError
from dsa.jit import cached_njit
from dsa.pmu.survey import SURVEYED, survey
from dsa.pmu.window import ANGLE, FREQUENCY, SAMPLES, VOLTAGE, WINDOW_S, mend, seconds_in
from dsa.sim.results import PMU_RATE_HZ

# The clearing instant is sought once converters have reacted to the fault, and while enough samples are left.
EARLIEST_CLEARING = 4
SAMPLES_AFTER_CLEARING = 4
# A rise in voltage counts as a fault's clearing if it is at least this share of the steepest fall.
CLEARING_RISE = 0.03
# In ranking PMUs, a voltage that has not recovered by 1 pu weighs as much as this swing of angle.
DEGREES_PER_PU = 150.0
# The deepest dip must lift by this share of itself. Noise alone can pass for a clearing.
LEAST_RECOVERY = 0.25
LEAST_DIP_PU, FAULT_DIP_PU = 0.015, 0.2  # that can be a fault's, and that is taken for one while it lasts
EDGE = 5  # samples that a filtered step takes
DEAD_PU = 0.05  # a bus that is switched out stays below this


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
    fault_cleared: Flags  # a fault was seen, and so was its end
    fault_on: Flags  # a deep dip has not lifted
    survey: Floats  # [case, Surveyed, PMU]: of every PMU, in its own place
    common_hz: Floats  # how far the quiet PMUs' frequency has moved by the end


def find_disturbances(windows: Floats, ranks: int, samples: int = SAMPLES) -> Disturbances:
    """From the first `samples` of [case, channel, sample, PMU]. PMUs are ranked by their latest half second."""
    if windows.shape[2] < samples:
        needed_s = seconds_in(samples)
        raise InputError(f"a window has {windows.shape[2]} samples, but this model needs {samples} ({needed_s:.2g} s)")
    count, pmus = len(windows), windows.shape[3]
    found = Disturbances(
        pmus=np.full((count, ranks), -1),
        usable=np.zeros(count, np.int64),
        cleared=np.ones(count, np.int64),
        series=np.full((count, ranks, 3, samples), np.nan, np.float32),
        dips=Dips(np.full((count, pmus), np.nan, np.float32), np.full(count, WINDOW_S, np.float32)),
        fault_cleared=np.zeros(count, bool),
        fault_on=np.zeros(count, bool),
        survey=np.full((count, SURVEYED, pmus), np.nan, np.float32),
        common_hz=np.full(count, np.nan, np.float32),
    )
    quiet = np.empty((3, samples), np.float32)
    for case in range(count):
        window = np.array(windows[case, :, :samples], np.float32, order="C")
        before_deg = window[ANGLE, 0].copy()
        usable = mend(window)
        found.usable[case] = np.count_nonzero(usable)
        if found.usable[case] < 2:
            continue
        cleared = found.cleared[case] = _isolate(window, usable, quiet, found.pmus[case], found.series[case])
        _dips(window[VOLTAGE], usable, cleared, found.dips.pu[case])
        if cleared > EARLIEST_CLEARING + 1:
            found.dips.seconds[case] = cleared / PMU_RATE_HZ
        found.fault_cleared[case], found.fault_on[case] = _fault_state(window[VOLTAGE], found.dips.pu[case], cleared)
        found.common_hz[case] = survey(window, before_deg, usable, quiet, cleared, found.survey[case])
    return found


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
def _disturbance(window: Floats, usable: Floats, quiet: Floats, since: int) -> Floats:
    """How far each PMU strays from that sample on. Unusable ones get -1."""
    score = np.zeros(len(usable), np.float32)
    for k in range(since, window.shape[1]):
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
def _fault_state(voltage: Floats, dips: Floats, cleared: int) -> tuple[bool, bool]:
    """Whether a fault has been cleared, and whether one is on, as told by the live bus that dipped most."""
    alive = np.flatnonzero(voltage[-1] > DEAD_PU)
    if not len(alive):
        return False, True
    deepest = alive[dips[alive].argmax()]
    volts, dip_pu = voltage[:, deepest], dips[deepest]
    lifted = volts[cleared:].max() - (volts[0] - dip_pu) >= LEAST_RECOVERY * dip_pu
    volts = voltage[:, alive[(voltage[0] - voltage[-1])[alive].argmax()]]
    lasts = volts[0] - volts[-1] > max(FAULT_DIP_PU, (1 - LEAST_RECOVERY) * (volts[0] - volts[:SAMPLES].min()))
    ended = cleared > 1 and lifted
    return (ended and dip_pu >= LEAST_DIP_PU) or _swell_ended(voltage[:SAMPLES]), lasts and not ended


@cached_njit()
def _swell_ended(voltage: Floats) -> bool:
    """A fault behind a series capacitor raises the voltages, until it is cleared. Other swells fade slowly."""
    volts = voltage[:, (voltage[EDGE] - voltage[0]).argmax()]
    swell_pu, fall_pu = volts[EDGE] - volts[0], (volts[EDGE:-EDGE] - volts[2 * EDGE :]).max()
    return swell_pu >= LEAST_DIP_PU and fall_pu >= swell_pu / 2


@cached_njit()
def _isolate(window: Floats, usable: Floats, quiet: Floats, pmus: Ints, series: Floats) -> int:
    """Fill in the `quiet` PMUs' mean changes and one window's ranks of `Disturbances`. Gives its clearing sample."""
    samples = window.shape[1]
    cleared = _clearing_sample(window[VOLTAGE, :SAMPLES])
    since = max(cleared, samples - SAMPLES)
    _mean_change(window, usable, quiet)
    count = np.count_nonzero(usable)
    score = _disturbance(window, usable, quiet, since)
    quieter = len(score) - 1 - count // 2
    _mean_change(window, usable * (score <= np.partition(score, quieter)[quieter]), quiet)
    score = _disturbance(window, usable, quiet, since)
    for rank in range(len(pmus)):
        pmu = pmus[rank] = score.argmax() if rank < count else pmus[rank - count]
        score[pmu] = -1
        for k in range(samples):
            series[rank, VOLTAGE, k] = window[VOLTAGE, k, pmu]
            series[rank, ANGLE, k] = window[ANGLE, k, pmu] - quiet[ANGLE, k]
            series[rank, FREQUENCY, k] = window[FREQUENCY, k, pmu] - window[FREQUENCY, 0, pmu] - quiet[FREQUENCY, k]
    return cleared
