"""PSS/E RAW files, versions 32 to 35."""

import math
import re
from pathlib import Path

import numpy as np

from dsa.errors import InputError
from dsa.grids.readers.case_file import Branch, CaseFile, Gap, Load, Unit
from dsa.grids.readers.files import as_text, read_bytes
from dsa.grids.readers.powerio_case import Row, drawn_mva, parse, phasor, to_case
from dsa.grids.readers.psse.raw_equipment import unmodelled_equipment
from dsa.grids.readers.psse.raw_sections import SWITCHES, Line, RawFile, read_sections


def read_raw(path: Path) -> CaseFile:
    content = read_bytes(path)
    case = case_of(path, read_sections(path, as_text(path, content)))
    case.raw_file = content
    return case


def case_of(path: Path, raw: RawFile) -> CaseFile:
    """Units follow their records. Branches are lines, two-winding transformers, switches, windings and step-ups."""
    tables = _parse(path, raw)
    case = to_case(path, tables)
    transformers = raw.records["TRANSFORMER"]
    two_ended = raw.records["BRANCH"] + [record for record in transformers if len(record) == 4]
    for branch, row, record in zip(case.branches, tables["branches"], two_ended, strict=True):
        branch.is_line = len(record) == 1
        branch.circuit = record[0].text(2 if branch.is_line else 3, "1")
        if branch.is_line:  # powerio adds the charging to the line-end shunts
            branch.charging = record[0].number(5)
            branch.from_shunt -= 0.5j * branch.charging
            branch.to_shunt -= 0.5j * branch.charging
        elif table := row["extras"].get("impedance_correction"):
            branch.impedance *= _correction(table, row["shift"], row["tap"])
    for row, (line,) in zip(tables["switches"], raw.records.get(SWITCHES, []), strict=True):
        switch = Branch(row["from"], row["to"], line.text(2, "1"), 1j * line.number(3), online=row["closed"])
        case.branches.append(switch)
    for row, (line, *_) in zip(tables["transformers_3w"], [r for r in transformers if len(r) == 5], strict=True):
        _add_three_winding(case, row.get("value", row), line.text(3, "1"))
    _name_loads(case, raw, tables)
    _complete_units(case, raw, tables)
    case.gaps += unmodelled_equipment(raw, tables)
    case.gaps += [Gap("off-at-missing-bus", f"{name} out of service", (bus,)) for name, bus in raw.left_out]
    return case


def _parse(path: Path, raw: RawFile) -> Row:
    try:
        return parse(path, raw.tidy_text(), "psse")
    except InputError as error:
        cause = str(error).removeprefix(f"{path}: ")
        if found := re.search(r'field (\d+) "(.*)"', cause):
            for line in (line for records in raw.records.values() for record in records for line in record):
                if found[2] in line.values[max(int(found[1]) - 1, 0) : int(found[1]) + 1]:
                    raise InputError(f"{line.place}: {cause}") from None
        raise


def _correction(table: Row, shift_deg: float, ratio: float) -> complex:
    """The impedance correction at this tap position. powerio has scaled the table's ratios as it has `ratio`."""
    points = table["points"]
    factors = [complex(point["factor_re"], point["factor_im"]) for point in points]
    position = shift_deg if table["variable"] == "angle" else ratio
    return complex(np.interp(position, [point["value"] for point in points], factors))


def _add_three_winding(case: CaseFile, row: Row, circuit: str) -> None:
    """Three windings, each from its bus to a new star bus."""
    z12, z23, z31 = (complex(z["r"], z["x"]) for z in row["z"])
    legs = ((z12 + z31 - z23) / 2, (z12 + z23 - z31) / 2, (z23 + z31 - z12) / 2)
    windings, extras = row["windings"], row["extras"]
    name = "-".join(str(winding["bus"]) for winding in windings)
    star = case.add_inner_bus(name, case.buses[windings[0]["bus"]].base_kv, phasor(row["star_vm"] or 1, row["star_va"]))
    in_service = extras.get("winding_in_service", [row["in_service"]] * 3)
    tables = extras.get("impedance_correction", [None] * 3)
    for winding, leg, online, table in zip(windings, legs, in_service, tables, strict=True):
        impedance = leg * _correction(table, winding["shift"], winding["tap"]) if table else leg
        tap = phasor(winding["tap"], winding["shift"])
        case.branches.append(Branch(winding["bus"], star.number, circuit, impedance, tap=tap, online=online))
    case.branches[-3].from_shunt = complex(row["mag_g"], row["mag_b"])


