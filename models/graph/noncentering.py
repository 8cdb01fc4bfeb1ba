"""Rewrites a latent variable v, whose prior has the residual r = (v − μ)/σ, as v = μ + σ r.

In v, a scale near 0 adds 1/σ² to the precision of both v and μ, and the data's precision is lost
to rounding. In r the prior's precision is 1. Any invertible change of variables leaves the
posterior as it is, so a variable whose residual cannot be inverted simply stays centred.
"""

from typing import NamedTuple

import numpy as np

from . import algebra, tensors
from .algebra import is_named
from .classification import get_density_args, is_triangular_solve
from .expression import Constant, Expression, Function, Gather, Input, sort_ancestors
from .model_graph import FreeVariable
from .tensors import Shaped


class Standardization(NamedTuple):
    """v as a function of `latent`, which takes the place of `residual`."""

    residual: Expression
    latent: Input
    coordinates: Expression
    log_jacobian: list[Expression]  # all their elements add up to log |∂v/∂r|


def standardize(variable: FreeVariable, latent_mask: int) -> Standardization | None:
    """Invert the operations from the coordinates to the residual that its prior squares."""
    target, own = variable.coordinates, variable.coordinates.variables
    nodes = sort_ancestors([variable.log_prior], get_density_args)
    squares = [node for node in nodes if is_named(node, "square") and node.variables & own]
    if len(squares) != 1 or squares[0].size != target.size:
        return None
    node = residual = squares[0].args[0]
    latent = Input(target.span, own.bit_length() - 1)
    solved: Expression = latent
    log_jacobian, is_needed = list[Expression](), False
    while node is not target:
        inner = [arg for arg in node.args if arg.variables & own]
        others = [arg for arg in node.args if not arg.variables & own]
        if len(inner) != 1 or inner[0].size != target.size:
            return None
        if is_named(node, "add"):
            solved, is_needed = algebra.add(solved, algebra.negate(others[0])), True
        elif is_named(node, "mul") and not others[0].variables & latent_mask:
            factor = others[0]
            if isinstance(factor, Constant) and not factor.value.all():
                return None
            scale = factor.args[0] if is_named(factor, "reciprocal") else None
            scale = scale or algebra.apply("reciprocal", factor)
            solved = algebra.multiply(solved, scale)
            log_jacobian.append(algebra.broadcast(_compute_log_magnitude(scale), target.size))
        elif isinstance(node, Gather) and not others and len(set(node.indices)) == target.size:
            solved = algebra.gather([solved], np.argsort(node.indices))
        elif isinstance(node, Function) and is_triangular_solve(node):
            factors, shape = Shaped(node.args[0], node.shapes[0]), node.shapes[1]
            lower = tensors.apply_broadcast(
                algebra.multiply, factors, tensors.to_shaped(np.tri(shape[-1]))
            )
            solved, is_needed = tensors.multiply_vectors(lower, Shaped(solved, shape)).node, True
            diagonal = factors.take(factors.positions.diagonal(0, -2, -1)).broadcast_to(shape)
            log_jacobian.append(_compute_log_magnitude(diagonal.node))
        else:
            return None
        node = inner[0]
    # With a mean of 0, nothing cancels.
    return Standardization(residual, latent, solved, log_jacobian) if is_needed else None


def _compute_log_magnitude(node: Expression) -> Expression:
    return algebra.apply("log", node if is_named(node, "exp") else algebra.apply("abs", node))
