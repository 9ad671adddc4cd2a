"""Putting a lane's network into the state that its events have reached."""

from typing import Any

import numpy as np

from dsa.arrays import Flags, Floats, Ints
from dsa.grids.islands import label_islands
from dsa.sim.batch.jit import inner
from dsa.sim.batch.network import Network, add_branches, add_line_fault, copy_to_lane, factorise, reciprocal
from dsa.sim.batch.tables import BLACKOUT, DOUBLE_FAULT, Cases, Lanes, Units, Vectors
from dsa.sim.events import INSTANT_S, Kind


@inner
def switch(
    network: Network, units: Units, cases: Cases, vectors: Vectors, lanes: Lanes, lane: int, outcome: Any
) -> None:
    """Builds and factorises the lane's matrix. An island with no synchronous machine is dead."""
    state, matrix = lanes.state[lane], lanes.matrix[lane]
    point, now = cases.point[state.case], state.time_s + INSTANT_S
    events = cases.events[cases.first_event[state.case] : cases.first_event[state.case + 1]]
    state.next_event_s, state.relaxation, state.secants = _next_event_s(events, now), 0, -1
    _set_breakers(network, cases, point, events, now, lanes)
    label_islands(network.ends, lanes.branch_online, lanes.island[lane])
    _sort_machines(units, lanes, lane, outcome)
    _count_losses(network, units, cases, lanes, lane, outcome)
    _connect_loads_and_units(network, units, cases, vectors, lanes, lane)
    add_branches(network, matrix, lanes.branch_online)
    if not _add_faults(network, matrix, events, now, lanes.branch_online):
        outcome.failure = DOUBLE_FAULT
    factorise(network, matrix)
    copy_to_lane(network, matrix, vectors.factors, lane)


@inner
def _next_event_s(events: Any, now: float) -> float:
    soonest_s = np.inf
    for event in events:
        for time_s in (event.start_s, event.end_s):
            if now < time_s < soonest_s:
                soonest_s = time_s
    return soonest_s


@inner
def _set_breakers(network: Network, cases: Cases, point: int, events: Any, now: float, lanes: Lanes) -> None:
    for branch in range(len(lanes.branch_online)):
        lanes.branch_online[branch] = cases.branch_online[point, branch]
    for generator in range(len(lanes.generator_online)):
        lanes.generator_online[generator] = cases.generator_online[point, generator]
    for node in range(len(lanes.load_online)):
        lanes.load_online[node] = True
    for event in events:
        if event.start_s <= now and event.kind == Kind.BRANCH_TRIP and not _is_reclosed(event, events, now):
            lanes.branch_online[event.at] = False
        if event.start_s <= now and event.kind == Kind.GENERATOR_TRIP:
            lanes.generator_online[event.at] = False
        if event.start_s <= now and event.kind == Kind.LOAD_TRIP:
            lanes.load_online[network.node[event.at]] = False


@inner
def _is_reclosed(trip: Any, events: Any, now: float) -> bool:
    """A fault on a line that has tripped is the line closing onto it."""
    for event in events:
        if event.kind == Kind.LINE_FAULT and event.at == trip.at and trip.start_s <= event.start_s <= now < event.end_s:
            return True
    return False


@inner
def _sort_machines(units: Units, lanes: Lanes, lane: int, outcome: Any) -> None:
    """Lists the online machines island by island, largest first, and marks the islands that have one as live."""
    state, island, live, size = lanes.state[lane], lanes.island[lane], lanes.live, lanes.size
    for node in range(len(island)):
        live[node], size[node] = False, 0
    for machine in range(units.machines):
        live[island[units.node[machine]]] |= lanes.generator_online[units.generator[machine]]
    for node in range(len(island)):
        size[island[node]] += live[island[node]]
    state.machines = outcome.islands = 0
    state.main_island = label = _largest_island(units, lanes, island)
    while label >= 0:
        outcome.islands += 1
        for machine in range(units.machines):
            if lanes.generator_online[units.generator[machine]] and island[units.node[machine]] == label:
                lanes.machines[lane, state.machines] = machine
                state.machines += 1
        size[label] = 0
        label = _largest_island(units, lanes, island)
    if state.machines == 0:
        outcome.failure = BLACKOUT


