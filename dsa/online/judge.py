"""The verdict on the frames of one event so far."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dsa.arrays import Floats, Ints
from dsa.errors import InputError
from dsa.jit import cached_njit
from dsa.learn.core.networks import AT_RISK
from dsa.learn.model import Model
from dsa.learn.tasks import POST_FAULT
from dsa.learn.trust.verdicts import Verdict
from dsa.pmu.checks import Quality
from dsa.pmu.disturbance import find_disturbances
from dsa.pmu.onset import cut_window, lookback, window_frames
from dsa.pmu.window import VOLTAGE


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


def judge_window(model: Model, frames: Floats, rate_hz: float, onset: int, tve: float, samples: int) -> Finding:
    """At the look that reads so many `samples`. `frames` also holds half a second before `onset`, and `tve` noise."""
    window, count = cut_window(frames, rate_hz, onset, samples)[None], window_frames(rate_hz, samples)
    gap, lost = _losses(frames[max(onset - window_frames(rate_hz), 0) : onset + count], count)
    seen = model.observe(window, Quality(rate_hz, tve, lost, gap >= lookback(rate_hz)))
    logit, novelty, verdict, reason = (value[0] for value in model.assess(*seen))
    pmus = int(seen.checks.usable[0, -1]) if seen.checks else 0
    at_risk: tuple[str, ...] = ()
    if verdict != Verdict.STABLE and pmus >= 2:
        plants = model.network.at_risk(seen.rows)[0, -1]
        at_risk = generators_of(model, plants.tolist()) if plants.any() else _most_disturbed(model, window)
    return Finding(Verdict(verdict), reason, _number(expit(logit)), _number(novelty), at_risk, pmus)


def _most_disturbed(model: Model, window: Floats) -> tuple[str, ...]:
    return generators_at(model, find_disturbances(window, AT_RISK, window.shape[2]).pmus[0])


def generators_at(model: Model, columns: Ints) -> tuple[str, ...]:
    """Those at the first few of these PMUs."""
    return generators_of(model, (model.card.coverage.pmu_buses[column] for column in columns[:AT_RISK]))


def generators_of(model: Model, buses: Iterable[int]) -> tuple[str, ...]:
    """`BUS:ID` of the units at these buses, or the bus alone where the model knows of none."""
    return tuple(name for bus in dict.fromkeys(buses) for name in model.card.coverage.generators.get(bus, [str(bus)]))


def total_vector_error(noise: Floats) -> float:
    """In percent, of the median PMU of `frame_noise`."""
    volts, degrees = np.median(noise, axis=1)
    return 100 * math.hypot(volts, math.radians(degrees))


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
