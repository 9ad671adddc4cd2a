"""A grid's operating point: seeing it as tables, and changing it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dsa.arrays import Complexes, Floats
from dsa.errors import InputError
from dsa.grids.grid import Grid, LoadParts, OperatingPoint
from dsa.grids.powerflow.newton import share_by_headroom
from dsa.grids.powerflow.solve import PowerFlow, solve_base
from dsa.grids.readers.names import Equipment
from dsa.grids.readers.table import Row
from dsa.grids.stored import compare_with_stored

USUAL_PU, MOST_BEYOND_PU = (0.9, 1.1), 0.1


def units(grid: Grid) -> pd.DataFrame:
    """The running units at the solved operating point, by `BUS:ID`."""
    power, table = solve_base(grid).generation * grid.base_mva, grid.generators
    limits = {"p_min_mw": table.p_min * grid.base_mva, "p_max_mw": table.p_max * grid.base_mva}
    columns = {"p_mw": power.real, "q_mvar": power.imag, **limits, "rating_mva": table.rating_mva}
    return pd.DataFrame(columns, pd.Index(grid.generator_names, name="unit"))[table.online]


def buses(grid: Grid) -> pd.DataFrame:
    """The buses at the solved operating point, by number."""
    point, table = solve_base(grid), grid.buses
    voltage = {"v_pu": abs(point.voltage), "angle_deg": np.angle(point.voltage, deg=True)}
    load = {"load_mw": point.load.real * grid.base_mva, "load_mvar": point.load.imag * grid.base_mva}
    columns = {"name": table.name, "base_kv": table.base_kv, **voltage, **load}
    return pd.DataFrame(columns, pd.Index(table.number, name="bus"))[table.number >= 0]


def change(
    grid: Grid,
    *,
    dispatch_mw: Mapping[str | int, float] | None = None,
    load_mw: Mapping[int, float] | None = None,
    load_scale: float = 1.0,
) -> Grid:
    """A copy at another operating point. The units that are not named share the difference by their headroom.

    `dispatch_mw` is by "BUS:ID", or by bus where that has one unit. `load_mw` is by bus, and keeps its power factor.
    `load_scale` multiplies every other load.
    """
    flow, equipment = PowerFlow(grid), Equipment(grid)
    base, limits = flow.base, flow.units
    load = _loads(equipment, dict(load_mw if load_mw is not None else {}), load_scale)
    dispatch = _dispatch(equipment, dict(dispatch_mw if dispatch_mw is not None else {}))
    p, named = base.generation.real.copy(), list(dispatch)
    # A unit that the file runs outside its limits may stay there, and goes no further out.
    p_min, p_max = np.minimum(limits.p_min, p), np.maximum(limits.p_max, p)
    p[named] = p_min[named] = p_max[named] = list(dispatch.values())
    flow.units = limits._replace(p_min=p_min, p_max=p_max)
    more_load = np.bincount(flow.island, (load - base.load).real)
    shortfall = more_load - np.bincount(limits.island, p - base.generation.real, len(more_load))
    if not share_by_headroom(flow.units, base.generator_online, p, shortfall):
        mw = grid.base_mva * shortfall.sum()
        raise InputError(f"{grid.name}: the other units cannot make up {mw:+,.0f} MW within their limits")
    p = flow.solve(load, p, base.generator_online, base.branch_online).generation.real.copy()
    left_over = np.bincount(limits.island[named], p[named] - p_max[named], len(shortfall))  # by a named swing unit
    p[named] = p_max[named]
    share_by_headroom(flow.units, base.generator_online, p, left_over.astype(float))
    return _stored_at(grid, flow.solve_as_given(load, p, base.generator_online, base.branch_online), base)


def _loads(equipment: Equipment, load_mw: dict[int, float], scale: float) -> Complexes:
    grid = equipment.grid
    load = grid.buses.load * _number("load_scale", scale, 0, 100)
    for number, mw in load_mw.items():
        bus = equipment.bus(Row("load_mw", {"bus": str(number)}), "bus")
        before = grid.buses.load[bus]
        per_mw = before / before.real if before.real else 1
        load[bus] = per_mw * _number(f"load_mw at bus {number}", mw) / grid.base_mva + (0 if before.real else before)
    return load


def _dispatch(equipment: Equipment, dispatch_mw: dict[str | int, float]) -> dict[int, float]:
    grid, dispatch = equipment.grid, {}
    for name, mw in dispatch_mw.items():
        unit = equipment.generator(Row("dispatch_mw", {"unit": str(name)}), "unit")
        if not grid.generators.online[unit] or unit in dispatch:
            raise InputError(f"dispatch_mw: unit {name} is {'named twice' if unit in dispatch else 'out of service'}")
        limits_mw: Floats = grid.base_mva * np.array([grid.generators.p_min[unit], grid.generators.p_max[unit]])
        dispatch[unit] = _number(f"dispatch_mw of unit {name}", mw, *limits_mw.round(6)) / grid.base_mva
    return dispatch


def _number(what: str, value: float, lowest: float = -1e9, highest: float = 1e9) -> float:
    if not lowest <= value <= highest:
        raise InputError(f"{what} must be from {lowest:g} to {highest:g}, and is {value}")
    return value


def _stored_at(grid: Grid, point: OperatingPoint, base: OperatingPoint) -> Grid:
    """The grid as a file would hold it at this point. What was known against the old file's solution is kept."""
    growth = np.divide(abs(point.load), abs(base.load), out=np.ones(len(base.load)), where=base.load != 0)
    before, now, number = abs(base.voltage), abs(point.voltage), grid.buses.number
    beyond = np.maximum(np.minimum(before, USUAL_PU[0]) - now, now - np.maximum(before, USUAL_PU[1]))
    odd = f"after the change, bus {number[beyond.argmax()]} is at {now[beyond.argmax()]:.2f} pu"
    if beyond.max() > MOST_BEYOND_PU:
        raise InputError(f"{grid.name}: {odd}, where no grid runs. Taps and shunts stay as they are in the file")
    known = compare_with_stored(grid, base).findings if grid.sources else ()
    return replace(
        grid,
        buses=replace(grid.buses, voltage=point.voltage, load=point.load),
        generators=replace(grid.generators, power=point.generation),
        load_parts={bus: LoadParts(*(growth[bus] * np.array(own))) for bus, own in grid.load_parts.items()},
        warnings=grid.warnings + known + ((odd,) if beyond.max() > 0.01 else ()),
    )
