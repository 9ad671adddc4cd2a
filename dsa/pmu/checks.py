"""What must be known of a window, besides its features, before it may be called stable."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsa.arrays import Floats
from dsa.pmu.aftermath import Aftermath, Sign, second_event
from dsa.pmu.defects import Defects
from dsa.pmu.disturbance import Disturbances
from dsa.pmu.window import FREQUENCY, SAMPLES, VOLTAGE
from dsa.sim.results import PMU_RATE_HZ

SWING_TVE = 0.2  # percent: as much of a window's noise may be its swings
NOISE_STRIDE = 5  # samples, so that no two lie between the same frames


class Quality(NamedTuple):
    """Of the frames that a window was cut from."""

    rate_hz: float = PMU_RATE_HZ
    tve: float = 0.0  # percent
    lost: float = 0.0  # percent of the reporting PMUs' frames
    gap: bool = False  # in all data, just before the event
    reached: float = math.inf  # samples, where a simulated window ends before its late trigger's last look

    @classmethod
    def of_defects(cls, defects: Defects, reached: int) -> "Quality":
        return cls(defects.frame_rate, defects.tve, defects.dropped_frames, reached=reached)

    @classmethod
    def of_window(cls, window: Floats) -> "Quality":
        """As far as a bare window shows it. The lower third of its third differences is free of its steps."""
        volts = window[VOLTAGE, :SAMPLES]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a window with no data
            noise_pu = np.nanquantile(abs(np.diff(volts[::NOISE_STRIDE], 3, axis=0)), 1 / 3) / (0.43 * math.sqrt(20))
            lost = np.isnan(volts[:, np.isfinite(volts).any(axis=0)]).mean()
        return cls(
            tve=float(np.fmax(100 * math.sqrt(2) * noise_pu - SWING_TVE, 0)), lost=100 * float(np.nan_to_num(lost))
        )


class Checks(NamedTuple):
    """Each is [case, look]."""

    usable: Floats  # PMUs
    fault_cleared: Floats
    fault_on: Floats
    second_event: Floats  # since the look before
    pmus: Floats  # in the window
    rate_hz: Floats
    tve: Floats
    lost: Floats
    gap: Floats
    reached: Floats
    misfit_deg: Floats  # of the angles before the event, where a model knows how its grid's lie

    @classmethod
    def of(
        cls,
        windows: Floats,
        looks: Sequence[Disturbances],
        quality: Sequence[Quality],
        misfit_deg: Floats | float = 0.0,
    ) -> "Checks":
        ends = [found.series.shape[3] for found in looks]
        second = np.zeros((len(windows), len(looks)), bool)
        for window, (_, tve, *_), seen in zip(windows, quality, second, strict=True):
            frames = np.ascontiguousarray(window[:FREQUENCY, : ends[-1]].transpose(1, 0, 2), np.float32)
            limits = Defects.model_construct(tve=tve).step_limits(window.shape[2])
            for look, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
                seen[look] = second_event(frames[:end], float(PMU_RATE_HZ), 1, start, frames[0, VOLTAGE], limits)
        by_look = (np.column_stack([getattr(found, name) for found in looks]) for name in cls._fields[:3])
        by_case = np.array(quality, np.float32).reshape(len(windows), -1).T[:, :, None]
        parts = *by_look, second, windows.shape[3], *by_case, np.reshape(misfit_deg, (-1, 1))
        return cls(*np.array(np.broadcast_arrays(*parts), np.float32))

    def packed(self) -> list[Floats]:
        """A flat row for each case, which a table can hold."""
        return list(np.stack(self, axis=1).reshape(len(self.usable), -1))

    @classmethod
    def unpacked(cls, rows: Sequence[Floats]) -> "Checks":
        return cls(*np.stack(rows).reshape(len(rows), len(cls._fields), -1).swapaxes(0, 1))


def gravest_sign(window: Floats, judged: int, angle_limit_deg: float) -> Sign | None:
    """In what a window holds after the samples that a network has `judged`."""
    if window.shape[1] <= judged:
        return None
    frames = np.ascontiguousarray(window.swapaxes(0, 1), np.float32)
    aftermath = Aftermath(PMU_RATE_HZ, frames[0], angle_limit_deg, judged)
    limits = Defects.model_construct(tve=Quality.of_window(window).tve).step_limits(window.shape[2])
    signs = [aftermath.follow(frames[: age + 2], age, limits) for age in range(len(frames) - 1)]
    return max(filter(None, signs), key=lambda sign: sign.slipped, default=None)
