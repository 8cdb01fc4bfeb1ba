"""A family of hypothesis tests, and the statistics that the families share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, rel_entr, stdtr, stdtrit

from ...analytic.inputs.arrays import Array

POWER = 0.95  # the probability of rejecting an error that is called detectable
# Where a family has very many tests, only the largest deviations get a Monte Carlo error.
CANDIDATE_COUNT = 8
# By the Cauchy-Schwarz inequality, errors of t in a Normal's mean and sd together move the mean of
# any statistic by at most √3 t of its sds. Tests of shape allow that much.
SHAPE_TOLERANCE_FACTOR = math.sqrt(3)

type Tolerance = float | Array


@dataclass(frozen=True, eq=False)
class TestFamily:
    """Tests of one kind. For correct draws, each z follows Student's t with `dof`."""

    observed: Array
    z: Array  # of the deviation beyond the tolerance
    dof: Array
    ess: Array
    test_count: int  # the arrays may hold only the candidates among these tests
    subjects: np.ndarray | None = None  # a row of indices per test, unless there is one per column
    expected: Array | None = None
    alpha: float = math.nan  # for the whole family

    @cached_property
    def rejected(self) -> np.ndarray:
        """The indices of the tests that reject, by decreasing |z|."""
        p_values = 2 * stdtr(self.dof, -np.abs(self.z))
        order = np.argsort(-np.abs(self.z))
        return order[p_values[order] < self.alpha / self.test_count]

    @property
    def detectable_z(self) -> Array:
        """The expected z at which each test rejects with probability `POWER`."""
        critical = -stdtrit(self.dof, self.alpha / self.test_count / 2)
        return critical + ndtri(POWER) * np.sqrt(1 + critical**2 / (2 * self.dof))


def select_candidates(deviations: Array) -> tuple[np.ndarray, ...]:
    """Return the indices, per axis, of the largest entries of `deviations`."""
    count = min(CANDIDATE_COUNT, deviations.size)
    indices = np.argpartition(deviations, -count, axis=None)[-count:]
    return np.unravel_index(indices, deviations.shape)


def subtract_tolerance(deviation: Array, tolerance: Tolerance) -> Array:
    """Move `deviation` toward 0 by at most `tolerance`."""
    return deviation - np.clip(deviation, np.negative(tolerance), tolerance)


def compare_mean_squares(
    mean_square: Array, ess: Array, dof: Array, tolerance: Tolerance
) -> TestFamily:
    """Compare root mean squares with 1. The cube root of χ²_m/m is Normal (Wilson and Hilferty)."""
    root = np.sqrt(mean_square)
    nearest_allowed = np.clip(root, np.maximum(np.subtract(1, tolerance), 1e-6), 1 + tolerance)
    variance = 2 / (9 * ess)
    z = (np.cbrt(mean_square / nearest_allowed**2) - 1 + variance) / np.sqrt(variance)
    return TestFamily(root, z, dof, ess, len(z))


def compute_binomial_z(observed: Array, expected: Array, ess: Array) -> Array:
    """Return the signed root of the binomial deviance, which stays Normal for rare events."""
    deviation = subtract_tolerance(observed - expected, 0.5 / ess)  # the continuity correction
    fraction = (expected + deviation).clip(0, 1)
    deviance = 2 * ess * (rel_entr(fraction, expected) + rel_entr(1 - fraction, 1 - expected))
    return np.sign(deviation) * np.sqrt(np.abs(deviance))
