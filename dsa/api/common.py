"""What the studies share: their grids and lists, their folder, and where they run."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from dsa.analysis.criteria import PRESETS, Criteria
from dsa.api.events import Listed, contingencies_of
from dsa.data.simulate import LocalPool, Pool, Progress, no_progress
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.grids.lists import pmus_at, read_pmus
from dsa.grids.mix import MIXES, AnyMix, FieldMix, Mix, mix_named
from dsa.grids.study import Plan, Study
from dsa.sim.settings import SimulationSettings

Out = str | PathLike[str] | Folder | None
Pmus = Iterable[int] | str | Path | None


class Workers(NamedTuple):
    """By default this process, in silence. The commands give Ray's actors and a progress bar."""

    pool: Callable[[Folder, float], AbstractContextManager[Pool]] = lambda folder, work_s: nullcontext(LocalPool())
    progress: Progress = no_progress


IN_PROCESS = Workers()


def study_of(
    grid: Grid | Sequence[Grid],
    listed: Listed | None,
    pmus: Pmus = None,
    plan: Plan = Plan.SAMPLED,
    mix: AnyMix = MIXES["standard"],
) -> Study:
    grids = [grid] if isinstance(grid, Grid) else list(grid)
    if not grids or not all(isinstance(one, Grid) for one in grids):
        raise InputError(f"a study needs a grid from dsa.load_grid, or several cases of one, and not {grid!r:.80}")
    measured = None
    if pmus is not None:
        measured = read_pmus(pmus, grids[0]) if isinstance(pmus, str | Path) else pmus_at(pmus, grids[0])
    return Study(grids, mix, contingencies=contingencies_of(listed, grids[0]), pmus=measured, plan=plan)


def chosen_mix(mix: AnyMix | str | None, domain: str | None = None) -> AnyMix:
    """By default the field mix, but a domain is the standard one under other conditions."""
    if mix is None:
        return Mix() if domain else FieldMix()
    mix = mix if isinstance(mix, AnyMix) else mix_named(mix)
    if domain and mix != Mix():
        raise InputError(f"the domain {domain} is a mix of its own, made from the standard one: leave out `mix=`")
    return mix


def folder_for(out: Out) -> Folder:
    """With no `out`, a temporary one, which goes when the result that holds it does."""
    if out is not None:
        return Folder(out)
    folder = Folder(tempfile.mkdtemp(prefix="gridsa-"))
    weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
    return folder


def criteria_of(criteria: Criteria | str | None, default: Criteria) -> Criteria:
    if isinstance(criteria, str) and criteria in PRESETS:
        return PRESETS[criteria]
    if not isinstance(criteria, Criteria | None):
        raise InputError(
            f"criteria are a dsa.Criteria, or one of {', '.join(map(repr, PRESETS))}, and not {criteria!r}"
        )
    return criteria or default


def settings_of(given: dict[str, Any]) -> SimulationSettings:
    for name in given.keys() - SimulationSettings.model_fields.keys():
        known = [*SimulationSettings.model_fields, *(f"criteria=dsa.Criteria({f}=...)" for f in Criteria.model_fields)]
        hint = "".join(f" Is it {near}?" for near in known if name in near)
        raise InputError(f"there is no argument {name}.{hint}")
    return SimulationSettings(**given)
