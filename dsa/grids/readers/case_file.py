"""A case as its file tells it, with equipment known by bus number, and the `Grid` that it becomes."""

import cmath
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from dsa.errors import InputError
from dsa.grids.grid import Branches, Buses, Device, Generators, Grid, LoadParts
from dsa.grids.islands import islands_of

MAX_BUSES = 100_000
JUMPER_X_PU = 1e-4  # given to branches without impedance; PSS/E's own default for them


@dataclass(eq=False)
class Bus:
    number: int
    name: str
    base_kv: float
    voltage: complex
    is_swing: bool = False
    load: complex = 0j
    shunt: complex = 0j
    isolated: bool = False
    current_load: complex = 0j  # parts of `load`
    admittance_load: complex = 0j


@dataclass(frozen=True)
class Load:
    """A load in service, as dynamic records name it. Its power is also counted in its bus's."""

    bus: int
    id: str
    area: int
    zone: int
    owner: int
    mw: float


@dataclass(eq=False)
class Branch:
    from_bus: int
    to_bus: int
    circuit: str
    impedance: complex
    charging: float = 0.0
    from_shunt: complex = 0j
    to_shunt: complex = 0j
    tap: complex = 1 + 0j
    is_line: bool = False
    online: bool = True

    def turn_round(self) -> None:
        """The same branch, described from its other end."""
        self.from_bus, self.to_bus = self.to_bus, self.from_bus
        self.from_shunt, self.to_shunt = self.to_shunt, self.from_shunt
        self.impedance *= abs(self.tap) ** 2
        self.charging /= abs(self.tap) ** 2
        self.tap = 1 / self.tap


@dataclass(eq=False)
class Record:
    """A dynamic model, and where the file gives it. A link is a bus number or a branch."""

    model: str
    place: str
    parameters: dict[str, float] = field(default_factory=dict)
    links: dict[str, int | Branch] = field(default_factory=dict)


@dataclass(eq=False)
class Unit:
    bus: int
    id: str
    power: complex
    p_min: float
    p_max: float
    q_min: float
    q_max: float
    v_set: float
    regulated_bus: int
    rating_mva: float
    source_impedance: complex = 0j
    fuel: str = ""
    online: bool = True
    records: list[Record] = field(default_factory=list)
    unknown: frozenset[str] = frozenset()  # as in `Grid.unknown`


@dataclass(eq=False)
class Gap:
    """Something in the files that cannot be run exactly."""

    kind: str  # one of gaps.KINDS
    model: str
    buses: tuple[int, ...]
    mw: float = 0.0
    unit: Unit | None = None
    scheduled: dict[int, complex] = field(default_factory=dict)  # network equipment: what it injects at each bus


