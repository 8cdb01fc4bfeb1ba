"""Regression on basis functions: y = Σ β_j φ_j(x) + noise, with β_j ~ N(mean_j, sd τ_j)."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .bases.base import Basis
from .bases.design_matrix import Design
from .bases.groups import Groups
from .conjugate_regression import RegressionPosterior
from .description import describe_basis, describe_coefficient, describe_likelihood, describe_sigma
from .errors import InputError
from .formatting import escape_control_characters, quote_value
from .hierarchical.fitting import fit_hierarchical
from .hierarchical.regression_posterior import HierarchicalPosterior
from .hierarchical.simulation import draw_truth
from .hierarchical.statistics import build_group_matrix
from .inputs.arrays import Array, to_vector
from .inputs.observations import Rows, check_rows, check_x
from .inputs.scalars import (
    Seed,
    create_rng,
    validate_finite,
    validate_positive,
    validate_probability,
)
from .inputs.schema import PredictorSchema
from .inputs.types import ColumnLike, PredictorsLike, TableLike
from .log_response import LogResponseSource, validate_log_response
from .model import Simulation
from .noise import UnknownSigma
from .regression_base import RegressionModel
from .row_source import InMemorySource, RowSource, create_source, fit_design
from .scale_priors import ScalePrior

type AnyRegressionPosterior = RegressionPosterior[Regression] | HierarchicalPosterior[Regression]


@dataclass(frozen=True, repr=False)
class Regression(RegressionModel):
    """y ~ N(intercept + Σ β_j φ_j(x), sd sigma/√weight). The basis carries the prior on β.

    Parameters
    ----------
    basis : Basis
    sigma : float, UnknownSigma or ScalePrior
        The noise sd, or its prior. Under `UnknownSigma` every prior sd is a multiple of σ, and
        otherwise it is in the units of y.
    intercept : bool, default True
    intercept_tau, intercept_mean : float, default inf and 0
        The sd and the mean of the intercept's Normal prior. Infinity is a flat prior.
    response : str, optional
        The column of the table x that holds y, if `fit` is not given y.
    log_y : bool, default False
        Whether the model describes log y. Data and predictions are in the units of y.
    tolerance : float, default 1e-3
        For a model that is not conjugate: the largest integration error of a mean, in posterior
        sds, and of an sd, as a fraction.

    Raises
    ------
    InputError
        If `basis` is not a `Basis`, or a number is out of range.

    Examples
    --------
    >>> from bayestwin.analytic import Linear
    >>> slope = Regression(Linear(tau0=1), sigma=1, intercept=False).fit([1, 2, 3], [1, 2, 3])
    >>> print(slope.mean * 15, slope.cov * 15)
    [14.] [[1.]]
    """

    basis: Basis
    _: KW_ONLY
    sigma: float | UnknownSigma | ScalePrior
    intercept: bool = True
    intercept_tau: float = math.inf
    intercept_mean: float = 0
    response: str | None = None
    log_y: bool = False
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        if not isinstance(self.basis, Basis):
            raise InputError(
                f"basis must be a basis, such as Linear(), got {quote_value(self.basis)}"
            )
        if not isinstance(self.response, str | None):
            raise InputError(f"response must be a column's name, got {quote_value(self.response)}")
        self._store(
            sigma=validate_sigma(self.sigma),
            intercept=bool(self.intercept),
            intercept_tau=validate_positive(
                "intercept_tau", self.intercept_tau, allow_infinity=True
            ),
            intercept_mean=validate_finite("intercept_mean", self.intercept_mean),
            log_y=bool(self.log_y),
            tolerance=validate_probability("tolerance", self.tolerance),
        )

    @classmethod
    def from_formula(cls, formula: str, table: TableLike, **options: object) -> Self:
        """Create a model from a formula, with weakly informative priors scaled to `table`.

        Parameters
        ----------
        formula : str
            In the syntax of lme4 and Bambi, such as "y ~ x + (1 | g)".
        table : table
            It sets the levels of the categories and the scales of the priors.
        **options
            `sigma`, `weights`, `tau0`, `priors`, `prior_scale` and `log_y`, as
            `bases.formula.translate_formula` describes them.

        Returns
        -------
        Regression
            Its `fit` and `predict` take a table alone.

        Raises
        ------
        InputError
            If the formula is invalid, or names a column that `table` lacks.
        """
        from .bases.formula import translate_formula

        return cls(**translate_formula(formula, table, **options))  # pyright: ignore[reportArgumentType]

    @property
    def is_conjugate(self) -> bool:
        """Whether the posterior has a closed form: there is no `ScalePrior` and no `Groups`."""
        return not isinstance(self.sigma, ScalePrior) and not any(
            isinstance(basis, Groups) or isinstance(basis.tau0, ScalePrior)
            for basis in self.basis.terms
        )

    def check_data(
        self, x: PredictorsLike, y: ColumnLike | None = None, weights: ColumnLike | None = None
    ) -> Rows:
        rows = check_rows(x, self.get_y(y), weights, selection=self.basis.selection)
        return validate_log_response(rows) if self.log_y else rows

    def design(self, predictors: PredictorSchema) -> Design:
        return Design(
            self.basis,
            predictors,
            sigma=self.sigma,
            intercept=self.intercept,
            intercept_tau=self.intercept_tau,
            intercept_mean=self.intercept_mean,
        )

    def fit(
        self, x: PredictorsLike, y: ColumnLike | None = None, weights: ColumnLike | None = None
    ) -> AnyRegressionPosterior:
        """Compute the posterior, from one pass over the rows.

        Parameters
        ----------
        x : array_like of shape (N,) or (N, predictors), or a table
        y : array_like of shape (N,), or the name of a column of `x`
            By default, the column `response`.
        weights : array_like of shape (N,), or the name of a column of `x`, optional
            Precisions: a row's noise has the sd σ/√weight.

        Returns
        -------
        RegressionPosterior or HierarchicalPosterior
            The first if the model `is_conjugate`.

        Raises
        ------
        InputError
            If the data are invalid, or the posterior is improper or cannot be computed accurately.
        """
        source = create_source(x, self.get_y(y), weights, selection=self.basis.selection)
        if not self.log_y:
            return self._fit_source(source)
        posterior = self._fit_source(source := LogResponseSource(source))
        return replace(posterior, log_jacobian=source.log_jacobian)

    def _fit_source(self, source: RowSource) -> AnyRegressionPosterior:
        design = self.design(source.predictors)
        if self.is_conjugate:
            return RegressionPosterior(self, design, fit_design(design, source))
        return HierarchicalPosterior(self, fit_hierarchical(design, source, self.tolerance))

    def describe(self) -> list[str]:
        intercept = f"{self.intercept_mean:g}", f"{self.intercept_tau:g}"
        response = escape_control_characters(self.response or "y")
        return [
            describe_likelihood(f"log {response}" if self.log_y else response, "f(x)", self.sigma),
            *[describe_coefficient("intercept", *intercept, self.sigma)] * self.intercept,
            *describe_basis(self.basis, self.sigma),
            *describe_sigma(self.sigma),
        ]

    def simulate(self, at: PredictorsLike, seed: Seed = None, **truth: ArrayLike) -> Simulation:
        if self.is_conjugate:
            return super().simulate(at, seed, **truth)
        rng = create_rng(seed)
        complete = draw_truth(self.design(self._check_x(at)[1]), "beta", truth, rng)
        return Simulation(self._observe(at, rng, **complete), dict(complete))

    def _check_x(self, x: PredictorsLike) -> tuple[np.ndarray, PredictorSchema]:
        return check_x(x, selection=self.basis.selection)

    def _list_truth_names(self, at: PredictorsLike) -> tuple[str, ...]:
        return "beta", "sigma"

    def _prior(self, at: PredictorsLike) -> AnyRegressionPosterior:
        return self._fit_source(InMemorySource(Rows(np.empty(0), predictors=self._check_x(at)[1])))

    def _observe(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, at: np.ndarray | PredictorsLike, rng: np.random.Generator, **truth: object
    ) -> tuple[np.ndarray, Array]:
        x, predictors = self._check_x(at)
        design = self.design(predictors)
        beta = to_vector("beta", truth.get("beta") if design.size else [])
        if len(beta) != design.size:
            raise InputError(f"beta must hold {design.size} coefficients, got {len(beta)}")
        curve = design.multiply_matrix(x, beta)
        if design.group_terms:
            effects = np.concatenate([to_vector(name, truth[name]) for name in design.effect_spans])
            curve += build_group_matrix(design, x) @ effects
        y = rng.normal(curve, validate_positive("sigma", truth.get("sigma", self.sigma)))
        return at, np.exp(y) if self.log_y else y  # pyright: ignore[reportReturnType]


def require_regression(model: object) -> Regression:
    """Return `model`, or raise `InputError` if it is not a `Regression`."""
    if not isinstance(model, Regression):
        raise InputError(f"model must be a Regression, got {type(model).__name__}")
    return model


def validate_sigma(sigma: object) -> float | UnknownSigma | ScalePrior:
    """Return a prior on σ unchanged, and a known σ as a positive float."""
    is_prior = isinstance(sigma, UnknownSigma | ScalePrior)
    return sigma if is_prior else validate_positive("sigma", sigma)
