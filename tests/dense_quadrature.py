"""A linear model's posterior over a grid of hyperparameters, by dense N × N algebra."""

import numpy as np
from scipy import optimize, stats
from scipy.special import logsumexp


class DenseMixture:
    """y ~ N(A b, noise/w) and b ~ N(mean, prior), at each node (log weight, prior, noise sd)."""

    def __init__(self, matrix, y, nodes, weights=1.0, mean=0.0):
        y, mean = np.asarray(y), np.broadcast_to(mean, matrix.shape[1])
        log_weights, priors, self.sigmas = map(np.array, zip(*nodes, strict=True))
        noise = self.sigmas[:, None, None] ** 2 * np.eye(len(y)) / weights
        marginal, residuals = matrix @ priors @ matrix.T + noise, y - matrix @ mean
        inverse = np.linalg.inv(marginal)
        squares = residuals @ inverse @ residuals
        log_joint = log_weights - (np.linalg.slogdet(2 * np.pi * marginal)[1] + squares) / 2
        self.log_evidence = logsumexp(log_joint)
        self.weights = np.exp(log_joint - self.log_evidence)
        gain = priors @ matrix.T @ inverse
        self.means, self.covariances = mean + gain @ residuals, priors - gain @ matrix @ priors
        self.mean = self.weights @ self.means
        deviations = self.means - self.mean
        self.cov = np.tensordot(self.weights, self.covariances, 1)
        self.cov += deviations.T * self.weights @ deviations
        self.sd = np.sqrt(self.cov.diagonal())

    def compute_moments(self, values, variances=0.0):
        """Return the mean and the sd of a quantity with these moments at each node."""
        mean = self.weights @ values
        return mean, np.sqrt(self.weights @ ((values - mean) ** 2 + variances))

    def predict(self, row, extra_variances=0.0):
        """Return the mean, the sd and the 97.5% quantile of row · b, plus any extra variance."""
        means, variances = self.means @ row, row @ self.covariances @ row + extra_variances
        mean, sd = self.compute_moments(means, variances)
        quantile = optimize.brentq(
            lambda t: self.weights @ stats.norm.cdf(t, means, np.sqrt(variances)) - 0.975,
            mean,
            mean + 9 * sd,
        )
        return mean, sd, quantile


def build_log_grid(prior, lower, upper, count):
    """Return (value, log weight) pairs of a trapezoid rule in log value, for a SciPy `prior`."""
    log_values, step = np.linspace(np.log(lower), np.log(upper), count, retstep=True)
    values = np.exp(log_values)
    return list(zip(values, prior.logpdf(values) + log_values + np.log(step), strict=True))
