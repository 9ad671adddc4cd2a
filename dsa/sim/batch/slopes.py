"""The slopes of a group's equations at its initial point, by finite differences.

Under high gain even a tiny nudge drives a signal into a limit that it is far from. So every comparison keeps the
outcome that it has at rest, and only those that are tied there follow the nudge.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dsa.arrays import Floats
from dsa.sim.batch.compiler.unit import FUNCTIONS
from dsa.sim.batch.groups import Group

NUDGE = 1e-6
TIE = 1e-8  # two signals this close are equal, but for rounding
JUMP = 1e-3  # the least step in a rate or a current that counts as one


def jacobians(group: Group) -> Floats:
    """[unit, rates and current, states and voltages].

    At a corner this is the mean of the slopes to either side. A state that rests on a limit has a jump on one side,
    and there the other side is taken.
    """
    start, states = group.base, group.layout.states
    inputs = states + 2 * len(start.voltages)
    nudges = NUDGE * np.hstack([*(size * np.eye(inputs) for size in (1, 2, -1, -2)), np.zeros((inputs, 1))])[..., None]
    voltages = [v + nudges[states + 2 * k] + 1j * nudges[states + 2 * k + 1] for k, v in enumerate(start.voltages)]
    nudged = [x + nudge for x, nudge in zip(start.states, nudges, strict=False)]
    rates, current = group.evaluate(nudged, voltages, functions=DECIDED_AT_REST)
    outputs = np.concatenate([rates, [current.real, current.imag]])
    up, far_up, down, far_down = np.split(outputs[:, :-1] - outputs[:, -1:], 4, axis=1)
    # Taken between two nudges to the same side, a slope holds no jump, however steep it is.
    above, below = (far_up - up) / NUDGE, (down - far_down) / NUDGE
    jumps_up, jumps_down = abs(2 * up - far_up) > JUMP, abs(2 * down - far_down) > JUMP
    slopes = np.where(jumps_up == jumps_down, (above + below) / 2, np.where(jumps_up, below, above))
    return np.where(start.online, slopes, 0).transpose(2, 0, 1)


def _at_rest(value: Any) -> Any:
    """Of a signal [nudge, unit], whose last nudge is none; or of a constant."""
    return value[-1] if np.ndim(value) == 2 else value


def _decided(name: str, a: Any, b: Any, if_below: Any, if_above: Any) -> Any:
    gap = _at_rest(a - b)
    return np.where(gap < -TIE, if_below, np.where(gap > TIE, if_above, FUNCTIONS[name](a, b)))


DECIDED_AT_REST: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "less": lambda a, b: _decided("less", a, b, 1.0, 0.0),
    "minimum": lambda a, b: _decided("minimum", a, b, a, b),
    "maximum": lambda a, b: _decided("maximum", a, b, b, a),
    "abs": lambda x: _decided("maximum", x, -x, -x, x),
    # A limit that is held open no longer keeps what is under a root from going negative.
    "sqrt": lambda x: np.sqrt(np.where(_at_rest(x) >= 0, np.maximum(x, 0), x)),
}
