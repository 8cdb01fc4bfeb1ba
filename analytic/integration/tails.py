"""The tails of p(θ | data) along rays from a mode: is it proper, and which moments exist?

Along a ray at distance r, the integral of p |g|ᵏ converges only if r p |g|ᵏ falls as r grows. That
is tested at the two farthest points that float64 can evaluate, where a power law has set in.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..inputs.arrays import Array
from .integrand import ConditionallyGaussianModel
from .modes import Mode
from .transport import Transport

_DISTANCES = np.r_[np.geomspace(1e-3, 0.25, 4), np.geomspace(0.7, 300, 18), 2e3, 3e4, 1e6, 1e8]
_SLICE_SCORES = np.array([0.7, 1.5, 2.5, 3.5])
_MIN_DECAY = 0.03  # of log(r p |g|ᵏ) between the two points
_MAX_ERROR = 3e-3  # of a log density that takes part
_NEGLIGIBLE_FALL = 40
_UNBOUNDED = 1e10  # a log density that no data reach: the search ran until overflow
_UNDERFLOW = 1e4  # a fall in the log density beyond which an expensive ray is dropped


@dataclass(frozen=True, eq=False)
class Tails:
    """What the rays show.

    Attributes
    ----------
    transport : Transport
        Fitted to the density's slices through the mode.
    center, scale : ndarray, shape (parameters,)
        A rough location and spread of each parameter.
    moment_count : ndarray of int, shape (parameters,)
        How many of the first two moments exist.
    divergent_mean : ndarray, shape (parameters,)
        ±∞ or NaN, for a mean that does not exist.
    """

    transport: Transport
    center: Array
    scale: Array
    moment_count: np.ndarray
    divergent_mean: Array


@np.errstate(all="ignore")
def examine_tails(model: ConditionallyGaussianModel, mode: Mode) -> Tails:
    """Follow the rays along the axes of the mode's frame, the coordinates, and its longest axis.

    Each of `model.ridges` counts as one more coordinate.

    Raises
    ------
    InputError
        If the posterior is improper.
    """
    sds = np.linalg.norm(mode.frame, axis=1)
    longest = mode.frame @ np.linalg.svd(mode.frame / sds[:, None])[2][0]
    ridges = [ridge / np.linalg.norm(ridge / sds) for ridge in model.ridges]
    directions = np.vstack([mode.frame.T, np.diag(sds), *ridges, longest])
    directions = directions[: 1 if model.dim == 1 else None]
    at_mode = model.evaluate(mode.location[None])
    center, variance = at_mode.means[0], at_mode.variances[0]
    moment_count, divergent_mean = np.full(len(center), 2), np.zeros(len(center))
    rays = np.stack([directions, -directions], axis=1).reshape(-1, model.dim)
    nodes = mode.location + _DISTANCES[:, None] * rays[:, None]
    log_density, error = _evaluate_rays(model, nodes, mode)
    fall = mode.log_density - log_density

    slices = np.array([_find_slice_points(values) for values in fall[: 2 * model.dim]])
    near = model.evaluate(mode.location + slices[:, :1] * rays[: 2 * model.dim])
    deviations = np.nan_to_num(near.means - center, posinf=0, neginf=0)
    scale = np.sqrt(variance + (deviations**2).sum(axis=0) / (2 * _SLICE_SCORES[0] ** 2))

    for ray, (direction, falls, errors) in enumerate(zip(rays, fall, error, strict=True)):
        usable_count = int(np.argmax(np.append(errors > _MAX_ERROR, True)))
        is_declared = 0 <= ray // 2 - 2 * model.dim < len(ridges)
        falls, is_axis = falls[:usable_count], np.count_nonzero(direction) == 1 or is_declared
        has_overflowed = usable_count < 4 and mode.log_density > _UNBOUNDED
        is_ridge = (
            model.dim > 1
            and ray >= len(rays) - 2
            and (falls[_DISTANCES[:usable_count] < 100] < 0.5).sum() > 17
        )
        if has_overflowed or is_ridge:
            raise InputError(_describe_improper(model, direction / sds))
        if usable_count < 2 or not np.isfinite(falls).all():
            continue
        last = slice(usable_count - 2, usable_count)
        growth = np.diff(np.log(_DISTANCES[last]) - falls[last]).item() + _MIN_DECAY
        # Close to the mode r p still grows for any density, so nothing can be concluded there.
        if _DISTANCES[usable_count - 1] < 4 and falls[-1] > 1e-3:
            continue
        # Deep in a tail, only a plateau along an axis counts: a tilted ray crosses ridges.
        is_plateau = is_axis and abs(falls[-1] - falls[-2]) < 1e-6 + 1e-12 * falls[-1]
        if growth > 0 and (falls[-1] < _NEGLIGIBLE_FALL or is_plateau):
            raise InputError(_describe_improper(model, direction / sds))
        is_steady = is_axis and (np.diff(falls[-4:]) > 0).all()
        if growth > 0 or not (falls[-1] < _NEGLIGIBLE_FALL or is_steady):
            continue
        far = model.evaluate(nodes[ray, last])
        magnitude = np.log(np.hypot(far.means - center, np.sqrt(far.variances + scale**2)))
        rise = magnitude[1] - magnitude[0]
        has_no_mean = growth + rise > 0
        moment_count = np.minimum(moment_count, 2 - (growth + 2 * rise > 0) - has_no_mean)
        one_sided = np.where(far.variances[1] > 0, np.nan, (far.means[1] - center) * np.inf)
        divergent_mean += np.where(has_no_mean, one_sided, 0)

    quantiles = np.hstack([-slices[1::2, ::-1], slices[::2]])
    scores = np.append(-_SLICE_SCORES[::-1], _SLICE_SCORES)
    transport = Transport.from_quantiles(mode.location, mode.frame, quantiles, scores)
    return Tails(transport, center, scale.clip(1e-300), moment_count, divergent_mean)


def _evaluate_rays(model: ConditionallyGaussianModel, nodes: Array, mode: Mode) -> Array:
    """Evaluate outward in a few steps, and drop each ray once it has ended."""
    results = np.zeros((2, *nodes.shape[:2]))
    results[0], is_open = -np.inf, np.ones(len(nodes), bool)
    step_count = 1 if model.cost < 1e5 else len(_DISTANCES) // 2
    for columns in np.array_split(np.arange(len(_DISTANCES)), step_count):
        index = np.ix_(np.flatnonzero(is_open), columns)
        results[:, *index] = model.compute_densities(nodes[index])
        log_density, error = results[:, :, columns[-1]]
        is_open &= (mode.log_density - log_density < _UNDERFLOW) & (error < _MAX_ERROR)
    return results


def _find_slice_points(fall: Array) -> Array:
    """Find the distances at which the density has fallen as a Normal has at `_SLICE_SCORES`."""
    scores = np.sqrt(2 * np.maximum.accumulate(fall.clip(1e-12, 1e3)))
    return np.exp(np.interp(np.log(_SLICE_SCORES), np.log(scores), np.log(_DISTANCES)))


def _describe_improper(model: ConditionallyGaussianModel, direction: Array) -> str:
    axis = int(np.argmax(np.abs(direction)))
    name = model.coordinate_names[axis]
    return (
        f"the posterior is improper: its density does not decay fast enough as {name} "
        f"{'increases' if direction[axis] > 0 else 'decreases'}, so it has no finite integral. "
        f"Give {name} a proper prior that is not extremely vague, or add data that bound it"
    )
