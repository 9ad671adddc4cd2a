"""Whether a run's outcome is settled. The last two fifths of the time since its last event are held against the two
fifths before them.
"""

import numpy as np

from dsa.arrays import Floats
from dsa.sim.record import (
    ANGLES_DEG,
    LOOK_INTERVAL_S,
    LOWEST_BUS,
    LOWEST_VOLTAGE_PU,
    MEAN_SPEED_PU,
    SPREAD_DEG,
    SWING_SPEED_PU,
    TIME_S,
    WIDEST_SWING_PU,
    compiled,
)
from dsa.sim.settings import LONGEST_RUN_S

SPAN_SHARE = 0.4
LEAST_SPAN_S = 0.75  # of a measure of decay
LEAST_WATCH_S, LONG_WATCH_S = 4.5, 15.0  # after the last event
ROUNDING_S = 1e-6

# Swings have died out below these speeds, which move a rotor by a fraction of a degree.
QUIET_SWING_PU, QUIET_WIDEST_PU = 2e-5, 6e-5
SHRINKING_SWING, SHRINKING_WIDEST = 0.75, 0.8  # of the late span to the earlier one
# A small machine can leave at a few degrees a second, hidden by the swings of the others.
DRIFT_DEG_PER_S, DRIFT_SPAN_S = 3.0, 3.0
CREEP_DEG_PER_S = 1.25  # beyond its range in the earlier span
FREQUENCY_AHEAD_S, SMALL_DEVIATION_PU, FREQUENCY_SLACK_PU = 3.0, 0.1 / 60, 0.01 / 60
RAMP_PU_PER_S = 0.003 / 60
VOLTAGE_SLACK_PU = 0.01
# Wider or more lasting swings can hide a mode that grows. Lower voltages can collapse as exciters reach their limits.
CALM_WIDEST_PU, CALM_DECAY_PER_S, CALM_VOLTAGE_PU = 3e-3, 0.15, 0.86
CALM_DRIFT_DEG_PER_S, SLOWING, LOOKS_IN_A_SECOND = 0.4, 0.8, round(1 / LOOK_INTERVAL_S)


@compiled
def can_stop(steps: Floats, looks: Floats, last_event_s: float, limit_deg: float) -> bool:
    if not _watched_enough(steps, last_event_s):
        return False
    return steps[:, SPREAD_DEG].max() >= limit_deg or is_settled(steps, looks, last_event_s)


@compiled
def is_settled(steps: Floats, looks: Floats, last_event_s: float) -> bool:
    """Everything is coming to rest. A run that was not watched for long must also be calm."""
    end_s = steps[-1, TIME_S]
    if not (_watched_enough(steps, last_event_s) and _is_coming_to_rest(steps, looks, last_event_s)):
        return False
    if end_s + ROUNDING_S >= max(LONGEST_RUN_S, last_event_s + LONG_WATCH_S):
        return True
    earlier, late = spans(steps, last_event_s)
    damped = _rms(earlier, WIDEST_SWING_PU) * np.exp(-CALM_DECAY_PER_S * _span_s(steps, last_event_s))
    return (
        _rms(late, WIDEST_SWING_PU) < max(QUIET_WIDEST_PU, min(CALM_WIDEST_PU, damped))
        and _lowest_voltages_pu(looks)[1] > CALM_VOLTAGE_PU
        and not _any_edges_away(looks)
    )


@compiled
def _is_coming_to_rest(steps: Floats, looks: Floats, last_event_s: float) -> bool:
    earlier, late = spans(steps, last_event_s)
    swing, widest = _rms(late, SWING_SPEED_PU), _rms(late, WIDEST_SWING_PU)
    earlier_pu, late_pu = _lowest_voltages_pu(looks)
    return (
        swing < max(QUIET_SWING_PU, SHRINKING_SWING * _rms(earlier, SWING_SPEED_PU))
        and widest < max(QUIET_WIDEST_PU, SHRINKING_WIDEST * _rms(earlier, WIDEST_SWING_PU))
        and late_pu > earlier_pu - VOLTAGE_SLACK_PU
        and _frequency_has_turned(steps)
        and _creep_deg_per_s(looks, last_event_s) < CREEP_DEG_PER_S
        and np.abs(_trends(looks)[0]).max() < DRIFT_DEG_PER_S
    )


