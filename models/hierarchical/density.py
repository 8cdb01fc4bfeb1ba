"""The map from the sampler's coordinates z to the model's, and the log density from the sums.

z holds the unknown log scales, the partial correlations, then each block. For a block with the
prior N(m, t²) and data precision d, along each of its axes,

    q = d/σ² + 1/t²,    w − m = −(cross @ earlier w + d m)/(σ² q) + z/√q.

Where the data dominate this is the centred form, and where the prior does, the non-centred one. The
map takes z of shape (…, dim) from the array module `xp`: PyTensor to sample, NumPy for the draws.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
import pytensor.tensor as pt
from scipy import sparse

from ..lkj import Cholesky, build_cholesky
from ..twins import Tensor
from .blocks import BlockShape
from .scales import compute_scale_log_prior, map_scales

type Data = Mapping[str, Tensor]


@dataclass
class State:
    """The model's quantities at one z. The last axis of each array is its own.

    Attributes
    ----------
    log_scales
        One per block, then log σ.
    w
        1, then the coefficients of the blocks so far.
    log_jacobian
        log |∂(w, scales, correlations)/∂z|, up to a constant.
    log_prior
        Of w and the correlations, up to a constant.
    blocks
        Each block's part of w.
    partial_correlations
        By the index of the first block of each correlated run.
    """

    log_scales: Tensor
    w: Tensor
    log_jacobian: Tensor
    log_prior: Tensor = 0.0
    blocks: list[Tensor] = field(default_factory=list)
    partial_correlations: dict[int, Tensor] = field(default_factory=dict)


def compute_state(shapes: tuple[BlockShape, ...], z: Tensor, data: Data, xp: ModuleType) -> State:
    """Map z to the scales, the correlations and the coefficients."""
    start = data["slopes"].shape[0]
    log_scales, log_jacobian = map_scales(z[..., :start], data, xp)
    state = State(log_scales, xp.ones_like(z[..., 0])[..., None], log_jacobian)
    start = _add_correlations(state, shapes, z, start, data, xp)

    log_sigma = log_scales[..., -1, None]
    cholesky: Cholesky = [[1.0]]
    scores: list[Tensor] = []
    for index, shape in enumerate(shapes):
        if shape.effect == 0:
            partial, scores = state.partial_correlations.get(index), []
            partial = None if partial is None else partial[..., None, :]
            cholesky = build_cholesky(partial, shape.effect_count, xp)
        *weights, remainder = cholesky[shape.effect]
        sd = xp.exp(log_scales[..., index, None] + data["sigma_exponent"] * log_sigma)
        mean = sd * sum(w * s for w, s in zip(weights, scores, strict=True)) if weights else None
        suffix = f"_{index}"
        arrays = {k.removesuffix(suffix): v for k, v in data.items() if k.endswith(suffix)}
        own_z = z[..., start : (start := start + arrays["precision"].shape[0])]
        noise_precision = xp.exp(-2 * log_sigma)
        scores.append(
            _add_block(state, shape, arrays, own_z, mean, sd * remainder, noise_precision, xp)
        )
    return state


def _add_correlations(
    state: State,
    shapes: tuple[BlockShape, ...],
    z: Tensor,
    start: Tensor,
    data: Data,
    xp: ModuleType,
) -> Tensor:
    """Add the partial correlations to `state`, and return the index in z after them."""
    counts = {
        index: math.comb(shape.effect_count, 2)
        for index, shape in enumerate(shapes)
        if shape.effect == 0 and shape.effect_count > 1
    }
    if not counts:
        return start
    stop = start + sum(counts.values())
    unconstrained = data["partial_centre"] + data["partial_width"] * z[..., start:stop]
    partial, log_slope = xp.tanh(unconstrained), -2 * xp.log(xp.cosh(unconstrained))  # log(1 − p²)
    state.log_jacobian = state.log_jacobian + log_slope @ (data["jacobian_exponents"] + 1)
    state.log_prior = state.log_prior + log_slope @ (data["etas"] - 1)  # (η − 1) log det C
    for index, count in counts.items():
        state.partial_correlations[index], partial = partial[..., :count], partial[..., count:]
    return stop


def _add_block(
    state: State,
    shape: BlockShape,
    arrays: Data,
    z: Tensor,
    mean: Tensor | None,
    sd: Tensor,
    noise_precision: Tensor,
    xp: ModuleType,
) -> Tensor:
    """Add a block with the prior N(`mean` or 0, `sd`²) to `state`, and return its prior scores."""
    is_diagonal = shape.kind == "diagonal"
    gradient = _multiply_sparse(arrays, state.w, xp) if is_diagonal else state.w @ arrays["cross"].T
    if mean is not None:
        gradient = gradient + arrays["precision"] * (
            mean if is_diagonal else mean @ arrays["rotation"]
        )
    gradient = gradient * noise_precision + arrays["prior_cross"] / sd**2
    precision = arrays["precision"] * noise_precision + arrays["prior_precision"] / sd**2
    v = z / xp.sqrt(precision) - gradient / precision
    deviation = v if is_diagonal else v @ arrays["rotation"].T

    state.blocks.append(deviation if mean is None else mean + deviation)
    state.w = xp.concatenate([state.w, state.blocks[-1]], axis=-1)
    state.log_jacobian = state.log_jacobian - xp.log(precision).sum(axis=-1) / 2
    squares = (v * (2 * arrays["prior_cross"] + arrays["prior_precision"] * v)).sum(axis=-1)
    state.log_prior = (
        state.log_prior
        - (arrays["prior_constant"] + squares) / sd[..., 0] ** 2 / 2
        - arrays["prior_count"] * xp.log(sd[..., 0])
    )
    return deviation / sd


def _multiply_sparse(arrays: Data, w: Tensor, xp: ModuleType) -> Tensor:
    rows, columns, values = arrays["rows"], arrays["columns"], arrays["values"]
    size = arrays["precision"].shape[0]
    if xp is np:
        return w @ sparse.csr_array((values, (columns, rows)), (w.shape[-1], size))
    return xp.zeros(size)[rows].inc(values * w[columns])


def compute_log_density(shapes: tuple[BlockShape, ...], z: Tensor, data: Data) -> Tensor:
    """Build the graph of log prior + log likelihood + log Jacobian."""
    state = compute_state(shapes, z, data, pt)
    w, log_sigma = state.w, state.log_scales[-1]
    rss = w @ (data["dense_gram"] @ w[data["dense_indices"]])
    if "gram_values" in data:
        rss += (data["gram_values"] * w[data["gram_rows"]] * w[data["gram_columns"]]).sum()
    log_likelihood = -data["row_count"] * log_sigma - rss * (-2 * log_sigma).exp() / 2
    log_prior = state.log_prior + compute_scale_log_prior(state.log_scales, data)
    return log_prior + log_likelihood + state.log_jacobian
