"""The log density of `density.py` and its gradient, as one Numba function for all models.

PyTensor compiles a graph per sequence of blocks, which takes half a minute for each new formula.
This function loops over the blocks, so it is compiled once per installation. `check_twin` verifies
its values, and a test compares its gradient with PyTensor's. `d_x` is the derivative of the result
by x.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from ...analytic.inputs.arrays import Array
from .kernel_data import KernelData

# The kernel is one file, because Numba's cache does not notice a change to a callee in another.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_INTERNAL_OPTIONS: dict[str, Any] = _OPTIONS | {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_compile = njit(**_INTERNAL_OPTIONS)


@njit(cache=True, nogil=True, **_OPTIONS)
def evaluate_density(z: Array, data: KernelData) -> tuple[float, Array]:
    """Return the log density at `z`, of shape (dim,), and its gradient."""
    d_z = np.zeros(len(z))
    scale_count, pair_count = len(data.unknown_indices), len(data.etas)
    log_scales, d_log_scales = data.log_median.copy(), np.zeros(len(data.log_median))
    log_density, slopes = 0.0, np.zeros(scale_count)
    for j in range(scale_count):
        index = int(data.unknown_indices[j])
        deviation, slopes[j], curvature = _map_scale(z[j], j, data)
        log_scales[index] += deviation
        value, d_log_scales[index] = _evaluate_scale_prior(log_scales[index], data.scale_priors, j)
        log_density += value + math.log(slopes[j])
        d_z[j] = curvature / slopes[j]
    partial, d_atanh = np.zeros(pair_count), np.zeros(pair_count)
    for j in range(pair_count):
        atanh = data.partial_centre[j] + data.partial_width[j] * z[scale_count + j]
        shape = data.etas[j] + data.jacobian_exponents[j]
        partial[j] = math.tanh(atanh)
        log_density -= 2 * shape * math.log(math.cosh(atanh))
        d_atanh[j] = -2 * shape * partial[j]

    # These are indexed like w, whose first element is the constant 1.
    size, offset = data.starts[-1], scale_count + pair_count
    w, d_w, work = np.zeros(size), np.zeros(size), np.zeros((11, size))
    w[0] = 1
    for i in range(size - 1):
        work[_Z, i + 1] = z[offset + i]
    block_count = len(data.starts) - 1
    for block in range(block_count):
        log_density += _add_block(block, log_scales, partial, w, work, data)

    noise_precision = math.exp(-2 * log_scales[-1])
    rss = _evaluate_rss(w, d_w, -noise_precision / 2, data)
    log_density -= data.row_count * log_scales[-1] + rss * noise_precision / 2
    d_log_scales[-1] += rss * noise_precision - data.row_count

    for block in range(block_count - 1, -1, -1):
        _backpropagate_block(block, log_scales, partial, work, data, d_log_scales, d_atanh, d_w)
    for i in range(size - 1):
        d_z[offset + i] = work[_D_Z, i + 1]
    for j, index in enumerate(data.unknown_indices):
        d_z[j] += slopes[j] * d_log_scales[index]
    for j in range(pair_count):
        d_z[scale_count + j] = data.partial_width[j] * d_atanh[j]
    return log_density, d_z


# The rows of `work`: z, the prior mean m, the data's gradient, 1/√q, the deviation v along the
# block's axes and the prior scores; two derivatives; and three temporaries.
_Z, _MEAN, _GRADIENT, _WIDTH, _DEVIATION, _SCORE, _D_Z, _D_SCORE, _FIRST, _SECOND, _THIRD = range(
    11
)


@_compile
def _get_span(block: int, data: KernelData) -> range:
    """Return the block's indices in w. They are unsigned, so that loops over them vectorize."""
    return range(np.uintp(data.starts[block]), np.uintp(data.starts[block + 1]))


