"""The vector code of a run. Phasors take two rows, real then imaginary."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dsa.sim.batch.compiler.functions import FUNCTIONS, abs_, atan2, maximum, rint, sqrt, where
from dsa.sim.batch.compiler.lanes import Index, IndexArray, LaneArray, SharedArray, loop
from dsa.sim.batch.compiler.unit import Program

# Rows of the `stage` array, in which each lane says what the next pass does for it.
KEEP, STEP, WEIGHT, STARTING, EXTRAPOLATE, RELAX, MISMATCH, SURPRISE, STAGE_ROWS = range(9)


class Layout(NamedTuple):
    """Where a unit's numbers lie.

    Its rows of lane memory are: online, the states, their increments, the last injection, and the constants that
    depend on the operating point. Its shared numbers are: the Norton admittance, the weight of its mismatch, and the
    other constants.
    """

    states: int
    per_lane: tuple[bool, ...]  # of each constant
    linear: bool  # whether the Norton injection is the same at any voltage, so that one network solve is exact

    @property
    def injection(self) -> int:
        return 1 + 2 * self.states

    @property
    def first_constant(self) -> int:
        return self.injection + (0 if self.linear else 2)

    @property
    def rows(self) -> int:
        return self.first_constant + sum(self.per_lane)

    @property
    def shared(self) -> int:
        return 3 + self.per_lane.count(False)


class _Unit:
    """The unit that a kernel's loop has reached."""

    def __init__(self, program: Program, layout: Layout, k: Index, memory: Any, shared: Any, nodes: Any) -> None:
        self.equations, self.row = program.function(FUNCTIONS), k * layout.rows
        self.online = memory[self.row]
        self.states = [memory[self.row + 1 + n] for n in range(layout.states)]
        self.g, self.b, self.weight, *numbers = (shared[k * layout.shared + n] for n in range(layout.shared))
        own = [memory[self.row + n] for n in range(layout.first_constant, layout.rows)]
        self.constants = [(own if per_lane else numbers).pop(0) for per_lane in layout.per_lane]
        self.nodes = [nodes[k * len(program.terminals) + n] * 2 for n in range(len(program.terminals))]

    def terminals(self, voltage: LaneArray) -> list[Any]:
        return [(voltage[node], voltage[node + 1]) for node in self.nodes]

    def injection(self, states: list[Any], voltages: list[Any]) -> tuple[Any, Any]:
        """The current source beside the Norton admittance."""
        (vr, vi), (ir, ii) = voltages[0], self.equations(states, self.constants, voltages)[2]
        real, imaginary = ir + self.g * vr - self.b * vi, ii + self.g * vi + self.b * vr
        return where(self.online, real, 0), where(self.online, imaginary, 0)


def advancer(program: Program, layout: Layout) -> Callable[..., None]:
    def advance(
        count: Index,
        memory: LaneArray,
        shared: SharedArray,
        nodes: IndexArray,
        voltage: LaneArray,
        stage: LaneArray,
        guess: LaneArray,
        current: LaneArray,
    ) -> None:
        """One Runge-Kutta stage of every unit, and the currents that the new states inject."""
        keep, step, weight, starting = (stage[row] for row in (KEEP, STEP, WEIGHT, STARTING))
        for k in loop(0, count):
            unit = _Unit(program, layout, k, memory, shared, nodes)
            held, _, _, rates = unit.equations(unit.states, unit.constants, unit.terminals(voltage))
            states = []
            for n, (state, inside, rate) in enumerate(zip(unit.states, held, rates, strict=True)):
                increment = keep * memory[unit.row + 1 + layout.states + n] + step * unit.online * rate
                # Within a step a state runs on past its limit, though the equations see it held there. To stop it
                # or move it back between stages would upset the sum that they build, and leave it short of the limit.
                states.append(where(starting, inside, state) + weight * increment)
                memory[unit.row + 1 + n], memory[unit.row + 1 + layout.states + n] = states[-1], increment
            at = [(1.0, 0.0)] * len(unit.nodes) if layout.linear else unit.terminals(guess)
            for part, value in enumerate(unit.injection(states, at)):
                current[unit.nodes[0] + part] += value
                if not layout.linear:
                    memory[unit.row + layout.injection + part] = value

    return advance


