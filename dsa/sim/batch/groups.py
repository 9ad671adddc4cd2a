"""Units that share one compiled kernel, and their numbers at an operating point."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dsa.arrays import Complexes, Floats, Ints
from dsa.sim.batch.compiler.kernels import Layout
from dsa.sim.batch.compiler.stages import program_of
from dsa.sim.batch.compiler.unit import FUNCTIONS, OWN_BUS, Program
from dsa.sim.batch.initial import Family, Initial, Points, Running


@dataclass(frozen=True)
class Start:
    """A group at some operating points. Each entry is [point, unit], or [unit] if all points share it."""

    states: list[Floats]
    constants: list[Floats]
    voltages: list[Complexes]
    online: Floats


class Group:
    def __init__(self, family: Family, members: Ints, program: Program, base: Running) -> None:
        self.family, self.members, self.program = family, members, program
        self.equations = program.function(FUNCTIONS)
        self.buses = np.column_stack([self._pick(base, terminal) for terminal in program.terminals]).astype(int)
        self.generators = family.generators[members]
        self.base = self.start(base)

        # Beside the part of its current that is linear in the voltage, a machine is a pure current source.
        voltage, *remote = self.base.voltages
        probes = np.array([0, 1e-4, 1e-4j, -0.6 + 0.1j, 0.3j - 0.999])[:, None] * voltage
        current = self.evaluate(self.base.states, [voltage + probes, *(v * (1 + probes) for v in remote)])[1]
        slopes = (current[1:] - current[0]) / probes[1:]
        # A load's admittance is in the network already. What remains then turns with the voltage's magnitude alone.
        self.norton = np.zeros(len(self), complex) if family.loads else -slopes[:2].mean(axis=0)
        linear = bool((abs(slopes + self.norton) <= 1e-6 * abs(self.norton)).all())
        self.mismatch_weight = 1 / np.maximum(abs(base.initial.power[0, members] / voltage[0]), 0.1)
        self.layout = Layout(len(program.states), tuple(c.ndim == 2 for c in self.base.constants), linear)

    def __len__(self) -> int:
        return len(self.members)

    def _pick(self, scope: Running, expression: str) -> Any:
        value = np.asarray(scope.evaluate(expression), float)
        return value[..., self.members] if value.ndim else np.full(len(self), value)

    def inertia(self, scope: Running) -> Floats:
        """[point, unit], of a group of machines."""
        inertia = self._pick(scope, f"{self.family.unit.machine}_M")
        return np.broadcast_to(inertia, (len(scope.initial.online), len(self)))

    def start(self, scope: Running) -> Start:
        return Start(
            [self._pick(scope, state) for state in self.program.states],
            [self._pick(scope, constant) for constant in self.program.constants],
            [scope.initial.points.voltage[:, buses] for buses in self.buses.T],
            scope.initial.online[:, self.members],
        )

    def evaluate(
        self,
        states: Any,
        voltages: list[Complexes],
        start: Start | None = None,
        functions: dict[str, Any] | None = None,
    ) -> tuple[Floats, Complexes]:
        """Rates [state, ..., unit] and injected currents [..., unit], in double precision."""
        equations = self.program.function(functions) if functions else self.equations
        with np.errstate(all="ignore"):
            parts = [(voltage.real, voltage.imag) for voltage in voltages]
            _, rates, (real, imaginary), _ = equations(states, (start or self.base).constants, parts)
        *rates, current = np.broadcast_arrays(*rates, real + 1j * imaginary, *voltages, *states)[: len(rates) + 1]
        return np.reshape(rates, (len(rates), *current.shape)), current

    def unsteady(self, start: Start) -> Iterator[tuple[int, str]]:
        """The points at which a unit does not start at rest, and why."""
        rates = self.evaluate(start.states, start.voltages, start)[0]
        for state, point, unit in np.argwhere(~(abs(rates) < 1e-3) & start.online):
            name = self.program.states[state].replace("_", " ", 1)
            yield point, f"{self.family.name(self.members[unit])} does not start at rest: {name} is moving"

    def image(self, start: Start, out: Floats) -> None:
        """Fills [point, unit, row] with the group's lane memory at the start of a run."""
        per_lane = [c for c, varies in zip(start.constants, self.layout.per_lane, strict=True) if varies]
        for first, values in ((0, [start.online, *start.states]), (self.layout.first_constant, per_lane)):
            for row, value in enumerate(values, first):
                out[..., row] = value

    @cached_property
    def shared(self) -> Floats:
        constants = [constant for constant in self.base.constants if constant.ndim == 1]
        return np.column_stack([self.norton.real, self.norton.imag, self.mismatch_weight, *constants])


def groups_of(family: Family, base: Points) -> list[Group]:
    """Splits a family by its flags and zero constants, which are built into the code."""
    unit, scope, count = family.unit, Running(Initial(family, base)), len(family.buses)
    texts = [*unit.equations.values(), *unit.time_constants.values(), *unit.power_drawn.values()]
    names = sorted({*re.findall(r"\w+", " ".join(texts))} & {*unit.parameters, *unit.initial} - {*unit.equations})
    exact = Running(Initial(family, replace(base, errors=None))) if base.errors and not family.loads else scope
    values = {name: exact.evaluate(name) for name in names}
    steady = {name: np.broadcast_to(value, count) for name, value in values.items() if np.ndim(value) < 2}
    # A value that errors of model move is not built in.
    steady = {name: np.where(np.ravel(scope.evaluate(name)) == value, value, np.nan) for name, value in steady.items()}
    is_flag = {name: np.isin(value, (0, 1)).all() for name, value in steady.items()}
    remote = {t: np.broadcast_to(scope.evaluate(t) != family.buses, count) for t in unit.terminals if t != OWN_BUS}
    variants: dict[Any, list[int]] = {}
    for k in range(count):
        folded = tuple((name, float(value[k])) for name, value in steady.items() if value[k] == 0 or is_flag[name])
        variants.setdefault((folded, tuple(t for t in remote if not remote[t][k])), []).append(k)
    return [
        Group(family, np.array(members), program_of(unit, dict(folded), list(local)), scope)
        for (folded, local), members in variants.items()
    ]
