"""The Gaussian distribution of z given θ, for many θ at once.

Partition G(θ) as [[Q, b], [bᵀ, c]]. Then z | θ ~ N(−Q⁻¹b, Q⁻¹), and with S = c − bᵀQ⁻¹b,

    log ∫ exp(−z̃ᵀGz̃/2) dz = (dim z/2) log 2π − ½ log det Q − S/2.

One factorization G = L D Lᵀ gives all three: the pivots D multiply to det Q, and the last is S.
Arrays over matrix elements have the nodes θ on their last axis, so that indexing copies rows.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from ..inputs.arrays import Array
from .elimination_order import EliminationOrder
from .forms import AffineMap, QuadraticForm, build_summation, get_shape, list_pairs
from .triangular import factor_cholesky, invert_cholesky, solve_lower

_ROUNDING_ERROR = np.finfo(np.float64).eps
_MAX_PAIRED_TERM_COUNT = 8  # an output with more terms uses dense products inside the core


class GaussianSystem:
    """A quadratic form and the affine `outputs` whose moments are needed, analyzed once.

    Parameters
    ----------
    quadratic : QuadraticForm
    outputs : AffineMap
    """

    def __init__(self, quadratic: QuadraticForm, outputs: AffineMap) -> None:
        self.quadratic, self.outputs = quadratic, outputs
        size = quadratic.latent_count + 1
        gram = sparse.triu(quadratic.gram, format="coo")
        rows, columns = quadratic.latent[gram.row], quadratic.latent[gram.col]
        random_terms = np.flatnonzero(outputs.latent < size - 1)
        self._random = sparse.csr_array(outputs.matrix[:, random_terms])
        self._latent = outputs.latent[random_terms]
        self._coefficient = outputs.coefficient[random_terms]
        # An output's variance needs the covariance of each pair of its latent variables.
        incidence = abs(self._random) @ build_summation(self._latent, size).T
        shared = sparse.coo_array(incidence.T @ incidence)
        self.order = EliminationOrder(
            np.append(rows, shared.row), np.append(columns, shared.col), size
        )

        # Each stored element of G is a fixed combination of products of two coefficients.
        base = int(quadratic.coefficient.max(initial=0)) + 1
        pairs = np.sort([quadratic.coefficient[gram.row], quadratic.coefficient[gram.col]], axis=0)
        products, product_index = np.unique(pairs[0] * base + pairs[1], return_inverse=True)
        self._factors = np.divmod(products, base)
        weights = np.where((rows == columns) & (gram.row != gram.col), 2, 1) * gram.data
        self._assembly = sparse.csr_array(
            (weights, (self.order.locate(rows, columns), product_index)),
            shape=(len(self.order), len(products)),
        )
        self._constant_magnitude = abs(self._assembly[[-1]]).toarray()[0]
        self._analyze_outputs()

    @cached_property
    def cost(self) -> float:
        """The approximate number of array elements that one node reads or writes."""
        pair_count = sum(len(stage.first) for stage in self.order.stages) + len(self._first)
        dense = self.order.core_size**2 * (8 + (self.order.core_size + self._dense_row_count) / 40)
        return self._assembly.nnz + 8 * pair_count + 4 * self._random.nnz + dense

    def factorize(self, coefficients: Array) -> Factorization:
        """Factor G at each row of `coefficients`, of shape (nodes, coefficients)."""
        by_node = np.ascontiguousarray(coefficients.T)
        products = by_node[self._factors[0]] * by_node[self._factors[1]]
        magnitude = self._constant_magnitude @ np.abs(products)
        return Factorization(self.order, self._assembly @ products, magnitude)

    def find_weakest_pivot(self, coefficients: Array) -> tuple[int, float]:
        """Find the latent variable that the others determine most nearly, and its cancellation."""
        elements = self._assembly @ coefficients.T[self._factors,].prod(axis=0)
        diagonal = elements[self.order.diagonal[:-1]]
        elements[self.order.diagonal[:-1]] += 1e-12 * diagonal + 1e-300  # keeps Q definite
        factors = Factorization(self.order, elements, np.zeros(1))
        cancellation = np.where(diagonal[self.order.rank[:-1]] > 0, factors.cancellation, np.inf)
        return int(np.argmax(cancellation)), float(cancellation.max())

    def compute_moments(self, coefficients: Array, factors: Factorization) -> tuple[Array, Array]:
        """Compute the outputs' means and variances given θ, each of shape (nodes, outputs)."""
        if not len(self.outputs):
            return np.empty((len(coefficients), 0)), np.empty((len(coefficients), 0))
        covariance, core = factors.invert()
        scales = coefficients.T[self._coefficient]
        products = scales[self._first] * scales[self._second] * covariance[self._pair_element]
        variance = (self._sum_pairs @ products).T
        if self._dense_row_count:
            shape = len(coefficients), self._dense_row_count, core.shape[1]
            loadings = (self._loadings @ scales).T.reshape(shape)
            variance[:, self._dense_rows] += np.einsum("nrk,nrk->nr", loadings @ core, loadings)
        return self.outputs.evaluate(coefficients, factors.solve()), np.maximum(variance, 0)

    def _analyze_outputs(self) -> None:
        """Prepare var(Σ a_k z_k) = Σ a_k a_l cov(z_k, z_l), by pairs or by dense products."""
        matrix, width = self._random.tocoo(), self.order.core_size - 1
        row_count = get_shape(matrix)[0]
        core_index = self.order.rank[self._latent[matrix.col]] - (self.order.size - 1 - width)
        core_counts = np.bincount(matrix.row[core_index >= 0], minlength=row_count)
        is_dense_row = core_counts > max(_MAX_PAIRED_TERM_COUNT, width // 8)
        is_dense = is_dense_row[matrix.row] & (core_index >= 0)
        self._dense_rows = np.flatnonzero(is_dense_row)
        self._dense_row_count = len(self._dense_rows)
        element = (is_dense_row.cumsum() - 1)[matrix.row] * width + core_index
        self._loadings = sparse.csr_array(
            (matrix.data[is_dense], (element[is_dense], matrix.col[is_dense])),
            shape=(self._dense_row_count * width, get_shape(matrix)[1]),
        )
        # With the dense terms last in their row, every other pair starts at a sparse term.
        order = np.lexsort([is_dense, matrix.row])
        first, second = list_pairs(self._random.indptr, ~is_dense[order])
        first, second = order[first], order[second]
        self._first, self._second = matrix.col[first], matrix.col[second]
        self._pair_element = self.order.locate(
            self._latent[self._first], self._latent[self._second]
        )
        weights = np.where(first == second, 1, 2) * matrix.data[first] * matrix.data[second]
        self._sum_pairs = sparse.csr_array(
            (weights, (matrix.row[first], np.arange(len(first)))), shape=(row_count, len(first))
        )


class Factorization:
    """G = L D Lᵀ at each node, with a Cholesky factor for the dense core.

    Attributes
    ----------
    log_integral : ndarray, shape (nodes,)
        log ∫ exp(−z̃ᵀGz̃/2) dz, or NaN where Q is not positive definite in float64.
    error : ndarray, shape (nodes,)
        The estimated rounding error of `log_integral`.
    cancellation : ndarray, shape (dim z, nodes)
        Each diagonal element of Q over its pivot.
    """

    def __init__(self, order: EliminationOrder, elements: Array, constant_magnitude: Array) -> None:
        self._order, self._elements = order, elements
        original = elements[order.diagonal[:-1]]
        for stage in order.stages:
            entries = elements[stage.entries]
            multipliers = entries / elements[stage.diagonal][stage.entry_pivot]
            updates = multipliers[stage.first] * entries[stage.second]
            elements[stage.targets] -= stage.sum_by_target @ updates
            elements[stage.entries] = multipliers
        core = np.zeros((elements.shape[1], order.core_size, order.core_size))
        core[:, order.core_rows, order.core_columns] = elements[order.core_start :].T
        self._core = factor_cholesky(core[:, :-1, :-1])
        self._projected = solve_lower(self._core, core[:, -1, :-1])
        self._stage_size = order.size - order.core_size
        self._pivots = np.vstack(
            [elements[order.diagonal[: self._stage_size]], self._core.diagonal(0, 1, 2).T ** 2]
        )
        residual = core[:, -1, -1] - np.einsum("nk,nk->n", self._projected, self._projected)
        log_determinant = np.log(self._pivots / math.tau).sum(axis=0)
        self.log_integral = -(log_determinant + residual) / 2
        self.cancellation = (original / self._pivots)[order.rank[:-1]]
        # An error of ε Q_jj in each diagonal element moves z̃ᵀGz̃ by ε Σ Q_jj z_j², at a typical z.
        typical = self.solve(np.ones((1, order.size - 1)))
        magnitude = np.einsum("jn,nj->n", original[order.rank[:-1]], typical**2)
        self.error = _ROUNDING_ERROR * (magnitude + constant_magnitude)

    def solve(self, scores: Array | None = None) -> Array:
        """Compute the mean of z, or the z whose `whiten` is `scores`: shape (nodes, dim z)."""
        order, split = self._order, self._stage_size
        values = np.zeros((order.size, self._elements.shape[1]))
        if scores is not None:
            values[:-1] = scores.T[order.order[:-1]]
            values[:split] /= np.sqrt(self._pivots[:split])
        right = values[split:-1].T - self._projected
        values[split:-1], values[-1] = solve_lower(self._core, right, transposed=True).T, 1
        for stage in reversed(order.stages):
            later = self._elements[stage.entries] * values[stage.entry_row]
            values[stage.pivots] -= stage.sum_by_pivot @ later
        return values[order.rank[:-1]].T

    def whiten(self, latent: Array) -> Array:
        """Compute √D Lᵀ z̃, which is standard Normal for a z of this distribution."""
        order, split = self._order, self._stage_size
        values = np.vstack([latent.T[order.order[:-1]], np.ones(len(latent))])
        for stage in order.stages:
            later = self._elements[stage.entries] * values[stage.entry_row]
            values[stage.pivots] += stage.sum_by_pivot @ later
        values[:split] *= np.sqrt(self._pivots[:split])
        core = np.einsum("nkj,kn->nj", self._core, values[split:-1]) + self._projected
        values[split:-1] = core.T
        return values[order.rank[:-1]].T

    def invert(self) -> tuple[Array, Array]:
        """Compute Q⁻¹ at the stored elements (Takahashi's recursion), and its dense core."""
        order, core = self._order, invert_cholesky(self._core)
        covariance = np.zeros(self._elements.shape)
        padded = np.zeros((len(core), order.core_size, order.core_size))
        padded[:, :-1, :-1] = core
        covariance[order.core_start :] = padded[:, order.core_rows, order.core_columns].T
        for stage in reversed(order.stages):
            multipliers, later = self._elements[stage.entries], covariance[stage.pair_target]
            entries = stage.sum_by_first @ (later * multipliers[stage.second])
            entries += stage.sum_by_second @ (later * multipliers[stage.first])
            covariance[stage.entries] = -entries
            explained = stage.sum_by_pivot @ (multipliers * entries)
            covariance[stage.diagonal] = 1 / self._pivots[stage.pivots] + explained
        return covariance, core
