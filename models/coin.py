"""The twin of the coin."""

import math
from types import ModuleType

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit

from ..analytic import InputError
from ..analytic.coin import Coin, CoinPosterior, Counts
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows
from .row_data import add_row_data
from .twins import CompactModel, Tensor, Twin

MAX_TRIAL_COUNT = 2**53  # float64 holds every integer up to here


def build_textbook(model: Coin, data: Rows | Counts) -> pm.Model:
    """Build q ~ Beta(a, b), with a Bernoulli per flip or one Binomial for the totals."""
    with pm.Model() as twin:
        q = pm.Beta("q", alpha=model.a, beta=model.b)
        if isinstance(data, Counts):
            _validate_trial_count(data.trials)
            # PyMC casts observed integers through int32, where large counts overflow.
            pm.Binomial("heads", n=np.int64(data.trials), p=q, observed=np.float64(data.heads))
        else:
            flips = add_row_data(get_row_data(model, data))["observed"]
            pm.Bernoulli("y", p=q, observed=flips, dims="row")
    return twin


def get_row_data(model: Coin, rows: Rows) -> dict[str, Array]:
    """Return the flips."""
    return {"observed": rows.y.astype(np.float64)}


def build_compact(exact: CoinPosterior, load_data: object) -> CompactModel:
    """Build the density of z, where logit q = centre + width × z."""
    _validate_trial_count(exact.n)
    centre, width = math.log(exact.a / exact.b), math.sqrt(1 / exact.a + 1 / exact.b)
    data = exact.model.a, exact.model.b, exact.heads, exact.n - exact.heads, centre, width

    def constrain(z: Tensor, xp: ModuleType) -> dict[str, Tensor]:
        sigmoid: Tensor = expit if xp is np else pt.sigmoid
        return {"q": sigmoid(centre + width * z[..., 0])}

    # With a or b below 1, one tail of logit q is so steep that long steps are rejected there.
    target_accept = 0.8 if min(exact.a, exact.b) >= 1 else 0.95
    return CompactModel(
        1, np.array(data, dtype=np.float64), _compute_log_density, constrain, target_accept
    )


def _compute_log_density(z: Tensor, data: Tensor) -> Tensor:
    """`pm.Beta` takes log(1 − q) after q has rounded to 1, and diverges. Softplus does not."""
    a, b, heads, tails, centre, width = (data[k] for k in range(6))
    log_q = -_subtract_softplus(-centre, -width * z[0])
    log_not_q = -_subtract_softplus(centre, width * z[0])
    log_prior = a * log_q + b * log_not_q  # with the Jacobian q(1 − q)
    return log_prior + heads * log_q + tails * log_not_q


def _subtract_softplus(x: Tensor, step: Tensor) -> Tensor:
    """Return softplus(x + step) − softplus(x), to a relative precision that 1e15 flips need."""
    xp: Tensor = pt
    small_step_form = xp.log1p(xp.sigmoid(x) * xp.expm1(xp.clip(step, -1, 1)))
    return xp.switch(abs(step) < 1, small_step_form, xp.softplus(x + step) - xp.softplus(x))


def _validate_trial_count(trials: int) -> None:
    if trials > MAX_TRIAL_COUNT:
        raise InputError(
            f"trials must be at most {MAX_TRIAL_COUNT:.3g} for the PyMC twin, which holds them as "
            f"float64, got {trials:.3g}: use the exact fit without sampling"
        )


TWIN = Twin(build_textbook, build_compact=build_compact, get_row_data=get_row_data)
