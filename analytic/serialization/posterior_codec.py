"""Conversion between a posterior and its sufficient statistics, as named float64 arrays.

Decoding solves or integrates again, so the format does not depend on the algorithm.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..bases.design_matrix import Design
from ..coin import Coin, CoinPosterior
from ..conjugate_regression import RegressionPosterior
from ..errors import InputError
from ..gamma_poisson import GammaPoisson, GammaPoissonPosterior
from ..hierarchical.fitting import HierarchicalFit, integrate_statistics
from ..hierarchical.regression_posterior import HierarchicalPosterior
from ..hierarchical.statistics import GroupStatistics, HierarchicalStatistics
from ..inputs.arrays import Array
from ..inputs.schema import PredictorSchema
from ..normal_mean import NormalMean, NormalMeanMixturePosterior, NormalMeanPosterior
from ..numerics.double_double import DoubleDouble
from ..numerics.dual_solution import DualSolution
from ..numerics.normal_equations import solve_double_double, solve_float64
from ..numerics.retained_rows import RetainedRows
from ..numerics.solver import AnySolution, solve_wide
from ..numerics.sufficient_statistics import SufficientStatistics
from ..posterior import Posterior
from ..regression import Regression

type NamedArrays = dict[str, ArrayLike]


def encode_statistics(exact: Posterior) -> tuple[PredictorSchema, NamedArrays]:
    """Return the schema of x, and all else that `exact` keeps of its data."""
    match exact:
        case CoinPosterior():
            return PredictorSchema(), {"heads": exact.heads, "n": exact.n}
        case GammaPoissonPosterior():
            arrays: NamedArrays = {"total": float(exact.total), "n": exact.n}
            arrays["log_factorials"] = exact.log_factorials
            if exact.exposure is not None:
                arrays["exposure"] = exact.exposure
            return PredictorSchema(), arrays
        case RegressionPosterior() | NormalMeanPosterior():
            arrays = _encode_solution(exact.solution)
        case HierarchicalPosterior() | NormalMeanMixturePosterior():
            arrays = _encode_hierarchical_fit(exact.fit)
        case _:
            raise InputError(
                "exact must be the posterior of a Coin, GammaPoisson, NormalMean or Regression, "
                f"got {type(exact).__name__}. Store the draws of any other with to_datatree()"
            )
    return exact.design.predictors, arrays | {"log_jacobian": exact.log_jacobian}


def decode_posterior(
    model: object, predictors: PredictorSchema, arrays: Mapping[str, np.ndarray]
) -> Posterior:
    """Invert `encode_statistics`."""
    reader = _ArrayReader(arrays)
    match model:
        case Coin():
            return CoinPosterior(model, reader.get_count("heads"), reader.get_count("n"))
        case GammaPoisson():
            total, log_factorials = map(reader.get_number, ("total", "log_factorials"))
            exposure = reader.get_number("exposure") if "exposure" in arrays else None
            return GammaPoissonPosterior(
                model, total, reader.get_count("n"), log_factorials, exposure
            )
        case NormalMean() if model.is_conjugate:
            design = model.design()
            return NormalMeanPosterior(model, design, _decode_solution(design, reader))
        case NormalMean():
            return NormalMeanMixturePosterior(model, _decode_fit(model.design(), reader))
        case Regression():
            design, log_jacobian = model.design(predictors), reader.get_number("log_jacobian")
            if not model.is_conjugate:
                return HierarchicalPosterior(model, _decode_fit(design, reader), log_jacobian)
            return RegressionPosterior(
                model, design, _decode_solution(design, reader), log_jacobian
            )
        case _:
            raise InputError(f"its model must be a Model, got {type(model).__name__}")


@dataclass(frozen=True)
class _ArrayReader:
    arrays: Mapping[str, np.ndarray]

    def get_array(self, name: str, *shape: int) -> Array:
        array = self.arrays[name].astype(np.float64, copy=False)
        if array.shape != shape or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite and of shape {shape}, got shape {array.shape}")
        return array

    def get_number(self, name: str) -> float:
        return self.get_array(name).item()

    def get_count(self, name: str) -> int:
        if self.get_number(name) < 0:
            raise InputError(f"{name} must be at least 0, got {self.arrays[name]}")
        return int(self.arrays[name])  # float64 would round a count above 2⁵³


def _encode_sums(statistics: SufficientStatistics) -> NamedArrays:
    arrays: NamedArrays = {
        "sums": statistics.sums.hi,
        "sum_error": statistics.sum_error,
        "column_error": statistics.column_error,
        "offset": statistics.offset,
        "n": statistics.n,
        "total_weight": statistics.total_weight,
        "log_weight": statistics.log_weight,
    }
    return arrays | {"sums_low": statistics.sums.lo} if np.ndim(statistics.sums.lo) else arrays


def _decode_sums(design: Design, reader: _ArrayReader) -> SufficientStatistics:
    size = design.size + 1
    low = reader.get_array("sums_low", size, size) if "sums_low" in reader.arrays else 0.0
    return SufficientStatistics(
        DoubleDouble(reader.get_array("sums", size, size), low),
        reader.get_array("sum_error", size),
        reader.get_array("column_error", size),
        np.append(design.rounding_counts, 0),
        reader.get_number("offset"),
        reader.get_count("n"),
        reader.get_number("total_weight"),
        reader.get_number("log_weight"),
    )


def _encode_solution(solution: AnySolution) -> NamedArrays:
    if isinstance(solution, DualSolution):
        rows = solution.statistics
        return {
            "n": rows.n,
            "x": rows.x,
            "y": rows.y,
            "weights": rows.weights,
            "offset": rows.offset,
        }
    is_double_double = bool(np.ndim(solution.inverse_factor.lo))
    return _encode_sums(solution.statistics) | {"double_double": is_double_double}


def _decode_solution(design: Design, reader: _ArrayReader) -> AnySolution:
    """Solve in the precision of the original fit, so that every digit is reproduced."""
    if "x" in reader.arrays:
        n, predictors = reader.get_count("n"), design.predictors
        x = reader.get_array("x", n, *(() if predictors.flat else (len(predictors.names),)))
        y, weights = reader.get_array("y", n), reader.get_array("weights", n)
        rows = RetainedRows(design, x, y, weights, reader.get_number("offset"))
        return solve_wide(design.prior, rows, design.format_names)
    prior, statistics = design.prior, _decode_sums(design, reader)
    solution = None if reader.get_count("double_double") else solve_float64(prior, statistics)
    return solution or solve_double_double(prior, statistics)


def _encode_hierarchical_fit(fit: HierarchicalFit) -> NamedArrays:
    groups = fit.statistics.groups
    return _encode_sums(fit.statistics.dense) | {
        "tolerance": fit.tolerance,
        "group_gram_data": groups.gram.data,
        "group_gram_indices": groups.gram.indices,
        "group_gram_indptr": groups.gram.indptr,
        "group_cross": groups.cross,
        "group_row_counts": groups.row_counts,
    }


def _decode_fit(design: Design, reader: _ArrayReader) -> HierarchicalFit:
    size = design.group_size
    indices, indptr = reader.arrays["group_gram_indices"], reader.arrays["group_gram_indptr"]
    values = reader.get_array("group_gram_data", len(indices))
    gram = sparse.csr_array((values, indices, indptr), shape=(size, size))
    gram.check_format()  # SciPy's compiled routines do not check the indices
    groups = GroupStatistics(
        gram,
        reader.get_array("group_cross", size, design.size + 1),
        reader.get_array("group_row_counts", size),
    )
    statistics = HierarchicalStatistics(_decode_sums(design, reader), groups)
    return integrate_statistics(design, lambda _: statistics, reader.get_number("tolerance"))
