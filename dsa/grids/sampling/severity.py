"""A rough critical clearing time for faults along every line, found without simulating.

Each machine is classical, keeps the acceleration that it has at the instant of the fault, and swings alone against
the rest by the equal-area criterion. The estimate only weights the mix's draws; it never decides a label.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU

from dsa.arrays import Complexes, Floats, Ints
from dsa.devices.catalogue import folders
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.powerflow.solve import admittance_matrix
from dsa.grids.powerflow.sparse import factorise, inverse_entries
from dsa.jit import cached_njit

# A machine that dominates its grid seems far nearer to its power limit than it is.
MAX_LOADING = 0.48
INFINITE_INERTIA = 1e6
MACHINES_PER_BLOCK = 64


class _Machines(NamedTuple):
    bus: Ints
    reactance: Floats
    inertia: Floats
    emf: Complexes
    current: Complexes


def estimate_cct_s(grid: Grid, point: OperatingPoint, lines: Ints, locations: Floats) -> Floats:
    """[line, location], for solid faults. Infinite where there are fewer than two machines."""
    machines = _classical_machines(grid, point)
    if len(machines.bus) < 2:
        return np.full((len(lines), len(locations)), np.inf)
    network = _network(grid, point, machines)

    a, b, bus = grid.branches.from_bus[lines], grid.branches.to_bus[lines], machines.bus
    z = inverse_entries(network, np.r_[a, b, a, bus], np.r_[a, b, b, bus])
    z_aa, z_bb, z_ab = z[: -len(bus)].reshape(3, -1, 1)
    near, far = 1 - locations, locations
    thevenin = near**2 * z_aa + far**2 * z_bb + near * far * (2 * z_ab + grid.branches.impedance[lines, None])
    current = (near * point.voltage[a, None] + far * point.voltage[b, None]) / thevenin

    margins = _equal_area_terms(machines, z[-len(bus) :])
    urgency = np.full(current.shape, 1e-12)
    for first in range(0, len(bus), MACHINES_PER_BLOCK):
        block = np.arange(first, min(first + MACHINES_PER_BLOCK, len(bus)))
        response = _acceleration_per_current(network, machines, block)
        _raise_to_worst(urgency, response, a, b, near * current, far * current, margins[block])
    return 1 / np.sqrt(np.pi * grid.frequency_hz * urgency)


def short_circuit_impedance(grid: Grid, point: OperatingPoint) -> Complexes:
    """Seen from each bus, with the machines behind their subtransient reactances. Converters add nothing."""
    buses = np.arange(len(point.voltage))
    return inverse_entries(_network(grid, point, _classical_machines(grid, point, "xd2")), buses, buses)


def _network(grid: Grid, point: OperatingPoint, machines: _Machines) -> SuperLU:
    shunt = point.load.conj() / abs(point.voltage) ** 2
    np.add.at(shunt, machines.bus, 1 / (1j * machines.reactance))
    matrix = admittance_matrix(grid, point.branch_online) + sparse.diags_array(shunt)
    return factorise((matrix + matrix.T) / 2)


def _classical_machines(grid: Grid, point: OperatingPoint, behind: str = "xd1") -> _Machines:
    devices = [d for d in grid.devices if folders().get(d.model) == "machines" and point.generator_online[d.generator]]
    unit = np.array([device.generator for device in devices], int)
    bus, rating = grid.generators.bus[unit], grid.generators.rating_mva[unit] / grid.base_mva
    reactance = np.array([d.parameters.get(behind) or d.parameters.get("xd1") or 1e-3 for d in devices]) / rating
    inertia = np.array([device.parameters.get("M") or INFINITE_INERTIA for device in devices]) * rating
    current = (point.generation[unit] / point.voltage[bus]).conj()
    return _Machines(bus, reactance, inertia, point.voltage[bus] + 1j * reactance * current, current)


def _acceleration_per_current(network: SuperLU, machines: _Machines, block: Ints) -> Complexes:
    """[bus, machine]. Times a current drawn at the bus, its real part is the acceleration against all the others."""
    pull = -1j * machines.emf.conj() / machines.reactance
    injected = np.zeros((network.shape[0], len(block) + 1), complex, order="F")
    injected[machines.bus[block], np.arange(len(block))] = pull[block] / machines.inertia[block]
    np.add.at(injected[:, -1], machines.bus, pull / machines.inertia.sum())
    z = network.solve(injected)
    return np.ascontiguousarray((z[:, :-1] - z[:, -1:]) / (1 - machines.inertia[block] / machines.inertia.sum()))


def _equal_area_terms(machines: _Machines, z_terminal: Complexes) -> Floats:
    """[machine, forward or backward, 2]: its inertia over the area that can stop it, and 1 over the angle to go."""
    source = 1j * machines.reactance
    loop = source**2 / (source - z_terminal)  # the machine and the Thevenin equivalent that it sees, in series
    p_max = abs(machines.emf * (machines.emf - loop * machines.current) / loop)
    loading = (machines.emf * machines.current.conj()).real / p_max
    start = np.arcsin(np.clip(loading, -MAX_LOADING, MAX_LOADING))[:, None] * [1, -1]
    to_go = np.pi - 2 * start
    area = p_max[:, None] * (2 * np.cos(start) - np.sin(start) * to_go)
    return np.stack([machines.inertia[:, None] / area, 1 / to_go], axis=-1)


@cached_njit()
def _raise_to_worst(
    urgency: Floats, response: Complexes, a: Ints, b: Ints, at_a: Complexes, at_b: Complexes, margins: Floats
) -> None:
    """Urgency is acceleration over critical advance. The area left falls in a straight line as a machine advances."""
    for line, place in np.ndindex(urgency.shape):
        worst = urgency[line, place]
        for g in range(len(margins)):
            signed = (response[a[line], g] * at_a[line, place] + response[b[line], g] * at_b[line, place]).real
            size, way = abs(signed), int(signed < 0)
            worst = max(worst, size * (size * margins[g, way, 0] + margins[g, way, 1]))
        urgency[line, place] = worst
