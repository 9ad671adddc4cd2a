"""Where the mix puts its faults: as evenly as it can, given the share of unstable cases that it aims for."""

import numpy as np
import scipy  # which loads its slow parts only when they are used

from dsa.arrays import Floats, Ints
from dsa.errors import InputError
from dsa.grids.events import BranchTrip, LineFault
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.mix import AnyMix
from dsa.grids.sampling.severity import estimate_cct_s

# Each line is judged in stretches, short near its ends, where severity changes fastest.
STRETCH_ENDS = np.array([0.0, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0])
# The estimate's error, as a logistic scale on the logarithm of the critical clearing time.
ESTIMATE_ERROR = 0.12
# Where the aim is out of reach, this keeps the draws from all falling on one spot.
MAX_LEAN = 5.0
NEGLIGIBLE_RISK = 0.005


class FaultSampler:
    def __init__(self, grid: Grid, base: OperatingPoint, mix: AnyMix, lines: Ints) -> None:
        self._mix = mix
        self._lines = lines
        if not len(self._lines):
            raise InputError(f"{grid.name}: there is no line in service to put a fault on. Give a contingency list.")
        cct_s = estimate_cct_s(grid, base, self._lines, (STRETCH_ENDS[1:] + STRETCH_ENDS[:-1]) / 2).ravel()
        times_s = np.linspace(*mix.clearing_time_s, 31)[1::2]
        with np.errstate(divide="ignore"):
            risk = scipy.special.expit(np.log(times_s / cct_s[:, None]) / ESTIMATE_ERROR).mean(axis=1)
        even = np.tile(np.diff(STRETCH_ENDS), len(self._lines)) / len(self._lines)
        weights = _lean(even, risk, mix).reshape(len(self._lines), -1)
        self._by_line = weights.sum(axis=1)
        self._within_line = weights.cumsum(axis=1) / self._by_line[:, None]

    def draw(self, rng: np.random.Generator, point: OperatingPoint, count: int) -> list[tuple[LineFault, BranchTrip]]:
        """Faults on lines that are in service at this point, each cleared by tripping its line."""
        line_draw, stretch_draw, place_draw = rng.random((3, count))
        total = np.cumsum(self._by_line * point.branch_online[self._lines])
        line = np.searchsorted(total, line_draw * total[-1], side="right")
        stretch = (self._within_line[line, :-1] < stretch_draw[:, None]).sum(axis=1)
        start, end = STRETCH_ENDS[stretch], STRETCH_ENDS[stretch + 1]
        location = start + place_draw * (end - start)
        clearing_s = rng.uniform(*self._mix.clearing_time_s, count)
        drawn = zip(self._lines[line].tolist(), location.tolist(), clearing_s.tolist(), strict=True)
        return [(LineFault(branch, at, 0.0, end_s), BranchTrip(branch, end_s)) for branch, at, end_s in drawn]


def _lean(even: Floats, risk: Floats, mix: AnyMix) -> Floats:
    """Weights that follow a power of the risk, just high enough to bring the mean risk into the mix's range."""

    def weights(lean: float) -> Floats:
        return mix.even_share * even + (1 - mix.even_share) * scipy.special.softmax(
            np.log(even) + lean * np.log(risk + NEGLIGIBLE_RISK)
        )

    low, unleaning, high = (weights(lean) @ risk for lean in (-MAX_LEAN, 0, MAX_LEAN))
    target = np.clip(unleaning, *mix.unstable_share)
    if not low < target < high:
        return weights(np.sign(target - unleaning) * MAX_LEAN)
    return weights(scipy.optimize.brentq(lambda lean: weights(lean) @ risk - target, -MAX_LEAN, MAX_LEAN))
