"""Broyden's second method, for a lane whose voltages swing to and fro from one iteration to the next.

Only a few directions swing, those of a weak pocket, and they change slowly. So the secants of one stage serve the next.
"""

import numpy as np

from dsa.arrays import Floats
from dsa.sim.batch.jit import inner, summing
from dsa.sim.batch.tables import Lanes, Vectors

KEPT = 4  # secants. After them a lane holds its last iteration, and the one that it is working on.
LAST, NEXT, SLOTS = KEPT, KEPT + 1, KEPT + 2
SOLVED, RESIDUAL = 0, 1  # the voltages, and those less their guess
LONGEST_STEP = 4.0  # in residuals


@inner
def improve(vectors: Vectors, lanes: Lanes, lane: int) -> bool:
    """Puts the next guess in place of the solved voltages. False, leaving them alone, if it has none to trust."""
    state, slots = lanes.state[lane], lanes.secants[lane]
    _remember(vectors, lanes, lane)
    solved, residual, whole = slots[NEXT, SOLVED], slots[NEXT, RESIDUAL], slots[LAST, RESIDUAL]
    for age in range(min(state.secants, KEPT)):
        secant = slots[(state.secants - 1 - age) % KEPT]
        share = _dot(secant[RESIDUAL], residual) / _dot(secant[RESIDUAL], secant[RESIDUAL])
        _subtract(solved, share, secant[SOLVED])
        _subtract(residual, share, secant[RESIDUAL])
    step = residual
    for k in range(len(step)):
        step[k] = solved[k] - slots[LAST, SOLVED, k] + whole[k]
    # A step against the residual heads for a solution that is not stable, and a long one may leap to another.
    if not (state.secants and _dot(step, whole) > 0 and _dot(step, step) < LONGEST_STEP**2 * _dot(whole, whole)):
        state.secants = 0
        return False
    for k, row in enumerate(vectors.guessed):
        vectors.voltage[row, lane] = solved[k]
    return True


@inner
def _remember(vectors: Vectors, lanes: Lanes, lane: int) -> None:
    """Two iterations of one stage make a secant."""
    state, slots = lanes.state[lane], lanes.secants[lane]
    last, now = slots[LAST], slots[NEXT]
    for k, row in enumerate(vectors.guessed):
        now[SOLVED, k] = vectors.voltage[row, lane]
        now[RESIDUAL, k] = vectors.voltage[row, lane] - vectors.guess[row, lane]
    follows = state.secants >= 0 and state.iterations > 1
    for part in range(2):
        secant, new, old = slots[state.secants % KEPT, part], now[part], last[part]
        for k in range(len(new) if follows else 0):
            secant[k] = new[k] - old[k]
        for k in range(len(new)):
            old[k] = new[k]
    state.secants = max(state.secants + follows, 0)


@inner
def _subtract(values: Floats, share: float, others: Floats) -> None:
    for k in range(len(values)):
        values[k] -= share * others[k]


@summing
def _dot(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
