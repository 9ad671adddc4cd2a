"""The set-up in which the contrastive paper labels operating points. It is weaker than the default one."""

from typing import NamedTuple

from dsa.analysis.criteria import ANGLES_ALONE, Criteria
from dsa.errors import InputError
from dsa.grids.grid import LoadModel
from dsa.sim.settings import SimulationSettings


class Preset(NamedTuple):
    """What a study takes for whatever is not given."""

    criteria: Criteria = Criteria()
    settings: SimulationSettings = SimulationSettings()
    load_model: LoadModel = LoadModel()
    domain: str | None = None


PAPER = Preset(ANGLES_ALONE, SimulationSettings(duration_s=5, angle_limit_deg=180), LoadModel(current=0), "paper")


def preset_named(preset: str | None) -> Preset:
    if preset not in (None, "paper"):
        raise InputError(f"there is no preset named {preset!r}, only paper")
    return PAPER if preset else Preset()
