"""The base class of models."""

import inspect
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Callable, Iterable, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .formatting import quote_value, quote_values
from .frozen_config import FrozenConfig
from .inputs.scalars import MAX_SCALE, MIN_SCALE, Seed, create_rng, validate_positive
from .inputs.types import PredictorsLike
from .posterior import Posterior

type Truth = dict[str, ArrayLike]


class Simulation(NamedTuple):
    """Simulated data and the parameters that generated them.

    Attributes
    ----------
    data : tuple
        The arguments of `fit`: call `model.fit(*data)`.
    truth : dict
        The value of each variable, by name.
    """

    data: tuple[np.ndarray, ...]
    truth: Truth

    @property
    def y(self) -> np.ndarray:
        """The simulated observations, of shape (N,)."""
        return self.data[-1]


class Model(FrozenConfig, ABC):
    """A prior and a likelihood, as an immutable value.

    A new model is a frozen dataclass that implements `check_data`, `fit`, `describe` and
    `_observe`. Each model declares its own data arguments.
    """

    @abstractmethod
    def check_data(self, *data: Any, **kwargs: Any) -> Sized:
        """Validate the arguments of `fit`, and return them as `Rows` or as totals."""

    @abstractmethod
    def fit(self, *data: Any, **kwargs: Any) -> Posterior:
        """Compute the exact posterior, or raise `InputError` for invalid data."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Return the likelihood and each prior, one line each."""

    @abstractmethod
    def _observe(self, at: Any, rng: np.random.Generator, **truth: Any) -> tuple[np.ndarray, ...]:
        """Draw data from the likelihood at `truth`, and return them as the arguments of `fit`."""

    def _prior(self, at: PredictorsLike) -> Posterior:
        """Return the prior, as the posterior of no rows, or raise `InputError` if improper."""
        return self.fit([])

    def _list_truth_names(self, at: PredictorsLike) -> tuple[str, ...] | None:
        """Return the names that `simulate` accepts, or None if they are unknown.

        A model whose prior can be improper overrides this.
        """
        try:
            return tuple(self._prior(at).variables)
        except InputError:
            return None

    def _complete_truth(self, prior: Posterior, rng: np.random.Generator, given: Truth) -> Truth:
        """Add a draw from `prior` for each variable that is not `given`.

        A model overrides this if a given variable other than `sigma` is a scale of a drawn one.
        """
        with np.errstate(all="ignore"):
            drawn = {name: draws[0, 0] for name, draws in prior.draw(1, rng).items()}
        missing = [name for name in drawn if name not in given]
        # A conjugate Gaussian prior has one other variable, whose sds are multiples of sigma.
        location = None if prior.hyperparameters else getattr(prior, "location", None)
        if missing and location is not None and "sigma" in given.keys() & drawn:
            ratio = validate_positive("sigma", given["sigma"]) / drawn["sigma"]
            center = np.reshape(location, np.shape(drawn[missing[0]]))
            drawn[missing[0]] = center + ratio * (drawn[missing[0]] - center)
        if missing and (scales := (given.keys() & prior.hyperparameters) - {"sigma"}):
            raise InputError(
                f"simulate cannot draw {quote_values(missing)} at a given "
                f"{quote_value(min(scales))}: fix that scale in the model, or give every variable"
            )
        return drawn | given

    def simulate(self, at: PredictorsLike, seed: Seed = None, **truth: ArrayLike) -> Simulation:
        """Simulate data from the model.

        Parameters
        ----------
        at : int or array_like
            The number of observations; for a regression, the x at which to observe.
        seed : int or numpy.random.Generator, optional
        **truth : float or array_like
            True values by name, such as `q=0.3` or `beta=[1, 2]`. The other variables are drawn
            from the prior.

        Returns
        -------
        Simulation

        Raises
        ------
        InputError
            If a name is not a variable of the model, a value is out of range, or a variable must
            be drawn from an improper prior.
        """
        rng = create_rng(seed)
        names = self._list_truth_names(at) if truth else None
        if names is not None:
            if unknown := [name for name in truth if name not in names]:
                raise InputError(
                    f"simulate has no variable {quote_value(unknown[0])}: the model has "
                    f"{quote_values(names)}"
                )
            if truth.keys() == set(names):
                return Simulation(self._observe(at, rng, **truth), truth)
        try:
            prior = self._prior(at)
        except InputError as error:
            return self._simulate_without_prior(at, rng, truth, error)
        complete_truth = self._complete_truth(prior, rng, truth)
        try:
            return Simulation(self._observe(at, rng, **complete_truth), complete_truth)
        except InputError:
            drawn = [np.ravel(value) for name, value in complete_truth.items() if name not in truth]
            magnitudes = np.abs(np.hstack([1, *drawn]))
            if magnitudes.min() >= MIN_SCALE and magnitudes.max() <= MAX_SCALE:
                raise
            raise InputError(
                f"the prior of {self!r} is so vague that its draws leave the range that float64 "
                f"can work with, {MIN_SCALE} to {MAX_SCALE}: use a tighter prior"
            ) from None

    def _simulate_without_prior(
        self, at: PredictorsLike, rng: np.random.Generator, truth: Truth, cause: InputError
    ) -> Simulation:
        """Simulate if `truth` suffices, as it does when all that it omits is a known sigma."""
        if truth:
            try:
                return Simulation(self._observe(at, rng, **truth), truth)
            except InputError as error:
                cause = error
        raise InputError(f"simulate needs a proper prior, or the true parameters by name ({cause})")

    def __str__(self) -> str:
        return "\n#   ".join([repr(self), *self.describe()])


def require_data_names(names: Iterable[str], model: Model, caller: Callable[..., object]) -> None:
    """Check the keyword `names` that `caller` would forward to `model.fit`.

    Raises
    ------
    InputError
        If `fit` has no such parameter. The message names `caller` and lists its options.
    """
    data_parameters, caller_parameters = (
        inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
        for function in (model.fit, caller)
    )
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in data_parameters.values()):
        return
    if unknown := [name for name in names if name not in data_parameters]:
        options = [name for name, p in caller_parameters.items() if p.kind is p.KEYWORD_ONLY]
        raise InputError(
            f"{caller.__name__} has no argument {quote_value(unknown[0])}: it takes the data "
            f"({', '.join(data_parameters)}) and {', '.join(options)}"
        )
