"""The arrays of a twin that have one entry per row."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import pymc as pm

from ..analytic.inputs.arrays import Array
from .twins import Tensor


def add_row_data(arrays: Mapping[str, Array], **column_dims: str) -> dict[str, Tensor]:
    """Add the dimension `row` to the open model, and each array as a `pm.Data` along it.

    `column_dims` names the second dimension of each matrix.
    """
    twin = cast(pm.Model, pm.modelcontext(None))
    twin.add_coord("row", length=len(arrays["observed"]))
    return {
        name: pm.Data(
            name,
            np.ascontiguousarray(values),
            dims=("row", column_dims[name]) if name in column_dims else "row",
        )
        for name, values in arrays.items()
    }
