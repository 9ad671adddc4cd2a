"""A few figures of every PMU, which together picture the whole grid before an event, at its start, and now."""

import numpy as np

from dsa.arrays import Floats
from dsa.jit import cached_njit
from dsa.pmu.window import ANGLE, FREQUENCY, VOLTAGE
from dsa.sim.results import PMU_RATE_HZ

# Voltages are in pu and angles in degrees. All but the first two are changes, and angles count from the quiet PMUs'.
BEFORE_PU, BEFORE_DEG, START_PU, START_DEG, NOW_PU, NOW_DEG, NOW_HZ, RIPPLE_PU = range(SURVEYED := 8)
START = (3, 9)  # samples, within the shortest fault
# A unit that slips poles ripples the voltages around it, faster than any swing.
RIPPLE_LAG, RIPPLE_SAMPLES = 5, 36


@cached_njit(fastmath=True)
def survey(window: Floats, before_deg: Floats, usable: Floats, quiet: Floats, cleared: int, out: Floats) -> float:
    """Fill `out` [figure, PMU] from a mended window, but for unusable PMUs. Gives the `quiet` PMUs' frequency."""
    end = window.shape[1]
    span = end // 7  # later, means may be longer, and so less noisy
    volts, angles = window[VOLTAGE], window[ANGLE]
    figures = np.zeros_like(out)
    figures[BEFORE_PU], figures[BEFORE_DEG] = volts[0], before_deg
    figures[START_PU] = _mean(volts, *START) - volts[0]
    figures[START_DEG] = _mean(angles, *START) - quiet[ANGLE, START[0] : START[1]].mean()
    figures[NOW_PU] = _mean(volts, end - span, end) - volts[0]
    figures[NOW_DEG] = _mean(angles, end - span, end) - quiet[ANGLE, end - span :].mean()
    earlier_deg = _mean(angles, end - 2 * span, end - span) - quiet[ANGLE, end - 2 * span : end - span].mean()
    figures[NOW_HZ] = (figures[NOW_DEG] - earlier_deg) / 360 * PMU_RATE_HZ / span
    rippled = range(max(cleared + 3 * RIPPLE_LAG, end - RIPPLE_SAMPLES), end)
    for k in rippled:
        for p in range(len(usable)):
            bend = volts[k, p] - 2 * volts[k - RIPPLE_LAG, p] + volts[k - 2 * RIPPLE_LAG, p]
            figures[RIPPLE_PU, p] += abs(bend) / np.float32(len(rippled))
    for p in range(len(usable)):
        if usable[p]:
            out[:, p] = figures[:, p]
    return quiet[FREQUENCY, end - span :].mean()


@cached_njit(fastmath=True)
def _mean(values: Floats, start: int, stop: int) -> Floats:
    total = np.zeros(values.shape[1], np.float32)
    for k in range(start, stop):
        for p in range(len(total)):
            total[p] += values[k, p]
    return total / np.float32(stop - start)
