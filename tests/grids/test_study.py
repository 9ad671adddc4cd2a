import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from dsa.errors import InputError
from dsa.grids.bundled import read_bundled
from dsa.grids.events import BranchTrip, BusFault, Contingency, GeneratorTrip, LineFault
from dsa.grids.mix import Mix
from dsa.grids.powerflow.solve import find_islands, solve_base
from dsa.grids.study import MAX_CASES, Plan, Study, stream_seed
from dsa.grids.synthetic.typical import with_typical_dynamics
from tests.grids.edits import edit, mirrored, mismatch, twice

GRID = read_bundled("ieee39")
STUDY = Study([GRID])
LIST = [
    Contingency("bus", (BusFault(15, 0, 0.1), BranchTrip(25, 0.1))),
    Contingency("line", (LineFault(2, 0.25, 0, 0.2), BranchTrip(2, 0.2))),
    Contingency("unit", (GeneratorTrip(4, 0),)),
]


def table(draw):
    return pa.table(draw.columns).to_pandas()


def points(study, count):
    return [case.point for case in study.cases(0, range(0, count * study.cases_per_point, study.cases_per_point)).cases]


@given(st.integers(0, 2**63), st.lists(st.integers(0, 200), min_size=1, max_size=6))
def test_a_case_depends_on_seed_and_id_alone(seed, ids):
    together = STUDY.cases(seed, ids)
    copy = pickle.loads(pickle.dumps(STUDY))
    for k in reversed(range(len(ids))):
        (alone,) = copy.cases(seed, [ids[k]]).cases
        assert alone.contingency == together.cases[k].contingency
        np.testing.assert_array_equal(alone.point.voltage, together.cases[k].point.voltage)


def test_only_neighbouring_ids_of_one_seed_share_a_point():
    first, second, third = STUDY.cases(0, [0, 31, 32]).cases
    assert first.point is second.point is not third.point
    seeds = [0, 1, stream_seed(0, "test"), stream_seed(0, "pool"), stream_seed(1, "test")]
    scales = [STUDY.cases(seed, range(0, 640, 32)).columns["load_scale"] for seed in seeds]
    assert len(np.unique(scales)) == 100
    assert len(set(Study([GRID], Mix(cases_per_point=1)).cases(0, range(9)).columns["load_scale"])) == 9


@pytest.mark.parametrize(
    "grid", [GRID, read_bundled("activsg2000"), with_typical_dynamics(twice(GRID))], ids=["39", "2000", "islands"]
)
def test_points_are_solved_whole_and_within_limits(grid):
    base, units = solve_base(grid), grid.generators
    loaded, islands = base.load.real > 0, find_islands(grid, grid.branches.online).max()
    for point in points(Study([grid]), 25):
        assert mismatch(grid, point) < 1e-6
        assert find_islands(grid, point.branch_online).max() == islands
        assert 0.85 <= point.load.real.sum() / base.load.real.sum() <= 1.10
        ratio = point.load.real[loaded] / base.load.real[loaded]
        assert 1.05 < ratio.max() / ratio.min() <= 1.08 / 0.92
        on, p, q = point.generator_online, point.generation.real, point.generation.imag
        assert not point.generation[~on].any()
        assert (p <= np.maximum(units.p_max, base.generation.real) + 0.006)[on].all()
        assert (p >= np.minimum(units.p_min, base.generation.real) - 0.006)[on].all()
        assert ((units.q_min <= q) & (q <= units.q_max))[on & ~grid.buses.is_swing[units.bus]].all()


def test_the_standard_mix_covers_its_ranges():
    draw = STUDY.cases(0, range(6400))
    rows = table(draw)
    for column, ends in {"load_scale": (0.85, 1.1), "duration_s": (0.05, 0.4), "location": (0, 1)}.items():
        np.testing.assert_allclose(rows[column].agg(["min", "max"]), ends, atol=0.01)
    assert 0.05 < (rows.units_off != "").mean() < 0.5
    assert 0.2 < (rows.lines_out != "").mean() < 0.8
    for point, (_, (fault, trip)) in draw.cases:
        assert GRID.branches.is_line[fault.branch] and point.branch_online[fault.branch]
        assert trip == BranchTrip(fault.branch, fault.end_s)


