"""The regression posterior by its textbook formulas, in 120-digit arithmetic."""

import mpmath
import numpy as np
from bayestwin.analytic import Fourier, Linear, Polynomial, UnknownSigma

mp = mpmath.mp.clone()
mp.dps = 120


def evaluate_features(model, x):
    """Return one row of A and the prior's sds and means, independently of the package."""
    row = [(mp.one, model.intercept_tau, model.intercept_mean)] * model.intercept
    for basis in model.basis.terms:
        if isinstance(basis, Fourier):
            step, power = mp.expjpi(2 * mp.mpf(x) / basis.period), 1
            for i in range(1, basis.order + 1):
                power *= step
                tau = basis.tau0 / i**basis.decay
                row += [(power.imag, tau, basis.mean), (power.real, tau, basis.mean)]
        elif isinstance(basis, Polynomial):
            t = (mp.mpf(x) - basis.origin) / basis.scale
            row += [(t**d, basis.tau0, basis.mean) for d in range(1, basis.degree + 1)]
        else:
            assert isinstance(basis, Linear)
            row += [(mp.mpf(value), basis.tau0, basis.mean) for value in np.atleast_1d(x)]
    return list(zip(*row, strict=True))


def to_floats(values):
    return np.array([float(value) for value in values])


class ReferencePosterior:
    def __init__(self, model, x, y, weights=None):
        self.model = model
        weights = np.ones(len(y)) if weights is None else weights
        rows = [evaluate_features(model, point)[0] for point in x]
        _, taus, means = evaluate_features(model, x[0])
        unknown = isinstance(model.sigma, UnknownSigma)
        penalty = [(mp.mpf(1 if unknown else model.sigma) / tau) ** 2 for tau in taus]
        columns = [*zip(*rows, strict=True), [mp.mpf(value) for value in y]]
        weighted = [[a * w for a, w in zip(c, weights, strict=True)] for c in columns]
        size = len(taus)
        gram = mp.zeros(size + 1)
        for i in range(size + 1):
            for j in range(i + 1):
                gram[i, j] = gram[j, i] = mp.fdot(weighted[i], columns[j])
        matrix = gram[:size, :size] + mp.diag(penalty)
        prior_term = mp.matrix([p * m for p, m in zip(penalty, means, strict=True)])
        right = gram[:size, size] + prior_term

        norms = [mp.sqrt(matrix[j, j]) for j in range(size)]
        self.condition = np.inf
        if not all(norms):
            return
        unit = mp.diag([1 / norm for norm in norms])
        try:
            scaled_inverse = (unit * matrix * unit) ** -1
        except ZeroDivisionError:
            return
        self.inverse = unit * scaled_inverse * unit
        matrix_norms = [
            np.linalg.norm(np.array(m.tolist(), float), 2)
            for m in (unit * matrix * unit, scaled_inverse)
        ]
        self.condition = np.sqrt(np.prod(matrix_norms))
        self.beta = self.inverse * right

        self.sigma = model.sigma  # or, if it is unknown, the sd of a new residual
        self.y_norm = np.linalg.norm(
            np.sqrt(weights)
            * (y - np.average(y, weights=weights) * (model.intercept and taus[0] == np.inf))
        )
        if unknown:
            penalized_rss = (
                gram[size, size] + mp.fdot(prior_term, means) - mp.fdot(right, self.beta)
            )
            squares = model.sigma.dof * model.sigma.scale**2 + penalized_rss
            dof = model.sigma.dof + len(y) - taus.count(np.inf)
            self.sigma = float(mp.sqrt(abs(squares) / (dof - 2))) if dof > 2 else np.nan
        self.sd = self.sigma * to_floats(mp.sqrt(abs(self.inverse[j, j])) for j in range(size))

    def predict(self, x):
        rows = [mp.matrix(evaluate_features(self.model, point)[0]) for point in x]
        sds = to_floats(mp.sqrt((a.T * self.inverse * a)[0]) for a in rows)
        return [mp.fdot(a, self.beta) for a in rows], self.sigma * sds

    def compute_tolerance_fraction(self, mean, sd, exact_mean=None, exact_sd=None):
        """Return the largest error, as a fraction of the solver's documented tolerance."""
        exact_mean = self.beta if exact_mean is None else exact_mean
        exact_sd = self.sd if exact_sd is None else exact_sd
        errors = to_floats(abs(a - b) for a, b in zip(exact_mean, mean, strict=True))
        allowed = exact_sd * (1e-6 + 1e-12 * self.y_norm / self.sigma)
        allowed += 4 * np.spacing(np.abs(mean))
        sd_errors = np.abs(sd - exact_sd) / np.maximum(1e-6 * exact_sd, 1e-300)
        return max((errors / allowed).max(), sd_errors.max())
