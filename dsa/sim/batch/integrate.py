"""The run itself: passes of the vector kernels, with each lane deciding between them what the next does for it.

Lanes never wait for each other. Each has its own case, time, step and stage. One whose network has just switched, or
has not converged, takes a pass that leaves its states alone.
"""

from collections.abc import Callable

import numpy as np

from dsa.arrays import Complexes, Floats
from dsa.jit import cached_njit
from dsa.sim import swings
from dsa.sim.batch import observe, secants
from dsa.sim.batch.compiler.kernels import EXTRAPOLATE, KEEP, MISMATCH, RELAX, STARTING, STEP, SURPRISE, WEIGHT
from dsa.sim.batch.compiler.lanes import LANES, call
from dsa.sim.batch.jit import inner, source_digest
from dsa.sim.batch.network import Network, all_voltages
from dsa.sim.batch.steps import KEEPS, LONG, SHARES, SHORT, STAGES, SURPRISE_PU, WEIGHTS
from dsa.sim.batch.switching import switch
from dsa.sim.batch.tables import NO_CONVERGENCE, NOT_FINITE, Cases, Lanes, Output, Setup, Units, Vectors
from dsa.sim.events import INSTANT_S
from dsa.sim.record import next_look_s
from dsa.sim.results import PMU_RATE_HZ
from dsa.sim.settling import can_stop

MAX_ITERATIONS = 2000  # converters in a deep dip can take hundreds
# After this many iterations, this share of each correction is held back. That settles one that swings to and fro.
# The second row holds once the events are over. What swings then is a weak pocket, which stays so to the run's end.
RELAX_AFTER = np.array([[6, 600, 600, 1200], [3, 20, 60, 1200]])
RELAXATIONS = np.array([0, 0.5, 0.7, 0.85, 0.97])
SECANT_ITERATIONS = 20  # once the events are over, a lane that has needed relaxing tries this many by secants first
# Limiters switch during a fault and just after it. Long steps there move a critical clearing time by up to 10 ms.
SHORT_STEPS_AFTER_S = 0.1


@inner
def _run(
    network: Network, units: Units, cases: Cases, setup: Setup, vectors: Vectors, lanes: Lanes, out: Output
) -> None:
    stage, calls, states, outcomes = vectors.stage, vectors.calls, lanes.state, out.outcome
    started = finished = 0
    for lane in range(LANES):
        states[lane].case = -1
    while finished < len(outcomes):
        for lane in range(LANES):
            state = states[lane]
            converged = not stage[MISMATCH, lane] > setup.tolerance
            _hold(stage, lane)
            if state.case >= 0:
                outcome, ended = outcomes[state.case], False
                outcome.passes += 1
                state.iterations = 0 if converged else state.iterations + 1
                if state.iterations > MAX_ITERATIONS:
                    outcome.failure = NO_CONVERGENCE
                elif not converged:
                    stage[RELAX, lane] = _relaxation(vectors, lanes, lane)
                elif state.stage < STAGES[state.scheme]:
                    _next_stage(stage, states, lane)
                else:
                    ended = _end_step(network, units, cases, setup, vectors, lanes, out, lane)
                if ended or outcome.failure:
                    _finish(units, setup, vectors, lanes, out, lane)
                    _hold(stage, lane)
                    finished += 1
            if state.case < 0 and started < len(outcomes):
                _start(network, units, cases, setup, vectors, lanes, out, lane, started)
                started += 1
        for row in range(len(calls) - 1):
            call(calls, row)


@inner
def _relaxation(vectors: Vectors, lanes: Lanes, lane: int) -> float:
    """A collapsed voltage needs as much at every stage, so what a lane once needed it keeps until its next event."""
    state = lanes.state[lane]
    events_over = state.time_s > state.last_event_s + SHORT_STEPS_AFTER_S
    due = np.searchsorted(RELAX_AFTER[int(events_over)], state.iterations)
    state.relaxation = max(state.relaxation, due)
    # Near an event the network may have two solutions, and plain iterations choose between them.
    by_secants = events_over and state.relaxation > 0 and state.iterations <= SECANT_ITERATIONS
    if by_secants and secants.improve(vectors, lanes, lane):
        return 0.0
    return float(RELAXATIONS[state.relaxation if due else 0])


