"""Counts: rate ~ Gamma(a, b), and each count is Poisson with the mean rate × exposure."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from .errors import InputError
from .inputs.alignment import load_aligned
from .inputs.arrays import BLOCK_ROW_COUNT, Array, require_each, require_rows, to_vector
from .inputs.observations import Rows
from .inputs.scalars import MAX_COUNT, MAX_SCALE, MIN_SCALE, validate_integer, validate_positive
from .inputs.types import ColumnLike
from .model import Model
from .posterior import Distribution, ScalarPosterior

_MAX_COUNT = np.float64(MAX_COUNT)  # a Python number would be cast to the counts' dtype


@dataclass(frozen=True, repr=False)
class GammaPoisson(Model):
    """rate ~ Gamma(a, b). After counts y at exposures t, rate ~ Gamma(a + Σy, b + Σt).

    Parameters
    ----------
    a : float, default 1
        The shape of the prior.
    b : float, default 1e-9
        The rate, not the scale, of the prior. The prior is worth an exposure of b, so the default
        is nearly flat.

    Examples
    --------
    >>> GammaPoisson(a=2, b=1).fit([3, 0, 5]).mean
    2.5
    >>> GammaPoisson(a=2, b=1).fit([3, 0, 5], exposure=[2, 0.5, 1.5]).mean
    2.0
    """

    a: float = 1
    b: float = 1e-9

    def __post_init__(self) -> None:
        self._store(a=validate_positive("a", self.a), b=validate_positive("b", self.b))

    def check_data(self, counts: ColumnLike, exposure: ColumnLike | None = None) -> Rows:
        """Validate the arguments of `fit`, and return the rows of positive exposure."""
        counts, exposure = load_aligned(counts=counts, exposure=exposure)
        y = to_vector("counts", counts)
        require_each("counts", y, _is_count, "be an integer of at least 0")
        require_each("counts", y, lambda y: y <= _MAX_COUNT, f"be at most {MAX_COUNT:g}")
        if exposure is None:
            return Rows(y)
        exposure = to_vector("exposure", exposure).astype(np.float64, copy=False)
        if len(exposure) != len(y):
            raise InputError(
                f"counts and exposure must be equally long, got {len(y)} and {len(exposure)} rows"
            )
        is_exposed = (exposure >= MIN_SCALE) & (exposure <= MAX_SCALE)
        if is_exposed.all():
            return Rows(y, exposure=exposure)
        rule = f"be positive ({MIN_SCALE} to {MAX_SCALE}), or 0 with a count of 0"
        require_rows("exposure", exposure, is_exposed | ((exposure == 0) & (y == 0)), rule)
        return Rows(y[is_exposed], exposure=exposure[is_exposed])

    def fit(self, counts: ColumnLike, exposure: ColumnLike | None = None) -> GammaPoissonPosterior:
        """Compute the posterior of the rate.

        Parameters
        ----------
        counts : array_like, shape (N,)
            Integers of at least 0.
        exposure : array_like, shape (N,), optional
            The time, area or population over which each count was taken; 1 by default. The rate
            is per unit of exposure. A row with an exposure of 0 and a count of 0 is ignored.

        Returns
        -------
        GammaPoissonPosterior

        Raises
        ------
        InputError
            If a count or an exposure is invalid, or their lengths or indexes differ.
        """
        return GammaPoissonPosterior(self).update(counts, exposure)

    def describe(self) -> list[str]:
        """Return the likelihood and the prior, one line each."""
        return ["count ~ Poisson(rate)", f"rate ~ Gamma(shape {self.a:g}, rate {self.b:g})"]

    def _list_truth_names(self, at: object) -> tuple[str, ...]:
        return ("rate",)

    def _observe(self, at: int, rng: np.random.Generator, **truth: object) -> tuple[np.ndarray]:
        rate = validate_positive("rate", truth.get("rate"))
        if rate > MAX_COUNT:
            raise InputError(f"rate must be at most {MAX_COUNT:g} to simulate, got {rate:g}")
        return (rng.poisson(rate, validate_integer("the number of counts", at)),)


@dataclass(frozen=True, repr=False)
class GammaPoissonPosterior(ScalarPosterior):
    """rate | counts ~ Gamma(a, b). A sampler's coordinate is log rate.

    Attributes
    ----------
    model : GammaPoisson
    total : float
        Σ y.
    n : int
        The number of counts.
    log_factorials : float
        Σ log(y!/tʸ), the part of the log likelihood that does not depend on the rate.
    exposure : float or None
        Σ t, or None if no exposure was given, which makes it `n`.
    """

    model: GammaPoisson
    total: float = 0
    n: int = 0
    log_factorials: float = 0
    exposure: float | None = None
    variable = "rate"

    @property
    def a(self) -> float:
        """The shape: the prior's, plus the total count."""
        return self.model.a + self.total

    @property
    def b(self) -> float:
        """The rate parameter: the prior's, plus the total exposure."""
        return self.model.b + self._total_exposure

    @property
    def _total_exposure(self) -> float:
        return self.n if self.exposure is None else self.exposure

    @property
    def distribution(self) -> Distribution:
        from scipy import stats

        return stats.gamma(self.a, scale=1 / self.b)

    @property
    def log_evidence(self) -> float:
        prior = _compute_log_normalizer(self.model.a, self.model.b)
        return _compute_log_normalizer(self.a, self.b) - prior - self.log_factorials

    def forecast(self, periods: float = 1) -> Distribution:
        """Return the frozen SciPy negative binomial of the count over an exposure of `periods`.

        Raises
        ------
        InputError
            If `periods` is negative or not a number.
        """
        from scipy import stats

        exposure = 0 if periods == 0 else validate_positive("periods", periods)
        return stats.nbinom(self.a, self.b / (self.b + exposure))

    def update(self, counts: ColumnLike, exposure: ColumnLike | None = None) -> Self:
        """Return the posterior after further data, given as to `GammaPoisson.fit`."""
        rows = self.model.check_data(counts, exposure)
        total, log_factorials = self.total, self.log_factorials
        for block in rows.iter_blocks(BLOCK_ROW_COUNT):
            total += float(block.y.sum())
            log_factorials += float(gammaln(block.y + 1).sum())
            if block.exposure is not None:
                log_factorials -= float(block.y @ np.log(block.exposure))
        added = len(rows) if rows.exposure is None else float(rows.exposure.sum())
        has_exposure = self.exposure is not None or rows.exposure is not None
        return replace(
            self,
            total=total,
            n=self.n + len(rows),
            log_factorials=log_factorials,
            exposure=self._total_exposure + added if has_exposure else None,
        )

    def get_prior_marginal(self, name: str) -> Distribution:
        """Return the prior of the rate, as a frozen SciPy distribution."""
        return GammaPoissonPosterior(self.model).marginal(name)

    def simulate_replicates(
        self, rows: Rows, points: Array, rng: np.random.Generator
    ) -> np.ndarray:
        """Simulate counts of shape (M, N) at `rows`, from those of the M rates that are valid."""
        means = points * (np.ones(len(rows)) if rows.exposure is None else rows.exposure)
        return rng.poisson(means[((means >= 0) & (means < _MAX_COUNT)).all(axis=1)])

    @property
    def initial_point(self) -> Array:
        return np.array([math.log(self.a / self.b)])

    def constrain(self, u: Array) -> Array:
        return np.exp(u)

    def log_density(self, u: Array) -> Array:
        log_rate = np.asarray(u)[..., 0]
        log_normalizer = _compute_log_normalizer(self.a, self.b)
        return self.a * log_rate - self.b * np.exp(log_rate) - log_normalizer

    def gradient(self, u: Array) -> Array:
        return self.a - self.b * np.exp(u)


def _is_count(y: np.ndarray) -> np.ndarray:
    return (y >= 0) & (y == np.floor(y))


def _compute_log_normalizer(a: float, b: float) -> float:
    """Compute log Γ(a)/bᵃ."""
    return math.lgamma(a) - a * math.log(b)
