"""The twin of the Gamma-Poisson counts."""

import math
from types import ModuleType

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic.gamma_poisson import GammaPoisson, GammaPoissonPosterior
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows
from .row_data import add_row_data
from .twins import CompactModel, Tensor, Twin


def build_textbook(model: GammaPoisson, rows: Rows) -> pm.Model:
    """Build rate ~ Gamma(a, b), and y ~ Poisson(rate × exposure)."""
    with pm.Model() as twin:
        data = add_row_data(get_row_data(model, rows))
        rate = pm.Gamma("rate", alpha=model.a, beta=model.b)
        mean = rate * data["exposure"] if "exposure" in data else rate
        pm.Poisson("y", mu=mean, observed=data["observed"], dims="row")
    return twin


def get_row_data(model: GammaPoisson, rows: Rows) -> dict[str, Array]:
    """Return the counts and any exposure, as floats: PyMC casts integers to int32."""
    rows = rows[:]
    return {"observed": rows.y} | ({} if rows.exposure is None else {"exposure": rows.exposure})


def build_compact(exact: GammaPoissonPosterior, load_data: object) -> CompactModel:
    """Build the density of z, where rate = centre × exp(width × z)."""
    centre, width = exact.a / exact.b, math.sqrt(1 / exact.a)
    exposure = exact.n if exact.exposure is None else exact.exposure
    data = exact.model.a, exact.model.b, exact.total, exposure, centre, width

    def constrain(z: Tensor, xp: ModuleType) -> dict[str, Tensor]:
        return {"rate": centre * xp.exp(width * z[..., 0])}

    # With a below 1, the upper tail of log rate is so steep that long steps are rejected there.
    target_accept = 0.8 if exact.a >= 1 else 0.95
    return CompactModel(
        1, np.array(data, dtype=np.float64), _compute_log_density, constrain, target_accept
    )


def _compute_log_density(z: Tensor, data: Tensor) -> Tensor:
    """Each term is taken relative to its value at z = 0, so that large totals keep their digits."""
    a, b, total, exposure, centre, width = (data[k] for k in range(6))
    log_rate = width * z[0]
    rate = centre * pt.expm1(log_rate)
    log_prior = a * log_rate - b * rate  # with the Jacobian, which is the rate
    return log_prior + total * log_rate - exposure * rate


TWIN = Twin(build_textbook, build_compact=build_compact, get_row_data=get_row_data)
