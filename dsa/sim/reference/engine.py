"""Runs cases one after another, and measures them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from dsa.arrays import Flags, Floats, Ints
from dsa.grids.events import Case
from dsa.grids.grid import Grid
from dsa.sim import record, swings
from dsa.sim.events import INSTANT_S, EventTable
from dsa.sim.interface import Engine, Observed
from dsa.sim.reference.adapter import Equations
from dsa.sim.reference.network import Topology, network_after
from dsa.sim.reference.trapezoid import BreakdownError, Trapezoid
from dsa.sim.results import CHANNELS, PMU_RATE_HZ, blank_outcomes
from dsa.sim.settings import SimulationSettings
from dsa.sim.settling import can_stop

INFINITE_INERTIA = 1e12  # as a weight in a mean


class AndesEngine(Engine):
    """Steps at the PMU rate, or at the largest whole fraction of that step that `max_step_s` allows."""

    name = "andes"

    def _simulate(
        self, cases: Sequence[Case], events: EventTable, settings: SimulationSettings, measured: Ints
    ) -> Observed:
        samples, count = settings.window_frames, len(cases)
        window = np.full((count, len(CHANNELS), samples, len(measured)), np.nan, np.float32)
        last_angles = np.full((count, len(self.grid.generators.bus)), np.nan)
        outcome, reason, traces, point = blank_outcomes(count), np.full(count, "", object), [], None
        for k, case in enumerate(cases):
            if case.point is not point:
                point, equations = case.point, Equations(self.grid, case.point)
            run = _Run(self.grid, equations, case, settings)
            with np.errstate(all="ignore"):  # a breakdown is a result, not a warning
                run.simulate()
            run.summarise(outcome[k])
            reason[k], last_angles[k, equations.machine] = run.reason, run.peak_angles
            seen = run.channels(measured)[:, :samples]
            window[k, :, : seen.shape[1]] = seen
            if settings.traces:
                traces.append(run.trace())
        return Observed(outcome, reason, last_angles, window, traces if settings.traces else None)


class _Run:
    """One case, and what was seen of it."""

    def __init__(self, grid: Grid, equations: Equations, case: Case, settings: SimulationSettings) -> None:
        self.grid, self.equations, self.case, self.settings = grid, equations, case, settings
        events = EventTable([case.contingency], grid).rows
        times_s = np.union1d(events["start_s"], events["end_s"])
        self.events_s = times_s[times_s < settings.longest_s].tolist()
        self.last_event_s = float(max(self.events_s, default=0))
        self.network = self._network(-math.inf)
        self.steps: list[Floats] = []  # as dsa.sim.record lays them out
        self.looks: list[Floats] = []
        self.samples: list[tuple[Floats, ...]] = []  # bus voltages and angles, rotor angles and speeds
        self.reason, self.peak_deg, self.recovered_s = "", -math.inf, self.last_event_s + settings.recovery_s
        self.next_look_s = record.next_look_s(self.last_event_s, self.recovered_s, settings.longest_s)
        # In the island of the widest spread, and NaN elsewhere.
        self.peak_angles = np.full(len(equations.machine), np.nan)

    def _network(self, time_s: float) -> Topology:
        return network_after(self.grid, self.case, self.equations.machine, time_s)

    def simulate(self) -> None:
        pending, time_s = list(self.events_s), 0.0
        try:
            solver = Trapezoid(self.equations, self.network)
            self._observe(time_s, solver.z)
            for time_s, next_s in pairwise(self._times_s()):
                if pending and pending[0] <= time_s + INSTANT_S:
                    self.network = self._network(time_s + INSTANT_S)
                    pending = [event_s for event_s in pending if event_s > time_s + INSTANT_S]
                    if not self.network.bus_on.any():
                        raise BreakdownError("no synchronous machine is left")
                    solver.switch(self.network)
                    if time_s == 0:  # the islands that count are those after the first events
                        self.steps, self.peak_deg = [], -math.inf
                        self._observe(time_s, solver.z)
                solver.advance(next_s - time_s)
                self._observe(next_s, solver.z)
                if look_due := next_s + INSTANT_S >= self.next_look_s:
                    self._look(next_s, solver.z)
                if len(self.samples) >= self.settings.window_frames and self._is_decided(look_due):
                    break
        except BreakdownError as error:
            self.reason = f"at {time_s:.4f} s, {error}"

    def _is_decided(self, looked: bool) -> bool:
        settings, limit_deg = self.settings, float(self.settings.angle_limit_deg)
        if settings.early_stop and self.peak_deg >= limit_deg:
            return True
        return looked and settings.duration_s is None and can_stop(*self._tables(), self.last_event_s, limit_deg)

    def _tables(self) -> tuple[Floats, Floats]:
        width = record.ANGLES_DEG + len(self.grid.generators.bus)
        return np.array(self.steps), np.array(self.looks).reshape(-1, width)

    def _times_s(self) -> Floats:
        """Every step's end. They include each PMU sample and each event."""
        duration_s, longest_s = self.settings.longest_s, self.settings.max_step_s or math.inf
        rate_hz = PMU_RATE_HZ * max(1, math.ceil(1 / (PMU_RATE_HZ * longest_s) - 1e-9))
        steps_s = np.arange(math.ceil(duration_s * rate_hz)) / rate_hz
        times_s = np.sort(np.concatenate([steps_s, np.maximum(self.events_s, 0), [duration_s]]))
        return times_s[np.diff(times_s, prepend=-1) > INSTANT_S]

    def _observe(self, time_s: float, z: Floats) -> None:
        equations, network = self.equations, self.network
        voltage = np.where(network.bus_on, z[equations.voltage], 0)
        angle_deg, speed = np.degrees(z[equations.rotor_angle]), z[equations.speed]
        running, bus = network.unit_on[equations.machine], self.grid.generators.bus[equations.machine]
        if abs(time_s - len(self.samples) / PMU_RATE_HZ) <= INSTANT_S:
            rotors = np.where(running, [angle_deg, speed], np.nan)
            self.samples.append((voltage, z[equations.angle], *rotors))

        spread_deg = 0.0
        for members in network.islands:
            angles = angle_deg[members]
            spread_deg = max(spread_deg, np.ptp(angles))
            if spread_deg > self.peak_deg:
                self.peak_deg, self.peak_angles = spread_deg, np.where(members, angle_deg, np.nan)
        row = np.empty(record.STEP_COLUMNS)
        row[[record.TIME_S, record.SPREAD_DEG]] = time_s, spread_deg
        self._record_speeds(row, speed - 1, running & network.in_largest[bus])
        self.steps.append(row)

    def _look(self, time_s: float, z: Floats) -> None:
        equations, network = self.equations, self.network
        row = np.zeros(record.ANGLES_DEG + len(self.grid.generators.bus))
        row[: record.ANGLES_DEG] = time_s, np.nan, -1, np.nan, -1
        if time_s + INSTANT_S >= self.recovered_s:
            voltage = np.where(network.in_largest, z[equations.voltage], np.nan)
            row[[record.LOWEST_VOLTAGE_PU, record.LOWEST_BUS]] = np.nanmin(voltage), np.nanargmin(voltage)
            row[[record.HIGHEST_VOLTAGE_PU, record.HIGHEST_BUS]] = np.nanmax(voltage), np.nanargmax(voltage)
        for members in network.islands:
            angle_deg, inertia = np.degrees(z[equations.rotor_angle[members]]), equations.inertia[members]
            centre_deg = np.average(angle_deg, weights=np.minimum(inertia, INFINITE_INERTIA))
            row[record.ANGLES_DEG + equations.machine[members]] = angle_deg - centre_deg
        self.looks.append(row)
        self.next_look_s = record.next_look_s(time_s, self.recovered_s, self.settings.longest_s)

    def _record_speeds(self, row: Floats, speed: Floats, members: Flags) -> None:
        speed, inertia, machine = speed[members], self.equations.inertia[members], self.equations.machine[members]
        row[record.MEAN_SPEED_PU] = mean = np.average(speed, weights=np.minimum(inertia, INFINITE_INERTIA))
        # An infinite bus sets the mean, and would hide every swing if it had a share in the RMS.
        finite, swing = np.where(np.isfinite(inertia), inertia, 0), speed - mean
        row[record.SWING_SPEED_PU] = math.sqrt(finite @ swing**2 / (finite.sum() or 1))
        row[record.WIDEST_SWING_PU] = swing[abs(swing).argmax()]
        row[[record.FASTEST, record.SLOWEST]] = machine[[speed.argmax(), speed.argmin()]]

    def summarise(self, outcome: Any) -> None:
        grid, point, network = self.grid, self.case.point, self.network
        if self.steps:
            limit_deg, frequency_hz = float(self.settings.angle_limit_deg), float(grid.frequency_hz)
            swings.summarise(*self._tables(), self.last_event_s, limit_deg, frequency_hz, outcome)
        load_mw, generation_mw = grid.base_mva * point.load.real, grid.base_mva * point.generation.real
        outcome["islands"], outcome["load_mw"] = len(network.islands), load_mw.clip(0).sum()
        lost_units = ~(network.unit_on & network.in_largest[grid.generators.bus])
        drawn_mw = np.append(load_mw * ~(network.load_on & network.in_largest), -generation_mw * lost_units)
        bus = np.append(np.arange(len(load_mw)), grid.generators.bus)
        for kind, lost_mw in (("load", drawn_mw.clip(0)), ("generation", (-drawn_mw).clip(0))):
            outcome[f"lost_{kind}_mw"] = lost_mw.sum()
            outcome[f"lost_{kind}_bus"] = bus[lost_mw.argmax()] if lost_mw.any() else -1

    def _series(self, quantity: int, width: int) -> Floats:
        return np.array([sample[quantity] for sample in self.samples]).reshape(len(self.samples), width)

    def channels(self, measured: Ints) -> Floats:
        """[channel, sample, PMU], for as long as the run lasted."""
        voltage, angle = (self._series(k, len(self.grid.buses.number))[:, measured] for k in (0, 1))
        angle_deg = np.degrees(np.unwrap(angle, axis=0))
        return np.array([voltage, angle_deg, np.diff(angle_deg, axis=0, prepend=angle_deg[:1]) * PMU_RATE_HZ / 360])

    def trace(self) -> pd.DataFrame:
        order, numbers = self.equations.machine.argsort(), self.grid.buses.number
        machines = [self.grid.generator_names[unit] for unit in self.equations.machine[order]]
        names = [f"{quantity}:{name}" for quantity in ("angle_deg", "speed_pu") for name in machines]
        rotors = [self._series(k, len(order))[:, order] for k in (2, 3)]
        voltages = self._series(0, len(numbers))[:, numbers > 0]  # inner buses have no number that users know
        table = np.column_stack([np.arange(len(self.samples)) / PMU_RATE_HZ, *rotors, voltages])
        return pd.DataFrame(table, columns=["time_s", *names, *(f"v_pu:{number}" for number in numbers[numbers > 0])])
