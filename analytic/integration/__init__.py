"""Posteriors of models that are Gaussian given a few hyperparameters.

The Gaussian part is integrated in closed form (`elimination`) and the hyperparameters numerically
(`quadrature`). The result is a mixture of Gaussians (`mixture`).
"""

from .forms import AffineMap, QuadraticForm
from .integrand import ConditionallyGaussianModel, NodeTerms
from .marginals import NormalMixtures
from .mixture import GaussianMixture
from .quadrature import integrate

__all__ = [
    "AffineMap",
    "ConditionallyGaussianModel",
    "GaussianMixture",
    "NodeTerms",
    "NormalMixtures",
    "QuadraticForm",
    "integrate",
]
