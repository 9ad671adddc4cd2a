"""How unlike two grids are: the distance between their classes' average profiles (transfer paper, equations 6, 7)."""

import warnings

import numpy as np

from dsa.arrays import Flags, Floats, Ints
from dsa.sim.results import Status

Profiles = dict[str, list[list[float]]]  # by class, [channel, sample]; a class without cases is left out

# DBA settles long before this many series, and its cost grows with their number.
MAX_SERIES = 200
ITERATIONS = 10


def barycentre(series: Floats) -> Floats:
    """The DTW barycentre average (DBA) of [case, sample]."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "h5py not installed|DBA loss is increasing")
        from tslearn.barycenters import dtw_barycenter_averaging

        series = series.astype(np.float64)[:, :, None]
        return dtw_barycenter_averaging(series, init_barycenter=series.mean(axis=0), max_iter=ITERATIONS).ravel()


def profiled_cases(unstable: Flags) -> Ints:
    """Enough of each class for its profile."""
    classes = np.flatnonzero(~unstable), np.flatnonzero(unstable)
    return np.concatenate([np.random.default_rng(0).permutation(members)[:MAX_SERIES] for members in classes])


def class_profiles(series: Floats, unstable: Flags) -> Profiles:
    """Each class's barycentre of each channel. `series` is [case, channel, sample]."""
    return {
        status.value: [barycentre(channel).tolist() for channel in series[members].swapaxes(0, 1)]
        for status, members in ((Status.STABLE, ~unstable), (Status.UNSTABLE, unstable))
        if members.any()
    }


def dissimilarity(first: Profiles, second: Profiles) -> float:
    """The Euclidean distance between the profiles of the nearer class; infinite if the grids share no class."""
    gaps = [np.subtract(first[status], second[status]) for status in first.keys() & second.keys()]
    return float(min(map(np.linalg.norm, gaps), default=np.inf))
