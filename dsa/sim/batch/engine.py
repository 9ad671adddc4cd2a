"""The batch engine: prepares a grid once, then turns cases into the tables that `integrate.run` works on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from dsa.arrays import Floats, Ints, Texts
from dsa.errors import InputError
from dsa.grids.events import Case
from dsa.grids.grid import Grid
from dsa.grids.model_errors import ModelErrors
from dsa.grids.powerflow.solve import solve_base
from dsa.sim import record
from dsa.sim.batch import integrate, secants, steps, tables
from dsa.sim.batch.compiler.lanes import LANES
from dsa.sim.batch.groups import groups_of
from dsa.sim.batch.initial import Initial, Points, Running, families, impossible_parameters
from dsa.sim.batch.modes import Linearisation
from dsa.sim.batch.network import order_network
from dsa.sim.batch.workspace import Workspace, unit_table
from dsa.sim.events import EventTable
from dsa.sim.interface import Engine, Observed
from dsa.sim.results import CHANNELS, PMU_RATE_HZ, blank_outcomes
from dsa.sim.settings import SimulationSettings

# Of a unit's current, for those whose injection depends on the voltage.
TOLERANCES = {"single": 5e-3, "double": 1e-4}
RETRY_STEP_SHARE = 0.2
SINGLE_STEP_S = 1e-3  # in a shorter step a speed changes by too little for single precision to hold
SHORTEST_STEP_S = 2e-5


class BatchEngine(Engine):
    """Its kernels hold the grid's own parameters. Cases with errors of model go to a twin, whose lanes hold theirs."""

    name = "batch"

    def __init__(self, grid: Grid, with_errors: bool = False) -> None:
        super().__init__(grid)
        errors = ModelErrors.stiffest(len(grid.generators.bus), len(grid.buses.number)) if with_errors else None
        self.base = replace(solve_base(grid), errors=errors)
        self.families, base = families(grid, with_errors), Points.of([self.base])
        groups = [group for family in self.families for group in groups_of(family, base)]
        self.groups = sorted(groups, key=lambda group: group.family.unit.machine is None)
        self.network = order_network(grid, np.hstack([group.buses.ravel() for group in self.groups]))
        self.units = unit_table(self.groups, self.network)
        self._machine_names = [grid.generator_names[k] for k in self.units.generator[: self.units.machines]]
        self._workspaces: dict[str, Workspace] = {}

    @cached_property
    def linearisation(self) -> Linearisation:
        return Linearisation(self.grid, self.base, self.groups)

    @cached_property
    def stable_steps_s(self) -> Floats:
        if not np.isfinite(self.linearisation.jacobian.data).all():
            causes = impossible_parameters(self.families, self.base)
            causes = causes or [why for group in self.groups for _, why in group.unsteady(group.base)]
            raise InputError(f"{self.grid.name} cannot be initialised: {'; '.join(causes[:10])}")
        modes, owners = self.linearisation.fastest()
        stable_s = steps.stable_steps_s(modes)
        if stable_s[steps.LONG] < SHORTEST_STEP_S:
            fastest = np.argmax(abs(modes))
            raise InputError(
                f"{self.grid.name}: {owners[fastest]} has a time constant of {1 / abs(modes[fastest]):.1g} s, "
                "too short to simulate. Check its data; a time constant of zero is allowed."
            )
        return stable_s

    @cached_property
    def _twin(self) -> "BatchEngine":
        twin = BatchEngine(self.grid, with_errors=True)
        twin.stable_steps_s = np.minimum(self.stable_steps_s, twin.stable_steps_s)
        return twin

    def _simulate(
        self, cases: Sequence[Case], events: EventTable, settings: SimulationSettings, measured: Ints
    ) -> Observed:
        has_errors = np.array([case.point.errors is not None for case in cases], bool)
        if not has_errors.any():
            return self._observe(cases, events, settings, measured)
        if has_errors.all():
            return self._twin._observe(cases, events, settings, measured)
        rows, parts = [np.flatnonzero(~has_errors), np.flatnonzero(has_errors)], []
        for chosen in ([cases[k] for k in part.tolist()] for part in rows):
            own = EventTable([case.contingency for case in chosen], self.grid)
            parts.append(self._simulate(chosen, own, settings, measured))
        order = np.concatenate(rows).argsort()
        outcome, reason, angles, window = (np.concatenate([part[n] for part in parts])[order] for n in range(4))
        traces = [trace for part in parts for trace in part.traces or ()]
        return Observed(outcome, reason, angles, window, [traces[k] for k in order] if traces else None)

    def _observe(
        self, cases: Sequence[Case], events: EventTable, settings: SimulationSettings, measured: Ints
    ) -> Observed:
        out, reason = self._integrate(cases, events, settings, measured)
        broke_down = np.isin(out.outcome["failure"], (tables.NO_CONVERGENCE, tables.NOT_FINITE))
        # An explicit method that breaks down can throw the angles apart, so such a run is not trusted to be unstable.
        if again := np.flatnonzero(broke_down).tolist():
            step_s = RETRY_STEP_SHARE * steps.plan_steps(self.stable_steps_s, settings.max_step_s).longest_s
            finer, chosen = settings.model_copy(update={"max_step_s": step_s}), [cases[k] for k in again]
            events = EventTable([case.contingency for case in chosen], self.grid)
            retried, reason[again] = self._integrate(chosen, events, finer, measured)
            for whole, part in zip(out, retried, strict=True):
                whole[again] = part
        traces = list(map(self._trace, out.traces, out.outcome["frames"])) if settings.traces else None
        return Observed(out.outcome, reason, out.last_angles, out.window, traces)

    def _integrate(
        self, cases: Sequence[Case], events: EventTable, settings: SimulationSettings, measured: Ints
    ) -> tuple[tables.Output, Texts]:
        step_plan = steps.plan_steps(self.stable_steps_s, settings.max_step_s)
        precision = settings.precision if step_plan.longest_s >= SINGLE_STEP_S else "double"
        if precision not in self._workspaces:
            self._workspaces[precision] = Workspace(self.groups, self.network, precision)
        workspace, nodes = self._workspaces[precision], self.network.node[measured]
        table, unsteady = self._case_table(cases, events, workspace)
        setup = tables.Setup(
            duration_s=settings.longest_s,
            until_settled=settings.duration_s is None,
            frames=settings.window_frames,
            limit_deg=float(settings.angle_limit_deg),
            early_stop=settings.early_stop,
            recovery_s=float(settings.recovery_s),
            steps=step_plan,
            tolerance=TOLERANCES[settings.precision],
            frequency_hz=float(self.grid.frequency_hz),
            measured=nodes,
            needs_hidden=bool(settings.traces or (nodes < self.network.hidden).any()),
        )
        frames = int(settings.longest_s * PMU_RATE_HZ + 1e-6) + 1 if settings.traces else 0
        out = tables.Output(
            outcome=blank_outcomes(len(cases)),
            window=np.empty((len(cases), len(CHANNELS), setup.frames, len(nodes)), np.float32),
            last_angles=np.full((len(cases), len(self.grid.generators.bus)), np.nan, np.float32),
            traces=np.full((len(cases), frames, 2 * self.units.machines + len(self.network.node)), np.nan, np.float32),
        )
        out.outcome["load_mw"] = table.load_mw.clip(0).sum(axis=1)[table.point]
        vectors, lanes = workspace.vectors(len(nodes)), self._lanes(setup, table, workspace)
        integrate.run((self.network, self.units, table, setup, vectors, lanes, out))
        for case in np.flatnonzero(out.outcome["frames"] < setup.frames):
            out.window[case, :, out.outcome["frames"][case] :] = np.nan
        reason = np.array(tables.FAILURES, object)[out.outcome["failure"]]
        for point, why in unsteady.items():
            reason[table.point == point], out.outcome["max_angle_deg"][table.point == point] = why, np.nan
        return out, reason

    def _case_table(
        self, cases: Sequence[Case], events: EventTable, workspace: Workspace
    ) -> tuple[tables.Cases, dict[int, str]]:
        """Initialises each distinct operating point once. Also returns why any of them is not at rest."""
        numbers = {point: k for k, point in enumerate(dict.fromkeys(case.point for case in cases))}
        points = Points.of(list(numbers) or [self.base])
        if (points.generator_online & ~self.grid.generators.online).any():
            raise ValueError("an operating point may switch the grid's units off, but not on")
        scopes = {family: Running(Initial(family, points)) for family in self.families}
        memory = np.zeros((len(points.voltage), len(workspace.memory)), workspace.dtype)
        unsteady = dict(points.unsolved(self.grid))
        for group, rows in zip(self.groups, workspace.rows, strict=True):
            start = group.start(scopes[group.family])
            group.image(start, memory[:, rows].reshape(len(memory), len(group), -1))
            unsteady |= dict(group.unsteady(start))
        inertias = [group.inertia(scopes[group.family]) for group in self.groups if group.family.unit.machine]
        by_node = self.network.bus
        voltage, load = points.voltage.take(by_node, axis=1), points.load.take(by_node, axis=1)
        table = tables.Cases(
            point=np.array([numbers[case.point] for case in cases], int),
            first_event=events.first,
            events=events.rows,
            memory=memory,
            inertia=np.ascontiguousarray(np.hstack(inertias)),
            voltage=voltage,
            load_admittance=load.conj() / abs(voltage) ** 2,
            load_mw=load.real * self.grid.base_mva,
            generation_mw=points.generation.real * self.grid.base_mva,
            generator_online=points.generator_online,
            branch_online=points.branch_online,
        )
        return table, unsteady

    def _lanes(self, setup: tables.Setup, cases: tables.Cases, workspace: Workspace) -> tables.Lanes:
        nodes, entries = len(self.network.node), len(self.network.rows)
        intervals = setup.duration_s * PMU_RATE_HZ + 2 * np.diff(cases.first_event).max(initial=0) + 2
        most_steps = 3 * int(setup.duration_s / setup.steps.shortest_s + intervals)
        most_looks = int(setup.duration_s / record.LOOK_INTERVAL_S) + 3
        return tables.Lanes(
            state=np.zeros(LANES, tables.LANE),
            matrix=np.empty((LANES, nodes + entries * (1 if self.network.symmetric else 2)), complex),
            island=np.empty((LANES, nodes), np.uint32),
            machines=np.empty((LANES, self.units.machines), np.uint32),
            inertia=np.empty((LANES, self.units.machines)),
            steps=np.empty((LANES, most_steps, record.STEP_COLUMNS)),
            looks=np.empty((LANES, most_looks, record.ANGLES_DEG + len(self.grid.generators.bus))),
            angles=np.empty((LANES, len(setup.measured)), np.float32),
            secants=np.empty((LANES, secants.SLOTS, 2, len(workspace.guessed)), workspace.dtype),
            voltage=np.empty(nodes, complex),
            branch_online=np.empty_like(self.base.branch_online),
            generator_online=np.empty_like(self.base.generator_online),
            load_online=np.empty(nodes, bool),
            live=np.empty(nodes, bool),
            size=np.empty(nodes, int),
        )

    def _trace(self, values: Floats, frames: int) -> pd.DataFrame:
        count, buses = self.units.machines, self.grid.buses.number
        order = np.argsort(self.units.generator[:count])
        order = order[~np.isnan(values[0, order])]
        columns = [f"{quantity}:{self._machine_names[k]}" for quantity in ("angle_deg", "speed_pu") for k in order]
        picked = np.hstack([order, count + order, 2 * count + self.network.node[buses > 0]])
        trace = pd.DataFrame(values[:frames, picked], columns=columns + [f"v_pu:{bus}" for bus in buses[buses > 0]])
        trace.insert(0, "time_s", np.arange(len(trace)) / PMU_RATE_HZ)
        return trace
