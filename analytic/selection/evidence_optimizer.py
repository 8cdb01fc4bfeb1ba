"""Maximization of the evidence over the hyperparameters that the bases declare."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace

import numpy as np

from ..bases.base import Basis
from ..bases.design_matrix import Term
from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.scalars import MAX_SCALE, MIN_SCALE
from ..regression import Regression
from .marginal_likelihood import MarginalLikelihood, replace_terms

_MIN_PRIOR_SIGNAL_RATIO = 1e-6  # a column with a smaller τ|column|/σ has no effect on the fit
_MAX_EVALUATION_COUNT = 5000
_DIFFERENCE_STEP = 1e-6


@dataclass(frozen=True)
class _Hyperparameter:
    """One coordinate of the search: a field of one basis, or its logarithm."""

    term: int
    field: str
    is_logarithmic: bool
    lower: float
    upper: float
    start: float
    multiplier: Array | float = 1.0  # for tau0, each column's proportion

    def to_value(self, coordinate: float) -> Array | float:
        return (math.exp(coordinate) if self.is_logarithmic else coordinate) * self.multiplier


class EvidenceOptimizer:
    """Searches `tau0` and the shape parameters in `shape_fields`, for each basis not in `keep`.

    `signal_ratio_bounds` bounds τ|column|/σ, a coefficient's prior sd in units of its standard
    error. That makes the search independent of the units of x, y and the weights.
    """

    def __init__(
        self,
        evidence: MarginalLikelihood,
        model: Regression,
        shape_fields: Container[str],
        signal_ratio_bounds: tuple[float, float],
        keep: Container[Basis] = (),
    ) -> None:
        self.evidence, self.model = evidence, model
        design = model.design(evidence.design.predictors)
        statistics, sigma = evidence.get_statistics(design), design.prior.sigma or 1.0
        norms = np.sqrt(np.abs(statistics.column_squares)) / sigma
        harmonic_norm = math.sqrt(statistics.total_weight) / sigma
        for block in design.harmonic_blocks:  # a sine's own norm depends on the origin of x
            norms[block.span] = harmonic_norm
        # Columns can be dropped only if every basis is still recognized under another prior.
        bases = model.basis.terms
        can_truncate = all(is_dataclass(b) and replace(b).is_column_prefix_of(b) for b in bases)
        self.min_sd = (
            _MIN_PRIOR_SIGNAL_RATIO / harmonic_norm if can_truncate and harmonic_norm else 0
        )

        self.hyperparameters: list[_Hyperparameter] = []
        for index, term in enumerate(design.terms):
            if term.size and term.basis not in keep and _has_tau0_field(term.basis):
                self.hyperparameters += [
                    _create_scale(index, term, norms[term.span], signal_ratio_bounds),
                    *_iter_shapes(index, term.basis, shape_fields),
                ]
        self.bounds = np.array([(h.lower, h.upper) for h in self.hyperparameters]).reshape(-1, 2)
        self.best = np.clip([h.start for h in self.hyperparameters], *self.bounds.T)
        self.best_loss = math.inf

    def maximize_evidence(self) -> Regression:
        """Search each term globally, then all terms by L-BFGS-B.

        The global search is needed because the evidence has plateaus and local maxima.

        Raises
        ------
        InputError
            If the optimizer does not converge.
        """
        from scipy.optimize import minimize

        if not self.hyperparameters:
            return self.model
        self._evaluate(self.best)
        scales = [k for k, h in enumerate(self.hyperparameters) if h.field == "tau0"]
        for k in scales:
            for point in list(self._iter_shape_grid(self.hyperparameters[k].term)):
                self._run_mackay_updates(point, scales)
        for k in scales:
            self._scan_scale(k)

        def evaluate_relative(point: Array, start: float = self.best_loss) -> tuple[float, Array]:
            loss, gradient, _ = self._evaluate(point, with_shapes=True)
            return min(loss - start, 1e9), gradient

        if self.best_loss < math.inf:
            options = {"ftol": 1e-6, "gtol": 1e-3, "maxfun": _MAX_EVALUATION_COUNT}
            result = minimize(
                evaluate_relative, self.best, jac=True, bounds=self.bounds, options=options
            )
            if result.status == 1:
                raise InputError(
                    f"tune did not converge in {_MAX_EVALUATION_COUNT:,} evaluations of the "
                    "evidence: fix some bases with keep=, or give tau0 a prior such as HalfNormal"
                )
        return replace_terms(self.model, self._build_terms(self.best))

    def _iter_shape_grid(self, term: int) -> Iterator[Array]:
        """Yield the best point so far, with one term's shape parameters on a coarse grid."""
        axes = {
            k: [*np.arange(h.lower + 1, h.upper - 1, 0.7), h.upper]
            if h.is_logarithmic
            else np.linspace(h.lower, (h.lower + h.upper) / 2, 3)
            for k, h in enumerate(self.hyperparameters)
            if h.term == term and h.field != "tau0"
        }
        # Each axis is varied with the others at their neutral end, which is enough to find a basin.
        neutral = {
            k: axis[-1 if self.hyperparameters[k].is_logarithmic else 0] for k, axis in axes.items()
        }
        settings = {tuple((neutral | {k: v}).items()) for k in axes for v in axes[k]} or {()}
        for setting in sorted(settings):
            point = self.best.copy()
            for k, value in setting:
                point[k] = value
            yield point

    def _run_mackay_updates(self, point: Array, scales: list[int]) -> None:
        """Iterate τ² ← Σ β_j²/γ, where γ is the number of well-determined coefficients."""
        for _ in range(6):
            step = self._evaluate(point)[2][scales]
            updated = np.clip(point[scales] + step, *self.bounds[scales].T)
            if np.abs(updated - point[scales]).max() < 0.3:
                return
            point[scales] = updated

    def _scan_scale(self, k: int) -> None:
        """Step one log tau0 in each direction until the loss exceeds the best by 10."""
        origin = self.best.copy()
        for step, end in (1.5, self.bounds[k, 1]), (-1.5, self.bounds[k, 0]):
            for coordinate in np.arange(origin[k] + step, end, step):
                point = np.where(np.arange(len(origin)) == k, coordinate, origin)
                if self._evaluate(point)[0] > self.best_loss + 10:
                    break

    def _build_terms(self, point: Array) -> list[Basis]:
        terms = self.model.basis.terms
        changes: list[dict[str, Array | float]] = [{} for _ in terms]
        for hyperparameter, coordinate in zip(self.hyperparameters, point, strict=True):
            changes[hyperparameter.term][hyperparameter.field] = hyperparameter.to_value(coordinate)
        return [replace(t, **c) if c else t for t, c in zip(terms, changes, strict=True)]

    def _evaluate(self, point: Array, with_shapes: bool = False) -> tuple[float, Array, Array]:
        """Return −log evidence, its gradient and MacKay's step, and record the best point.

        d log evidence/d log τ_j = (β_j − mean_j)²/τ_j² − γ_j, where γ_j = 1 − var β_j/τ_j². The
        gradient by the shape parameters is computed only `with_shapes`.
        """
        terms = self._build_terms(point)
        if self.min_sd:
            terms = [term.drop_negligible_columns(self.min_sd) for term in terms]
        design = replace_terms(self.model, terms).design(self.evidence.design.predictors)
        solution = self.evidence.solve(design)
        gradient, step = np.zeros((2, len(point)))
        if solution is None:
            return math.inf, gradient, step
        z_squared = (
            design.penalty * ((solution.beta.hi - design.prior_mean) / solution.noise_scale) ** 2
        )
        gamma = np.where(design.flat, 0, 1 - design.penalty * solution.unit_variance)
        for k, hyperparameter in enumerate(self.hyperparameters):
            term = design.terms[hyperparameter.term]
            span = term.span
            if hyperparameter.field == "tau0":
                gradient[k] = np.sum((gamma - z_squared)[span])
                ratio = max(z_squared[span].sum(), 1e-30) / max(gamma[span].sum(), 1e-30)
                step[k] = math.log(ratio) / 2
            elif with_shapes:
                value = hyperparameter.to_value(point[k] + _DIFFERENCE_STEP)
                sds = replace(term.basis, **{hyperparameter.field: value}).prior_sds(term.size)
                proper = ~design.flat[span]
                slopes = np.log(sds[proper] / design.prior_sd[span][proper]) / _DIFFERENCE_STEP
                gradient[k] = slopes @ (gamma - z_squared)[span][proper]
        if (loss := -solution.log_evidence) < self.best_loss:
            self.best, self.best_loss = point.copy(), loss
        return loss, gradient, step


