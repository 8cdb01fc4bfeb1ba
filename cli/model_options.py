"""Turn the options of `coin`, `counts` and `mean` into a model and its data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..analytic import Coin, GammaPoisson, HalfCauchy, InputError, Model, NormalMean, UnknownSigma
from ..analytic.formatting import quote_value
from .dataset import Dataset, read_dataset
from .options import (
    CoinOptions,
    CountsOptions,
    MeanOptions,
    NoiseOptions,
    validate_mutually_exclusive,
)
from .prediction_points import PredictionPoints
from .readers.options import Column


@dataclass(frozen=True)
class FitRequest:
    """The call `model.fit(*data, **data_kwargs)`, and its context.

    Attributes
    ----------
    model : Model
    data : tuple
    data_kwargs : mapping
    dataset : Dataset, optional
        The file's rows, unless the data were given as totals.
    notes : tuple of str
        How the model was derived from the options.
    prediction_points : PredictionPoints
    fixes_scales : bool
        Whether to sample the twin with its prior scales fixed, because NUTS is slow on all of it.
    """

    model: Model
    # Each model's `fit` has its own signature.
    data: tuple[Any, ...] = ()
    data_kwargs: Mapping[str, Any] = field(default_factory=dict)
    dataset: Dataset | None = None
    notes: tuple[str, ...] = ()
    prediction_points: PredictionPoints = field(default_factory=PredictionPoints)
    fixes_scales: bool = False


def build_coin_request(options: CoinOptions) -> FitRequest:
    """Build the request of `coin`, from a file or from totals."""
    validate_mutually_exclusive(prior=options.prior, within=options.within)
    model = Coin.from_interval(*options.within) if options.within else Coin(*options.prior)
    has_totals = [options.heads is not None, options.trials is not None]
    if options.data.file and options.data.y and not any(has_totals):
        dataset = read_dataset(options.data, Column(options.data.y, "flip"))
        return FitRequest(model, (dataset.y,), dataset=dataset)
    if all(has_totals) and not (options.data.file or options.data.y or options.data.by):
        return FitRequest(model, data_kwargs={"heads": options.heads, "trials": options.trials})
    raise InputError("give either FILE and --y COL (which --by needs), or --heads and --trials")


def build_counts_request(options: CountsOptions) -> FitRequest:
    """Build the request of `counts`."""
    model = GammaPoisson(*options.prior)
    dataset = read_dataset(options.data, Column(str(options.data.y), "count"))
    return FitRequest(model, (dataset.y,), {"exposure": dataset.exposure}, dataset)


def build_mean_request(options: MeanOptions) -> FitRequest:
    """Build the request of `mean`."""
    dataset = read_dataset(options.data, Column(str(options.data.y), "number"))
    if options.prior and math.isfinite(options.prior[1]):
        sigma = choose_absolute_sigma("--prior", options.noise, dataset.y, dataset.weights)
    else:
        sigma = parse_sigma(options.noise)
    model = NormalMean(*options.prior, sigma=sigma)
    return FitRequest(model, (dataset.y,), {"weights": dataset.weights}, dataset)


def choose_absolute_sigma(
    option: str, options: NoiseOptions, y: np.ndarray, weights: np.ndarray | None
) -> float | HalfCauchy:
    """Return a `sigma=` under which the prior sd given to `option` is in the units of `y`.

    Raises
    ------
    InputError
        With --sigma-prior, under which every prior sd is a multiple of σ.
    """
    if options.sigma_prior:
        raise InputError(
            f"{option} is in the units of y, but --sigma-prior makes prior sds multiples of sigma: "
            "leave out one of them"
        )
    return HalfCauchy(estimate_scale(y, weights)) if options.sigma is None else options.sigma


def estimate_scale(y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the sd of √weight × y about its mean, to two digits; |y| or 1 if y is constant."""
    factors = 1 if weights is None else weights
    sd = math.sqrt(np.mean(factors * (y - np.average(y, weights=weights)) ** 2))
    return float(f"{sd or abs(y[0]) or 1:.2g}")


def parse_sigma(options: NoiseOptions) -> float | UnknownSigma:
    """Return the `sigma=` argument of a model.

    Raises
    ------
    InputError
        If --sigma-prior has none of its forms.
    """
    if options.sigma is not None:
        return options.sigma
    match [word.lower() for word in options.sigma_prior or ["jeffreys"]]:
        case ["jeffreys" | "1/sigma"]:
            return UnknownSigma()
        case ["flat"]:
            return UnknownSigma.flat()
        case words:
            try:
                dof, scale = map(float, words)
            except ValueError:
                text = quote_value(" ".join(words))
                raise InputError(
                    f"--sigma-prior must be jeffreys, flat, or DOF SCALE, got {text}"
                ) from None
            return UnknownSigma(dof, scale)
