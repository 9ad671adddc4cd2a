"""`import dsa`, as its manual page shows it."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dsa
from dsa.data.storage import Folder
from dsa.learn.postfault.methods import DefaultMethod
from dsa.workflows.bank import build_bank
from dsa.workflows.compute import Compute
from jobs.cli import main

GRID = dsa.load_grid("ieee39")
FAULT = dsa.fault(bus=16, duration_s=0.1, trip=(16, 17))


def test_importing_loads_nothing_and_a_first_run_no_learning():
    script = """
import sys, dsa
assert "numpy" not in sys.modules
dsa.simulate(dsa.load_grid("ieee9"), dsa.trip((4, 5)))
assert not {"ray", "torch", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(callable(getattr(dsa, name)) for name in dir(dsa))


def test_buses_go_by_their_numbers():
    runs = dsa.simulate(GRID, FAULT)
    assert runs.table.loc[0, ["fault_bus", "trip_from", "trip_to", "secure"]].tolist() == [16, 16, 17, True]
    assert runs.trace().filter(like="v_pu").iloc[3].idxmin() == "v_pu:16"


def test_a_file_a_table_and_calls_give_what_the_command_does(tmp_path):
    table = pd.DataFrame(
        {
            "name": ["a", "b", "b"],
            "Fault bus": [16, None, None],
            "duration_s": [0.1, None, None],
            "trip_from": [16, 1, None],
            "trip_to": [17, 2, None],
            "trip_generator": [None, None, "30:1"],
            "time_s": [None, None, 0.5],
        }
    )
    table.to_csv(tmp_path / "list.csv", index=False)
    assert main(["simulate", "ieee39", "--contingencies", f"{tmp_path}/list.csv", "--out", f"{tmp_path}/d"]) == 0
    expected = pd.read_parquet(tmp_path / "d").drop(columns="window")
    calls = [FAULT.named("a"), (dsa.trip((2, 1)) + dsa.trip(unit=30, time_s=0.5)).named("b")]
    for listed in (tmp_path / "list.csv", table, calls):
        pd.testing.assert_frame_equal(dsa.simulate(GRID, listed).table, expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: dsa.simulate(GRID, dsa.fault(99, duration_s=0.1)), "99 is an unknown bus"),
        (lambda: dsa.simulate(GRID, dsa.fault(16, duration_s=100)), "not between 0 and 10"),
        (lambda: dsa.simulate(GRID, dsa.fault(16, duration_s=np.nan)), "needs a duration_s"),
        (lambda: dsa.simulate(GRID, dsa.trip((16, 18))), "no branch between buses 16 and 18"),
        (lambda: dsa.simulate(GRID, [FAULT, FAULT]), "two contingencies are named"),
        (lambda: dsa.simulate(GRID, []), "empty"),
        (lambda: dsa.simulate(GRID, [(16, 17)]), "made by dsa.fault"),
        (lambda: dsa.simulate(GRID, pd.DataFrame({"name": ["a"], "faultbus": [1]})), "Is it fault_bus"),
        (lambda: dsa.simulate(GRID, FAULT, duration_s=2), "duration of 2.1 s or more"),
        (lambda: dsa.simulate(GRID, FAULT, pmus=[0]), "0 is an unknown bus"),
        (lambda: dsa.simulate(GRID, FAULT, preset="other"), "no preset"),
        (lambda: dsa.simulate(GRID, cases=1, mix="other"), "field and standard"),
        (lambda: dsa.simulate(GRID, cases=1, mix="field", preset="paper"), "a mix of its own"),
        (lambda: dsa.simulate(GRID, dsa.trip(load=2)), "no load at that bus"),
        (lambda: dsa.simulate("ieee39", FAULT), "dsa.load_grid"),
        (lambda: dsa.simulate(GRID), "say what to simulate"),
        (lambda: dsa.simulate(GRID, FAULT).trace("other"), "names 0 cases"),
        (lambda: dsa.simulate(GRID, FAULT).plot(quantity="power"), "angle, speed, voltage"),
        (lambda: dsa.screen(GRID, clearing_time_s=100), "in seconds"),
        (lambda: dsa.trip("16-17"), "such as"),
        (lambda: dsa.fault(duration_s=0.1), "needs a bus"),
        (lambda: dsa.change(GRID, dispatch_mw={"30:1": 9000}), "must be from"),
        (lambda: dsa.change(GRID, dispatch_mw={16: 100}), "no generator at bus 16"),
        (lambda: dsa.change(GRID, dispatch_mw={30: 100, "30:1": 200}), "named twice"),
        (lambda: dsa.change(GRID, load_mw={16: np.nan}), "must be from"),
        (lambda: dsa.change(GRID, load_scale=3), "cannot make up"),
        (lambda: dsa.change(GRID, load_scale=0.4), "where no grid runs"),
        (lambda: dsa.screen(GRID, FAULT, clearing_time_s=0.3), "a list gives"),
        (lambda: dsa.simulate(GRID, FAULT, criteria={"min_voltage": 0.9}), "dsa.Criteria"),
        (lambda: dsa.simulate(GRID, FAULT, duration=10), "Is it duration_s"),
        (lambda: dsa.simulate(GRID, [FAULT.named("1"), FAULT.named("2")]).trace(1), "names 2 cases"),
        (lambda: dsa.load_grid("ieee39", load_model="power"), "takes a LoadModel"),
        (lambda: dsa.load_grid("ieee39", "x.dyr"), "dyr="),
    ],
)
def test_bad_input_is_refused_in_pythons_terms(call, cause):
    with pytest.raises(dsa.InputError, match=cause) as refusal:
        call()
    assert "--" not in str(refusal.value)


