"""The migration of the models and posteriors that release 0.1.0 pickled.

Every name of a class or an attribute below is that of release 0.1.0, and must never change.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..bases import Basis, Features, Fourier, Linear, Polynomial, Sum
from ..bases.design_matrix import Design
from ..coin import Coin, CoinPosterior
from ..conjugate_regression import RegressionPosterior
from ..errors import InputError
from ..formatting import escape_control_characters
from ..gamma_poisson import GammaPoisson, GammaPoissonPosterior
from ..inputs.arrays import Array
from ..inputs.schema import ColumnType, PredictorSchema
from ..noise import UnknownSigma
from ..normal_mean import NormalMean, NormalMeanPosterior
from ..numerics.double_double import DoubleDouble
from ..numerics.solution import Solution
from ..numerics.sufficient_statistics import SufficientStatistics
from ..regression import Regression
from .envelope import PathLike, translate_load_errors
from .pickle_parser import Record, parse_pickle

type Constructor = Callable[..., object]

_PACKAGE = "bayestwin.analytic."
_DATACLASSES: dict[str, Constructor] = {  # their fields have the same names and meanings today
    _PACKAGE + "bases.Sum": Sum,
    _PACKAGE + "bases.Polynomial": Polynomial,
    _PACKAGE + "bases.Linear": Linear,
    _PACKAGE + "bases.Features": Features,
    _PACKAGE + "fourier.Fourier": Fourier,
    _PACKAGE + "noise.UnknownSigma": UnknownSigma,
    _PACKAGE + "regression.Regression": Regression,
    _PACKAGE + "normal_mean.NormalMean": NormalMean,
    _PACKAGE + "coin.Coin": Coin,
    _PACKAGE + "coin.CoinPosterior": CoinPosterior,
    _PACKAGE + "gamma_poisson.GammaPoisson": GammaPoisson,
    _PACKAGE + "gamma_poisson.GammaPoissonPosterior": GammaPoissonPosterior,
}
_GAUSSIAN_POSTERIORS = {
    _PACKAGE + "regression.RegressionPosterior",
    _PACKAGE + "normal_mean.NormalMeanPosterior",
}
_ARRAY, _BUFFER_ARRAY = "numpy._core.multiarray._reconstruct", "numpy._core.numeric._frombuffer"
_SCALAR = "numpy._core.multiarray.scalar"
_PARTS = {  # these occur only inside the objects above
    *(_PACKAGE + name for name in ("design.Design", "design.Term", "rows.Predictors")),
    *(_PACKAGE + name for name in ("noise.Noise", "numerics.wide.Wide")),
    *(_PACKAGE + name for name in ("numerics.solution.Solution", "numerics.summary.Summary")),
    *(_ARRAY, _BUFFER_ARRAY, _SCALAR, "numpy.ndarray", "numpy.dtype", "builtins.slice"),
    *("copy_reg._reconstructor", "_codecs.encode"),  # protocols 0 to 2
    *("__builtin__.object", "__builtin__.slice", "__builtin__.bytes"),
}


def load_legacy_pickle(path: PathLike, allowed: Iterable[Constructor] = ()) -> object:
    """Migrate a pickle of release 0.1.0. No name in the file is imported.

    `load_model` and `load_posterior` suffice for a pickle of one object that holds no user code.

    Parameters
    ----------
    path : str or path-like
    allowed : iterable of functions and classes, default ()
        The user-defined functions of `Features`, and basis classes, that the pickle refers to.
        They are matched by module and name. NumPy's ufuncs are always allowed.

    Returns
    -------
    object
        A model, a basis or a posterior, or lists, tuples and dicts of them, as it was stored.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, or refers to any other class or function.
    """
    with translate_load_errors("pickle", path):
        return _migrate_pickle(Path(path).read_bytes(), allowed)


def migrate_instance[T](content: bytes, expected: type[T]) -> T:
    """Migrate the bytes of a pickle, which must hold one instance of `expected`."""
    if not isinstance(stored := _migrate_pickle(content), expected):
        raise InputError(f"it holds a {type(stored).__name__}: open it with load_legacy_pickle")
    return stored


def _migrate_pickle(content: bytes, allowed: Iterable[Constructor] = ()) -> object:
    known = {f"numpy.{name}": f for name, f in vars(np).items() if isinstance(f, np.ufunc)}
    known |= {f"{item.__module__}.{item.__qualname__}": item for item in allowed} | _DATACLASSES
    return _migrate_value(parse_pickle(content, {*known, *_GAUSSIAN_POSTERIORS, *_PARTS}), known)


def _migrate_value(value: object, known: Mapping[str, Constructor]) -> object:
    match value:
        case list() | tuple():
            return type(value)(_migrate_value(item, known) for item in value)
        case dict():
            return {_migrate_value(k, known): _migrate_value(v, known) for k, v in value.items()}
        case type() if issubclass(value, Record):
            return known[value.name]
        case Record() if value.name in (_ARRAY, _BUFFER_ARRAY, _SCALAR):
            return _migrate_array(value)
        case Record() if value.name in _GAUSSIAN_POSTERIORS:
            model = _migrate_value(value.state["model"], known)
            return _migrate_gaussian_posterior(model, value.state["solution"])
        case Record():
            return _migrate_dataclass(value, known)
        case _:
            return value


def _migrate_dataclass(record: Record, known: Mapping[str, Constructor]) -> object:
    cls = known.get(record.name)
    if not (isinstance(cls, type) and is_dataclass(cls)):
        raise InputError(f"it calls {record.name}, which is not a model, a basis or a posterior")
    names = [field.name for field in fields(cls) if field.init and field.name in record.state]
    instance = cls(**{name: _migrate_value(record.state[name], known) for name in names})
    if isinstance(instance, Basis) and "_dated" in record.state:
        vars(instance)["_dated_setting"] = str(record.state["_dated"])
    return instance


def _migrate_gaussian_posterior(model: object, solution: Record) -> object:
    if isinstance(model, NormalMean):
        design = model.design()
        return NormalMeanPosterior(model, design, _migrate_solution(design, solution))
    if not isinstance(model, Regression):
        raise InputError(f"its model must be a Regression, got {type(model).__name__}")
    old = solution.state["design"].state["predictors"].state
    types = [ColumnType("date" if old["dates"] else "number" if old["plain"] else None)]
    if len(old["names"]) != 1:  # the kinds of several columns were not recorded
        types = []
    names = tuple(map(escape_control_characters, old["names"]))
    schema = PredictorSchema(names, old["named"], old["flat"], tuple(types))
    design = model.design(schema)
    return RegressionPosterior(model, design, _migrate_solution(design, solution))


def _migrate_solution(design: Design, record: Record) -> Solution:
    solution, summary = record.state, record.state["summary"].state
    sums, beta, inverse_factor = (
        DoubleDouble(*map(_migrate_array, wide.state))
        for wide in (summary["sums"], solution["beta"], solution["root"])
    )
    if beta.hi.shape != (design.size,):
        raise InputError(f"its model has {design.size} coefficients, but it holds {beta.hi.size}")
    statistics = SufficientStatistics(
        sums,
        _migrate_array(summary["sum_error"]),
        _migrate_array(summary["column_error"]),
        np.append(design.rounding_counts, 0),
        float(_migrate_array(summary["offset"])),
        int(_migrate_array(summary["n"])),
        float(_migrate_array(summary["total_weight"])),
        float(_migrate_array(summary["log_weight"])),
    )
    penalized_rss = float(_migrate_array(solution["misfit"]))
    solver_error = _migrate_array(solution["solver_error"])
    return Solution(design.prior, statistics, beta, inverse_factor, penalized_rss, solver_error)


def _migrate_array(value: Any) -> Array:
    """Read an array or a number from its bytes. NumPy's own loader trusts the dtype's state."""
    if not isinstance(value, Record):
        return value
    if value.name == _SCALAR:
        (dtype, content), shape, order = value.arguments, (), "C"
    elif value.name == _BUFFER_ARRAY:
        content, dtype, shape, order = value.arguments[:4]
    else:
        _, shape, dtype, is_fortran, content = value.state
        order = "F" if is_fortran else "C"
    if isinstance(content, Record):  # protocols 0 to 2 store bytes as text
        content = "".join(content.arguments[:1]).encode("latin-1")
    array = np.frombuffer(content, np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1]))
    return array.reshape(shape, order=order).copy(order="K") if shape else array.item()