@_compile
def _add_block(
    block: int,
    log_scales: Array,
    partial: Array,
    w: Array,
    work: Array,
    data: KernelData,
) -> float:
    """Fill the block's part of `w` and `work`. Return its log prior and log Jacobian."""
    start, stop, effect = data.starts[block], data.starts[block + 1], data.effects[block]
    noise_precision = math.exp(-2 * log_scales[-1])
    sd = math.exp(log_scales[block] + data.sigma_exponent * log_scales[-1])
    for earlier in range(effect):
        p, source = (
            partial[data.pair_indices[block, earlier]],
            data.starts[block - effect + earlier],
        )
        for i in range(stop - start):
            work[_MEAN, start + i] += sd * p * work[_SCORE, source + i]
        sd *= math.sqrt(1 - p**2)
    if effect:
        _apply_rotation(block, work[_MEAN], work[_FIRST], True, data)
    _multiply_cross(block, w, work[_GRADIENT], False, data)

    total, squares = -data.prior_counts[block] * math.log(sd), data.prior_constants[block]
    inverse_variance, product = 1 / sd**2, 1.0
    for i in _get_span(block, data):
        work[_GRADIENT, i] += data.precision[i] * work[_FIRST, i]
        q = data.precision[i] * noise_precision + data.prior_precision[i] * inverse_variance
        gradient = work[_GRADIENT, i] * noise_precision + data.prior_cross[i] * inverse_variance
        width = work[_WIDTH, i] = 1 / math.sqrt(q)
        v = work[_DEVIATION, i] = (work[_Z, i] - gradient * width) * width
        squares += v * (2 * data.prior_cross[i] + data.prior_precision[i] * v)
    for i in _get_span(block, data):  # a logarithm per element would take half of the time
        product *= work[_WIDTH, i]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    _apply_rotation(block, work[_DEVIATION], w, False, data)
    for i in _get_span(block, data):
        work[_SCORE, i] = w[i] / sd
        w[i] += work[_MEAN, i]
    return total + math.log(product) - squares * inverse_variance / 2


@_compile
def _backpropagate_block(
    block: int,
    log_scales: Array,
    partial: Array,
    work: Array,
    data: KernelData,
    d_log_scales: Array,
    d_atanh: Array,
    d_w: Array,
) -> None:
    """Propagate the derivatives through `_add_block`."""
    start, stop, effect = data.starts[block], data.starts[block + 1], data.effects[block]
    noise_precision = math.exp(-2 * log_scales[-1])
    sd = math.exp(log_scales[block] + data.sigma_exponent * log_scales[-1])
    for earlier in range(effect):
        sd *= math.sqrt(1 - partial[data.pair_indices[block, earlier]] ** 2)

    d_log_sd = data.prior_constants[block] / sd**2 - data.prior_counts[block]
    for i in _get_span(block, data):
        work[_FIRST, i] = d_w[i] + work[_D_SCORE, i] / sd
        d_log_sd -= work[_D_SCORE, i] * work[_SCORE, i]
    _apply_rotation(block, work[_FIRST], work[_SECOND], True, data)
    d_noise_precision, inverse_variance = 0.0, 1 / sd**2
    for i in _get_span(block, data):
        v, prior, cross = work[_DEVIATION, i], data.prior_precision[i], data.prior_cross[i]
        d_v = work[_SECOND, i] - (cross + prior * v) * inverse_variance
        work[_D_Z, i] = d_v * work[_WIDTH, i]
        d_q = (work[_D_Z, i] * work[_Z, i] / 2 - d_v * v - 0.5) * work[_WIDTH, i] ** 2
        d_gradient = -d_v * work[_WIDTH, i] ** 2
        d_noise_precision += d_q * data.precision[i] + d_gradient * work[_GRADIENT, i]
        d_log_sd += (
            v * (2 * cross + prior * v) - 2 * (d_q * prior + d_gradient * cross)
        ) * inverse_variance
        work[_FIRST, i] = d_gradient * noise_precision
        work[_SECOND, i] = data.precision[i] * work[_FIRST, i]
    _multiply_cross(block, work[_FIRST], d_w, True, data)

    if effect:
        _apply_rotation(block, work[_SECOND], work[_THIRD], False, data)
    for earlier in range(effect - 1, -1, -1):
        pair, source = data.pair_indices[block, earlier], data.starts[block - effect + earlier]
        p = partial[pair]
        sd /= math.sqrt(1 - p**2)
        d_weight = 0.0  # the mean holds weight × the earlier scores, with weight = sd × p
        for i in range(stop - start):
            d_mean = d_w[start + i] + work[_THIRD, start + i]
            d_weight += d_mean * work[_SCORE, source + i]
            work[_D_SCORE, source + i] += sd * p * d_mean
        d_atanh[pair] += d_weight * sd * (1 - p**2) - p * d_log_sd
        d_log_sd += d_weight * sd * p
    d_log_scales[block] += d_log_sd
    d_log_scales[-1] += data.sigma_exponent * d_log_sd - 2 * noise_precision * d_noise_precision


