"""Dispersed starts for the search for modes, from a scan of each hyperparameter's prior."""

from dataclasses import dataclass

import numpy as np

from ...analytic.inputs.arrays import Array
from ...analytic.integration.forms import Indices
from .expression import Program
from .model_graph import ModelGraph

_EDGES = np.sinh(np.linspace(-16, 16, 162)) / 4  # from 0.05 near the origin to ±1e6


@dataclass(frozen=True, eq=False)
class StartSampler:
    """Each coordinate's prior probabilities of the cells between `_EDGES`."""

    probabilities: Array
    prior_draws: Array  # of variables whose prior is a mixture; NaN for the others

    def __call__(self, count: int, rng: np.random.Generator) -> Array:
        """Draw half from the prior, and half around the origin, which suits a vague prior."""
        starts = rng.standard_normal((count, len(self.probabilities)))
        starts *= rng.choice([0.3, 1, 1, 3, 10], (count, 1))
        from_prior = starts[count // 2 :].T
        for values, probabilities in zip(from_prior, self.probabilities, strict=True):
            if probabilities.any():
                values[:] = np.interp(
                    rng.random(len(values)), np.append(0, probabilities.cumsum()), _EDGES
                )
        if len(self.prior_draws):
            draws = self.prior_draws[rng.integers(len(self.prior_draws), size=count // 4)]
            starts[-len(draws) :] = np.where(np.isnan(draws), starts[-len(draws) :], draws)
        return rng.permutation(starts)


@np.errstate(all="ignore")
def scan_priors(graph: ModelGraph, coordinates: Indices) -> StartSampler:
    """Scan each of `coordinates` in turn, with the earlier ones at their prior's median."""
    variables, dim = graph.variables, graph.dim
    centers = (_EDGES[1:] + _EDGES[:-1]) / 2
    points, rows = np.full((len(centers), dim), 0.1), []
    stops = [variable.coordinates.span.stop for variable in variables]
    for coordinate in coordinates:
        variable = variables[np.searchsorted(stops, coordinate, side="right")]
        points[:, coordinate] = centers
        log_mass = Program([variable.log_prior]).run(points)[0][0] + np.log(np.diff(_EDGES))
        log_mass[~(log_mass < np.inf)] = -np.inf
        mass = np.nan_to_num(np.exp(log_mass - log_mass.max()))
        is_proper = mass.any() and max(mass[0], mass[-1]) < 0.01
        rows.append(mass / mass.sum() if is_proper else np.zeros(len(mass)))
        points[:, coordinate] = (
            centers[np.searchsorted(rows[-1].cumsum(), 0.5)] if is_proper else 0.1
        )
    return StartSampler(
        np.reshape(rows, (len(coordinates), len(centers))), graph.mixture_draws[:, coordinates]
    )
