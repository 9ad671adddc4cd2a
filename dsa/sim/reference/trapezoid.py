"""The trapezoidal rule, solved by Newton's method for states and algebraic variables together.

ANDES balances power at each bus, which zero voltage always satisfies, and so its own solver can stay near zero after a
fault clears. Here each bus's mismatch is divided by its voltage, to balance current, and voltages are updated in
rectangular form. The network is then linear and has no false solution.
"""

from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from dsa.arrays import Flags, Floats
from dsa.sim.reference.adapter import Equations
from dsa.sim.reference.network import Topology

TOLERANCE = 1e-6  # on Newton's last change to any variable
STEADY = 1e-4  # the largest residual of a sound initial point
ACCURACY = 1e-3  # the error that one step may make in a state, absolute and relative
SHORTEST_S = 1e-5  # a step is not halved beyond this for accuracy,
SLIDING_S = 6e-4  # nor beyond this for Newton's method to converge
STEP_ITERATIONS, SETTLE_ITERATIONS = 12, 80
SMALLEST_PU = 1e-12  # keeps the angle of a bus's voltage defined


class BreakdownError(Exception):
    """The equations could not be solved. The message says where."""


class Trapezoid:
    def __init__(self, equations: Equations, network: Topology) -> None:
        """Start at the initial point, which must be a steady state of `network`."""
        self.equations = equations
        self.z: Floats = equations.start
        self._rhs: Floats = np.zeros_like(self.z)  # at z, and zero for a state held by its limit
        self._latest_rhs: Floats = self._rhs  # the same at Newton's last iterate
        self._trend: Floats = self._rhs  # dz/dt over the last step
        self._curvature: Floats = self._rhs
        self._last_step_s, self._longest_s = 0.0, np.inf
        self._worst = 0  # the variable that Newton last changed most
        self._factors: Any = None
        self._factored_for: tuple[float, Flags] = (0.0, self._rhs > 0)  # a step, and the variables that were pinned
        equations.evaluate(self.z)  # flags that an earlier run left behind must not reach the next evaluation
        self.switch(network)

        # Algebraic variables inside a unit may still have moved, where one device sets another's initial value.
        is_state = equations.time_constant > 0
        error = np.where(is_state, abs(self._rhs), 0)
        error[equations.may_start_moving] = 0
        moved = abs(self.z - equations.start)
        for rows in (is_state, equations.angle, equations.voltage):
            error[rows] += moved[rows]
        error[~self._live] = 0
        if not error[worst := error.argmax()] < STEADY:
            raise BreakdownError(f"{equations.names[worst]} does not start steady: off by {error[worst]:.2g}")

    def switch(self, network: Topology) -> None:
        """Change the network, and let the algebraic variables jump."""
        self._live = self.equations.switch(network)
        self._settle(self.z)

    def advance(self, step_s: float) -> None:
        """Move on by `step_s`, in halves and halves of halves where that is too long to solve or to be accurate."""
        if step_s <= self._longest_s:
            z, converged = self._newton(self.z + step_s * self._trend, step_s, STEP_ITERATIONS)
            if converged:
                error, curvature = self._local_error(z, step_s)
                self._longest_s = max(0.9 * step_s / np.cbrt(error), SHORTEST_S)
                if error < 1 or step_s <= SHORTEST_S:
                    self._trend, self.z, self._rhs = (z - self.z) / step_s, z, self._latest_rhs
                    self._curvature, self._last_step_s = curvature, step_s
                    return
            elif step_s <= SLIDING_S:
                # A state that slides along a discontinuity has no implicit solution at any step. One iteration is a
                # linearly implicit step, which crosses it.
                self._settle(self._newton(self.z, step_s, 1)[0])
                return
        self.advance(step_s / 2)
        self.advance(step_s / 2)

    def _local_error(self, z: Floats, step_s: float) -> tuple[float, Floats]:
        """The step's worst error in a state, as a share of what is allowed; and the states' second derivatives.

        The rule does not damp a mode much faster than its step. It makes it ring, which can throw a rotor out of step.
        """
        time_constant = self.equations.time_constant
        free = self._live & (time_constant > 0) & (self._latest_rhs != 0)
        curvature = np.where(free, (self._latest_rhs - self._rhs) / time_constant / step_s, 0)
        error = step_s**3 / 6 * abs(curvature - self._curvature) / (step_s + self._last_step_s)
        return np.max(error / (1 + abs(z)), where=free, initial=0) / ACCURACY, curvature

    def _settle(self, z: Floats) -> None:
        """Solve for the algebraic variables, with the states as they are."""
        self.z, self._trend, self._rhs = z, np.zeros_like(z), np.zeros_like(z)
        self._curvature, self._last_step_s, self._longest_s = np.zeros_like(z), 0.0, np.inf
        self.z, converged = self._newton(z, 0.0, SETTLE_ITERATIONS)
        if not converged:
            raise BreakdownError(f"no solution for {self.equations.names[self._worst]}")
        self._rhs = self._latest_rhs

    def _newton(self, z: Floats, step_s: float, iterations: int) -> tuple[Floats, bool]:
        """Solve `lag * (z - start) = gain * F(z) + carried`, which for an algebraic variable is F(z) = 0."""
        equations = self.equations
        is_state = equations.time_constant > 0
        lag = is_state.astype(float)
        gain = np.where(is_state, step_s / 2 / equations.time_constant, 1.0)
        carried = np.where(is_state, gain * self._rhs, 0)
        size = previous = np.inf
        for iteration in range(iterations + 1):
            rhs, lowest, highest = equations.evaluate(z)
            residual = lag * (z - self.z) - gain * rhs - carried
            wanted = z - residual
            allowed = wanted.clip(lowest, highest)
            pinned = (allowed != wanted) | ~self._live
            if size < TOLERANCE or iteration == iterations:
                pushing = ((z >= highest - TOLERANCE) & (rhs > 0)) | ((z <= lowest + TOLERANCE) & (rhs < 0))
                self._latest_rhs = np.where(pushing, 0, rhs)
                break
            residual = np.where(self._live, z - allowed, 0)
            scale = np.ones_like(z)  # turns power into current, and a change of angle into one of voltage
            scale[equations.angle] = scale[equations.voltage] = 1 / z[equations.voltage]
            # Old factors serve for as long as they gain a digit or so an iteration.
            stale = self._factors is None or not step_s or size > 0.2 * previous or iteration > 5
            if stale or abs(step_s - self._factored_for[0]) > 1e-9 or (pinned != self._factored_for[1]).any():
                self._factorise(z, rhs, lag, gain, pinned, scale)
                self._factored_for = step_s, pinned
            change = self._factors.solve(-residual * scale) if self._factors else np.full_like(z, np.nan)
            self._worst = int(abs(change).argmax())
            previous, size = size, abs(change[self._worst])
            if not np.isfinite(size):
                self._factors = None
                break
            if iteration >= STEP_ITERATIONS:  # full steps can go round a corner of a limiter for ever
                change *= 0.5
            z = self._moved(z, change)
        return z, size < TOLERANCE

    def _factorise(self, z: Floats, rhs: Floats, lag: Floats, gain: Floats, pinned: Flags, scale: Floats) -> None:
        a, v, every = self.equations.angle, self.equations.voltage, np.arange(len(z))
        rows, columns, values = self.equations.jacobian()
        p, q = rhs[a], rhs[v]
        # The last four terms come from dividing the power S by the voltage: dS - S (dv / v + j da).
        values = np.concatenate([-gain[rows] * values, lag, p / z[v], -q, q / z[v], p])
        rows, columns = np.concatenate([rows, every, a, a, v, v]), np.concatenate([columns, every, v, a, v, a])
        column_scale = scale.copy()
        column_scale[v] = 1
        keep = ~pinned[rows] & self._live[columns] & (values != 0)
        rows, columns = rows[keep], columns[keep]
        values = np.concatenate([values[keep] * scale[rows] * column_scale[columns], np.ones(pinned.sum())])
        where = np.concatenate([rows, every[pinned]]), np.concatenate([columns, every[pinned]])
        try:
            self._factors = splu(csc_array((values, where), (len(z), len(z))))
        except RuntimeError:  # singular
            self._factors = None

    def _moved(self, z: Floats, change: Floats) -> Floats:
        a, v = self.equations.angle, self.equations.voltage
        turned = z[v] + change[v] + 1j * change[a]
        moved = z + change
        moved[v] = np.maximum(abs(turned), SMALLEST_PU)
        moved[a] = self.z[a] + np.angle(turned * np.exp(1j * (z[a] - self.z[a])))
        return moved
