"""The sentences of the first screen: what was fitted, and what was found."""

from ...analytic import Posterior
from ...analytic.formatting import format_count
from ...analytic.protocols import SupportsDescription, is_log_model
from ..formatting import format_estimate, format_list, format_percent
from ..plots.distributions import MAX_EXACT_ERROR
from ..plots.regression import find_curve_predictor
from .context import ReportContext
from .regression_summary import describe_regression_results

_MAX_DESCRIBED_COUNT = 4
_MAX_MODEL_TEXT_LENGTH = 240


def get_default_title(context: ReportContext) -> str:
    """Return the title of a page for which none was given."""
    y_label = context.result.y_label
    if context.regression:
        return f"{y_label} against {context.x_label}"
    source = "" if y_label == "y" else f", from {y_label}"
    return f"The posterior of {format_list(list(context.exact.variables))}{source}"


def describe_model(context: ReportContext) -> list[str]:
    """Return the sentences on what was fitted."""
    exact, y_label = context.exact, context.result.y_label
    exactly = "exactly " * (exact.integration_error <= MAX_EXACT_ERROR)
    if context.regression:
        predictor = find_curve_predictor(context.predictors)
        extent = f", {predictor.format_range()}" if predictor and len(context.rows) else ""
        parts = ["an intercept"] * ("intercept" in context.estimates)
        parts += map(context.describe_term, context.terms)
        sentences = [
            f"A regression of {'log ' * is_log_model(exact)}{y_label} on {context.x_label}, fitted "
            f"{exactly}to {context.describe_row_count('row')}{extent}.",
            f"It has {format_list(parts, 8)}.",
        ]
    else:
        if isinstance(exact, SupportsDescription):
            estimand = exact.describe_estimand(y_label)
        else:
            estimand = f"posterior of {format_list(list(exact.variables))}"
        sentences = [
            f"The {estimand}, computed {exactly}from {context.describe_row_count('observation')}."
        ]
        if hasattr(exact, "pm_model"):  # whose description is of the method
            return [*sentences, *_describe_integration(exact)]
        if len(model_text := "; ".join(exact.model.describe())) <= _MAX_MODEL_TEXT_LENGTH:
            sentences.append(f"The model is {model_text}.")
    sentences += _describe_integration(exact)
    return sentences if exact.n else [*sentences, "With no data, the posterior is the prior."]


def _describe_integration(exact: Posterior) -> list[str]:
    if not (count := len(exact.hyperparameters)):
        return []
    return [
        f"Of {format_count(len(exact.parameters), 'parameter')}, {count} "
        f"{'was' if count == 1 else 'were'} integrated numerically, with an estimated error of "
        f"{exact.integration_error:.1g} posterior sds."
    ]


def describe_results(context: ReportContext) -> list[str]:
    """Return the sentences on what was found."""
    exact, result = context.exact, context.result
    has_noise = result.goodness_of_fit.residuals is not None and "sigma" in context.estimates
    if context.regression:
        sentences = describe_regression_results(context, context.regression)
    else:
        names = [name for name in list_main_parameters(context) if name != "sigma" or not has_noise]
        sentences = [f"{name} is {context.format_parameter(name)}." for name in names]
    if has_noise and not context.has_stochastic_term:
        unit = " in log units" * is_log_model(exact) + " at weight 1" * (
            context.rows.weights is not None
        )
        sentences.append(f"The noise has an sd of {context.format_parameter('sigma')}{unit}.")
    if isinstance(exact, SupportsDescription) and exact.n and context.rows.weights is None:
        sentences.append(exact.describe_next_observation(result.prob))
    if (forecast := result.forecast) and len(forecast.x):
        last = forecast.prediction.median[-1], forecast.lower[-1], forecast.upper[-1]
        point = context.format_points(forecast.x[-1:])[0]
        sentences.append(f"The forecast at {point} is {format_estimate(*last)}.")
    if not sentences:
        return ["The figure shows the curve that the prior expects, and its uncertainty."]
    return [*sentences, f"Intervals hold {format_percent(result.prob)} of the probability."]


def list_main_parameters(context: ReportContext) -> list[str]:
    """List up to four parameters to summarize a posterior by, from its smallest variables."""
    variables = sorted(context.exact.variables.values(), key=lambda variable: variable.size)
    small = [variable for variable in variables if variable.size <= _MAX_DESCRIBED_COUNT]
    names = [name for variable in small or variables[:1] for name in variable.parameters]
    return names[:_MAX_DESCRIBED_COUNT]
