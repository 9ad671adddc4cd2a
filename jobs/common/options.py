"""Groups of options that commands share."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from dsa.analysis.criteria import PRESETS, Criteria
from dsa.api.common import chosen_mix, study_of
from dsa.data.storage import Folder, default_storage
from dsa.errors import InputError
from dsa.grids.grid import Grid, LoadModel
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from jobs.common.folders import lasting_folder

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
WARNINGS_SHOWN = 10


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
    """The share of each load, 0 to 1, that holds its current. With no load option, P does and Q is an admittance."""
    load_power: float | None = None
    """The share of each load, 0 to 1, that holds its power. The rest is constant impedance."""
    load_current_q: float | None = None
    """As `--load-current`, for Q alone."""
    load_power_q: float | None = None
    """As `--load-power`, for Q alone."""

    def load(self, *cases: str) -> list[Grid]:
        if not cases:
            raise InputError("name a grid: a bundled one, such as ieee39, or a file")
        if len(self.dyr) not in (0, 1, len(cases)):
            raise InputError(f"--dyr is given {len(self.dyr)} times for {len(cases)} cases: give one, or one for each")
        shares = given(current=self.load_current, power=self.load_power)
        shares |= given(current_q=self.load_current_q, power_q=self.load_power_q)
        dyrs = self.dyr if len(self.dyr) == len(cases) else (self.dyr or (None,)) * len(cases)
        return [
            load_grid(
                case,
                dyr,
                approximate=() if self.approximate is None else self.approximate or ("all",),
                typical_dynamics=self.typical_dynamics,
                load_model=LoadModel(**shares),
            )
            for case, dyr in zip(cases, dyrs, strict=True)
        ]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StudyOptions(GridOptions):
    mix: Literal["field", "standard"] | None = None
    """How cases are drawn. By default field: six kinds of event, and errors of model. Standard is one line fault."""
    contingencies: Path | None = None
    """A CSV list of contingencies, in place of the mix's events."""
    pmus: Path | None = None
    """A list of the buses that are measured. By default, every generator bus."""

    def study(self, *cases: str) -> Study:
        return study_of(self.load(*cases), self.contingencies, self.pmus, mix=chosen_mix(self.mix))


@Parameter(name="*", group="What secure means")
@dataclass(frozen=True, kw_only=True)
class CriteriaOptions:
    criteria: Literal["all", "angles"] | None = None
    """By default all: angles, voltage, frequency, damping, lost supply, and a run that settles."""
    min_voltage: float | None = None
    """The least voltage, in per unit, to which every bus must recover. By default, 0.8."""
    max_voltage: float | None = None
    """The most, in per unit, that any bus may have from then on. By default, 1.2."""
    max_frequency_deviation: float | None = None
    """The most that the mean frequency may move, in Hz. By default, 0.5."""
    min_decay: float | None = None
    """The least rate, per second, at which swings must die out. By default, 0."""
    max_lost_load: float | None = None
    """The most load, in MW, that may be cut off from the largest island. By default, 300."""
    max_lost_generation: float | None = None
    """The most generation, in MW, that may trip or be cut off. By default, 3000."""
    max_lost_share: float | None = None
    """The most that either loss may be, as a share of the grid's load. By default, 0.2."""

    def chosen(self, default: Criteria = PRESETS["all"]) -> Criteria:
        limits = given(**{name: limit for name, limit in vars(self).items() if name != "criteria"})
        return Criteria(**(PRESETS[self.criteria] if self.criteria else default).model_dump() | limits)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def basis(facts: Mapping[str, Any]) -> list[str]:
    """Lines on what a result rests on. `facts` is a recipe's, or a model's coverage."""
    warnings, loads = facts.get("warnings", []), facts.get("load_model")
    unshown = len(warnings) - WARNINGS_SHOWN
    return [
        *([f"Loads: {LoadModel(**loads)}"] if loads else []),
        *(f"Approximated: {line}" for line in facts["approximations"]),
        *(f"Warning: {line}" for line in warnings[:WARNINGS_SHOWN]),
        *([f"Warning: and {unshown:,} more, which --json and `dsa check` list"] if unshown > 0 else []),
    ]
