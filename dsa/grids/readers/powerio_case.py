"""What RAW and MATPOWER files have in common, once powerio has parsed them."""

import cmath
import json
import math
from pathlib import Path
from typing import Any

import powerio

from dsa.errors import InputError
from dsa.grids.readers.case_file import Branch, Bus, CaseFile, Unit

Row = dict[str, Any]


def parse(path: Path, text: str, file_format: str) -> Row:
    """powerio's tables. Only its serialised form holds ids, load parts and source impedances."""
    try:
        module = powerio.parse(text.encode(), format=file_format)
    except powerio.PowerIOError as error:
        raise InputError(f"{path}: {str(error).split('read error: ')[-1]}") from None
    return json.loads(powerio.serialize(module).text or "", object_hook=_with_numbers)["value"]["data"]


def _with_numbers(row: Row) -> Row:
    """Values that are not finite come as text."""
    return {k: float(v) if v in ("NaN", "Infinity", "-Infinity") and k != "name" else v for k, v in row.items()}


def phasor(magnitude: float, angle_deg: float) -> complex:
    return cmath.rect(magnitude, math.radians(angle_deg) if math.isfinite(angle_deg) else math.nan)


def to_case(path: Path, tables: Row) -> CaseFile:
    """Buses, loads, shunts, two-ended branches and generators, each in the order of its table."""
    base = tables["base_mva"]
    case = CaseFile(path, base, tables["base_frequency"])
    for row in tables["buses"]:
        voltage = phasor(row["vm"] or 1.0, row["va"])
        name, kind = (row.get("name") or "").strip(), row["kind"].upper()
        bus = Bus(row["id"], name, row["base_kv"] or 1.0, voltage, kind == "REF", isolated=kind == "ISOLATED")
        case.buses[bus.number] = bus
    for row in tables["loads"]:
        if row["in_service"]:
            bus = case.buses[row["bus"]]
            power, current, admittance = drawn_mva(row, abs(bus.voltage))
            bus.load += (power + current + admittance) / base
            bus.current_load += current / base
            bus.admittance_load += admittance / base
    for row in tables["shunts"]:
        if row["in_service"]:
            case.buses[row["bus"]].shunt += complex(row["g"], row["b"]) / base
    case.branches = [_branch(row) for row in tables["branches"]]
    case.units = [_unit(row, base) for row in tables["generators"]]
    return case


def drawn_mva(load: Row, v_pu: float) -> list[complex]:
    """By the parts of constant power, current and admittance."""
    if not (parts := load["voltage_model"]):
        return [complex(load["p"], load["q"]), 0j, 0j]
    kinds = ("power", "current", "impedance")
    return [complex(parts[f"p_constant_{k}"], parts[f"q_constant_{k}"]) * v_pu**n for n, k in enumerate(kinds)]


def _branch(row: Row) -> Branch:
    ratio = row["tap"] or 1.0
    impedance, tap = complex(row["r"], row["x"]), phasor(ratio, row["shift"])
    is_line = not (row["tap"] or row["shift"])
    branch = Branch(row["from"], row["to"], "", impedance, row["b"], tap=tap, is_line=is_line, online=row["in_service"])
    if ends := row.get("charging"):  # both inside the pi section
        branch.charging = 0.0
        branch.from_shunt = complex(ends["g_fr"], ends["b_fr"]) / ratio**2
        branch.to_shunt = complex(ends["g_to"], ends["b_to"])
    return branch


def _unit(row: Row, base: float) -> Unit:
    return Unit(
        bus=row["bus"],
        id="",
        power=complex(row["pg"], row["qg"]) / base,
        p_min=row["pmin"] / base,
        p_max=row["pmax"] / base,
        q_min=row["qmin"] / base,
        q_max=row["qmax"] / base,
        v_set=row["vg"],
        regulated_bus=row["regulated_bus"] or row["bus"],
        rating_mva=row["mbase"] or base,
        online=row["in_service"],
    )
