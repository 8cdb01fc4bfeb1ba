"""The Normal mean: y ~ N(μ, sd σ) and μ ~ N(μ₀, sd σ_μ). It is a regression on a constant."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from .bases.base import Sum
from .bases.design_matrix import Design
from .description import describe_coefficient, describe_likelihood, describe_sigma
from .formatting import format_rounded
from .gaussian import GaussianPosterior
from .hierarchical.fitting import fit_hierarchical
from .hierarchical.linear_posterior import LinearMixturePosterior
from .hierarchical.prediction import MixturePrediction
from .hierarchical.simulation import draw_truth
from .inputs.arrays import Array
from .inputs.observations import Rows, check_response, check_weights
from .inputs.scalars import Seed, create_rng, validate_finite, validate_integer, validate_positive
from .inputs.schema import PredictorSchema
from .inputs.types import ColumnLike, PredictorsLike
from .layout import Variable, VariableLayout
from .model import Model, Simulation
from .noise import UnknownSigma
from .prediction import ConjugatePrediction, Prediction
from .regression import validate_sigma
from .row_source import create_response_source, fit_design
from .scale_priors import ScalePrior

_TOLERANCE = 1e-6  # one hyperparameter is cheap to integrate as accurately as a closed form


@dataclass(frozen=True, repr=False)
class NormalMean(Model):
    """The mean μ of Normal observations.

    Given σ, the posterior precision is 1/σ_μ² + N/σ², and the posterior mean is the
    precision-weighted average of μ₀ and the mean of y.

    Parameters
    ----------
    mu0, sigma_mu : float, default 0 and inf
        The mean and the sd of the prior on μ. Infinity is a flat prior. Under `UnknownSigma`,
        `sigma_mu` is a multiple of σ.
    sigma : float, UnknownSigma or ScalePrior
        The noise sd, or its prior.

    Raises
    ------
    InputError
        If `mu0` is not finite, or a scale is not positive.

    Examples
    --------
    >>> round(NormalMean(0, 3, sigma=2).fit([2]).mean * 13, 9)
    18.0
    """

    mu0: float = 0
    sigma_mu: float = math.inf
    _: KW_ONLY
    sigma: float | UnknownSigma | ScalePrior

    def __post_init__(self) -> None:
        self._store(
            mu0=validate_finite("mu0", self.mu0),
            sigma_mu=validate_positive("sigma_mu", self.sigma_mu, allow_infinity=True),
            sigma=validate_sigma(self.sigma),
        )

    @property
    def is_conjugate(self) -> bool:
        """Whether the posterior has a closed form: `sigma` is not a `ScalePrior`."""
        return not isinstance(self.sigma, ScalePrior)

    def check_data(self, y: ColumnLike, weights: ColumnLike | None = None) -> Rows:
        return check_response(y, weights)

    def design(self) -> Design:
        """Build the design, whose only column is the constant."""
        return Design(
            Sum(),
            PredictorSchema(),
            sigma=self.sigma,
            intercept_tau=self.sigma_mu,
            intercept_mean=self.mu0,
            intercept_name="mu",
        )

    def fit(
        self, y: ColumnLike, weights: ColumnLike | None = None
    ) -> NormalMeanPosterior | NormalMeanMixturePosterior:
        """Compute the posterior.

        Parameters
        ----------
        y : array_like of shape (N,)
        weights : array_like of shape (N,), optional
            Precisions: a row's noise has the sd σ/√weight.

        Returns
        -------
        NormalMeanPosterior or NormalMeanMixturePosterior
            The first if the model `is_conjugate`.

        Raises
        ------
        InputError
            If the data are invalid, or the posterior is improper.
        """
        design, source = self.design(), create_response_source(y, weights)
        if self.is_conjugate:
            return NormalMeanPosterior(self, design, fit_design(design, source))
        return NormalMeanMixturePosterior(self, fit_hierarchical(design, source, _TOLERANCE))

    def describe(self) -> list[str]:
        return [
            describe_likelihood("y", "mu", self.sigma),
            describe_coefficient("mu", f"{self.mu0:g}", f"{self.sigma_mu:g}", self.sigma),
            *describe_sigma(self.sigma),
        ]

    def simulate(self, at: PredictorsLike, seed: Seed = None, **truth: ArrayLike) -> Simulation:
        if self.is_conjugate:
            return super().simulate(at, seed, **truth)
        rng = create_rng(seed)
        complete = {
            name: v.item() for name, v in draw_truth(self.design(), "mu", truth, rng).items()
        }
        return Simulation(self._observe(at, rng, **complete), dict(complete))

    def _list_truth_names(self, at: PredictorsLike) -> tuple[str, ...]:
        return "mu", "sigma"

    def _observe(self, at: object, rng: np.random.Generator, **truth: object) -> tuple[Array]:
        sigma = validate_positive("sigma", truth.get("sigma", self.sigma))
        mu = validate_finite("mu", truth.get("mu"))
        return (rng.normal(mu, sigma, validate_integer("the number of rows", at)),)


class _MeanPosteriorBase(ABC):
    """A mixin for a posterior of μ, whose moments and interval are plain numbers."""

    @abstractmethod
    def _predict(self, shape: tuple[int, ...], weights: Array) -> Prediction: ...

    def predict(
        self, x: PredictorsLike | None = None, weights: ColumnLike | None = None
    ) -> Prediction:
        """Predict μ and a new observation: as numbers, or repeated for each x or each weight."""
        shape = np.shape(cast(ArrayLike, weights if x is None else x))[:1]
        precisions = check_weights(weights, math.prod(shape))
        return self._predict(shape, np.ones(math.prod(shape)) if precisions is None else precisions)

    def describe_estimand(self, y_label: str) -> str:
        """Return a noun phrase for μ."""
        return f"mean mu of {y_label}"

    def describe_next_observation(self, prob: float) -> str:
        """Return a sentence with the next observation's interval of probability `prob`."""
        lower, upper = map(float, self.predict().interval_y(prob))
        texts = [format_rounded(end, (upper - lower) / 4) for end in (lower, upper)]
        return f"A new value should be {texts[0]} to {texts[1]}."

    def _conform_result(self, values: Array) -> Array:
        return cast(Array, values.item())


class NormalMeanPosterior(_MeanPosteriorBase, GaussianPosterior[NormalMean]):
    """The closed-form posterior of μ, and of σ under `UnknownSigma`."""

    @property
    def variables(self) -> VariableLayout:
        return VariableLayout([Variable("mu"), *self._get_sigma_variables()])

    def update(self, y: ColumnLike, weights: ColumnLike | None = None) -> Self:
        source = create_response_source(y, weights)
        return replace(self, solution=fit_design(self.design, source, self.solution.statistics))

    def _predict(self, shape: tuple[int, ...], weights: Array) -> Prediction:
        center, variance = (np.full(shape, v[0])[()] for v in (self.location, self.unit_variance))
        return ConjugatePrediction(center, variance, self.noise, weights.reshape(shape)[()])


class NormalMeanMixturePosterior(_MeanPosteriorBase, LinearMixturePosterior[NormalMean]):
    """The posterior of μ and σ, where σ has a `ScalePrior`."""

    def _get_dense_variables(self) -> list[Variable]:
        return [Variable("mu")]

    def update(self, y: ColumnLike, weights: ColumnLike | None = None) -> Self:
        source = create_response_source(y, weights)
        return replace(self, fit=fit_hierarchical(self.design, source, _TOLERANCE, self.fit))

    def _predict(self, shape: tuple[int, ...], weights: Array) -> Prediction:
        return MixturePrediction(self.curves, np.zeros(len(weights)), weights, shape=shape)
