"""The evidence of sums of bases, each with an unknown scale, from one Gram matrix."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..bases import Basis
from ..hierarchical.dense_likelihood import DenseLikelihood, NoiseTerm
from ..hierarchical.dense_mode import LaplaceApproximation, find_mode
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..noise import UnknownSigma
from ..scale_priors import LogNormal

type Terms = Mapping[str, Basis]
"""Bases by their role. Each `tau0` is a `LogNormal`, in multiples of σ at the mean weight."""


@dataclass(frozen=True, eq=False)
class TermFit:
    """`terms` at the mode of their scales, for y or for log y."""

    terms: Terms
    log_y: bool
    likelihood: DenseLikelihood
    mode: LaplaceApproximation
    log_evidence: float

    @property
    def log_scales(self) -> dict[str, float]:
        """The mode of each log `tau0`, by role."""
        return dict(zip(self.terms, self.mode.location.tolist(), strict=True))

    @property
    def is_saturated(self) -> bool:
        """Whether a scale is near the most that float64 resolves, as for data without noise."""
        return bool((self.mode.location > self.likelihood.max_log_scales - 2).any())

    def replace_priors(self, priors: Mapping[str, LogNormal]) -> TermFit:
        """Refit with other priors on the scales."""
        terms = {role: replace(basis, tau0=priors[role]) for role, basis in self.terms.items()}
        mode = find_mode(self.likelihood, [priors[role] for role in terms])
        log_evidence = self.log_evidence - self.mode.log_evidence + mode.log_evidence
        return TermFit(terms, self.log_y, self.likelihood, mode, log_evidence)


class TermEvidence:
    """Fits any choice of `widest`, or of bases whose columns are the first of those.

    Parameters
    ----------
    widest : mapping of str to Basis
    rows : Rows
        Whose weights have the mean 1, or count the original rows if these are means.
    sigma : float or UnknownSigma
    with_log : bool
        Whether to prepare for log y as well.
    """

    def __init__(
        self, widest: Terms, rows: Rows, sigma: float | UnknownSigma, *, with_log: bool = False
    ) -> None:
        x, weights = np.asarray(rows.x), rows.precisions
        responses = np.array([rows.y, np.log(rows.y)] if with_log else [rows.y])
        responses -= np.average(responses, axis=1, weights=weights)[:, None]
        blocks = [np.ones((len(x), 1)), *(basis.columns(x) for basis in widest.values())]
        ends = np.cumsum([block.shape[1] for block in blocks]).tolist()
        self._starts = dict(zip(widest, ends, strict=False))
        columns = np.hstack([*blocks, responses.T]) * np.sqrt(weights)[:, None]
        self.gram, self._response_index = columns.T @ columns, ends[-1]
        # The flat intercept takes up one row's worth of the Jacobian, which keeps units out of it.
        self._log_jacobian = -float(np.log(rows.y).mean()) * (len(x) - 1) if with_log else 0.0
        if isinstance(sigma, UnknownSigma):
            self.noise = NoiseTerm(max(len(x) - 1 + sigma.dof, 1), sigma.sum_of_squares)
        else:
            self.noise = NoiseTerm(math.inf, 0, sigma)

    def fit(self, terms: Terms, log_y: bool, start: TermFit | None = None) -> TermFit:
        """Find the mode of the scales, starting from those of `start` where it has them."""
        indices, sds, spans = [0], [np.array([math.inf])], []
        for role, basis in terms.items():
            size = len(basis.names(("x",)))
            spans.append(slice(len(indices), len(indices) + size))
            indices += range(self._starts[role], self._starts[role] + size)
            sds.append(basis.prior_sds(size))
        indices.append(self._response_index + log_y)
        gram = self.gram[indices][:, indices]
        likelihood = DenseLikelihood(gram, np.concatenate(sds), spans, self.noise)
        priors = [basis.tau0 for basis in terms.values() if isinstance(basis.tau0, LogNormal)]
        known = start.log_scales if start else {}
        initial: Array = np.array([known.get(r, p.mu) for r, p in zip(terms, priors, strict=True)])
        mode = find_mode(likelihood, priors, initial)
        log_evidence = mode.log_evidence + log_y * self._log_jacobian
        return TermFit(terms, log_y, likelihood, mode, log_evidence)