def _has_tau0_field(basis: Basis) -> bool:
    return is_dataclass(basis) and any(f.name == "tau0" and f.init for f in fields(basis))


def _create_scale(
    index: int, term: Term, norms: Array, signal_ratio_bounds: tuple[float, float]
) -> _Hyperparameter:
    """A `tau0` per column keeps its proportions, and its flat columns unless all are flat."""
    given = np.asarray(term.basis.tau0, dtype=np.float64)
    largest = float(given[np.isfinite(given)].max(initial=0))
    proportions = given / largest if largest else np.float64(1)
    sizes = np.where(np.isfinite(proportions), proportions, 0) * norms
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
    lower = max(signal_ratio_bounds[0] / sizes.max(), 2 * MIN_SCALE / proportions.min())
    upper = min(signal_ratio_bounds[1] / sizes.min(), MAX_SCALE / 2)
    start = largest or 10 / sizes.max()
    lower, upper, start = map(math.log, (lower, upper, start))
    return _Hyperparameter(index, "tau0", True, lower, upper, start, proportions)


def _iter_shapes(index: int, basis: Basis, names: Container[str]) -> Iterator[_Hyperparameter]:
    for name, lower, upper, is_logarithmic in basis.shape_parameters:
        if name in names:
            values = lower, upper, getattr(basis, name)
            lower, upper, start = map(math.log, values) if is_logarithmic else values
            yield _Hyperparameter(index, name, is_logarithmic, lower, upper, start)
