"""The interface of every exact posterior: all that sampling, the check and the report rely on.

`layout` defines the terms variable, parameter and point.
"""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from .errors import InputError
from .formatting import TableReprMixin, TextTable, format_number
from .inputs.arrays import Array
from .inputs.scalars import Seed, create_rng, validate_integer, validate_probability
from .layout import Variable, VariableLayout

if TYPE_CHECKING:
    from scipy.stats._distn_infrastructure import rv_frozen
    from xarray import DataTree

# A frozen distribution from scipy.stats, whose import is slow and therefore deferred.
type Distribution = rv_frozen | Any


class Estimate(NamedTuple):
    """One parameter's posterior moments and equal-tailed interval."""

    name: str
    mean: float
    sd: float
    lower: float
    upper: float


class Posterior(TableReprMixin, ABC):
    """An exact posterior. A moment that does not exist is infinite or NaN.

    Attributes
    ----------
    model : Model
        The model that was fitted.
    n : int
        The number of observations so far.
    """

    model: Any
    n: int

    def __init_subclass__(cls) -> None:
        """Make `log_density` and `gradient` reject a u that would only broadcast."""
        super().__init_subclass__()
        for name in vars(cls).keys() & {"log_density", "gradient"}:
            setattr(cls, name, _wrap_with_shape_check(vars(cls)[name]))

    @property
    @abstractmethod
    def variables(self) -> VariableLayout:
        """The names, shapes, dimensions and coordinates of the variables."""

    @property
    @abstractmethod
    def log_evidence(self) -> float:
        """log p(data), for all the data so far."""

    @abstractmethod
    def estimates(self, prob: float = 0.95) -> list[Estimate]:
        """Compute the moments and the equal-tailed interval of each of `parameters`.

        Parameters
        ----------
        prob : float, default 0.95
            The probability that each interval holds.

        Returns
        -------
        list of Estimate

        Raises
        ------
        InputError
            If `prob` is not strictly between 0 and 1.
        """

    @abstractmethod
    def marginal(self, name: str) -> Distribution:
        """Get one parameter's posterior.

        Parameters
        ----------
        name : str
            One of `parameters`.

        Returns
        -------
        A frozen SciPy distribution.

        Raises
        ------
        InputError
            If there is no such parameter.
        """

    @abstractmethod
    def update(self, *data: Any, **kwargs: Any) -> Self:
        """Return the posterior after further data, which are given as to the model's `fit`."""

    @abstractmethod
    def _random_points(self, n: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def log_pdf(self, points: Array) -> Array:
        """Compute the normalized log density at points of shape (…, parameters)."""

    @abstractmethod
    def marginal_scores(self, points: Array) -> Array:
        """Compute Φ⁻¹(F_j(θ_j)), which is standard Normal for points from this posterior."""

    @abstractmethod
    def joint_scores(self, points: Array) -> Array:
        """Compute scores that are also independent, shape (…, len(joint_score_names))."""

    # A sampler's view: coordinates u that range over all real numbers.

    @property
    @abstractmethod
    def initial_point(self) -> Array:
        """A u in the bulk of the posterior."""

    @abstractmethod
    def constrain(self, u: Array) -> Array:
        """Map coordinates u of shape (…, dim) to points of shape (…, parameters)."""

    @abstractmethod
    def log_density(self, u: Array) -> Any:
        """Compute the normalized log density of u, shape (…, dim), Jacobian included."""

    @abstractmethod
    def gradient(self, u: Array) -> Array:
        """Compute the gradient of `log_density`, with the shape of u."""

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """Every parameter's name, an unknown σ included."""
        return self.variables.parameters

    @cached_property
    def dim(self) -> int:
        """The number of a sampler's coordinates.

        It is less than `len(parameters)` where a constraint, such as a zero sum, ties some.
        """
        return len(self.parameters)

    # The next four describe numerical integration. Their defaults are those of a closed form.

    @property
    def integration_error(self) -> float:
        """The estimated largest error of a mean, in posterior sds, or of an sd, as a fraction."""
        return 0.0

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        """The parameters that were integrated numerically."""
        return ()

    @property
    def joint_score_names(self) -> tuple[str, ...]:
        """The parameter that each column of `joint_scores` stands for."""
        return self.parameters

    @property
    def hyperparameter_correlation(self) -> Array:
        """The correlation matrix of the `marginal_scores` of the `hyperparameters`.

        `joint_scores` omits hyperparameters that depend on each other, so this describes them.
        """
        return np.eye(len(self.hyperparameters))

    def draw(self, n: int = 1000, seed: Seed = None) -> dict[str, Array]:
        """Draw independently from the posterior.

        Parameters
        ----------
        n : int, default 1000
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        dict of str to ndarray
            Each variable as one chain, of shape (1, n, …), as `check` takes it.

        Raises
        ------
        InputError
            If `n` is not a positive integer.
        """
        return self.split(
            self._random_points(validate_integer("n", n, minimum=1), create_rng(seed))[None]
        )

    def to_datatree(self, draws: int = 1000, chains: int = 4, seed: Seed = None) -> DataTree:
        """Draw independently from the posterior, in the layout that `pm.sample` returns.

        Parameters
        ----------
        draws : int, default 1000
            The number of draws per chain.
        chains : int, default 4
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        xarray.DataTree
            Its `posterior` group has one array of shape (chain, draw, …) per variable.

        Raises
        ------
        InputError
            If `draws` or `chains` is not a positive integer.
        """
        import xarray as xr

        draws = validate_integer("draws", draws, minimum=1)
        chains = validate_integer("chains", chains, minimum=1)
        points = self._random_points(chains * draws, create_rng(seed)).reshape(chains, draws, -1)
        return xr.DataTree.from_dict({"posterior": self.variables.to_dataset(self.split(points))})

    def split(self, points: Array) -> dict[str, Array]:
        """Split points into a mapping from variable to values."""
        return self.variables.split(points)

    def join(self, values: Mapping[str, ArrayLike]) -> Array:
        """Invert `split`."""
        return self.variables.join(values)

    def to_draws(self, u: ArrayLike) -> dict[str, Array]:
        """Convert a sampler's output to the draws that `check` takes.

        Parameters
        ----------
        u : array_like, shape (chain, draw, dim) or (draw, dim)

        Returns
        -------
        dict of str to ndarray
            Each variable, with shape (chain, draw, …).

        Raises
        ------
        InputError
            If `u` has another shape.
        """
        u = np.asarray(u, dtype=np.float64)
        if u.ndim not in (2, 3) or u.shape[-1] != self.dim:
            raise InputError(f"u must have shape (chain, draw, {self.dim}), got shape {u.shape}")
        return self.split(self.constrain(u if u.ndim == 3 else u[None]))

    def as_table(self, prob: float = 0.95) -> TextTable:
        model = self.model
        rows = []
        for name, mean, sd, lower, upper in self.estimates(prob):
            width = (upper - lower) / 4
            rows.append(
                [
                    name,
                    format_number(mean, width),
                    format_number(sd),
                    format_number(lower, width),
                    format_number(upper, width),
                ]
            )
        tails = [f"{100 * tail:g}%" for tail in compute_tail_probabilities(prob)]
        caption = "\n".join([f"Exact posterior from {self.n:,} observations", *model.describe()])
        return TextTable(caption, ["", "mean", "sd", *tails], rows).truncate()

    def _find_index(self, name: str) -> int:
        try:
            return self.parameters.index(name)
        except ValueError:
            known = ", ".join(self.parameters[:12]) + (", …" if self.dim > 12 else "")
            raise InputError(f"name must be one of {known}; got {name!r}") from None


def _wrap_with_shape_check(method: Callable[[Any, Array], Any]) -> Callable[[Any, Array], Any]:
    @wraps(method)
    def call_validated(self: Posterior, u: Array) -> Any:
        if (shape := np.shape(u))[-1:] != (self.dim,):
            raise InputError(f"u must have shape (…, {self.dim}), got shape {shape}")
        return method(self, u)

    return call_validated


def compute_tail_probabilities(prob: float) -> tuple[float, float]:
    """Compute the probabilities at the ends of an equal-tailed interval that holds `prob`."""
    prob = validate_probability("prob", prob)
    return (1 - prob) / 2, (1 + prob) / 2


def compute_normal_scores(distribution: Distribution, values: Array) -> Array:
    """Compute Φ⁻¹(F(values)), from the nearer tail so that neither tail underflows."""
    upper = values > distribution.median()
    scores = np.empty(values.shape)
    scores[upper] = -ndtri(distribution.sf(values[upper]))
    scores[~upper] = ndtri(distribution.cdf(values[~upper]))
    return scores


class ScalarPosterior(Posterior):
    """The posterior of one number: all but the sampler's view follows from its `distribution`."""

    variable: str

    @property
    @abstractmethod
    def distribution(self) -> Distribution:
        """The posterior, as a frozen SciPy distribution."""

    @property
    def variables(self) -> VariableLayout:
        return VariableLayout([Variable(self.variable)])

    @property
    def names(self) -> tuple[str, ...]:
        return (self.variable,)

    @property
    def mean(self) -> float:
        return float(self.distribution.mean())

    @property
    def cov(self) -> float:
        """The variance."""
        return float(self.distribution.var())

    @property
    def sd(self) -> float:
        return math.sqrt(self.cov)

    def interval(self, prob: float = 0.95) -> tuple[float, float]:
        """Compute the ends of the equal-tailed interval that holds `prob`."""
        lower, upper = self.distribution.ppf(compute_tail_probabilities(prob))
        return float(lower), float(upper)

    def estimates(self, prob: float = 0.95) -> list[Estimate]:
        return [Estimate(self.variable, self.mean, self.sd, *self.interval(prob))]

    def marginal(self, name: str | None = None) -> Distribution:
        self._find_index(name or self.variable)
        return self.distribution

    def _random_points(self, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.distribution.rvs(size=(n, 1), random_state=rng))

    def log_pdf(self, points: Array) -> Array:
        distribution: Any = self.distribution
        return distribution.logpdf(points[..., 0])

    def marginal_scores(self, points: Array) -> Array:
        return compute_normal_scores(self.distribution, points)

    def joint_scores(self, points: Array) -> Array:
        return self.marginal_scores(points)
