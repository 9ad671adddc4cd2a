"""How unlike two grids are: the distance between their classes' average profiles (transfer paper, equations 6, 7)."""

import warnings
from collections.abc import Sequence

import numpy as np

from dsa.arrays import Flags, Floats, Ints
from dsa.sim.results import Status

Profiles = dict[str, list[list[float]]]  # by class, [channel, sample]; a class without cases is left out

# DBA settles long before this many series, and its cost grows with their number.
MAX_SERIES = 200
ITERATIONS = 10


def barycentre(series: Sequence[Floats]) -> Floats:
    """The DTW barycentre average (DBA) of one or more series, as long as the longest of them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "h5py not installed|DBA loss is increasing")
        from tslearn.barycenters import dtw_barycenter_averaging

        length = max(map(len, series))
        start = np.mean([_stretched(one, length) for one in series], axis=0)
        ragged = [np.asarray(one, np.float64) for one in series]
        return dtw_barycenter_averaging(ragged, init_barycenter=start[:, None], max_iter=ITERATIONS).ravel()


def profiled_cases(unstable: Flags) -> Ints:
    """Enough of each class for its profile."""
    classes = np.flatnonzero(~unstable), np.flatnonzero(unstable)
    return np.concatenate([np.random.default_rng(0).permutation(members)[:MAX_SERIES] for members in classes])


def class_profiles(series: Sequence[Floats] | Floats, unstable: Flags) -> Profiles:
    """Each class's barycentre of each channel. `series` is [case][channel, sample], of any lengths."""
    profiles = {}
    for status, members in ((Status.STABLE, np.flatnonzero(~unstable)), (Status.UNSTABLE, np.flatnonzero(unstable))):
        if cases := [series[k] for k in members.tolist()]:
            profiles[status.value] = [barycentre(channel).tolist() for channel in zip(*cases, strict=True)]
    return profiles


def dissimilarity(first: Profiles, second: Profiles) -> float:
    """The Euclidean distance between the profiles of the nearer class; infinite if the grids share no class."""
    return min((_distance(first[status], second[status]) for status in first.keys() & second.keys()), default=np.inf)


def _distance(first: list[list[float]], second: list[list[float]]) -> float:
    length = max(len(first[0]), len(second[0]))
    gaps = [_stretched(a, length) - _stretched(b, length) for a, b in zip(first, second, strict=True)]
    return float(np.linalg.norm(gaps))


def _stretched(series: Sequence[float] | Floats, length: int) -> Floats:
    return np.interp(np.linspace(0, 1, length), np.linspace(0, 1, len(series)), series)
