"""The twin of the regression. It shares only the features and the prior scales with the solver."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic import HierarchicalPosterior, InputError, Regression, RegressionPosterior
from ..analytic.bases.design_matrix import Design
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows
from .gaussian_compact import build_compact_gaussian
from .gaussian_priors import add_coefficient_prior, add_noise_prior, add_scale_prior
from .group_priors import add_group_effects
from .hierarchical.forms import HierarchicalForms
from .reparameterization import whiten_variables
from .row_data import add_row_data
from .twins import CompactModel, Tensor, Twin

type AnyRegressionPosterior = RegressionPosterior | HierarchicalPosterior[Regression]

MAX_FEATURE_ENTRY_COUNT = 250_000_000  # 2 GB, which every gradient reads twice


def build_textbook(model: Regression, rows: Rows) -> pm.Model:
    """Build y ~ Normal(features @ beta + each group effect at the row's level, sigma/√weight).

    With `log_y`, the observed `y` is log y.
    """
    design = model.design(rows.predictors)
    if len(rows) * design.size > MAX_FEATURE_ENTRY_COUNT:
        raise InputError(
            f"the textbook model holds rows × coefficients, at most {MAX_FEATURE_ENTRY_COUNT:,}, "
            f"got {len(rows):,} × {design.size:,}: sample the compact form, which is the default"
        )
    coords: dict[str, tuple[Hashable, ...]] = {"coef": design.names}
    for term in design.group_terms:
        for variable in filter(None, [*term.effect_variables, term.correlation_variable]):
            coords |= zip(variable.dims, variable.coords, strict=True)
    with pm.Model(coords=coords) as twin:
        data = add_row_data(get_row_data(model, rows), features="coef")
        sigma, unit = add_noise_prior(model.sigma)
        mean = data["features"] @ _add_beta(design, unit) if design.size else 0
        for term in design.group_terms:
            codes = data[f"{term.factor}__level"]
            for effect in add_group_effects(term, unit):
                mean = mean + effect[codes] * data.get(f"{effect.name}__column", 1)
        if "weights" in data:
            sigma = sigma / pm.math.sqrt(data["weights"])
        pm.Normal("y", mu=mean, sigma=sigma, observed=data["observed"], dims="row")
    return twin


def _add_beta(design: Design, unit: Tensor) -> Tensor:
    """Add `beta` to the open model, and any unknown `tau0`, which multiplies its term's sds."""
    # PyTensor would expand an index into a vector of scales to one node per coefficient.
    for term in design.scale_terms:
        is_scaled = np.zeros(design.size, bool)
        is_scaled[term.span] = True
        unit = unit * pt.switch(is_scaled, add_scale_prior(term.scale_name, term.basis.tau0), 1.0)
    return add_coefficient_prior("beta", design.prior_mean, design.prior_sd, unit, dims="coef")


def get_row_data(model: Regression, rows: Rows) -> dict[str, Array]:
    """Return the features, each factor's levels and slopes, y and any weights.

    The rows of weight 0 are left out.
    """
    rows = _transform_y(model, rows.drop_zero_weights())
    design, x = model.design(rows.predictors), np.asarray(rows.x)
    arrays = {"features": design.columns(x), "observed": rows.y, "weights": rows.weights}
    for term in design.group_terms:
        arrays[f"{term.factor}__level"] = term.get_codes(x)
        slopes = list(zip(term.effect_variables, term.evaluate_effects(x).T, strict=True))
        arrays |= {f"{v.name}__column": column for v, column in slopes[term.basis.intercept :]}
    return {name: values for name, values in arrays.items() if values is not None}


def _transform_y(model: Regression, rows: Rows) -> Rows:
    return replace(rows, y=np.log(rows.y, dtype=np.float64)) if model.log_y else rows


def reparameterize(exact: AnyRegressionPosterior, rows: Rows) -> pm.Model | CompactModel:
    """Build the textbook form, with coordinates in which its posterior is near N(0, 1)."""
    model = exact.model
    textbook, design = build_textbook(model, rows), model.design(rows.predictors)
    rows = _transform_y(model, rows.drop_zero_weights())
    if isinstance(exact, HierarchicalPosterior):
        return HierarchicalForms(exact, design, rows).reparameterize(textbook)
    features: Tensor = textbook["features"]
    return whiten_variables(textbook, "beta", design, features.get_value(borrow=True), rows)


def build_compact(exact: AnyRegressionPosterior, load_rows: Callable[[], Rows]) -> CompactModel:
    """Build the form whose likelihood comes from sums over the rows."""
    if isinstance(exact, RegressionPosterior):
        return build_compact_gaussian(exact)
    rows = _transform_y(exact.model, load_rows())
    return HierarchicalForms(exact, exact.model.design(rows.predictors), rows).build_compact()


TWIN = Twin(
    build_textbook,
    reparameterize=reparameterize,
    build_compact=build_compact,
    get_row_data=get_row_data,
)
