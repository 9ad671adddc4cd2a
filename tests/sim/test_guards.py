"""The library is as safe as the command."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dsa.data.simulate import Recipe
from dsa.errors import InputError
from dsa.grids.events import BranchTrip, BusFault, Contingency, GeneratorTrip, LineFault
from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Plan, Study
from dsa.sim.engine import SimulationSettings, open_engine
from tests.reference.small_grid import case, small_grid

ENGINES = ["batch", "andes"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (BusFault(4, 0, 0.1), "does not have"),
        (BusFault(-1, 0, 0.1), "does not have"),
        (BranchTrip(4, 0), "does not have"),
        (GeneratorTrip(2, 0), "does not have"),
        (BusFault(1, 0.2, 0.1), "end no sooner"),
        (BusFault(1, 0, np.nan), "end no sooner"),
        (BusFault(1, 0, 0.1, -0.1), "reactance"),
        (LineFault(1, 50, 0, 0.1), "from 0 to 1"),
        ((1, 0, 0.1), "not an event"),
    ],
)
def test_an_event_that_makes_no_sense_is_refused(engine, event, cause):
    grid, point = small_grid()
    with pytest.raises(InputError, match=cause):
        open_engine(grid, engine).run([case(point), case(point, event)], SimulationSettings())
    with pytest.raises(InputError, match=cause):
        Recipe(Study([grid], contingencies=[Contingency("bad", (event,))]), 0)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_that_ends_too_soon_gets_no_label(engine):
    grid, point = small_grid()
    cases = [case(point, BusFault(1, 0.05, 0.06)), case(point, BusFault(1, 9, 9.1))]
    results = open_engine(grid, engine).run(cases, SimulationSettings(duration_s=0.1))
    assert results.status.tolist() == ["failed", "failed"]
    assert "too soon" in results.reason[1]


def test_a_fault_on_a_line_that_is_out_gets_no_label():
    grid, _ = small_grid()
    grid = replace(grid, branches=replace(grid.branches, online=np.array([True, False, True, True])))
    results = open_engine(grid).run([case(solve_base(grid), LineFault(1, 0.5, 0, 0.1))], SimulationSettings())
    assert (results.status[0], results.reason[0]) == ("failed", "the faulted line 2-3:1 is out of service")


def test_a_second_fault_on_a_tripped_line_is_a_second_dip():
    grid, point = small_grid()
    events = LineFault(1, 0.1, 0, 0.05), BranchTrip(1, 0.05), LineFault(1, 0.1, 0.3, 0.35), BranchTrip(1, 0.35)
    ours, theirs = (
        open_engine(grid, engine).run([case(point, *events)], SimulationSettings(duration_s=0.5), np.array([1]))
        for engine in ENGINES
    )
    assert np.flatnonzero(ours.window[0, 0, :, 0] < 0.3).tolist() == [*range(1, 7), *range(37, 43)]
    assert ours.window[0, 0] == pytest.approx(theirs.window[0, 0], abs=1e-3)


@pytest.mark.parametrize(
    "events",
    [
        [BranchTrip(0, 0), GeneratorTrip(1, 0)],  # the largest island dies
        [BranchTrip(3, 0), BranchTrip(1, 0), BranchTrip(2, 0), BranchTrip(0, 0)],  # the live ones are equal
    ],
)
def test_the_engines_agree_on_the_main_island(events):
    grid, point = small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": 20.0}}, load=0.3 + 0.1j)
    settings = SimulationSettings(duration_s=2.1)
    ours, theirs = (open_engine(grid, engine).run([case(point, *events)], settings).table for engine in ENGINES)
    pd.testing.assert_frame_equal(ours, theirs, atol=2e-3)
    assert ours.lowest_voltage_bus[0] == "1"
    assert ours.lost_load_mw[0] == pytest.approx(100 * point.generation[0].real)


def test_threads_may_share_an_engine():
    grid = load_grid("ieee39")
    engine, cases = open_engine(grid), Study([grid]).cases(0, range(512)).cases
    alone = engine.run(cases, SimulationSettings()).table
    with ThreadPoolExecutor(4) as threads:
        for results in threads.map(engine.run, [cases] * 4, [SimulationSettings()] * 4):
            pd.testing.assert_frame_equal(results.table, alone)


def test_names_are_read_in_any_case_or_refused():
    grid, point = small_grid()
    listed = [Contingency("brief", (BusFault(1, 0, 0.01),))]
    assert open_engine(grid, "ANDES").name == "andes"
    assert Study([grid], contingencies=listed, plan="LISTED").plan is Plan.LISTED
    for wrong in (
        lambda: open_engine(grid, "psse"),
        lambda: Study([grid], contingencies=listed, plan="list"),
        lambda: Study([grid], pmus=np.array([-1])),
        lambda: open_engine(grid).run([case(point)], SimulationSettings(engine="andes")),
        lambda: open_engine(grid).run([case(point)], SimulationSettings(), np.array([4])),
    ):
        with pytest.raises(InputError):
            wrong()


@pytest.mark.parametrize("engine", ENGINES)
def test_lost_load_and_lost_infeed_do_not_cancel(engine):
    grid, point = small_grid(load=-0.2 + 0j)
    cases = [case(point, BranchTrip(3, 0), GeneratorTrip(1, 0))]  # a negative load, and a unit that draws power
    lost = open_engine(grid, engine).run(cases, SimulationSettings(duration_s=0.01)).table.iloc[0]
    assert (lost.lost_generation_mw, lost.lost_generation_bus) == (pytest.approx(20), "4")
    assert (lost.lost_load_mw, lost.lost_load_bus) == (pytest.approx(-100 * point.generation[1].real), "3")