@inner
def _hold(stage: Floats, lane: int) -> None:
    for row in range(SURPRISE):
        stage[row, lane] = row == KEEP


@inner
def _next_stage(stage: Floats, states: Floats, lane: int) -> None:
    state = states[lane]
    stage[KEEP, lane], stage[WEIGHT, lane] = KEEPS[state.scheme, state.stage], WEIGHTS[state.scheme, state.stage]
    stage[STEP, lane], stage[STARTING, lane] = state.step_s, state.stage == 0
    covers_s = SHARES[state.scheme, state.stage] * state.step_s
    stage[EXTRAPOLATE, lane] = covers_s / state.covered_s if covers_s < 3 * state.covered_s else 0
    state.covered_s = covers_s
    state.trend_stages += 1
    if state.trend_stages <= 2:  # the guesses so far had no trend to follow
        stage[SURPRISE, lane] = 0
    state.stage += 1


@inner
def _start(
    network: Network,
    units: Units,
    cases: Cases,
    setup: Setup,
    vectors: Vectors,
    lanes: Lanes,
    out: Output,
    lane: int,
    case: int,
) -> None:
    state, outcome, point = lanes.state[lane], out.outcome[case], cases.point[case]
    state.case, state.peak, state.longest_s = case, -1, setup.steps.shortest_s
    state.time_s = state.last_event_s = state.steps = state.looks = state.iterations = 0
    for event in cases.events[cases.first_event[case] : cases.first_event[case + 1]]:
        for time_s in (event.start_s, event.end_s):
            if state.last_event_s < time_s <= setup.duration_s:
                state.last_event_s = time_s
    state.next_look_s = next_look_s(state.last_event_s, state.last_event_s + setup.recovery_s, setup.duration_s)
    for row in range(len(vectors.memory)):
        vectors.memory[row, lane] = cases.memory[point, row]
    for machine in range(units.machines):
        lanes.inertia[lane, machine] = cases.inertia[point, machine]
    for k, voltage in enumerate(cases.voltage[point, network.hidden :]):
        vectors.voltage[2 * k, lane], vectors.voltage[2 * k + 1, lane] = voltage.real, voltage.imag
    for pmu in range(len(setup.measured)):
        lanes.angles[lane, pmu] = 0
    _record_frame(network, units, setup, vectors, lanes, out, lane, cases.voltage[point])
    switch(network, units, cases, vectors, lanes, lane, outcome)
    state.switched, state.stage = True, STAGES[state.scheme]
    observe.record_swings(units, vectors.memory, lanes, lane, outcome)


@inner
def _end_step(
    network: Network, units: Units, cases: Cases, setup: Setup, vectors: Vectors, lanes: Lanes, out: Output, lane: int
) -> bool:
    """Records the step, then applies the events that are due or begins the next step. True if the case is over."""
    state = lanes.state[lane]
    outcome, frames = out.outcome[state.case], max(setup.frames, out.traces.shape[1])
    if state.switched:
        state.switched, state.covered_s, state.trend_stages = False, 0, 0
    else:
        state.time_s += state.step_s
        now = state.time_s + INSTANT_S
        _adapt(setup, vectors.stage, lanes.state, lane)
        if np.isnan(observe.record_swings(units, vectors.memory, lanes, lane, outcome)):
            state.steps -= 1
            outcome.failure = NOT_FINITE
            return True
        look_due = now >= state.next_look_s
        _record(network, units, setup, vectors, lanes, out, lane, look_due)
        if now >= setup.duration_s or (outcome.frames >= setup.frames and _is_decided(setup, lanes, lane, look_due)):
            return True
        if now >= state.next_event_s:
            switch(network, units, cases, vectors, lanes, lane, outcome)
            state.switched = True
            return False

    stop_s = min(state.next_event_s, setup.duration_s)
    if outcome.frames < frames or state.time_s + INSTANT_S < state.last_event_s + SHORT_STEPS_AFTER_S:
        stop_s = min(stop_s, (np.floor((state.time_s + INSTANT_S) * PMU_RATE_HZ) + 1) / PMU_RATE_HZ)
    span_s = stop_s - state.time_s
    state.scheme, state.step_s, state.stage = SHORT, span_s, 0
    if span_s > setup.steps.short_s + INSTANT_S:
        state.scheme, state.step_s = LONG, span_s / np.ceil(span_s / (state.longest_s + INSTANT_S))
    _next_stage(vectors.stage, lanes.state, lane)
    return False