@dataclass(eq=False)
class CaseFile:
    path: Path
    base_mva: float
    frequency_hz: float
    buses: dict[int, Bus] = field(default_factory=dict)
    branches: list[Branch] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)
    loads: dict[int, list[Load]] = field(default_factory=dict)  # by bus
    gaps: list[Gap] = field(default_factory=list)
    has_dynamics: bool = False
    raw_file: bytes = b""

    def add_inner_bus(self, name: str, base_kv: float, voltage: complex) -> Bus:
        """A bus that the file implies but does not number: a star point, or a unit's terminals."""
        number = min(next(reversed(self.buses)), 0) - 1
        self.buses[number] = Bus(number, name, base_kv, voltage)
        return self.buses[number]

    def bus_of(self, unit: Unit) -> int:
        """The bus under which the file lists the unit. Terminals behind a step-up transformer are named after it."""
        return unit.bus if unit.bus >= 0 else int(self.buses[unit.bus].name)

    def name_of(self, unit: Unit) -> str:
        return f"{self.bus_of(unit)}:{unit.id}"

    def note_unknown(self, model: str, buses: tuple[int, ...], unit: Unit | None) -> None:
        if unit and unit.online:
            self.gaps.append(Gap("unknown-models", model, buses, unit.power.real * self.base_mva, unit))
        else:
            self.gaps.append(Gap("unknown-models", model, buses))

    def number_in_order(self) -> None:
        """For formats without ids: 1, 2, ... among the units of a bus, and among parallel branches."""
        seen: Counter[Any] = Counter()
        for unit in self.units:
            seen[unit.bus] += 1
            unit.id = str(seen[unit.bus])
        for branch in self.branches:
            ends = frozenset((branch.from_bus, branch.to_bus))
            seen[ends] += 1
            branch.circuit = str(seen[ends])

    def check_values(self) -> None:
        if len(self.buses) > MAX_BUSES:
            raise InputError(f"{self.path}: has more than the limit of {MAX_BUSES:,} buses")
        for bus in self.buses.values():
            if not cmath.isfinite(bus.voltage + bus.load + bus.shunt):
                raise InputError(f"{self.path}: bus {bus.number} has a value that is not finite")
        for b in self.branches:
            values = b.impedance + b.charging + b.from_shunt + b.to_shunt + b.tap
            for is_right, fault in (
                (cmath.isfinite(values), "has a value that is not finite"),
                (b.from_bus != b.to_bus, "joins a bus to itself"),
                (b.tap != 0, "has a ratio of zero"),
            ):
                if not is_right:
                    raise InputError(f"{self.path}: the branch from bus {b.from_bus} to bus {b.to_bus} {fault}")
        for unit in self.units:
            for is_right, fault in (
                (cmath.isfinite(unit.power + unit.v_set + unit.rating_mva), "a value that is not finite"),
                (unit.rating_mva > 0 and unit.v_set > 0, "a rating or a voltage set point that is not positive"),
                (unit.q_min <= unit.q_max, "a lower reactive limit above the upper"),
            ):
                if unit.online and not is_right:
                    raise InputError(f"{self.path}: generator {self.name_of(unit)} has {fault}")

    def switch_off_dead_parts(self) -> None:
        """Isolate the buses that no swing bus reaches. They may hold nothing that is meant to run."""
        for branch in self.branches:
            branch.online &= not (self.buses[branch.from_bus].isolated or self.buses[branch.to_bus].isolated)
        for unit in self.units:
            unit.online &= not self.buses[unit.bus].isolated
        buses = [bus for bus in self.buses.values() if not bus.isolated]
        generating = {unit.bus for unit in self.units if unit.online}
        if not any(bus.is_swing for bus in buses):
            raise InputError(f"{self.path}: has no swing bus")
        if idle := [bus.number for bus in buses if bus.is_swing and bus.number not in generating]:
            raise InputError(
                f"{self.path}: swing bus {some(idle)} has no generator in service; make a generator's bus the swing bus"
            )
        position = {bus.number: i for i, bus in enumerate(buses)}
        ends = np.array([(position[b.from_bus], position[b.to_bus]) for b in self.branches if b.online], dtype=int)
        island = islands_of(len(buses), ends.reshape(-1, 2))
        fed = np.isin(island, island[[bus.is_swing for bus in buses]])
        dead = [bus for bus, is_fed in zip(buses, fed, strict=True) if not is_fed]
        if stranded := [bus.number for bus in dead if bus.load or bus.number in generating]:
            links = {gap.model for gap in self.gaps if any(bus.number in gap.scheduled for bus in dead)}
            path = f"is joined to a swing bus only by a {some(links)}, which cannot hold an island up"
            raise InputError(
                f"{self.path}: load or generation at bus {some(stranded)} "
                f"{path if links else 'has no path to a swing bus'}; isolate it, or give its island a swing bus"
            )
        for bus in dead:
            bus.isolated = True

    def to_grid(self) -> Grid:
        buses = [bus for bus in self.buses.values() if not bus.isolated]
        at = {bus.number: i for i, bus in enumerate(buses)}
        branches = [b for b in self.branches if b.from_bus in at and b.to_bus in at]
        units = [unit for unit in self.units if unit.bus in at]
        link_position: dict[int | Branch, int] = {**at, **{branch: i for i, branch in enumerate(branches)}}  # type: ignore[dict-item]
        devices = []
        for i, unit in enumerate(units):
            for record in unit.records:
                if not all(link in link_position for link in record.links.values()):
                    raise InputError(f"{record.place}: {record.model} measures at a bus that is isolated or unknown")
                links = {name: link_position[link] for name, link in record.links.items()}
                devices.append(Device(record.model, i, record.parameters, links))
        branches = [replace(_with_impedance(b), from_bus=at[b.from_bus], to_bus=at[b.to_bus]) for b in branches]
        units = [replace(u, bus=at[u.bus], regulated_bus=at.get(u.regulated_bus, at[u.bus])) for u in units]
        load_parts = [LoadParts(bus.current_load, bus.admittance_load) for bus in buses]
        return Grid(
            name=self.path.stem,
            base_mva=self.base_mva,
            frequency_hz=self.frequency_hz,
            buses=_columns(Buses, Bus, buses),
            branches=_columns(Branches, Branch, branches),
            generators=_columns(Generators, Unit, units),
            devices=tuple(devices),
            load_parts={bus: parts for bus, parts in enumerate(load_parts) if any(parts)},
            unknown={i: unit.unknown for i, unit in enumerate(units) if unit.unknown},
        )


def some(items: Iterable[object], limit: int = 12) -> str:
    """The first few, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def _with_impedance(branch: Branch) -> Branch:
    return branch if abs(branch.impedance) > 1e-7 else replace(branch, impedance=1j * JUMPER_X_PU, is_line=False)


def _columns(table: Any, row: Any, rows: Sequence[object]) -> Any:
    kinds = {column.name: column.type for column in fields(row)}
    return table(**{c.name: np.array([getattr(r, c.name) for r in rows], dtype=kinds[c.name]) for c in fields(table)})
