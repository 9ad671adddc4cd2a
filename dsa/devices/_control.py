"""The base of all models but machines, and the expressions that their block diagrams are written in."""

from collections.abc import Sequence
from typing import Any, ClassVar

from andes.core import Algeb, ConstService, Model, ModelData, NumParam

from dsa.errors import InputError


class Control(ModelData, Model):
    """A model whose numeric parameters, with their defaults, are listed in `defaults`."""

    defaults: ClassVar[dict[str, float]] = {}
    dyr: ClassVar[tuple[str, ...]]
    refused: ClassVar[dict[str, str]] = {}  # DYR columns that must be zero, and what any other value asks for
    unused: ClassVar[tuple[str, ...]] = ()  # DYR columns that have no effect

    def __init__(self, system: Any, config: Any, group: str, **links: Any) -> None:
        ModelData.__init__(self)
        for name, link in links.items():
            setattr(self, name, link)
        for name, default in self.defaults.items():
            setattr(self, name, NumParam(default=default, tex_name=name))
        Model.__init__(self, system, config)
        self.group = group
        self.flags.tds = True

    @classmethod
    def from_dyr(cls, values: Sequence[float]) -> dict[str, float]:
        record = dict(zip(cls.dyr, values, strict=True))
        for column, option in cls.refused.items():
            if record[column]:
                raise InputError(f"{cls.__name__} cannot run {option} ({column} = {record[column]:g})")
        return {name: value for name, value in record.items() if name not in (*cls.refused, *cls.unused)}

    def constants(self, **expressions: str) -> None:
        for name, expression in expressions.items():
            setattr(self, name, ConstService(expression))

    def signal(self, name: str, expression: str, initial: str | None = None) -> None:
        """Name a signal. One that depends on a limit gives its `initial` value, as limits are widened to that."""
        setattr(self, name, Algeb(v_str=initial or expression, e_str=f"({expression}) - {name}"))


def smaller(a: str, b: str) -> str:
    return f"Piecewise(({a}, {a} < {b}), ({b}, True))"


def larger(a: str, b: str) -> str:
    return f"Piecewise(({a}, {a} > {b}), ({b}, True))"


def clip(x: str, lower: str, upper: str) -> str:
    return f"Piecewise(({lower}, {x} < {lower}), ({upper}, {x} > {upper}), ({x}, True))"


def dead_band(x: str, lower: str, upper: str) -> str:
    """How far `x` lies outside the band."""
    return f"({x} - {clip(x, lower, upper)})"


def ratio(a: str, b: str) -> str:
    """a / b of constants, or zero where b is not positive."""
    return f"(({a}) * Indicator({b} > 0) / ({b} + Indicator({b} <= 0)))"