@inner
def _record(
    network: Network, units: Units, setup: Setup, vectors: Vectors, lanes: Lanes, out: Output, lane: int, look_due: bool
) -> None:
    """The frame and the look that are due."""
    state, outcome = lanes.state[lane], out.outcome[lanes.state[lane].case]
    now, recovered_s = state.time_s + INSTANT_S, state.last_event_s + setup.recovery_s
    frame_due = outcome.frames < max(setup.frames, out.traces.shape[1]) and now >= outcome.frames / PMU_RATE_HZ
    voltages_count, none = look_due and now >= recovered_s, lanes.voltage[:0]
    voltage = lanes.voltage if voltages_count or (frame_due and setup.needs_hidden) else none
    if len(voltage):
        all_voltages(network, lanes.matrix[lane], vectors.voltage, lane, voltage)
    if frame_due:
        _record_frame(network, units, setup, vectors, lanes, out, lane, voltage)
    if look_due:
        observe.record_look(network, units, vectors.memory, voltage if voltages_count else none, lanes, lane, outcome)
        state.next_look_s = next_look_s(state.time_s, recovered_s, setup.duration_s)


@inner
def _is_decided(setup: Setup, lanes: Lanes, lane: int, looked: bool) -> bool:
    state = lanes.state[lane]
    if setup.early_stop and state.peak >= setup.limit_deg:
        return True
    steps, looks = lanes.steps[lane, : state.steps], lanes.looks[lane, : state.looks]
    return setup.until_settled and looked and can_stop(steps, looks, state.last_event_s, setup.limit_deg)


@inner
def _adapt(setup: Setup, stage: Floats, states: Floats, lane: int) -> None:
    """Shortens the step while voltages swing hard. Then limiters switch often, and modes move beyond their margin."""
    state, longest_s = states[lane], setup.steps.longest_s
    if state.scheme == LONG and state.trend_stages > STAGES[LONG]:
        wanted_s = state.step_s * (SURPRISE_PU / np.sqrt(stage[SURPRISE, lane])) ** 0.5
        state.longest_s = max(min(wanted_s, 1.2 * state.longest_s, longest_s), setup.steps.shortest_s)
    stage[SURPRISE, lane] = 0


@inner
def _record_frame(
    network: Network,
    units: Units,
    setup: Setup,
    vectors: Vectors,
    lanes: Lanes,
    out: Output,
    lane: int,
    voltage: Complexes,
) -> None:
    case = lanes.state[lane].case
    frame = out.outcome[case].frames
    if frame < setup.frames:
        observe.record_frame(setup, vectors, network.hidden, voltage, lane, lanes.angles[lane], out.window[case], frame)
    if frame < out.traces.shape[1]:
        observe.record_trace(units, vectors.memory, voltage, lane, out.traces[case, frame])
    out.outcome[case].frames += 1


@inner
def _finish(units: Units, setup: Setup, vectors: Vectors, lanes: Lanes, out: Output, lane: int) -> None:
    state = lanes.state[lane]
    outcome = out.outcome[state.case]
    if state.steps:
        steps, looks = lanes.steps[lane, : state.steps], lanes.looks[lane, : state.looks]
        swings.summarise(steps, looks, state.last_event_s, setup.limit_deg, setup.frequency_hz, outcome)
    observe.record_last_angles(units, vectors.memory, lanes, lane, out.last_angles[state.case])
    state.case = -1


def _cached(digest: str) -> Callable[..., str]:
    @cached_njit(nogil=True)
    def run(arguments: tuple[Network, Units, Cases, Setup, Vectors, Lanes, Output]) -> str:
        _run(*arguments)
        return digest

    return run


run = _cached(source_digest())
