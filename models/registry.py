"""The registry of twins, keyed by model class, and the functions that build them."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..analytic import Coin, GammaPoisson, InputError, Model, NormalMean, Posterior, Regression
from ..analytic.formatting import quote_value
from ..analytic.inputs.types import DataArgument
from ..analytic.model import require_data_names
from .twins import Twin

if TYPE_CHECKING:
    import pymc as pm

type AnyTwin = Twin[Any, Any, Any]

# A string names the module that defines `TWIN`. It imports PyMC, so it is loaded on first use.
_twins: dict[type, AnyTwin | str] = {
    Coin: ".coin",
    GammaPoisson: ".gamma_poisson",
    NormalMean: ".normal_mean",
    Regression: ".regression",
}


def register_twin(model_class: type[Model], twin: AnyTwin) -> None:
    """Register the PyMC twin of a model class and its subclasses, replacing any earlier one.

    Parameters
    ----------
    model_class : type
        A subclass of `Model`.
    twin : Twin

    Raises
    ------
    InputError
        If `model_class` is not a subclass of `Model`, or `twin` is not a `Twin`.
    """
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise InputError(f"model_class must be a subclass of Model, got {quote_value(model_class)}")
    if not isinstance(twin, Twin):
        raise InputError(f"twin must be a Twin, such as Twin(build), got {type(twin).__name__}")
    _twins[model_class] = twin


def get_twin(model: Model) -> AnyTwin:
    """Get the twin of a model's class, or of its nearest base class that has one.

    Parameters
    ----------
    model : Model

    Returns
    -------
    Twin

    Raises
    ------
    InputError
        If no twin is registered.
    """
    name = type(model).__name__
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model, such as Coin(), got {name}")
    for model_class in type(model).__mro__:
        if twin := _twins.get(model_class):
            return import_module(twin, __package__).TWIN if isinstance(twin, str) else twin
    raise InputError(f"{name} has no PyMC twin: call register_twin({name}, Twin(build))")


def fit_unless_given(
    model: Model,
    data: Sequence[DataArgument],
    kwargs: Mapping[str, DataArgument],
    exact: Posterior | None,
) -> Posterior:
    """Return `exact` if it was integrated numerically, and otherwise fit `model`.

    A closed form is always refitted: its compact form takes the likelihood from it.
    """
    if exact is not None and not (isinstance(exact, Posterior) and exact.model == model):
        raise InputError("exact must be the result of model.fit on the same data")
    return exact if exact is not None and exact.hyperparameters else model.fit(*data, **kwargs)


def build(model: Model, *data: DataArgument, **kwargs: DataArgument) -> pm.Model:
    """Build the textbook form of a model's twin: priors, then a likelihood over the rows.

    Parameters
    ----------
    model : Model
    *data, **kwargs
        The arguments of `model.fit`.

    Returns
    -------
    pymc.Model
        A new float64 model, independent of any open one. Its variables are `exact.variables`.

    Raises
    ------
    InputError
        If `model.fit` rejects the data, the model has no twin, or the twin is too large.
    """
    from .pymc_adapter import isolate_pymc

    twin = get_twin(model)
    require_data_names(kwargs, model, build)
    model.fit(*data, **kwargs)
    with isolate_pymc():
        return twin.build(model, model.check_data(*data, **kwargs))


def build_compact(model: Model, *data: DataArgument, **kwargs: DataArgument) -> pm.Model:
    """Build the compact form of a model's twin, or the textbook form if it has no other.

    Parameters
    ----------
    model : Model
    *data, **kwargs
        The arguments of `model.fit`.

    Returns
    -------
    pymc.Model
        Its free variable is `z`, and `exact.variables` are Deterministics.

    Raises
    ------
    InputError
        As for `build`.
    """
    from .pymc_adapter import isolate_pymc

    twin = get_twin(model)
    require_data_names(kwargs, model, build_compact)
    if twin.build_compact is None:
        return build(model, *data, **kwargs)
    exact = model.fit(*data, **kwargs)
    with isolate_pymc():
        return twin.build_compact(exact, lambda: model.check_data(*data, **kwargs)).build()
