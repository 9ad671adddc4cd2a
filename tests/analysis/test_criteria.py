"""One meaning of secure, which fails closed."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa.analysis.criteria import ANGLES_ALONE, Criteria
from dsa.analysis.points import SecurityRecipe, swept
from dsa.analysis.screening import screen
from dsa.data.simulate import LocalPool, Simulator
from dsa.data.storage import Folder
from dsa.grids.events import BranchTrip, BusFault, Case, Contingency, GeneratorTrip
from dsa.grids.lists import contingency_rows
from dsa.grids.load import load_grid
from dsa.grids.mix import Mix
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.steady import steady_state
from dsa.grids.study import Study
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.model import Model
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.online.points import assess_points
from dsa.sim.engine import SimulationSettings, open_engine
from tests.reference.small_grid import case, small_grid

GRID = load_grid("ieee39")
ENGINE, BASE = open_engine(GRID), solve_base(GRID)
AS_IN_THE_FILE = Mix(load_scale=(1, 1), load_spread=0, dispatch_spread=0, units_off_share=0, lines_out_share=0)
HEADER = "name,fault_bus,duration_s,trip_from,trip_to,trip_generator,time_s\n"


def judged(engine, point, *events, criteria=None, **options):
    runs = engine.run([case(point, *events)], SimulationSettings(**options)).table
    return (criteria or Criteria()).verdicts(runs).join(runs).iloc[0]


@st.composite
def contingencies(draw):
    line = draw(st.sampled_from(np.flatnonzero(GRID.branches.is_line).tolist()))
    clearing_s = draw(st.integers(3, 30)) / 100
    fault = BusFault(int(GRID.branches.from_bus[line]), 0.0, clearing_s), BranchTrip(line, clearing_s)
    unit = (GeneratorTrip(draw(st.integers(0, 9)), 0.0),)
    return Contingency("drawn", draw(st.sampled_from([fault, unit, fault + unit])))


@settings(max_examples=20)
@given(contingencies(), st.sampled_from([Criteria(), Criteria(max_frequency_deviation=0.3), ANGLES_ALONE]))
def test_screening_labels_and_assessment_agree(tmp_path_factory, contingency, criteria):
    folder, run = tmp_path_factory.mktemp("agree"), SimulationSettings(window_s=0)
    recipe = SecurityRecipe(swept(Study([GRID], AS_IN_THE_FILE, [contingency])), 0, run, criteria)
    screened = screen(LocalPool(), Folder(folder / "screen"), recipe, longest_s=0.01)
    labelled = Simulator().run(recipe, [0]).rows

    pd.DataFrame(contingency_rows([contingency], GRID)).to_csv(folder / "list.csv", index=False)
    design = PrefaultDesign.for_points(labelled, "II", recipe.extra_settings)
    design = design.model_copy(update={"seen_in": []})  # so that it is unsure of every point
    model = Model(Card(design=design, coverage=Coverage.of_recipe(recipe), provenance={}), design.build().eval())
    (report,) = assess_points(model, steady_state(GRID, [BASE]), GRID, folder / "list.csv")

    assert report["simulated"]
    assert screened.secure[0] == labelled.secure[0] == (report["verdict"] == "stable")
    assert screened.violations[0] == labelled.violations[0]
    assert screened.violations[0].partition(" ")[0] == report["reason"]


@settings(max_examples=60)
@given(contingencies(), st.floats(0.01, 12))
def test_no_run_cut_short_is_secure(contingency, duration_s):
    short, whole = (judged(ENGINE, BASE, *contingency.events, duration_s=s) for s in (duration_s, 20))
    assert whole.secure or not short.secure
    assert duration_s >= 4.5 or not short.secure


@pytest.mark.parametrize(
    ("figure", "violation"),
    [
        ("recovered_voltage_pu", "voltage"),
        ("highest_voltage_pu", "overvoltage"),
        ("frequency_deviation_hz", "frequency"),
        ("swing_decay_per_s", "damping"),
        ("lost_load_mw", "lost-load"),
        ("lost_generation_mw", "lost-generation"),
    ],
)
def test_a_check_that_was_not_made_has_not_been_passed(figure, violation):
    runs = ENGINE.run([Case(BASE, Contingency("brief", (BusFault(3, 0, 0.03),)))], SimulationSettings()).table
    assert Criteria().verdicts(runs).secure.all()
    assert Criteria().verdicts(runs.assign(**{figure: np.nan})).violations[0] == violation


def test_a_unit_trip_that_sinks_the_frequency_is_not_secure():
    grid = load_grid("ieee9")
    found = judged(open_engine(grid), solve_base(grid), GeneratorTrip(1, 0))
    assert found.status == "stable"
    assert found.frequency_deviation_hz < -0.5
    assert f"Hz, most at machine {found.frequency_machine}" in found["where"]
    assert "lost-generation: 163 MW, most at bus 2" in found["where"]


@pytest.mark.parametrize("engine", ["batch", "andes"])
def test_each_violation_names_its_place(engine):
    grid, point = small_grid({"GENCLS": {"M": 8.0, "xd1": 0.3, "D": -1.0}}, load=0.3 + 0.1j)
    found = judged(open_engine(grid, engine), point, BranchTrip(3, 0), criteria=Criteria(min_voltage=1.1), duration_s=3)
    assert found.violations == "voltage lost-load damping unsettled"
    for place in ("bus 2 is at 0.99", "30 MW, most at bus 4", "widest at machine 1:1"):
        assert place in found["where"]


def test_the_criteria_of_format_1_keep_their_meaning():
    assert Criteria(recovered_voltage_pu=0, damped_swings=False) == ANGLES_ALONE
    old = Criteria(recovered_voltage_pu=0.8, damped_swings=True)
    assert (old.min_voltage, old.min_decay, old.max_frequency_deviation) == (0.8, -0.02, None)


def test_a_reused_simulator_checks_the_new_list():
    simulator, mild, grave = Simulator(), BusFault(15, 0, 0.02), BusFault(15, 0, 0.6)
    studies = [swept(Study([GRID], contingencies=[Contingency("fault", (fault,))])) for fault in (mild, grave)]
    assert [simulator.run(SecurityRecipe(study, 0), [0]).rows.secure[0] for study in studies] == [True, False]


def test_late_faults_are_run_to_their_end_or_refused(dsa, tmp_path):
    (tmp_path / "late.csv").write_text(HEADER + "clears at 4.9 s,16,0.4,16,17,,4.5\noutlasts the run,16,0.5,,,,4.9\n")
    assert dsa("simulate ieee39 --contingencies late.csv --out d")["unstable"] == 2
    for command in ("simulate", "simulate --operating-points 1", "simulate --cases 1", "screen", "transfer"):
        line = f"{command} ieee39 --contingencies late.csv --duration 5 --out refused"
        assert "outlasts the run has an event as late as 5." in dsa(line, refused=True)
    assert "as late as 0.4 s" in dsa("simulate ieee39 --cases 1 --duration 2 --out refused", refused=True)
    assert not (tmp_path / "refused").exists()


def test_the_papers_set_up_is_a_preset_for_any_grid(dsa, tmp_path):
    for option, duration_s, criteria in (("", None, Criteria()), ("--preset paper", 5, ANGLES_ALONE)):
        result = dsa(f"simulate ieee39-renewables --operating-points 1 {option} --out d{duration_s}")
        manifest = json.loads((tmp_path / f"d{duration_s}" / "_manifest.json").read_text())
        assert (Criteria(**result["criteria"]), manifest["settings"]["simulation"]["duration_s"]) == (
            criteria,
            duration_s,
        )
        assert result["load_model"]["current"] == (0 if option else 1)


def test_losing_a_plant_of_hawaii_is_insecure(dsa, shared):
    case = shared / "grids/hawaii40/Hawaii40_20231026"
    listed = f"--contingencies {shared}/faults/hawaii40/list.csv --operating-points 4"
    assert dsa(f"simulate {case}.RAW --dyr {case}.dyr {listed} --out d")["secure"] == 0


@pytest.mark.parametrize("loads", ["", "--load-current 0"])
def test_a_tie_that_parts_late_is_unstable(dsa, shared, tmp_path, loads):
    (tmp_path / "tie.csv").write_text(HEADER + "BC tie,4201,0.067,4201,5001,,\n")
    case = shared / "grids/wecc240/240busWECC_2018_PSS"
    dsa(f"screen {case}33.raw --dyr {case}.dyr --contingencies tie.csv {loads} --out d")
    assert pd.read_csv("d/screen.csv").loc[0, ["status", "secure"]].tolist() == ["unstable", False]
