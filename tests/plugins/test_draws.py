import numpy as np
import pytest

from monoreg.protocols import Draws


def test_draws_are_indexed_as_a_list_is():
    given = [np.array([1.0, 2]), np.empty(0), np.array([3.0])]
    draws = Draws.of(given)
    assert list(map(list, draws)) == list(map(list, given))
    for index in range(-3, 3):
        np.testing.assert_array_equal(draws[index], given[index])
    with pytest.raises(IndexError):
        draws[3]
