"""ANDES's xlsx and json cases: one table per model, with named parameters on each device's own base."""

import cmath
import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dsa.errors import InputError
from dsa.grids.readers.case_file import Branch, Bus, CaseFile, Unit
from dsa.grids.readers.files import read_text
from dsa.grids.readers.workbook import is_workbook, read_sheets, sheet_names

Tables = dict[str, list["Entry"]]
NETWORK_TABLES = ("Bus", "PQ", "PV", "Slack", "Shunt", "ShuntSw", "ShuntTD", "Line", "Jumper")


class Entry:
    """A row of a model's table. Empty cells are left out."""

    def __init__(self, model: str, place: str, cells: dict[str, Any]) -> None:
        self.model, self.place = model, place
        self.cells = {k: v for k, v in cells.items() if v is not None and v == v and v != ""}
        if model in NETWORK_TABLES:  # a column in another letter case would otherwise pass for an empty one
            self.cells = {
                k.capitalize() if k.lower()[:2] in ("sn", "vn") else k.lower(): v for k, v in self.cells.items()
            }

    @property
    def online(self) -> bool:
        return self.number("u", 1) != 0

    def number(self, name: str, default: float = 0.0) -> float:
        try:
            value = float(self.cells.get(name, default))
        except (TypeError, ValueError):
            value = math.nan
        if not math.isfinite(value) and not (math.isinf(value) and name in ("pmin", "pmax", "qmin", "qmax")):
            raise InputError(f"{self.place}: {name}, {self.cells.get(name)!r}, is not a number")
        return value

    def positive(self, name: str, default: float) -> float:
        if not self.number(name, default) > 0:
            raise InputError(f"{self.place}: {name} must be positive")
        return self.number(name, default)

    def key(self, name: str = "idx") -> str:
        """An index as text, so that 1, 1.0 and "1" agree."""
        return str(self.cells.get(name, "")).strip().removesuffix(".0")

    def find(self, name: str, among: dict[str, Any]) -> Any:
        if self.key(name) not in among:
            raise InputError(f"{self.place}: names unknown {name.rstrip('12r')} {self.key(name)!r}")
        return among[self.key(name)]


def is_andes_workbook(path: Path) -> bool:
    return is_workbook(path) and "Bus" in sheet_names(path)


def read_tables(path: Path) -> Tables:
    rows = _xlsx_rows(path) if is_workbook(path) else _json_rows(path)
    tables: Tables = {}
    for entry in rows:
        if entry.cells:
            tables.setdefault(entry.model, []).append(entry)
    if "Bus" not in tables:
        raise InputError(f"{path}: has no table named Bus, so it is not an ANDES case")
    return tables


def _json_rows(path: Path) -> Iterator[Entry]:
    try:
        document = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from None
    for model, rows in document.items() if isinstance(document, dict) else ():
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise InputError(f"{path}: {model} is not a list of devices, so this is not an ANDES case")
        yield from (Entry(model, f"{path}, {model} number {n}", row) for n, row in enumerate(rows, 1))


def _xlsx_rows(path: Path) -> Iterator[Entry]:
    for model, rows in read_sheets(path).items():
        for n, row in enumerate(rows[1:], 2):
            cells = {str(name).strip(): value for name, value in zip(rows[0], row, strict=False)}
            yield Entry(model, f"{path}, sheet {model}, row {n}", cells)


