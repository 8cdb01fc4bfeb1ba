"""Splits the log density into a constant, terms in θ alone, and a quadratic form in z.

The density is a weighted sum of its nodes' elements. Starting from the top with weight 1, each
linear operation passes its weights on to its arguments, as in reverse-mode differentiation. What
remains are functions of θ, and products of two expressions that are affine in z.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...analytic.inputs.arrays import Array
from ...analytic.integration.forms import Indices
from . import algebra
from .affine_reader import AffineReader, compress_columns, rewrite_linearly
from .algebra import is_named
from .expression import Constant, Expression, Function, Gather, Linear
from .model_graph import ModelGraph
from .noncentering import standardize


@dataclass(frozen=True, eq=False)
class Decomposition:
    """log p = constant + Σ weights · terms(θ) − ½ Σ (left @ t) × (right @ t), for the terms t.

    Term k is `coefficients[term_coefficient[k]]` × the latent coordinate `term_latent[k]`, or × 1
    where that index is the number of coordinates.
    """

    is_latent: np.ndarray  # by coordinate
    constant: float
    terms: list[tuple[Array, Expression]]
    coefficients: Expression
    term_latent: Indices
    term_coefficient: Indices
    left: sparse.csr_array
    right: sparse.csr_array
    outputs: sparse.csr_array  # a row per parameter, which is empty for a hyperparameter
    hyperparameters: Expression  # an element per parameter, which is 0 for a latent one
    standardized: Expression  # the latent coordinates, and θ, as a function of u
    log_jacobian: Expression  # of u with respect to those, which the density includes


@np.errstate(all="ignore")
def decompose(graph: ModelGraph, latent_mask: int) -> Decomposition:
    """Decompose the log density, in non-centred coordinates."""
    log_jacobian, standardized = list[Expression](), list[Expression]()
    substitutions: dict[Expression, Expression] = {}
    is_latent = [bool(v.coordinates.variables & latent_mask) for v in graph.variables]
    for variable, latent in zip(graph.variables, is_latent, strict=True):
        change = standardize(variable, latent_mask) if latent else None
        standardized.append(change.residual if change else variable.coordinates)
        if change:
            substitutions |= {
                variable.coordinates: change.coordinates,
                change.residual: change.latent,
            }
            log_jacobian += change.log_jacobian
    constant, hyperparameter_terms, products = _collect_terms(
        [*graph.terms, *log_jacobian], latent_mask
    )

    reader = AffineReader(graph.dim, latent_mask, substitutions)
    values = [variable.value for variable in graph.variables]
    zeros = [Constant(np.zeros(value.size)) for value in values]
    groups = (
        [algebra.multiply(Constant(-2), left) for left, _ in products],
        [right for _, right in products],
        [
            value if latent else zero
            for value, zero, latent in zip(values, zeros, is_latent, strict=True)
        ],
    )
    forms = [reader.read(node) for group in groups for node in group]
    matrix, columns = compress_columns(sparse.csr_array(sparse.vstack(forms, format="csr")))
    row_count = sum(right.size for _, right in products)
    term_coefficient, term_latent = np.divmod(columns, reader.base)
    used, term_coefficient = np.unique(term_coefficient, return_inverse=True)
    return Decomposition(
        np.repeat(is_latent, [variable.coordinates.size for variable in graph.variables]),
        constant,
        hyperparameter_terms,
        algebra.gather(reader.coefficients, used),
        term_latent,
        term_coefficient,
        matrix[:row_count],
        matrix[row_count : 2 * row_count],
        matrix[2 * row_count :],
        algebra.concatenate(
            [
                zero if latent else value
                for value, zero, latent in zip(values, zeros, is_latent, strict=True)
            ]
        ),
        algebra.concatenate(standardized),
        algebra.sum_all(algebra.concatenate(log_jacobian)),
    )


def _collect_terms(
    terms: Sequence[Expression], latent_mask: int
) -> tuple[float, list[tuple[Array, Expression]], list[tuple[Expression, Expression]]]:
    constant, hyperparameter_terms, products = 0.0, [], []
    weights: dict[Expression, Expression] = {}
    queue: list[tuple[int, Expression]] = []

    def add_weight(node: Expression, weight: Expression) -> None:
        weight = algebra.sum_all(weight) if node.size == 1 else weight
        if node not in weights:
            heapq.heappush(queue, (-node.serial, node))
        weights[node] = algebra.add(weights[node], weight) if node in weights else weight

    for term in terms:
        add_weight(term, Constant(np.ones(term.size)))
    while queue:
        node = heapq.heappop(queue)[1]
        weight, is_latent = weights.pop(node), bool(node.variables & latent_mask)
        factors = [arg for arg in node.args if arg.variables & latent_mask]
        if algebra.is_equal(weight, 0):
            continue
        if not is_latent and not isinstance(weight, Constant):
            add_weight(algebra.multiply(weight, node), Constant(np.ones(node.size)))
        elif isinstance(node, Constant) and isinstance(weight, Constant):
            constant += weight.value[weight.value != 0] @ node.value[weight.value != 0]
        elif is_named(node, "check"):
            add_weight(node.args[0], weight)
            for condition in _split_conjunction(node.args[1]):
                if not condition.variables & latent_mask:
                    barrier = algebra.apply("check", Constant(0), condition)
                    hyperparameter_terms.append((np.ones(barrier.size), barrier))
        elif rewritten := rewrite_linearly(node, latent_mask):
            add_weight(rewritten, weight)
        elif is_latent and (
            is_named(node, "square") or (is_named(node, "mul") and len(factors) == 2)
        ):
            right = algebra.broadcast(factors[-1], node.size)
            products.append((algebra.multiply(weight, factors[0]), right))
        elif passed := list(_pass_weight(node, weight, latent_mask)):
            for arg, arg_weight in passed:
                add_weight(arg, arg_weight)
        elif is_latent:
            products.append((algebra.multiply(weight, node), Constant(np.ones(node.size))))
        else:
            used = np.flatnonzero(weight.example)
            hyperparameter_terms.append((weight.example[used, 0], algebra.gather([node], used)))
    return float(constant), hyperparameter_terms, products


def _pass_weight(
    node: Expression, weight: Expression, latent_mask: int
) -> Iterator[tuple[Expression, Expression]]:
    """Apply the transpose of a linear operation to its weights."""
    if isinstance(node, Gather):
        stops = np.cumsum([arg.size for arg in node.args])
        total = algebra.sum_by_index(weight, node.indices, stops[-1])
        for arg, stop in zip(node.args, stops, strict=True):
            yield arg, algebra.gather([total], np.arange(stop - arg.size, stop))
    elif isinstance(node, Linear):
        yield node.args[0], algebra.transform(node.matrix.T, weight)
    elif is_named(node, "add"):
        yield from ((arg, weight) for arg in node.args)
    elif is_named(node, "mul"):
        factor, arg = sorted(node.args, key=lambda arg: bool(arg.variables & latent_mask))
        if isinstance(factor, Constant) or arg.variables & latent_mask:
            yield arg, algebra.multiply(weight, factor)


def _split_conjunction(condition: Expression) -> Iterator[Expression]:
    """Undo `all`, which would make a vector's independent elements look dependent."""
    is_stack = isinstance(condition, Gather) and condition.size == sum(
        arg.size for arg in condition.args
    )
    if is_stack or (isinstance(condition, Function) and condition.name == "All"):
        for arg in condition.args:
            yield from _split_conjunction(arg)
    elif not algebra.is_equal(condition, 1):
        yield condition
