"""The twin of the Normal mean."""

from collections.abc import Callable

import numpy as np
import pymc as pm

from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows
from ..analytic.normal_mean import NormalMean, NormalMeanMixturePosterior, NormalMeanPosterior
from .gaussian_compact import build_compact_gaussian
from .gaussian_priors import add_coefficient_prior, add_noise_prior
from .hierarchical.forms import HierarchicalForms
from .reparameterization import whiten_variables
from .row_data import add_row_data
from .twins import CompactModel, Twin

type AnyMeanPosterior = NormalMeanPosterior | NormalMeanMixturePosterior


def build_textbook(model: NormalMean, rows: Rows) -> pm.Model:
    """Build mu ~ Normal(mu0, sigma_mu) and y ~ Normal(mu, sigma/√weight)."""
    with pm.Model() as twin:
        data = add_row_data(get_row_data(model, rows))
        sigma, unit = add_noise_prior(model.sigma)
        mu = add_coefficient_prior("mu", model.mu0, model.sigma_mu, unit)
        if "weights" in data:
            sigma = sigma / pm.math.sqrt(data["weights"])
        pm.Normal("y", mu=mu, sigma=sigma, observed=data["observed"], dims="row")
    return twin


def get_row_data(model: NormalMean, rows: Rows) -> dict[str, Array]:
    """Return y and any weights, without the rows of weight 0."""
    rows = rows.drop_zero_weights()
    return {"observed": rows.y} | ({} if rows.weights is None else {"weights": rows.weights})


def reparameterize(exact: AnyMeanPosterior, rows: Rows) -> pm.Model | CompactModel:
    """Build the textbook form, with coordinates in which its posterior is near N(0, 1)."""
    model, rows = exact.model, rows.drop_zero_weights()
    textbook = build_textbook(model, rows)
    if isinstance(exact, NormalMeanMixturePosterior):
        return HierarchicalForms(exact, model.design(), rows).reparameterize(textbook)
    return whiten_variables(textbook, "mu", model.design(), np.ones((len(rows), 1)), rows)


def build_compact(exact: AnyMeanPosterior, load_rows: Callable[[], Rows]) -> CompactModel:
    """Build the form whose likelihood comes from sums over the rows."""
    if isinstance(exact, NormalMeanMixturePosterior):
        return HierarchicalForms(exact, exact.model.design(), load_rows()).build_compact()
    return build_compact_gaussian(exact)


TWIN = Twin(
    build_textbook,
    reparameterize=reparameterize,
    build_compact=build_compact,
    get_row_data=get_row_data,
)