@compiled
def swing_decay_per_s(steps: Floats, last_event_s: float) -> float:
    """Infinite if swings have died out, and NaN if the run was too short to tell."""
    span_s = _span_s(steps, last_event_s)
    if span_s < LEAST_SPAN_S:
        return np.nan
    earlier, late = spans(steps, last_event_s)
    swing = _rms(late, SWING_SPEED_PU)
    return np.inf if swing < QUIET_SWING_PU else np.log(_rms(earlier, SWING_SPEED_PU) / swing) / span_s


@compiled
def spans(table: Floats, last_event_s: float) -> tuple[Floats, Floats]:
    """The rows of the earlier span and of the late one."""
    time_s, span_s = table[:, TIME_S], _span_s(table, last_event_s)
    start, middle = np.searchsorted(time_s, time_s[-1] - 2 * span_s), np.searchsorted(time_s, time_s[-1] - span_s)
    return table[start:middle], table[middle:]


@compiled
def _span_s(table: Floats, last_event_s: float) -> float:
    return SPAN_SHARE * (table[-1, TIME_S] - last_event_s)


@compiled
def _watched_enough(steps: Floats, last_event_s: float) -> bool:
    return steps[-1, TIME_S] + ROUNDING_S >= last_event_s + LEAST_WATCH_S


@compiled
def _rms(steps: Floats, column: int) -> float:
    total = 0.0
    for k in range(1, len(steps)):
        total += steps[k, column] ** 2 * (steps[k, TIME_S] - steps[k - 1, TIME_S])
    return np.sqrt(total / (steps[-1, TIME_S] - steps[0, TIME_S]))


@compiled
def _lowest_voltages_pu(looks: Floats) -> tuple[float, float]:
    """In each half of the time since voltages count as recovered."""
    recovered = looks[looks[:, LOWEST_BUS] >= 0, LOWEST_VOLTAGE_PU]
    half = len(recovered) // 2
    return (recovered[:half].min(), recovered[half:].min()) if half else (np.nan, np.nan)


@compiled
def _frequency_has_turned(steps: Floats) -> bool:
    """It is on no steady ramp away from nominal, and going on as in the last second it would reach no new extreme."""
    now, last, earlier = np.interp(steps[-1, TIME_S] - np.arange(3.0), steps[:, TIME_S], steps[:, MEAN_SPEED_PU])
    away = np.sign(now)
    if away * (now - last) > max(RAMP_PU_PER_S, SLOWING * abs(last - earlier)) and away * (last - earlier) > 0:
        return False
    extreme = max(steps[:, MEAN_SPEED_PU].max(), -steps[:, MEAN_SPEED_PU].min())
    return abs(now + FREQUENCY_AHEAD_S * (now - last)) < max(extreme + FREQUENCY_SLACK_PU, SMALL_DEVIATION_PU)


@compiled
def _creep_deg_per_s(looks: Floats, last_event_s: float) -> float:
    """How far any machine has gone beyond its range in the earlier span."""
    earlier, late = spans(looks, last_event_s)
    beyond_deg = 0.0
    for column in range(ANGLES_DEG, looks.shape[1]):
        was, now = earlier[:, column], late[:, column]
        beyond_deg = max(beyond_deg, now.max() - was.max(), was.min() - now.min())
    return beyond_deg / _span_s(looks, last_event_s)


@compiled
def _any_edges_away(looks: Floats) -> bool:
    """A machine whose trend stands out of its swings, and is not slowing, may be at the foot of an exponential."""
    (slope, scatter_deg), (earlier, _) = _trends(looks), _trends(looks[:-LOOKS_IN_A_SECOND])
    stands_out = np.abs(slope) > np.maximum(CALM_DRIFT_DEG_PER_S, scatter_deg)
    return (stands_out & (slope * slope > SLOWING * earlier * slope)).any()


@compiled
def _trends(looks: Floats) -> tuple[Floats, Floats]:
    """Of each machine's latest angles, the slope of a fitted line and the RMS about it. A Hann window mutes swings."""
    recent = looks[np.searchsorted(looks[:, TIME_S], looks[-1, TIME_S] - DRIFT_SPAN_S) :]
    time_s = recent[:, TIME_S] - recent[-1, TIME_S] - LOOK_INTERVAL_S / 2
    weight = np.sin(np.pi * time_s / (DRIFT_SPAN_S + LOOK_INTERVAL_S)) ** 2
    weight /= weight.sum()
    time_s -= weight @ time_s
    angles, variance = recent[:, ANGLES_DEG:] - recent[-1, ANGLES_DEG:], weight @ time_s**2
    slope = (weight * time_s) @ angles / variance
    return slope, np.sqrt(np.abs(weight @ angles**2 - (weight @ angles) ** 2 - slope**2 * variance))
