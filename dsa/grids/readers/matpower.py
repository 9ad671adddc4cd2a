"""MATPOWER case files. They hold no dynamics and no frequency; 60 Hz is assumed."""

import re
from pathlib import Path

from dsa.errors import InputError
from dsa.grids.readers.case_file import CaseFile, Gap
from dsa.grids.readers.files import read_text
from dsa.grids.readers.powerio_case import parse, to_case

_BLOCK_COMMENT = re.compile(r"^[ \t]*%\{[ \t]*$.*?^[ \t]*%\}[ \t]*$", re.MULTILINE | re.DOTALL)
_TABLE = re.compile(r"^[ \t]*mpc\.(bus|gen|branch|dcline)\s*=\s*\[([^\]]*)", re.MULTILINE)
_CONTINUATION = re.compile(r"\.\.\..*\n")
_ROW = re.compile(rf"(?:{_CONTINUATION.pattern}|[^;\n])+")


def read_matpower(path: Path) -> CaseFile:
    text = _BLOCK_COMMENT.sub(lambda block: "\n" * block[0].count("\n"), read_text(path))  # powerio reads inside them
    if edit := re.search(r"^[^%\n]*\bmpc\.(bus|gen|branch)\s*\(.*\)\s*=", text, re.MULTILINE):
        place = _place(path, text, edit.start())
        raise InputError(f"{place}: changes its tables with code; write them out with MATPOWER's savecase")
    code = re.sub(r"('[^'\n]*')|%.*", r"\1", text)  # without its comments
    _check_tables(path, code)
    tables = parse(path, text, "matpower")
    case = to_case(path, tables)
    case.number_in_order()
    for branch in case.branches:
        branch.is_line &= case.buses[branch.from_bus].base_kv == case.buses[branch.to_bus].base_kv
    load_buses = {row["id"] for row in tables["buses"] if row["kind"] == "PQ"}
    for unit in case.units:
        if unit.bus in load_buses:
            unit.q_min = unit.q_max = unit.power.imag
    if listed := re.search(r"^\s*mpc\.genfuel\s*=\s*\{([^}]*)\}", code, re.MULTILINE):
        fuels = re.findall(r"'([^']*)'", listed[1])
        if len(fuels) != len(case.units):
            raise InputError(f"{path}: mpc.genfuel has {len(fuels)} rows for {len(case.units)} generators")
        for unit, fuel in zip(case.units, fuels, strict=True):
            unit.fuel = fuel.lower()
    for row in tables["hvdc"]:
        if row["in_service"]:
            ends = {row["from"]: complex(-row["pf"], row["qf"]), row["to"]: complex(row["pt"], row["qt"])}
            scheduled = {bus: mva / case.base_mva for bus, mva in ends.items()}
            case.gaps.append(Gap("dc-lines", "DC line", tuple(ends), abs(row["pf"]), scheduled=scheduled))
    return case


def _check_tables(path: Path, code: str) -> None:
    """powerio would take the first of two tables, and read a row with a value too many into the wrong columns."""
    seen = set()
    for table in _TABLE.finditer(code):
        name = f"mpc.{table[1]}"
        if name in seen:
            raise InputError(f"{_place(path, code, table.start())}: {name} is given twice")
        seen.add(name)
        first_width = 0
        for row in _ROW.finditer(code, *table.span(2)):
            width = len(_CONTINUATION.sub(" ", row[0]).replace(",", " ").split())
            first_width = first_width or width
            if width not in (0, first_width):
                place = _place(path, code, row.start())
                raise InputError(f"{place}: has {width} values, and {name}'s first row has {first_width}")


def _place(path: Path, text: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    return f"{path}, line {line}"
