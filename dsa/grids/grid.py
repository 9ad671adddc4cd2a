"""A grid and its operating points, whatever file they came from.

Equipment is held in columns. A `bus`, `branch` or `generator` is a position in those columns; the numbers and ids
that users know appear only in files and messages. Electrical values are per unit on the system base.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from dsa.arrays import Complexes, Flags, Floats, Ints, Texts
from dsa.grids.model_errors import ModelErrors
from dsa.settings import Settings

ROUNDING = 1e-9  # of shares that add up to 1
MACHINE_PARTS = frozenset({"machines", "exciters", "governors", "stabilisers"})  # as the folders of `dsa.devices`


@dataclass(frozen=True, eq=False)
class Buses:
    """Energised buses only. The star point of a three-winding transformer is a bus with a negative number."""

    number: Ints
    name: Texts
    base_kv: Floats
    voltage: Complexes  # as stored in the file
    is_swing: Flags
    load: Complexes  # P + jQ drawn at the stored voltage
    shunt: Complexes  # G + jB, switched shunts at their stored setting


@dataclass(frozen=True, eq=False)
class Branches:
    """Lines and transformer windings as pi sections behind an ideal transformer at the from end."""

    from_bus: Ints
    to_bus: Ints
    circuit: Texts
    impedance: Complexes
    charging: Floats  # total B, half at each end of the pi section
    from_shunt: Complexes  # at the bus itself, and switched with the branch: reactors, magnetising admittance
    to_shunt: Complexes
    tap: Complexes  # ratio and phase shift
    is_line: Flags
    online: Flags

    @cached_property
    def ends(self) -> Ints:
        """[branch, 2]: the from bus and the to bus."""
        return np.column_stack([self.from_bus, self.to_bus])

    @cached_property
    def lines(self) -> Ints:
        """Those in service."""
        return np.flatnonzero(self.online & self.is_line)

    @cached_property
    def admittance(self) -> Complexes:
        """[branch, 2, 2]: the currents into the from and to ends, per volt at the from and to buses."""
        series = 1 / self.impedance
        end = series + 0.5j * self.charging
        rows = [
            [end / abs(self.tap) ** 2 + self.from_shunt, -series / self.tap.conj()],
            [-series / self.tap, end + self.to_shunt],
        ]
        return np.ascontiguousarray(np.moveaxis(np.array(rows), -1, 0))


@dataclass(frozen=True, eq=False)
class Generators:
    bus: Ints
    id: Texts
    power: Complexes  # P + jQ as stored in the file
    p_min: Floats
    p_max: Floats
    q_min: Floats
    q_max: Floats
    v_set: Floats
    regulated_bus: Ints
    rating_mva: Floats
    source_impedance: Complexes  # on the unit's own rating
    fuel: Texts  # lower case; empty where the file does not say
    online: Flags


@dataclass(frozen=True)
class Device:
    """One dynamic model of a generating unit. A unit has at most one device of each ANDES group."""

    model: str  # a name in dsa.devices.catalogue
    generator: int
    parameters: Mapping[str, float]  # by declared name, on the unit's rating; those left out take their default
    links: Mapping[str, int] = field(default_factory=dict)  # index parameters that name a remote bus or a branch


class LoadModel(Settings):
    """Shares of each load that hold their current or their power, for P and for Q. The rest is an admittance.

    With no share given, P holds its current and Q is an admittance. `current` and `power` set P and Q alike, unless
    `current_q` or `power_q` sets Q apart. Where one of a pair is given, the other is 0. None counts as not given.
    """

    current: float = Field(1.0, ge=0, le=1)
    power: float = Field(0.0, ge=0, le=1)
    current_q: float = Field(0.0, ge=0, le=1)
    power_q: float = Field(0.0, ge=0, le=1)
    cutover_pu: float = Field(0.7, gt=0, lt=1)  # constant power fades below this voltage: PSS/E's PQBRAK

    @model_validator(mode="before")
    @classmethod
    def _fill_shares(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        given = {name: value for name, value in values.items() if value is not None}
        if "current" in given or "power" in given:
            given = {"current": 0.0, "power": 0.0} | given
            if "current_q" not in given and "power_q" not in given:
                given |= {"current_q": given["current"], "power_q": given["power"]}
        return given

    @model_validator(mode="after")
    def _check_sums(self) -> "LoadModel":
        for name, total in (("P", self.current + self.power), ("Q", self.current_q + self.power_q)):
            if total > 1 + ROUNDING:
                raise ValueError(f"the shares of {name} that hold their current and their power add up to more than 1")
        return self

    @property
    def is_impedance(self) -> bool:
        return self.current == self.power == self.current_q == self.power_q == 0

    def __str__(self) -> str:
        text = f"P: {_in_words(self.current, self.power)}; Q: {_in_words(self.current_q, self.power_q)}"
        return f"{text}; power fades below {self.cutover_pu:g} pu" if self.power or self.power_q else text


def _in_words(current: float, power: float) -> str:
    shares = {"power": power, "current": current, "admittance": 1 - current - power}
    return ", ".join(f"{100 * share:g}% {name}" for name, share in shares.items() if share > ROUNDING)


class LoadParts(NamedTuple):
    """What a file itself gives as constant current and admittance, out of a bus's `load`. No load model converts it."""

    current: complex = 0j
    admittance: complex = 0j


