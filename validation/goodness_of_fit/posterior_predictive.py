"""Posterior predictive checks: the data against data sets simulated from the posterior."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.special import ndtri

from ...analytic import InputError, Posterior
from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.protocols import SupportsReplicates
from .residual_tests import MIN_CORRELATION, SIGNIFICANCE_LEVEL, compute_autocorrelation

_MIN_MEAN_SHIFT = 0.1  # in sds of y
_MIN_SD_RATIO = 1.1


def simulate_replicates(exact: Posterior, rows: Rows, points: Array) -> np.ndarray:
    """Simulate y at `rows`, once for each point that the model accepts.

    Parameters
    ----------
    exact : Posterior
    rows : Rows
    points : ndarray of shape (M, parameters)

    Returns
    -------
    ndarray of shape (at most M, len(rows))
        A point outside the support, such as q = 2, has no row.
    """
    rng = np.random.default_rng(0)
    if isinstance(exact, SupportsReplicates):
        return exact.simulate_replicates(rows, points, rng)
    at, replicates = len(rows) if rows.x is None else rows.x, []
    for point in points:
        with suppress(InputError):
            replicates.append(exact.model.simulate(at, rng, **exact.split(point)).y)
    return np.reshape(replicates, (len(replicates), len(rows)))


def simulate_exact_replicates(exact: Posterior, rows: Rows, count: int) -> np.ndarray:
    """Apply `simulate_replicates` to `count` independent draws from `exact`."""
    return simulate_replicates(exact, rows, exact.join(exact.draw(count, seed=0))[0])


def run_posterior_predictive_checks(y: Array, replicates: np.ndarray) -> Iterator[str]:
    """Yield a warning if the mean, sd or autocorrelation of `y` is extreme among `replicates`."""
    means, sds = replicates.mean(axis=1), replicates.std(axis=1)
    mean, sd = float(y.mean()), float(y.std())
    if _is_extreme(mean, means) and abs(mean - means.mean()) > _MIN_MEAN_SHIFT * sds.mean():
        yield (
            f"The data have a mean of {format_rounded(mean)}, but the fitted model gives about "
            f"{format_rounded(means.mean())}. The prior is at odds with the data."
        )
    elif _is_extreme(sd, sds) and max(sd, sds.mean()) > _MIN_SD_RATIO * min(sd, sds.mean()):
        is_overdispersed = sd > sds.mean()
        yield (
            f"The data are {'overdispersed' if is_overdispersed else 'underdispersed'}: their sd "
            f"is {format_rounded(sd)}, where the model gives about {format_rounded(sds.mean())}. "
            f"The interval is too {'narrow' if is_overdispersed else 'wide'}."
        )
    correlation = float(compute_autocorrelation(y))
    simulated = compute_autocorrelation(replicates)
    if _is_extreme(correlation, simulated) and correlation - simulated.mean() > MIN_CORRELATION:
        yield (
            f"Neighbouring rows are correlated ({correlation:.2f}), but the model takes them to "
            "be independent. The parameter may be changing from row to row."
        )


def _is_extreme(observed: float, simulated: Array) -> bool:
    is_outside = not simulated.min() <= observed <= simulated.max()
    is_far = abs(observed - simulated.mean()) > -ndtri(SIGNIFICANCE_LEVEL) * simulated.std()
    return bool(is_outside and is_far)
