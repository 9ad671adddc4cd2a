"""How far a case is from losing synchronism."""

import numpy as np

from dsa.arrays import Flags, Floats


def margin(peak_deg: Floats, separation_s: Floats, stable: Flags, limit_deg: float, quick_s: float) -> Floats:
    """From 1, with no swing, to -1. For a stable case it is both papers' stability index.

    An unstable run stops early, so its margin is how soon it separated: -1 within `quick_s`, and nearer 0 the later.
    """
    haste = quick_s / np.maximum(separation_s, quick_s)
    return np.where(stable, (limit_deg - peak_deg) / (limit_deg + peak_deg), -haste)
