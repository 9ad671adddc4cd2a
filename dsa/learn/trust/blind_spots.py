"""Whether a silent PMU could be hiding a loss of synchronism.

A plant can slip poles with little to show for it at the others' PMUs. So the voltage dips that were measured place the
fault among known ones, and those tell how hard the silent PMUs were hit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dsa.arrays import Flags, Floats
from dsa.pmu.disturbance import Dips

MOST_LANDMARKS = 1024
NEIGHBOURS = 8
UNSTABLE_CASES = 64  # enough to set the limit
FAINT_PU = 0.05  # a fault that no PMU feels more than this cannot be placed
# A silent PMU may be hit by this share of what the mildest tenth of unstable cases get at their worst PMU.
MILDEST, LIMIT_SHARE = 0.1, 2 / 3


@dataclass(frozen=True, eq=False)
class BlindSpots:
    landmarks: Floats  # [case, PMU]: the dips of known faults, NaN where a PMU was silent
    limit_pu_s: Floats  # one number: dip times duration

    @classmethod
    def of(cls, stable: Dips, unstable: Dips) -> Self | None:
        """None if there are too few cases of either kind."""
        stable, unstable = (dips.of_cases(dips.deepest_pu >= FAINT_PU) for dips in (stable, unstable))
        if min(len(stable.pu), len(unstable.pu)) <= NEIGHBOURS:
            return None
        limit = LIMIT_SHARE * np.quantile(unstable.deepest_pu * unstable.seconds, MILDEST)
        return cls(stable.pu[:MOST_LANDMARKS], np.array([limit], np.float32))

    def hides(self, dips: Dips) -> Flags:
        """Of one or more cases that have a silent PMU."""
        batches = (dips.of_cases(slice(k, k + MOST_LANDMARKS)) for k in range(0, len(dips.pu), MOST_LANDMARKS))
        hidden_pu = np.concatenate([self._hidden_pu(batch) for batch in batches])
        return (hidden_pu * dips.seconds >= self.limit_pu_s) | ~(dips.deepest_pu >= FAINT_PU)

    def _hidden_pu(self, dips: Dips) -> Floats:
        """The deepest dip that the nearest landmarks had at a PMU which is now silent."""
        seen, measured = np.isfinite(dips.pu), np.nan_to_num(dips.pu)
        weights, (known, values, squares) = seen.astype(np.float32), self._tables
        errors, shared = weights @ squares - 2 * measured @ values + measured**2 @ known, weights @ known
        distances = np.divide(errors, shared, out=np.full_like(errors, np.inf), where=shared > 0)
        nearest = np.argpartition(distances, NEIGHBOURS - 1)[:, :NEIGHBOURS]
        # A PMU that none of them measured may have been at the fault itself.
        possible_pu = np.nan_to_num(np.fmax.reduce(self.landmarks[nearest], axis=1), nan=1)
        return np.where(seen, 0, possible_pu).max(axis=1)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        values = np.nan_to_num(self.landmarks).T
        return np.isfinite(self.landmarks).T.astype(np.float32), values, values**2
