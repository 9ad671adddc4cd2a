"""The network as a contingency leaves it at one moment."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dsa.arrays import Complexes, Flags, Ints
from dsa.grids.events import BranchTrip, BusFault, Case, GeneratorTrip, LineFault, LoadTrip
from dsa.grids.grid import Grid
from dsa.grids.powerflow.solve import find_islands


@dataclass(frozen=True, eq=False)
class Topology:
    series: Complexes  # admittance of each branch
    shunt: Complexes  # at each bus: impedance loads, faults, and the shunts of the bus and of its branches
    islands: list[Flags]  # the running machines of each island that has any
    branch_on: Flags
    bus_on: Flags  # an island without a synchronous machine is dead
    unit_on: Flags
    load_on: Flags  # per bus
    in_largest: Flags  # the buses of the live island that has the most


def network_after(grid: Grid, case: Case, machines: Ints, time_s: float) -> Topology:
    """The network once every event up to and at `time_s` has happened."""
    point, branches = case.point, grid.branches
    branch_on, unit_on = point.branch_online.copy(), point.generator_online.copy()
    series, shunt = 1 / branches.impedance, grid.buses.shunt.astype(complex)
    load_on = np.ones(len(shunt), bool)
    load_on[[e.bus for e in case.contingency.events if isinstance(e, LoadTrip) and e.time_s <= time_s]] = False
    shunt += load_on * point.load.conj() / abs(point.voltage) ** 2
    line_faults = defaultdict(list)
    for event in case.contingency.events:
        match event:
            case BranchTrip() if event.time_s <= time_s and not _is_reclosed(event, case, time_s):
                branch_on[event.branch] = False
            case GeneratorTrip() if event.time_s <= time_s:
                unit_on[event.generator] = False
            case BusFault() if event.start_s <= time_s < event.end_s:
                shunt[event.bus] += np.reciprocal(1j * event.x_pu)
            case LineFault() if event.start_s <= time_s < event.end_s:
                line_faults[event.branch].append(event)

    from_shunt, to_shunt = branches.from_shunt.astype(complex), branches.to_shunt.astype(complex)
    for k, faults in line_faults.items():
        series[k], near, far = _faulted_section(branches.impedance[k], faults)
        from_shunt[k] += near / abs(branches.tap[k]) ** 2
        to_shunt[k] += far
    np.add.at(shunt, branches.from_bus[branch_on], from_shunt[branch_on])
    np.add.at(shunt, branches.to_bus[branch_on], to_shunt[branch_on])

    island = find_islands(grid, branch_on)
    live = island[grid.generators.bus[np.sort(machines[unit_on[machines]])]]  # among equals, the first machine's counts
    bus_on, largest = np.isin(island, live), max(live, key=np.bincount(island).__getitem__, default=-1)
    branch_on &= bus_on[branches.from_bus]
    islands = [unit_on[machines] & (island[grid.generators.bus[machines]] == label) for label in np.unique(live)]
    unit_on &= bus_on[grid.generators.bus]
    return Topology(series, shunt, islands, branch_on, bus_on, unit_on, load_on & bus_on, island == largest)


def _is_reclosed(trip: BranchTrip, case: Case, time_s: float) -> bool:
    """A fault on a line that has tripped is the line closing onto it."""
    faults = (e for e in case.contingency.events if isinstance(e, LineFault) and e.branch == trip.branch)
    return any(trip.time_s <= fault.start_s <= time_s < fault.end_s for fault in faults)


def _faulted_section(impedance: complex, faults: list[LineFault]) -> tuple[complex, complex, complex]:
    """The series and end admittances of the pi section equal to an impedance with faults along it."""
    chain, reached = np.eye(2), 0.0
    for fault in sorted(faults, key=lambda fault: fault.location):
        chain = chain @ [[1, (fault.location - reached) * impedance], [0, 1]]
        chain = chain @ [[1, 0], [np.reciprocal(1j * fault.x_pu), 1]]
        reached = fault.location
    (a, b), (_, d) = chain @ [[1, (1 - reached) * impedance], [0, 1]]
    return 1 / b, (d - 1) / b, (a - 1) / b
