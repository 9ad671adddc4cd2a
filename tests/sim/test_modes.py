"""Modes under high gain, where the smallest nudge carries a signal into its limit."""

import pytest

from dsa.grids.load import load_grid
from dsa.grids.powerflow.solve import solve_base
from tests.reference.small_grid import small_grid
from tests.sim.modes import linearise

LEADS = {"A1": 0.014, "A2": 4.9e-5, "A5": 0.45, "A6": 0.12, "T1": 0.05, "T2": 0.008, "T5": 8, "T6": 8}


def modes(gain, stabiliser_limit, regulator_limit):
    exciter = {"KA": 180, "TA": 0.04, "VAMAX": regulator_limit, "VAMIN": -regulator_limit, "TE": 1.2, "KF": 0.02}
    stabiliser = LEADS | {"KS": gain, "LSMAX": stabiliser_limit, "LSMIN": -stabiliser_limit}
    grid, point = small_grid({"GENROU": {}, "ESAC1A": exciter, "IEEEST": stabiliser}, angle=0.2)
    return [mode for mode, _ in linearise(grid, point).least_damped()]


@pytest.mark.parametrize("limits", [(0.08, 8), (1e-5, 999), (999, 8)])
@pytest.mark.parametrize(("gain", "stable"), [(6, True), (-300, False)])
def test_limits_that_are_not_reached_move_no_mode(gain, stable, limits):
    found = modes(gain, *limits)
    assert found == pytest.approx(modes(gain, 1e6, 1e6), rel=1e-5)
    assert (found[0].real < 0) == stable


def test_the_australian_case_has_no_unstable_mode(shared):
    folder = shared / "grids" / "au14"
    grid = load_grid(folder / "AU14GenModel.RAW", folder / "AU14GenModel.dyr", approximate=True)
    assert linearise(grid, solve_base(grid)).least_damped()[0][0].real < 0
