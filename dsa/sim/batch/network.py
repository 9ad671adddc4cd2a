"""The network equations: one elimination order for the grid, and each lane's own factors."""

import heapq
from typing import NamedTuple

import numpy as np

from dsa.arrays import Complexes, Flags, Floats, Ints
from dsa.grids.grid import Grid
from dsa.sim.batch.jit import inner


class Network(NamedTuple):
    """Buses become nodes, numbered in elimination order.

    No current enters the first `hidden` nodes or reaches them in elimination, so the solve in each pass leaves them
    out. A matrix is one vector: the diagonal, the entries below it by column, and their mirror images.
    """

    node: Ints  # of each bus
    bus: Ints  # of each node
    hidden: int
    symmetric: bool  # phase shifters make it false
    starts: Ints  # each column's first entry
    rows: Ints
    updates: Ints  # for each pair of a column's entries, the entry that their product changes
    ends: Ints  # [branch, 2] nodes
    branch_entry: Ints
    admittance: Complexes  # [branch, 2, 2]
    impedance: Complexes
    shunt: Complexes  # per node


def order_network(grid: Grid, watched: Ints) -> Network:
    """`watched` are the buses at which devices inject or measure."""
    branches, ends, count = grid.branches, grid.branches.ends, len(grid.buses.number)
    node = _least_fill_order(ends, count)
    reached, level, columns = np.zeros(count, bool), np.zeros(count, int), _fill(node[ends], count)
    reached[node[watched]] = True
    for column, below in enumerate(columns):
        reached[below] |= reached[column]
        level[below] = np.maximum(level[below], level[column] + 1)
    # Columns of one level do not wait for each other, and among those of one length no branch is mispredicted.
    node = np.argsort(np.lexsort([np.array(list(map(len, columns))), level, reached]))[node]

    columns = _fill(node[ends], count)
    starts = np.cumsum([0, *map(len, columns)])
    rows = np.array([row for below in columns for row in below], int)
    keys = np.repeat(np.arange(count), np.diff(starts)) * count + rows
    pairs = [first * count + second for below in columns for k, first in enumerate(below) for second in below[k + 1 :]]
    return Network(
        node=node,
        bus=np.argsort(node),
        hidden=int(count - reached.sum()),
        symmetric=not branches.tap.imag.any(),
        starts=starts.astype(np.uint32),
        rows=rows.astype(np.uint32),
        updates=np.searchsorted(keys, pairs).astype(np.uint32),
        ends=node[ends].astype(np.uint32),
        branch_entry=np.searchsorted(keys, node[ends].min(axis=1) * count + node[ends].max(axis=1)),
        admittance=branches.admittance,
        impedance=branches.impedance,
        shunt=grid.buses.shunt[np.argsort(node)],
    )


def _least_fill_order(ends: Ints, count: int) -> Ints:
    """Each bus's turn, taking next the one that adds the fewest entries. On grids this beats minimum degree."""
    linked: list[set[int]] = [set() for _ in range(count)]
    for first, second in ends[ends[:, 0] != ends[:, 1]].tolist():
        linked[first].add(second)
        linked[second].add(first)

    def cost(bus: int) -> tuple[int, int, int]:
        near = linked[bus]
        return len(near) * (len(near) - 1) - sum(len(linked[other] & near) for other in near), len(near), bus

    waiting = {bus: cost(bus) for bus in range(count)}
    queue, order = sorted(waiting.values()), []
    while waiting:
        entry = heapq.heappop(queue)
        if waiting.get(bus := entry[-1]) == entry:
            del waiting[bus]
            order.append(bus)
            for other in linked[bus]:
                linked[other] = (linked[other] | linked[bus]) - {other, bus}
            for other in linked[bus]:
                waiting[other] = cost(other)
                heapq.heappush(queue, waiting[other])
    return np.argsort(order)


def _fill(ends: Ints, count: int) -> list[list[int]]:
    """The rows of each column of L."""
    columns: list[set[int]] = [set() for _ in range(count)]
    for first, second in np.sort(ends).tolist():
        if first != second:
            columns[first].add(second)
    for below in columns:
        if below:
            columns[min(below)] |= below - {min(below)}
    return [sorted(below) for below in columns]