def _name_loads(case: CaseFile, raw: RawFile, tables: Row) -> None:
    """A load's area, zone and owner are by default those of its bus."""
    bus_lines = {line.bus(0): line for (line,) in raw.records["BUS"]}
    for row, (line,) in zip(tables["loads"], raw.records["LOAD"], strict=True):
        if row["in_service"]:
            bus = case.buses[row["bus"]]
            area, zone, owner = (
                int(line.number(own, bus_lines[bus.number].number(default, 1)))
                for own, default in ((3, 4), (4, 5), (11, 6))
            )
            mw = sum(drawn_mva(row, abs(bus.voltage))).real
            case.loads.setdefault(bus.number, []).append(Load(bus.number, line.text(1, "1"), area, zone, owner, mw))


def _complete_units(case: CaseFile, raw: RawFile, tables: Row) -> None:
    """Add what powerio leaves aside, and PSS/E's defaults where it would take a missing limit as zero."""
    kinds = {row["id"]: row["kind"] for row in tables["buses"]}
    mbase, wind_mode = raw.mbase_column, raw.wind_mode_column
    names = set()
    for unit, (line,) in zip(case.units, raw.records["GENERATOR"], strict=True):
        unit.id = line.text(1, "1")
        if case.name_of(unit) in names:
            raise InputError(f"{line.place}: generator {case.name_of(unit)} is given twice")
        names.add(case.name_of(unit))
        unit.q_max, unit.q_min = line.number(4, 9999) / case.base_mva, line.number(5, -9999) / case.base_mva
        unit.p_max = line.number(mbase + 8, 9999) / case.base_mva
        unit.p_min = line.number(mbase + 9, -9999) / case.base_mva
        unit.source_impedance = complex(line.number(mbase + 1), line.number(mbase + 2, 1))
        if unit.online and kinds[unit.bus] == "PQ":
            unit.online, mw = False, unit.power.real * case.base_mva
            case.gaps.append(Gap("idle-units", "unit in service at a load bus (type 1)", (unit.bus,), mw))
        if kinds.get(unit.regulated_bus) not in ("PQ", "PV") or kinds[unit.bus] == "REF":
            unit.regulated_bus = unit.bus
        _limit_by_power_factor(unit, line, wind_mode)
        if step_up := complex(line.number(mbase + 3), line.number(mbase + 4)):
            _add_step_up(case, unit, step_up * case.base_mva / unit.rating_mva, line.number(mbase + 5) or 1.0)
    _move_swings_to_terminals(case)


def _limit_by_power_factor(unit: Unit, line: Line, column: int) -> None:
    """Wind control modes 2 and 3 take the reactive limits from the power factor WPF."""
    mode, power_factor = line.number(column), line.number(column + 1, 1)
    if mode not in (2, 3):
        return
    if not 0 < abs(power_factor) <= 1:
        raise InputError(f"{line.place}: WPF, {power_factor}, is not a power factor")
    q = unit.power.real * math.sqrt(1 - power_factor**2) / power_factor
    unit.q_min, unit.q_max = (-abs(q), abs(q)) if mode == 2 else (q, q)


def _add_step_up(case: CaseFile, unit: Unit, impedance: complex, ratio: float) -> None:
    """Move the unit behind the transformer in its record. The file gives its output on the high-voltage side."""
    bus = case.buses[unit.bus]
    inside = bus.voltage / ratio
    current = (unit.power / inside).conjugate()
    terminals = case.add_inner_bus(str(bus.number), bus.base_kv, inside + impedance * current)
    case.branches.append(Branch(bus.number, terminals.number, unit.id, impedance, tap=ratio, online=unit.online))
    loss = impedance * abs(current) ** 2
    unit.bus, unit.power = terminals.number, unit.power + loss
    unit.q_min, unit.q_max = unit.q_min + loss.imag, unit.q_max + loss.imag
    terminals.isolated = bus.isolated


def _move_swings_to_terminals(case: CaseFile) -> None:
    """A swing bus needs a unit of its own. If all have moved behind transformers, the first takes the role along."""
    generating = {unit.bus for unit in case.units if unit.online}
    for unit in case.units:
        bus = case.buses[case.bus_of(unit)]
        if unit.online and bus.is_swing and bus.number not in generating:
            terminals = case.buses[unit.bus]
            bus.is_swing, terminals.is_swing = False, True
            unit.regulated_bus, unit.v_set = unit.bus, abs(terminals.voltage)
