"""`dsa.transfer` and `dsa.load_model`. They load torch, which takes seconds, only when they are called."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dsa.learn.model import Model


def load_model(folder: str | PathLike[str]) -> "Model":
    from dsa.learn import model

    return model.load_model(folder)
