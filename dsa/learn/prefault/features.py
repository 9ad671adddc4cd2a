"""From a table of operating points to a network's inputs. Columns are found by name, never by position."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dsa.arrays import Floats
from dsa.errors import InputError
from dsa.grids.seasons import MIN_COMMON_SHARE
from dsa.grids.steady import BUSES, GENERATORS, LINES, LOADS, PAIRS, of_kinds

SUBSETS: dict[str, tuple[str, ...]] = {
    "I": LINES,
    "II": LINES + BUSES,
    "III": LINES + GENERATORS + LOADS,
    "IV": LINES + BUSES + GENERATORS + LOADS,
}
# A feature that hardly varies in training is not blown up beyond this, in its own unit.
LEAST_SPREAD = {"v_pu": 1e-3, "angle_deg": 0.1}
LEAST_SPREAD_MVA = 1.0


def select(features: Sequence[str], table: pd.DataFrame) -> Floats:
    """[point, feature]. Equipment that a case of the grid leaves out is out of service. Another grid is refused."""
    ours, theirs = set(features), of_kinds(table.columns, list({name.partition(":")[0] for name in features}))
    if len(ours.intersection(theirs)) < MIN_COMMON_SHARE * max(len(ours), len(theirs)):
        missing, unknown = [name for name in features if name not in table], [n for n in theirs if n not in ours]
        causes = [f"it {verb} {some(names)}" for verb, names in (("lacks", missing), ("has", unknown)) if names]
        raise InputError(f"this is not the grid that the model was trained on: {', and '.join(causes)}")
    values = table.reindex(columns=features, fill_value=0).to_numpy(np.float32, copy=True)
    if angles := [k for k, name in enumerate(features) if name.startswith(f"{BUSES[1]}:")]:
        values[:, angles] = _about_their_mean(values[:, angles])
    return values


def out_of_service(table: pd.DataFrame) -> pd.DataFrame:
    """[point, equipment], each named by its first feature."""
    flags = {}
    for first, second in PAIRS:
        for name in of_kinds(table.columns, [first]):
            flags[name] = (table[name] == 0) & (table.get(name.replace(first, second, 1), 0) == 0)
    return pd.DataFrame(flags)


def least_spreads(features: Sequence[str]) -> Floats:
    return np.array([LEAST_SPREAD.get(name.partition(":")[0], LEAST_SPREAD_MVA) for name in features], np.float32)


def some(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _about_their_mean(angle_deg: Floats) -> Floats:
    """So that the choice of reference bus makes no difference."""
    phasors = np.exp(1j * np.radians(angle_deg))
    return np.angle(phasors * phasors.sum(axis=1, keepdims=True).conj(), deg=True)
