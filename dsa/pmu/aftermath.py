"""Following an event frame by frame, for what no network has learnt: a second event, and all that comes late."""

import math
from typing import NamedTuple

import numpy as np

from dsa.arrays import Floats, Ints, wrapped_deg
from dsa.jit import cached_njit
from dsa.pmu.onset import window_frames
from dsa.pmu.window import ANGLE, LIVE_PU, SAMPLES, VOLTAGE, WINDOW_S, compiled_wrap

SECOND_EVENT = "a second event"
FIRST_EDGE_S = 0.2  # a filtered fault may take this long to show in full
STEP_S = 1 / 30  # a step is told from a swing by the bend over two such spans
FALL_PU, LATE_FALL_PU, LATE_BEND_DEG = 0.15, 0.05, 8.0  # swings of stable cases bend half as much at most
WIDE_SWING_DEG = 180.0
ISLAND_DEG = 120.0
WIDER_DEG = 10.0  # than in its first 2 s, which about one stable case in a hundred swings later
SLIP_PU = 0.15  # a slip pulls a voltage down at each turn, and an island that turns away does not
DEEP_SWING_PU = 0.3  # a unit that slips poles behind its terminal shows in the voltage, and little in the angle


class Sign(NamedTuple):
    """A cause for doubt, or worse."""

    reason: str
    pmus: Ints = np.empty(0, int)  # where it shows, worst first
    slipped: bool = False


class Aftermath:
    def __init__(self, rate_hz: float, before: Floats, angle_limit_deg: float, judged: int = SAMPLES) -> None:
        """`before` is [channel, PMU], from before the event. Swings in the first `judged` samples are a network's."""
        self._rate_hz, self._angle_limit_deg = float(rate_hz), angle_limit_deg
        self._judged = window_frames(rate_hz, judged)
        self._before_pu = before[VOLTAGE]
        self._angle = before[ANGLE].copy()  # each PMU's latest, carried along with the others while it is silent
        self._swing_deg = np.zeros_like(self._angle)
        self._saw_a_swing = judged > SAMPLES  # the network's looks last through the first one
        self._seen_deg: list[Floats] = []  # the swings during those looks
        self._widest_deg = math.inf  # of those, between PMUs that were not cut off
        self._cut_off = np.zeros(len(self._angle), bool)
        self._dip_pu = np.zeros_like(self._angle)  # the deepest within any later window

    def follow(self, frames: Floats, age: int, limits: Floats) -> Sign | None:
        """What the newest of `frames` gives cause for, `age` frames after the onset. `limits` are the trigger's."""
        swing = self._swings(frames[-1])
        window = window_frames(self._rate_hz)
        late = age >= self._judged + 2 * _span(self._rate_hz)
        if self._saw_a_swing and not late:  # a network that saw a PMU turn away, and raised no alarm, saw an island
            self._cut_off = abs(swing) >= ISLAND_DEG
            self._seen_deg.append(swing.copy())
        elif self._seen_deg:
            self._widest_deg = np.fmax.reduce(_spread(np.where(self._cut_off, np.nan, self._seen_deg)))
            self._seen_deg = []
        if late:
            highest = np.fmax.reduce(frames[-min(window, age - self._judged) :, VOLTAGE])
            self._dip_pu = np.fmax(self._dip_pu, np.minimum(highest, self._before_pu) - frames[-1, VOLTAGE])
            if _spread(swing) >= self._angle_limit_deg and self._dip_pu.max() > SLIP_PU:
                return Sign("a pole slip is measured", _worst(abs(swing)), slipped=True)
        if second_event(frames, self._rate_hz, len(frames) - 1 - age, len(frames) - 1, self._before_pu, limits):
            return Sign(SECOND_EVENT)
        swing[self._cut_off] = np.nan
        if late and _spread(swing) >= WIDE_SWING_DEG:
            return Sign(f"angles are {WIDE_SWING_DEG:g}° apart: a wide swing, or an island", _worst(abs(swing)))
        if self._dip_pu.max() > DEEP_SWING_PU:
            return Sign("a deep voltage swing", _worst(self._dip_pu))
        if _spread(swing) > self._widest_deg + WIDER_DEG:
            return Sign("the angles are farther apart than the model saw them", _worst(abs(swing)))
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


@cached_njit(nogil=True)
def second_event(frames: Floats, rate_hz: float, onset: int, start: int, before_pu: Floats, limits: Floats) -> bool:
    """Whether a voltage falls suddenly, or an angle jumps, in any frame from `start` on."""
    span = _span(rate_hz)
    for k in range(max(start, onset + math.ceil(FIRST_EDGE_S * rate_hz)), len(frames)):
        late = k - onset >= math.ceil(WINDOW_S * rate_hz - 1e-6) + 2 * span
        first, second, third, steps = frames[k - 2 * span], frames[k - span], frames[k], False
        for p, most_pu in enumerate(before_pu):  # an overvoltage may end abruptly
            old = np.minimum(first[VOLTAGE, p], most_pu)
            middle, new = np.minimum(second[VOLTAGE, p], most_pu), np.minimum(third[VOLTAGE, p], most_pu)
            fall = middle - new - np.fmax(old - middle, 0)
            steps |= fall > (LATE_FALL_PU if late else FALL_PU) + limits[VOLTAGE, p]
            bend = abs(compiled_wrap(first[ANGLE, p] - 2 * second[ANGLE, p] + third[ANGLE, p]))
            steps |= late & (bend > LATE_BEND_DEG + limits[ANGLE, p]) & (old > LIVE_PU) & (new > LIVE_PU)
        if steps:
            return True
    return False


@cached_njit()
def _span(rate_hz: float) -> int:
    return math.ceil(STEP_S * rate_hz - 1e-6)


def _spread(swing_deg: Floats) -> Floats:
    return np.fmax.reduce(swing_deg, axis=-1) - np.fmin.reduce(swing_deg, axis=-1)


def _worst(size: Floats) -> Ints:
    order = np.argsort(-np.nan_to_num(size))
    return order[size[order] > size[order[0]] / 2]
