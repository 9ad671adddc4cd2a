"""A grid at an operating point, as a PSS/E RAW file.

The grid's own RAW file is edited: voltages, loads, dispatch and statuses. So all that a `Grid` does not hold, and a
vendor's tool needs, stays as the user wrote it. Any other grid first gets a RAW file of its own.
"""

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import numpy as np

from dsa.errors import InputError
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.powerflow.solve import admittance_matrix
from dsa.grids.readers.case_file import Bus, Unit
from dsa.grids.readers.files import as_text
from dsa.grids.readers.psse.raw import case_of
from dsa.grids.readers.psse.raw_sections import SWITCHES, Line, read_sections
from dsa.grids.readers.psse.text import split
from dsa.grids.seasons import branch_names
from dsa.grids.writers.new_raw import as_value, new_raw

Edit = tuple[Line, Mapping[int, object]]  # new values, by column
VM, VA = 7, 8
PL, QL, IP, IQ, YP, YQ, DGENP, DGENQ = 5, 6, 7, 8, 9, 10, 14, 15
PG, QG, QT, QB, VS, IREG = 2, 3, 4, 5, 6, 7
VMSTAR, ANSTAR = 9, 10
# A three-winding transformer's STAT, by the windings in service. A single one would carry nothing.
WINDING_STATUS = {(True, True, True): 1, (True, False, True): 2, (True, True, False): 3, (False, True, True): 4}
NEGLIGIBLE_PU = 1e-9


