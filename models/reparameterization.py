"""Coordinates in which NUTS can sample a textbook regression, whatever its units and collinearity.

They come from a plain QR of the twin's own rows, never from the solver. A transform changes the
sampler's coordinates and not the model, so a poor one costs only time.
"""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.model.transform.conditioning import change_value_transforms
from scipy.linalg import solve_triangular

from ..analytic import UnknownSigma
from ..analytic.bases.design_matrix import Design
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows
from .twins import Tensor


class Affine(Transform):
    """value = centre + factor @ z, or its exponential."""

    name = "rescaled"

    def __init__(self, centre: Array, factor: Array, *, log: bool = False) -> None:
        self.centre, self.factor, self.log = centre, factor, log
        self.inverse = solve_triangular(factor, np.eye(len(factor)))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        unbounded: Tensor = pt.log(value) if self.log else value
        return pt.dot(self.inverse, pt.atleast_1d(unbounded) - self.centre).reshape(value.shape)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        unbounded = (self.centre + pt.dot(self.factor, pt.atleast_1d(value))).reshape(value.shape)
        return pt.exp(unbounded) if self.log else unbounded

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        """Up to a constant, which no sampler needs."""
        return self.factor.item() * value if self.log else pt.zeros_like(value)


def whiten_variables(
    textbook: pm.Model, name: str, design: Design, features: Array, rows: Rows
) -> pm.Model:
    """Return `textbook`, with coordinates near N(0, 1) for the coefficients `name` and any σ."""
    size = design.size
    data_rows = np.column_stack([features, rows.y]) * np.sqrt(rows.precisions)[:, None]
    prior_rows = np.column_stack([np.eye(size), design.prior_mean]) * design.penalty[:, None] ** 0.5
    factor = np.linalg.qr(np.vstack([data_rows, prior_rows, np.zeros(size + 1)]), mode="r")
    inverse = solve_triangular(factor[:size, :size], np.eye(size))
    centre = solve_triangular(factor[:size, :size], factor[:size, size])

    sigma, transforms = design.sigma, {}
    if isinstance(sigma, UnknownSigma):
        dof = sigma.dof + len(rows) - design.flat.sum()
        sigma = math.sqrt((sigma.sum_of_squares + factor[size, size] ** 2) / dof)
        transforms["sigma"] = Affine(np.log([sigma]), np.array([[(2 * dof) ** -0.5]]), log=True)
    transforms[name] = Affine(centre, sigma * inverse)

    model = change_value_transforms(textbook, {textbook[k]: t for k, t in transforms.items()})
    model.set_initval(model[name], centre.reshape(-1 if model[name].ndim else ()))
    if "sigma" in transforms:
        model.set_initval(model["sigma"], sigma)
    return model
