"""For a known truth f, the expected test error splits into bias² + variance + noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..bases.base import Basis
from ..conjugate_regression import RegressionPosterior
from ..errors import InputError
from ..formatting import TableReprMixin, TextTable, format_number
from ..inputs.arrays import Array, to_vector
from ..inputs.observations import Rows, check_x
from ..inputs.scalars import Seed, create_rng, validate_integer, validate_positive
from ..inputs.types import ColumnLike, PredictorsLike
from ..noise import UnknownSigma
from ..numerics.gram_accumulation import AccumulationMethod, compute_statistics
from ..numerics.threads import single_blas_thread
from ..regression import Regression, require_regression

type Truth = Callable[[Array], ArrayLike]


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(TableReprMixin):
    """The error of ŷ at each of T test points, over replicate data sets.

    Attributes
    ----------
    bias : ndarray of shape (T,)
        E ŷ − f.
    variance : ndarray of shape (T,)
        var ŷ.
    noise : float
        σ².
    fits : ndarray of shape (replicates, T), or None
        Each replicate's ŷ, if simulated.
    """

    bias: Array
    variance: Array
    noise: float
    fits: Array | None = None

    @property
    def bias_squared(self) -> Array:
        """Unbiased if simulated: the square of a mean of R fits is too large by variance/R."""
        return self.bias**2 - (0 if self.fits is None else self.variance / len(self.fits))

    @property
    def test_error(self) -> Array:
        """bias² + variance + noise."""
        return self.bias_squared + self.variance + self.noise

    @property
    def bias_standard_error(self) -> Array:
        """The Monte Carlo error of `bias`, and 0 if it is exact."""
        return 0 * self.bias if self.fits is None else np.sqrt(self.variance / len(self.fits))

    @property
    def variance_standard_error(self) -> Array:
        """The Monte Carlo error of `variance`, and 0 if it is exact."""
        if self.fits is None:
            return 0 * self.variance
        squares = (self.fits - self.fits.mean(axis=0)) ** 2
        return squares.std(axis=0, ddof=1) / len(self.fits) ** 0.5

    def as_table(self) -> TextTable:
        """Tabulate each part's mean over the test points."""
        parts = {
            "bias²": self.bias_squared,
            "variance": self.variance,
            "noise": self.noise,
            "test error": self.test_error,
        }
        method = "Exact" if self.fits is None else f"Simulated from {len(self.fits):,} data sets"
        rows = [[name, format_number(float(np.mean(values)))] for name, values in parts.items()]
        return TextTable(f"{method}, at {len(self.bias):,} test points", ["", "mean"], rows)


@single_blas_thread  # a narrow QR factorization is slower with threads
def bias_variance(
    model: Regression,
    x: PredictorsLike,
    truth: Truth,
    at: PredictorsLike | None = None,
    *,
    sigma: float | None = None,
    weights: ColumnLike | None = None,
) -> BiasVariance:
    """Compute the exact bias-variance decomposition, with the training x held fixed.

    ŷ is linear in y: its mean is the fit to f(x) itself, and its variance σ² Σ_k w_k κ(at, x_k)².

    Parameters
    ----------
    model : Regression
    x, weights
        As for `Regression.fit`.
    truth : callable
        The true curve f: it maps a float array of N rows to shape (N,).
    at : array_like, optional
        The test points. By default, x.
    sigma : float, optional
        The true noise sd. By default, the model's.

    Returns
    -------
    BiasVariance

    Raises
    ------
    InputError
        If σ is unknown and `sigma` is not given, or `truth` returns another shape.
    """
    sigma = _get_true_sigma(model, sigma)
    if model.log_y or not model.is_conjugate:
        raise InputError(
            "bias_variance needs a fit that is linear in y, so no Groups, scale priors or log_y: "
            "use simulate_bias_variance"
        )
    at = x if at is None else at
    exact = _build_estimator(model).fit(x, _evaluate_truth(truth, x), weights)
    assert isinstance(exact, RegressionPosterior)
    design, inverse = exact.design, exact.solution.inverse_factor.hi
    rows = model.check_data(x, _evaluate_truth(truth, x), weights)
    # Σ_k w_k (Rᵀa_k)(Rᵀa_k)ᵀ, with M⁻¹ = RRᵀ, as a triangular factor: I − RᵀΛR would cancel.
    factor = np.zeros((0, design.size))
    for block in rows.iter_blocks(4096):
        whitened = design.columns(np.asarray(block.x)) @ inverse * block.precisions[:, None] ** 0.5
        factor = np.linalg.qr(np.vstack([factor, whitened]), mode="r")
    points = check_x(at, design.predictors)[0]
    variances = [
        ((a @ inverse @ factor.T) ** 2).sum(axis=1) for a in design.iter_row_blocks(points)
    ]
    bias = exact.predict(at).location - _evaluate_truth(truth, at)
    return BiasVariance(bias, sigma**2 * np.concatenate(variances), sigma**2)


