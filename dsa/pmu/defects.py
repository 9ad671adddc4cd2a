"""What real PMUs do to a simulated window: filtering, a lower rate, noise, lost frames and missing stations."""

import math
import zlib
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from dsa.arrays import Flags, Floats, Ints
from dsa.pmu.onset import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, cut_window, find_onset, step_limits
from dsa.pmu.window import ANGLE, FREQUENCY, SAMPLES, VOLTAGE
from dsa.settings import Settings
from dsa.sim.results import PMU_RATE_HZ

FREQUENCY_NOISE_HZ = 0.005  # for each percent of TVE: the two limits of IEEE C37.118.1 in the steady state
P_CLASS_SPAN_S = 2 / 60  # a triangle over two cycles
M_CLASS_SPAN_FRAMES, M_CLASS_CUTOFF = 10, 0.15  # a Hamming-windowed sinc; the cutoff is a share of the frame rate
LEAD_S = 0.3  # of steady frames before the fault, since a filter sees it coming
LATEST_ONSET_S = 0.05  # a trigger may be this late and still find the frames of a whole window
TAIL_SAMPLES = 30  # extrapolated past the run's end, for the filter's far edge

ORDINARY_LIMITS: dict[str, Any] = {
    "tve": 1.0,
    "missing_pmus": 10.0,
    "dropped_frames": 1.0,
    "frame_rate": 25,
    "pmu_class": None,
}
ORDINARY_RATES, ORDINARY_CLASSES = (25, 30, 30, 50, 60, 60, 100, 120), ("P", "P", "M")
# Shares of the cases whose ordinary PMUs are ideal, include silent ones, lose frames, and are silenced by the event.
IDEAL_SHARE, SILENT_SHARE, DROPPING_SHARE, STRUCK_SHARE = 0.2, 0.6, 0.3, 0.05