@inner
def _largest_island(units: Units, lanes: Lanes, island: Ints) -> int:
    """By `lanes.size`, and among equals the one with the grid's first running machine. -1 if none is left."""
    largest, most, first = -1, 0, -1
    for machine in range(units.machines):
        label, generator = int(island[units.node[machine]]), units.generator[machine]
        size = lanes.size[label] * lanes.generator_online[generator]
        if size > most or (size == most and generator < first and size > 0):
            largest, most, first = label, size, generator
    return largest


@inner
def _count_losses(network: Network, units: Units, cases: Cases, lanes: Lanes, lane: int, outcome: Any) -> None:
    """Whatever has tripped, or is not in the largest island, is lost to it."""
    state, island = lanes.state[lane], lanes.island[lane]
    load_mw, generation_mw = cases.load_mw[cases.point[state.case]], cases.generation_mw[cases.point[state.case]]
    outcome.lost_load_mw = outcome.lost_generation_mw = 0.0
    outcome.lost_load_bus = outcome.lost_generation_bus = -1
    extremes_mw = 0.0, 0.0
    for node in range(len(island)):
        if island[node] != state.main_island or not lanes.load_online[node]:
            extremes_mw = _lose(outcome, load_mw[node], network.bus[node], extremes_mw)
    for unit, generator in enumerate(units.generator):
        if generator >= 0 and not (lanes.generator_online[generator] and island[units.node[unit]] == state.main_island):
            extremes_mw = _lose(outcome, -generation_mw[generator], network.bus[units.node[unit]], extremes_mw)


@inner
def _lose(outcome: Any, drawn_mw: float, bus: int, extremes_mw: tuple[float, float]) -> tuple[float, float]:
    """What is drawn and what is fed in never cancel. `extremes_mw` are the least and the most drawn so far."""
    outcome.lost_load_mw += max(drawn_mw, 0.0)
    outcome.lost_generation_mw += max(-drawn_mw, 0.0)
    if drawn_mw < extremes_mw[0]:
        outcome.lost_generation_bus = bus
    if drawn_mw > extremes_mw[1]:
        outcome.lost_load_bus = bus
    return min(drawn_mw, extremes_mw[0]), max(drawn_mw, extremes_mw[1])


@inner
def _connect_loads_and_units(
    network: Network, units: Units, cases: Cases, vectors: Vectors, lanes: Lanes, lane: int
) -> None:
    """Starts the matrix afresh, with what lies between each bus and the ground."""
    island, matrix, point = lanes.island[lane], lanes.matrix[lane], cases.point[lanes.state[lane].case]
    for entry in range(len(matrix)):
        matrix[entry] = 0
    for node in range(len(island)):
        load = cases.load_admittance[point, node] if lanes.load_online[node] else 0j
        matrix[node] = network.shunt[node] + load if lanes.live[island[node]] else 1
    for unit in range(len(units.node)):
        node, generator = units.node[unit], units.generator[unit]
        closed = lanes.load_online[node] if generator < 0 else lanes.generator_online[generator]
        online = lanes.live[island[node]] and closed
        vectors.memory[units.online_row[unit], lane] = online
        if online:
            matrix[node] += units.norton[unit]


@inner
def _add_faults(network: Network, matrix: Floats, events: Any, now: float, branch_online: Flags) -> bool:
    """False if a line has two faults, whose effects do not add."""
    for k, event in enumerate(events):
        if event.start_s <= now < event.end_s and event.kind == Kind.BUS_FAULT:
            matrix[network.node[event.at]] += reciprocal(1j * event.x_pu)
        if event.start_s <= now < event.end_s and event.kind == Kind.LINE_FAULT and branch_online[event.at]:
            for other in events[:k]:
                if other.start_s <= now < other.end_s and other.kind == Kind.LINE_FAULT and other.at == event.at:
                    return False
            add_line_fault(network, matrix, event.at, event.location, event.x_pu)
    return True
