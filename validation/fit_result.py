"""One record of a run, which the text, the JSON, the files and the page all read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..analytic import InputError, Model, Posterior
from ..analytic.formatting import escape_control_characters
from ..analytic.inputs.containers import is_instance
from ..analytic.inputs.observations import Rows
from ..analytic.inputs.scalars import validate_probability
from ..analytic.inputs.types import DataArgument, PredictorsLike
from ..analytic.posterior import Estimate
from ..analytic.protocols import SupportsPrediction
from .check_result import Status
from .density.verdict import DensityVerdict
from .draws.verdict import Verdict
from .forecast import Forecast, compute_forecast, describe_extrapolation
from .goodness_of_fit.lack_of_fit_tests import GoodnessOfFit, assess_fit
from .goodness_of_fit.subsampling import check_observations, compute_median_weight

_STATUSES_WORST_FIRST: tuple[Status, ...] = ("fail", "inconclusive", "pass")


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fit and everything that was computed from it. Create one with `build_fit_result`.

    Add the checks afterwards, with `dataclasses.replace(result, density=…, draws=…, verdict=…)`.

    Attributes
    ----------
    exact : Posterior
    rows : Rows
        Every observation. It is empty if the model does not provide them as `Rows`.
    goodness_of_fit : GoodnessOfFit
        The subsample that figures show, its residuals, and the warnings.
    x_label : str or None
        The label of a single predictor, if it was given.
    y_label : str
    prob : float
        The probability that each interval holds.
    new_weight : float
        The weight of a new observation: the median over all rows of positive weight.
    forecast : Forecast or None
    notes : tuple of str
        Facts on the data and the model, for the first screen.
    density : DensityVerdict or None
    draws : anything that `check` takes, or None
    verdict : Verdict or None
    """

    exact: Posterior
    rows: Rows
    goodness_of_fit: GoodnessOfFit
    x_label: str | None = None
    y_label: str = "y"
    prob: float = 0.95
    new_weight: float = 1.0
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()
    density: DensityVerdict | None = None
    draws: object = None
    verdict: Verdict | None = None

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return self.exact.model

    @property
    def warnings(self) -> tuple[str, ...]:
        """The signs that the model does not fit the data."""
        return self.goodness_of_fit.warnings

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Each parameter's moments and interval."""
        return self.exact.estimates(self.prob)

    @property
    def checks(self) -> tuple[DensityVerdict | Verdict, ...]:
        """The checks that ran, in order."""
        return tuple(result for result in (self.density, self.verdict) if result is not None)

    @property
    def status(self) -> Status | None:
        """The worst status of `checks`, or None if none ran."""
        return find_worst_status(result.status for result in self.checks)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why `status` is not a pass."""
        return tuple(reason for result in self.checks for reason in result.reasons)

    def predict(self, x: PredictorsLike) -> Forecast | None:
        """Predict at further `x`, as `forecast` was; None if the posterior cannot predict."""
        if not isinstance(self.exact, SupportsPrediction):
            return None
        return compute_forecast(self.exact, self.rows, x, self.new_weight, self.prob)


def build_fit_result(
    exact: Posterior,
    data: Sequence[DataArgument],
    data_kwargs: Mapping[str, DataArgument] | None = None,
    *,
    predict: PredictorsLike | None = None,
    prob: float = 0.95,
    x_label: str | None = None,
    y_label: str | None = None,
    notes: Sequence[str] = (),
) -> FitResult:
    """Compute a fit's forecast and its goodness-of-fit warnings.

    Parameters
    ----------
    exact : Posterior
        The result of `model.fit(*data, **data_kwargs)`. That is not verified.
    data : sequence
    data_kwargs : mapping, optional
    predict : array_like, optional
        The x to forecast at.
    prob : float, default 0.95
        The probability that each interval holds.
    x_label, y_label : str, optional
        By default, the columns' names.
    notes : sequence of str

    Returns
    -------
    FitResult
        Without `density`, `draws` and `verdict`.

    Raises
    ------
    InputError
        If `prob` is not a probability, or `predict` does not suit the model.
    """
    prob, data_kwargs = validate_probability("prob", prob), data_kwargs or {}
    rows = check_observations(exact, data, data_kwargs)
    weight = compute_median_weight(rows)
    notes = [notes] if isinstance(notes, str) else list(notes)
    forecast = None
    if predict is not None:
        if rows.x is None:
            raise InputError(f"predict needs a Regression, got {exact.model!r}")
        forecast = compute_forecast(exact, rows, predict, weight, prob)
        notes += describe_extrapolation(rows, forecast.x)
    y = (*data[rows.x is not None :], data_kwargs.get("y"))[0]  # y follows x, if there is an x
    x_label = x_label and escape_control_characters(x_label)
    y_label = escape_control_characters(y_label or _find_y_name(exact, y))
    goodness_of_fit = assess_fit(exact, rows, x_label)
    return FitResult(
        exact, rows, goodness_of_fit, x_label, y_label, prob, weight, forecast, tuple(notes)
    )


def find_worst_status(statuses: Iterable[Status | None]) -> Status | None:
    """Return the worst of `statuses`, or None if no check ran."""
    found = set(statuses)
    return next((status for status in _STATUSES_WORST_FIRST if status in found), None)


def _find_y_name(exact: Posterior, y: object) -> str:
    """Return the name of `y`, which may be a column, a column's name, or left to the model."""
    name = y if isinstance(y, str) else get_column_name(y)
    return name or getattr(exact.model, "response", None) or "y"


def get_column_name(values: object) -> str | None:
    """Return the name of a pandas, Polars or xarray column, if it has one."""
    if is_instance(values, "dask.array", "Array"):  # whose name is a key of its task graph
        return None
    name = getattr(values, "name", None)
    return name if isinstance(name, str) else None
