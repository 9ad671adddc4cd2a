import hashlib
import json
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.errors import InputError
from dsa.grids.bundled import read_bundled
from dsa.grids.events import BranchTrip, BusFault, Contingency, GeneratorTrip, LineFault, LoadTrip
from dsa.grids.lists import read_contingencies
from dsa.grids.load import load_grid
from dsa.grids.mix import FIELD_KINDS, EventKind, FieldMix, Mix
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.sampling.domain import mix_of
from dsa.grids.sampling.stress import DcNetwork
from dsa.grids.study import Plan, Study
from dsa.sim.engine import SimulationSettings, open_engine
from tests.grids.edits import edit, mismatch

GRID = read_bundled("ieee39")
STUDY = Study([GRID], FieldMix())
LIST = [Contingency("bus", (BusFault(15, 0, 0.1), BranchTrip(25, 0.1))), Contingency("load", (LoadTrip(3, 0),))]


def of_kind(kind, grid=GRID, count=320):
    return Study([grid], FieldMix(kinds=[kind])).cases(0, range(count)).cases


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.mark.parametrize(
    ("mix", "digest", "drawn"),
    [(Mix(), "c63174bcf501b021", "d8c8bc96e05f6912"), (FieldMix(), "75b0e2efba68c39f", "3b5c7f3d218ed5c2")],
)
def test_the_mixes_are_frozen(mix, digest, drawn):
    draw = Study([GRID], mix).cases(0, range(640))
    points = [np.round(case.point.generation.real, 2).tolist() for case in draw.cases[::32]]
    errors = [np.round(case.point.errors.inertia, 4).tolist() for case in draw.cases[::32] if case.point.errors]
    text = json.dumps([draw.columns["events"].tolist(), points, errors])
    assert (mix.digest, hashlib.sha256(text.encode()).hexdigest()[:16]) == (digest, drawn)


@pytest.mark.parametrize("mix", [Mix(), FieldMix(), FieldMix(kinds=["reclosing"], cases_per_point=1)])
def test_a_stored_mix_is_restored(mix):
    assert mix_of(json.loads(json.dumps(mix.model_dump()))) == mix


@given(st.integers(0, 2**63), st.lists(st.integers(0, 200), min_size=1, max_size=6))
def test_a_case_depends_on_seed_and_id_alone(seed, ids):
    together = STUDY.cases(seed, ids)
    copy = pickle.loads(pickle.dumps(STUDY))
    assert together.columns["kind"].tolist() == STUDY.kinds_of(ids).tolist()
    for case_id, case in zip(ids, together.cases, strict=True):
        (alone,) = copy.cases(seed, [case_id]).cases
        assert alone.contingency == case.contingency
        np.testing.assert_array_equal(alone.point.errors.load_current, case.point.errors.load_current)


@pytest.mark.parametrize("per_point", [1, 4, 6, 32])
def test_each_season_has_the_kinds_in_equal_shares(per_point):
    kinds = Study([GRID, GRID], FieldMix(cases_per_point=per_point)).kinds_of(range(12 * per_point))
    for season in kinds.reshape(6, 2, per_point).swapaxes(0, 1):
        assert Counter(season.ravel()) == dict.fromkeys(FIELD_KINDS, per_point)


def test_the_standard_mix_has_long_faults_and_a_list_no_kind():
    assert set(Study([GRID]).cases(0, range(3)).columns["kind"]) == {"long_fault"}
    columns = Study([GRID], FieldMix(), LIST, plan=Plan.LISTED).cases(0, range(2)).columns
    assert columns["kind"].tolist() == ["", ""]
    assert columns["events"][0].startswith("fault at bus 16, 0 to 0.1 s; trip ")
    assert (columns["events"][1], columns["trip_load"].tolist()) == ("trip load 4 at 0 s", [None, 4])


@pytest.mark.parametrize(
    ("kind", "lines", "shortest_s", "longest_s"),
    [
        ("normal_clearing", 1, 0.05, 0.12),
        ("long_fault", 1, 0.05, 0.4),
        ("two_lines", 2, 0.05, 0.12),
        ("three_lines", 3, 0.05, 0.12),
        ("reclosing", 1, 0.05, 0.12),
        ("uncleared", 1, 3, 5),
    ],
)
def test_line_faults_take_lines_that_meet_and_spare_series_capacitors(kind, lines, shortest_s, longest_s):
    capacitor = GRID.branches.lines[5]
    for point, (_, events) in of_kind(kind, edit(GRID, "branches", capacitor, impedance=-0.002j)):
        (fault, *again), trips = only(LineFault, events), only(BranchTrip, events)
        tripped = [trip.branch for trip in trips]
        assert fault.branch in set(tripped) - {capacitor}
        assert shortest_s <= fault.end_s <= longest_s
        assert {trip.time_s for trip in trips} == {fault.end_s}
        assert (point.branch_online & GRID.branches.is_line)[tripped].all()
        assert np.bincount(GRID.branches.ends[tripped].ravel()).max() == len(set(tripped)) == lines
        assert [0.3 <= second.start_s - fault.end_s <= 1 for second in again] == [True] * (kind == "reclosing")


