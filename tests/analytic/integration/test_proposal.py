"""The Sobol points that are computed without SciPy."""

import numpy as np
from bayestwin.analytic.integration.proposal import _generate_sobol_digits
from scipy.stats import qmc


def test_two_dimensional_points_are_sobol_sequence():
    for count in 1, 4, 256:
        expected = qmc.Sobol(2, scramble=False).random(count) * 2**30
        actual = _generate_sobol_digits(count, 2, seed=0)
        np.testing.assert_array_equal(np.unique(actual, axis=0), np.unique(expected, axis=0))
