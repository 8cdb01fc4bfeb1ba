"""The coin: q ~ Beta(a, b), and each flip is heads with probability q."""

import math
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.special import betainc, betaincinv, betaln, expit, log_expit

from .errors import InputError
from .formatting import format_rounded, quote_value
from .inputs.arrays import Array, require_each, to_vector
from .inputs.observations import Rows
from .inputs.scalars import (
    MAX_COUNT,
    validate_finite,
    validate_integer,
    validate_positive,
    validate_probability,
)
from .inputs.types import ColumnLike
from .model import Model
from .posterior import Distribution, ScalarPosterior, compute_tail_probabilities


@dataclass(frozen=True)
class Counts:
    """Flips of which only the totals are known."""

    heads: int
    trials: int

    def __len__(self) -> int:
        return self.trials


@dataclass(frozen=True, repr=False)
class Coin(Model):
    """q ~ Beta(a, b). After Y heads in N flips, q ~ Beta(a + Y, b + N − Y).

    Parameters
    ----------
    a, b : float, default 1
        The positive shape parameters of the prior. The default is uniform.

    Examples
    --------
    >>> Coin().fit(heads=5, trials=5).mean == 6 / 7
    True
    """

    a: float = 1
    b: float = 1

    def __post_init__(self) -> None:
        self._store(a=validate_positive("a", self.a), b=validate_positive("b", self.b))

    @classmethod
    def from_interval(cls, lower: float, upper: float, prob: float = 0.95) -> Self:
        """Construct the prior whose equal-tailed interval is given.

        Parameters
        ----------
        lower, upper : float
            The ends of the interval, with 0 < lower < upper < 1.
        prob : float, default 0.95
            The prior probability of the interval.

        Returns
        -------
        Coin

        Raises
        ------
        InputError
            If an argument is out of range, or no Beta distribution has that interval.
        """
        from scipy.optimize import brentq
        from scipy.special import btdtria

        lower, upper = validate_probability("lower", lower), validate_probability("upper", upper)
        if lower >= upper:
            raise InputError(f"lower must be below upper, got {lower} and {upper}")
        lower_tail, upper_tail = compute_tail_probabilities(prob)

        # For each b, one a gives the lower tail. The upper tail then shrinks as b grows.
        def compute_excess(log_b: float) -> float:
            b = math.exp(log_b)
            return betainc(btdtria(lower_tail, b, lower), b, upper) - upper_tail

        # The Normal approximation is near enough to bracket the root.
        middle = (lower + upper) / 2
        guess = math.log(middle * (1 - middle) ** 2 / (upper - lower) ** 2)
        try:
            root = cast(float, brentq(compute_excess, guess - 16, guess + 8, xtol=1e-14))
        except ValueError:
            raise InputError(f"no Beta prior puts {prob} between {lower} and {upper}") from None
        b = math.exp(root)
        return cls(btdtria(lower_tail, b, lower), b)

    def check_data(
        self,
        flips: ColumnLike | None = None,
        *,
        heads: int | None = None,
        trials: int | None = None,
    ) -> Rows | Counts:
        """Validate the arguments of `fit`, and return the flips or their totals."""
        if flips is not None and heads is None and trials is None:
            flips = to_vector("flips", flips)
            require_each("flips", flips, lambda y: (y == 0) | (y == 1), "be 0 or 1")
            return Rows(flips)
        if flips is not None or heads is None or trials is None:
            raise InputError("give either flips, or both heads and trials")
        counts = Counts(validate_integer("heads", heads), validate_integer("trials", trials))
        if counts.trials > MAX_COUNT:
            raise InputError(f"trials must be at most {MAX_COUNT:g}, got {quote_value(trials)}")
        if counts.heads > counts.trials:
            raise InputError(
                f"heads must not exceed trials, got {quote_value(heads)} heads in {trials} trials"
            )
        return counts

    def fit(
        self,
        flips: ColumnLike | None = None,
        *,
        heads: int | None = None,
        trials: int | None = None,
    ) -> CoinPosterior:
        """Compute the posterior from the flips, or from their totals.

        Parameters
        ----------
        flips : array_like, shape (N,), optional
            1 or True for heads, 0 or False for tails.
        heads, trials : int, optional
            In place of `flips`. At most 9e18.

        Returns
        -------
        CoinPosterior

        Raises
        ------
        InputError
            If a flip is not 0 or 1, `heads` exceeds `trials`, or both forms are given.
        """
        return CoinPosterior(self).update(flips, heads=heads, trials=trials)

    def describe(self) -> list[str]:
        """Return the likelihood and the prior, one line each."""
        return ["flip ~ Bernoulli(q)", f"q ~ Beta({self.a:g}, {self.b:g})"]

    def _list_truth_names(self, at: object) -> tuple[str, ...]:
        return ("q",)

    def _observe(self, at: int, rng: np.random.Generator, **truth: object) -> tuple[np.ndarray]:
        q = validate_finite("q", truth.get("q"))
        if not 0 <= q <= 1:
            raise InputError(f"q must lie between 0 and 1, got {q}")
        return (rng.binomial(1, q, validate_integer("the number of flips", at)),)


