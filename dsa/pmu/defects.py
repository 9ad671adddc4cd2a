"""What real PMUs do to a simulated window: filtering, a lower rate, noise, lost frames and missing stations."""

import math
import zlib
from functools import cache
from typing import Literal

import numpy as np
from pydantic import Field

from dsa.arrays import Floats
from dsa.pmu.disturbance import ANGLE, FREQUENCY, SAMPLES, VOLTAGE
from dsa.pmu.onset import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, cut_window, find_onset, step_limits
from dsa.settings import Settings
from dsa.sim.results import PMU_RATE_HZ

FREQUENCY_NOISE_HZ = 0.005  # for each percent of TVE: the two limits of IEEE C37.118.1 in the steady state
P_CLASS_SPAN_S = 2 / 60  # a triangle over two cycles
M_CLASS_SPAN_FRAMES, M_CLASS_CUTOFF = 10, 0.15  # a Hamming-windowed sinc; the cutoff is a share of the frame rate
LEAD_S = 0.25  # of steady frames before the fault, since a filter sees it coming
LATEST_ONSET_S = 0.05  # the window is judged as it stands if the trigger is later, or silent
TAIL_SAMPLES = 30  # extrapolated past the run's end, for the filter's far edge


class Defects(Settings):
    """The defaults are ideal PMUs."""

    tve: float = Field(0.0, ge=0, le=10)
    """Noise on every phasor: its total vector error, in percent RMS."""
    missing_pmus: float = Field(0.0, ge=0, lt=100)
    """Percent of the PMUs that are silent, drawn afresh for each case."""
    dropped_frames: float = Field(0.0, ge=0, le=50)
    """Percent of each PMU's frames that are lost, too late or flagged bad."""
    frame_rate: int = Field(PMU_RATE_HZ, ge=LOWEST_RATE_HZ, le=HIGHEST_RATE_HZ)
    """Frames a second."""
    pmu_class: Literal["P", "M"] | None = None
    """Filter as PMUs of this class do."""

    @property
    def ideal(self) -> bool:
        return self == Defects()

    def __str__(self) -> str:
        parts = {
            f"{self.frame_rate} frames a second": True,
            f"{self.pmu_class}-class filters": self.pmu_class,
            f"{self.tve:g}% TVE": self.tve,
            f"{self.missing_pmus:g}% of PMUs missing": self.missing_pmus,
            f"{self.dropped_frames:g}% of frames lost": self.dropped_frames,
        }
        return "ideal PMUs" if self.ideal else ", ".join(part for part, holds in parts.items() if holds)

    def windows(self, simulated: Floats) -> Floats:
        """[case, channel, sample, PMU], found and aligned as in a live stream."""
        if self.ideal:
            return simulated
        rate, pmus = self.frame_rate, simulated.shape[3]
        limits = step_limits(np.repeat(self.noise[:FREQUENCY, None], pmus, axis=1))
        fault = math.ceil(LEAD_S * rate)
        measured = np.empty((len(simulated), 3, SAMPLES, pmus), np.float32)
        for window, out in zip(simulated, measured, strict=True):
            frames = self.frames(window[:, :SAMPLES], fault)
            onset = find_onset(frames[: fault + math.ceil(LATEST_ONSET_S * rate) + 1], rate, limits)
            out[:] = cut_window(frames, rate, onset or fault)
        return measured

    def frames(self, window: Floats, lead: int) -> Floats:
        """[frame, channel, PMU] of one case: `lead` frames up to the fault, the window, and a few more.

        The draws depend on the case alone, not on its batch. The window's own frames do not depend on `lead`.
        """
        rate, (_, samples, pmus) = self.frame_rate, window.shape
        seed = zlib.crc32(window[VOLTAGE, :SAMPLES:20].tobytes())
        rng = np.random.default_rng(seed)
        phase = int(rng.integers(math.ceil(PMU_RATE_HZ / rate)))  # a fault falls anywhere between two frames
        count = math.ceil((samples - 1) * rate / PMU_RATE_HZ) + math.ceil(LATEST_ONSET_S * rate) + 1
        frames = _filtered(window, _weights(self.pmu_class, rate, phase, lead, count, samples + TAIL_SAMPLES))
        frames[:, :, rng.permutation(pmus)[: math.ceil(pmus * self.missing_pmus / 100 - 1e-9)]] = np.nan
        self.add_noise(frames[lead:], seed + 1)
        self.add_noise(frames[:lead][::-1], seed + 2)
        return frames

    @property
    def noise(self) -> Floats:
        """Standard deviations: of the voltage as a share of itself, of the angle in degrees, and of hertz."""
        part = self.tve / 100 / math.sqrt(2)
        return np.array([part, math.degrees(part), FREQUENCY_NOISE_HZ * self.tve], np.float32)

    def add_noise(self, frames: Floats, seed: int) -> None:
        """Add noise and lose frames, in place."""
        if self.tve:
            noise = np.random.default_rng([seed, 0]).standard_normal(frames.shape, np.float32) * self.noise[:, None]
            noise[:, VOLTAGE] *= frames[:, VOLTAGE]
            frames += noise
        if self.dropped_frames:
            lost = np.random.default_rng([seed, 1]).random(frames[:, :1].shape) < self.dropped_frames / 100
            np.copyto(frames, np.nan, where=lost)


def _filtered(window: Floats, weights: Floats) -> Floats:
    """PMUs filter the phasor, not its magnitude and angle."""
    tail = np.repeat(window[:, -1:], TAIL_SAMPLES, axis=1)
    tail[ANGLE] += np.arange(1, TAIL_SAMPLES + 1)[:, None] * (window[ANGLE, -1] - window[ANGLE, -2])
    volts, degrees, hertz = np.concatenate([window, tail], axis=1)
    radians = np.radians(degrees)
    real, imaginary = weights @ (volts * np.cos(radians)), weights @ (volts * np.sin(radians))
    return np.stack([np.sqrt(real**2 + imaginary**2), np.degrees(np.arctan2(imaginary, real)), weights @ hertz], axis=1)


@cache
def _weights(pmu_class: str | None, rate: int, phase: int, lead: int, count: int, samples: int) -> Floats:
    """[frame, sample]. A frame's time stamp is the middle of its filter, and sample 0 stands for all earlier time."""
    frame_s = np.arange(1 - lead, count + 1) / rate - phase / PMU_RATE_HZ
    earlier = math.ceil((lead + M_CLASS_SPAN_FRAMES) * PMU_RATE_HZ / rate)
    apart_s = frame_s[:, None] - np.arange(-earlier, samples) / PMU_RATE_HZ
    if pmu_class == "M":
        across = apart_s * rate / M_CLASS_SPAN_FRAMES
        hamming = (0.54 + 0.46 * np.cos(2 * np.pi * across)) * (abs(across) <= 0.5)
        kernel = hamming * np.sinc(4 * M_CLASS_CUTOFF * rate * apart_s)
    else:
        kernel = (1 - abs(apart_s) / (P_CLASS_SPAN_S / 2 if pmu_class else 1 / PMU_RATE_HZ)).round(9).clip(0)
    kernel /= kernel.sum(axis=1, keepdims=True)
    return np.c_[kernel[:, : earlier + 1].sum(axis=1), kernel[:, earlier + 1 :]].astype(np.float32)
