from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.errors import InputError
from dsa.grids.bundled import read_bundled
from dsa.grids.load import read_network
from dsa.grids.powerflow.solve import admittance_matrix, solve_base
from dsa.grids.powerflow.sparse import factorise, inverse_entries, plan_elimination, solve_in_place
from tests.grids.edits import edit, mismatch, take, twice

NINE = read_bundled("ieee9")


@given(st.integers(0, 1000), st.integers(1, 40))
def test_block_solver_agrees_with_a_dense_one(seed, size):
    rng = np.random.default_rng(seed)
    rows, columns = np.c_[rng.integers(size, size=(2, 2 * size)), [range(size)] * 2]
    dense = np.zeros((size, size, 2, 2))
    dense[rows, columns] = rng.normal(size=(len(rows), 2, 2))
    dense[range(size), range(size)] += [[0, 20], [-20, 0]]
    pattern = plan_elimination(size, rows, columns)
    blocks = np.zeros((len(pattern.column), 4))
    blocks[pattern.slots(rows, columns)] = dense[rows, columns].reshape(-1, 4)
    x = rng.normal(size=(size, 2))
    expected = np.linalg.solve(dense.transpose(0, 2, 1, 3).reshape(2 * size, -1), x.ravel())
    solve_in_place(pattern, blocks, x)
    np.testing.assert_allclose(x.ravel(), expected, atol=1e-12)


def test_flat_start_reaches_the_textbook_solution_of_nine_buses():
    point = solve_base(NINE)  # Anderson and Fouad, Power System Control and Stability, figure 2.19
    np.testing.assert_allclose(100 * point.generation, [71.6 + 27j, 163 + 6.7j, 85 - 10.9j], atol=0.07)
    np.testing.assert_allclose(np.angle(point.voltage[:3], deg=True), [0, 9.3, 4.7], atol=0.05)


@pytest.mark.parametrize("name", ["ieee14", "ieee39", "activsg2000", "activsg10k"])
def test_published_solutions_are_reproduced(name):
    grid = read_bundled(name)
    point = solve_base(grid)
    assert mismatch(grid, point) < 1e-6
    assert abs(point.voltage - grid.buses.voltage).max() < 2e-3


@pytest.mark.parametrize("file", ["activsg2000/ACTIVSg2000.RAW", "hawaii40/Hawaii40_20231026.RAW"])
def test_a_solved_raw_file_keeps_its_voltages_and_its_split_of_reactive_power(shared, file):
    grid = read_network(shared / "grids" / file)
    point = solve_base(grid)
    assert abs(point.voltage - grid.buses.voltage).max() < 2e-4
    assert abs(point.generation - grid.generators.power * grid.generators.online).max() < 0.02


def test_a_flat_start_finds_the_same_units_at_their_limits():
    grid = read_bundled("activsg2000")
    flat = edit(grid, "buses", ~grid.buses.is_swing, voltage=grid.buses.voltage[grid.buses.is_swing][0])
    flat = edit(flat, "generators", slice(None), power=grid.generators.power.real)
    assert abs(solve_base(flat).voltage - solve_base(grid).voltage).max() < 1e-4


def test_admittance_matrix_carries_the_solved_flows():
    grid = edit(read_bundled("ieee14"), "branches", 7, tap=0.97 * np.exp(0.1j))
    point = solve_base(grid)
    injected = point.voltage * (admittance_matrix(grid) @ point.voltage).conj() + point.load
    np.testing.assert_allclose(injected[grid.generators.bus], point.generation, atol=1e-6)


@given(st.floats(0.85, 1.2))
def test_a_unit_holds_its_set_point_or_its_limit(v_set):
    point = solve_base(edit(NINE, "generators", 2, v_set=v_set, q_min=-0.3, q_max=0.2))
    q, error = point.generation[2].imag, v_set - abs(point.voltage[2])
    assert -0.3 <= q <= 0.2
    assert abs(error) < 1e-6 or q == (0.2 if error > 0 else -0.3)


def test_two_plants_share_the_control_of_a_remote_bus_by_rating():
    grid = edit(NINE, "generators", [1, 2], regulated_bus=6, v_set=1.04, rating_mva=[300, 100], power=[1.63, 0.85])
    point = solve_base(grid)
    assert abs(point.voltage[6]) == pytest.approx(1.04, abs=1e-6)
    assert point.generation[1].imag == pytest.approx(3 * point.generation[2].imag)
    assert mismatch(grid, point) < 1e-6


def test_a_unit_at_its_limit_leaves_the_rest_to_its_neighbour():
    whole = solve_base(NINE).generation[1]
    split = replace(NINE, generators=take(NINE.generators, [0, 1, 2, 1]))
    point = solve_base(edit(split, "generators", [1, 3], power=whole.real / 2, q_max=[0.01, 1]))
    np.testing.assert_allclose(point.generation[[1, 3]].imag, [0.01, whole.imag - 0.01], atol=1e-6)


def test_islands_are_solved_each_with_its_own_swing_bus():
    np.testing.assert_allclose(solve_base(twice(NINE)).voltage, np.tile(solve_base(NINE).voltage, 2), atol=1e-7)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (edit(NINE, "generators", 0, online=False), "swing bus 1 has no generator"),
        (edit(twice(NINE), "buses", 9, is_swing=False), "9 buses that holds bus 109 has no swing bus"),
        (edit(NINE, "buses", 4, load=9 + 6j), "diverges.* bus 5"),
        (edit(NINE, "buses", 6, load=np.nan), "diverges.* bus 7"),
    ],
)
def test_what_cannot_be_solved_is_refused_by_bus(grid, message):
    with pytest.raises(InputError, match=message):
        solve_base(grid)


def test_entries_of_the_inverse_agree_with_a_dense_one():
    matrix = admittance_matrix(read_bundled("ieee118"))
    rows, columns = matrix.nonzero()
    expected = np.linalg.inv(matrix.toarray())[rows, columns]
    np.testing.assert_allclose(inverse_entries(factorise(matrix), rows, columns), expected, atol=1e-10)


@pytest.mark.parametrize("stored", [0.95, 1j, 0])
def test_a_misleading_stored_voltage_across_a_jumper_does_no_harm(stored):
    grid = edit(NINE, "branches", 1, impedance=1e-4j)
    point = solve_base(edit(grid, "buses", 4, voltage=stored))
    np.testing.assert_allclose(point.voltage, solve_base(grid).voltage, atol=1e-6)
