"""A generating unit's devices as one set of equations: what the compiler's stages hand to each other.

Expressions are Python text over the names MODEL_name and the functions of `FUNCTIONS`. Truth values are 0 and 1.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import BaseModel

OWN_BUS = "bus"

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "abs", "sign", "conj", "rint")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "where", "isnan", "radians", "pi", "nan")},
    "atan": np.arctan,
    "atan2": np.arctan2,
    "re": np.real,
    "im": np.imag,
    "arg": np.angle,
    "less": lambda a, b: np.less(a, b) * 1.0,
    "equal": lambda a, b: np.equal(a, b) * 1.0,
}


class Parameter(BaseModel):
    model: str
    name: str
    default: float | None  # None for a link to a bus or a branch
    rating_power: int = 0  # the value on the system base is the given one times (rating / base) ** rating_power


class Limit(BaseModel):
    """A constant limit, which widens if the initial point lies beyond it."""

    name: str
    variable: str
    is_upper: bool


class Unit(BaseModel):
    models: tuple[str, ...]
    parameters: dict[str, Parameter] = {}
    initial: dict[str, str] = {}  # of every constant and variable
    equations: dict[str, str] = {}  # time constant * d(variable)/dt, or a residual where there is no time constant
    time_constants: dict[str, str] = {}
    state_limits: dict[str, tuple[str | None, str | None]] = {}
    terminals: list[str] = [OWN_BUS]  # names that hold a bus. Its voltage is TERMINAL__v at the angle TERMINAL__a
    power_drawn: dict[str, str] = {"a": "0", "v": "0"}  # P and Q, under ANDES's names for their bus equations
    limits: list[Limit] = []
    impossible: list[tuple[str, str, str]] = []  # model, condition, message
    moved: list[tuple[str, str, str]] = []  # likewise, for thresholds that give way to the initial point
    machine: str | None = None


class Program(BaseModel):
    """A unit's explicit equations, specialised on its flags and zeros.

    `source` defines equations(states, constants, voltages), which returns the states held within their limits, their
    rates, the current that the unit injects, and the rates as they are before a limit stops them.
    """

    source: str
    states: list[str]
    constants: list[str]  # expressions, evaluated at the initial point
    terminals: list[str]

    def function(self, functions: dict[str, Any]) -> Callable[..., Any]:
        """`equations`, on the kind of number that `functions` work on."""
        scope = dict(functions)
        exec(self.source, scope)
        return scope["equations"]
