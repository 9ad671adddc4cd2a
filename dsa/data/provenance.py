"""What a result was made by and from, as a manifest records it."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from dsa.grids.study import Plan, Study


@cache
def code_digest() -> str:
    """A hash of the code that decides results: all of `dsa` but its reports, and ANDES's version."""
    package = Path(__file__).parents[1]
    files = sorted(file for file in package.rglob("*.py") if not file.is_relative_to(package / "report"))
    return _digest([version("andes"), *(file.read_text("utf-8") for file in files)])


def study_inputs(study: Study) -> dict[str, str]:
    """A hash of each part of a study, under the name that a user knows it by."""
    files: dict[str, list[str]] = {}  # seasons in different folders may share a name
    for grid in study.grids:
        for name, digest in grid.sources.items():
            files.setdefault(name, []).append(digest)
    parts = {
        "the grid that is named": [grid.name for grid in study.grids],
        "the load model": study.grids[0].load_model.model_dump(),
        "what is approximated": study.grids[0].approximations,
        "the contingency list": list(study.contingencies),
        "the list of PMUs": None if study.pmus is None else study.measured_numbers.tolist(),
        "the way that cases are drawn": study.plan == Plan.LISTED or study.mix.digest,
    }
    return {name: _digest(part) for name, part in (files | parts).items()}


def had_list(inputs: dict[str, str]) -> bool:
    """Whether `study_inputs` are those of a study with a contingency list."""
    return inputs.get("the contingency list", _digest([])) != _digest([])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
