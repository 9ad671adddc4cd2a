"""Judging a run from its record. Both engines record the same series and come here for the figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dsa.arrays import Floats
from dsa.sim.record import (
    FASTEST,
    HIGHEST_BUS,
    HIGHEST_VOLTAGE_PU,
    LOWEST_BUS,
    LOWEST_VOLTAGE_PU,
    MEAN_SPEED_PU,
    SLOWEST,
    SPREAD_DEG,
    TIME_S,
    WIDEST_SWING_PU,
    compiled,
)
from dsa.sim.settling import is_settled, spans, swing_decay_per_s

# Beats between modes lift a window's RMS a little even where every mode is damped.
GROWING_BELOW_PER_S = -0.02
MOST_NAMED = 12


@compiled
def summarise(
    steps: Floats, looks: Floats, last_event_s: float, limit_deg: float, frequency_hz: float, outcome: Any
) -> None:
    """Fills in what the record says of the `outcome`."""
    outcome.run_s = steps[-1, TIME_S]
    outcome.max_angle_deg, outcome.separation_s = _separation(steps, last_event_s, limit_deg)

    farthest = steps[np.argmax(np.abs(steps[:, MEAN_SPEED_PU]))]
    outcome.frequency_deviation_hz = farthest[MEAN_SPEED_PU] * frequency_hz
    outcome.frequency_machine = farthest[FASTEST if farthest[MEAN_SPEED_PU] > 0 else SLOWEST]

    for row in looks:
        if row[LOWEST_BUS] >= 0 and not row[LOWEST_VOLTAGE_PU] >= outcome.recovered_voltage_pu:
            outcome.recovered_voltage_pu, outcome.lowest_voltage_bus = row[LOWEST_VOLTAGE_PU], row[LOWEST_BUS]
        if row[HIGHEST_BUS] >= 0 and not row[HIGHEST_VOLTAGE_PU] <= outcome.highest_voltage_pu:
            outcome.highest_voltage_pu, outcome.highest_voltage_bus = row[HIGHEST_VOLTAGE_PU], row[HIGHEST_BUS]

    if outcome.max_angle_deg < limit_deg:
        late = spans(steps, last_event_s)[1]
        if len(late):
            widest = late[np.argmax(np.abs(late[:, WIDEST_SWING_PU]))]
            outcome.swinging_machine = widest[FASTEST if widest[WIDEST_SWING_PU] > 0 else SLOWEST]
        outcome.swing_decay_per_s = swing_decay_per_s(steps, last_event_s)
        outcome.settled = is_settled(steps, looks, last_event_s)


@compiled
def _separation(steps: Floats, last_event_s: float, limit_deg: float) -> tuple[float, float]:
    """The peak spread, and the time at which it reached the limit."""
    time, spread = steps[:, TIME_S], steps[:, SPREAD_DEG]
    after = min(np.searchsorted(time, last_event_s + 1e-6), len(time) - 1)  # the spread jumps when the grid splits
    peak, separation_s = max(spread.max(), _peak(time[after:], spread[after:])), np.nan
    if peak >= limit_deg:
        over = np.flatnonzero(spread >= limit_deg)
        k = over[0] if len(over) else np.argmax(spread)
        separation_s = time[k]
        if len(over) and k > 0:
            separation_s -= (time[k] - time[k - 1]) * (spread[k] - limit_deg) / (spread[k] - spread[k - 1])
    return peak, separation_s


@compiled
def _peak(time: Floats, value: Floats) -> float:
    """The maximum, taken between samples from a parabola through each local peak."""
    peak = value.max()
    for k in range(1, len(value) - 1):
        before, after = time[k] - time[k - 1], time[k + 1] - time[k]
        if value[k - 1] < value[k] > value[k + 1] and min(before, after) > 0.25 * max(before, after):
            rise, fall = (value[k] - value[k - 1]) / before, (value[k + 1] - value[k]) / after
            curvature = (fall - rise) / (before + after)
            peak = max(peak, value[k] - (rise + curvature * before) ** 2 / (4 * curvature))
    return peak


def broken_away(angles: Floats, names: Sequence[str]) -> list[str]:
    """For each row of an island's last angles, NaN elsewhere: the smaller group beyond the widest gap."""
    order = np.argsort(angles)
    gaps = np.nan_to_num(np.diff(np.take_along_axis(angles, order, 1), append=np.nan))
    groups = []
    for row, behind, count in zip(order, gaps.argmax(axis=1) + 1, (~np.isnan(angles)).sum(axis=1), strict=True):
        group = row[:behind] if 2 * behind < count else row[behind:count][::-1]
        more = [f"and {len(group) - MOST_NAMED} more"] if len(group) > MOST_NAMED else []
        groups.append(" ".join([names[machine] for machine in group[:MOST_NAMED]] + more))
    return groups