class AndesNetwork:
    """The power-flow tables as a `CaseFile`, and its equipment by ANDES's indices."""

    def __init__(self, path: Path, tables: Tables) -> None:
        settings = {row.key("key"): row for row in tables.get("_config", []) if row.key("section") == "System"}
        base_mva = settings["mva"].positive("value", 100) if "mva" in settings else 100.0
        frequency_hz = settings["freq"].positive("value", 60) if "freq" in settings else 60.0
        lines = tables.get("Line", [])
        if stated := Counter(row.positive("fn", 60) for row in lines if "fn" in row.cells):
            frequency_hz = stated.most_common(1)[0][0]
        self.case = CaseFile(path, base_mva, frequency_hz)
        self.limits_apply = any(row.key("key") == "pv2pq" and row.number("value") for row in tables.get("_config", []))
        self.buses: dict[str, Bus] = {}
        self.lines: dict[str, Branch] = {}
        self.units: dict[str, Unit] = {}
        self.loads = {row.key(): row for row in tables.get("PQ", [])}
        numbered = all(row.key().isdecimal() for row in tables["Bus"])
        for n, row in enumerate(tables["Bus"], 1):
            self._add_bus(row, int(row.key()) if numbered else n)
        for row in tables.get("PQ", []):
            row.find("bus", self.buses).load += row.online * complex(row.number("p0"), row.number("q0"))
        for row in (row for model in ("Shunt", "ShuntSw", "ShuntTD") for row in tables.get(model, [])):
            bus = row.find("bus", self.buses)
            bus.shunt += row.online * complex(row.number("g"), row.number("b")) / self._impedance_base(row, "Vn", bus)
        for row in lines + tables.get("Jumper", []):
            self._add_branch(row)
        for row in tables.get("Slack", []) + tables.get("PV", []):
            self._add_unit(row)

    def _impedance_base(self, row: Entry, rated_kv: str, bus: Bus) -> float:
        """The device's base impedance, per unit of the system's."""
        return (row.positive(rated_kv, bus.base_kv) / bus.base_kv) ** 2 * self.case.base_mva / row.positive("Sn", 100)

    def _add_bus(self, row: Entry, number: int) -> None:
        if not row.key():
            raise InputError(f"{row.place}: has no idx, under a header in the table's first row")
        if row.key() in self.buses:
            raise InputError(f"{row.place}: bus {row.key()} is given twice")
        voltage = cmath.rect(row.number("v0", 1) or 1, row.number("a0"))
        bus = Bus(number, row.key("name") or row.key(), row.positive("Vn", 110), voltage, isolated=not row.online)
        self.buses[row.key()] = self.case.buses[number] = bus

    def _add_branch(self, row: Entry) -> None:
        start, end = row.find("bus1", self.buses), row.find("bus2", self.buses)
        base, ratio = self._impedance_base(row, "Vn1", start), row.number("tap", 1) or 1
        g = row.number("g") / 2
        branch = Branch(
            from_bus=start.number,
            to_bus=end.number,
            circuit="",
            impedance=complex(row.number("r"), row.number("x")) * base,
            charging=row.number("b") / base,
            from_shunt=complex(row.number("g1") + g, row.number("b1")) / base / ratio**2,
            to_shunt=complex(row.number("g2") + g, row.number("b2")) / base,
            tap=cmath.rect(ratio, row.number("phi")),
            online=row.online,
        )
        branch.is_line = not row.number("trans") and branch.tap == 1 and start.base_kv == end.base_kv
        self.case.branches.append(branch)
        self.lines[row.key()] = branch

    def _add_unit(self, row: Entry) -> None:
        bus = row.find("bus", self.buses)
        bus.is_swing |= row.model == "Slack" and row.online
        q_min, q_max = row.number("qmin", -999), row.number("qmax", 999)
        if q_min == q_max and not self.limits_apply:  # placeholders, as in ANDES's own Kundur case
            q_min, q_max = -999, 999
        self.units[row.key()] = Unit(
            bus=bus.number,
            id="",
            power=complex(row.number("p0"), row.number("q0")),
            p_min=row.number("pmin", -1),
            p_max=row.number("pmax", 999),
            q_min=q_min,
            q_max=q_max,
            v_set=row.positive("v0", 1),
            regulated_bus=bus.number,
            rating_mva=row.positive("Sn", 100),
            source_impedance=complex(row.number("ra"), row.number("xs", 0.3)),
            online=row.online,
        )
        self.case.units.append(self.units[row.key()])
