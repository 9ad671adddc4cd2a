"""A RAW file of version 33, for a grid that was not read from one."""

import numpy as np

from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.grids.readers.psse.raw_sections import SECTIONS, SWITCHES

NO_LIMIT = 99999.0  # in MW or Mvar


def as_value(value: object) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "`").replace('"', "`").replace(",", " ").replace("/", " ") + "'"
    return f"{value + 0.0:.12g}" if isinstance(value, float) else str(value)


def new_raw(grid: Grid) -> str:
    """At the stored voltages and dispatch. All is in area, zone and owner 1, and each bus has one load."""
    if (grid.buses.number < 0).any():
        raise InputError(
            f"{grid.name}: its network was changed after it was read, so its three-winding and step-up transformers "
            "cannot be written as its RAW file has them. Make the change in that file."
        )
    records = {"BUS": _buses(grid), "LOAD": _loads(grid), "FIXED SHUNT": _shunts(grid), "GENERATOR": _units(grid)}
    records["BRANCH"], records["TRANSFORMER"] = _branches(grid)
    lines = [f"0, {grid.base_mva}, 33, 0, 1, {grid.frequency_hz}", " ".join(grid.name.split())[:60], ""]
    for section in (name for name in SECTIONS if name != SWITCHES):
        lines += [",".join(map(as_value, record)) for record in records.get(section, [])]
        lines.append(f"0 / END OF {section} DATA")
    return "\n".join([*lines, "Q", ""])


def _buses(grid: Grid) -> list[tuple]:
    buses = grid.buses
    kind = np.where(buses.is_swing, 3, 1 + np.isin(np.arange(len(buses.number)), grid.generators.bus))
    columns = zip(buses.number, buses.name, buses.base_kv, kind, buses.voltage, strict=True)
    return [(n, name[:12], kv, ide, 1, 1, 1, abs(v), np.angle(v, deg=True)) for n, name, kv, ide, v in columns]


def _loads(grid: Grid) -> list[tuple]:
    records = []
    for bus in sorted({*np.flatnonzero(grid.buses.load).tolist(), *grid.load_parts}):
        v_pu, (current, admittance) = abs(grid.buses.voltage[bus]), grid.load_parts.get(bus, (0j, 0j))
        parts = (grid.buses.load[bus] - current - admittance, current / v_pu, admittance.conjugate() / v_pu**2)
        mva = (grid.base_mva * value for part in parts for value in (part.real, part.imag))
        records.append((grid.buses.number[bus], "1", 1, 1, 1, *mva, 1, 1))
    return records


def _shunts(grid: Grid) -> list[tuple]:
    """A RAW transformer has no charging, and no shunt at its second winding, so those join their buses' shunts."""
    branches, shunt = grid.branches, grid.buses.shunt.copy()
    chosen = branches.online & ~branches.is_line
    half = 0.5j * branches.charging * chosen
    np.add.at(shunt, branches.from_bus, half / abs(branches.tap) ** 2)
    np.add.at(shunt, branches.to_bus, half + branches.to_shunt * chosen)
    return [(n, "1", 1, y.real, y.imag) for n, y in zip(grid.buses.number, shunt * grid.base_mva, strict=True) if y]


def _units(grid: Grid) -> list[tuple]:
    units, number, records = grid.generators, grid.buses.number, []
    limits = np.clip(grid.base_mva * np.c_[units.q_max, units.q_min, units.p_max, units.p_min], -NO_LIMIT, NO_LIMIT)
    for k, (q_max, q_min, p_max, p_min) in enumerate(limits):
        power, z = units.power[k] * grid.base_mva, units.source_impedance[k] or 1j  # PSS/E's default
        remote = 0 if units.regulated_bus[k] == units.bus[k] else number[units.regulated_bus[k]]
        flow = (number[units.bus[k]], units.id[k], power.real, power.imag, q_max, q_min, units.v_set[k], remote)
        machine = (units.rating_mva[k], z.real, z.imag, 0, 0, 1)
        records.append((*flow, *machine, int(units.online[k]), 100, p_max, p_min, 1, 1))
    return records


def _branches(grid: Grid) -> tuple[list[tuple], list[tuple]]:
    """The lines' records, and the rows of the transformers'."""
    branches, lines, transformers = grid.branches, list[tuple](), list[tuple]()
    for k, ends in enumerate(grid.buses.number[branches.ends]):
        z, near, far, tap = branches.impedance[k], branches.from_shunt[k], branches.to_shunt[k], branches.tap[k]
        circuit, status = branches.circuit[k], int(branches.online[k])
        if branches.is_line[k]:
            shunts = (near.real, near.imag, far.real, far.imag)
            lines.append((*ends, circuit, z.real, z.imag, branches.charging[k], 0, 0, 0, *shunts, status, 1, 0, 1, 1))
        else:
            transformers += [
                (*ends, 0, circuit, 1, 1, 1, near.real, near.imag, 2, " ", status, 1, 1),
                (z.real, z.imag, grid.base_mva),
                (abs(tap), 0, np.angle(tap, deg=True), 0, 0, 0, 0, 0, 1.1, 0.9, 1.1, 0.9, 33, 0, 0, 0),
                (1, 0),
            ]
    return lines, transformers
