"""The places where each kind of event can strike, and how often the field mix draws each.

Places are ranked by how severe they look, and the chance of one falls with its rank. That leans towards the unstable
cases of any grid, however few they are, and never puts much on one place. No estimate here decides a label.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from dsa.arrays import Floats
from dsa.devices.catalogue import folders
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.sampling.severity import estimate_cct_s
from dsa.grids.sampling.stress import DcNetwork, active_flows

RANK_OFFSET = 4.0  # the chance of a place goes as (its rank + this) ** -RANK_POWER
RANK_POWER = 1.25
BLOCK_SIZES = (1, 3, 10)  # a block of load is that of so many neighbouring buses


class Place(NamedTuple):
    """Where the fault is, if there is one, and what is lost."""

    bus: int = -1
    branches: tuple[int, ...] = ()
    units: tuple[int, ...] = ()
    loads: tuple[int, ...] = ()


class Choice(NamedTuple):
    places: list[Place]
    chances: Floats


class Places:
    """`points` are a few of the mix's, by whose flows places are ranked."""

    def __init__(self, grid: Grid, base: OperatingPoint, points: Sequence[OperatingPoint], even_share: float) -> None:
        self._grid, self._base, self._even_share = grid, base, even_share
        self._flows = np.array([active_flows(grid, point) for point in (base, *points)])
        self._network = DcNetwork(grid)
        # A fault inside a series capacitor would tune the network to resonance.
        self.can_fault = grid.branches.is_line & (grid.branches.impedance.imag >= 0)

    def lines(self, count: int) -> Choice:
        """So many lines that meet at a bus."""
        is_line = self._grid.branches.is_line
        places = [
            Place(bus, lines)
            for bus, elements in self._elements.items()
            for lines in combinations([element[0] for element in elements if is_line[element[0]]], count)
            if self.can_fault[list(lines)].any()
        ]
        return self._by_severity(places)

    def two_elements(self) -> Choice:
        pairs = ((bus, pair) for bus, elements in self._elements.items() for pair in combinations(elements, 2))
        return self._by_severity([Place(bus, first + second) for bus, (first, second) in pairs])

    def transformers(self) -> Choice:
        is_line = self._grid.branches.is_line
        ends = ((bus, element) for bus, elements in self._elements.items() for element in elements)
        return self._by_severity([Place(bus, element) for bus, element in ends if not is_line[element[0]]])

    def buses(self) -> Choice:
        """Faults that clear themselves."""
        places = [Place(bus) for bus in self._elements]
        return self._ranked(places, self._urgency[list(self._elements)])

    def whole_buses(self) -> Choice:
        units = self._grid.generators
        places = [
            Place(bus, sum(elements, ()), tuple(np.flatnonzero(units.online & (units.bus == bus)).tolist()))
            for bus, elements in self._elements.items()
        ]
        return self._by_severity([place for place in places if self._can_lose(place.units)])

    def units(self) -> Choice:
        return self._by_output([(unit,) for unit in np.flatnonzero(self._grid.generators.online).tolist()])

    def plants(self) -> Choice:
        """The units at a bus, and those whose step-up transformers meet at a bus."""
        generators, branches = self._grid.generators, self._grid.branches
        at_bus, behind_bus = defaultdict(list), defaultdict(list)
        for unit in np.flatnonzero(generators.online).tolist():
            bus = int(generators.bus[unit])
            at_bus[bus].append(unit)
            joined = branches.online & (branches.ends == bus).any(axis=1)
            neighbours = set(branches.ends[joined].ravel().tolist()) - {bus}
            if len(neighbours) == 1 and not branches.is_line[joined].any():
                behind_bus[neighbours.pop()].append(unit)
        return self._by_output(list(dict.fromkeys(map(tuple, [*at_bus.values(), *behind_bus.values()]))))

    def load_blocks(self) -> Choice:
        branches, load = self._grid.branches, self._base.load.real
        ends = branches.ends[branches.online]
        links = sparse.csr_array((np.ones(2 * len(ends)), np.r_[ends, ends[:, ::-1]].T), shape=(len(load), len(load)))
        loaded = (load > 0) & (self._grid.buses.number > 0)
        blocks: dict[tuple[int, ...], None] = {}
        for bus in np.flatnonzero(loaded):
            near = breadth_first_order(links, bus, return_predecessors=False)
            near = near[loaded[near]]
            # A block is a small part of the load, unless one bus has more.
            sizes = (size for size in BLOCK_SIZES if size == 1 or load[near[:size]].sum() < 0.1 * load[loaded].sum())
            blocks |= dict.fromkeys(tuple(sorted(near[:size].tolist())) for size in sizes)
        return self._ranked([Place(loads=block) for block in blocks], np.array([load[list(b)].sum() for b in blocks]))

    def _by_output(self, groups: list[tuple[int, ...]]) -> Choice:
        groups = [units for units in groups if self._can_lose(units)]
        output = np.array([abs(self._base.generation.real[list(units)].sum()) for units in groups])
        return self._ranked([Place(units=units) for units in groups], output)

    def _by_severity(self, places: list[Place]) -> Choice:
        """By the estimated clearing time, the angle that the outage opens, and the power that it interrupts."""
        outages, carried = [place.branches for place in places], abs(self._flows).max(axis=0)
        opened = self._network.opened_angles(outages, self._flows)
        interrupted = np.array([carried[list(outage)].sum() for outage in outages])
        return self._ranked(places, self._urgency[[place.bus for place in places]], opened, interrupted)

    def _ranked(self, places: list[Place], *severities: Floats) -> Choice:
        chances = np.full(len(places), self._even_share / max(len(places), 1))
        for severity in severities:
            # Equals share a rank, and rounding keeps another machine's last digits from parting them.
            _, level, counts = np.unique(-severity.round(6), return_inverse=True, return_counts=True)
            weights = ((counts.cumsum() - (counts - 1) / 2)[level] + RANK_OFFSET) ** -RANK_POWER
            chances += (1 - self._even_share) / len(severities) * weights / weights.sum()
        return Choice(places, chances)

    def _can_lose(self, units: tuple[int, ...]) -> bool:
        """An infinite bus stands for the world beyond, and the last machine leaves nothing to judge."""
        machines = self._machines
        return sum(unit in machines for unit in units) < len(machines) and "INFBUS" not in map(machines.get, units)

    @cached_property
    def _machines(self) -> dict[int, str]:
        running = (device for device in self._grid.devices if self._grid.generators.online[device.generator])
        return {device.generator: device.model for device in running if folders().get(device.model) == "machines"}

    @cached_property
    def _elements(self) -> dict[int, list[tuple[int, ...]]]:
        """What a breaker takes at each bus that users know: a branch, or all the windings of a transformer."""
        branches, is_inner = self._grid.branches, self._grid.buses.number < 0
        at_bus = defaultdict(list)
        for branch in np.flatnonzero(branches.online).tolist():
            for bus in branches.ends[branch].tolist():
                at_bus[bus].append(branch)

        def element(branch: int) -> tuple[int, ...]:
            inner = [bus for bus in branches.ends[branch].tolist() if is_inner[bus]]
            return tuple(at_bus[inner[0]]) if inner else (branch,)

        return {bus: list(dict.fromkeys(map(element, at_bus[bus]))) for bus in sorted(at_bus) if not is_inner[bus]}

    @cached_property
    def _urgency(self) -> Floats:
        """Per bus, 1 over the estimated critical clearing time of a fault there."""
        branches, urgency = self._grid.branches, np.zeros(len(self._base.load))
        online = np.flatnonzero(branches.online)
        urgency[branches.ends[online]] = 1 / estimate_cct_s(self._grid, self._base, online, np.array([0.0, 1.0]))
        return urgency
