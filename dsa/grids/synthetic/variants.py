"""Source grids made more varied than the IEEE cases are.

Those have a few large machines, each on a bus of its own. A real grid also has small units on strong buses, whose
swing barely shows in their terminal voltage, and plants at the end of weak connections.
"""

from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from dsa.arrays import Ints
from dsa.grids.grid import Grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.synthetic.typical import with_varied_dynamics

PLANTS_PER_BUS = 0.1
MOST_LOAD_SHARE = 0.6  # the largest plant's output, as a share of the load at its bus
SIZE_RANGE = 30.0  # between the largest plant and the smallest that one bus may get
CONNECTION_X_PU = (0.01, 0.45)  # on the plant's rating
FUELS = ("ng", "hydro", "coal")

Table = TypeVar("Table")


def source_variants(grid: Grid, count: int, seed: int) -> list[Grid]:
    """Cases of one grid, with added plants at the same sites and everything else about their dynamics drawn anew."""
    loaded = np.flatnonzero(grid.buses.load.real > 0)
    plants = min(len(loaded), max(2, round(PLANTS_PER_BUS * len(grid.buses.number))))
    sites = np.random.default_rng(seed).choice(loaded, plants, replace=False)
    return [with_varied_dynamics(_with_plants(grid, sites, seed + k), seed + k) for k in range(count)]


def _with_plants(grid: Grid, sites: Ints, seed: int) -> Grid:
    """Each plant serves as much new load at its site as it produces, so the rest of the power flow stays as it was."""
    rng, count, buses = np.random.default_rng([seed, 1]), len(sites), grid.buses
    voltage = solve_base(grid).voltage[sites]
    power = MOST_LOAD_SHARE * buses.load.real[sites] / SIZE_RANGE ** rng.random(count)
    rating = power / rng.uniform(0.6, 0.88, count)
    low, high = np.log(CONNECTION_X_PU)
    reactance = np.exp(rng.uniform(low, high, count)) / rating
    terminal_voltage = voltage + 1j * reactance * (power / voltage).conj()
    terminals = len(buses.number) + np.arange(count)
    load = buses.load.copy()
    load[sites] += power
    numbers = buses.number.max() + 1 + np.arange(count)
    new_buses = _extended(
        replace(buses, load=load),
        number=numbers,
        name=numbers.astype(str),
        base_kv=13.8,
        voltage=terminal_voltage,
    )
    branches = _extended(
        grid.branches, from_bus=sites, to_bus=terminals, circuit="1", impedance=1j * reactance, tap=1, online=True
    )
    generators = _extended(
        grid.generators,
        bus=terminals,
        id="1",
        power=power,
        p_max=0.9 * rating,
        q_min=-rating,
        q_max=rating,
        v_set=abs(terminal_voltage),
        regulated_bus=terminals,
        rating_mva=rating * grid.base_mva,
        source_impedance=0.25j,
        fuel=rng.choice(FUELS, count),
        online=True,
    )
    return replace(grid, buses=new_buses, branches=branches, generators=generators)


def _extended(table: Table, **rows: Any) -> Table:
    """With more rows, as many as the first value has. A column that is not named gets zeros."""
    count, columns = len(next(iter(rows.values()))), {}
    for column in fields(table):  # type: ignore[arg-type]
        old = getattr(table, column.name)
        columns[column.name] = np.concatenate(
            [old, np.broadcast_to(rows.get(column.name, np.zeros(1, old.dtype)), count)]
        )
    return type(table)(**columns)
