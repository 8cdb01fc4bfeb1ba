"""Bayesian linear regression with scikit-learn's interface."""

import math
from typing import Literal, Self, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from ..analytic import HalfCauchy, InputError
from ..analytic.inputs.alignment import validate_row_alignment
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.columns import read_column
from ..analytic.inputs.observations import check_weights
from ..analytic.inputs.scalars import validate_positive
from ..analytic.scale_priors import ScalePrior
from .ridge_posterior import fit_ridge

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "bayestwin.estimators needs scikit-learn: pip install scikit-learn", name=error.name
    ) from error


class BayesianRegressor(RegressorMixin, BaseEstimator):
    """Linear regression whose noise sd and ridge penalty are integrated out.

    y ~ N(intercept + Zβ, sd σ) and β_j ~ N(0, sd σ τ₀), where Z holds the standardized features.
    Given τ₀, the posterior mean is that of ridge regression on Z with the penalty 1/τ₀².

    Parameters
    ----------
    tau0 : float or ScalePrior, optional
        The prior sd of each standardized coefficient, as a multiple of σ, or a prior on it. The
        default is `HalfCauchy(1)`. Infinity gives least squares.
    sigma : float, optional
        The noise sd, if it is known. By default, p(σ) ∝ 1/σ.
    fit_intercept : bool, default True
        The intercept has a flat prior. Without it, features are scaled but not centred.

    Attributes
    ----------
    coef_, coef_sd_ : ndarray, shape (n_features,)
        The posterior mean and sd of each coefficient, in the units of X and y.
    intercept_ : float
    noise_sd_ : float
        The square root of the posterior mean of σ². With up to 3 rows, every sd is infinite.
    n_features_in_ : int
    feature_names_in_ : ndarray of str, shape (n_features,)
        Only if X had column names.

    Examples
    --------
    >>> model = BayesianRegressor(tau0=float("inf"), sigma=1).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(9)
    array([7.])
    """

    def __init__(
        self,
        tau0: float | ScalePrior | None = None,
        *,
        sigma: float | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.tau0 = tau0
        self.sigma = sigma
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Compute the posterior.

        Parameters
        ----------
        X : array_like, shape (n_samples, n_features)
        y : array_like, shape (n_samples,)
        sample_weight : array_like, shape (n_samples,), optional
            As is usual in scikit-learn, a weight of 2 counts a row twice. Positive weights whose
            mean is below 1 are first scaled to a mean of 1.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the data or a parameter is invalid.
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight)
        _reject_masked_values(X=X, y=y)
        features, response = cast(
            tuple[Array, Array],
            validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2),  # pyright: ignore[reportArgumentType]
        )
        weights = _normalize_weights(sample_weight, len(response))
        tau0 = HalfCauchy(1) if self.tau0 is None else self.tau0
        if not isinstance(tau0, ScalePrior):
            tau0 = validate_positive("tau0", tau0, allow_infinity=True)
        sigma = None if self.sigma is None else validate_positive("sigma", self.sigma)
        is_centered, total_weight = bool(self.fit_intercept), float(weights.sum())
        self._feature_mean, z = _center_rows(features, weights, is_centered=is_centered)
        y_mean, deviations = _center_rows(response, weights, is_centered=is_centered)
        z *= np.sqrt(weights)[:, None]
        sd = np.sqrt(np.einsum("ij,ij->j", z, z) / total_weight)
        self._feature_scale = np.where(sd > 0, sd, 1)
        z /= self._feature_scale
        self._posterior = posterior = fit_ridge(
            z, deviations * np.sqrt(weights), total_weight - is_centered, tau0, sigma
        )
        self._unit_noise = 1 + is_centered / total_weight  # of a new row and of the mean of y
        variances = posterior.compute_variance(posterior.eigenvectors, np.ones(len(sd)), noise=0)
        self.coef_ = posterior.mean / self._feature_scale
        self.coef_sd_ = np.sqrt(variances) / self._feature_scale
        self.intercept_ = float(y_mean - self._feature_mean @ self.coef_)
        self.noise_sd_ = math.sqrt(posterior.noise_variance)
        return self

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict a new observation at each row of `X`.

        Parameters
        ----------
        X : array_like, shape (n_samples, n_features)
        return_std : bool, default False

        Returns
        -------
        mean : ndarray, shape (n_samples,)
        std : ndarray, shape (n_samples,)
            Only with `return_std`. It includes the noise, as that of `BayesianRidge` does.

        Raises
        ------
        ValueError
            If the estimator is not fitted, or `X` is invalid or has other features.
        """
        check_is_fitted(self)
        _reject_masked_values(X=X)
        features = cast(Array, validate_data(self, X, dtype=np.float64, reset=False))  # pyright: ignore[reportArgumentType]
        mean = features @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        z = (features - self._feature_mean) / self._feature_scale
        coordinates, squared_norms = z @ self._posterior.eigenvectors, (z**2).sum(axis=1)
        variance = self._posterior.compute_variance(coordinates, squared_norms, self._unit_noise)
        return mean, np.sqrt(variance)


def _center_rows(values: Array, weights: Array, *, is_centered: bool) -> tuple[Array, Array]:
    """Return the weighted mean, or 0, and a new array of the deviations from it."""
    shift = values[np.argmax(weights)] * is_centered  # makes a constant's deviations exactly 0
    deviations = np.subtract(values, shift, dtype=np.float64)
    shifted_mean = weights @ deviations / weights.sum() * is_centered
    deviations -= shifted_mean
    return shift + shifted_mean, deviations


def _normalize_weights(sample_weight: ArrayLike | None, row_count: int) -> Array:
    if sample_weight is None:
        return np.ones(row_count)
    if isinstance(sample_weight, int | float):
        sample_weight = np.full(row_count, sample_weight)
    weights = np.asarray(check_weights(sample_weight, row_count), dtype=np.float64)
    if not weights.any():
        raise InputError("sample_weight must have a weight above zero")
    return weights / min(weights[weights > 0].mean(), 1)


def _reject_masked_values(**arguments: object) -> None:
    """Raise `InputError` for a masked value, which scikit-learn's validation would drop."""
    for name, values in arguments.items():
        if isinstance(values, np.ndarray) and type(values) is not np.ndarray:
            read_column(name, values)
