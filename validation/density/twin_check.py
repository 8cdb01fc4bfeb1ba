"""The density check of a model's own twin, in memory that does not grow with the row count."""

import math
from collections.abc import Sized
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...analytic import Model, Posterior
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import DataArgument
from ...analytic.model import require_data_names
from ...models.registry import AnyTwin, fit_unless_given, get_twin
from ...models.twins import CompactModel
from .comparison import check_density
from .evaluation import compare_at
from .offsets import append_perturbations, compare_log_densities, draw_test_points, select_evenly
from .verdict import DensityVerdict

if TYPE_CHECKING:
    import pymc as pm

    from .model_density import ModelDensity

_POINT_COUNT = 5  # each costs a pass over the rows
_BLOCK_ENTRY_COUNT = 1 << 20  # rows × columns, to fit the processor's cache
_MIN_BLOCK_ROW_COUNT = 1024


def check_twin(
    model: Model,
    *data: DataArgument,
    exact: Posterior | None = None,
    compact: bool = True,
    **kwargs: DataArgument,
) -> DensityVerdict:
    """Test whether the textbook and compact forms of a model's twin have the exact posterior.

    Parameters
    ----------
    model : Model
    *data, **kwargs
        The arguments of `model.fit`.
    exact : Posterior, optional
        The result of `model.fit` on the same data, which saves repeating a numerical integration.
    compact : bool, default True
        Whether to check the compact form too.

    Returns
    -------
    DensityVerdict
        That of the worse form. For a pass, `offset` is the textbook form's.

    Raises
    ------
    InputError
        If `model.fit` rejects the data, or the model has no twin.
    """
    from ...models.pymc_adapter import isolate_pymc

    twin = get_twin(model)
    require_data_names(kwargs, model, check_twin)
    exact = fit_unless_given(model, data, kwargs, exact)
    checked_data = model.check_data(*data, **kwargs)
    with isolate_pymc(), np.errstate(all="ignore"):
        verdicts = {"textbook model": _check_textbook(twin, model, checked_data, exact)}
        if compact and twin.build_compact:
            compact_model = twin.build_compact(exact, lambda: checked_data)
            verdicts["compact form"] = _check_compact(compact_model, exact)
    worst = min(verdicts.values(), key=lambda v: ("fail", "inconclusive", "pass").index(v.status))
    reasons = [f"In the {form}: {reason}" for form, v in verdicts.items() for reason in v.reasons]
    return replace(worst, reasons=tuple(reasons))


def _check_textbook(twin: AnyTwin, model: Model, data: Sized, exact: Posterior) -> DensityVerdict:
    if twin.get_row_data is None or not isinstance(data, Rows):
        return check_density(twin.build(model, data), exact)
    row_width = sum(math.prod(v.shape[1:]) for v in twin.get_row_data(model, data[:1]).values())
    block_size = max(_BLOCK_ENTRY_COUNT // row_width, _MIN_BLOCK_ROW_COUNT)
    density = _create_density(twin.build(model, data[:block_size]), exact)
    points = select_evenly(draw_test_points(exact, 8 * _POINT_COUNT)[0], _POINT_COUNT)
    coordinates = append_perturbations(density.find_coordinates(points, np.ptp(points, axis=0)))
    log_joint = np.array([density.compute_log_joint(u) for u in coordinates])
    for start in range(block_size, len(data), block_size):
        density.set_row_data(twin.get_row_data(model, data[start : start + block_size]))
        log_joint += [density.compute_log_likelihood(u) for u in coordinates]
    points = np.array([density.compute_point(u) for u in coordinates])
    return compare_log_densities(points, log_joint, exact)


def _check_compact(compact: CompactModel, exact: Posterior) -> DensityVerdict:
    """Its coordinates are about standard Normal, so the test points need no inversion."""

    radii = np.geomspace(0.02, 1.5, _POINT_COUNT)[:, None]
    coordinates = radii * np.random.default_rng(0).standard_normal((_POINT_COUNT, compact.dim))
    if compact.evaluate is None or compact.log_jacobian is None:
        return compare_at(_create_density(compact.build(), exact), list(coordinates), exact)
    coordinates = np.array(append_perturbations(list(coordinates)))
    log_joint = np.array([compact.evaluate(u)[0] for u in coordinates])
    log_joint -= compact.log_jacobian(coordinates)
    return compare_log_densities(exact.join(compact.constrain(coordinates, np)), log_joint, exact)


def _create_density(pm_model: pm.Model, exact: Posterior) -> ModelDensity:
    from .model_density import ModelDensity
    from .model_variables import ModelVariables

    return ModelDensity(ModelVariables(pm_model, exact, None))
