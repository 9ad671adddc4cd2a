"""The verdict on one measured window. It is "stable" only if the data are as good as the model's calibration had."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dsa.arrays import Floats, Ints
from dsa.errors import InputError
from dsa.jit import cached_njit
from dsa.learn.model import Doubt, Model, Verdict
from dsa.learn.postfault.features import RANKS, describe
from dsa.learn.tasks import POST_FAULT
from dsa.online.channels import frozen, implausible
from dsa.pmu.disturbance import VOLTAGE, Disturbances, find_disturbances
from dsa.pmu.onset import cut_window, lookback, window_frames

AT_RISK = 3  # buses that are named
LEAST_DIP_PU, LEAST_RECOVERY = 0.015, 0.25
# Room for the error of our own estimates, and for defects too slight to move a verdict.
SPARE_TVE, SPARE_TVE_FACTOR, SPARE_LOST = 0.2, 1.3, 10.0  # percent, a factor, percent


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    reason: str = ""
    probability: float | None = None  # the network's, of instability; not itself calibrated
    novelty: float | None = None
    generators_at_risk: tuple[str, ...] = ()
    pmus: int | None = None  # that had enough data


def require_post_fault(model: Model) -> None:
    if model.card.task is not POST_FAULT:
        raise InputError("this is a pre-fault model: it reads snapshots of the power flow, not PMU measurements")
    if not model.card.coverage.pmu_buses:
        raise InputError("this model is of several grids. `dsa transfer` makes one of yours")


def judge_window(model: Model, frames: Floats, rate_hz: float, onset: int, tve: float) -> Finding:
    """`frames` holds the window that follows `onset`, and half a second before it. `tve` is their noise."""
    window = cut_window(frames, rate_hz, onset)
    window[:, :, implausible(window[VOLTAGE, 0]) | frozen(window)] = np.nan
    found = find_disturbances(window[None], RANKS)
    pmus = int(found.usable[0])
    features = describe(found) if model.card.design.kind == "scale-free" else model.features(window[None])  # for speed
    logit, novelty, verdict, reason = (value[0] for value in model.assess(features, found.dips))
    if verdict != Verdict.UNSTABLE and (lack := _shortfall(model, frames, rate_hz, onset, tve, pmus)):
        verdict, reason = Verdict.UNCERTAIN, f"{Doubt.NO_DATA}: {lack}"
    covers_only_faults = model.card.coverage.contingencies == []
    if verdict == Verdict.STABLE and covers_only_faults and not _shows_cleared_fault(window, found):
        verdict, reason = Verdict.UNCERTAIN, "no cleared fault is seen, and the model covers only those"
    at_risk = generators_at(model, found.pmus[0]) if verdict != Verdict.STABLE and pmus >= 2 else ()
    return Finding(Verdict(verdict), reason, _number(expit(logit)), _number(novelty), at_risk, pmus)


def generators_at(model: Model, columns: Ints) -> tuple[str, ...]:
    """`BUS:ID` of the units at these PMUs, or the bus alone where the model knows of none."""
    covered = model.card.coverage
    buses = dict.fromkeys(covered.pmu_buses[column] for column in columns[:AT_RISK])
    return tuple(name for bus in buses for name in covered.generators.get(bus, [str(bus)]))


def total_vector_error(noise: Floats) -> float:
    """In percent, of the median PMU of `frame_noise`."""
    volts, degrees = np.median(noise, axis=1)
    return 100 * math.hypot(volts, math.radians(degrees))


def mismatch(model: Model, rate_hz: float, tve: float, pmus: int) -> str:
    """How measurements fall short of those that the model's bound holds for; empty if they do not."""
    allowed, total = model.card.conditions, len(model.card.coverage.pmu_buses)
    # Lost frames take some PMUs out of the calibration's windows too.
    fewest = total - math.ceil(total * (allowed.missing_pmus + 3 * allowed.dropped_frames) / 100 - 1e-9)
    if pmus < fewest:
        return f"{pmus} of {total} PMUs are usable, and the model is calibrated for {fewest}"
    if rate_hz < min(allowed.frame_rate, 120) * 0.99:
        return f"{rate_hz:g} frames a second, and the model is calibrated for {allowed.frame_rate}"
    if tve > SPARE_TVE_FACTOR * allowed.tve + SPARE_TVE:
        return f"noise of {tve:.1f}% TVE, and the model is calibrated for {allowed.tve:g}%"
    return ""


def _shows_cleared_fault(window: Floats, found: Disturbances) -> bool:
    """The deepest dip must lift again. Noise alone can pass for a clearing."""
    cleared, deepest = found.cleared[0], np.nan_to_num(found.dips.pu[0]).argmax()
    volts, dip_pu = window[VOLTAGE, :, deepest], found.dips.pu[0, deepest]
    rise_pu = np.fmax.reduce(volts[cleared:]) - (volts[0] - dip_pu)
    return bool(cleared > 1 and dip_pu >= LEAST_DIP_PU and rise_pu >= LEAST_RECOVERY * dip_pu)


def _shortfall(model: Model, frames: Floats, rate_hz: float, onset: int, tve: float, pmus: int) -> str:
    count, allowed = window_frames(rate_hz), model.card.conditions.dropped_frames
    gap, lost = _losses(frames[max(onset - count, 0) : onset + count], count)
    if gap >= lookback(rate_hz):
        return "the event may have begun during a gap in the data"
    if lost > 2 * allowed + SPARE_LOST:
        return f"{lost:.0f}% of frames were lost, and the model is calibrated for {allowed:g}%"
    return mismatch(model, rate_hz, tve, pmus)


@cached_njit(nogil=True)
def _losses(frames: Floats, count: int) -> tuple[int, float]:
    """The most empty frames in a row before the last `count`, and the percent of those that reporting PMUs lost."""
    longest = run = 0
    for k in range(len(frames) - count):
        run += 1
        for value in frames[k, VOLTAGE]:
            if np.isfinite(value):
                run = 0
                break
        longest = max(longest, run)
    seen = np.zeros(frames.shape[2], np.int32)
    for k in range(max(len(frames) - count, 0), len(frames)):
        for pmu in range(len(seen)):
            seen[pmu] += np.isfinite(frames[k, VOLTAGE, pmu])
    return longest, 100 * (1 - seen.sum() / (count * max(int(np.count_nonzero(seen)), 1)))


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
