"""Optional capabilities of a posterior, which reports and goodness-of-fit tests use.

A posterior has a capability if it has the protocol's members; it need not inherit from it. One
with none of them still gets a report, with fewer figures.

Methods that take `Rows` get them from the model's `check_data`, as float64, and often as a subset
of the rows that were fitted.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .inputs.arrays import Array
from .inputs.observations import Rows
from .inputs.types import ColumnLike, PredictorsLike


class Marginal(Protocol):
    """A continuous distribution of one parameter. A frozen SciPy distribution is one."""

    def pdf(self, x: ArrayLike, /) -> Array:
        """Evaluate the density at each `x`."""
        ...

    def cdf(self, x: ArrayLike, /) -> Array:
        """Evaluate P(X ≤ x) at each `x`."""
        ...

    def sf(self, x: ArrayLike, /) -> Array:
        """Evaluate P(X > x) at each `x`."""
        ...

    def ppf(self, q: ArrayLike, /) -> Array:
        """Evaluate the quantile function at each probability `q`."""
        ...

    def median(self) -> float:
        """Return the 0.5 quantile."""
        ...


class PredictiveDistribution(Protocol):
    """The curve f and a new observation y, as arrays of shape (N,) in the units of y."""

    @property
    def median(self) -> Array:
        """The point forecast, which exists even where the mean does not."""
        ...

    @property
    def mean(self) -> Array:
        """The mean of a new observation."""
        ...

    @property
    def sd(self) -> Array:
        """The sd of f."""
        ...

    @property
    def sd_y(self) -> Array:
        """The sd of a new observation."""
        ...

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute the equal-tailed interval (lower, upper) that holds f with probability `prob`."""
        ...

    def interval_y(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute the same interval for a new observation."""
        ...


@dataclass(frozen=True)
class Residuals:
    """Studentized residuals of N fitted rows. Scales are taken at their posterior estimates.

    Attributes
    ----------
    scores : ndarray of shape (N,)
        √w (y − ŷ)/(σ √(1 − H)), of log y in a model of log y. Under the model each is standard
        Normal. It need not be finite where 1 − H is 0.
    leverage_complement : ndarray of shape (N,)
        1 − H, for the diagonal H of the hat matrix.
    fitted : ndarray of shape (N,)
        The median of the curve, in the units of y.
    """

    scores: Array
    leverage_complement: Array
    fitted: Array


@dataclass(frozen=True, eq=False)
class TermSummary:
    """One additive term of a regression, as a report describes and plots it.

    Attributes
    ----------
    label : str
        The term's key in `components`.
    kind : {"linear", "polynomial", "fourier", "stochastic", "groups", "other"}
        "linear" has one slope per column, and "stochastic" is a random walk or the like.
    description : str
        A noun phrase, such as "a trend of degree 2".
    span : slice
        The term's coefficients among the posterior's `parameters`.
    prior_mean, prior_sd : ndarray of shape (coefficients,)
        In the coefficients' units, with any scale at its posterior estimate. Flat is an sd of inf.
    predictors : tuple of str
        The columns of x that the term depends on; for "groups", the grouping column first.
        Empty means every column.
    period : float or None
        The period of a term that repeats, in the units of x.
    harmonics : ndarray of shape (coefficients,), or None
        Each coefficient's multiple of the frequency 1/period.
    is_continuous : bool
        Whether the term is known to be defined between the observed x.
    """

    label: str
    kind: Literal["linear", "polynomial", "fourier", "stochastic", "groups", "other"]
    description: str
    span: slice
    prior_mean: Array
    prior_sd: Array
    predictors: tuple[str, ...] = ()
    period: float | None = None
    harmonics: Array | None = None
    is_continuous: bool = True

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.span.stop - self.span.start


@runtime_checkable
class SupportsPrediction(Protocol):
    """A posterior that predicts new observations."""

    def predict(
        self, x: PredictorsLike, weights: ColumnLike | None = None
    ) -> PredictiveDistribution:
        """Predict at each row of `x`, which may also be the `x` of checked `Rows`.

        `weights`, of shape (N,), are the precisions of the new observations.
        """
        ...


@runtime_checkable
class SupportsResiduals(Protocol):
    """A posterior whose observations are a curve plus Normal noise."""

    @property
    def known_sigma(self) -> float | None:
        """The noise sd if it was given, and None if it is a parameter."""
        ...

    @property
    def residual_dof(self) -> float:
        """The rows, less the effective parameters, plus the rows that σ's prior is worth.

        It is infinite if σ is known or integrated numerically, where a fit that interpolates the
        rows still has valid intervals.
        """
        ...

    def compute_residuals(self, rows: Rows) -> Residuals:
        """Compute the studentized residuals of a subsample of the fitted rows."""
        ...

    def compute_pearson_residuals(self, rows: Rows) -> Array:
        """Compute √w (y − ŷ)/σ, of shape (N,). It runs on every row, so it needs no variance."""
        ...


@runtime_checkable
class SupportsRegression(SupportsPrediction, Protocol):
    """A posterior whose curve is a sum of terms in the predictors."""

    @property
    def terms(self) -> tuple[TermSummary, ...]:
        """The terms, without the intercept."""
        ...

    @property
    def r_squared(self) -> float:
        """The fraction of the variance of y that the fit explains; NaN if y is constant."""
        ...

    @property
    def effective_parameters(self) -> float:
        """The trace of the hat matrix."""
        ...

    def components(self, x: PredictorsLike) -> Mapping[str, PredictiveDistribution]:
        """Predict each term alone, by label. In a model of log y, they add up to log y."""
        ...

    def conform_x(self, x: PredictorsLike) -> Array:
        """Check new x against the fit's columns, and encode it as `Rows.x` is."""
        ...

    def conform_data(self, *data: object, **data_kwargs: object) -> Rows:
        """Check the arguments of `fit`, and encode them with the fit's columns and levels."""
        ...


@runtime_checkable
class SupportsPrior(Protocol):
    """A posterior that knows its parameters' priors."""

    def get_prior_marginal(self, name: str) -> Marginal | None:
        """Return the prior of parameter `name`, or None if it is improper or not known.

        A prior that depends on a scale is taken at that scale's posterior estimate.
        """
        ...


@runtime_checkable
class SupportsReplicates(Protocol):
    """A posterior that simulates data faster, or more fully, than its model's `simulate`."""

    def simulate_replicates(self, rows: Rows, points: Array, rng: np.random.Generator) -> Array:
        """Simulate y of shape (M, N) at `rows`, from `points` of shape (M, parameters)."""
        ...


@runtime_checkable
class SupportsDescription(Protocol):
    """A posterior that describes itself in the first sentences of a report."""

    def describe_estimand(self, y_label: str) -> str:
        """Return a noun phrase for what was estimated, such as "mean mu of height"."""
        ...

    def describe_next_observation(self, prob: float) -> str:
        """Return a sentence on the next observation, with any interval holding `prob`."""
        ...


def is_log_model(exact: object) -> bool:
    """Return whether the terms of `exact` add up to log y, as its `model.log_y` says."""
    return bool(getattr(getattr(exact, "model", None), "log_y", False))