def checker(program: Program, layout: Layout) -> Callable[..., None]:
    def check(
        count: Index, memory: LaneArray, shared: SharedArray, nodes: IndexArray, voltage: LaneArray, stage: LaneArray
    ) -> None:
        """How far the injections at the guessed voltages are from those at the solved ones."""
        for k in loop(0, count):
            unit = _Unit(program, layout, k, memory, shared, nodes)
            real, imaginary = unit.injection(unit.states, unit.terminals(voltage))
            row = unit.row + layout.injection
            mismatch = abs_(real - memory[row]) + abs_(imaginary - memory[row + 1])
            stage[MISMATCH] = maximum(stage[MISMATCH], unit.weight * mismatch)

    return check


def predict(
    count: Index, nodes: IndexArray, voltage: LaneArray, stage: LaneArray, guess: LaneArray, before: LaneArray
) -> None:
    """The next guess: along the trend in a lane that moves on, or toward the solution in one that iterates.

    How far the last guess was out tells how fast things are changing, which sets the step.
    """
    extrapolate, relax, moving, surprise = stage[EXTRAPOLATE], stage[RELAX], stage[WEIGHT], stage.registers(1)
    surprise[0] = stage[SURPRISE]
    for k in loop(0, count):
        errors = []
        for row in (nodes[k] * 2, nodes[k] * 2 + 1):
            now = voltage[row]
            errors.append(guess[row] - now)
            # A lane's last case may have left NaN behind, which a product with zero would keep.
            ahead = where(extrapolate, extrapolate * (now - before[row]), 0)
            guess[row] = now + ahead + where(relax, relax * errors[-1], 0)
            before[row] = where(moving, now, before[row])
        surprise[0] = maximum(surprise[0], errors[0] * errors[0] + errors[1] * errors[1])
    stage[SURPRISE] = surprise[0]


def solve(
    count: Index,
    starts: IndexArray,
    rows: IndexArray,
    lower: LaneArray,
    pivots: LaneArray,
    upper: LaneArray,
    current: LaneArray,
    voltage: LaneArray,
) -> None:
    """Voltages from currents, by each lane's own factors L D U. Leaves the currents at zero for the next pass."""
    for column in loop(0, count):
        xr, xi = current[column * 2], current[column * 2 + 1]
        for entry in loop(starts[column], starts[column + 1]):
            row, lr, li = rows[entry] * 2, lower[entry * 2], lower[entry * 2 + 1]
            current[row], current[row + 1] = current[row] - lr * xr + li * xi, current[row + 1] - lr * xi - li * xr
    total = voltage.registers(4)
    for k in loop(0, count):
        column = count - 1 - k
        xr, xi, dr, di = (array[column * 2 + part] for array in (current, pivots) for part in (0, 1))
        total[0], total[1], total[2], total[3] = dr * xr, di * xi, dr * xi, di * xr
        current[column * 2] = current[column * 2 + 1] = 0.0
        last = starts[column + 1] - 1
        for back in loop(0, last + 1 - starts[column]):  # one falling stream, which the processor prefetches
            entry = last - back
            row, ur, ui = rows[entry] * 2, upper[entry * 2], upper[entry * 2 + 1]
            vr, vi = voltage[row], voltage[row + 1]
            for n, product in enumerate((ur * vr, ui * vi, ur * vi, ui * vr)):
                total[n] -= product
        voltage[column * 2], voltage[column * 2 + 1] = total[0] - total[1], total[2] + total[3]


def measure(count: Index, frame: LaneArray) -> None:
    """Turns one case's phasors into a PMU frame. Here the lanes are PMUs.

    `frame` holds five blocks of `count` rows: real and imaginary parts, then magnitude, angle and angle turned.
    """
    for k in loop(0, count):
        real, imaginary, last = frame[k], frame[count + k], frame[count * 3 + k]
        magnitude = sqrt(real * real + imaginary * imaginary)
        angle = atan2(imaginary, real) * (180 / np.pi)
        angle = where(magnitude, angle + 360 * rint((last - angle) * (1 / 360)), last)
        frame[count * 2 + k], frame[count * 3 + k], frame[count * 4 + k] = magnitude, angle, angle - last