def simulate_bias_variance(
    model: Regression,
    x: PredictorsLike | Callable[[np.random.Generator], PredictorsLike],
    truth: Truth,
    at: PredictorsLike,
    *,
    sigma: float | None = None,
    replicates: int = 500,
    seed: Seed = 0,
) -> BiasVariance:
    """Estimate the bias-variance decomposition from simulated data sets.

    Parameters
    ----------
    model, truth, at, sigma
        As for `bias_variance`.
    x : array_like or callable
        The training x, or a function that draws new x from a NumPy generator for each replicate.
    replicates : int, default 500
    seed : int or numpy.random.Generator, default 0

    Returns
    -------
    BiasVariance

    Raises
    ------
    InputError
        As `bias_variance` does, or if `replicates` is below 2.
    """
    sigma, rng, estimator = _get_true_sigma(model, sigma), create_rng(seed), _build_estimator(model)
    fits = []
    for _ in range(validate_integer("replicates", replicates, minimum=2)):
        points = x(rng) if callable(x) else x
        y = rng.normal(_evaluate_truth(truth, points), sigma)
        fits.append(estimator.fit(points, y).predict(at).location)
    fits = np.array(fits)
    bias = fits.mean(axis=0) - _evaluate_truth(truth, at)
    return BiasVariance(bias, fits.var(axis=0, ddof=1), sigma**2, fits)


def gram(basis: Basis, x: PredictorsLike) -> Array:
    """Compute the mean of φ_i(x) φ_j(x) over a sample of x.

    Parameters
    ----------
    basis : Basis
    x : array_like of shape (N,) or (N, predictors)

    Returns
    -------
    ndarray of shape (columns, columns)
        It is diagonal if the basis is orthogonal on the sample.

    Raises
    ------
    InputError
        If x is invalid or empty.
    """
    points, predictors = check_x(x, selection=basis.selection)
    if not len(points):
        raise InputError("x must hold at least one row, but is empty")
    design = Regression(basis, sigma=1, intercept=False).design(predictors)
    dummy_y = np.broadcast_to(1.0, len(points))
    statistics = compute_statistics(design, Rows(dummy_y, points), 0, AccumulationMethod.GRAM)
    return statistics.sums.hi[:-1, :-1] / len(points)


def _get_true_sigma(model: Regression, sigma: float | None) -> float:
    if sigma is None and not isinstance(require_regression(model).sigma, float):
        raise InputError("sigma must be given: the model's is unknown, and the truth needs one")
    return validate_positive("sigma", model.sigma if sigma is None else sigma)


def _build_estimator(model: Regression) -> Regression:
    """Return a model with the same posterior mean that also accepts noiseless data."""
    is_scale_free = model.is_conjugate and isinstance(model.sigma, UnknownSigma)
    return replace(model, sigma=1) if is_scale_free else model


def _evaluate_truth(truth: Truth, x: PredictorsLike) -> Array:
    points = check_x(x)[0].astype(np.float64)
    values = to_vector("truth(x)", truth(points))
    if len(values) not in (1, len(points)):
        raise InputError(f"truth must return {len(points)} values, one per x, got {len(values)}")
    return np.broadcast_to(values, len(points))
