"""What both engines write down during a run: a row of `steps` for each step, and a row of `looks` now and then.

Machines and buses are positions in the grid.
"""

import numpy as np
from numba import njit

from dsa.sim.events import INSTANT_S

TIME_S = 0  # in both tables

# Steps. All but the spread are of the largest island.
SPREAD_DEG = 1  # the largest angle between two synchronous machines of one island
MEAN_SPEED_PU = 2  # the inertia-weighted mean speed, less 1
SWING_SPEED_PU = 3  # the inertia-weighted RMS of the speeds about that mean
WIDEST_SWING_PU = 4  # the speed farthest from that mean, less the mean
FASTEST, SLOWEST = 5, 6  # machines
STEP_COLUMNS = 7

# Looks, from the last event on.
# The voltages are of the largest island. They are NaN, and their buses -1, until they count as recovered.
LOWEST_VOLTAGE_PU, LOWEST_BUS, HIGHEST_VOLTAGE_PU, HIGHEST_BUS = 1, 2, 3, 4
ANGLES_DEG = 5  # from here, a column per generator: its rotor angle from its island's centre of inertia, or zero
LOOK_INTERVAL_S = 0.25

# Allocation is stated, or these would inherit its absence from the batch engine's run loop. Numba's own cache would
# not notice a change to another file, so only the run loop's cache holds them.
compiled = njit(error_model="numpy", _nrt=True)  # type: ignore[call-overload]


@compiled
def next_look_s(time_s: float, recovered_s: float, end_s: float) -> float:
    """Looks are evenly spaced. One falls where voltages start to count as recovered, and one at the end."""
    passed = np.floor((time_s + INSTANT_S - recovered_s) / LOOK_INTERVAL_S)
    return min(recovered_s + (passed + 1) * LOOK_INTERVAL_S, end_s)
