"""A problem for a sampler, with its exact answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from ...analytic import InputError, Model, Posterior
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed, create_rng, validate_integer
from .density import AnyArray, TargetDensity


@dataclass(frozen=True, repr=False, eq=False)
class Target:
    """A posterior to sample, on coordinates u that range over all real numbers.

    The functions of u take an array of shape (…, dim) from NumPy, JAX or another array API
    library, and return an array of that library. They work under `jax.jit`, `grad` and `vmap`, and
    raise `InputError` on another shape.

    Attributes
    ----------
    name : str
    about : str
        What makes it difficult.
    model : Model or None
        None if it is not one of the library's models.
    data : tuple of ndarray
        The arguments for `model.fit` and `models.build`.
    """

    name: str
    about: str
    model: Model | None
    data: tuple[np.ndarray, ...]
    _density: TargetDensity
    _solve: Callable[[], Posterior]

    @cached_property
    def exact(self) -> Posterior:
        """The exact posterior, for `check`."""
        return self._solve()

    @property
    def dim(self) -> int:
        """The number of coordinates."""
        return self._density.dim

    @property
    def initial_point(self) -> Array:
        """A u in the bulk of the posterior, of shape (dim,)."""
        return self.exact.initial_point.copy()

    def draw_initial_points(self, count: int, seed: Seed = None) -> Array:
        """Draw dispersed starting points from the prior, without use of the data.

        Parameters
        ----------
        count : int
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        ndarray of shape (count, dim)
            Values of u. A coordinate whose prior is improper is uniform on (−2, 2).

        Raises
        ------
        InputError
            If `count` is not a positive integer.
        """
        count = validate_integer("count", count, minimum=1)
        return self._density.draw_prior(count, create_rng(seed))

    def log_prior(self, u: AnyArray) -> AnyArray:
        """Return the log prior density of u, Jacobian included, with shape (…)."""
        return self._density.compute_log_prior(*self._density.convert_coordinates(u))

    def log_likelihood(self, u: AnyArray) -> AnyArray:
        """Return the log likelihood of u, with shape (…)."""
        return self._density.compute_log_likelihood(*self._density.convert_coordinates(u))

    def log_density(self, u: AnyArray) -> AnyArray:
        """Return `log_prior(u) + log_likelihood(u) − exact.log_evidence`, with shape (…)."""
        log_joint = self._density.compute_log_joint(*self._density.convert_coordinates(u))
        return log_joint - self._log_evidence

    def gradient(self, u: AnyArray) -> AnyArray:
        """Return the gradient of `log_density`, with shape (…, dim)."""
        return self._density.compute_gradient(*self._density.convert_coordinates(u))

    def to_draws(self, u: ArrayLike) -> dict[str, Array]:
        """Map a sampler's output, of shape (chain, draw, dim) or (draw, dim), to variables."""
        return self.exact.to_draws(u)

    @cached_property
    def _log_evidence(self) -> float:
        return float(self.exact.log_evidence)

    @property
    def __name__(self) -> str:
        """The id of a parametrized case in pytest."""
        return self.name

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cached posterior, which a sampler's worker process does not need."""
        return {key: value for key, value in vars(self).items() if key != "exact"}

    def __repr__(self) -> str:
        return f"<{self.name}: {self.about}>"


class Targets(tuple[Target, ...]):
    """A tuple of targets that can also be indexed by name: `targets["skewed"]`."""

    @property
    def names(self) -> tuple[str, ...]:
        """Each target's name."""
        return tuple(target.name for target in self)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Target: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[Target, ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> Target | tuple[Target, ...]:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise InputError(f"a target's name must be one of {', '.join(self.names)}; got {key!r}")
        return super().__getitem__(self.names.index(key))
