"""Cuts a PSS/E RAW file into its sections and records, and checks that it is whole.

powerio interprets the records, but it tells sections apart by the comments on their last lines, which are optional. It
also accepts a file that is cut short, and names no line in its errors. So it is given the tidy copy made here.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dsa.errors import InputError
from dsa.grids.readers.psse.text import label, number, split

SWITCHES = "SYSTEM SWITCHING DEVICE"
# In the order of the file.
SECTIONS = (
    *("BUS", "LOAD", "FIXED SHUNT", "GENERATOR", "BRANCH", SWITCHES, "TRANSFORMER", "AREA", "TWO-TERMINAL DC"),
    *("VSC DC LINE", "IMPEDANCE CORRECTION", "MULTI-TERMINAL DC", "MULTI-SECTION LINE", "ZONE", "INTER-AREA TRANSFER"),
    *("OWNER", "FACTS DEVICE", "SWITCHED SHUNT", "GNE DEVICE", "INDUCTION MACHINE"),
)
# How many values at the start of a record are bus numbers.
BUS_COLUMNS = {"LOAD": 1, "FIXED SHUNT": 1, "GENERATOR": 1, "BRANCH": 2, SWITCHES: 2, "TRANSFORMER": 3}
BUS_COLUMNS |= {"SWITCHED SHUNT": 1, "INDUCTION MACHINE": 1}
# Where a record has its status, in versions 32 and 33, in 34, and in 35.
STATUS_COLUMNS = {
    **dict.fromkeys(("LOAD", "FIXED SHUNT", "INDUCTION MACHINE"), (2, 2, 2)),
    "GENERATOR": (14, 14, 15),
    "BRANCH": (13, 23, 23),
    SWITCHES: (16, 16, 16),
    "TRANSFORMER": (11, 11, 11),
    "SWITCHED SHUNT": (3, 3, 4),
}
FOR_POWERIO = {"BUS", *BUS_COLUMNS, "TWO-TERMINAL DC", "IMPEDANCE CORRECTION"} - {"INDUCTION MACHINE"}


class Line(NamedTuple):
    place: str
    values: list[str]
    row: int  # from 1

    def text(self, column: int, default: str = "") -> str:
        return (label(self.values[column]) if column < len(self.values) else "") or default

    def number(self, column: int, default: float = 0.0) -> float:
        value = number(self.text(column, str(default)))
        if value is None:
            raise InputError(f"{self.place}: value {column + 1}, {self.values[column]!r}, is not a number")
        return value

    def bus(self, column: int) -> int:
        return abs(int(self.number(column)))  # a minus sign marks the metered end


@dataclass
class RawFile:
    version: int
    base_mva: float
    frequency_hz: float
    records: dict[str, list[list[Line]]]
    left_out: list[tuple[str, int]] = field(default_factory=list)  # section and missing bus of records that are off

    def status_column(self, section: str) -> int:
        return STATUS_COLUMNS[section][max(self.version - 33, 0)]

    @property
    def mbase_column(self) -> int:
        return 9 if self.version >= 35 else 8

    @property
    def wind_mode_column(self) -> int:
        return self.mbase_column + (19 if self.version >= 35 else 18)

    def tidy_text(self) -> str:
        lines = [f"0, {self.base_mva}, {self.version}, 0, 0, {self.frequency_hz}", "case", "case"]
        previous = "SYSTEM-WIDE"
        for section, records in self.records.items():
            if section != "BUS" or self.version >= 34:
                lines.append(f"0 / END OF {previous} DATA, BEGIN {section} DATA")
            if section in FOR_POWERIO:
                lines += [",".join(map(_requoted, line.values)) for record in records for line in record]
            previous = section
        return "\n".join([*lines, f"0 / END OF {previous} DATA", "Q", ""])


def read_sections(path: Path, text: str) -> RawFile:
    texts = [(n, t) for n, t in enumerate(text.split("\n"), 1) if not t.lstrip().startswith("@!")]
    while texts and not texts[0][1].strip():
        del texts[0]
    if len(texts) < 4:
        raise InputError(f"{path}: is too short to be a PSS/E RAW file")
    header = _line(path, *texts[0])
    version = _version(header)
    raw = RawFile(version, header.number(1, 100.0), header.number(5) or 60.0, {})
    if raw.base_mva <= 0 or raw.frequency_hz <= 0:
        raise InputError(f"{header.place}: the base MVA and the frequency must be positive")
    raw.records = {name: _records(name, lines) for name, lines in _cut(path, texts[3:], version).items()}
    _check_connections(raw, _bus_numbers(raw))
    return raw


def _line(path: Path, n: int, text: str) -> Line:
    place = f"{path}, line {n}"
    return Line(place, split(text, place)[0], n)


def _cut(path: Path, texts: list[tuple[int, str]], version: int) -> dict[str, list[Line]]:
    """Sections come in a fixed order, each ended by a 0. One is taken as left out only where a comment shows it."""
    sections: dict[str, list[Line]] = {name: [] for name in SECTIONS if name != SWITCHES or version >= 34}
    coming = list(sections)
    block: list[Line] = []
    for n, text in texts:
        line = _line(path, n, text)
        if not line.values or (coming[0] == "BUS" and not block and _is_solver_setting(line)):
            continue
        has_data = any(number(value) is not None for value in line.values[1:])  # a DC line may be named Q or 0
        if line.text(0) == "Q" and not has_data:
            sections[coming[0]] = block
            return sections
        if line.text(0) != "0" or has_data:
            block.append(line)
        elif block or coming[0] != "BUS":  # otherwise this ends the solver settings
            named = next((i for i, name in enumerate(coming) if f"END OF {name} DATA" in text.upper()), 0)
            sections[coming[named]], coming, block = block, coming[named + 1 :], []
            if not coming:  # substations may follow, which repeat the buses in more detail
                return sections
    if block or "SWITCHED SHUNT" in coming:
        raise InputError(f"{path}: ends in the {coming[0].lower()} data, without a closing Q; it seems to be cut short")
    return sections


def _is_solver_setting(line: Line) -> bool:
    return line.values[0].isalpha() and line.text(0) != "Q"


def _requoted(value: str) -> str:
    """In single quotes, and with none inside."""
    return "'" + value[1:-1].replace("'", "`") + "'" if value.startswith(("'", '"')) else value


def _version(header: Line) -> int:
    if header.values[:1] not in (["0"], ["1"]):
        raise InputError(f"{header.place}: is not the first line of a PSS/E RAW file, such as 0, 100.0, 33")
    if header.number(0):
        raise InputError(f"{header.place}: this is a change file (IC = 1), not a whole case")
    version = int(header.number(2))
    if not 32 <= version <= 35:
        found = f"is PSS/E RAW version {version}" if version else "names no RAW version, as before version 30"
        raise InputError(f"{header.place}: {found}; save the case as version 32, 33, 34 or 35")
    return version


def _records(section: str, lines: list[Line]) -> list[list[Line]]:
    records, start = [], 0
    while start < len(lines):
        first, length = lines[start], 1
        if section == "TRANSFORMER":
            length = 5 if first.bus(2) else 4
        elif section in ("TWO-TERMINAL DC", "VSC DC LINE"):
            length = 3
        elif section == "MULTI-TERMINAL DC":
            length = 1 + sum(abs(int(first.number(column))) for column in (1, 2, 3))
        if start + length > len(lines):
            raise InputError(f"{first.place}: this {section.lower()} record needs {length} lines")
        for n, line in enumerate(lines[start : start + length]):
            if not line.values[0]:  # powerio would skip it, and take each value for the one before
                if (section, n) != ("TRANSFORMER", 1):
                    raise InputError(f"{line.place}: the first value is left out")
                line.values[0] = "0"
        records.append(lines[start : start + length])
        start += length
    return records


def _bus_numbers(raw: RawFile) -> set[int]:
    known: set[int] = set()
    for (line,) in raw.records["BUS"]:
        if not line.text(0).isdecimal() or not 0 < line.bus(0) < 2**31:
            raise InputError(f"{line.place}: {line.values[0]!r} is not a bus number")
        if line.bus(0) in known:
            raise InputError(f"{line.place}: bus {line.bus(0)} is given twice")
        if line.number(3, 1) not in (1, 2, 3, 4):
            raise InputError(f"{line.place}: the bus type, {line.values[3]}, is not 1, 2, 3 or 4")
        known.add(line.bus(0))
    return known


def _check_connections(raw: RawFile, known: set[int]) -> None:
    """A record that is off may name a bus that the case no longer has, and is then left out."""
    for section in (name for name in BUS_COLUMNS if name in raw.records):
        kept = []
        for record in raw.records[section]:
            line = record[0]
            buses = [line.bus(column) for column in range(BUS_COLUMNS[section])]
            unknown = [bus for column, bus in enumerate(buses) if bus not in known and (bus or column < 2)]
            if not unknown:
                line.values[: len(buses)] = map(str, buses)
                kept.append(record)
            elif line.number(raw.status_column(section), 1) == 0:
                raw.left_out.append((section.lower(), unknown[0]))
            else:
                raise InputError(f"{line.place}: this {section.lower()} record names unknown bus {unknown[0]}")
        raw.records[section] = kept
