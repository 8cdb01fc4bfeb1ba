"""Small samplers, right and wrong, that see a target only through its NumPy interface."""

import numpy as np


def compute_whitening_matrix(target, h=1e-6):
    """L with LLᵀ the inverse curvature at the starting point, from differences of the gradient."""
    start, steps = target.initial_point, h * np.eye(target.dim)
    curvature = (target.gradient(start - steps) - target.gradient(start + steps)) / (2 * h)
    return np.linalg.inv(np.linalg.cholesky((curvature + curvature.T) / 2)).T


def run_hmc(target, seed, *, accept_step=True, chains=8, draws=1000, warm_up=100):
    rng, root = np.random.default_rng(seed), compute_whitening_matrix(target)
    u, states = np.tile(target.initial_point, (chains, 1)), []
    max_step = 1.3 / target.dim**0.2
    for _ in range(warm_up + draws):
        step = max_step * rng.uniform(0.3, 1, (chains, 1))
        momentum = rng.standard_normal(u.shape)
        energy = (momentum**2).sum(axis=1) / 2 - target.log_density(u)
        proposal = u
        for _ in range(round(2 / max_step)):
            momentum = momentum + step / 2 * target.gradient(proposal) @ root
            proposal = proposal + step * momentum @ root.T
            momentum = momentum + step / 2 * target.gradient(proposal) @ root
        gain = (momentum**2).sum(axis=1) / 2 - target.log_density(proposal) - energy
        accepted = gain < rng.exponential(size=chains) if accept_step else np.full(chains, True)
        states.append(u := np.where(accepted[:, None], proposal, u))
    return target.to_draws(np.stack(states[warm_up:], axis=1))


def run_metropolis(log_density, start, step, seed, chains=4, draws=1000):
    """Metropolis, with shape (chain, draw, dim)."""
    rng = np.random.default_rng(seed)
    u, states = np.tile(start, (chains, 1)), []
    for _ in range(draws):
        proposal = u + step * rng.standard_normal(u.shape)
        accepted = log_density(u) - log_density(proposal) < rng.exponential(size=chains)
        states.append(u := np.where(accepted[:, None], proposal, u))
    return np.stack(states, axis=1)


def draw_independent(exact, seed, chains=4, draws=1000):
    """Exact draws, with shape (chain, draw, parameter)."""
    return exact.join(exact.draw(chains * draws, seed)).reshape(chains, draws, exact.dim)
