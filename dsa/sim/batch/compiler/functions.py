"""The functions of generated code, on lanes. LLVM has no vector sine or arctangent, so those are polynomials."""

from collections.abc import Callable
from functools import cache, wraps
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dsa.sim.batch.compiler import unit
from dsa.sim.batch.compiler.lanes import LaneValue, Number

FUNCTIONS: dict[str, Callable[..., Any]] = {}
PI_HEAD = 3.140625  # few enough bits that its multiples are exact

# Each as a function of x squared: its range of x, and the degrees that reach single and double precision.
SERIES: dict[str, tuple[Any, float, int, int]] = {
    "sin": (lambda x: np.sin(x) / x, np.pi / 2, 4, 8),
    "cos": (np.cos, np.pi / 2, 4, 8),
    "atan": (lambda x: np.arctan(x) / x, 1.0, 7, 16),
}


def on_lanes(function: Callable[..., Any], name: str = "") -> Callable[..., Any]:
    """Registers a function. Plain numbers among its arguments are spread over the lanes."""
    name = name or function.__name__

    @wraps(function)
    def lifted(*arguments: Number) -> Number:
        like = next((argument for argument in arguments if isinstance(argument, LaneValue)), None)
        return float(unit.FUNCTIONS[name](*arguments)) if like is None else function(*map(like.lift, arguments))

    FUNCTIONS[name] = lifted
    return lifted


@on_lanes
def where(condition: LaneValue, yes: LaneValue, no: LaneValue) -> LaneValue:
    return condition.choose("==", 0, no, yes)


@on_lanes
def less(a: LaneValue, b: LaneValue) -> LaneValue:
    return a.choose("<", b, 1, 0)


@on_lanes
def equal(a: LaneValue, b: LaneValue) -> LaneValue:
    return a.choose("==", b, 1, 0)


@on_lanes
def minimum(a: LaneValue, b: LaneValue) -> LaneValue:
    return a.choose("<", b, a, b)


@on_lanes
def maximum(a: LaneValue, b: LaneValue) -> LaneValue:
    return a.choose(">", b, a, b)


# LLVM has these.
abs_ = on_lanes(methodcaller("call", "fabs"), "abs")
sqrt, rint, exp, log = (on_lanes(methodcaller("call", name), name) for name in ("sqrt", "rint", "exp", "log"))


@on_lanes
def sin(x: LaneValue) -> LaneValue:
    rest, sign = _half_turns(x)
    return sign * rest * _series("sin", rest)


@on_lanes
def cos(x: LaneValue) -> LaneValue:
    rest, sign = _half_turns(x)
    return sign * _series("cos", rest)


@on_lanes
def atan2(y: LaneValue, x: LaneValue) -> LaneValue:
    across, along = abs_(y), abs_(x)
    ratio = minimum(across, along) / maximum(maximum(across, along), 1e-30)
    angle = ratio * _series("atan", ratio)
    angle = where(less(along, across), np.pi / 2 - angle, angle)
    return where(less(x, 0), np.pi - angle, angle).call("copysign", y)


def _half_turns(x: LaneValue) -> tuple[LaneValue, LaneValue]:
    """x less the nearest multiple of pi, and -1 where that multiple is odd."""
    turns = rint(x * (1 / np.pi))
    return x - turns * PI_HEAD - turns * (np.pi - PI_HEAD), 1 - 2 * abs_(turns - 2 * rint(turns * 0.5))


def _series(name: str, x: LaneValue) -> LaneValue:
    total: Any = 0.0
    for coefficient in _coefficients(name, x.is_single):
        total = total * (x * x) + coefficient
    return total


@cache
def _coefficients(name: str, single: bool) -> list[float]:
    function, reach, *degrees = SERIES[name]
    fit = Chebyshev.interpolate(lambda square: function(np.sqrt(square)), degrees[not single], (0, reach**2))
    return fit.convert(kind=Polynomial).coef[::-1].tolist()
