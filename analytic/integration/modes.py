"""The search for every mode of p(θ | data), by Newton's method from many starts at once.

No refinement of a quadrature rule can reveal a mode that none of its nodes reaches. So rounds of
starts continue until the modes that matter are found again and again (the Good-Turing estimate of
the probability that one more start finds something new).
"""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..inputs.arrays import Array
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .transport import align_frame

_DIFFERENCE_STEP = 0.02  # in posterior sds
_STEP_LENGTHS = np.array([8, 2.5, 1, 0.4, 0.1, 0.02, 0.002])
_MAX_ITERATION_COUNT = 200
_MAX_RELATIVE_SD = 1e7
_MIN_GAIN = 1e-3  # of the log density
_NEGLIGIBLE_LOG_MASS = 22
_MAX_MODE_COUNT = 48
_MAX_START_COUNT = 1500
_MAX_CANDIDATE_COUNT = 1500
_MAX_FALL = 1e5  # below the best mode, of a point that is worth pursuing
_ROUND_COST, _SCREENING_COST = 1e8, 2e6  # array elements


@dataclass(eq=False)
class Mode:
    """A local maximum, with a square root of the inverse of its negative Hessian."""

    location: Array
    frame: Array
    log_density: float
    hit_count: int = 1

    @property
    def log_mass(self) -> float:
        """The Laplace approximation, up to a constant."""
        return self.log_density + float(np.linalg.slogdet(self.frame)[1])


