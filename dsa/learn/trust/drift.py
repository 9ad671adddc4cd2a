"""How unlike its calibration cases a model's input is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from dsa.arrays import Flags, Floats
from dsa.jit import cached_njit
from dsa.learn.core.spool import Rows, by_chunk, finite

AXES, LANDMARK_AXES = 128, 32
LEAST_SPREAD = 0.05  # along an axis, in units of a feature's own
MOST_LANDMARKS = 1024
NEIGHBOURS = 16
FEWEST_CASES = 2 * NEIGHBOURS + 2
# Shares of the calibration cases' own kind that are unusual, and that are novel.
UNUSUAL_SHARE, NOVEL_SHARE = 0.05, 0.005
CHANCE = 1e-4  # drift is sustained once so many unusual inputs would be this unlikely without it
NOTICE = "The inputs have drifted from the cases that the model was calibrated on. `dsa adapt` brings it up to date."


@dataclass(frozen=True, eq=False)
class DriftDetector:
    """Calibration cases along their principal axes, half whitened, so that a broken correlation counts for more.

    Severe cases lie far apart and mild ones close together. So the distance to the nearest landmarks counts in units
    of their own spacing, and cases that raise the alarm have a limit of their own.
    """

    centre: Floats
    scale: Floats
    axes: Floats  # [feature, axis]
    weights: Floats  # of the square along each axis; the last one also weighs what lies off them all
    landmarks: Floats  # [case, leading axis]
    radii: Floats  # each landmark's mean distance from its neighbours
    limits: Floats  # the distances that are novel without and with an alarm, and the novelty that is unusual

    @classmethod
    def of(cls, features: Rows, alarm: Flags) -> Self | None:
        """Half of the cases are the landmarks, and the others set the limits. None if they are too few."""
        rows = np.flatnonzero(finite(features))
        if len(rows) < FEWEST_CASES:
            return None
        chosen = rows[: 2 * MOST_LANDMARKS : 2]
        kept, rest = np.asarray(features[chosen]), np.setdiff1d(rows, chosen)
        centre, spread = kept.mean(axis=0), kept.std(axis=0)
        # A feature that hardly varies must not drown the others when it does.
        scale = np.maximum(spread, spread.mean() / 4 or 1)
        standard = (kept - centre) / scale
        _, sizes, directions = np.linalg.svd(standard / len(kept) ** 0.5, full_matrices=False)
        axes, weights = np.ascontiguousarray(directions[:AXES].T), 1 / (sizes[:AXES] + LEAST_SPREAD)
        ones = np.ones(len(kept), np.float32)
        made = cls(centre, scale, axes, weights, standard @ axes[:, :LANDMARK_AXES], ones, ones[:3])
        radii = (made._neighbours(kept, NEIGHBOURS + 1)[0] - made._neighbours(kept, 1)[0]) / NEIGHBOURS  # but itself
        made = replace(made, radii=radii + np.median(radii) / 10 + np.float32(1e-3))
        distances, alarm = made.novelty(features[rest], alarm[rest]), alarm[rest]
        calm = max(_beyond(distances if alarm.all() else distances[~alarm], NOVEL_SHARE), 1e-3)
        alarmed = max(_beyond(distances[alarm], NOVEL_SHARE), calm) if alarm.any() else calm
        unusual = _beyond(distances / np.where(alarm, alarmed, calm), UNUSUAL_SHARE)
        return replace(made, limits=np.array([calm, alarmed, unusual], np.float32))

    def novelty(self, features: Rows, alarm: Flags) -> Floats:
        """Above 1, an input is unlike the calibration cases. NaN where the features are."""
        return by_chunk(self._remoteness, features) / self.limits[alarm.astype(int)]

    def sustained(self, novelty: ArrayLike) -> bool:
        """Whether too many of these inputs are unusual. Twice the usual share is allowed, as it is an estimate."""
        known = np.asarray(novelty, float)
        known = known[~np.isnan(known)]
        unusual = int((known > self.limits[2]).sum())
        return bool(unusual and bdtrc(unusual - 1, len(known), 2 * UNUSUAL_SHARE) < CHANCE)

    def _remoteness(self, features: Floats) -> Floats:
        distances, spacings = self._neighbours(features, NEIGHBOURS)
        return distances / spacings

    def _neighbours(self, features: Floats, count: int) -> tuple[Floats, Floats]:
        """For each case, the sums of the distances to its nearest landmarks, and of their radii.

        SciPy's search takes five times as long for one case, and a live verdict has no such time to spare.
        """
        standard = np.ascontiguousarray((features - self.centre) / self.scale, np.float32)
        return _nearest(standard, standard @ self.axes, self.weights, self.landmarks, self.radii, count)


@cached_njit(nogil=True, fastmath={"reassoc", "contract"})
def _nearest(
    standard: Floats, along: Floats, weights: Floats, landmarks: Floats, radii: Floats, count: int
) -> tuple[Floats, Floats]:
    distances, spacings = np.zeros(len(along), np.float32), np.zeros(len(along), np.float32)
    least, nearest, leading = np.empty(count, np.float32), np.zeros(count, np.int64), landmarks.shape[1]
    for case in range(len(along)):
        beyond = np.float32(0)  # the square that lies off the landmarks' axes
        for value in standard[case]:
            beyond += weights[-1] * value**2
        for axis in range(len(weights)):
            beyond += ((weights[axis] if axis >= leading else 0) - weights[-1]) * along[case, axis] ** 2
        least[:], worst = np.inf, 0
        for landmark in range(len(landmarks)):
            square = np.float32(0)
            for axis in range(leading):
                square += weights[axis] * (along[case, axis] - landmarks[landmark, axis]) ** 2
            if square < least[worst]:
                least[worst], nearest[worst] = square, landmark
                worst = int(least.argmax())
        for k in range(count):
            distances[case] += np.sqrt(np.maximum(least[k] + beyond, 0))
            spacings[case] += radii[nearest[k]]
    return distances, spacings


def _beyond(values: Floats, share: float) -> float:
    return float(np.quantile(values, 1 - share, method="higher"))
