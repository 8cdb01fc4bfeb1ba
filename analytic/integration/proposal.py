"""A proposal for importance sampling that imitates p(θ | data).

A near-Normal density needs one t distribution in the scores of a `Transport`. A mixture of them,
fitted by weighted EM, follows funnels, curved ridges and several modes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import special

from ..inputs.arrays import Array
from .transport import Transport

_SOBOL_BITS = 30
_MAX_COMPONENT_COUNT = 64
_MAX_ROUND_COUNT = 12
_SUFFICIENT_EFFICIENCY = 0.85
_NEAR_NORMAL_DOF, _MIXTURE_DOF = 16, 8
_TEMPERED_FRACTION = 0.3
_WIDE_SCALE = 2.0  # of the component that covers what the fit has missed
_BLOCK_SIZE = 2**17  # nodes × components × dim


@dataclass(frozen=True, eq=False)
class Proposal:
    """The mixture. `centers` has shape (components, dim), and `factors` are Cholesky factors."""

    transport: Transport
    centers: Array
    factors: Array
    masses: Array
    dof: float

    @classmethod
    def from_transports(cls, transports: list[Transport], masses: Array) -> Self:
        """Start with one component for each mode."""
        transport, dim = transports[0], len(transports[0].center)
        if len(transports) == 1:
            return cls(transport, np.zeros((1, dim)), np.eye(dim)[None], masses, _NEAR_NORMAL_DOF)
        affine = _remove_curvature(transport)
        frames = np.linalg.solve(affine.frame, np.array([each.frame for each in transports]))
        centers = affine.to_scores(np.array([each.center for each in transports]))
        return cls(affine, centers, np.linalg.qr(frames.mT, mode="r").mT, masses, _MIXTURE_DOF)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each component's points per unit: a power of 2, so that they form a whole Sobol net.

        The last belongs to a wide component at the center.
        """
        largest = max(32 // len(self.masses), 8)
        exponents = np.rint(np.log2((largest * self.masses / self.masses.max()).clip(1)))
        wide_exponent = max(np.floor(np.log2(np.sum(2**exponents) / 32)), 0)
        return 2 ** np.append(exponents, wide_exponent).astype(int)

    def count_units(self, node_count: float) -> int:
        """Count the units, a power of 2, that give about `node_count` nodes."""
        return 2 ** max(round(np.log2(node_count / self.shares.sum())), 0)

    def generate_sobol(self, start: int, stop: int, seed: int) -> tuple[Array, Array]:
        """Generate units `start` to `stop` of a scrambled sequence, and their log densities."""
        dim, shares = self.centers.shape[1], self.shares
        digits = _generate_sobol_digits(stop * int(shares.max()), dim, seed)
        shifts = np.random.default_rng(seed).integers(2**_SOBOL_BITS, size=(len(shares), dim))
        blocks = [
            digits[start * share : stop * share] ^ shift
            for share, shift in zip(shares, shifts, strict=True)
        ]
        normal = special.ndtri((np.vstack(blocks) + 0.5) / 2**_SOBOL_BITS)
        return self._transform(normal, (stop - start) * shares)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw independent nodes, and their log densities."""
        counts = rng.multinomial(count, self.shares / self.shares.sum())
        nodes, log_pdf = self._transform(
            rng.standard_normal((count, self.centers.shape[1])), counts
        )
        order = rng.permutation(count)
        return nodes[order], log_pdf[order]

    def fit(self, nodes: Array, weights: Array, iteration_count: int) -> Self:
        """Run EM on weighted nodes. Each covariance is shrunk toward its last value."""
        scores, mixture, dim = self.transport.to_scores(nodes), self, nodes.shape[1]
        for _ in range(iteration_count):
            squares = _compute_squares(scores, mixture.centers, mixture.factors)
            terms = _compute_t_log_pdf(squares, mixture.factors, self.dof) + np.log(mixture.masses)
            shares = special.softmax(terms, axis=1) * weights[:, None]
            masses = shares.sum(axis=0).clip(1e-100)
            shrinkage = 1 / (1 + masses**2 / (shares**2).sum(axis=0).clip(1e-200) / (2 * dim))
            shares *= (self.dof + dim) / (self.dof + squares)
            shares /= shares.sum(axis=0).clip(1e-100)
            centers = mixture.centers + (1 - shrinkage[:, None]) * (
                shares.T @ scores - mixture.centers
            )
            covariances = shrinkage[:, None, None] * (mixture.factors @ mixture.factors.mT)
            for index, (center, share) in enumerate(zip(centers, shares.T, strict=True)):
                is_member = share > 1e-3 / len(share)
                deviations = scores[is_member] - center
                spread = (deviations.T * share[is_member]) @ deviations
                covariances[index] += (1 - shrinkage[index]) * spread
            covariances *= 1 + 1e-10 * np.eye(dim)  # keeps a very thin ridge definite
            mixture = replace(
                self, centers=centers, factors=np.linalg.cholesky(covariances), masses=masses
            )
        return mixture

    def split(self, nodes: Array, weights: Array) -> Self:
        """Double the components: each gets a twin that leans toward its underweighted nodes."""
        transport = _remove_curvature(self.transport)
        scores = transport.to_scores(nodes)
        squares = _compute_squares(scores, self.centers, self.factors)
        terms = _compute_t_log_pdf(squares, self.factors, self.dof) + np.log(self.masses)
        largest = np.argmax(special.softmax(terms, axis=1) * weights[:, None], axis=0)
        distances = np.sqrt(squares[largest, np.arange(len(largest))])
        steps = (scores[largest] - self.centers) / distances.clip(1e-9)[:, None]
        centers = np.vstack([self.centers - 0.4 * steps, self.centers + 0.9 * steps])
        masses = np.append(0.7 * self.masses, 0.3 * self.masses)
        return type(self)(
            transport, centers, np.tile(self.factors, (2, 1, 1)), masses, _MIXTURE_DOF
        )

    def extend(self, nodes: Array) -> Self:
        """Add a light component at each of `nodes`, shaped like the nearest."""
        transport = _remove_curvature(self.transport)
        scores = transport.to_scores(nodes)
        nearest = _compute_squares(scores, self.centers, self.factors).argmin(axis=1)
        return type(self)(
            transport,
            np.vstack([self.centers, scores]),
            np.concatenate([self.factors, self.factors[nearest]]),
            np.append(self.masses, np.full(len(nodes), 0.01 * self.masses.sum())),
            _MIXTURE_DOF,
        )

    @cached_property
    def _with_wide(self) -> tuple[Array, Array]:
        masses = self.masses / self.masses.sum()
        center = masses @ self.centers
        spread = np.concatenate([self.factors, (self.centers - center)[..., None]], axis=2)
        stacked = np.hstack(list(spread * np.sqrt(masses)[:, None, None]))
        factor = _WIDE_SCALE * np.linalg.qr(stacked.T, mode="r").T
        return np.vstack([self.centers, center]), np.concatenate([self.factors, factor[None]])

    @np.errstate(all="ignore")
    def _transform(self, normal: Array, counts: np.ndarray) -> tuple[Array, Array]:
        """Map standard Normal points to nodes. They are sorted by component."""
        (centers, factors), dim = self._with_wide, normal.shape[1]
        radii = np.sqrt(np.einsum("nj,nj->n", normal, normal))
        stretched = normal * np.interp(radii, *_tabulate_t_stretch(dim, self.dof))[:, None]
        blocks = np.split(stretched, np.cumsum(counts)[:-1])
        scores = np.vstack([c + b @ f.T for c, f, b in zip(centers, factors, blocks, strict=True)])
        pdf, size = np.empty(len(scores)), max(_BLOCK_SIZE // centers.size, 64)
        for start in range(0, len(scores), size):
            squares = _compute_squares(scores[start : start + size], centers, factors)
            log_pdfs = _compute_t_log_pdf(squares, factors, self.dof)
            pdf[start : start + size] = np.exp(log_pdfs) @ (self.shares / self.shares.sum())
        log_pdf = np.log(pdf) - self.transport.compute_log_jacobian(scores)
        return self.transport.to_nodes(scores), log_pdf


def adapt_proposal(
    proposal: Proposal,
    compute_weights: Callable[[Array, Array], Array],
    max_pilot_size: int,
    min_round_count: int = 0,
) -> Proposal:
    """Alternate sampling and fitting, and split the components while that raises the efficiency.

    `compute_weights` maps nodes and their log volumes to the weights of the target.
    """
    best, best_efficiency, stall_count, dim = proposal, 0.0, 0, proposal.centers.shape[1]
    for round_index in range(_MAX_ROUND_COUNT):
        count = len(proposal.masses)
        size = min(128 * dim * max(count, 3), max_pilot_size)
        nodes, log_pdf = proposal.generate_sobol(0, proposal.count_units(size), 1000 + round_index)
        weights = compute_weights(nodes, -log_pdf)
        if (weights > 0).sum() < 4 * dim:
            break
        # Part of the target is its square root, whose wider tails lead the fit along a ridge.
        log_tempered = np.log(weights.clip(1e-300)) / 2 - log_pdf / 2
        tempered = special.softmax(np.where(weights > 0, log_tempered, -np.inf))
        tempered = tempered.clip(max=np.partition(tempered, -4 * dim)[-4 * dim])
        weights = weights / weights.sum() + _TEMPERED_FRACTION * tempered / tempered.sum()
        efficiency = weights.mean() ** 2 / np.mean(weights**2)
        stall_count = 0 if efficiency > 1.03 * best_efficiency else stall_count + 1
        # A later proposal has been fitted to more of the tails, which the efficiency barely shows.
        if efficiency > 0.9 * best_efficiency:
            best, best_efficiency = proposal, max(efficiency, best_efficiency)
        is_good = efficiency > _SUFFICIENT_EFFICIENCY or (stall_count >= 3 and efficiency > 0.3)
        if is_good and round_index >= min_round_count:
            break
        nodes, weights = nodes[weights > 0], weights[weights > 0]
        # Truncated weights keep a few lucky nodes from capturing a component.
        truncated = weights.clip(max=np.partition(weights, -4 * dim)[-4 * dim] * 3)
        if count == 1 and round_index < 2:
            transport = Transport.from_sample(nodes, truncated, proposal.transport.frame)
            proposal = replace(proposal, transport=transport)
            continue
        if not is_good and 2 * count <= min(_MAX_COMPONENT_COUNT, max_pilot_size // (32 * dim)):
            proposal = proposal.split(nodes, weights)
        proposal = proposal.fit(nodes, truncated, 6)
    return best


def _generate_sobol_digits(count: int, dim: int, seed: int) -> np.ndarray:
    """Generate Sobol points as integers of `_SOBOL_BITS` bits, shape (count, dim)."""
    if dim <= 2:  # these need no table, which saves importing scipy.stats
        points, direction = np.zeros((1, 2), np.int64), np.full(2, 2 ** (_SOBOL_BITS - 1))
        while len(points) < count:
            points = np.vstack([points, points ^ direction])
            direction = direction >> 1 ^ np.array([0, direction[1]], np.int64)
        return points[:count, :dim]
    from scipy.stats import qmc

    points = qmc.Sobol(dim, bits=_SOBOL_BITS, rng=seed).random(count)
    return (points * 2**_SOBOL_BITS).astype(np.int64)


def _remove_curvature(transport: Transport) -> Transport:
    """Keep the affine part, under which a straight ridge stays straight for a mixture to follow."""
    return replace(transport, tail_weight=0 * transport.skew + 1e-9, skew=0 * transport.skew)


def _compute_squares(scores: Array, centers: Array, factors: Array) -> Array:
    """Compute the squared Mahalanobis distances, shape (nodes, components)."""
    inverses = np.linalg.inv(factors)
    whitened = (
        scores @ inverses.reshape(-1, scores.shape[1]).T - np.matvec(inverses, centers).ravel()
    )
    return np.square(whitened, out=whitened).reshape(len(scores), *centers.shape) @ np.ones(
        centers.shape[1]
    )


def _compute_t_log_pdf(squares: Array, factors: Array, dof: float) -> Array:
    dim = factors.shape[1]
    constant = (
        math.lgamma((dof + dim) / 2) - math.lgamma(dof / 2) - dim / 2 * math.log(math.pi * dof)
    )
    log_determinants = np.log(np.abs(factors.diagonal(0, 1, 2))).sum(axis=1)
    return constant - log_determinants - (dof + dim) / 2 * np.log(1 + squares / dof)


@cache
def _tabulate_t_stretch(dim: int, dof: float) -> tuple[Array, Array]:
    """Tabulate the factor that turns a Normal vector of each length into a t vector."""
    radii = np.linspace(0.02, 12, 4096)
    fraction = special.betaincinv(dim / 2, dof / 2, special.chdtr(dim, radii**2))
    complement = special.betaincinv(dof / 2, dim / 2, special.chdtrc(dim, radii**2))
    squares = dof * np.where(
        fraction < 0.5, fraction / (1 - fraction).clip(0.5), 1 / complement - 1
    )
    return radii, np.sqrt(squares) / radii