@_compile
def _map_scale(z: float, j: int, data: KernelData) -> tuple[float, float, float]:
    """Return the deviation of `map_scales` for the unknown scale j, and its two derivatives."""
    deviation, slope, curvature = data.intercepts[j] + data.slopes[j] * z, data.slopes[j], 0.0
    for k in range(len(data.knots)):
        x, change = data.sharpness * z - data.knots[k], data.slope_changes[j, k]
        decay = math.exp(-abs(x))
        deviation += change * (max(x, 0.0) + math.log1p(decay)) / data.sharpness
        slope += change * (1.0 if x > 0 else decay) / (1 + decay)
        curvature += change * data.sharpness * decay / (1 + decay) ** 2
    return deviation, slope, curvature


@_compile
def _evaluate_scale_prior(log_scale: float, priors: Array, j: int) -> tuple[float, float]:
    """Return `compute_scale_log_prior` with the Jacobian of the logarithm, and its derivative."""
    u = log_scale - priors[0, j]
    a, c, d = priors[1, j], priors[3, j], priors[4, j]
    rising = priors[2, j] * math.exp(2 * u) if priors[2, j] else 0.0
    falling = priors[5, j] * math.exp(-2 * u) if priors[5, j] else 0.0
    softplus = max(2 * u, 0.0) + math.log1p(math.exp(-2 * abs(u)))
    value = log_scale - (a * u + rising + falling + c * softplus + d * u**2)
    return value, 1 - (a + 2 * (rising - falling) + c * (1 + math.tanh(u)) + 2 * d * u)


@_compile
def _evaluate_rss(w: Array, d_w: Array, factor: float, data: KernelData) -> float:
    """Return wᵀGw, and set `d_w` to its gradient times `factor`."""
    count = len(data.dense_indices)
    dense, d_dense = np.zeros(count), np.zeros(count)
    for j in range(count):
        dense[j] = w[data.dense_indices[j]]
    _add_product(data.dense_gram, dense, d_w, False)
    _add_product(data.dense_gram, w, d_dense, True)
    for j in range(count):
        d_w[data.dense_indices[j]] += d_dense[j]
    for k in range(len(data.gram_values)):
        d_w[data.gram_rows[k]] += data.gram_values[k] * w[data.gram_columns[k]]
        d_w[data.gram_columns[k]] += data.gram_values[k] * w[data.gram_rows[k]]
    rss = 0.0
    for i in range(len(w)):
        rss += w[i] * d_w[i] / 2
        d_w[i] *= factor
    return rss


@_compile
def _apply_rotation(
    block: int, source: Array, target: Array, transpose: bool, data: KernelData
) -> None:
    """Set the block's part of `target` to its rotation, or the transpose, times `source`."""
    start, stop = data.starts[block], data.starts[block + 1]
    matrix = data.rotations[data.rotation_starts[block] : data.rotation_starts[block + 1]]
    for i in _get_span(block, data):
        target[i] = 0.0 if len(matrix) else source[i]
    if len(matrix):
        _add_product(matrix, source[start:stop], target[start:stop], transpose)


@_compile
def _multiply_cross(
    block: int, source: Array, target: Array, transpose: bool, data: KernelData
) -> None:
    """Add the block's `cross`, or the transpose, times `source` to `target`."""
    start, stop = data.starts[block], data.starts[block + 1]
    matrix = data.crosses[data.cross_starts[block] : data.cross_starts[block + 1]]
    if len(matrix) and transpose:
        _add_product(matrix, source[start:stop], target[:start], transpose)
    elif len(matrix):
        _add_product(matrix, source[:start], target[start:stop], transpose)
    rows, columns = (data.columns, data.rows) if transpose else (data.rows, data.columns)
    for k in range(np.uintp(data.entry_starts[block]), np.uintp(data.entry_starts[block + 1])):
        target[rows[k]] += data.values[k] * source[columns[k]]


@_compile
def _add_product(matrix: Array, source: Array, target: Array, transpose: bool) -> None:
    """Add a flattened row-major matrix, or its transpose, times `source` to `target`."""
    width = len(target) if transpose else len(source)
    for i in range(len(matrix) // width):
        row = matrix[i * width : (i + 1) * width]
        if transpose:
            for j in range(width):
                target[j] += row[j] * source[i]
        else:
            total = 0.0
            for j in range(width):
                total += row[j] * source[j]
            target[i] += total