def test_a_stuck_breaker_takes_two_elements_and_leaves_a_ground_fault_s_voltage():
    cases = of_kind("stuck_breaker", count=64)
    buses = np.arange(len(GRID.buses.number))
    window = open_engine(GRID).run(cases, SimulationSettings(duration_s=2.5), buses).window
    left = []
    for (_, (_, (fault, *trips))), seen in zip(cases, window, strict=True):
        assert 0.15 <= fault.end_s <= 0.3
        assert [fault.bus in GRID.branches.ends[trip.branch] for trip in trips] == [True, True]
        left.append(seen[0, 1, fault.bus] / seen[0, 0, fault.bus])
    assert np.quantile(left, [0.2, 0.8]) == pytest.approx([1 / 3, 2 / 3], abs=0.06)


def test_supply_is_lost_without_a_fault_and_buses_in_each_of_three_ways():
    lost = {frozenset(map(type, case.contingency.events)) for case in of_kind("loss_of_supply")}
    assert lost == {frozenset([GeneratorTrip]), frozenset([LoadTrip])}
    tripped = {min(2, len(only(BranchTrip, case.contingency.events))) for case in of_kind("bus_or_transformer")}
    assert tripped == {0, 1, 2}


def test_a_grid_without_a_kind_is_refused_by_name():
    with pytest.raises(InputError, match=r"no place for .* three_lines"):
        of_kind(EventKind.THREE_LINES, read_bundled("ieee9"))


def test_transfers_widen_the_flows_of_points_that_are_still_solved():
    def spread(share):
        study = Study([GRID], FieldMix(transfer_share=share, cases_per_point=1))
        points = [case.point for case in study.cases(0, range(60)).cases]
        assert max(mismatch(GRID, point) for point in points) < 1e-6
        return np.quantile([np.ptp(np.angle(point.voltage, deg=True)) for point in points], 0.8)

    assert spread(1) > spread(0) + 5


def test_only_sampled_cases_have_errors_of_model():
    study = Study([GRID], FieldMix(), LIST)
    errors = [case.point.errors for case in study.cases(0, range(0, 3200, 32)).cases]
    for name, centre, largest in (("inertia", 1, 0.1), ("governor_gain", 1, 0.2), ("load_current", 0, 0.2)):
        assert 0.8 * largest < max(abs(getattr(error, name) - centre).max() for error in errors) <= largest
    for plan in (Plan.SWEEP, Plan.LISTED):
        assert replace(study, plan=plan).cases(0, [0]).cases[0].point.errors is None


def test_the_opened_angle_is_that_of_a_dc_flow_without_the_branches():
    injected = -solve_base(GRID).load.real
    injected[GRID.generating_buses] -= injected.sum() / len(GRID.generating_buses)
    outage, (start, end) = GRID.branches.lines[[2, 9]], GRID.branches.ends.T
    before, after = (DcNetwork(grid).angles(injected) for grid in (GRID, edit(GRID, "branches", outage, online=False)))
    flows = (before[start] - before[end]) / abs(GRID.branches.impedance)
    opened = DcNetwork(GRID).opened_angles([outage], flows[None])
    assert opened == pytest.approx([abs(after[start] - after[end])[outage].max()])


def test_wecc240_draws_the_events_that_models_once_missed(shared):
    folder = shared / "grids" / "wecc240"
    grid = load_grid(folder / "240busWECC_2018_PSS33.raw", folder / "240busWECC_2018_PSS.dyr", approximate=True)

    def lost(contingency):
        return frozenset((type(e), e[0]) for e in only(BranchTrip | GeneratorTrip, contingency.events))

    drawn = Counter(lost(case.contingency) for case in Study([grid], FieldMix()).cases(0, range(12_000)).cases)
    for contingency in read_contingencies(shared / "faults" / "wecc240" / "untrained-events.csv", grid):
        assert drawn[lost(contingency)] >= 3, contingency.name
