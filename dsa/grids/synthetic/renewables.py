"""The contrastive paper's grid: the 39-bus system with classical machines, one solar plant and two wind plants."""

from dataclasses import replace

import numpy as np

from dsa.grids.grid import Device, Grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.typical_values import REECB1, REGCA1

NAME = "ieee39-renewables"
PLANTS = {32: "wind", 33: "solar", 36: "wind"}
# H in seconds and x'd, on 100 MVA, from Athay, Podmore and Virmani, IEEE Transactions on PAS 98(2), 1979.
MACHINES = {
    30: (42.0, 0.031),
    31: (30.3, 0.0697),
    34: (26.0, 0.132),
    35: (34.8, 0.05),
    37: (24.3, 0.057),
    38: (34.5, 0.057),
    39: (500.0, 0.006),
}
# At its standard 830 MW, unit 38 cannot hold on once line 28-29 trips, and every heavy-load point is insecure.
# So it gives less, and the neighbouring system behind bus 39 makes that up and carries most of any extra load.
OUTPUT_MW = {38: 650.0, 39: 1180.0}
NEIGHBOUR, NEIGHBOUR_MW = 39, 5000.0
HEADROOM = 1.6  # of every other machine, over its standard output
CONVERTER_MVA_PER_MW = 1.1
# The standard set points reach 1.064 pu, and the paper keeps every bus within 0.95 to 1.05.
V_SET_PU = 1.0
CONVERTER = {
    "REGCA1": REGCA1,
    "REECB1": REECB1 | {"QFLAG": 0.0, "Imax": 1.2, "PMAX": 1.0, "PMIN": 0.0, "Kqv": 2.0, "Tiq": 0.05},
}


def with_renewables(ieee39: Grid) -> Grid:
    """Each plant's capacity is the standard output of the machine that it replaces. The base case has all at full."""
    units = ieee39.generators
    numbers = ieee39.buses.number[units.bus].tolist()
    is_plant, p = np.isin(numbers, list(PLANTS)), units.power.real.copy()
    for number, mw in OUTPUT_MW.items():
        p[numbers.index(number)] = mw / ieee39.base_mva
    p_max = np.where(is_plant, p, HEADROOM * p)
    p_max[numbers.index(NEIGHBOUR)] = NEIGHBOUR_MW / ieee39.base_mva
    generators = replace(
        units,
        power=p + 1j * units.power.imag,
        p_max=p_max,
        q_min=np.where(is_plant, -0.5 * p, -9.99),
        q_max=np.where(is_plant, 0.5 * p, 9.99),
        v_set=np.full(len(p), V_SET_PU),
        rating_mva=np.where(is_plant, CONVERTER_MVA_PER_MW * p, 1) * ieee39.base_mva,
        fuel=np.array([PLANTS.get(number, "coal") for number in numbers]),
    )
    devices = []
    for unit, number in enumerate(numbers):
        if number in PLANTS:
            devices += [Device(model, unit, parameters) for model, parameters in CONVERTER.items()]
        else:
            inertia_s, xd1 = MACHINES[number]
            devices.append(Device("GENCLS", unit, {"M": 2 * inertia_s, "D": 0.0, "xd1": xd1}))
    grid = replace(ieee39, name=NAME, generators=generators, devices=tuple(devices))
    base = solve_base(grid)
    # Rounded, so that the grid's digest is the same on every processor.
    return replace(
        grid,
        buses=replace(grid.buses, voltage=base.voltage.round(6)),
        generators=replace(generators, power=base.generation.round(6)),
    )
