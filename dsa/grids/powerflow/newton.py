"""The compiled iteration behind `power_flow`: Newton's method in polar form.

A unit's voltage control is a very steep droop, Q = Q0 + gain × (set point − V), clipped at its limits. That one
rule covers remote control and units that share a bus, and it leaves the Jacobian's pattern the same throughout.
"""

from typing import NamedTuple

import numpy as np

from dsa.arrays import Complexes, Flags, Floats, Ints
from dsa.grids.powerflow.sparse import Pattern, solve_in_place
from dsa.jit import cached_njit

TOLERANCE_PU = 1e-7
MAX_ITERATIONS = 60
# Limits and losses are judged only once the mismatch is below this; earlier iterates are too rough.
NEAR_PU = 0.1
# A start from a solved case that is still not near after this many iterations in a row is heading nowhere.
MAX_ROUGH_ITERATIONS = 6
MAX_ANGLE_STEP_RAD = 1.0
MAX_VOLTAGE_STEP_PU = 0.25
# A unit that keeps crossing its limit stays there, which ends any cycle.
MAX_RELEASES = 4
# The swing bus keeps this much of the change in losses, so that sharing it out does not go on for ever.
UNSHARED_PU = 0.005


class Units(NamedTuple):
    """What stays the same from one power flow to the next, per generator."""

    bus: Ints
    island: Ints
    regulated_bus: Ints
    v_set: Floats
    gain: Floats
    q_min: Floats
    q_max: Floats
    p_min: Floats
    p_max: Floats
    regulator_slot: Ints  # of (bus, regulated bus) in the pattern


class Given(NamedTuple):
    """What one power flow must meet."""

    swing_island: Ints  # per bus: -1 at all but swing buses
    load: Complexes
    online: Flags  # per generator
    p: Floats


class State(NamedTuple):
    q: Floats  # per generator
    at_limit: Ints  # per generator: -1, 0 or 1
    magnitude: Floats  # of each bus's voltage
    angle: Floats


@cached_njit(error_model="numpy")
def share_by_headroom(units: Units, online: Flags, p: Floats, shortfall: Floats) -> bool:
    """Add each island's shortfall to `p`, in proportion to the room each unit has left. False if it won't fit."""
    room, total = np.zeros(len(p)), np.zeros(len(shortfall))
    for g in range(len(p)):
        if online[g]:
            room[g] = max(0.0, units.p_max[g] - p[g] if shortfall[units.island[g]] > 0 else p[g] - units.p_min[g])
            total[units.island[g]] += room[g]
    for g in range(len(p)):
        if room[g] > 0:
            p[g] += shortfall[units.island[g]] * room[g] / total[units.island[g]]
    enough = True
    for k in range(len(total)):
        enough &= abs(shortfall[k]) <= total[k] + UNSHARED_PU
    return enough


@cached_njit(error_model="numpy")
def iterate(
    pattern: Pattern, admittance: Complexes, units: Units, given: Given, state: State, from_solved: bool
) -> tuple[bool, int, Floats]:
    """Solve in place, from the values in `given.p` and `state`.

    `from_solved` says that `state` is the base solution; the change in losses is then shared by headroom.
    Returns whether it converged, the bus with the largest mismatch at the best iterate, and the mismatch [bus, 2],
    which at swing buses is the active power that they must add.
    """
    swing_island, load, online, p = given
    q, at_limit, magnitude, angle = state
    size = len(load)
    q_start, releases = q.copy(), np.zeros(len(q), np.int64)
    voltage, power = np.empty(size, np.complex128), np.empty(size, np.complex128)
    blocks, mismatch = np.empty((len(admittance), 4)), np.empty((size, 2))
    best, worst_bus, rough = np.inf, 0, 0
    for _ in range(MAX_ITERATIONS):
        for i in range(size):
            voltage[i] = complex(magnitude[i] * np.cos(angle[i]), magnitude[i] * np.sin(angle[i]))
        _differentiate(pattern, admittance, voltage, magnitude, power, blocks)
        largest, bus = _balance(units, given, state, q_start, power, mismatch)
        if largest < best or best == np.inf:
            best, worst_bus = largest, bus
        rough = 0 if largest < NEAR_PU else rough + 1
        if largest == np.inf or (from_solved and rough > MAX_ROUGH_ITERATIONS):
            break
        if largest < NEAR_PU:
            changed = _apply_limits(units, online, q_start, at_limit, releases, magnitude)
            if from_solved:
                shortfall = np.zeros(len(p))
                for i in range(size):
                    if swing_island[i] >= 0 and abs(mismatch[i, 0]) > UNSHARED_PU:
                        shortfall[swing_island[i]] += mismatch[i, 0]
                for k in range(len(shortfall)):
                    changed |= abs(shortfall[k]) > UNSHARED_PU
                if not share_by_headroom(units, online, p, shortfall):
                    break
            if largest < TOLERANCE_PU and not changed:
                return True, bus, mismatch
            _balance(units, given, state, q_start, power, mismatch)
        for g in range(len(q)):
            if online[g] and at_limit[g] == 0:
                blocks[units.regulator_slot[g], 3] += units.gain[g]
        _step(pattern, swing_island, blocks, mismatch, magnitude, angle)
    return False, worst_bus, mismatch


