"""What rules "stable" out, whatever a network says: data worse than the calibration had, and events beyond it."""

import math

import numpy as np

from dsa.arrays import Texts
from dsa.learn.core.coverage import Coverage
from dsa.learn.trust.verdicts import Doubt
from dsa.pmu.checks import Checks, Quality
from dsa.pmu.defects import Defects
from dsa.sim.results import PMU_RATE_HZ

# Room for the error of our own estimates, and for defects too slight to move a verdict.
SPARE_TVE, SPARE_TVE_FACTOR, SPARE_LOST = 0.2, 1.3, 10.0  # percent, a factor, percent
MISFIT_SHARE = 0.003  # of the calibration cases' own kind, which outages have twisted as far as a wrong channel would


def misfit_limit_deg(checks: Checks | None) -> float | None:
    """From calibration cases. None for a model that does not know how its grid's angles lie."""
    if checks is None or not checks.misfit_deg.any():
        return None
    return float(np.quantile(checks.misfit_deg[:, 0], 1 - MISFIT_SHARE, method="higher"))


def doubts(covered: Coverage, allowed: Defects, checks: Checks) -> Texts:
    """[case, look], and empty where there is none. The later of several is the graver."""
    found = np.full(checks.usable.shape, "", object)
    if covered.only_faults:
        found[checks.fault_cleared == 0] = Doubt.NO_FAULT.value
    found[checks.fault_on > 0] = Doubt.FAULT_ON.value
    found[np.logical_or.accumulate(checks.second_event, axis=1)] = Doubt.SECOND_EVENT.value
    measured = np.stack([checks.usable, checks.pmus, checks.rate_hz, checks.tve, checks.lost, checks.gap], axis=2)
    distinct, which = np.unique(measured.reshape(found.size, -1), axis=0, return_inverse=True)
    texts = [shortfall(covered, allowed, int(row[0]), Quality(*row[2:]), int(row[1])) for row in distinct.tolist()]
    lacks = np.array([text and f"{Doubt.NO_DATA}: {text}" for text in texts], object)[which].reshape(found.shape)
    return np.where(lacks == "", found, lacks)


def shortfall(covered: Coverage, allowed: Defects, usable: int, quality: Quality, pmus: int | None = None) -> str:
    """How measurements fall short of those that the model's bound holds for; empty if they do not."""
    total = len(covered.pmu_buses) or pmus or usable
    # Lost frames take some PMUs out of the calibration's windows too.
    fewest = total - math.ceil(total * (allowed.missing_pmus + 3 * allowed.dropped_frames) / 100 - 1e-9)
    if quality.gap:
        return "the event may have begun during a gap in the data"
    if quality.lost > 2 * allowed.dropped_frames + SPARE_LOST:
        return f"{quality.lost:.0f}% of frames were lost, and the model is calibrated for {allowed.dropped_frames:g}%"
    if pmus not in (None, total):
        return f"the window has {pmus} PMUs, and the model reads {total}"
    if usable < fewest:
        return f"{usable} of {total} PMUs are usable, and the model is calibrated for {fewest}"
    if quality.rate_hz < min(allowed.frame_rate, PMU_RATE_HZ) * 0.99:
        return f"{quality.rate_hz:g} frames a second, and the model is calibrated for {allowed.frame_rate}"
    if quality.tve > SPARE_TVE_FACTOR * allowed.tve + SPARE_TVE:
        return f"noise of {quality.tve:.1f}% TVE, and the model is calibrated for {allowed.tve:g}%"
    return ""
