"""The LKJ prior on the correlations above a matrix's diagonal, in `numpy.triu_indices` order.

A correlation matrix C = LLᵀ corresponds one to one to partial correlations p_ij in (−1, 1), i < j:

    L_ji = p_ij √(1 − Σ_{m<i} L_jm²).

Under LKJ(η) they are independent, and p_ij is Beta(a, a) on (−1, 1) with a = η + (size − 2 − i)/2
(Lewandowski, Kurowicka and Joe, 2009). The loops are unrolled, as the matrices are small. Each
function takes arrays of shape (…, pairs) from the array module `xp`, NumPy or PyTensor.
"""

import math
from itertools import combinations
from types import ModuleType

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.special import betaln

from ..analytic.inputs.arrays import Array
from .twins import Tensor

type Cholesky = list[list[Tensor]]  # the rows of L, up to the diagonal


def build_cholesky(partial: Tensor, size: int, xp: ModuleType) -> Cholesky:
    """Build L from the partial correlations."""
    rows: Cholesky = [[] for _ in range(size)]
    remainders: list[Tensor] = [1.0] * size
    for index, (_, j) in enumerate(combinations(range(size), 2)):
        rows[j].append(partial[..., index] * remainders[j])
        remainders[j] = remainders[j] * xp.sqrt(1 - partial[..., index] ** 2)
    return [[*row, remainder] for row, remainder in zip(rows, remainders, strict=True)]


def compute_correlations(partial: Tensor, size: int, xp: ModuleType) -> Tensor:
    """Compute the correlations from the partial correlations."""
    rows = build_cholesky(partial, size, xp)
    pairs = combinations(range(size), 2)
    return xp.stack(
        [sum(a * b for a, b in zip(rows[i], rows[j], strict=False)) for i, j in pairs], axis=-1
    )


def compute_partial_correlations(correlations: Tensor, size: int, xp: ModuleType) -> Tensor:
    """Invert `compute_correlations`."""
    rows: Cholesky = [[] for _ in range(size)]
    remainders: list[Tensor] = [1.0] * size
    partial = []
    for index, (i, j) in enumerate(combinations(range(size), 2)):
        explained = sum(a * b for a, b in zip(rows[i], rows[j], strict=True))
        rows[j].append((correlations[..., index] - explained) / remainders[i])
        partial.append(rows[j][i] / remainders[j])
        remainders[j] = remainders[j] * xp.sqrt(1 - partial[-1] ** 2)
    return xp.stack(partial, axis=-1)


def get_jacobian_exponents(size: int) -> Array:
    """Return e, with |∂ correlations/∂ partial| = Π (1 − p_ij²)^e_ij. The Beta's a is η + e."""
    return (size - 2 - np.triu_indices(size, 1)[0]) / 2


class _PartialCorrelationTransform(Transform):
    """The sampler's coordinates are atanh of the partial correlations."""

    name = "partial"
    ndim_supp = 1

    def __init__(self, size: int) -> None:
        self.size = size

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.arctanh(compute_partial_correlations(value, self.size, pt))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return compute_correlations(pt.tanh(value), self.size, pt)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        log_cosh: Tensor = pt.log(pt.cosh(value))
        return -2 * log_cosh @ (get_jacobian_exponents(self.size) + 1)


def _count_rows(pair_count: int) -> int:
    return round((1 + math.sqrt(1 + 8 * pair_count)) / 2)


class _PackedLKJRV(RandomVariable):
    name = "packed_lkj"
    signature = "(k)->(k)"
    dtype = "float64"
    _print_name = ("LKJ", r"\operatorname{LKJ}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, shapes: Array, size: Tensor) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        partial = (
            2 * rng.beta(shapes, shapes, None if size is None else (*size, shapes.shape[-1])) - 1
        )
        return compute_correlations(partial, _count_rows(shapes.shape[-1]), np)


class _PackedLKJ(pm.Continuous):
    """Its parameter `shapes` holds the a of each partial correlation."""

    rv_op = _PackedLKJRV()

    @classmethod
    def dist(cls, shapes: Array, **kwargs: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        return super().dist([shapes], **kwargs)

    @staticmethod
    def support_point(rv: Tensor, size: Tensor, shapes: Tensor) -> Tensor:
        return pt.zeros(rv.shape)

    @staticmethod
    def logp(value: Tensor, shapes: Tensor) -> Tensor:
        size = _count_rows(shapes.type.shape[-1])
        partial = compute_partial_correlations(value, size, pt)
        exponents = shapes - 1 - get_jacobian_exponents(size)
        terms = exponents * pt.log1p(-(partial**2)) - betaln(shapes, np.float64(0.5))
        return pt.switch(pt.all(abs(partial) < 1, axis=-1), terms.sum(axis=-1), -np.inf)


def add_lkj_prior(name: str, size: int, eta: float, dims: tuple[str, ...]) -> Tensor:
    """Add the correlations `name` ~ LKJ(eta) of a `size` × `size` matrix to the open model."""
    transform = _PartialCorrelationTransform(size)
    shapes = eta + get_jacobian_exponents(size)
    return _PackedLKJ(name, shapes, dims=dims, default_transform=transform)
