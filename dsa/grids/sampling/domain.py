"""Domains: the conditions that a pre-fault model is trained for, or adapted to."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from dsa.errors import InputError
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.mix import AnyMix, FieldMix, Mix
from dsa.grids.powerflow.solve import find_islands
from dsa.grids.readers.files import read_toml
from dsa.grids.sampling.points import Kept, PointSampler
from dsa.grids.seasons import branch_names

RENEWABLE_FUELS = ("wind", "solar")


class Domain(Mix):
    """A mix that also sets renewable output and lines that are out throughout."""

    renewable_output: tuple[float, float] | None = None  # of each wind or solar plant, as a share of its Pmax
    load_follows: bool = False  # the total load is whatever the units were drawn to give, and `load_scale` is unused
    outages: list[str] = Field(default_factory=list)  # FROM-TO, or FROM-TO:CIRCUIT

    @model_validator(mode="after")
    def _output_is_a_share(self) -> Self:
        if self.renewable_output and self.renewable_output[1] > 1:
            raise ValueError("renewable_output is a share of capacity, from 0 to 1")
        return self

    def applied_to(self, grid: Grid) -> Grid:
        """The grid with this domain's lines out."""
        if self.renewable_output and not np.isin(grid.generators.fuel[grid.generators.online], RENEWABLE_FUELS).any():
            raise InputError(f"{grid.name}: the domain sets renewable_output, and no running unit is wind or solar")
        if not self.outages:
            return grid
        online = grid.branches.online.copy()
        islands = find_islands(grid, online).max()
        for outage in self.outages:
            online[_branch(grid, outage)] = False
            if find_islands(grid, online).max() > islands:
                raise InputError(f"{grid.name}: the outage {outage} splits the grid")
        return replace(grid, branches=replace(grid.branches, online=online))


_PAPER: dict[str, Any] = {
    **{"dispatch_spread": 0.2, "load_spread": 0.0, "voltage_pu": (0.95, 1.05)},
    **{"units_off_share": 0.0, "lines_out_share": 0.0},
}
PRESETS = {
    "paper": Domain(**_PAPER, renewable_output=(0.0, 0.8), load_follows=True),
    "source": Domain(**_PAPER, renewable_output=(0.6, 0.8), load_follows=True),
    "target-1": Domain(**_PAPER, renewable_output=(0.2, 0.4), load_follows=True),
    "target-2": Domain(**_PAPER, renewable_output=(0.6, 0.8), load_scale=(1.1, 1.2)),
}


def mix_of(fields: Mapping[str, Any]) -> AnyMix:
    """The mix or domain that a dataset or a model recorded."""
    if "kinds" in fields:
        return FieldMix(**fields)
    return Domain(**fields) if "outages" in fields else Mix(**fields)


def read_domain(name_or_path: str) -> Domain:
    """A preset, or a TOML file of `Domain`'s fields. Its `preset`, if any, gives the fields that it leaves out."""
    if name_or_path in PRESETS:
        return PRESETS[name_or_path]
    if not Path(name_or_path).exists():
        raise InputError(f"{name_or_path}: there is no such file, and the presets are {', '.join(PRESETS)}")
    fields = read_toml(Path(name_or_path))
    preset = fields.pop("preset", None)
    if preset is not None and preset not in list(PRESETS):
        raise InputError(f"{name_or_path}: preset = {preset!r} is not one of {', '.join(PRESETS)}")
    if "load_scale" in fields and fields.setdefault("load_follows", False):
        raise InputError(f"{name_or_path}: give load_scale or load_follows, not both")
    try:
        return Domain(**(PRESETS[preset].model_dump() if preset else {}) | fields)
    except ValidationError as error:
        causes = (": ".join([*map(str, cause["loc"][:1]), cause["msg"]]) for cause in error.errors())
        raise InputError(f"{name_or_path}: {'; '.join(causes)}") from None


class DomainSampler(PointSampler):
    """Renewables give what the weather allows. The other units, or the load, make up the balance."""

    mix: Domain

    def __init__(self, grid: Grid, domain: Domain) -> None:
        super().__init__(grid, domain)
        self._renewable = np.isin(grid.generators.fuel, RENEWABLE_FUELS) & (domain.renewable_output is not None)
        if domain.voltage_pu != Mix().voltage_pu:  # the standard bounds leave room about the base case
            self._v_min[:], self._v_max[:] = domain.voltage_pu

    def _try(self, rng: np.random.Generator, kept: Kept) -> OperatingPoint | None:
        mix, flow, units = self.mix, self._flow, self._flow.units
        p = self._p * rng.uniform(1 - mix.dispatch_spread, 1 + mix.dispatch_spread, len(self._p))
        p = p.clip(units.p_min, units.p_max)
        low, high = mix.renewable_output or (0, 0)
        p[self._renewable] = (units.p_max * rng.uniform(low, high, len(p)))[self._renewable]
        load = self.base.load * rng.uniform(1 - mix.load_spread, 1 + mix.load_spread, len(self.base.load))
        scale = rng.uniform(*mix.load_scale)
        online = self._commit_units(rng, self._demand(load * scale, scale), kept)
        p *= online
        if mix.load_follows:
            scale = p.sum() / self._p.sum()
        load *= scale * self.base.load.real.sum() / load.real.sum()
        # Only the other units have headroom, here and when the power flow shares out the losses.
        flow.units = units._replace(
            p_min=np.where(self._renewable, p, units.p_min), p_max=np.where(self._renewable, p, units.p_max)
        )
        try:
            return self._solved(rng, kept, load, self._demand(load, scale), p, online)
        finally:
            flow.units = units


def _branch(grid: Grid, outage: str) -> int:
    ends, _, circuit = outage.replace(" ", "").upper().partition(":")
    either_way = ends, "-".join(reversed(ends.split("-")))
    named = (name.upper().rpartition(":") for name in branch_names(grid))
    found = [k for k, (buses, _, its) in enumerate(named) if buses in either_way and circuit in ("", its)]
    if len(found) != 1:
        cause = "names several circuits: add :CIRCUIT" if found else "is not one of its branches, as FROM-TO:CIRCUIT"
        raise InputError(f"{grid.name}: the outage {outage} {cause}")
    return found[0]
