"""The whole-grid features: every PMU in its own place, reduced to the patterns in which this grid moves."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import svd

from dsa.arrays import Flags, Floats, wrapped_deg
from dsa.learn.postfault.features import PMU_FEATURES, RANKS, describe
from dsa.pmu.disturbance import Disturbances, find_disturbances
from dsa.pmu.survey import BEFORE_DEG, BEFORE_PU, NOW_DEG, RIPPLE_PU, START_PU, SURVEYED

# Each surveyed figure passes through asinh at this size, so that a pole slip does not drown the rest.
SIZES = np.array([10, 1000, 0.3, 10, 0.1, 40, 0.4, 0.01], np.float32)[:, None]
MODES = 24  # of each figure
MOST_FITTED = 2048  # looks
FILLING_PASSES = 2
FEWEST_REPORTING = 0.5  # with a smaller share of its PMUs, the grid cannot be pictured

# A look's row: the ranked PMUs' scale-free features, their own figures and their places, and then the whole grid's.
OWN_FEATURES = 5
GRID_FEATURES = (SURVEYED + 1) * MODES + 4
PARTS = (RANKS * PMU_FEATURES, RANKS * OWN_FEATURES, RANKS, GRID_FEATURES)
UNKNOWN = -1  # the place of a PMU that the model cannot identify


@dataclass(frozen=True, eq=False)
class Modes:
    """Principal components across the PMUs, of each surveyed figure."""

    usual_deg: Floats  # [PMU]: the angles before an event
    centre: Floats  # [look, figure, PMU]
    spread: Floats  # [look, figure, PMU]
    axes: Floats  # [figure, PMU, mode]
    weights: Floats  # [look, figure, mode], which half whiten

    @classmethod
    def blank(cls, looks: int, pmus: int) -> Self:
        figures = (looks, SURVEYED)
        shapes = [(pmus,), (*figures, pmus), (*figures, pmus), (SURVEYED, pmus, MODES), (*figures, MODES)]
        return cls(*(np.ones(shape, np.float32) for shape in shapes))

    @classmethod
    def of(cls, surveys: Floats) -> Self:
        """From [case, look, figure, PMU], which need no labels."""
        phasors = np.exp(1j * np.radians(surveys[:, 0, BEFORE_DEG]))
        usual_deg = np.angle(np.nansum(phasors * np.nansum(phasors, 1, keepdims=True).conj(), 0), True).astype("f4")
        figures = _compressed(surveys, usual_deg)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a PMU that never reports
            centre = np.nan_to_num(np.nanmean(figures, axis=0))
        figures = np.nan_to_num(figures - centre)
        spread = np.sqrt((figures**2).mean(axis=0))
        level = np.sqrt((spread**2).mean(axis=2, keepdims=True)) + np.float32(1e-6)
        axes = np.zeros((SURVEYED, len(usual_deg), MODES), np.float32)
        for figure, out in enumerate(axes):
            pooled = (figures[:, :, figure] / level[:, figure]).reshape(-1, len(usual_deg))
            chosen = np.random.default_rng(0).permutation(len(pooled))[:MOST_FITTED]
            found = svd(pooled[chosen], full_matrices=False)[2][:MODES]
            out[:, : len(found)] = found.T
        sizes = np.sqrt((_along(figures, axes) ** 2).mean(axis=0)) + level / 100
        weights = 1 / np.sqrt(sizes * sizes.mean(axis=2, keepdims=True))
        return cls(usual_deg, centre, spread + level / 3, axes, weights)

    def describe(self, found: Disturbances, look: int) -> tuple[Floats, Floats]:
        """The ranked PMUs' own features, and the grid's. A silent PMU is filled in from the others."""
        figures, silent = self._filled(found, look)
        modes = _along(figures, self.axes)
        # What the grid's modes leave of a PMU's starting phasor tells how its own plant is loaded.
        rest = figures[:, :START_PU] - _along(modes[:, :START_PU, : MODES // 3], self._leading)
        own = np.concatenate([figures[:, (BEFORE_PU, BEFORE_DEG, RIPPLE_PU)], 3 * rest], axis=1)
        own /= self.spread[look, (BEFORE_PU, BEFORE_DEG, RIPPLE_PU, BEFORE_PU, BEFORE_DEG), :]
        own = np.take_along_axis(own, found.pmus[:, None], axis=2).swapaxes(1, 2)
        hidden = abs(figures * silent)[:, (START_PU, NOW_DEG)].max(axis=2)
        silence = silent[:, START_PU].astype(np.float32)
        whole = [found.common_hz * 10, silence.mean(axis=1) * 10, hidden, silence @ self.axes[START_PU]]
        grid = np.column_stack([(modes * self.weights[look]).reshape(len(modes), -1), *whole])
        return np.arcsinh(own).reshape(len(own), -1), np.arcsinh(grid)

    def misfit_deg(self, found: Disturbances) -> Floats:
        """At the first look, the farthest that a PMU's starting angle lies from where the others put it."""
        angles, silent = (part[:, BEFORE_DEG] for part in self._filled(found, 0))
        axes = self.axes[BEFORE_DEG, :, : min(MODES, len(self.usual_deg)) // 3]  # more would absorb the misfit
        return SIZES[BEFORE_DEG] * abs((angles - angles @ axes @ axes.T) * ~silent).max(axis=1)

    def _filled(self, found: Disturbances, look: int) -> tuple[Floats, Flags]:
        """The figures, and which of them were silent."""
        figures = _compressed(found.survey, self.usual_deg) - self.centre[look]
        silent = np.isnan(figures)
        figures[silent] = 0
        for _ in range(FILLING_PASSES * bool(silent.any())):
            np.copyto(figures, _along(_along(figures, self.axes), self.axes.swapaxes(1, 2)), where=silent)
        return figures, silent

    @property
    def _leading(self) -> Floats:
        return self.axes[:START_PU, :, : MODES // 3].swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
class WholeGridInputs:
    """From windows to [case, look, feature], for each look that they reach. It needs no torch."""

    looks: Sequence[int]  # the samples that each reads
    modes: Modes

    def __call__(self, windows: Floats) -> Floats:
        return self.of(look_at(windows, self.looks))

    def of(self, looks: Sequence[Disturbances]) -> Floats:
        return np.stack([self._row(found, look) for look, found in enumerate(looks)], axis=1)

    def misfit_deg(self, first: Disturbances) -> Floats:
        """0 where the PMUs are not its own."""
        own = first.survey.shape[2] == len(self.modes.usual_deg)
        return self.modes.misfit_deg(first) if own else np.zeros(len(first.pmus), np.float32)

    def _row(self, found: Disturbances, look: int) -> Floats:
        rows = np.zeros((len(found.pmus), sum(PARTS)), np.float32)
        scale_free, own, places, grid = np.split(rows, np.cumsum(PARTS[:-1]), axis=1)
        scale_free[:], places[:], pmus = describe(found), UNKNOWN, len(self.modes.usual_deg)
        if found.survey.shape[2] == pmus:
            known = found.usable >= max(FEWEST_REPORTING * pmus, 2)
            for out, values in zip((own, grid, places), (*self.modes.describe(found, look), found.pmus), strict=True):
                out[known] = values[known]
        return rows


def look_at(windows: Floats, looks: Sequence[int]) -> list[Disturbances]:
    """At each look that the windows reach. They must reach the first."""
    return [find_disturbances(windows, RANKS, end) for end in looks if end <= max(windows.shape[2], looks[0])]


def surveys(looks: Sequence[int], windows: Floats) -> Floats:
    """What `Modes.of` takes."""
    return np.stack([found.survey for found in look_at(windows, looks)], axis=1)


def _compressed(surveyed: Floats, usual_deg: Floats) -> Floats:
    """Starting angles count from their usual values, less the turn that they share."""
    figures = surveyed.copy()
    radians = np.radians(figures[..., BEFORE_DEG, :] - usual_deg)
    shared = np.arctan2(*(np.nansum(part(radians), axis=-1, keepdims=True) for part in (np.sin, np.cos)))
    figures[..., BEFORE_DEG, :] = wrapped_deg(np.degrees(radians - shared))
    return np.arcsinh(figures / SIZES)


def _along(values: Floats, axes: Floats) -> Floats:
    """[..., figure, n] times [figure, n, m]."""
    return np.moveaxis(np.moveaxis(values, -2, 0).reshape(len(axes), -1, axes.shape[1]) @ axes, 0, 1).reshape(
        *values.shape[:-1], -1
    )
