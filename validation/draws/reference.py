"""What draws are compared with: an exact posterior, or SciPy distributions by variable name."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...analytic import InputError, Posterior
from ...analytic.inputs.arrays import Array
from ...analytic.layout import Variable, VariableLayout
from ...analytic.posterior import Distribution

type Reference = Posterior | MarginalReference


class MarginalReference:
    """Marginal distributions alone, with the part of `Posterior`'s interface that `check` uses.

    Parameters
    ----------
    distributions : mapping from str to a frozen SciPy distribution
        Univariate, and continuous or discrete. Array parameters describe an array variable.
    shapes : mapping from str to tuple of int
        The shape of each variable in the draws, to which its distribution is broadcast.
    """

    integration_error = 0.0
    hyperparameters: tuple[str, ...] = ()
    joint_score_names: tuple[str, ...] = ()

    def __init__(
        self, distributions: Mapping[str, Distribution], shapes: Mapping[str, tuple[int, ...]]
    ) -> None:
        if not distributions:
            raise InputError("exact must hold at least one distribution, got an empty mapping")
        self._distributions: dict[str, Any] = dict(distributions)
        self._rng = np.random.default_rng(0)
        self.variables = VariableLayout(
            _describe_variable(name, distribution, shapes.get(name, ()))
            for name, distribution in distributions.items()
        )
        self.parameters = self.variables.parameters

    @cached_property
    def is_discrete(self) -> np.ndarray:
        """Whether each parameter is discrete."""
        flags = [hasattr(distribution, "pmf") for distribution in self._distributions.values()]
        return np.repeat(flags, [variable.size for variable in self.variables.values()])

    def marginal(self, name: str) -> Distribution:
        """Return the distribution of the parameter `name`."""
        variable = next(item for item in self.variables.values() if name in item.parameters)
        frozen, index = self._distributions[variable.name], variable.parameters.index(name)

        def select_element(values: Array) -> float:
            return np.broadcast_to(values, variable.shape).flat[index]

        kwargs = {key: select_element(values) for key, values in frozen.kwds.items()}
        return frozen.dist(*map(select_element, frozen.args), **kwargs)

    def marginal_scores(self, points: Array) -> Array:
        """Return Φ⁻¹(F(θ)). Each jump of a discrete F is filled uniformly at random."""
        scores = {}
        for name, values in self.variables.split(points).items():
            distribution = self._distributions[name]
            lower, upper = distribution.cdf(values), distribution.sf(values)
            if hasattr(distribution, "pmf"):
                mass = distribution.pmf(values)
                jitter = np.where(mass > 0, mass, math.nan) * self._rng.random(values.shape)
                lower, upper = lower - jitter, upper + jitter
            scores[name] = np.where(lower < upper, ndtri(lower), -ndtri(upper))
        return self.variables.join(scores)

    def joint_scores(self, points: Array) -> Array:
        """Return no columns, since the dependence is unknown."""
        return points[..., :0]


def _describe_variable(name: str, distribution: Any, draw_shape: tuple[int, ...]) -> Variable:
    if not all(hasattr(distribution, key) for key in ("dist", "args", "kwds", "cdf", "sf")):
        raise InputError(
            f"exact[{name!r}] must be a frozen univariate SciPy distribution, such as "
            f"scipy.stats.norm(0, 1), got {type(distribution).__name__}"
        )
    lower_bound = distribution.support()[0]
    if np.isnan(lower_bound).any():
        raise InputError(
            f"exact[{name!r}] must have valid parameters, got {distribution.args} "
            f"{distribution.kwds} for {distribution.dist.name}"
        )
    shape = np.broadcast_shapes(*map(np.shape, (*distribution.args, *distribution.kwds.values())))
    if draw_shape[len(draw_shape) - len(shape) :] == shape:
        shape = draw_shape
    dims = tuple(f"{name}_dim_{axis}" for axis in range(len(shape)))
    return Variable(name, dims, tuple(tuple(range(length)) for length in shape))


def get_discrete_mask(exact: Reference) -> np.ndarray:
    """Return whether each parameter of `exact` is discrete."""
    if isinstance(exact, MarginalReference):
        return exact.is_discrete
    return np.zeros(len(exact.parameters), bool)


def find_indices(exact: Reference, names: tuple[str, ...]) -> np.ndarray:
    """Return the index of each of `names` in `exact.parameters`."""
    index_by_name = {name: index for index, name in enumerate(exact.parameters)}
    return np.array([index_by_name[name] for name in names], dtype=int)
