"""Reads an expression of degree at most 1 as a sparse matrix over terms c(θ) × z̃.

A rearrangement acts on the matrix's rows, a sum adds them, and a product multiplies the terms.
A function of the hyperparameters that has no such structure becomes new coefficients c(θ).
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from ...analytic import InputError
from ...analytic.integration.forms import Indices, expand_ranges, get_shape
from . import algebra, tensors
from .algebra import is_named
from .classification import get_density_args, is_triangular_solve
from .expression import Constant, Expression, Function, Gather, Input, Linear
from .tensors import Shaped

type Form = sparse.csr_array  # its column for a term is coefficient × (dim u + 1) + latent

_COLUMN_COUNT = 2**62
_MAX_COLLAPSED_TERM_COUNT = 4096
_MAX_TERM_COUNT = 2**26  # of one expression


class AffineReader:
    """Reads expressions, and collects their coefficients. Coefficient 0 is the number 1.

    Parameters
    ----------
    dim : int
        The number of coordinates. A latent index is a coordinate's, and `dim` is the constant.
    latent_mask : int
    substitutions : mapping
        Nodes to be read as other nodes.
    """

    def __init__(
        self, dim: int, latent_mask: int, substitutions: Mapping[Expression, Expression]
    ) -> None:
        self.base, self.latent_mask = dim + 1, latent_mask
        self.coefficients: list[Expression] = [Constant(1)]
        self._coefficient_count = 1
        self._substitutions = dict(substitutions)
        self._forms: dict[Expression, Form] = {}

    def read(self, output: Expression) -> Form:
        """Read `output`, after all that it is built from."""
        stack = [output]
        while stack:
            node = stack[-1]
            if missing := [arg for arg in self._list_operands(node) if arg not in self._forms]:
                stack += missing
            elif stack.pop() not in self._forms:
                self._forms[node] = self._read_node(node)
        return self._forms[output]

    def _list_operands(self, node: Expression) -> Sequence[Expression]:
        if node not in self._substitutions and (
            rewritten := rewrite_linearly(node, self.latent_mask)
        ):
            self._substitutions[node] = rewritten
        if node in self._substitutions:
            return [self._substitutions[node]]
        is_structured = isinstance(node, Gather | Linear) or is_named(node, "add", "mul")
        return node.args if is_structured else ()

    def _read_node(self, node: Expression) -> Form:
        operands = [self._forms[arg] for arg in self._list_operands(node)]
        is_latent = bool(node.variables & self.latent_mask)
        if node in self._substitutions:
            return operands[0]
        if isinstance(node, Constant):
            return _build_diagonal(node.value, np.full(node.size, self.base - 1))
        if isinstance(node, Input) and is_latent:
            return _build_diagonal(np.ones(node.size), np.arange(node.span.start, node.span.stop))
        if isinstance(node, Gather):
            stacked = operands[0] if len(operands) == 1 else sparse.vstack(operands, format="csr")
            return take_rows(sparse.csr_array(stacked), node.indices)
        if isinstance(node, Linear):
            compact, columns = compress_columns(operands[0])
            return _expand_columns(sparse.csr_array(node.matrix) @ compact, columns)
        if operands:
            first, second = (
                form
                if get_shape(form)[0] == node.size
                else take_rows(form, np.zeros(node.size, np.intp))
                for form in operands
            )
            if is_named(node, "add"):
                return self._collapse(first + second)
            # A product of two sums of coefficients would multiply their numbers of terms.
            if is_latent or min(first.nnz, second.nnz) <= node.size:
                return self._multiply(first, second)
        indices = self._add_coefficients(node)
        return _build_diagonal(np.ones(node.size), indices * self.base + self.base - 1)

    def _multiply(self, first: Form, second: Form) -> Form:
        """Multiply row by row. At most one of the two has latent terms."""
        rows = np.repeat(np.arange(get_shape(first)[0]), np.diff(first.indptr))
        partner_counts = np.diff(second.indptr)[rows]
        validate_term_count(int(partner_counts.sum()))
        left = np.repeat(np.arange(first.nnz), partner_counts)
        right = expand_ranges(second.indptr[rows].astype(np.intp), partner_counts)
        coefficients, latent = np.divmod([first.indices[left], second.indices[right]], self.base)
        lower, product = coefficients.min(axis=0), coefficients.max(axis=0)
        if (is_new := lower > 0).any():
            count = self._coefficient_count
            pairs, inverse = np.unique(lower[is_new] * count + product[is_new], return_inverse=True)
            factors = [algebra.gather(self.coefficients, side) for side in np.divmod(pairs, count)]
            product[is_new] = self._add_coefficients(algebra.multiply(*factors))[inverse]
        entries = first.data[left] * second.data[right]
        columns = product * self.base + latent.min(axis=0)
        return sparse.csr_array(
            (entries, (rows[left], columns)), (get_shape(first)[0], _COLUMN_COUNT)
        )

    def _collapse(self, form: Form) -> Form:
        """Give each latent variable of each row one new coefficient, if that makes fewer terms.

        A recursion would otherwise gain terms at every step.
        """
        if form.nnz > _MAX_COLLAPSED_TERM_COUNT:
            return form
        rows = np.repeat(np.arange(get_shape(form)[0]), np.diff(form.indptr))
        coefficients, latent = np.divmod(form.indices, self.base)
        pairs, inverse = np.unique(rows * self.base + latent, return_inverse=True)
        if len(pairs) >= len(np.unique(form.indices)):
            return form
        terms = algebra.multiply(
            Constant(form.data), algebra.gather(self.coefficients, coefficients)
        )
        indices = self._add_coefficients(algebra.sum_by_index(terms, inverse, len(pairs)))
        rows, latent = np.divmod(pairs, self.base)
        return sparse.csr_array(
            (np.ones(len(pairs)), (rows, indices * self.base + latent)), form.shape
        )

    def _add_coefficients(self, node: Expression) -> Indices:
        self.coefficients.append(node)
        self._coefficient_count += node.size
        return np.arange(self._coefficient_count - node.size, self._coefficient_count)


def rewrite_linearly(node: Expression, latent_mask: int) -> Expression | None:
    """Rewrite a switch, a check or a triangular solve of latent variables by sums and products."""
    if not node.variables & latent_mask:
        return None
    if is_named(node, "check"):
        return algebra.broadcast(get_density_args(node)[0], node.size)
    if isinstance(node, Function) and is_triangular_solve(node):
        factors, vectors = map(Shaped, node.args, node.shapes)
        lower = tensors.to_shaped(np.tri(vectors.shape[-1]))
        inverse = tensors.apply_broadcast(algebra.multiply, tensors.invert_lower(factors), lower)
        return tensors.multiply_vectors(inverse, vectors).node
    if is_named(node, "switch"):
        condition, *branches = node.args
        zero, one = Constant(0), Constant(1)
        others = [zero if branch.variables & latent_mask else branch for branch in branches]
        total = algebra.apply("switch", condition, *others)
        for branch, flags in zip(branches, ((one, zero), (zero, one)), strict=True):
            if branch.variables & latent_mask:
                indicator = algebra.apply("switch", condition, *flags)
                total = algebra.add(total, algebra.multiply(indicator, branch))
        return total
    return None


def validate_term_count(count: float) -> None:
    """Reject a Gaussian part that is too dense to hold."""
    if count > _MAX_TERM_COUNT:
        raise InputError(
            f"the Gaussian part of pm_model is too dense: it has {count:,.0f} terms, and at most "
            f"{_MAX_TERM_COUNT:,} fit in memory. Integrate a latent Gaussian process out by hand "
            "(pm.gp.Marginal), or write a cumulative sum as pm.GaussianRandomWalk"
        )


def take_rows(form: Form, rows: Indices) -> Form:
    """Select rows, in time that does not depend on the number of columns."""
    lengths = np.diff(form.indptr)[rows].astype(np.intp)
    validate_term_count(int(lengths.sum()))
    entries = expand_ranges(form.indptr[rows].astype(np.intp), lengths)
    arrays = form.data[entries], form.indices[entries], np.append(0, np.cumsum(lengths))
    return sparse.csr_array(arrays, shape=(len(rows), get_shape(form)[1]))


def compress_columns(form: Form) -> tuple[sparse.csr_array, Indices]:
    """Drop the empty columns, and return the original index of those that remain."""
    columns, inverse = np.unique(form.indices, return_inverse=True)
    arrays = form.data, inverse, form.indptr
    return sparse.csr_array(arrays, shape=(get_shape(form)[0], len(columns))), columns


def _expand_columns(matrix: sparse.csr_array, columns: Indices) -> Form:
    matrix.sort_indices()
    arrays = matrix.data, columns[matrix.indices], matrix.indptr
    return sparse.csr_array(arrays, shape=(get_shape(matrix)[0], _COLUMN_COUNT))


def _build_diagonal(values: np.ndarray, columns: Indices) -> Form:
    is_present = values != 0
    arrays = values[is_present], columns[is_present], np.append(0, np.cumsum(is_present))
    return sparse.csr_array(arrays, shape=(len(values), _COLUMN_COUNT))
