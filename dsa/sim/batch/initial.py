"""Initial values, straight from the declarations, for many units and operating points at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from types import CodeType
from typing import Any

import numpy as np

from dsa.arrays import Floats, Ints
from dsa.grids.grid import Device, Grid, OperatingPoint
from dsa.grids.load_split import LoadSplit
from dsa.grids.model_errors import ModelErrors
from dsa.sim.batch.compiler.stages import unit_of
from dsa.sim.batch.compiler.unit import FUNCTIONS, OWN_BUS, Unit


class Points(OperatingPoint):
    """Operating points as arrays of [point, equipment]. All of them have errors of model, or none."""

    @classmethod
    def of(cls, points: Sequence[OperatingPoint]) -> "Points":
        def stacked(items: Sequence[Any]) -> dict[str, Any]:
            names = (field.name for field in fields(items[0]) if field.name != "errors")
            return {name: np.array([getattr(item, name) for item in items]) for name in names}

        errors = ModelErrors(**stacked([point.errors for point in points])) if points[0].errors else None
        return cls(**stacked(points), errors=errors)

    def unsolved(self, grid: Grid) -> Iterator[tuple[int, str]]:
        """The points that are no power flow of the grid, and where they fail most."""
        branches, count = grid.branches, len(grid.buses.number)
        at = [self.voltage[:, buses] * self.branch_online for buses in (branches.from_bus, branches.to_bus)]
        mismatch = (self.load / self.voltage).conj() + grid.buses.shunt * self.voltage
        for buses, leaving in (
            (branches.from_bus, branches.admittance[:, 0, 0] * at[0] + branches.admittance[:, 0, 1] * at[1]),
            (branches.to_bus, branches.admittance[:, 1, 0] * at[0] + branches.admittance[:, 1, 1] * at[1]),
            (grid.generators.bus, -(self.generation / self.voltage[:, grid.generators.bus]).conj()),
        ):
            flat = np.arange(len(mismatch))[:, None] * count + buses
            np.add.at(mismatch.reshape(-1), flat.ravel(), leaving.ravel())
        for point in np.flatnonzero(~(abs(mismatch).max(axis=1) < 1e-3)).tolist():
            bus = grid.buses.number[abs(mismatch[point]).argmax()]
            yield point, f"the network does not start at rest: currents do not balance at bus {bus}"


@dataclass(frozen=True, eq=False)
class Family:
    """The units that have the same models."""

    grid: Grid
    unit: Unit
    buses: Ints
    generators: Ints  # -1 for a load
    members: list[dict[str, Device]]
    loads: LoadSplit | None = None  # in the family of loads

    @cached_property
    def rating_mva(self) -> Floats:
        return np.where(self.generators < 0, self.grid.base_mva, self.grid.generators.rating_mva[self.generators])

    @cached_property
    def given(self) -> dict[str, Floats]:
        """Each parameter on the unit's own rating."""
        columns = {}
        for name, parameter in self.unit.parameters.items():
            devices = [member.get(parameter.model) for member in self.members]
            tables = [{} if d is None else d.links if parameter.default is None else d.parameters for d in devices]
            values = np.array([table.get(parameter.name, parameter.default) for table in tables], float)
            columns[name] = values.clip(-1e8, 1e8)  # files say "no limit" with numbers that overflow single precision
        return columns

    def name(self, member: int | np.integer) -> str:
        if self.generators[member] < 0:
            return f"the load at bus {self.grid.buses.number[self.buses[member]]}"
        return f"unit {self.grid.generator_names[self.generators[member]]}"


def families(grid: Grid, with_errors: bool = False) -> list[Family]:
    units: dict[int, dict[str, Device]] = {}
    for device in grid.devices:
        if grid.generators.online[device.generator]:
            units.setdefault(device.generator, {})[device.model] = device
    by_models: dict[tuple[str, ...], list[int]] = {}
    for generator in sorted(units):
        by_models.setdefault(tuple(sorted(units[generator])), []).append(generator)
    found = [
        Family(
            grid, unit_of(models), grid.generators.bus[generators], np.array(generators), [units[g] for g in generators]
        )
        for models, generators in by_models.items()
    ]
    loads = LoadSplit(grid, with_errors)
    if count := len(loads.buses):
        member = {"ZIP": Device("ZIP", -1, {"vcut": grid.load_model.cutover_pu})}
        found.append(Family(grid, unit_of(("ZIP",)), loads.buses, np.full(count, -1), [member] * count, loads))
    return found


