"""Assembles the compact form, and the textbook form in the same coordinates."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import ModuleType

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph.replace import graph_replace

from ...analytic import Posterior
from ...analytic.bases.design_matrix import Design
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ..lkj import compute_correlations
from ..twins import CompactModel, Tensor
from .blocks import list_blocks
from .density import State, compute_log_density, compute_state
from .elimination import prepare_blocks
from .kernel import evaluate_density
from .kernel_data import pack_kernel_data
from .scales import prepare_correlations, prepare_scales
from .sums import sum_rows

_TARGET_ACCEPT = 0.9  # the coordinates remove funnels only approximately
_TUNING_STEP_COUNT = 300
_COORDINATES = "with every unknown scale sampled and the coefficients partially non-centred"


class HierarchicalForms:
    """The sampled forms of one posterior. `rows.y` is on the scale of the likelihood."""

    def __init__(self, exact: Posterior, design: Design, rows: Rows) -> None:
        self._variables, self._dim = exact.variables, exact.dim
        self._blocks = list_blocks(design)
        self._shapes = tuple(block.shape for block in self._blocks)
        data = prepare_scales(self._blocks, design.sigma, exact)
        data |= prepare_correlations(self._blocks, exact)
        *log_scales, log_sigma = data["log_median"]
        ratios = np.exp((1 - data["sigma_exponent"]) * log_sigma - np.array(log_scales))
        self._data = data | prepare_blocks(design, self._blocks, sum_rows(design, rows), ratios)

    def build_compact(self) -> CompactModel:
        """Build prior × likelihood, with the likelihood from the sums."""
        kernel_data = pack_kernel_data(self._shapes, self._data)
        return CompactModel(
            self._dim,
            self._data,
            partial(compute_log_density, self._shapes),
            self._constrain,
            _TARGET_ACCEPT,
            tune=_TUNING_STEP_COUNT,
            evaluate=lambda z: evaluate_density(z, kernel_data),
            log_jacobian=lambda z: compute_state(self._shapes, z, self._data, np).log_jacobian,
            description=f"the priors and the likelihood from sums over the rows, {_COORDINATES}",
        )

    def reparameterize(self, textbook: pm.Model) -> CompactModel:
        """Build the log density of `textbook` itself, over its rows, as a function of z."""
        model = remove_value_transforms(textbook)

        def compute_textbook_density(z: Tensor, data: Mapping[str, Tensor]) -> Tensor:
            state = compute_state(self._shapes, z, data, pt)
            values = self._collect_variables(state, data, pt)
            replacements = {model.rvs_to_values[rv]: values[rv.name] for rv in model.free_RVs}
            return graph_replace(model.logp(), replacements) + state.log_jacobian

        description = f"the textbook model over all rows, {_COORDINATES}"
        return replace(
            self.build_compact(),
            log_density=compute_textbook_density,
            evaluate=None,
            description=description,
        )

    def _constrain(self, z: Tensor, xp: ModuleType) -> dict[str, Tensor]:
        data = self._data if xp is np else {k: pt.constant(v) for k, v in self._data.items()}
        return self._collect_variables(compute_state(self._shapes, z, data, xp), data, xp)

    def _collect_variables(
        self, state: State, data: Mapping[str, Array | Tensor], xp: ModuleType
    ) -> dict[str, Tensor]:
        beta = state.w[..., data["dense_indices"]] @ data["beta_map"].T
        scales = xp.exp(state.log_scales)
        values = {"beta": beta, "sigma": scales[..., -1]}
        if "mu" in self._variables:
            values["mu"] = beta[..., 0]
        for index, block in enumerate(self._blocks):
            values[block.scale_name] = scales[..., index]
            values[block.effect_name] = state.blocks[index]
            if block.correlation_name:
                values[block.correlation_name] = compute_correlations(
                    state.partial_correlations[index], block.shape.effect_count, xp
                )
        return {name: values[name] for name in self._variables}
