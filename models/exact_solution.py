"""`solve`: the exact posterior of a user's own PyMC model."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..analytic import InputError
from ..analytic.inputs.scalars import validate_probability
from ..analytic.integration import integrate
from .progress import show_progress

if TYPE_CHECKING:
    import pymc as pm

    from .graph.posterior import SolvedPosterior

_MIN_TOLERANCE = 1e-9
_VERIFIED_POINT_COUNT = 3


def solve(
    pm_model: pm.Model, tolerance: float = 1e-3, *, progress: bool | None = None
) -> SolvedPosterior:
    """Compute the posterior of a PyMC model as it is written, without sampling or compiling.

    The parameters that are Gaussian given the others are integrated in closed form, as are
    Beta-Binomial and Gamma-Poisson pairs. The rest, at most 10 in each independent part of the
    model, are integrated numerically.

    Parameters
    ----------
    pm_model : pm.Model
        It is not changed.
    tolerance : float, default 1e-3
        The largest error of a mean, in posterior sds, and of an sd, as a fraction of it.
    progress : bool, optional
        Whether a solve that takes over two seconds reports its progress on standard error. The
        default is to do so in a terminal or a notebook.

    Returns
    -------
    SolvedPosterior
        A `Posterior` of the free variables, whose parameters have ArviZ's flat names.

    Raises
    ------
    InputError
        If the posterior is improper, has modes that cannot be covered, has a discrete parameter
        or too many hyperparameters, or cannot be integrated to `tolerance`.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     rate = pm.Beta("rate", 1, 1)
    ...     heads = pm.Binomial("heads", n=8, p=rate, observed=2)
    >>> print(solve(model).mean.round(6))
    [0.3]
    """
    import pymc as pm

    from .graph.classification import find_latent_variables
    from .graph.conditioning import condition_fixed_effects
    from .graph.decomposition import decompose
    from .graph.model_graph import ModelGraph
    from .graph.parts import Partition
    from .graph.posterior import SolvedPosterior
    from .graph.verification import validate_constant, verify_density
    from .pymc_adapter import isolate_pymc

    if not isinstance(pm_model, pm.Model):
        raise InputError(f"pm_model must be a pm.Model, got {type(pm_model).__name__}")
    if (tolerance := validate_probability("tolerance", tolerance)) < _MIN_TOLERANCE:
        raise InputError(f"tolerance must be at least {_MIN_TOLERANCE:g}, got {tolerance:g}")
    with isolate_pymc(), np.errstate(all="ignore"):
        graph = ModelGraph(pm_model)
        decomposition = decompose(graph, find_latent_variables(graph))
        validate_constant(graph, decomposition.constant)
        decomposition = condition_fixed_effects(decomposition, graph.coordinate_names)
        partition = Partition(graph, decomposition)
    with show_progress(progress, tolerance) as report:
        mixtures = [integrate(part.model, tolerance, report) for part in partition.parts]
    exact = SolvedPosterior(graph, decomposition, partition, mixtures)
    with isolate_pymc(), np.errstate(all="ignore"):
        u = graph.unconstrain.run_in_batches(exact.draw_roughly(_VERIFIED_POINT_COUNT))
        verify_density(graph, u, exact.compute_extracted_density(u), decomposition.constant)
    return exact
