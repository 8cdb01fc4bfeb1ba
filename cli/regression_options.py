"""Turn the options of `regress` into a model, its data and its prediction points."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import cast

import numpy as np

from ..analytic import (
    Basis,
    Fourier,
    InputError,
    Linear,
    LogNormal,
    Polynomial,
    Regression,
    choose_model,
    load_model,
)
from ..analytic.bases.smooth_curve import SmoothCurve
from ..analytic.inputs.dates import to_dates, to_days_since_1970
from ..analytic.numerics.solver import is_wide
from ..analytic.regression import require_regression
from ..reports.formatting import format_duration
from .dataset import Dataset, read_series
from .formula_options import build_formula_request, build_saved_formula_request
from .model_options import FitRequest, choose_absolute_sigma, estimate_scale, parse_sigma
from .options import RegressOptions, is_option_set, validate_mutually_exclusive
from .prediction_points import build_prediction_points, validate_unit
from .readers.records import TableColumn
from .terminal import show_spinner

# A period this much longer than the span of x lets the two ends of a curve differ.
_PERIOD_TO_SPAN_RATIO = 1.25
_LOG_TAU0_SD = 2  # of the prior on an unknown tau0: a factor of 50 either way holds 95%


def build_regress_request(options: RegressOptions) -> FitRequest:
    """Build the request of `regress`.

    Raises
    ------
    InputError
        If the options contradict each other or the data.
    """
    if options.formula is not None:
        return build_formula_request(options)
    _validate_options(options)
    saved_model = require_regression(load_model(options.model)) if options.model else None
    if saved_model and saved_model.response is not None:
        return build_saved_formula_request(saved_model, options)
    is_log_y = saved_model.log_y if saved_model else options.log_y
    dataset = read_series(options.data, is_y_positive=is_log_y)
    points = build_prediction_points(options, dataset)
    is_period_implied = bool(options.fourier) and not options.period
    if saved_model and len(dataset.predictors) == 1:
        periods = (basis.period for basis in saved_model.basis.terms if type(basis) is Fourier)
        implied = _compute_implied_period(dataset.predictors[0])
        # A round period, such as 100, may as well have been typed.
        is_period_implied = implied in periods and implied != float(f"{implied:.3g}")
    if is_period_implied and points.columns:
        _validate_no_wraparound(points.columns[0], dataset.predictors[0])
    with show_spinner("Choosing the model"):
        model, notes = (saved_model, []) if saved_model else _build_model(options, dataset)
    if not is_period_implied:  # An implied period is not a cycle.
        notes += _describe_periods(model, dataset)
    is_chosen = not (options.names_basis or saved_model)
    is_stochastic = any(basis.term_kind == "stochastic" for basis in model.basis.terms)
    return FitRequest(
        model,
        (dataset.x, dataset.y),
        {"weights": dataset.weights},
        dataset,
        (*notes, *_describe_trend_scaling(model, dataset)),
        points,
        fixes_scales=is_chosen or is_stochastic or _is_wide(model, dataset),
    )


def _validate_options(options: RegressOptions) -> None:
    basis_options = {"fourier": options.fourier, "period": options.period, "poly": options.poly}
    validate_mutually_exclusive(
        model=options.model,
        **basis_options,
        linear=options.linear,
        no_intercept=options.no_intercept,
        log_y=options.log_y,
        tau0=options.tau0,
        decay=options.decay,
        sigma=options.noise.sigma,
        sigma_prior=options.noise.sigma_prior,
    )
    validate_mutually_exclusive(poly=options.poly, linear=options.linear)
    if (x_count := len(options.data.x)) > 1:
        for name, value in (basis_options | {"ahead": options.ahead}).items():
            if is_option_set(value):
                fix = "use --predict X1,X2" if name == "ahead" else "leave it out for a linear fit"
                raise InputError(f"--{name} needs one --x, got {x_count}: {fix}")
    if options.tau0 is not None and not (options.fourier or options.is_linear):
        raise InputError("--tau0 is the prior sd for --fourier or --linear: give one of them")
    if options.decay is not None and not options.fourier:
        raise InputError("--decay needs --fourier")
    if options.no_intercept and not options.names_basis:
        raise InputError("--no-intercept needs --linear, --poly or --fourier")
    if options.period and not options.fourier and options.names_basis:
        raise InputError("--period needs --fourier K, the number of its harmonics")
    if options.fourier and len(options.fourier) not in (1, len(options.period)):
        raise InputError("give one --fourier for all the periods, or one for each --period")
    if options.fourier:
        is_fully_specified = bool(options.period)
    else:
        is_fully_specified = options.names_basis or bool(options.model)
    if options.sampling.draws and not is_fully_specified:
        raise InputError(
            "--draws needs a model that leaves nothing for the data to choose: give --model, "
            "--formula, --linear, --poly, or --fourier with --period"
        )


def _validate_no_wraparound(points: TableColumn, x: TableColumn) -> None:
    if ((points.values < x.values.min()) | (points.values > x.values.max())).any():
        raise InputError(
            "--fourier with no --period cannot predict outside the range of x, where its curve "
            "wraps around: give the true --period, or leave out --fourier to forecast a trend"
        )


def _build_model(options: RegressOptions, dataset: Dataset) -> tuple[Regression, list[str]]:
    """Return the model, and notes on what the data determined."""
    sigma, data = parse_sigma(options.noise), (dataset.x, dataset.y, dataset.weights)
    periods = [dataset.parse_length("--period", text) for text in options.period]
    for text in options.period:
        validate_unit("--period", text, dataset)
    if not options.names_basis:
        note = "The data chose the model, and the result is conditional on that choice."
        return choose_model(*data, sigma=sigma, period=periods, log_y=options.log_y or None), [note]

    notes, tau0 = [], math.inf if options.tau0 is None else options.tau0
    y = np.log(dataset.y) if options.log_y else dataset.y
    if math.isfinite(tau0):
        sigma = choose_absolute_sigma("--tau0", options.noise, y, dataset.weights)
    trend: list[Basis] = [Linear(tau0)] if options.is_linear else []
    if options.poly is not None:
        first, last = _get_range(dataset.predictors[0])
        # Without an intercept, centring x would move the point where the curve is 0.
        origin = 0 if options.no_intercept else (first + last) / 2
        scale = max(last - origin, origin - first) or 1
        trend = [Polynomial(options.poly, origin=origin, scale=scale)]
    if options.fourier and not periods:
        periods = [_compute_implied_period(dataset.predictors[0])]
        notes.append(f"With no --period, the period is {_PERIOD_TO_SPAN_RATIO} × the span of x.")
    if options.fourier and options.tau0 is None:
        # Under an unknown σ, tau0 is a multiple of σ, which itself multiplies the error bars.
        error_bar = 1 if dataset.weights is None else np.median(dataset.weights) ** -0.5
        median = error_bar if options.noise.sigma is None else estimate_scale(y)
        tau0 = LogNormal(round(math.log(median), 2), _LOG_TAU0_SD)
    basis = reduce(add, [*trend, *_build_cycles(options, periods, tau0)])
    intercept = not options.no_intercept
    return Regression(basis, sigma=sigma, intercept=intercept, log_y=options.log_y), notes


def _is_wide(model: Regression, dataset: Dataset) -> bool:
    """Test for far more harmonics than rows, where NUTS with unknown scales takes long."""
    orders = (basis.order for basis in model.basis.terms if isinstance(basis, Fourier))
    return is_wide(len(dataset.y), 2 * sum(orders))


def _build_cycles(
    options: RegressOptions, periods: Sequence[float], tau0: float | LogNormal
) -> list[Basis]:
    orders = options.fourier * (len(periods) // len(options.fourier)) if options.fourier else ()
    decay = 1 if options.decay is None else options.decay
    return [Fourier(k, period, tau0, decay) for k, period in zip(orders, periods, strict=True)]


def _describe_trend_scaling(model: Regression, dataset: Dataset) -> Iterator[str]:
    """State the scaling, or the coefficient named x would look like a slope in the file's units."""
    for basis in model.basis.terms:
        if isinstance(basis, Polynomial) and basis.degree and (basis.origin, basis.scale) != (0, 1):
            days = cast(float, basis.origin)  # The constructor converts a date.
            sign, origin = "+" if days < 0 else "−", f"{abs(days):.12g}"
            scale = f"{basis.scale:.12g}"
            if dataset.predictors[0].is_date:
                instant = np.datetime_as_string(to_dates(np.array([days]))[0], "auto")
                sign, origin, scale = "−", instant, f"{scale} days"
            yield f"The trend's x is ({dataset.x_label} {sign} {origin}) / {scale}."


def _describe_periods(model: Regression, dataset: Dataset) -> Iterator[str]:
    cycles = [basis for basis in model.basis.terms if not isinstance(basis, SmoothCurve)]
    periods = {series.period for basis in cycles if (series := basis.harmonic_series)}
    if periods and dataset.predictors[0].is_in_days:
        yield f"Cycles in the model: {' and '.join(map(format_duration, sorted(periods)))}."


def _compute_implied_period(x: TableColumn) -> float:
    first, last = _get_range(x)
    return _PERIOD_TO_SPAN_RATIO * (last - first) or 1


def _get_range(x: TableColumn) -> list[float]:
    bounds = np.array([x.values.min(), x.values.max()])
    return (to_days_since_1970(bounds) if x.is_date else bounds).tolist()
