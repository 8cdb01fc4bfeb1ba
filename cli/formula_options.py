"""Build the request of `regress --formula`, or of a saved model that has its own columns."""

import pandas as pd

from ..analytic import Regression
from .dataset import Dataset, read_dataset
from .model_options import FitRequest, parse_sigma
from .options import RegressOptions, validate_mutually_exclusive
from .prediction_points import build_prediction_points
from .readers.options import Column


def build_formula_request(options: RegressOptions) -> FitRequest:
    """Read the columns that `options.formula` names, and build its model.

    Raises
    ------
    InputError
        If the formula is invalid, a column cannot be read, or another option sets the model.
    """
    from ..analytic.bases.formula import list_formula_columns

    assert options.formula is not None
    validate_mutually_exclusive(
        formula=options.formula,
        x=options.data.x,
        y=options.data.y,
        model=options.model,
        fourier=options.fourier,
        period=options.period,
        poly=options.poly,
        linear=options.linear,
        decay=options.decay,
    )
    columns = list_formula_columns(options.formula)
    predictors = [
        Column(name, "category" if name in columns.categorical else "inferred")
        for name in columns.predictors
    ]
    response = Column(columns.response, "positive" if columns.log_y or options.log_y else "number")
    dataset = read_dataset(options.data, response, predictors, is_table=True)
    model = Regression.from_formula(
        options.formula + " - 1" * options.no_intercept,
        pd.DataFrame(dataset.x),
        sigma=parse_sigma(options.noise) if options.noise.is_set else None,
        weights=dataset.weights,
        tau0=options.tau0,
        log_y=options.log_y,
    )
    return _build_request(model, dataset, options)


def build_saved_formula_request(model: Regression, options: RegressOptions) -> FitRequest:
    """Read the columns that `model` names, which has a `response`."""
    assert model.response is not None
    validate_mutually_exclusive(model=options.model, x=options.data.x, y=options.data.y)
    selection = model.basis.selection
    predictors = {str(key): Column(str(key), "number_or_date") for key in selection.numeric or ()}
    for category in selection.categories:
        predictors |= {str(key): Column(str(key), "category") for key in category.keys}
    response = Column(model.response, "positive" if model.log_y else "number")
    dataset = read_dataset(options.data, response, list(predictors.values()), is_table=True)
    return _build_request(model, dataset, options)


def _build_request(model: Regression, dataset: Dataset, options: RegressOptions) -> FitRequest:
    return FitRequest(
        model,
        (dataset.x, dataset.y),
        {"weights": dataset.weights},
        dataset,
        prediction_points=build_prediction_points(options, dataset),
    )