def find_modes(model: ConditionallyGaussianModel, rng: np.random.Generator) -> list[Mode]:
    """Find the modes that hold any mass, the largest first.

    Returns an empty list if no start has a usable density.

    Raises
    ------
    InputError
        If new modes keep appearing.
    """
    evaluations_per_start = 12 * (model.dim**2 + model.dim + len(_STEP_LENGTHS))
    affordable = _ROUND_COST / (model.cost * evaluations_per_start)
    count = int(np.clip(affordable, 2, 8 + 2 * model.dim))
    candidate_count = int(np.clip(_SCREENING_COST / model.cost, 8 * count, _MAX_CANDIDATE_COUNT))
    modes: list[Mode] = []
    starts, start_count = _select_starts(model, count, rng), 0
    while len(starts) and start_count < _MAX_START_COUNT:
        known_count, start_count = len(modes), start_count + len(starts)
        for mode in _maximize(model, starts, modes):
            _merge_mode(model, modes, mode)
        if not modes:
            return []
        modes.sort(key=lambda mode: -mode.log_mass)
        relevant = [m for m in modes if m.log_mass >= modes[0].log_mass - _NEGLIGIBLE_LOG_MASS]
        if len(relevant) > _MAX_MODE_COUNT or len(modes) > 5 * _MAX_MODE_COUNT:
            break
        is_saturated = len(modes) == known_count == 1 or (
            known_count
            and min(mode.hit_count for mode in relevant) >= 3
            and sum(mode.hit_count == 1 for mode in modes) <= 0.2 * start_count
        )
        if is_saturated:
            return relevant
        count = max(start_count // 2, count)
        starts = _screen_starts(model, modes, candidate_count, rng)[:count]
        if len(modes) > 1:
            starts = np.vstack([starts, _select_starts(model, count, rng)])
        elif not len(starts):
            return relevant
    if not modes:
        return []
    spread = np.std([mode.location for mode in modes], axis=0)
    name = model.coordinate_names[np.argmax(spread / np.linalg.norm(modes[0].frame, axis=1))]
    raise InputError(
        f"cannot cover the posterior's modes: {start_count} starts found {len(modes)} of them, "
        f"which differ most in {name}, and more keep appearing. Give {name} a prior that selects "
        "one mode, or order exchangeable components"
    )


def _compute_usable_density(model: ConditionallyGaussianModel, nodes: Array) -> Array:
    log_density, error = model.compute_densities(nodes)
    is_usable = error < np.maximum(MAX_NODE_ERROR, -1e-6 * log_density)
    return np.where(is_usable, log_density, -np.inf)


def _select_starts(
    model: ConditionallyGaussianModel, count: int, rng: np.random.Generator
) -> Array:
    """Select the best of many dispersed points, and as many others at random."""
    for candidate_count in 8 * count, 512 * count:
        candidates = model.draw_starts(candidate_count, rng)
        log_density = _compute_usable_density(model, candidates)
        if len(order := np.argsort(-log_density)[: np.isfinite(log_density).sum()]):
            best, others = np.split(order, [count // 2])
            return candidates[np.append(best, rng.permutation(others))[:count]]
    return np.empty((0, model.dim))


def _screen_starts(
    model: ConditionallyGaussianModel, modes: list[Mode], count: int, rng: np.random.Generator
) -> Array:
    """Find points at which the density falls toward the nearest known mode, the highest first.

    That takes two evaluations a point, so far more points can be screened than optimized.
    """
    known, third = np.array([mode.location for mode in modes[:_MAX_MODE_COUNT]]), count // 3
    # Exchangeable components and signs give modes that share their coordinates.
    copies = known[rng.integers(min(len(known), 8), size=third // 2)]
    copies *= rng.choice([1, 1, 1, -1], copies.shape)
    pairs, rows = rng.integers(model.dim, size=(len(copies), 2)), np.arange(len(copies))[:, None]
    copies[rows, pairs] = copies[rows, pairs[:, ::-1]]
    directions = rng.standard_normal((third, model.dim)) / np.sqrt(model.dim)
    shell = known[0] + np.geomspace(3, 1000, third)[:, None] * directions @ modes[0].frame.T
    candidates = np.vstack([np.unique(copies, axis=0), shell, model.draw_starts(count // 2, rng)])
    offsets = candidates[:, None] - known
    distances = np.linalg.norm(offsets @ np.linalg.pinv(modes[0].frame).T, axis=2)
    offsets = offsets[np.arange(len(candidates)), distances.argmin(axis=1)]
    steps = rng.choice([0.03, 0.15, 0.5], (len(candidates), 1)) * offsets
    own, nearer = _compute_usable_density(model, np.array([candidates, candidates - steps]))
    is_promising = (own > nearer + 0.1) & (own > modes[0].log_density - _MAX_FALL)
    return candidates[is_promising][np.argsort(-own[is_promising])]


@np.errstate(all="ignore")
def _maximize(model: ConditionallyGaussianModel, points: Array, known: list[Mode]) -> list[Mode]:
    """Run Newton's method, with finite differences along each start's own frame."""
    dim, identity = model.dim, np.eye(model.dim)
    first, second = np.triu_indices(dim, 1)
    directions = np.vstack([identity, identity[first] + identity[second]])
    stencil = _DIFFERENCE_STEP * np.vstack([directions, -directions])
    frames = np.tile(identity, (len(points), 1, 1)) * (0.1 + 1e-4 * np.abs(points[:, None]))
    values, found = _compute_usable_density(model, points), list[Mode]()
    stall_counts = np.zeros(len(points), int)
    for iteration in range(_MAX_ITERATION_COUNT):
        around = _compute_usable_density(model, points[:, None] + stencil @ frames.mT)
        forward, backward = np.split(around - values[:, None], 2, axis=1)
        is_interior = np.isfinite(around).all(axis=1)
        # Beside a hard boundary, the difference is taken on the side that exists.
        forward, backward = (
            np.where(np.isfinite(one), one, np.where(np.isfinite(other), -other.clip(max=0), 0))
            for one, other in ((forward, backward), (backward, forward))
        )
        gradient = (forward - backward)[:, :dim] / (2 * _DIFFERENCE_STEP)
        curvature = -(forward + backward) / _DIFFERENCE_STEP**2
        hessian = curvature[:, :dim, None] * identity
        mixed = (curvature[:, dim:] - curvature[:, first] - curvature[:, second]) / 2
        hessian[:, first, second] = hessian[:, second, first] = mixed
        hessian[~is_interior | ~np.isfinite(hessian).all(axis=(1, 2))] = identity
        eigenvalues, axes = np.linalg.eigh(hessian)
        rescaling = axes / np.sqrt(np.abs(eigenvalues).clip(0.05))[:, None]
        steps = np.matvec(frames @ rescaling, np.vecmat(gradient, rescaling))
        trials = points[:, None] + _STEP_LENGTHS[:, None] * steps[:, None]
        trial_values = _compute_usable_density(model, trials)
        best = np.arange(len(points)), trial_values.argmax(axis=1)
        gain = trial_values[best] - values
        points = np.where(gain[:, None] > 0, trials[best], points)
        values = np.maximum(values, trial_values[best])
        # A frame is rescaled at most a few times without progress, as at a kink or on a plateau.
        frames = frames @ rescaling
        excess = np.linalg.norm(frames, axis=2) / (_MAX_RELATIVE_SD * (1 + np.abs(points)))
        frames /= excess.clip(1)[..., None]
        frames[(gain < _MIN_GAIN) & (np.abs(gradient).max(axis=1) > 1)] /= 4
        stall_counts = np.where(gain < _MIN_GAIN, stall_counts + 1, 0)
        is_scaled = is_interior & (np.abs(eigenvalues - 1) < 0.5).all(axis=1)
        is_done = (stall_counts >= np.where(is_scaled, 1, 6)) | (
            iteration == _MAX_ITERATION_COUNT - 1
        )
        for index in np.flatnonzero(is_done):
            if np.isfinite(np.linalg.slogdet(frames[index])[1]):
                found.append(Mode(points[index], align_frame(frames[index]), float(values[index])))
        for mode in sorted(known + found, key=lambda mode: -mode.log_density)[:_MAX_MODE_COUNT]:
            squares = (np.linalg.lstsq(mode.frame, (points - mode.location).T)[0] ** 2).sum(axis=0)
            has_arrived = ~is_done & (squares < 1) & (values <= mode.log_density + _MIN_GAIN)
            mode.hit_count += int(has_arrived.sum())
            is_done |= has_arrived
        best_value = max(values.max(), *(mode.log_density for mode in known + found), -np.inf)
        is_done |= (iteration > 10) & (values + 20 * gain < best_value - _MAX_FALL)
        points, values, frames, stall_counts = (
            array[~is_done] for array in (points, values, frames, stall_counts)
        )
        if not len(points):
            break
    return sorted(found, key=lambda mode: -mode.log_density)


def _merge_mode(model: ConditionallyGaussianModel, modes: list[Mode], new: Mode) -> None:
    """Add `new` to `modes`, unless no valley separates it from one of the nearest."""
    distances = [
        np.linalg.norm(np.linalg.lstsq(mode.frame, new.location - mode.location)[0])
        for mode in modes
    ]
    for index in np.argsort(distances)[:2]:
        mode = modes[index]
        if distances[index] > 0.3:
            fractions = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])[:, None]
            segment = mode.location + fractions * (new.location - mode.location)
            lowest = _compute_usable_density(model, segment).min()
            if lowest < min(mode.log_density, new.log_density) - 0.1:
                continue
        hit_count = mode.hit_count + new.hit_count
        modes[index] = new if new.log_density > mode.log_density + _MIN_GAIN else mode
        modes[index].hit_count = hit_count
        return
    modes.append(new)
