"""The arrays that the compiled run reads and writes."""

from typing import NamedTuple

import numpy as np

from dsa.arrays import Complexes, Flags, Floats, Ints
from dsa.sim.batch.steps import Steps

FAILURES = (
    "",
    "the network equations did not converge",
    "the states became infinite",
    "two faults are on one line at once",
    "no synchronous machine is left",
)
NO_CONVERGENCE, NOT_FINITE, DOUBLE_FAULT, BLACKOUT = range(1, len(FAILURES))
LANE = np.dtype(
    [(name, "i8") for name in ("case", "scheme", "stage", "trend_stages", "iterations", "relaxation", "switched")]
    + [(name, "i8") for name in ("steps", "looks", "machines", "main_island", "peak_machine", "secants")]
    + [(name, "f8") for name in ("time_s", "step_s", "longest_s", "covered_s", "peak")]
    + [(name, "f8") for name in ("next_event_s", "last_event_s", "next_look_s")]
)


class Units(NamedTuple):
    """Every unit of the grid. Machines come first."""

    machines: int
    node: Ints
    generator: Ints  # -1 for a load
    norton: Complexes
    online_row: Ints  # in lane memory
    angle_row: Ints  # per machine
    speed_row: Ints
    swings: Floats  # 1, but 0 for an infinite bus


class Cases(NamedTuple):
    point: Ints
    first_event: Ints
    events: Floats  # EVENT records
    # Per operating point. Buses are in the order of their nodes.
    memory: Floats
    inertia: Floats  # per machine
    voltage: Complexes
    load_admittance: Complexes
    load_mw: Floats
    generation_mw: Floats
    generator_online: Flags
    branch_online: Flags


class Setup(NamedTuple):
    duration_s: float  # at the most
    until_settled: bool
    frames: int  # of the PMU window
    limit_deg: float
    early_stop: bool
    recovery_s: float
    steps: Steps
    tolerance: float
    frequency_hz: float
    measured: Ints  # nodes
    needs_hidden: bool


class Vectors(NamedTuple):
    """What the kernels work on. `calls` holds those of one pass, and then the PMU's."""

    calls: Ints
    memory: Floats
    factors: Floats
    voltage: Floats
    guess: Floats
    guessed: Ints  # the rows of the voltage that have a guess
    stage: Floats
    frame: Floats  # [5, PMU], see `measure`


class Lanes(NamedTuple):
    """What each lane keeps about its own case."""

    state: Floats  # LANE records
    matrix: Complexes
    island: Ints  # per node
    machines: Ints  # those online, island by island, the largest island first
    inertia: Floats  # per machine
    steps: Floats  # as dsa.sim.record lays them out
    looks: Floats
    angles: Floats  # the PMUs' last angles
    secants: Floats  # [lane, slot, part, guessed row]. The state counts them, from -1 while no iteration is remembered
    # Scratch, for one lane at a time.
    voltage: Complexes
    branch_online: Flags
    generator_online: Flags
    load_online: Flags  # per node
    live: Flags  # per island
    size: Ints


class Output(NamedTuple):
    outcome: Floats  # OUTCOME records
    window: Floats
    last_angles: Floats  # [case, generator], in the island of the widest spread only
    traces: Floats  # [case, frame, angles, speeds and node voltages]; no frames unless asked for
