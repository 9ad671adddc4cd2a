"""Following an event frame by frame, for what its first window could not show.

The network has learnt from windows that start at a fault, and raises false alarms on later ones. These rules read the
half second that slides along behind the newest frame instead.
"""

import math
from typing import NamedTuple

import numpy as np

from dsa.arrays import Floats, Ints, wrapped_deg
from dsa.pmu.disturbance import ANGLE, VOLTAGE
from dsa.pmu.onset import LIVE_PU, window_frames

SECOND_EVENT = "a second event"
FIRST_EDGE_S = 0.2  # a filtered fault may take this long to show in full
STEP_S = 1 / 30  # a step is told from a swing by the bend over two such spans
FALL_PU, LATE_FALL_PU, LATE_BEND_DEG = 0.15, 0.05, 8.0  # swings of stable cases bend half as much at most
WIDE_SWING_DEG = 180.0
SLIP_PU = 0.15  # a slip pulls a voltage down at each turn, and an island that turns away does not
DEEP_SWING_PU = 0.3  # a unit that slips poles behind its terminal shows in the voltage, and little in the angle


class Sign(NamedTuple):
    """A cause for doubt, or worse."""

    reason: str
    pmus: Ints = np.empty(0, int)  # where it shows, worst first
    slipped: bool = False


class Aftermath:
    def __init__(self, rate_hz: float, before: Floats, angle_limit_deg: float) -> None:
        """`before` is [channel, PMU], from before the event."""
        self._rate_hz, self._angle_limit_deg = rate_hz, angle_limit_deg
        self._span = math.ceil(STEP_S * rate_hz - 1e-6)
        self._before_pu = before[VOLTAGE]
        self._angle = before[ANGLE].copy()  # each PMU's latest, carried along with the others while it is silent
        self._swing_deg = np.zeros_like(self._angle)
        self._dip_pu = np.zeros_like(self._angle)  # the deepest within any later window

    def follow(self, frames: Floats, age: int, limits: Floats) -> Sign | None:
        """What the newest of `frames` gives cause for, `age` frames after the onset. `limits` are the trigger's."""
        swing = self._swings(frames[-1])
        window = window_frames(self._rate_hz)
        late = age >= window + 2 * self._span
        if late:
            highest = np.fmax.reduce(frames[-min(window, age - window) :, VOLTAGE])
            self._dip_pu = np.fmax(self._dip_pu, np.minimum(highest, self._before_pu) - frames[-1, VOLTAGE])
            spread = np.fmax.reduce(swing) - np.fmin.reduce(swing)
            if spread >= self._angle_limit_deg and self._dip_pu.max() > SLIP_PU:
                return Sign("a pole slip is measured", _worst(abs(swing)), slipped=True)
        if age >= FIRST_EDGE_S * self._rate_hz and self._steps(frames, late, limits):
            return Sign(SECOND_EVENT)
        if late and spread >= WIDE_SWING_DEG:
            return Sign(f"angles are {WIDE_SWING_DEG:g}° apart: a wide swing, or an island", _worst(abs(swing)))
        if self._dip_pu.max() > DEEP_SWING_PU:
            return Sign("a deep voltage swing", _worst(self._dip_pu))
        return None

    def _swings(self, frame: Floats) -> Floats:
        """How far each angle has turned from the median's since before the event; NaN where it is not measured now."""
        live = frame[VOLTAGE] > LIVE_PU
        steps = np.where(live, wrapped_deg(frame[ANGLE] - self._angle), np.nan)
        measured = np.sort(steps[np.isfinite(steps)])
        common = measured[len(measured) // 2] if len(measured) else 0
        self._swing_deg += np.nan_to_num(steps - common)
        self._angle = np.where(live, frame[ANGLE], self._angle + common)
        return np.where(live, self._swing_deg, np.nan)

    def _steps(self, frames: Floats, late: bool, limits: Floats) -> bool:
        three = frames[-1 - 2 * self._span :: self._span]
        old, middle, new = np.minimum(three[:, VOLTAGE], self._before_pu)  # an overvoltage may end abruptly
        fall = middle - new - np.fmax(old - middle, 0)
        if (fall > (LATE_FALL_PU if late else FALL_PU) + limits[VOLTAGE]).any():
            return True
        bend = abs(wrapped_deg(three[0, ANGLE] - 2 * three[1, ANGLE] + three[2, ANGLE]))
        return late and bool(((bend > LATE_BEND_DEG + limits[ANGLE]) & (np.minimum(old, new) > LIVE_PU)).any())


def _worst(size: Floats) -> Ints:
    order = np.argsort(-np.nan_to_num(size))
    return order[size[order] > size[order[0]] / 2]