@given(st.sampled_from(["30:1", "31:1", "38:1"]), st.floats(0.5, 0.9), st.floats(100, 350), st.floats(0.9, 0.96))
def test_a_changed_grid_has_what_was_asked_and_balances(unit, share, load_mw, scale):
    before, mw = dsa.buses(GRID), share * dsa.units(GRID).p_mw[unit]
    changed = dsa.change(GRID, dispatch_mw={unit: mw}, load_mw={16: load_mw}, load_scale=scale)
    units, buses = dsa.units(changed), dsa.buses(changed)
    assert units.p_mw[unit] == pytest.approx(mw, abs=0.05)
    assert buses.load_mw[16] == pytest.approx(load_mw)
    assert buses.load_mvar[16] / load_mw == pytest.approx(before.load_mvar[16] / before.load_mw[16])
    assert buses.load_mw.drop(16).to_numpy() == pytest.approx(scale * before.load_mw.drop(16).to_numpy())
    assert 0 < units.p_mw.sum() - buses.load_mw.sum() < 80
    pd.testing.assert_frame_equal(dsa.buses(GRID), before)


def test_less_power_gives_a_longer_clearing_time():
    near = dsa.fault(29, duration_s=0.1, trip=(28, 29))
    found = [dsa.screen(dsa.change(GRID, dispatch_mw={38: mw}), near) for mw in (800, 500)]
    assert found[0].table.cct_s[0] + 0.05 < found[1].table.cct_s[0]
    labels = found[0].plot(axes=Figure().subplots()).get_legend_handles_labels()[1]
    assert labels[0] == f"cleared at {1e3 * found[0].table.cct_s[0]:.0f} ms"


def test_a_change_keeps_what_was_known_against_the_file(shared):
    case = shared / "grids/wecc240/240busWECC_2018_PSS"
    grid = dsa.load_grid(f"{case}33.raw", f"{case}.dyr")
    warnings = dsa.simulate(dsa.change(grid, load_scale=0.98), dsa.fault(4001, duration_s=0.05)).warnings
    assert sum("does not reproduce" in line for line in warnings) == 1


@pytest.mark.parametrize("drawn", [{}, {"operating_points": 2}])
def test_the_worst_case_is_plotted_by_default(drawn):
    runs = dsa.simulate(GRID, [FAULT, dsa.fault(29, duration_s=0.4).named("$long$")], **drawn)
    axes = runs.plot(axes=Figure().subplots())
    assert axes.get_title() == "$long$: not secure (angle)"
    assert axes.lines[0].get_label() == "38:1"
    assert axes.lines[0].get_ydata().max() > 250


def test_a_plot_shows_the_bus_that_fails_and_no_machine_that_is_cut_off():
    low = dsa.simulate(dsa.change(GRID, load_mw={12: 30}), FAULT, criteria=dsa.Criteria(min_voltage=0.9))
    assert low.plot(quantity="voltage", axes=Figure().subplots()).lines[0].get_label() == "12"
    cut_off = dsa.simulate(GRID, dsa.trip((2, 30)), criteria="angles").plot(axes=Figure().subplots())
    assert "30:1" not in [line.get_label() for line in cut_off.lines]


def test_a_temporary_dataset_goes_with_its_result_and_a_named_one_resumes(tmp_path):
    runs = dsa.simulate(GRID, cases=8)
    folder = Path(runs.dataset.folder.path)
    assert next(iter(runs.dataset)).window.shape == (8, 3, 61, 10)
    del runs
    gc.collect()
    assert not folder.exists()
    assert [dsa.simulate(GRID, cases=8, out=tmp_path).written.simulated for _ in range(2)] == [8, 0]


def test_transfer_takes_the_commands_options(tmp_path):
    bank = build_bank(Folder(tmp_path), DefaultMethod(bank_scale=0.1, variants=1, width=16, epochs=2), 0, Compute())
    sizes = {"budget": 40, "candidates": 128, "test_cases": 128, "calibration_cases": 32}
    result = dsa.transfer(GRID, bank=bank.folder.path, pmus=range(30, 40), duration_s=5, **sizes)
    model, windows = result.model, next(iter(dsa.simulate(GRID, cases=8).dataset)).window
    assert (result.labels, model.card.coverage.duration_s) == (40, 5)
    assert result.accuracy > 80
    assert (
        dsa.load_model(result.folder / "model").assess_windows(windows).logit == model.assess_windows(windows).logit
    ).all()
    with pytest.raises(ValueError, match="budgte"):
        dsa.transfer(GRID, budgte=10)


def test_cases_come_from_the_field_mix_unless_told(tmp_path):
    assert dsa.simulate(GRID, cases=6).table.kind.nunique() == 6
    assert main(["simulate", "ieee39", "--cases", "6", "--mix", "standard", "--out", str(tmp_path)]) == 0
    assert set(pd.read_parquet(tmp_path).kind) == {"long_fault"}


def test_a_tripped_load_is_lost():
    (row,) = dsa.simulate(GRID, dsa.trip(load=4)).table.itertuples()
    assert (row.name, row.trip_load, row.lost_load_mw) == ("trip load 4", 4, pytest.approx(500))