@inner
def reciprocal(z: complex) -> complex:
    """NaN at zero, which fails one case. Numba's own complex division would end the batch."""
    return z.conjugate() * (1 / (z.real**2 + z.imag**2))


@inner
def split(network: Network, matrix: Complexes) -> tuple[Complexes, Complexes, Complexes]:
    """The diagonal, lower and upper parts. In a symmetric network the last two are one."""
    nodes, entries = len(network.node), len(network.rows)
    upper = nodes if network.symmetric else nodes + entries
    return matrix[:nodes], matrix[nodes : nodes + entries], matrix[upper : upper + entries]


@inner
def add_branches(network: Network, matrix: Complexes, online: Flags) -> None:
    diagonal, lower, upper = split(network, matrix)
    ends, admittance, entries = network.ends, network.admittance, network.branch_entry
    for k in range(len(online)):
        if online[k]:
            diagonal[ends[k, 0]] += admittance[k, 0, 0]
            diagonal[ends[k, 1]] += admittance[k, 1, 1]
            down = int(ends[k, 1] > ends[k, 0])
            lower[entries[k]] += admittance[k, down, 1 - down]
            if not network.symmetric:
                upper[entries[k]] += admittance[k, 1 - down, down]


@inner
def add_line_fault(network: Network, matrix: Complexes, line: int, location: float, x_pu: float) -> None:
    """Turns the line's series admittance into that of its two parts, with the fault's own node eliminated."""
    diagonal, lower, upper = split(network, matrix)
    impedance = network.impedance[line]
    near, far, fault = location * impedance, (1 - location) * impedance, 1j * x_pu
    scale, series = reciprocal(near * far + impedance * fault), reciprocal(impedance)
    diagonal[network.ends[line, 0]] += (far + fault) * scale - series
    diagonal[network.ends[line, 1]] += (near + fault) * scale - series
    lower[network.branch_entry[line]] += series - fault * scale
    if not network.symmetric:
        upper[network.branch_entry[line]] += series - fault * scale


@inner
def factorise(network: Network, matrix: Complexes) -> None:
    """L D U in place, with D inverted. An admittance matrix needs no pivoting."""
    diagonal, lower, upper = split(network, matrix)
    starts, rows, updates, pair, one = network.starts, network.rows, network.updates, np.uint32(0), np.uint32(1)
    for column in range(len(diagonal)):
        pivot = diagonal[column] = reciprocal(diagonal[column])
        stop = starts[column + 1]
        for p in range(starts[column], stop):
            left, top = lower[p] * pivot, upper[p] * pivot
            diagonal[rows[p]] -= left * upper[p]
            if network.symmetric:
                for q in range(p + one, stop):
                    lower[updates[pair]] -= lower[q] * top
                    pair += one
            else:
                for q in range(p + one, stop):
                    lower[updates[pair]] -= lower[q] * top
                    upper[updates[pair]] -= left * upper[q]
                    pair += one
            lower[p], upper[p] = left, top


@inner
def copy_to_lane(network: Network, matrix: Complexes, factors: Floats, lane: int) -> None:
    """Hands the factors of the nodes that are not hidden to the solve kernel: D, L and then U."""
    diagonal, lower, upper = split(network, matrix)
    first, row = network.starts[network.hidden], 0
    for part in (diagonal[network.hidden :], lower[first:], upper[len(upper) if network.symmetric else first :]):
        for value in part:
            factors[row, lane], factors[row + 1, lane] = value.real, value.imag
            row += 2


@inner
def all_voltages(network: Network, matrix: Complexes, solved: Floats, lane: int, voltage: Complexes) -> None:
    """Finishes the back substitution through the hidden nodes."""
    upper = split(network, matrix)[2]
    for k in range(len(voltage) - network.hidden):
        voltage[network.hidden + k] = complex(solved[2 * k, lane], solved[2 * k + 1, lane])
    for column in range(network.hidden - 1, -1, -1):
        total = 0j
        for entry in range(network.starts[column], network.starts[column + 1]):
            total -= upper[entry] * voltage[network.rows[entry]]
        voltage[column] = total
