import numpy as np
import pytest

from dsa.arrays import wrapped_deg
from dsa.online.judge import total_vector_error
from dsa.pmu.defects import Defects
from dsa.pmu.onset import frame_noise
from tests.online.conftest import FIELD


def steady(pmus=50):
    window = np.zeros((3, 61, pmus), np.float32)
    window[0] = 1
    return window


def test_ideal_pmus_give_the_simulated_window_back(cases):
    measured = Defects().windows(cases.window)
    np.testing.assert_allclose(measured[:, ::2], cases.window[:, ::2], atol=1e-4)
    live = cases.window[:, 0] > 0
    assert abs(wrapped_deg(measured[:, 1] - cases.window[:, 1])[live]).max() < 1e-2


def test_a_case_has_the_same_defects_in_any_batch(cases):
    np.testing.assert_array_equal(FIELD.windows(cases.window[:9])[5], FIELD.windows(cases.window[5:6])[0])


def test_noise_losses_and_missing_pmus_are_as_large_as_asked():
    frames = Defects(tve=1, missing_pmus=20, dropped_frames=5).frames(steady(), 120)
    present = np.isfinite(frames[:, 0]).any(axis=0)
    assert present.sum() == 40 and np.isnan(frames[:, 0, present]).mean() == pytest.approx(0.05, abs=0.01)
    error = abs(frames[:, 0] * np.exp(1j * np.radians(frames[:, 1])) - 1)
    assert np.sqrt(np.nanmean(error**2)) == pytest.approx(0.01, rel=0.05)
    assert total_vector_error(frame_noise(frames)) == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize(
    ("pmu_class", "rate", "response_s", "overshoot"),
    [("P", 60, 2 / 60, 0.05), ("M", 60, 7 / 60, 0.1), ("M", 30, 7 / 30, 0.1)],
)
def test_a_step_meets_the_limits_of_its_class(pmu_class, rate, response_s, overshoot):
    window = steady(2)
    window[0, 1:] = 1.1
    volts = Defects(pmu_class=pmu_class, frame_rate=rate).frames(window, rate)[:, 0, 0]
    unsettled = np.flatnonzero(np.minimum(abs(volts - 1), abs(volts - 1.1)) > 0.01)
    assert len(unsettled) > 0 and np.ptp(unsettled) / rate <= response_s
    assert volts.max() - 1.1 <= 0.1 * overshoot and volts[-1] == pytest.approx(1.1, abs=1e-3)


@pytest.mark.parametrize("rate", [25, 30, 50, 60, 100, 240])
def test_any_rate_follows_a_slipping_angle(rate):
    window = steady(3)
    window[0, 1:], window[1, :, 0] = 0.8, 170 + 12 * np.arange(61)
    angle = Defects(frame_rate=rate).windows(window[None])[0, 1, :, 0]
    np.testing.assert_allclose(np.diff(angle[6:]), 12, atol=0.1)
