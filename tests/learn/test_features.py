import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.errors import InputError
from dsa.learn.postfault.features import scale_free_features
from dsa.pmu.disturbance import find_disturbances
from dsa.pmu.window import ANGLE, FREQUENCY, SAMPLES, VOLTAGE
from dsa.sim.results import PMU_RATE_HZ


def test_the_clearing_instant_is_seen_in_the_voltages(shard):
    first_after = np.floor(shard.rows.duration_s * PMU_RATE_HZ) + 1
    assert (find_disturbances(shard.window, 1).cleared == first_after).mean() > 0.98


def test_the_pmu_that_swings_comes_first_and_is_measured_from_the_quiet_ones():
    window = np.zeros((1, 3, SAMPLES, 6), np.float32)
    window[:, VOLTAGE] = 1
    window[0, VOLTAGE, 1:20] = 0.6
    window[0, ANGLE, :, 4] = 30 + 5 * np.arange(SAMPLES)
    window[0, VOLTAGE, -1] += 1e-4  # or the quiet ones would count as frozen
    found = find_disturbances(window, 2)
    assert (found.pmus[0, 0], found.cleared[0]) == (4, 20)
    np.testing.assert_allclose(found.series[0, 0, ANGLE], 5 * np.arange(SAMPLES), atol=1e-3)


@given(offset_hz=st.floats(-1, 1), phase_deg=st.floats(-180, 180), seed=st.integers(0, 99))
def test_wrapped_angles_off_nominal_frequency_and_pmu_order_change_nothing(shard, offset_hz, phase_deg, seed):
    windows = shard.window[seed : seed + 4]
    live = windows[..., np.random.default_rng(seed).permutation(windows.shape[3])].astype(float)
    live[:, ANGLE] += phase_deg + 360 * offset_hz * np.arange(SAMPLES)[:, None] / PMU_RATE_HZ
    live[:, ANGLE] = (live[:, ANGLE] + 180) % 360 - 180
    live[:, FREQUENCY] += offset_hz
    np.testing.assert_allclose(scale_free_features(live), scale_free_features(windows), atol=2e-3)


def test_a_missing_pmu_is_as_if_it_were_not_installed(shard):
    holed = shard.window.copy()
    holed[..., 3] = np.nan
    holed[:, :, 20:40, 5] = np.nan
    fewer = np.delete(shard.window, [3, 5], axis=3)
    np.testing.assert_allclose(scale_free_features(holed), scale_free_features(fewer), atol=1e-3)


def test_lost_frames_are_interpolated(shard):
    holed = shard.window.copy()
    holed[:, :, [54, 55, 58]] = np.nan
    assert np.median(abs(scale_free_features(holed) - scale_free_features(shard.window)).max(axis=1)) < 0.1


def test_too_little_data_gives_no_features(shard):
    holed = shard.window[:2].copy()
    holed[0, :, :, 1:] = np.nan
    assert np.isnan(scale_free_features(holed)).any(axis=1).tolist() == [True, False]
    with pytest.raises(InputError, match="30 samples"):
        scale_free_features(holed[:, :, :30])


def test_any_number_of_pmus_gives_rows_of_one_length(shard):
    few, many = shard.window[:2, ..., :3], np.tile(shard.window[:2], 300)
    assert scale_free_features(few).shape == scale_free_features(many).shape
