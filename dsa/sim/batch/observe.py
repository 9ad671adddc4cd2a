"""What a lane writes down at the end of a step."""

from typing import Any

import numpy as np

from dsa.arrays import Complexes, Floats, Ints
from dsa.sim import record
from dsa.sim.batch.compiler.lanes import call
from dsa.sim.batch.jit import inner
from dsa.sim.batch.network import Network
from dsa.sim.batch.tables import Lanes, Setup, Units, Vectors
from dsa.sim.results import PMU_RATE_HZ


@inner
def record_swings(units: Units, memory: Floats, lanes: Lanes, lane: int, outcome: Any) -> float:
    """Adds a row to the lane's steps, and returns the angle spread."""
    state, row = lanes.state[lane], lanes.steps[lane, lanes.state[lane].steps]
    row[record.TIME_S], row[record.SPREAD_DEG] = state.time_s, 0
    row[record.MEAN_SPEED_PU], row[record.FASTEST], row[record.SLOWEST] = np.nan, -1, -1
    first = 0
    while first < state.machines:
        machines = lanes.machines[lane, first : _island_end(units, lanes, lane, outcome, first)]
        spread = _spread_deg(units, memory, lane, machines)
        if first == 0:
            _record_speeds(units, memory, lanes.inertia, lane, machines, row)
        if not spread <= row[record.SPREAD_DEG]:
            row[record.SPREAD_DEG] = spread
        if spread > state.peak:
            state.peak, state.peak_machine = spread, machines[0]
        first += len(machines)
    state.steps += 1
    return row[record.SPREAD_DEG]


@inner
def _island_end(units: Units, lanes: Lanes, lane: int, outcome: Any, first: int) -> int:
    """Where, among the lane's online machines, the island of the `first` ends."""
    machines, island = lanes.machines[lane, : lanes.state[lane].machines], lanes.island[lane]
    stop = len(machines) if outcome.islands == 1 else first + 1
    while stop < len(machines) and island[units.node[machines[stop]]] == island[units.node[machines[first]]]:
        stop += 1
    return stop


@inner
def _spread_deg(units: Units, memory: Floats, lane: int, machines: Ints) -> float:
    lowest, highest, total = np.inf, -np.inf, 0.0
    for machine in machines:
        angle = float(memory[units.angle_row[machine], lane])
        lowest, highest = min(lowest, angle), max(highest, angle)
        total += angle  # keeps a NaN, which min and max drop
    return np.degrees(highest - lowest) if np.isfinite(total) else np.nan


@inner
def _record_speeds(units: Units, memory: Floats, inertias: Floats, lane: int, machines: Ints, row: Floats) -> None:
    lowest, highest, slowest, fastest = np.inf, -np.inf, machines[0], machines[0]
    inertia = speed_sum = weight = swing_sum = swing_squares = 0.0
    for machine in machines:
        speed = memory[units.speed_row[machine], lane] - 1.0
        if speed < lowest:
            lowest, slowest = speed, machine
        if speed > highest:
            highest, fastest = speed, machine
        own = inertias[lane, machine]
        inertia += own
        speed_sum += own * speed
        swinging = own * units.swings[machine]
        weight += swinging
        swing_sum += swinging * speed
        swing_squares += swinging * speed**2
    mean = speed_sum / inertia
    variance = (swing_squares - 2 * mean * swing_sum) / weight + mean**2 if weight else 0.0
    row[record.MEAN_SPEED_PU], row[record.SWING_SPEED_PU] = mean, np.sqrt(max(variance, 0.0))
    row[record.WIDEST_SWING_PU] = highest - mean if highest - mean > mean - lowest else lowest - mean
    row[record.FASTEST], row[record.SLOWEST] = units.generator[fastest], units.generator[slowest]


@inner
def record_frame(
    setup: Setup,
    vectors: Vectors,
    hidden: int,
    voltage: Complexes,
    lane: int,
    angles: Floats,
    window: Floats,
    sample: int,
) -> None:
    """One PMU frame, from the node voltages given or, if there are none, from the lane's."""
    frame, solved, measured = vectors.frame, vectors.voltage, setup.measured
    if len(voltage):
        for k, node in enumerate(measured):
            frame[0, k], frame[1, k] = voltage[node].real, voltage[node].imag
    else:
        for k, node in enumerate(measured):
            row = np.uint64(2 * (node - hidden))
            frame[0, k], frame[1, k] = solved[row, lane], solved[row + np.uint64(1), lane]
    for k in range(len(measured)):
        frame[3, k] = angles[k]
    call(vectors.calls, len(vectors.calls) - 1)
    to_hz = PMU_RATE_HZ / 360 if sample else 0.0
    for k in range(len(measured)):
        angles[k] = frame[3, k]
    for k in range(len(measured)):
        window[0, sample, k], window[1, sample, k], window[2, sample, k] = frame[2, k], frame[3, k], to_hz * frame[4, k]


@inner
def record_trace(units: Units, memory: Floats, voltage: Complexes, lane: int, trace: Floats) -> None:
    for machine in range(units.machines):
        if memory[units.online_row[machine], lane]:
            trace[machine] = np.degrees(memory[units.angle_row[machine], lane])
            trace[units.machines + machine] = memory[units.speed_row[machine], lane]
    for node in range(len(voltage)):
        trace[2 * units.machines + node] = abs(voltage[node])


@inner
def record_last_angles(units: Units, memory: Floats, lanes: Lanes, lane: int, angles: Floats) -> None:
    state, island = lanes.state[lane], lanes.island[lane]
    for machine in lanes.machines[lane, : state.machines]:
        if island[units.node[machine]] == island[units.node[state.peak_machine]]:
            angles[units.generator[machine]] = memory[units.angle_row[machine], lane]


@inner
def record_look(
    network: Network, units: Units, memory: Floats, voltage: Complexes, lanes: Lanes, lane: int, outcome: Any
) -> None:
    """Adds a row to the lane's looks. `voltage` is of every node, or empty if voltages do not count yet."""
    state, row = lanes.state[lane], lanes.looks[lane, lanes.state[lane].looks]
    row[record.TIME_S] = state.time_s
    _record_voltages(network, voltage, lanes.island[lane], state.main_island, row)
    angles, first = row[record.ANGLES_DEG :], 0
    for generator in range(len(angles)):
        angles[generator] = 0
    while first < state.machines:
        machines = lanes.machines[lane, first : _island_end(units, lanes, lane, outcome, first)]
        inertia = moment = 0.0
        for machine in machines:
            inertia += lanes.inertia[lane, machine]
            moment += lanes.inertia[lane, machine] * memory[units.angle_row[machine], lane]
        for machine in machines:
            angles[units.generator[machine]] = np.degrees(memory[units.angle_row[machine], lane] - moment / inertia)
        first += len(machines)
    state.looks += 1


@inner
def _record_voltages(network: Network, voltage: Complexes, island: Ints, main_island: int, row: Floats) -> None:
    lowest = highest = np.nan
    row[record.LOWEST_BUS] = row[record.HIGHEST_BUS] = -1
    for node in range(len(voltage)):
        square = voltage[node].real ** 2 + voltage[node].imag ** 2
        if island[node] == main_island and not square >= lowest:
            lowest, row[record.LOWEST_BUS] = square, network.bus[node]
        if island[node] == main_island and not square <= highest:
            highest, row[record.HIGHEST_BUS] = square, network.bus[node]
    row[record.LOWEST_VOLTAGE_PU], row[record.HIGHEST_VOLTAGE_PU] = np.sqrt(lowest), np.sqrt(highest)
