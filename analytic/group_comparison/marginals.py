"""An array of distributions, evaluated in one call where they are of one family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.arrays import Array
from ..posterior import Distribution


@dataclass(frozen=True, eq=False)
class MarginalArray:
    """Distributions in an array. Arguments broadcast against the array's shape.

    Attributes
    ----------
    family : scipy.stats.rv_continuous, or an object with its `cdf` and `ppf`
    parameters : ndarray, shape (parameter count, …)
        The family's shape parameters, then its location and scale.
    is_reflected : bool
        Whether each distribution is that of −X, for X of the family.
    """

    family: Any
    parameters: Array
    is_reflected: bool = False

    @classmethod
    def from_distributions(cls, distributions: Sequence[Distribution]) -> Self:
        """Stack frozen distributions into shape (G,), all shifted by one constant.

        Betas near 1 are shifted by −1, because float64 resolves 1 − q but not q there.
        """
        from scipy import stats

        from ..beta_distribution import beta

        # Any other family may hold state of its own, which its parameters do not show.
        classes = {type(getattr(distribution, "dist", None)) for distribution in distributions}
        families = (beta, stats.beta, stats.gamma, stats.norm, stats.t)
        family = next((family for family in families if classes == {type(family)}), None)
        if family is None:
            indices = np.arange(len(distributions), dtype=np.float64)
            return cls(_IndexedFamily(distributions), indices[None])
        parameters = np.array(list(map(_list_parameters, distributions)), dtype=np.float64).T
        is_unit_beta = family.name == "beta" and (parameters[2:].T == (0, 1)).all()
        if is_unit_beta and (parameters[0] > parameters[1]).any():
            a, b = parameters[:2]
            if (b / (a + b)).min() < (a / (a + b)).min():
                return cls(family, parameters[[1, 0, 2, 3]], is_reflected=True)
        return cls(family, parameters)

    def __getitem__(self, index: np.ndarray) -> Self:
        return replace(self, parameters=self.parameters[:, index])

    def compute_cdf(self, x: ArrayLike) -> Array:
        """Compute P(X ≤ x)."""
        if self.is_reflected:
            return self.family.sf(np.negative(x), *self.parameters)
        return self.family.cdf(x, *self.parameters)

    def compute_quantile(self, probability: ArrayLike) -> Array:
        """Invert `compute_cdf`."""
        if self.is_reflected:
            return -self.family.isf(probability, *self.parameters)
        return self.family.ppf(probability, *self.parameters)


@dataclass(frozen=True)
class _IndexedFamily:
    """Arbitrary distributions, as a family whose one parameter is the index of a member."""

    members: Sequence[Distribution]

    def cdf(self, x: ArrayLike, index: Array) -> Array:
        return self._evaluate("cdf", x, index)

    def ppf(self, probability: ArrayLike, index: Array) -> Array:
        return self._evaluate("ppf", probability, index)

    def _evaluate(self, method: str, argument: ArrayLike, index: Array) -> Array:
        arguments, indices = np.broadcast_arrays(argument, index)
        order = np.argsort(indices, axis=None)
        members, starts = np.unique(indices.flat[order], return_index=True)
        result = np.empty(arguments.shape)
        for member, elements in zip(members, np.split(order, starts[1:]), strict=False):
            function = getattr(self.members[int(member)], method)
            result.flat[elements] = function(arguments.flat[elements])
        return result


def _list_parameters(distribution: Any) -> list[float]:
    shapes = distribution.dist.shapes
    names = [*(shapes.replace(",", " ").split() if shapes else ()), "loc", "scale"]
    values = {"loc": 0, "scale": 1} | dict(zip(names, distribution.args, strict=False))
    return [(values | distribution.kwds)[name] for name in names]