@cached_njit(error_model="numpy")
def _differentiate(
    pattern: Pattern, admittance: Complexes, voltage: Complexes, magnitude: Floats, power: Complexes, blocks: Floats
) -> None:
    """The power that flows into the network at each bus, and d(P, Q)/d(angle, magnitude)."""
    for i in range(len(voltage)):
        total = 0j
        for s in range(pattern.start[i], pattern.start[i + 1]):
            k = pattern.column[s]
            term = voltage[i] * (admittance[s] * voltage[k]).conjugate()
            total += term
            per_volt = 1 / magnitude[k]
            blocks[s, 0], blocks[s, 1] = term.imag, term.real * per_volt
            blocks[s, 2], blocks[s, 3] = -term.real, term.imag * per_volt
        power[i], s = total, pattern.diagonal[i]
        blocks[s, 0] -= total.imag
        blocks[s, 1] += total.real / magnitude[i]
        blocks[s, 2] += total.real
        blocks[s, 3] += total.imag / magnitude[i]


@cached_njit(error_model="numpy")
def _wanted_q(units: Units, g: int, q_start: Floats, magnitude: Floats) -> float:
    return q_start[g] + units.gain[g] * (units.v_set[g] - magnitude[units.regulated_bus[g]])


@cached_njit(error_model="numpy")
def _balance(
    units: Units, given: Given, state: State, q_start: Floats, power: Complexes, mismatch: Floats
) -> tuple[float, int]:
    """Update `state.q` and `mismatch`. Returns the largest mismatch and its bus."""
    swing_island, load, online, p = given
    q, at_limit, magnitude, _ = state
    for i in range(len(load)):
        mismatch[i, 0], mismatch[i, 1] = power[i].real + load[i].real, power[i].imag + load[i].imag
    for g in range(len(q)):
        if online[g]:
            limit = units.q_max[g] if at_limit[g] > 0 else units.q_min[g]
            q[g] = limit if at_limit[g] else _wanted_q(units, g, q_start, magnitude)
            mismatch[units.bus[g], 0] -= p[g]
            mismatch[units.bus[g], 1] -= q[g]
    largest, bus = 0.0, 0
    for i in range(len(load)):
        error = abs(mismatch[i, 1]) + (swing_island[i] < 0) * abs(mismatch[i, 0])
        if not np.isfinite(error):
            return np.inf, i
        if error > largest:
            largest, bus = error, i
    return largest, bus


@cached_njit(error_model="numpy")
def _apply_limits(
    units: Units, online: Flags, q_start: Floats, at_limit: Ints, releases: Ints, magnitude: Floats
) -> bool:
    """Hold units at the limits they pass, and release those whose voltage has come back. True if any changed."""
    changed = False
    for g in range(len(online)):
        if online[g] and units.q_min[g] < units.q_max[g]:
            wanted = _wanted_q(units, g, q_start, magnitude)
            side = int(wanted > units.q_max[g]) - int(wanted < units.q_min[g])
            if at_limit[g] == 0 and side != 0:
                at_limit[g], changed = side, True
            elif at_limit[g] != side and releases[g] < MAX_RELEASES:
                at_limit[g], changed = 0, True
                releases[g] += 1
    return changed


@cached_njit(error_model="numpy")
def _step(
    pattern: Pattern, swing_island: Ints, blocks: Floats, mismatch: Floats, magnitude: Floats, angle: Floats
) -> None:
    for i in range(len(angle)):
        if swing_island[i] >= 0:  # its angle is given, in place of its active power
            for s in range(pattern.start[i], pattern.start[i + 1]):
                blocks[s, 0] = blocks[s, 1] = 0.0
            blocks[pattern.diagonal[i], 0], mismatch[i, 0] = 1.0, 0.0
    solve_in_place(pattern, blocks, mismatch)
    excess = 1.0
    for i in range(len(angle)):
        excess = max(excess, abs(mismatch[i, 0]) / MAX_ANGLE_STEP_RAD, abs(mismatch[i, 1]) / MAX_VOLTAGE_STEP_PU)
    for i in range(len(angle)):
        angle[i] -= mismatch[i, 0] / excess
        magnitude[i] -= mismatch[i, 1] / excess