@dataclass(frozen=True, eq=False)
class Grid:
    """Every generator that can be online has devices."""

    name: str
    base_mva: float
    frequency_hz: float
    buses: Buses
    branches: Branches
    generators: Generators
    devices: tuple[Device, ...] = ()
    load_model: LoadModel = field(default_factory=LoadModel)
    approximations: tuple[str, ...] = ()  # one sentence per stand-in; repeated by every dataset, model and report
    sources: Mapping[str, str] = field(default_factory=dict)  # a hash of each file that it was read from, by name
    load_parts: Mapping[int, LoadParts] = field(default_factory=dict)  # by bus, where it has any
    warnings: tuple[str, ...] = ()  # known against the grid that this one was changed from
    raw_file: bytes = b""  # the RAW file that it was read from, which holds much that a written one must keep
    unknown: Mapping[int, frozenset[str]] = field(default_factory=dict)  # by unit, the MACHINE_PARTS that it may lack

    def __repr__(self) -> str:
        return f"<Grid {self.name}: {len(self.buses.number):,} buses, {self.generators.online.sum():,} units>"

    def with_default_loads(self, load_model: LoadModel) -> "Grid":
        """With this load model, unless it was given one of its own."""
        own = self.load_model.model_fields_set or self.load_model == load_model
        return self if own else replace(self, load_model=load_model)

    @cached_property
    def generator_names(self) -> list[str]:
        """`BUS:ID` of each generator."""
        # A unit behind its own step-up transformer sits at an inner bus, which is named after the file's.
        numbers = np.where(self.buses.number < 0, self.buses.name, self.buses.number.astype(str))[self.generators.bus]
        return [f"{bus}:{unit}" for bus, unit in zip(numbers, self.generators.id, strict=True)]

    @cached_property
    def generating_buses(self) -> Ints:
        """The positions of the buses that have a unit online."""
        return np.unique(self.generators.bus[self.generators.online])

    @cached_property
    def digest(self) -> str:
        """A hash of everything that a simulation depends on."""
        tables = (self.buses, self.branches, self.generators)
        sha = hashlib.sha256()
        for table in tables:
            for name in table.__dataclass_fields__:
                column = getattr(table, name)
                sha.update("\0".join(column).encode() if column.dtype.kind in "UO" else column.tobytes())
        devices = [(d.model, d.generator, dict(d.parameters), dict(d.links)) for d in self.devices]
        # Stored models name their grid by this hash, so for impedance loads it must not take in the shares of Q.
        loads = self.load_model.model_dump(exclude={"current_q", "power_q"} if self.load_model.is_impedance else None)
        rest = [self.base_mva, self.frequency_hz, loads, devices]
        sha.update(json.dumps(rest, sort_keys=True, default=float).encode())
        sha.update(np.array([(bus, *parts) for bus, parts in sorted(self.load_parts.items())], complex).tobytes())
        return sha.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """A solved power flow of a grid, to a mismatch under 1e-6 pu."""

    voltage: Complexes  # per bus
    load: Complexes  # per bus
    generation: Complexes  # per generator; zero where offline
    generator_online: Flags
    branch_online: Flags
    errors: ModelErrors | None = None  # without them, the dynamics are the grid's own