class RawWriter:
    """Reads the grid's file once, for any number of points."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._bus_at = {number: bus for bus, number in enumerate(grid.buses.number.tolist())}
        self._unit_at = {name.upper(): unit for unit, name in enumerate(grid.generator_names)}
        if not (grid.raw_file and self._adopt(grid.raw_file)) and not self._adopt(new_raw(grid).encode()):
            raise InputError(f"{grid.name}: its network cannot be written as a RAW file")

    def content(self, point: OperatingPoint, keep_schedules: bool = False) -> bytes:
        """Each running unit holds its own bus at the point's voltage, so that any solver stays at the point.

        With `keep_schedules` it keeps its VS and IREG, for solvers that honour reactive limits and remote control.
        """
        rows = self._rows.copy()
        edits = [*self._buses(point), *self._loads(point), *self._units(point, keep_schedules), *self._branches(point)]
        for line, changed in edits:
            values = split(rows[line.row - 1], line.place)[0]
            values += [""] * (max(changed) + 1 - len(values))
            for column, value in changed.items():
                values[column] = as_value(value)
            rows[line.row - 1] = ",".join(values)
        last_bus = self._raw.records["BUS"][-1][0].row
        after_buses = next(n for n in count(last_bus) if rows[n].lstrip(" \t'\"").startswith("0")) + 1
        rows[after_buses:after_buses] = self._new_loads(point)
        return "\n".join(rows).encode(self._encoding, errors="replace")

    def _adopt(self, content: bytes) -> bool:
        """Take this file as the one to edit. False if it does not hold the grid's network."""
        path, grid = Path(f"{self.grid.name}.raw"), self.grid
        text = as_text(path, content)
        self._rows = text.split("\n")
        self._encoding = "utf-8" if content.decode(errors="replace").encode() == content else "cp1252"
        self._raw = read_sections(path, text)
        self._case = case = case_of(path, self._raw)
        case.switch_off_dead_parts()
        self._running_loads: dict[int, list[Line]] = {}
        for (line,) in self._raw.records["LOAD"]:
            if line.number(self._raw.status_column("LOAD"), 1):
                self._running_loads.setdefault(line.bus(0), []).append(line)

        filed = case.to_grid()
        theirs, ours = (np.char.upper(branch_names(one)) for one in (filed, grid))
        standing_in = {name for name in self._unit_at if name.endswith(":FIX")}  # for DC lines and the like
        if (
            filed.buses.number.tolist() != list(self._bus_at)
            or sorted(theirs) != sorted(ours)
            or set(filed.generator_names) | standing_in != set(self._unit_at)
        ):
            return False
        position = np.empty(len(ours), int)
        position[theirs.argsort(kind="stable")] = ours.argsort(kind="stable")
        live = (branch for branch in case.branches if {branch.from_bus, branch.to_bus} <= self._bus_at.keys())
        self._branch_at = dict(zip(live, position.tolist(), strict=True))
        admittance = admittance_matrix(grid, filed.branches.online[position.argsort()])
        return bool(abs(admittance_matrix(filed) - admittance).max() <= NEGLIGIBLE_PU * abs(admittance).max())

    def _voltage(self, point: OperatingPoint, number: int) -> tuple[float, float]:
        voltage = point.voltage[self._bus_at[number]]
        return float(abs(voltage)), float(np.angle(voltage, deg=True))

    def _buses(self, point: OperatingPoint) -> Iterator[Edit]:
        for (line,) in self._raw.records["BUS"]:
            if line.bus(0) in self._bus_at:
                yield line, dict(zip((VM, VA), self._voltage(point, line.bus(0)), strict=True))

    def _loads(self, point: OperatingPoint) -> Iterator[Edit]:
        """A bus's loads keep their shares of it."""
        for number in self._running_loads.keys() & self._bus_at.keys():
            bus = self._case.buses[number]
            growth, p, q, _ = self._load_change(point, bus)
            per_volt = abs(bus.voltage) / self._voltage(point, number)[0]
            factors = {PL: p, QL: q} | dict.fromkeys((IP, IQ), growth * per_volt)
            factors |= dict.fromkeys((YP, YQ), growth * per_volt**2)
            factors |= {DGENP: p, DGENQ: q} if self._raw.version >= 34 else {}
            for line in self._running_loads[number]:
                if scaled := {
                    column: line.number(column) * by for column, by in factors.items() if line.number(column)
                }:
                    yield line, scaled

    def _new_loads(self, point: OperatingPoint) -> Iterator[str]:
        """Whatever no load of the file can be scaled to."""
        for number in self._bus_at:
            if abs(rest := self._load_change(point, self._case.buses[number])[3]) > NEGLIGIBLE_PU:
                taken = {line.text(1, "1") for (line,) in self._raw.records["LOAD"] if line.bus(0) == number}
                load_id = next(str(n) for n in count(1) if str(n) not in taken)
                home = next(line for (line,) in self._raw.records["BUS"] if line.bus(0) == number)
                area, zone, owner = (int(home.number(column, 1)) for column in (4, 5, 6))
                mva = rest * self.grid.base_mva
                yield ",".join(map(as_value, (number, load_id, 1, area, zone, mva.real, mva.imag, 0, 0, 0, 0, owner)))

    def _load_change(self, point: OperatingPoint, bus: Bus) -> tuple[float, float, float, complex]:
        """As `LoadSplit` has it: factors on the current and admittance parts, on constant P and Q, and what is left."""
        load, own = complex(point.load[self._bus_at[bus.number]]), bus.current_load + bus.admittance_load
        growth = abs(load) / abs(bus.load) if bus.load else 1.0
        was, now = bus.load - own, load - growth * own
        p = now.real / was.real if abs(was.real) > NEGLIGIBLE_PU else 1.0
        q = now.imag / was.imag if abs(was.imag) > NEGLIGIBLE_PU else 1.0
        return growth, p, q, now - complex(p * was.real, q * was.imag)

    def _units(self, point: OperatingPoint, keep_schedules: bool) -> Iterator[Edit]:
        status = self._raw.status_column("GENERATOR")
        for unit, (line,) in zip(self._case.units, self._raw.records["GENERATOR"], strict=True):
            if (at := self._unit_at.get(self._case.name_of(unit))) is None:
                continue
            if point.generator_online[at] != unit.online:
                yield line, {status: int(point.generator_online[at])}
            if point.generator_online[at]:
                yield line, self._dispatch(point, at, unit, line)
                if not keep_schedules:
                    yield line, {VS: self._voltage(point, line.bus(0))[0], IREG: 0}

    def _dispatch(self, point: OperatingPoint, at: int, unit: Unit, line: Line) -> dict[int, object]:
        raw, base_mva, power = self._raw, self.grid.base_mva, complex(point.generation[at])
        values: dict[int, object] = {}
        q_max, q_min = line.number(QT, 9999), line.number(QB, -9999)
        if line.number(raw.wind_mode_column) in (2, 3):  # these limits would move with the dispatch, and ours did not
            q_max, q_min = unit.q_max * base_mva, unit.q_min * base_mva
            values |= {raw.wind_mode_column: 1, QT: q_max, QB: q_min}
        if unit.bus < 0:  # the file gives the output beyond the step-up transformer, whose loss moves the limits
            step_up = self.grid.branches.impedance[self.grid.branches.to_bus == self._bus_at[unit.bus]][0]
            power -= step_up * abs(power / point.voltage[self._bus_at[unit.bus]]) ** 2
            values |= {QT: max(q_max, power.imag * base_mva), QB: min(q_min, power.imag * base_mva)}
        return values | {PG: power.real * base_mva, QG: power.imag * base_mva}

    def _branches(self, point: OperatingPoint) -> Iterator[Edit]:
        raw, branches = self._raw, iter(self._case.branches)

        def next_status() -> tuple[bool, bool]:
            """The next branch's at the point, and whether that differs from the file's."""
            branch = next(branches)
            online = bool(point.branch_online[self._branch_at[branch]]) if branch in self._branch_at else False
            return online, online != branch.online

        for section in ("BRANCH", "TRANSFORMER", SWITCHES):
            for first, *_ in (record for record in raw.records.get(section, []) if len(record) < 5):
                online, differs = next_status()
                if differs:
                    yield first, {raw.status_column(section): int(online)}
        three_winding = (record for record in raw.records["TRANSFORMER"] if len(record) == 5)
        for star, (first, second, *_) in zip(count(-1, -1), three_winding):
            (one, two, three), differ = zip(next_status(), next_status(), next_status(), strict=True)
            if any(differ):
                yield first, {raw.status_column("TRANSFORMER"): WINDING_STATUS.get((one, two, three), 0)}
            if star in self._bus_at:
                yield second, dict(zip((VMSTAR, ANSTAR), self._voltage(point, star), strict=True))
