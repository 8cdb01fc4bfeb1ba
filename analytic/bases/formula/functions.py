"""The functions that a formula may call, and their evaluation on columns of numbers."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from ...errors import InputError
from ...formatting import quote_value
from ...inputs.arrays import Array
from ..fourier import Fourier
from ..polynomial import Polynomial
from .syntax import (
    Call,
    Column,
    Constant,
    Expression,
    Operation,
    format_expression,
    iter_subexpressions,
    list_columns,
)

type Moments = Mapping[Expression, tuple[float, float]]  # each centring call's mean and sd

_NUMPY_FUNCTION_NAMES = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_ELEMENTWISE_FUNCTIONS = {"I": np.positive} | {n: getattr(np, n) for n in _NUMPY_FUNCTION_NAMES}
_OPERATORS = {"*": np.multiply, "/": np.divide, "**": np.power}
_COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_CENTERING_FUNCTIONS = ("center", "scale", "poly")
# The parameters after the column, and how many of them are required.
_SIGNATURES = {
    "C": (("reference",), 0),
    "poly": (("degree",), 1),
    "fourier": (("order", "period", "decay", "cutoff"), 2),
}
_SYNONYMS = {
    "factor": "C",
    "standardize": "scale",
    "polynomial": "poly",
    "Polynomial": "poly",
    "Fourier": "fourier",
}


def get_function_name(expression: Expression) -> str:
    """Return the canonical name of the function that `expression` calls, or ""."""
    if not isinstance(expression, Call):
        return ""
    return _SYNONYMS.get(expression.function, expression.function.removeprefix("np."))


def get_category_column(factor: Expression) -> str:
    """Return the column of a factor C(column), or "" for any other factor."""
    return list_columns(factor)[0] if get_function_name(factor) == "C" else ""


def is_centering_call(expression: Expression) -> bool:
    """Return whether `expression` depends on the mean or the sd of its argument."""
    return get_function_name(expression) in _CENTERING_FUNCTIONS


def read_settings(call: Call) -> dict[str, float | str]:
    """Return the constant arguments of C(), poly() or fourier() by name, or raise `InputError`."""
    function = get_function_name(call)
    names, required_count = _SIGNATURES[function]
    given = [*zip(names, call.arguments[1:], strict=False), *call.keywords]
    settings = {name: value.value for name, value in given if isinstance(value, Constant)}
    is_complete = set(names[:required_count]) <= settings.keys() <= set(names)
    if not is_complete or len(settings) != len(call.arguments) - 1 + len(call.keywords):
        optional = (f"{name}=…" for name in names[required_count:])
        usage = ", ".join(["column", *names[:required_count], *optional])
        raise _create_term_error(
            call, f"write {function}({usage}), with numbers or 'quoted text' after the column"
        )
    return settings


def validate_factor(factor: Expression) -> None:
    """Raise `InputError` unless `factor` is a column, or known functions of columns."""
    function, argument = get_function_name(factor), factor
    if isinstance(factor, Call) and function in _SIGNATURES:
        read_settings(factor)
        argument = factor.arguments[0]
        if function == "C" and not isinstance(argument, Column):
            raise _create_term_error(factor, "the first argument of C() must be a column")
    for part in iter_subexpressions(argument):
        if problem := _find_arithmetic_problem(part):
            raise _create_term_error(factor, problem)
    if not list_columns(argument):
        raise _create_term_error(factor, "it must use a column, whose name is not in quotes")


def _find_arithmetic_problem(part: Expression) -> str:
    name = get_function_name(part)
    match part:
        case Call() if name in _SIGNATURES:
            return f"{part.function}() cannot be the argument of a function"
        case Call() if name not in (*_ELEMENTWISE_FUNCTIONS, *_CENTERING_FUNCTIONS):
            known = dict.fromkeys([*_ELEMENTWISE_FUNCTIONS, *_CENTERING_FUNCTIONS, *_SIGNATURES])
            return f"there is no function {quote_value(name)}; there are {', '.join(known)}"
        case Call(_, arguments, keywords) if len(arguments) != 1 or keywords:
            return f"{name}() takes one argument"
        case Operation(operator) if operator not in (*_OPERATORS, *_COMPARISONS, "+", "-", "()"):
            return f"{operator} is not an arithmetic operator"
        case Constant(str()):
            return "arithmetic needs numbers: put a column's name in `backquotes`, not in quotes"
        case Constant(int() | float() as value) if value > 1e300:
            return "a number is too large"
    return ""


def _create_term_error(factor: Expression, problem: str) -> InputError:
    return InputError(f"in the term {quote_value(format_expression(factor))}, {problem}")


def build_series(factor: Expression, origin: float = 0) -> Fourier | Polynomial | None:
    """Return the basis, with a flat prior, of a fourier() or poly() factor; otherwise None."""
    function = get_function_name(factor)
    if not isinstance(factor, Call) or function not in ("fourier", "poly"):
        return None
    settings, argument = read_settings(factor), factor.arguments[0]
    column = argument.name if isinstance(argument, Column) else None
    try:
        if settings.get("order") == 0 or settings.get("degree") == 0:
            raise InputError("the order or degree must be at least 1")
        if function == "poly":
            return Polynomial(**settings, origin=origin, column=column)  # pyright: ignore[reportArgumentType]
        return Fourier(**settings, column=column)  # pyright: ignore[reportArgumentType]
    except InputError as error:
        raise _create_term_error(factor, str(error)) from None


def evaluate_expression(
    expression: Expression, columns: Mapping[str, Array], moments: Moments
) -> Array:
    """Evaluate validated arithmetic. A value outside a function's domain gives NaN or infinity.

    For fourier() and poly(), the result is their first argument.
    """

    def evaluate(part: Expression) -> Array:
        return evaluate_expression(part, columns, moments)

    function = get_function_name(expression)
    with np.errstate(all="ignore"):
        match expression:
            case Column(name):
                return columns[name]
            case Constant(value):
                return np.asarray(value, dtype=np.float64)
            case Call(_, arguments) if function in ("center", "scale"):
                mean, sd = moments[expression]
                return (evaluate(arguments[0]) - mean) / (sd if function == "scale" else 1)
            case Call(_, arguments):
                return _ELEMENTWISE_FUNCTIONS.get(function, np.positive)(evaluate(arguments[0]))
            case Operation("-", (operand,)):
                return -evaluate(operand)
            case Operation(operator, (left, right)) if operator in _COMPARISONS:
                first, second = evaluate(left), evaluate(right)
                return np.where(
                    np.isnan(first - second), np.nan, _COMPARISONS[operator](first, second)
                )
            case Operation(operator, operands):
                return reduce(_OPERATORS.get(operator, np.add), map(evaluate, operands))
