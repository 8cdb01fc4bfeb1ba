"""`integrate`: find the modes, examine the tails, and refine a rule to the tolerance."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from ..errors import InputError
from ..formatting import quote_values
from ..inputs.arrays import Array
from ..numerics.threads import single_blas_thread
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .mixture import GaussianMixture
from .modes import find_modes
from .moments import Reference, Rule
from .product_rule import integrate_by_product_rule
from .proposal import Proposal
from .quasi_monte_carlo import integrate_by_sobol
from .tails import Tails, examine_tails
from .trapezoid import SOBOL_MIN_TOLERANCE, LatticeError, integrate_on_lattice

MAX_HYPERPARAMETER_COUNT = 10
_MAX_LATTICE_DIM = 4
_EXPENSIVE_NODE_COST = 3e4
_MAX_NODE_COUNT = 2**23
_MIN_NODE_COUNT = 2**14
_MAX_COST = 1e11  # array elements: about two minutes

type ProgressCallback = Callable[[int, float], None]


@single_blas_thread  # it makes many small calls, each of which would wait for a busy core
def integrate(
    model: ConditionallyGaussianModel,
    tolerance: float = 1e-3,
    report_progress: ProgressCallback = lambda node_count, error: None,
    *,
    only_sobol: bool = False,
) -> GaussianMixture:
    """Integrate z in closed form, and θ numerically.

    Parameters
    ----------
    model : ConditionallyGaussianModel
    tolerance : float, default 1e-3
        The largest error of a mean, in posterior sds, and of an sd, as a fraction.
    report_progress : callable, optional
        Receives the number of nodes and the estimated error after each refinement.
    only_sobol : bool, default False
        Whether to skip the grids, so that the nodes can also serve as a weighted sample.

    Returns
    -------
    GaussianMixture

    Raises
    ------
    InputError
        If the posterior is improper, has too many modes or hyperparameters, or cannot be
        integrated to `tolerance`.
    """
    if model.dim > MAX_HYPERPARAMETER_COUNT:
        raise InputError(
            f"at most {MAX_HYPERPARAMETER_COUNT} hyperparameters can be integrated together, got "
            f"{model.dim}: {quote_values(model.coordinate_names)}. Fix some of them"
        )
    rng = np.random.default_rng(0)
    if not model.dim:
        return GaussianMixture(model, _evaluate_closed_form(model, tolerance), [], np.empty(0))
    if not (modes := find_modes(model, rng)):
        raise InputError(_describe_unusable(model, model.draw_starts(64, rng)))
    tails = [examine_tails(model, mode) for mode in modes]
    transports = [each.transport for each in tails]
    log_masses = np.array([mode.log_density for mode in modes])
    log_masses -= [
        transport.compute_log_pdf(mode.location)
        for transport, mode in zip(transports, modes, strict=True)
    ]
    reference = _build_reference(tails, log_masses)
    masses = np.exp(log_masses - reference.log_mass)
    max_node_count = int(np.clip(_MAX_COST / model.cost, _MIN_NODE_COUNT, _MAX_NODE_COUNT))

    rule, proposal = None, None
    # A product rule is tried first where its failure costs little beside the next method.
    is_costly = model.dim > 2 or model.cost > _EXPENSIVE_NODE_COST
    if len(modes) == 1 and is_costly and not only_sobol:
        limit = min(max_node_count, 2 ** min(3 * model.dim + 3, 18))
        if (reference.moment_count == 2).all():
            rule = integrate_by_product_rule(
                model, transports[0], reference, tolerance, limit, report_progress
            )
    if rule is None and model.dim <= _MAX_LATTICE_DIM and not only_sobol:
        # A lattice this large has met a ridge or a jump, where importance sampling does better.
        limit = min(max_node_count // 2, 2**19 if tolerance >= SOBOL_MIN_TOLERANCE else 2**21)
        try:
            rule = integrate_on_lattice(
                model, transports, log_masses, reference, tolerance, limit, report_progress
            )
        except LatticeError as error:
            if error.node is not None:
                raise InputError(
                    _describe_cancellation(model, error.node, tails[0], tolerance)
                ) from None
    if rule is None:
        proposal = Proposal.from_transports(transports, masses)
        rule, proposal = integrate_by_sobol(
            model, proposal, reference, tolerance, max_node_count, report_progress
        )
        if not rule.error <= tolerance:
            raise InputError(_describe_shortfall(model, rule, tolerance))

    count = reference.moment_count
    divergent_mean = np.sum([each.divergent_mean for each in tails], axis=0)
    rule = rule._replace(
        mean=np.where(count > 0, rule.mean, divergent_mean),
        sd=np.where(count == 2, rule.sd, np.where(count == 0, divergent_mean**2, math.inf)),
    )
    return GaussianMixture(model, rule, transports, masses, proposal)


def _build_reference(tails: list[Tails], log_masses: Array) -> Reference:
    log_mass = float(np.asarray(logsumexp(log_masses)))
    masses = np.exp(log_masses - log_mass)
    centers, scales = np.array([(each.center, each.scale) for each in tails]).swapaxes(0, 1)
    center = masses @ centers
    scale = np.sqrt(masses @ ((centers - center) ** 2 + scales**2)).clip(1e-150)
    moment_count = np.min([each.moment_count for each in tails], axis=0)
    return Reference(log_mass, center, scale, moment_count)


def _evaluate_closed_form(model: ConditionallyGaussianModel, tolerance: float) -> Rule:
    node = np.empty((1, 0))
    log_density, error, means, variances = model.evaluate(node)
    if not (error[0] < tolerance and np.isfinite(log_density[0])):
        raise InputError(_describe_unusable(model, node))
    return Rule(node, np.ones(1), float(log_density[0]), means[0], np.sqrt(variances[0]), 0.0)


def describe_undetermined(name: str) -> str:
    """Explain that the precision of the Gaussian parameter `name` is 0."""
    return (
        "the posterior is improper, or too nearly so for float64: neither the data nor a prior "
        f"determine {name} apart from the other parameters. Give {name} a proper prior or a "
        "tighter one, or remove a redundant term"
    )


@np.errstate(all="ignore")
def _describe_unusable(model: ConditionallyGaussianModel, nodes: Array) -> str:
    """Explain why no node has a density."""
    terms = model.evaluate_terms(nodes)
    if model.quadratic.latent_count and np.isfinite(terms.log_density).any():
        coefficients = terms.coefficients[[np.nanargmax(terms.log_density)]]
        index, cancellation = model.system.find_weakest_pivot(coefficients)
        if not cancellation * np.finfo(float).eps < MAX_NODE_ERROR * 1e-6:
            return describe_undetermined(model.latent_names(index))
        return (
            "float64 cannot evaluate the likelihood: the data are too large beside their noise. "
            "Centre the observations, or change their units"
        )
    names = ", ".join(dict.fromkeys(model.coordinate_names)) or "its parameters"
    return (
        f"the model's log density is −∞ or NaN at every value of {names} that was tried. Check "
        "that the observed values are possible under the likelihood"
    )


def _describe_cancellation(
    model: ConditionallyGaussianModel, node: Array, tails: Tails, tolerance: float
) -> str:
    transport = tails.transport
    offsets = (node - transport.center) / np.linalg.norm(transport.frame, axis=1)
    name = model.coordinate_names[np.argmax(np.abs(offsets))]
    return (
        f"cannot reach tolerance={tolerance:g}: the posterior is improper, or has mass at values "
        f"of {name} where float64 cannot evaluate the density. Give {name} a less vague prior, "
        "center and scale the data, or raise tolerance"
    )


def _describe_shortfall(model: ConditionallyGaussianModel, rule: Rule, tolerance: float) -> str:
    deviations = rule.nodes - rule.weights @ rule.nodes
    kurtosis = (rule.weights @ deviations**4) / (rule.weights @ deviations**2).clip(1e-150) ** 2
    name = model.coordinate_names[np.argmax(kurtosis)] if len(rule.nodes) else "a hyperparameter"
    return (
        f"cannot reach tolerance={tolerance:g}: the integration over {model.dim} hyperparameters "
        f"stopped at an error of {rule.error:.2g}. The posterior is furthest from Normal in "
        f"{name}. Raise tolerance, give {name} a tighter prior, or reparameterize it"
    )