@cache
def _code(expression: str) -> CodeType:
    return compile(expression, "<declaration>", "eval")


class Scope(dict[str, Any]):
    def evaluate(self, expression: str) -> Any:
        with np.errstate(all="ignore"):  # both sides of a `where` are computed
            return eval(_code(expression), FUNCTIONS, self)


class Initial(Scope):
    """Each name's initial value, computed when first asked for.

    A value that depends on the operating point has the axes [point, unit]. Any other has at most [unit].
    """

    def __init__(self, family: Family, points: Points) -> None:
        grid, self.family, self.points = family.grid, family, points
        super().__init__(
            {OWN_BUS: family.buses},
            sys_f=grid.frequency_hz,
            sys_mva=grid.base_mva,
            rating_mva=family.rating_mva,
            base_kv=grid.buses.base_kv[family.buses],
            lookup=self._lookup,
        )
        if family.loads:
            self.power = -points.load[:, family.buses]
            self.online = np.ones(self.power.shape, bool)
            self.update({f"ZIP_{name}": part for name, part in family.loads.parts(points.load, points.errors).items()})
        else:
            self.power = points.generation[:, family.generators]
            self.online = points.generator_online[:, family.generators]

    def __missing__(self, name: str) -> Any:
        unit = self.family.unit
        if name in unit.parameters:
            scale = self.family.rating_mva / self.family.grid.base_mva
            parameter, errors = unit.parameters[name], self.points.errors
            self[name] = self.family.given[name] * scale**parameter.rating_power
            if errors and (factor := errors.factor(parameter.model, parameter.name)) is not None:
                self[name] = self[name] * factor[:, self.family.generators]
        else:
            self[name] = eval(_code(unit.initial[name]), FUNCTIONS, self)
        return self[name]

    def _lookup(self, model: str, source: str, index: Any) -> Any:
        """What a declaration reads from the static network, under ANDES's names."""
        if model == "StaticGen":
            return {"p": self.power.real, "q": self.power.imag}[source]
        linked = ~np.isnan(index)
        rows = np.where(linked, index, 0).astype(int)
        if model == "Bus":
            voltage = self.points.voltage[:, rows]
            return abs(voltage) if source == "v" else np.angle(voltage)
        branches = self.family.grid.branches
        if source in ("bus1", "bus2"):
            return np.where(linked, (branches.from_bus if source == "bus1" else branches.to_bus)[rows], self[OWN_BUS])
        z, tap = branches.impedance[rows] * linked, np.where(linked, branches.tap[rows], 1)
        line = {"r": z.real, "x": z.imag, "b": branches.charging[rows] * linked, "tap": abs(tap), "phi": np.angle(tap)}
        return line[source]


class Running(Scope):
    """The same values as a run sees them: limits are widened to hold the initial point."""

    def __init__(self, initial: Initial) -> None:
        super().__init__()
        self.initial = initial
        for limit in initial.family.unit.limits:
            widen = np.maximum if limit.is_upper else np.minimum
            self[limit.name] = widen(self.evaluate(limit.name), initial.evaluate(limit.variable))

    def __missing__(self, name: str) -> Any:
        return self.initial[name]


def impossible_parameters(found: list[Family], point: OperatingPoint) -> list[str]:
    """What each model's own `impossible` rules find."""
    lines: list[str] = []
    for family in found:
        scope = Initial(family, Points.of([point]))
        scope.update(family.given)
        lines += _where_true(family.unit.impossible, scope)
    return lines


def moved_thresholds(found: list[Family], point: OperatingPoint) -> list[str]:
    return [line for family in found for line in _where_true(family.unit.moved, Initial(family, Points.of([point])))]


def _where_true(rules: list[tuple[str, str, str]], scope: Initial) -> Iterator[str]:
    for model, condition, message in rules:
        for k in np.flatnonzero(np.broadcast_to(scope.evaluate(condition), scope.online.shape)[0]):
            yield f"{model} of {scope.family.name(k)}: {message}"
