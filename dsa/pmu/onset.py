"""Finding where an event begins in PMU frames, and cutting the window that a model reads.

Frames are float32 [frame, channel, PMU], evenly spaced, with NaN for anything unmeasured. Live streams, recordings and
simulated defects all come through here, so a calibration holds for the alignment that a stream gets.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from dsa.arrays import Floats, wrapped_deg
from dsa.jit import cached_njit
from dsa.pmu.window import ANGLE, FREQUENCY, LIVE_PU, SAMPLES, VOLTAGE, compiled_wrap, seconds_in
from dsa.sim.results import PMU_RATE_HZ

LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 25, 240
LOOKBACK_S = 0.1  # a filtered step is slow, so a frame is compared with one this much older too
SMALLEST_STEP = np.array([[0.02], [2.0]], np.float32)  # pu and degrees: smaller changes are ambient
NOISE_MARGIN = 10  # times a frame's noise, which is seven times that of a difference between two frames
FEWEST_QUIET_FRAMES = 8
STEADY_S = 0.25  # the state before an event is a mean over this long, which thins its noise
LATE_SAMPLES = 120  # are recorded past a model's last look, for events that set the trigger off late


def step_limits(noise: Floats) -> Floats:
    """[2, PMU]: the changes of voltage and angle that make an event, given their noise as standard deviations."""
    return np.fmax(SMALLEST_STEP, NOISE_MARGIN * noise).astype(np.float32)


def frame_noise(frames: Floats) -> Floats:
    """[2, PMU], from second differences, whose median ignores swings and switching. NaN where it cannot be told."""
    bends = np.sort(abs(wrapped_deg(np.diff(frames[:, :FREQUENCY], 2, axis=0))), axis=0)  # NaN goes last
    if not len(bends):
        return np.full((2, frames.shape[2]), np.nan)
    middle = np.isfinite(bends).sum(axis=0, keepdims=True) // 2
    own = np.take_along_axis(bends, middle, axis=0)[0] / (0.6745 * math.sqrt(6))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a stream with no good data
        return np.fmax(own, np.nanmedian(own, axis=1, keepdims=True))  # one PMU's estimate may be low by chance


def recorded_noise(frames: Floats, rate_hz: float) -> Floats:
    """`frame_noise` of a whole recording: of its part before the event, if that is long enough to tell."""
    overall = np.nan_to_num(frame_noise(frames))
    onset = find_onset(frames, rate_hz, step_limits(overall)) or len(frames)
    before = frame_noise(frames[:onset])
    return np.where(np.isnan(before) | (onset < FEWEST_QUIET_FRAMES), overall, before)


def lookback(rate_hz: float) -> int:
    return math.ceil(LOOKBACK_S * rate_hz)


def window_frames(rate_hz: float, samples: int = SAMPLES) -> int:
    """How many frames a window takes, from the first disturbed one."""
    return math.ceil(seconds_in(samples) * rate_hz - 1e-6)


def latest_trigger(looks: Sequence[int]) -> int:
    """Samples into an event, up to which a model of these looks has surely learnt from late triggers."""
    return min(looks[-1] - looks[0], LATE_SAMPLES) + 1


def find_onset(frames: Floats, rate_hz: float, limits: Floats, start: int = 1) -> int | None:
    """The first disturbed frame from `start` on."""
    onset = _first_disturbed(frames, start, lookback(rate_hz), limits)
    return None if onset < 0 else onset


def was_moving(frames: Floats, rate_hz: float, limits: Floats) -> bool:
    """Whether the last frame is a whole step away from any before it, however slowly it got there."""
    return any(_differs(frames[-1], earlier, limits) for earlier in frames[:: -lookback(rate_hz)])


def cut_window(frames: Floats, rate_hz: float, onset: int, samples: int = SAMPLES) -> Floats:
    """[channel, sample, PMU] at PMU_RATE_HZ, from the state before `onset`, with NaN for what the frames lack.

    Angles are unwrapped. Frequency counts from its first value, so PMUs may send it in full or as a deviation.
    """
    window = np.empty((3, samples, frames.shape[2]), np.float32)
    before = _steady_state(frames[max(onset - math.ceil(STEADY_S * rate_hz), 0) : onset], lookback(rate_hz))
    _resample(frames, onset - 1, rate_hz / PMU_RATE_HZ, before, window)
    return window


@cached_njit(nogil=True)
def _first_disturbed(frames: Floats, start: int, lookback: int, limits: Floats) -> int:
    for k in range(start, len(frames)):
        for lag in (1, 2, lookback):  # any one of them may be lost
            if _differs(frames[k], frames[max(k - lag, 0)], limits):
                return k
    return -1


@cached_njit(error_model="numpy")
def _differs(now: Floats, before: Floats, limits: Floats) -> bool:
    """Off the nominal frequency all angles turn together, so their common move does not count."""
    moves = now[ANGLE] - before[ANGLE]
    total, count = 0.0, 0
    for p in range(len(moves)):
        if abs(now[VOLTAGE, p] - before[VOLTAGE, p]) > limits[VOLTAGE, p]:
            return True
        moves[p] = compiled_wrap(moves[p]) if now[VOLTAGE, p] > LIVE_PU else np.nan
        if np.isfinite(moves[p]):
            total, count = total + moves[p], count + 1
    return (np.abs(moves - np.float32(total / count)) > limits[ANGLE]).any()


@cached_njit(nogil=True, error_model="numpy")
def _steady_state(frames: Floats, lookback: int) -> Floats:
    """[channel, PMU] at the last of these frames. Off the nominal frequency, earlier angles are turned up to it."""
    pmus = frames.shape[2]
    latest, total, count = np.full((3, pmus), np.nan, np.float32), np.zeros((3, pmus)), np.zeros((3, pmus))
    for age in range(len(frames)):
        frame, turn, pairs = frames[len(frames) - 1 - age], 0.0, 0
        for p in range(pmus):
            move = compiled_wrap(frame[ANGLE, p] - latest[ANGLE, p])
            if np.isfinite(move):
                turn, pairs = turn + move, pairs + 1
        for channel in range(3):
            for p in range(pmus):
                value = frame[channel, p] - (turn / pairs if channel == ANGLE and pairs else 0)
                if age < lookback and np.isnan(latest[channel, p]):  # one that is silent for longer has no state
                    latest[channel, p] = value
                change = value - latest[channel, p]
                whole_turns = change - compiled_wrap(change)
                if np.isfinite(change):
                    total[channel, p] += change - whole_turns * (channel == ANGLE)
                    count[channel, p] += 1
    return (latest + total / count).astype(np.float32)


@cached_njit(nogil=True, error_model="numpy")
def _resample(frames: Floats, first: int, stride: float, start: Floats, window: Floats) -> None:
    _, samples, pmus = window.shape
    latest = start[ANGLE].copy()
    for sample in range(samples):
        k = int(sample * stride + 1e-6)
        share = np.float32(sample * stride - k)
        after = k + (share > 1e-5)
        if first + after >= len(frames):
            window[:, sample] = np.nan
            continue
        early, late = frames[first + k] if k else start, frames[first + after] if after else start
        # One short loop for each channel, which the compiler can vectorise.
        for p in range(pmus):
            window[VOLTAGE, sample, p] = early[VOLTAGE, p] + share * (late[VOLTAGE, p] - early[VOLTAGE, p])
        for p in range(pmus):
            hertz = early[FREQUENCY, p] - start[FREQUENCY, p]
            window[FREQUENCY, sample, p] = hertz + share * (late[FREQUENCY, p] - early[FREQUENCY, p])
        for p in range(pmus):
            angle = early[ANGLE, p] + share * np.float32(compiled_wrap(late[ANGLE, p] - early[ANGLE, p]))
            step = angle - latest[p]
            window[ANGLE, sample, p] = angle = angle - np.float32(step - compiled_wrap(step))  # less its whole turns
            latest[p] = latest[p] if np.isnan(angle) else angle
