"""`report`: from a model and its data to a page."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..analytic import InputError, Model, Posterior
from ..analytic.inputs.containers import is_instance
from ..analytic.inputs.observations import Rows
from ..analytic.inputs.scalars import validate_probability
from ..analytic.inputs.types import DataArgument, PredictorsLike
from ..analytic.model import require_data_names
from ..validation import DensityVerdict, Verdict, check
from ..validation.draws.groups import DrawsLike
from ..validation.fit_result import FitResult, build_fit_result
from ..validation.goodness_of_fit.lack_of_fit_tests import GoodnessOfFit
from .fit_page import render_fit_result
from .page import Page

if TYPE_CHECKING:
    import pymc as pm


def report(
    model: Model | pm.Model,
    *data: DataArgument,
    draws: DrawsLike | None = None,
    names: Mapping[str, str] | None = None,
    exact: Posterior | None = None,
    verdict: Verdict | None = None,
    density: DensityVerdict | None = None,
    predict: PredictorsLike | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    title: str | None = None,
    command: str | None = None,
    seed: int | None = None,
    prob: float = 0.95,
    notes: Sequence[str] = (),
    **data_kwargs: DataArgument,
) -> Page:
    """Fit a model, check any draws against its exact posterior, and render one HTML page.

    Parameters
    ----------
    model : Model or pymc.Model
        A PyMC model holds its own data, and is passed to `solve`.
    *data, **data_kwargs
        The data, as given to `model.fit`.
    draws : optional
        Anything that `check` takes. Without draws, the page shows the exact fit alone.
    names : mapping of str to str, optional
        As for `check`.
    exact : Posterior, optional
        The posterior, if it is at hand. It is verified against the data.
    verdict : Verdict, optional
        The result of `check`, to use options such as `log_weights` or `tolerance`.
    density : DensityVerdict, optional
        The result of `check_density`.
    predict : array_like, optional
        The x to forecast at. A new observation has the median weight.
    x_label, y_label : str, optional
        By default, the columns' names.
    title : str, optional
    command : str, optional
        The code or command that made the page, recorded at its end.
    seed : int, optional
        Recorded at the end. By default, the seed that `sample` stored in `draws`.
    prob : float, default 0.95
        The probability that each interval holds.
    notes : sequence of str
        Sentences for the first screen.

    Returns
    -------
    Page

    Raises
    ------
    InputError
        If the data are invalid, or `exact` or `verdict` belongs to another model or other data.
    """
    prob = validate_probability("prob", prob)
    if isinstance(model, Model):
        require_data_names(data_kwargs, model, report)
        exact = _fit_or_verify(model, data, data_kwargs, exact)
        result = build_fit_result(
            exact, data, data_kwargs, predict=predict, prob=prob, x_label=x_label, y_label=y_label
        )
    elif is_instance(model, "pymc", "Model"):
        if data or data_kwargs or predict is not None:
            raise InputError("a PyMC model holds its own data: give report no data and no predict")
        exact = _solve_or_verify(model, exact or getattr(verdict, "exact", None))
        no_rows = Rows(np.empty(0))
        result = FitResult(
            exact, no_rows, GoodnessOfFit(no_rows), y_label=y_label or "y", prob=prob
        )
        command = command or f"report(pm_model{', draws=draws' * (draws is not None)})"
    else:
        raise InputError(
            f"model must be a model, such as Coin() or a pm.Model, got {type(model).__name__}"
        )
    if verdict is not None:
        if not isinstance(verdict, Verdict) or not _is_same_posterior(verdict.exact, exact):
            raise InputError("verdict must come from check, against the posterior of these data")
    elif draws is not None:
        verdict = check(draws, exact, names=names)
    notes = (*([notes] if isinstance(notes, str) else notes), *result.notes)
    result = replace(result, notes=notes, density=density, draws=draws, verdict=verdict)
    return render_fit_result(result, title=title, command=command, seed=seed)


def _solve_or_verify(pm_model: pm.Model, exact: Posterior | None) -> Posterior:
    if exact is None:
        from ..models import solve  # imports PyMC, which other pages do without

        return solve(pm_model)
    if getattr(exact, "pm_model", None) is not pm_model:
        raise InputError("exact, and the posterior of verdict, must come from solve of this model")
    return exact


def _fit_or_verify(
    model: Model,
    data: Sequence[DataArgument],
    data_kwargs: Mapping[str, DataArgument],
    exact: Posterior | None,
) -> Posterior:
    """Return the posterior of the data. Only a fit can show that a given `exact` is that."""
    if exact is not None and getattr(exact, "model", None) != model:
        found = f"one of {exact.model!r}" if isinstance(exact, Posterior) else type(exact).__name__
        raise InputError(f"exact must be a posterior of {model!r}, got {found}")
    fitted = model.fit(*data, **data_kwargs)
    if exact is not None and not _is_same_posterior(fitted, exact):
        raise InputError("exact must be the posterior of these data, but is that of other data")
    return fitted if exact is None else exact


def _is_same_posterior(first: object, second: Posterior) -> bool:
    """Whether the intervals are equal within rounding and integration error."""
    if first is second:
        return True
    if not isinstance(first, Posterior) or (first.n, first.parameters) != (
        second.n,
        second.parameters,
    ):
        return False
    bounds, other_bounds = (
        np.array([(estimate.lower, estimate.upper) for estimate in posterior.estimates()])
        for posterior in (first, second)
    )
    tolerance = 1e-3 + 2 * (first.integration_error + second.integration_error)
    return np.allclose(bounds, other_bounds, rtol=1e-14, atol=tolerance * np.diff(bounds))
