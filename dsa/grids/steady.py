"""The steady-state features of operating points, named by equipment so that they mean the same after an outage."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dsa.arrays import Complexes
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.seasons import branch_names

# A feature is named KIND:EQUIPMENT. Equipment that is out has zero for both of its kinds.
LINES, BUSES = ("line_p_mw", "line_q_mvar"), ("v_pu", "angle_deg")
GENERATORS, LOADS = ("gen_p_mw", "gen_q_mvar"), ("load_p_mw", "load_q_mvar")
PAIRS = (LINES, BUSES, GENERATORS, LOADS)
KINDS = tuple(kind for pair in PAIRS for kind in pair)


def steady_state(grid: Grid, points: Sequence[OperatingPoint]) -> pd.DataFrame:
    """A row per point. A line's flow is the one that enters it at its lower-numbered bus."""
    buses, branches, ends = grid.buses, grid.branches, grid.branches.ends
    voltage, load, generation, online = (
        np.array([getattr(point, name) for point in points])
        for name in ("voltage", "load", "generation", "branch_online")
    )
    branch, end = np.arange(len(ends)), buses.number[ends].argmin(axis=1)
    current = (branches.admittance[branch, end] * voltage[:, ends]).sum(axis=2)
    flow = np.where(online, voltage[:, ends[branch, end]] * current.conj(), 0)
    numbers, real = buses.number.astype(str), buses.number > 0
    loaded = real & (buses.load != 0)

    def power(values: Complexes) -> tuple[Complexes, Complexes]:
        return values.real * grid.base_mva, values.imag * grid.base_mva

    parts = {
        LINES: (np.array(branch_names(grid))[branches.is_line], power(flow[:, branches.is_line])),
        BUSES: (numbers[real], (abs(voltage[:, real]), np.angle(voltage[:, real], deg=True))),
        GENERATORS: (grid.generator_names, power(generation)),
        LOADS: (numbers[loaded], power(load[:, loaded])),
    }
    columns = [f"{kind}:{name}" for pair, (names, _) in parts.items() for kind in pair for name in names]
    values = np.hstack([values for _, pair in parts.values() for values in pair])
    return pd.DataFrame(values.astype(np.float32), columns=columns)


def of_kinds(names: Iterable[str], kinds: Sequence[str] = KINDS) -> list[str]:
    """Those of `names` that are features of these kinds."""
    return [name for name in names if name.partition(":")[0] in kinds and ":" in name]
