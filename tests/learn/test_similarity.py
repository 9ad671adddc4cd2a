import numpy as np
import pytest

from dsa.learn.postfault.similarity import barycentre, class_profiles, dissimilarity


def test_shifted_series_are_averaged_along_their_shape():
    centre = barycentre(np.eye(6)[[1, 2, 2, 4]])
    assert len(centre) == 6
    assert centre.max() > 0.7  # the plain mean of shifted pulses would be much flatter
    assert centre[0] == centre[-1] == 0


def test_a_constant_channel_stays_constant():
    assert barycentre(np.full((3, 6), 2.0)) == pytest.approx(2)


def test_a_class_may_have_one_case_or_none():
    case = np.arange(12.0).reshape(3, 4)
    only_stable, only_unstable = (class_profiles(case[None], np.array([flag])) for flag in (False, True))
    assert list(only_stable) == ["stable"]
    np.testing.assert_allclose(only_stable["stable"], case)
    assert dissimilarity(only_stable, only_stable) == 0
    assert dissimilarity(only_stable, only_unstable) == np.inf


def test_the_distance_is_that_of_the_nearer_class():
    zeros = [[0.0] * 4] * 3
    first, second = {"stable": zeros, "unstable": zeros}, {"stable": [[5.0] * 4] * 3, "unstable": [[1.0] * 4] * 3}
    assert dissimilarity(first, second) == dissimilarity(second, first) == pytest.approx(np.sqrt(12))
