"""Transient stability assessment. Nothing here imports Ray, and nothing at all is loaded until a name is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dsa.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "Criteria",
    "InputError",
    "LoadModel",
    "buses",
    "change",
    "check",
    "fault",
    "load_grid",
    "load_model",
    "screen",
    "simulate",
    "transfer",
    "trip",
    "units",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'dsa' has no attribute {name!r}")
    return getattr(import_module("dsa.api"), name)


def __dir__() -> list[str]:
    return __all__
