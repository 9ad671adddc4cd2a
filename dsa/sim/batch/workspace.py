"""A grid's lane memory, and its kernels bound to that memory."""

from typing import Any

import numpy as np

from dsa.sim.batch.compiler import kernels
from dsa.sim.batch.compiler.lanes import LANES, bind, lane_array
from dsa.sim.batch.groups import Group
from dsa.sim.batch.network import Network
from dsa.sim.batch.tables import Units, Vectors

WATCHED_NODES = 200


def group_rows(groups: list[Group]) -> list[slice]:
    ends = np.cumsum([len(group) * group.layout.rows for group in groups]).tolist()
    return list(map(slice, [0, *ends], ends))


def unit_table(groups: list[Group], network: Network) -> Units:
    """`groups` has the machines first."""
    online = [np.arange(r.start, r.stop, g.layout.rows) for g, r in zip(groups, group_rows(groups), strict=True)]
    machines = [
        (g, rows, g.family.unit.machine) for g, rows in zip(groups, online, strict=True) if g.family.unit.machine
    ]
    angle_row, speed_row = (
        np.hstack([rows + 1 + group.program.states.index(f"{model}_{state}") for group, rows, model in machines])
        for state in ("delta", "omega")
    )
    return Units(
        machines=len(angle_row),
        node=network.node[np.hstack([group.buses[:, 0] for group in groups])],
        generator=np.hstack([group.generators for group in groups]),
        norton=np.hstack([group.norton for group in groups]),
        online_row=np.hstack(online),
        angle_row=angle_row.astype(np.uint32),
        speed_row=speed_row.astype(np.uint32),
        swings=np.hstack([np.full(len(group), float(model != "INFBUS")) for group, _, model in machines]),
    )


class Workspace:
    def __init__(self, groups: list[Group], network: Network, precision: str) -> None:
        self.dtype = dtype = np.dtype(precision)
        self.rows = group_rows(groups)
        count, first = len(network.node) - network.hidden, int(network.starts[network.hidden])
        entries = len(network.rows) - first
        self.memory = lane_array(self.rows[-1].stop, dtype)
        self.stage = stage = lane_array(kernels.STAGE_ROWS, dtype)
        self.factors = lane_array(2 * (count + entries * (1 if network.symmetric else 2)), dtype)
        self.voltage, self.guess, before, current = (lane_array(2 * count, dtype) for _ in range(4))

        advances, checks = [], []
        for group, rows in zip(groups, self.rows, strict=True):
            nodes = (network.node[group.buses] - network.hidden).astype(np.int32, order="C")
            shared = group.shared.astype(dtype, order="C")
            key = group.program.source, group.layout
            common = len(group), self.memory[rows], shared, nodes, self.voltage, stage
            advances.append((kernels.advancer(group.program, group.layout), key, *common, self.guess, current))
            if not group.layout.linear:
                checks.append((kernels.checker(group.program, group.layout), key, *common))
        # Units that depend on the voltage need a guess. Of the rest, a sample shows how hard voltages swing.
        stride = 1 + count // WATCHED_NODES
        watched = np.hstack([group.buses.ravel()[:: stride if group.layout.linear else 1] for group in groups])
        nodes = (np.unique(network.node[watched]) - network.hidden).astype(np.int32)
        self.guessed = (2 * nodes[:, None] + np.arange(2)).ravel().astype(np.uint32)
        starts, below = network.starts[network.hidden :] - first, network.rows[first:] - network.hidden
        lower, upper = self.factors[2 * count :], self.factors[len(self.factors) - 2 * entries :]
        # Kept, because the calls hold only the addresses of these arrays.
        self.one_pass: list[tuple[Any, ...]] = [
            (kernels.predict, None, len(nodes), nodes, self.voltage, stage, self.guess, before),
            *advances,
            (kernels.solve, None, count, starts, below, lower, self.factors, upper, current, self.voltage),
            *checks,
        ]
        self.calls = [bind(kernel, key, dtype, *arguments) for kernel, key, *arguments in self.one_pass]

    def vectors(self, pmus: int) -> Vectors:
        rows = -(-pmus // LANES)
        frame = lane_array(5 * rows, self.dtype).reshape(5, rows * LANES)
        calls = np.array([*self.calls, bind(kernels.measure, None, self.dtype, rows, frame)])
        return Vectors(calls, self.memory, self.factors, self.voltage, self.guess, self.guessed, self.stage, frame)
