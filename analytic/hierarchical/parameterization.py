"""A regression as a `ConditionallyGaussianModel`, in non-centered coordinates z.

There is one z per coefficient. The coefficients [β; u] are a constant matrix times *terms*, each of
which is one z, or the constant 1, times one *multiplier*:

| Coefficient                    | Multiplier                               |
|--------------------------------|------------------------------------------|
| fixed (see `preconditioning`)  | 1                                        |
| of a basis with unknown `tau0` | that scale                               |
| of a level, u = L z            | each entry of the Cholesky factor L      |
"""

import math
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ..bases.design_matrix import Design
from ..bases.group_term import GroupTerm
from ..inputs.arrays import Array
from ..integration import AffineMap, ConditionallyGaussianModel, NodeTerms, QuadraticForm
from ..integration.forms import Indices, build_summation
from ..noise import UnknownSigma
from .diagonalization import ArrowheadModel, compute_square_root
from .hyperparameters import Hyperparameters, Scales
from .preconditioning import Preconditioner
from .statistics import GroupStatistics

_MAX_FLOOR_ERROR = 1e-5  # of a log density


class Parameterization:
    """The map between (θ, z) and the parameters, and the joint density of θ, z and y.

    The engine's coefficients c(θ) are four blocks: the multipliers b, b/σ, b/unit and 1/b.
    """

    def __init__(
        self, design: Design, preconditioner: Preconditioner, groups: GroupStatistics
    ) -> None:
        self.design, self.preconditioner, self.groups = design, preconditioner, groups
        self.hyperparameters = Hyperparameters(design)
        self.size = design.size + design.group_size
        # The terms are the dense ones, the constant, and those of the groups.
        self._dense_multiplier = np.zeros(design.size, np.intp)
        for index, term in enumerate(design.scale_terms, 1):
            self._dense_multiplier[term.span] = index
        latent, multiplier = [np.r_[: design.size, self.size]], [np.r_[self._dense_multiplier, 0]]
        targets, count = [np.empty(0, np.intp)], 1 + len(design.scale_terms)
        for term in design.group_terms:
            levels = np.arange(len(term.levels))
            starts = [design.effect_spans[v.name].start for v in term.effect_variables]
            for row, column in zip(*_list_factor_entries(term), strict=True):
                latent.append(starts[column] + levels)
                multiplier.append(np.full(len(levels), count))
                targets.append(starts[row] - design.size + levels)
                count += 1
        self._latent, self._multiplier = np.concatenate(latent), np.concatenate(multiplier)
        self._group_columns = np.concatenate(targets)  # each group term's column of Z
        self.multiplier_count, self.data_term_count = count, len(self._latent)

    @cached_property
    def model(self) -> ConditionallyGaussianModel:
        """The input of `integrate`. Its outputs are the coefficients [β; u]."""
        prior = self.prior_residuals
        gram = sparse.block_diag([self._build_data_gram(), prior.matrix.T @ prior.matrix], "csr")
        quadratic = QuadraticForm(
            sparse.csr_array(gram),
            np.append(self._latent, prior.latent),
            np.append(self._multiplier + self.multiplier_count, prior.coefficient),
            self.size,
        )
        diagonal = self.preconditioner.diagonal
        create = (
            partial(ArrowheadModel, diagonal=diagonal) if diagonal else ConditionallyGaussianModel
        )
        return create(
            partial(self.evaluate_terms, limits_noise=True),
            quadratic,
            self._build_outputs(),
            self.draw_starts,
            self.hyperparameters.variables.parameters,
            self.hyperparameters.supports,
            self._get_latent_name,
            evaluate_values=self._evaluate_values,
            ridges=self._list_ridges(),
        )

    def _list_ridges(self) -> list[Array]:
        """In multiples of σ, a term that interpolates keeps its fit as tau0 rises and σ falls."""
        axes = np.eye(self.hyperparameters.dim)
        is_relative = isinstance(self.design.sigma, UnknownSigma)
        return [axes[k] - axes[-1] for k in np.flatnonzero(self._noise_floors * is_relative)]

    @cached_property
    def prior_residuals(self) -> AffineMap:
        """The quantities that are independent standard Normals under the prior."""
        design, count, conditioner = self.design, self.multiplier_count, self.preconditioner
        deviation = (conditioner.center - design.prior_mean) / design.prior_sd
        # A fixed coefficient gives (β − mean)/(unit × sd).
        proper = conditioner.is_fixed & ~design.flat
        fixed = conditioner.transform[proper] / design.prior_sd[proper, None]
        fixed = sparse.csr_array(np.column_stack([fixed, deviation[proper]]))
        # Any other gives z, plus (center − mean)/(scale × sd) if its term is centered.
        scaled = np.flatnonzero(~conditioner.is_fixed)
        free = np.r_[scaled, design.size : self.size]
        constants = sparse.csr_array(
            (deviation[scaled], (np.arange(len(scaled)), self._dense_multiplier[scaled])),
            shape=(len(free), count),
        )
        constants.eliminate_zeros()
        rest = sparse.hstack([sparse.eye_array(len(free)), constants])
        dense_terms = slice(design.size + 1)
        return AffineMap(
            sparse.csr_array(sparse.block_diag([fixed, rest])),
            np.r_[self._latent[dense_terms], free, np.full(count, self.size)],
            np.r_[2 * count + self._multiplier[dense_terms], 0 * free, 3 * count : 4 * count],
        ).select_rows(slice(None))

    @cached_property
    def _dense_gram(self) -> Array:
        return self.preconditioner.transform_gram()

    def _build_data_gram(self) -> sparse.csr_array:
        columns, conditioner = self._group_columns, self.preconditioner
        cross = sparse.csr_array(self.groups.cross @ conditioner.frame)[columns]
        dense = sparse.csr_array(self._dense_gram)
        blocks = [[dense, cross.T], [cross, self.groups.gram[columns][:, columns]]]
        return sparse.csr_array(sparse.block_array(blocks))

    def _build_outputs(self) -> AffineMap:
        dense = sparse.csr_array(np.column_stack([self.preconditioner.transform, self._center]))
        groups = build_summation(self._group_columns, self.design.group_size)
        matrix = sparse.csr_array(sparse.block_diag([dense, groups]))
        return AffineMap(matrix, self._latent, self._multiplier)

    @property
    def _center(self) -> Array:
        center = self.preconditioner.center.copy()
        center[:1] += self.preconditioner.statistics.offset
        return center

    def _get_latent_name(self, index: int) -> str:
        if index < self.design.size:
            return self.design.names[index]
        return next(name for name, span in self.design.effect_spans.items() if index < span.stop)

    @cached_property
    def _log_fixed_jacobian(self) -> float:
        diagonal = self.preconditioner.transform.diagonal()
        return float(np.log(diagonal[self.preconditioner.is_fixed]).sum())

    @cached_property
    def _noise_floors(self) -> Array:
        """Per scale term, the σ/scale below which p(y | θ) no longer depends on σ.

        Once the flat columns are removed, y has the covariance σ²I + scale² K. If K has full rank,
        as when a term can interpolate the rows, σ² is negligible beside its least eigenvalue.
        """
        design, conditioner = self.design, self.preconditioner
        count = conditioner.statistics.n - int(design.flat.sum())
        floors = np.zeros(len(design.scale_terms))
        for index, term in enumerate(design.scale_terms):
            if 0 < count <= term.size:
                root = compute_square_root(self._dense_gram[term.span, term.span])
                least = np.linalg.svdvals(root)[count - 1] if len(root) >= count else 0
                floors[index] = least * math.sqrt(_MAX_FLOOR_ERROR / count)
        return floors

    @np.errstate(all="ignore")
    def evaluate_terms(self, nodes: Array, *, limits_noise: bool = False) -> NodeTerms:
        """Compute c(θ), and the part of the log density that is independent of z.

        `limits_noise` keeps the likelihood's σ above `_noise_floors`. That leaves the integral over
        z unchanged, where a smaller σ would cancel all of its digits.
        """
        design, statistics = self.design, self.preconditioner.statistics
        scales = self.hyperparameters.constrain(nodes)
        if limits_noise and "sigma" in self.hyperparameters.priors:
            floor = (scales.term_scales * self._noise_floors).max(axis=1, initial=0)
            scales = scales._replace(sigma=np.maximum(scales.sigma, floor))
        entries = (
            factor[:, *_list_factor_entries(term)]
            for term, factor in zip(design.group_terms, scales.group_factors, strict=True)
        )
        b = np.column_stack([np.ones(len(nodes)), scales.term_scales, *entries])
        inverse = np.zeros(b.shape)
        inverse[:, 1 : 1 + len(design.scale_terms)] = 1 / scales.term_scales
        coefficients = np.hstack([b, b / scales.sigma[:, None], b / scales.unit[:, None], inverse])

        fixed_sds = design.prior_sd[self.preconditioner.is_fixed & ~design.flat]
        normal_count = statistics.n + self.size - design.flat.sum()
        log_constant = (statistics.log_weight - normal_count * math.log(math.tau)) / 2
        log_constant += self._log_fixed_jacobian - np.log(fixed_sds).sum()
        log_sds = statistics.n * np.log(scales.sigma) + len(fixed_sds) * np.log(scales.unit)
        return NodeTerms(coefficients, scales.log_prior + log_constant - log_sds, scales.values)

    def _evaluate_values(self, nodes: Array) -> Array:
        hyperparameters = self.hyperparameters
        return (
            np.exp(nodes)
            if hyperparameters.is_scale.all()
            else hyperparameters.constrain(nodes).values
        )

    def draw_starts(self, count: int, rng: np.random.Generator) -> Array:
        """Draw θ, alternately from the prior and around the scales that the data suggest."""
        design, conditioner = self.design, self.preconditioner
        unit = conditioner.sigma if isinstance(design.sigma, UnknownSigma) else 1
        estimates = list(conditioner.term_scales / unit)
        squares = self.groups.gram.diagonal()
        for term in design.group_terms:
            for index in term.scale_variables:
                span = design.effect_spans[term.effect_variables[index].name]
                total = squares[span.start - design.size : span.stop - design.size].sum()
                rms = math.sqrt(total / max(conditioner.statistics.n, 1)) or 1
                estimates.append(conditioner.sigma / (unit * rms))
        estimates += [conditioner.sigma] * ("sigma" in self.hyperparameters.priors)
        starts = self.hyperparameters.draw_prior(count, rng)
        nearby = starts.copy()
        jitter = rng.normal(-1, 1, (count, len(estimates)))
        nearby[:, self.hyperparameters.is_scale] = np.log(estimates) + jitter
        return np.where((np.arange(count)[:, None] % 2 == 0) | np.isnan(starts), nearby, starts)

    def compute_latent(self, scales: Scales, coefficients: Array) -> tuple[Array, Array]:
        """Compute z from [β; u] of shape (points, size), and log |∂[β; u]/∂z|."""
        design, transform = self.design, self.preconditioner.transform
        multipliers = np.column_stack([np.ones(len(coefficients)), scales.term_scales])
        multipliers = multipliers[:, self._dense_multiplier]
        # With the fixed coefficients first, the transform is block upper triangular.
        order = np.argsort(~self.preconditioner.is_fixed, kind="stable")
        deviation = (coefficients[:, : design.size] - self._center)[:, order]
        latent = np.empty(coefficients.shape)
        latent[:, order] = np.linalg.solve(transform[np.ix_(order, order)], deviation.T).T
        latent[:, : design.size] /= multipliers
        log_jacobian = np.log(multipliers).sum(axis=1) + self._log_fixed_jacobian
        log_jacobian += np.log(design.prior_sd[~self.preconditioner.is_fixed]).sum()
        for term, factor in zip(design.group_terms, scales.group_factors, strict=True):
            spans = [design.effect_spans[variable.name] for variable in term.effect_variables]
            for row, span in enumerate(spans):  # forward substitution
                explained = sum(factor[:, row, [k]] * latent[:, spans[k]] for k in range(row))
                latent[:, span] = (coefficients[:, span] - explained) / factor[:, row, [row]]
                log_jacobian += len(term.levels) * np.log(factor[:, row, row])
        return latent, log_jacobian


def _list_factor_entries(term: GroupTerm) -> tuple[Indices, Indices]:
    """List the entries of a level's Cholesky factor that can be nonzero."""
    size = len(term.scales)
    rows, columns = np.tril_indices(size) if term.is_correlated else np.diag_indices(size)
    return rows, columns
