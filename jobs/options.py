"""Groups of options that commands share."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from dsa.data.storage import Folder, default_storage
from dsa.errors import InputError
from dsa.grids.bundled import NAMES
from dsa.grids.events import BusFault, LineFault
from dsa.grids.grid import Grid, LoadModel
from dsa.grids.lists import read_contingencies, read_pmus
from dsa.grids.load import load_grid
from dsa.grids.power_flow import solve_base
from dsa.grids.stored import compare_with_stored
from dsa.grids.study import Plan, Study
from dsa.sim.engine import SimulationSettings

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Output:
    json: bool = False
    """Print the result as one JSON object."""
    config: Path | None = None
    """A TOML file of options, such as `seed = 3`. The command line overrides it."""

    def result(self, summary: Mapping[str, Any], text: str) -> str:
        """What a command returns."""
        if not self.json:
            return text
        # JSON has no NaN or infinity, so they become null.
        return json.dumps(json.loads(json.dumps(summary), parse_constant=lambda _: None))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Job(Output):
    out: str | None = None
    """A folder or an s3:// URI. By default, a folder under DSA_STORAGE."""
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0
    """Chooses the cases that are drawn."""
    workers: Count | None = None
    """Use at most this many cores. By default, all."""
    address: Annotated[str | None, Parameter(env_var="RAY_ADDRESS")] = None
    """HOST:PORT of a Ray cluster's head. By default, Ray runs on this machine."""

    def folder(self, default_name: str) -> Folder:
        """Where results go."""
        return lasting_folder(self.out) if self.out else default_storage() / default_name


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class GridOptions:
    dyr: tuple[Path, ...] = ()
    """The dynamics of a RAW file. With several cases, give it once for all or once for each."""
    approximate: Annotated[tuple[str, ...] | None, Parameter(consume_multiple=True)] = None
    """Go on with stated stand-ins for what cannot be simulated: for everything, or for the kinds named."""
    typical_dynamics: bool = False
    """Give a case that has no dynamics typical ones."""
    load_current: float | None = None
    """The share of each load, 0 to 1, that holds its current."""
    load_power: float | None = None
    """The share of each load, 0 to 1, that holds its power. The rest is constant impedance."""

    def load(self, *cases: str) -> list[Grid]:
        if not cases:
            raise InputError("name a grid: a bundled one, such as ieee39, or a file")
        if len(self.dyr) not in (0, 1, len(cases)):
            raise InputError(f"--dyr is given {len(self.dyr)} times for {len(cases)} cases: give one, or one for each")
        dyrs = self.dyr if len(self.dyr) == len(cases) else (self.dyr or (None,)) * len(cases)
        return [
            load_grid(
                case,
                dyr,
                approximate=() if self.approximate is None else self.approximate or ("all",),
                typical_dynamics=self.typical_dynamics,
                load_model=LoadModel(current=self.load_current, power=self.load_power),
            )
            for case, dyr in zip(cases, dyrs, strict=True)
        ]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StudyOptions(GridOptions):
    contingencies: Path | None = None
    """A CSV list of contingencies, in place of sampled line faults."""
    pmus: Path | None = None
    """A list of the buses that are measured. By default, every generator bus."""

    def study(
        self, *cases: str, plan: Plan = Plan.SAMPLED, duration_s: float = SimulationSettings().duration_s
    ) -> Study:
        """For runs of `duration_s`. Warns of a file whose power flow does not reproduce."""
        grids = self.load(*cases)
        for case, grid in zip(cases, grids, strict=True):
            warn_if_not_reproduced(case, grid)
        listed = read_contingencies(self.contingencies, grids[0]) if self.contingencies else ()
        for name, events in listed:
            last_s = max(event.start_s if isinstance(event, BusFault | LineFault) else event.time_s for event in events)
            if last_s >= duration_s:  # it would be called stable without having happened
                raise InputError(
                    f"{self.contingencies}: {name} has an event at {last_s:g} s, and runs end at {duration_s:g} s"
                )
        pmus = read_pmus(self.pmus, grids[0]) if self.pmus else None
        return Study(grids, contingencies=listed, pmus=pmus, plan=plan)


def warn_if_not_reproduced(case: str, grid: Grid) -> None:
    for finding in () if case in NAMES else compare_with_stored(grid, solve_base(grid)).findings:
        print(f"{case}: {finding}", file=sys.stderr)


def lasting_folder(location: str) -> Folder:
    """A folder that a user named. A submitted job may run in a temporary copy, so there it is under DSA_STORAGE."""
    in_copy = "working_dir_files" in Path.cwd().parts and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    relative = "://" not in location and not Path(location).expanduser().is_absolute()
    return default_storage() / location if in_copy and relative else Folder(location)