def test_a_list_at_the_base_point_is_described_in_the_lists_own_columns():
    study = Study([GRID], contingencies=LIST, plan=Plan.LISTED)
    draw = study.cases(5, range(study.case_count()))
    np.testing.assert_array_equal(draw.cases[2].point.voltage, solve_base(GRID).voltage)
    shown = table(draw)[["name", "fault_bus", "duration_s", "location", "trip_from", "trip_to", "trip_generator"]]
    assert shown.fillna(-1).to_numpy().tolist() == [
        ["bus", 16, 0.1, -1, 16, 17, ""],
        ["line", 2, 0.2, 0.25, 2, 3, ""],
        ["unit", -1, -1, -1, -1, -1, "34:1"],
    ]


@pytest.mark.parametrize("plan", [Plan.SWEEP, Plan.SAMPLED])
def test_equipment_that_a_contingency_names_is_in_service(plan):
    study = Study([GRID], Mix(units_off_share=0.3, lines_out_share=0.1), LIST, plan=plan)
    drawn = points(study, 40)
    assert all(point.branch_online[[2, 25]].all() and point.generator_online[4] for point in drawn)
    assert not all(point.branch_online.all() for point in drawn)


def test_a_sweep_meets_every_contingency_at_each_point():
    study = Study([GRID], contingencies=LIST, plan=Plan.SWEEP)
    rows = table(study.cases(0, range(study.case_count(4))))
    assert pd.crosstab(rows.operating_point, rows.name).to_numpy().tolist() == [[1, 1, 1]] * 4


def test_seasons_are_matched_by_name_whatever_their_order():
    study = Study([GRID, mirrored(GRID)], contingencies=LIST, pmus=np.array([29, 3]), plan=Plan.LISTED)
    for grid, measured in zip(study.grids, study.measured, strict=True):
        assert grid.buses.number[measured].tolist() == [30, 4]
    rows = table(study.cases(0, range(study.case_count())))
    assert rows.grid.tolist() == ["ieee39"] * 3 + ["mirrored"] * 3
    assert (rows.fault_bus[3], rows.trip_from[3], rows.trip_to[3], rows.trip_generator[5]) == (16, 17, 16, "34:1")
    assert (rows.fault_bus[4], rows.location[4]) == (3, 0.75)


def test_the_digest_follows_every_input():
    studies = [
        STUDY,
        Study([GRID], Mix(cases_per_point=8)),
        Study([GRID], pmus=np.array([1])),
        Study([GRID], contingencies=LIST),
        Study([GRID], contingencies=LIST[:2]),
        Study([GRID], contingencies=LIST, plan=Plan.SWEEP),
        Study([edit(GRID, "buses", 3, load=1)]),
    ]
    assert len({study.digest for study in studies}) == len(studies)
    assert Study([read_bundled("ieee39")]).digest == STUDY.digest


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Study([GRID, read_bundled("ieee14")]), "ieee14 is not a case of the same grid as ieee39"),
        (lambda: Study([GRID, replace(GRID, frequency_hz=50)]), "frequency"),
        (lambda: Study([GRID, edit(GRID, "generators", 4, id="2")], contingencies=LIST), "unit names generator 34:1"),
        (lambda: Study([GRID], plan=Plan.SWEEP), "at least one contingency"),
        (lambda: STUDY.case_count(MAX_CASES + 1), "100,000,001"),
        (lambda: STUDY.cases(-1, [0]), "seed"),
        (lambda: Study([GRID], Mix(load_scale=(3, 4))).prepare(), "none of 200 operating points"),
        (lambda: Study([edit(GRID, "branches", slice(None), is_line=False)]).prepare(), "no line in service"),
    ],
)
def test_bad_studies_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_range_must_rise():
    with pytest.raises(ValidationError, match="clearing_time_s"):
        Mix(clearing_time_s=(0.4, 0.1))


def test_inner_buses_are_matched_by_name_and_never_measured():
    def season(inner_number):
        return edit(GRID, "buses", 29, number=inner_number, name="2")  # as if the unit at 30 stood behind bus 2

    step_up = [Contingency("step-up", (BranchTrip(4, 0),))]
    study = Study([season(-1), season(-7)], contingencies=step_up, plan=Plan.LISTED)
    assert study.measured_numbers.tolist() == [2, *range(31, 40)]
    assert [case.contingency for case in study.cases(0, [0, 1]).cases] == step_up * 2
