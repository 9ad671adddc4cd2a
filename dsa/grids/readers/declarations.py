"""What the readers need to know of a device model's declaration."""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from dsa.devices.catalogue import folders, model_class
from dsa.errors import InputError

REMOTE_BUSES = ("busr", "busr2")


class UnsupportedOption(Exception):
    """A known model is asked for something that it cannot run exactly."""


class Declaration(NamedTuple):
    group: str
    parameters: dict[str, Any]  # ANDES's NumParam objects
    indices: frozenset[str]


@cache
def declaration(model: str) -> Declaration:
    return _describe(model_class(model)) if model in folders() else andes_declaration(model)


@cache
def andes_declaration(model: str) -> Declaration:
    """ANDES's own model of that name, which its case files were written for. Empty if it has none."""
    from andes.models import file_classes

    for module, names in file_classes:
        if model in names:
            return _describe(getattr(import_module(f"andes.models.{module}"), model))
    return Declaration("", {}, frozenset())


def from_dyr(model: str, values: dict[str, float]) -> dict[str, float]:
    """A DYR record's values, by column, as the model's parameters."""
    if not hasattr(model_class(model), "from_dyr"):
        return values
    try:
        return model_class(model).from_dyr(list(values.values()))
    except InputError as error:
        raise UnsupportedOption(str(error).removeprefix(f"{model} ")) from None


def _describe(cls: Any) -> Declaration:
    device = cls(None, None)
    return Declaration(
        device.group, dict(device.num_params), frozenset(device.params.keys() - device.num_params.keys())
    )