class Triggered(NamedTuple):
    windows: Floats  # [case, channel, sample, PMU]
    reached: Ints  # the samples that each holds
    seen: Flags  # whether it set the trigger off. If not, its window starts at the event's true start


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

    @property
    def given(self) -> "Defects":
        """Without any range of ordinary PMUs: what was not given is ideal."""
        return self

    def over(self, rest: "Defects") -> "Defects":
        """With those PMUs' values for whatever was not given."""
        given = self.model_dump(exclude_unset=True)
        fields = rest.model_dump() | given
        varied = tuple(name for name in fields.pop("varied", ()) if name not in given)
        return DefectRange(**fields, varied=varied) if varied else Defects(**fields)

    def __str__(self) -> str:
        return "ideal PMUs" if self.ideal else ", ".join(part for part in self._in_words().values() if part)

    def _in_words(self) -> dict[str, str]:
        parts = {
            "frame_rate": f"{self.frame_rate} frames a second",
            "pmu_class": f"{self.pmu_class}-class filters",
            "tve": f"{self.tve:g}% TVE",
            "missing_pmus": f"{self.missing_pmus:g}% of PMUs missing",
            "dropped_frames": f"{self.dropped_frames:g}% of frames lost",
        }
        return {name: part if getattr(self, name) else "" for name, part in parts.items()}

    def covers(self, other: "Defects") -> bool:
        """Whether a bound for these PMUs is one for those."""
        return self == other

    def windows(self, simulated: Floats) -> Floats:
        """`triggered`, where only a whole window will do."""
        return simulated if self.ideal else self.triggered(simulated, simulated.shape[2]).windows

    def triggered(self, simulated: Floats, least: int) -> Triggered:
        """Events found and aligned as in a live stream.

        One that is far from every PMU sets the trigger off late. It counts as seen if that leaves `least` samples.
        """
        count = len(simulated)
        found = Triggered(np.empty(simulated.shape, np.float32), np.empty(count, int), np.empty(count, bool))
        for case, window in enumerate(simulated):
            found.windows[case], found.reached[case], found.seen[case] = self._measured(window, least)
        return found

    def _measured(self, window: Floats, least: int) -> tuple[Floats, int, bool]:
        rate, (_, samples, pmus) = self.frame_rate, window.shape
        limits = self.step_limits(pmus)
        if self.ideal and find_onset(np.ascontiguousarray(window[:, :2].swapaxes(0, 1)), rate, limits):
            return window, samples, True
        frames = self.frames(window, fault := math.ceil(LEAD_S * rate))
        in_time = fault + math.ceil(LATEST_ONSET_S * rate)
        onset = find_onset(frames[: in_time + max(samples - least, 0) * rate // PMU_RATE_HZ + 1], rate, limits)
        if onset is None:
            return window if self.ideal else cut_window(frames, rate, fault, samples), samples, False
        if self.ideal and least >= samples:
            return window, samples, True
        lost = math.ceil(max(onset - in_time, 0) * PMU_RATE_HZ / rate)
        return cut_window(frames, rate, onset, samples), samples - lost, True

    def step_limits(self, pmus: int) -> Floats:
        """The trigger's, on PMUs with this noise."""
        return step_limits(np.repeat(self.noise[:FREQUENCY, None], pmus, axis=1))

    def frames(self, window: Floats, lead: int) -> Floats:
        """[frame, channel, PMU] of one case: `lead` frames up to the fault, the window, and a few more.

        The draws depend on the case alone, not on its batch. The window's own frames do not depend on `lead`.
        """
        rate, (_, samples, pmus) = self.frame_rate, window.shape
        rng = np.random.default_rng(seed := _seed_of(window))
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


class DefectRange(Defects):
    """PMUs of any ordinary kind. The `varied` fields hold their worst values, and each case draws its own."""

    varied: tuple[str, ...]

    @property
    def given(self) -> Defects:
        return Defects(**self.model_dump(exclude={"varied", *self.varied}))

    def _in_words(self) -> dict[str, str]:
        parts = super()._in_words()
        ranges = {name: f"up to {part}" for name, part in parts.items()}
        ranges |= {"frame_rate": f"{self.frame_rate} to {PMU_RATE_HZ} frames a second", "pmu_class": "P or M class"}
        return parts | {name: ranges[name] for name in self.varied}

    def covers(self, other: Defects) -> bool:
        within = {n: getattr(other, n) <= getattr(self, n) for n in ("tve", "missing_pmus", "dropped_frames")}
        within |= {"frame_rate": other.frame_rate >= self.frame_rate, "pmu_class": True}
        return all(within[n] if n in self.varied else getattr(other, n) == getattr(self, n) for n in ORDINARY_LIMITS)

    def _measured(self, window: Floats, least: int) -> tuple[Floats, int, bool]:
        rng = np.random.default_rng([_seed_of(window), 0])
        drawn = Defects().model_dump() if rng.random() < IDEAL_SHARE else self._draw(rng)
        pmus = Defects(**self.model_dump(exclude={"varied"}) | {name: drawn[name] for name in self.varied})
        measured, reached, seen = pmus._measured(window, least)
        if pmus.ideal:
            return measured, reached, seen
        # Instrument transformers err by as much as the noise, and the same way throughout.
        bias = rng.standard_normal((2, window.shape[2]), np.float32) * pmus.noise[:FREQUENCY, None]
        measured[VOLTAGE] *= 1 + bias[VOLTAGE]
        measured[ANGLE] += bias[ANGLE]
        if "missing_pmus" in self.varied and not pmus.missing_pmus and rng.random() < STRUCK_SHARE / (1 - SILENT_SHARE):
            measured[:, :, np.nan_to_num(window[VOLTAGE, 0] - window[VOLTAGE, 2]).argmax()] = np.nan
        return measured, reached, seen

    def _draw(self, rng: np.random.Generator) -> dict[str, Any]:
        return {
            "frame_rate": int(rng.choice(ORDINARY_RATES)),
            "pmu_class": str(rng.choice(ORDINARY_CLASSES)),
            "tve": self.tve * rng.random(),
            "missing_pmus": self.missing_pmus * rng.random() * (rng.random() < SILENT_SHARE),
            "dropped_frames": self.dropped_frames * rng.random() * (rng.random() < DROPPING_SHARE),
        }


ORDINARY = DefectRange(**ORDINARY_LIMITS, varied=tuple(ORDINARY_LIMITS))


def _seed_of(window: Floats) -> int:
    return zlib.crc32(window[VOLTAGE, :SAMPLES:20].tobytes())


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
