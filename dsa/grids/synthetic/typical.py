"""Seeded dynamics that are typical of each unit's fuel and size, for cases that come with none."""

import zlib
from dataclasses import replace

import numpy as np

from dsa.arrays import Flags, Floats
from dsa.grids.grid import MACHINE_PARTS, Device, Generators, Grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.typical_values import (
    CONVERTER_FUELS,
    Variation,
    converter_models,
    machine_kind,
    machine_models,
)

# Files give 9999 MW and the like where they mean "no limit".
UNLIMITED_MW = 9000
MIN_RATING_MVA = 1
POWER_FACTOR = 0.9
# Reactive power as a share of the rating, absorbed and produced: the most at the base point, and the most ever.
Q_SIZED = (-0.35, 0.6)
Q_CAPABLE = (-0.45, 0.65)


def with_typical_dynamics(grid: Grid, seed: int = 0, variation: Variation | None = None) -> Grid:
    """Give models to the running units that have none.

    Each is sized on its solved P and Q, and its limits are cut to what a unit of that size can do.
    """
    variation = variation or Variation()
    bare = grid.generators.online.copy()
    bare[[device.generator for device in grid.devices]] = False
    solved = solve_base(grid).generation
    generators = _sized(grid, solved, bare)
    is_converter = _choose_converters(grid, solved.real * bare, seed, variation.converter_share)
    devices = list(grid.devices)
    for unit in np.flatnonzero(bare).tolist():
        # Seeded by name, so that a unit is alike in every seasonal case.
        rng = np.random.default_rng([seed, zlib.crc32(grid.generator_names[unit].encode())])
        rating = generators.rating_mva[unit] / grid.base_mva
        p_min = min(generators.p_min[unit], solved[unit].real) / rating
        p_max = max(generators.p_max[unit], solved[unit].real) / rating
        if is_converter[unit]:
            models = converter_models(rng, p_min, p_max)
        else:
            kind = machine_kind(generators.fuel[unit], p_max * generators.rating_mva[unit])
            models = machine_models(rng, kind, p_min, p_max, variation)
        for model, parameters in models.items():
            devices.append(Device(model, unit, {name: round(float(value), 3) for name, value in parameters.items()}))
    unknown = dict.fromkeys(np.flatnonzero(bare & ~is_converter).tolist(), MACHINE_PARTS)
    return replace(grid, generators=generators, devices=tuple(devices), unknown={**grid.unknown, **unknown})


def with_varied_dynamics(grid: Grid, seed: int) -> Grid:
    """The same network with other typical dynamics: lighter or heavier, otherwise controlled, with more converters."""
    rng = np.random.default_rng(seed)
    low, high = np.log([[0.6, 0.8, 0.5, 0.8], [1.6, 1.2, 1.5, 1.5]])
    inertia, reactance, gain, droop = np.exp(rng.uniform(low, high))
    share = max(0.0, rng.uniform(-0.2, 0.4))
    variation = Variation(inertia=inertia, reactance=reactance, exciter_gain=gain, droop=droop, converter_share=share)
    return with_typical_dynamics(replace(grid, name=f"{grid.name}-{seed}", devices=()), seed, variation)


def _sized(grid: Grid, solved: Floats, bare: Flags) -> Generators:
    units = grid.generators
    p, q, stated = solved.real, solved.imag, units.rating_mva / grid.base_mva
    unlimited = UNLIMITED_MW / grid.base_mva
    p_max = np.where(units.p_max >= unlimited, 1.25 * np.maximum(p, 0), units.p_max)
    p_min = np.where(units.p_min <= -unlimited, np.minimum(p, 0), units.p_min)
    needed = np.max([*(abs(np.array([p, p_min, p_max])) / POWER_FACTOR), q / Q_SIZED[0], q / Q_SIZED[1]], axis=0)
    needed = np.maximum(needed, 1.05 * abs(solved))
    # Formats put the system base where no rating is given. That stands only for a unit with nothing else to go by.
    stated = np.where((stated == 1) & (p_max > 0), 0, stated)
    rating_mva = np.round(np.maximum(np.maximum(needed, stated) * grid.base_mva, MIN_RATING_MVA), 2)
    q_min, q_max = (share * rating_mva / grid.base_mva for share in Q_CAPABLE)
    sized = {
        "rating_mva": rating_mva,
        "p_min": p_min,
        "p_max": p_max,
        "q_min": np.maximum(units.q_min, q_min),
        "q_max": np.minimum(units.q_max, q_max),
    }
    return replace(units, **{name: np.where(bare, column, getattr(units, name)) for name, column in sized.items()})


def _choose_converters(grid: Grid, p: Floats, seed: int, share: float) -> Flags:
    """Wind, sun and storage, and random others up to the share. Swing units stay machines, and so do two in all."""
    may = ~grid.buses.is_swing[grid.generators.bus]
    chosen = np.isin(grid.generators.fuel, CONVERTER_FUELS) & may
    machines = (p > 0) & ~chosen
    room, count = share * p[machines].sum(), machines.sum()
    for unit in np.random.default_rng(seed).permutation(np.flatnonzero(machines & may)):
        if p[unit] <= room and count > 2:
            chosen[unit] = True
            room, count = room - p[unit], count - 1
    return chosen
