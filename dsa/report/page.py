"""Rendering a page. Templates extend `base.html`, which needs no script and nothing from the network."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dsa.grids.grid import LoadModel
from dsa.sim.settings import run_length

NOT_MEASURED = "–"


def render(template: str, **context: Any) -> str:
    """Everything in `context` is escaped, so users' names stay text."""
    return _environment().get_template(template).render(context)


def number(value: float | None, decimals: int = 0, unit: str = "") -> str:
    return NOT_MEASURED if value is None else f"{value:,.{decimals}f}{unit}"


def _loads(stored: dict[str, float] | None) -> str:
    return str(LoadModel(**stored)) if stored else "not recorded"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("dsa.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": lambda value: number(value, 2, "%")}
    environment.filters |= {"run_length": run_length, "loads": _loads}
    return environment
