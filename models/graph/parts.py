"""Builds a model for the integration engine from each independent part of a decomposition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...analytic import InputError
from ...analytic.inputs.arrays import Array
from ...analytic.integration import AffineMap, ConditionallyGaussianModel, NodeTerms, QuadraticForm
from ...analytic.integration.forms import Indices, build_summation, get_shape
from ...analytic.integration.quadrature import MAX_HYPERPARAMETER_COUNT
from . import algebra
from .affine_reader import validate_term_count
from .conjugate import ConjugateParts, find_conjugate_parts
from .decomposition import Decomposition
from .expression import Program
from .independence import NO_LABEL, DependencyGraph
from .model_graph import ModelGraph
from .starts import scan_priors

_MAX_MAGNITUDE = 1e100  # of a hyperparameter: beyond it, a square overflows
_MAX_LOG_MAGNITUDE = 230


@dataclass(frozen=True, eq=False)
class Part:
    """An engine's model, and where its θ, z and parameters stand in the whole model."""

    model: ConditionallyGaussianModel
    hyperparameter_coordinates: Indices
    latent_coordinates: Indices
    parameters: Indices


class Partition:
    """The parts of a model.

    Attributes
    ----------
    parts : list of Part
    conjugates : list of (ConjugateParts, ndarray)
        Each with the indices of its parameters.
    constant_parameters : ndarray of int
        Those that a constraint fixes, such as the diagonal of a correlation matrix.

    Raises
    ------
    InputError
        If a part has too many hyperparameters.
    """

    def __init__(self, graph: ModelGraph, decomposition: Decomposition) -> None:
        self._graph, self._decomposition = graph, decomposition
        left, right = decomposition.left, decomposition.right
        # Rows with the same terms share their products, so this bounds the Gram matrix.
        pair_count = np.diff(left.indptr).astype(float) @ np.diff(right.indptr)
        validate_term_count(min(float(pair_count), get_shape(left)[1] ** 2))
        gram = left.T @ right
        self._gram = sparse.coo_array((gram + gram.T) / 2)
        self._weights = np.concatenate([[], *(weights for weights, _ in decomposition.terms)])
        self._terms = algebra.concatenate([term for _, term in decomposition.terms])
        self._label_parts()

        is_latent, part_count = decomposition.is_latent, self._coordinate_part.max() + 1
        hyperparameter_counts, latent_counts = (
            np.bincount(self._coordinate_part[kind], minlength=part_count)
            for kind in (~is_latent, is_latent)
        )
        if hyperparameter_counts.max() > MAX_HYPERPARAMETER_COUNT:
            raise InputError(self._describe_excess(int(hyperparameter_counts.argmax())))
        is_scalar = (hyperparameter_counts == 1) & (latent_counts == 0)
        is_scalar &= np.bincount(self._parameter_part + 1, minlength=part_count + 1)[1:] == 1
        is_scalar[self._gram_part[self._gram_part != NO_LABEL]] = False
        self.conjugates, solved = self._find_conjugates(np.flatnonzero(is_scalar))
        # All that has no hyperparameter forms one Gaussian, together with the constants.
        numerical = np.setdiff1d(np.flatnonzero(hyperparameter_counts), solved)
        gaussian = [NO_LABEL, *np.flatnonzero(hyperparameter_counts == 0)]
        self.parts = [self._build_part([int(part)]) for part in numerical] + [
            self._build_part(gaussian)
        ]

    def _label_parts(self) -> None:
        decomposition, dim = self._decomposition, self._graph.dim
        links = DependencyGraph(dim)
        terms, coefficients, values = links.label(
            [self._terms, decomposition.coefficients, decomposition.hyperparameters]
        )
        latent = np.where(decomposition.term_latent == dim, NO_LABEL, decomposition.term_latent)
        products = links.link(latent, coefficients[decomposition.term_coefficient])
        gram = links.link(products[self._gram.row], products[self._gram.col])
        outputs = links.link_rows(decomposition.outputs, products)
        parts = links.find_parts()
        self._coordinate_part, self._term_part = parts[:-1], parts[terms]
        self._gram_part = parts[gram]

        probes = np.random.default_rng(0).normal(size=(4, dim))
        probed = self._values.run_in_batches(probes)
        self.example_values, is_constant = probed[0], np.ptp(probed, axis=0) < 1e-14
        self._is_hyperparameter = (values != NO_LABEL) & ~is_constant
        self._parameter_part = parts[np.where(self._is_hyperparameter, values, outputs)]
        self.constant_parameters = np.flatnonzero(self._parameter_part == NO_LABEL)

    @cached_property
    def _values(self) -> Program:
        return Program([self._decomposition.hyperparameters])

    def _find_conjugates(
        self, candidates: Indices
    ) -> tuple[list[tuple[ConjugateParts, Indices]], Indices]:
        if not len(candidates):
            return [], candidates
        coordinates, parameters = (
            np.argsort(parts)[np.searchsorted(np.sort(parts), candidates)]
            for parts in (self._coordinate_part, self._parameter_part)
        )
        by_part = build_summation(self._term_part + 1, int(self._coordinate_part.max()) + 2)
        matrix = by_part[candidates + 1] @ sparse.diags_array(self._weights)
        program = Program([algebra.transform(matrix, self._terms)])

        def evaluate(u: Array) -> tuple[Array, Array]:
            points = np.zeros((len(u), self._graph.dim))
            points[:, coordinates] = u
            return program.run_in_batches(points), self._values.run_in_batches(points)[
                :, parameters
            ]

        found = find_conjugate_parts(evaluate, len(candidates))
        solved = np.concatenate([candidates[:0], *(candidates[each.indices] for each in found)])
        return [(each, parameters[each.indices]) for each in found], solved

    def _build_part(self, parts: list[int]) -> Part:
        decomposition, graph = self._decomposition, self._graph
        is_member = np.isin(self._coordinate_part, parts)
        theta = np.flatnonzero(is_member & ~decomposition.is_latent)
        latent = np.flatnonzero(is_member & decomposition.is_latent)
        is_own = np.isin(self._parameter_part, parts) & (self._parameter_part != NO_LABEL)
        hyperparameters = np.flatnonzero(is_own & self._is_hyperparameter)
        gaussian = np.flatnonzero(is_own & ~self._is_hyperparameter)

        entries = np.isin(self._gram_part, parts)
        outputs = decomposition.outputs[gaussian]
        terms = np.union1d(self._gram.row[entries], outputs.indices)
        indices = [np.searchsorted(terms, axis[entries]) for axis in self._gram.coords]
        gram = sparse.csr_array((self._gram.data[entries], indices), shape=(len(terms),) * 2)
        term_latent = np.searchsorted(latent, decomposition.term_latent[terms])
        used, term_coefficient = np.unique(
            decomposition.term_coefficient[terms], return_inverse=True
        )

        sums, is_term = [], np.isin(self._term_part, parts)
        for weights, term in decomposition.terms:
            own, is_term = np.flatnonzero(is_term[: term.size]), is_term[term.size :]
            if len(own):
                sums.append(algebra.transform(weights[None, own], algebra.gather([term], own)))
        values = algebra.gather([decomposition.hyperparameters], hyperparameters)
        program = Program(
            [
                algebra.gather([decomposition.coefficients], used),
                values,
                *sums,
            ],
            theta,
        )
        supports, is_log_scale = self._find_supports(theta, hyperparameters)

        def evaluate_terms(nodes: Array) -> NodeTerms:
            coefficients, values, *log_terms = program.run(nodes)
            is_in_range = (np.abs(values) < _MAX_MAGNITUDE).all(axis=0)
            is_in_range &= (np.abs(nodes[:, is_log_scale]) < _MAX_LOG_MAGNITUDE).all(axis=1)
            stacked = np.reshape(log_terms, (len(log_terms), len(nodes)))
            log_density = np.where((stacked == -np.inf).any(axis=0), -np.inf, stacked.sum(axis=0))
            return NodeTerms(coefficients.T, np.where(is_in_range, log_density, np.nan), values.T)

        names = graph.coordinate_names
        model = ConditionallyGaussianModel(
            evaluate_terms,
            QuadraticForm(gram, term_latent, term_coefficient, len(latent)),
            AffineMap(outputs[:, terms], term_latent, term_coefficient),
            scan_priors(graph, theta),
            tuple(names[index] for index in theta),
            supports,
            lambda index: names[latent[index]],
            program.cost,
            Program([values], theta).run_in_batches,
        )
        return Part(model, theta, latent, np.append(hyperparameters, gaussian))

    def _find_supports(self, theta: Indices, parameters: Indices) -> tuple[Array, np.ndarray]:
        """Find each parameter's bounds, from the limits of its transform.

        Also returns which coordinates are logarithms, whose large values overflow.
        """
        if not len(theta):
            return np.empty((0, 2)), np.empty(0, bool)
        signs = np.random.default_rng(0).choice([-1, 1], (16 * len(theta), len(theta)))
        directions = np.vstack([np.eye(len(theta)), -np.eye(len(theta)), signs, -signs])
        points = np.zeros((2, len(directions), self._graph.dim))
        points[..., theta] = np.multiply.outer([150, 300], directions)
        near, far = self._values.run_in_batches(points)[..., parameters]
        limits = []
        for find_extreme, unbounded in (np.nanmin, -np.inf), (np.nanmax, np.inf):
            extreme = find_extreme(far, axis=0)
            has_limit = np.isclose(find_extreme(near, axis=0), extreme, rtol=1e-14, atol=1e-50)
            limits.append(
                np.where(has_limit, np.where(abs(extreme) < 1e-50, 0, extreme), unbounded)
            )
        origin = self._values.run_in_batches(np.zeros(self._graph.dim))[parameters]
        is_linear = np.isclose(far - origin, 2 * (near - origin))[: len(theta)].all(axis=1)
        return np.column_stack(limits), ~is_linear

    def _describe_excess(self, part: int) -> str:
        is_excess = (self._coordinate_part == part) & ~self._decomposition.is_latent
        counts = {
            variable.layout.name: int(is_excess[variable.coordinates.span].sum())
            for variable in self._graph.variables
        }
        names = sorted(filter(counts.__getitem__, counts), key=counts.__getitem__, reverse=True)
        listing = ", ".join(f"{name} ({counts[name]})" for name in names[:8])
        return (
            f"solve integrates at most {MAX_HYPERPARAMETER_COUNT} dependent parameters that are "
            f"not Gaussian given the others, but pm_model has {is_excess.sum()}: {listing}"
            f"{', …' * (len(names) > 8)}. {names[0]} would be Gaussian with a Normal or flat "
            "prior, if it entered only the mean of a Normal likelihood, and linearly. Otherwise "
            "fix some parameters, or use pm.sample"
        )
