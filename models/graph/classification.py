"""Finds the latent variables: those in which the log density is a polynomial of degree 2.

Every variable starts as latent. It becomes a hyperparameter if it enters any operation other than
a sum, a product, a square or a rearrangement, and then as long as the degree exceeds 2.
"""

from collections.abc import Sequence

from .algebra import is_named
from .expression import Elementwise, Expression, Function, sort_ancestors
from .model_graph import ModelGraph

# Above this size, a few means under a covariance that varies are cheaper as hyperparameters.
_MAX_INVERTED_SIZE, _FEW_PARAMETERS = 32, 4


def get_density_args(node: Expression) -> Sequence[Expression]:
    """Get the arguments of `node`, less the condition of a parameter check.

    A check of latent variables can only restate what their transform ensures, such as a zero sum.
    """
    return node.args[:1] if is_named(node, "check") else node.args


def is_triangular_solve(node: Expression) -> bool:
    """Return whether `node` is L⁻¹v, which is linear in v."""
    return isinstance(node, Function) and node.name == "solve_lower"


def find_latent_variables(graph: ModelGraph) -> int:
    """Find the latent variables, as a bit mask."""

    def count_parameters(mask: int) -> int:
        return sum(v.coordinates.size for v in graph.variables if v.coordinates.variables & mask)

    values = [variable.value for variable in graph.variables]
    nodes = sort_ancestors([*graph.terms, *values], get_density_args)
    latent = (1 << len(graph.variables)) - 1
    for node in nodes:
        for arg in _list_nonlinear_args(node):
            latent &= ~arg.variables
    for node in nodes:
        if isinstance(node, Function) and is_triangular_solve(node):
            means = node.args[1].variables & latent
            if (
                node.shapes[1][-1] > _MAX_INVERTED_SIZE
                and count_parameters(means) <= _FEW_PARAMETERS
            ):
                latent &= ~means

    while True:
        # For a node of degree 2: the variables whose demotion would lower it most cheaply.
        quadratic: dict[Expression, int] = {}
        excess = 0
        for node in nodes:
            factors = [arg for arg in get_density_args(node) if arg.variables & latent]
            inherited = [quadratic[arg] for arg in factors if arg in quadratic]
            is_product = is_named(node, "square") or (is_named(node, "mul") and len(factors) == 2)
            if is_product and inherited:
                excess = inherited[0]
                break
            if inherited:
                quadratic[node] = inherited[0]
            elif is_product and factors:
                masks = [arg.variables & latent for arg in factors]
                quadratic[node] = min(masks, key=count_parameters)
        excess = excess or next((quadratic[value] for value in values if value in quadratic), 0)
        if not excess:
            return latent
        latent &= ~excess


def _list_nonlinear_args(node: Expression) -> Sequence[Expression]:
    if is_named(node, "switch") or is_triangular_solve(node):
        return node.args[:1]
    if is_named(node, "add", "mul", "square", "check"):
        return ()
    return node.args if isinstance(node, Elementwise | Function) else ()
