"""A recording's first event: its window, and what the measurements alone show of its outcome."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.pmu.aftermath import Aftermath
from dsa.pmu.disturbance import find_disturbances
from dsa.pmu.onset import cut_window, find_onset, recorded_noise, step_limits, window_frames
from dsa.pmu.records import Record
from dsa.pmu.window import VOLTAGE, WINDOW_S, frozen
from dsa.sim.results import PMU_RATE_HZ, Status

CALM_S = 3.0  # a recording shows stability only if it runs this long after its event
RECOVERED_PU = 0.15  # and its voltages end within this of where they began


@dataclass(frozen=True, eq=False)
class FirstEvent:
    onset: int  # the first disturbed frame
    window: Floats  # the first, [channel, sample, PMU]
    noise: Floats
    duration_s: float  # of the fault; NaN if there is none
    status: Status | None  # if the measurements leave no doubt of it
    separation_s: float
    reporting: set[int]  # the buses that are measured in the window and at the end


def first_event(record: Record, angle_limit_deg: float) -> FirstEvent:
    file, frames, rate_hz = record.path, record.frames, record.rate_hz
    noise = recorded_noise(frames, rate_hz)
    onset = find_onset(frames, rate_hz, step_limits(noise))
    if onset is None:
        raise InputError(f"{file}: no event is seen in it")
    if len(frames) < onset + window_frames(rate_hz):
        raise InputError(f"{file}: ends less than {WINDOW_S} s after its event begins")
    window = cut_window(frames, rate_hz, onset)
    window[:, :, frozen(window)] = np.nan
    found = find_disturbances(window[None], 1)
    if found.usable[0] < 2:
        raise InputError(f"{file}: fewer than two buses are measured throughout the {WINDOW_S} s after its event")
    status, separation_s = _outcome(frames, rate_hz, onset, window[:, 0], step_limits(noise), angle_limit_deg)
    ending = frames[-window_frames(rate_hz) :].transpose(1, 0, 2)
    reports = np.isfinite(found.dips.pu[0]) & np.isfinite(ending[VOLTAGE]).any(axis=0) & ~frozen(ending)
    duration_s = (found.cleared[0] - 1) / PMU_RATE_HZ or np.nan
    return FirstEvent(onset, window, noise, duration_s, status, separation_s, set(compress(record.buses, reports)))


def _outcome(
    frames: Floats, rate_hz: float, onset: int, before: Floats, limits: Floats, angle_limit_deg: float
) -> tuple[Status | None, float]:
    """The status that the measurements leave no doubt of, and the time to separation."""
    aftermath, calm = Aftermath(rate_hz, before, angle_limit_deg), len(frames) - onset >= CALM_S * rate_hz
    for age in range(len(frames) - onset):
        if sign := aftermath.follow(frames[: onset + age + 1], age, limits):
            if sign.slipped:
                return Status.UNSTABLE, (age + 1) / rate_hz
            calm = False
    last_pu = np.fmin.reduce(frames[-window_frames(rate_hz) :, VOLTAGE])
    recovered = (last_pu > before[VOLTAGE] - RECOVERED_PU) | np.isnan(before[VOLTAGE])
    return Status.STABLE if calm and recovered.all() else None, np.nan