@dataclass(frozen=True, repr=False)
class CoinPosterior(ScalarPosterior):
    """q | flips ~ Beta(a, b). A sampler's coordinate is logit q.

    Attributes
    ----------
    model : Coin
    heads, n : int
        The numbers of heads and of flips so far.
    """

    model: Coin
    heads: int = 0
    n: int = 0
    variable = "q"

    @property
    def a(self) -> float:
        """The first shape parameter: the prior's, plus the heads."""
        return self.model.a + self.heads

    @property
    def b(self) -> float:
        """The second shape parameter: the prior's, plus the tails."""
        return self.model.b + (self.n - self.heads)

    @property
    def distribution(self) -> Distribution:
        from .beta_distribution import beta

        return beta(self.a, self.b)

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def cov(self) -> float:
        return self.a * self.b / ((self.a + self.b) ** 2 * (self.a + self.b + 1))

    def interval(self, prob: float = 0.95) -> tuple[float, float]:
        """Return the equal-tailed interval (lower, upper) that holds q with probability `prob`."""
        if min(self.a, self.b) > 1e6:  # below that, avoid the slow import of scipy.stats
            return super().interval(prob)
        lower, upper = betaincinv(self.a, self.b, compute_tail_probabilities(prob))
        return float(lower), float(upper)

    @property
    def mode(self) -> float:
        """The most probable q; NaN where the density is flat or has a peak at each end."""
        a, b = self.a, self.b
        if a > 1 and b > 1:
            return (a - 1) / (a + b - 2)
        if (a < 1 and b < 1) or a == b:
            return math.nan
        return float(a > b)

    @property
    def maximum_likelihood(self) -> float:
        """Y/N, which ignores the prior; NaN before any flip."""
        return self.heads / self.n if self.n else math.nan

    @property
    def log_evidence(self) -> float:
        """log B(a + Y, b + N − Y)/B(a, b): of the sequence, so without the factor C(N, Y)."""
        return float(betaln(self.a, self.b) - betaln(self.model.a, self.model.b))

    def forecast(self, trials: int = 1) -> Distribution:
        """Return the frozen SciPy beta-binomial of the heads in `trials` further flips."""
        from scipy import stats

        return stats.betabinom(validate_integer("trials", trials), self.a, self.b)

    def update(
        self,
        flips: ColumnLike | None = None,
        *,
        heads: int | None = None,
        trials: int | None = None,
    ) -> Self:
        """Return the posterior after further data, given as to `Coin.fit`."""
        data = self.model.check_data(flips, heads=heads, trials=trials)
        heads = data.heads if isinstance(data, Counts) else int(np.count_nonzero(data.y))
        return replace(self, heads=self.heads + heads, n=self.n + len(data))

    def get_prior_marginal(self, name: str) -> Distribution:
        """Return the prior of q, as a frozen SciPy distribution."""
        return CoinPosterior(self.model).marginal(name)

    def describe_estimand(self, y_label: str) -> str:
        """Return a noun phrase for q."""
        return "probability q of a success"

    def describe_next_observation(self, prob: float) -> str:
        """Return a sentence on the next flip."""
        estimate = format_rounded(self.maximum_likelihood, self.sd)
        return (
            "That is also the probability of a success next time. The data alone, "
            f"{self.heads:,} of {self.n:,}, give {estimate}."
        )

    @property
    def initial_point(self) -> Array:
        return np.array([math.log(self.a / self.b)])

    def constrain(self, u: Array) -> Array:
        return expit(u)

    def log_density(self, u: Array) -> Array:
        logit = np.asarray(u)[..., 0]
        return self.a * log_expit(logit) + self.b * log_expit(-logit) - betaln(self.a, self.b)

    def gradient(self, u: Array) -> Array:
        return self.a * expit(np.negative(u)) - self.b * expit(u)
