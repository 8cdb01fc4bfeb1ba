"""Expansion of a formula into terms, by the rules of Wilkinson and Rogers as R and lme4 use them.

A term is a product of factors: `a*b` expands to the terms (a,), (b,) and (a, b). The intercept is
the empty product.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ...errors import InputError
from ...formatting import quote_value
from .functions import get_category_column, validate_factor
from .syntax import (
    Call,
    Column,
    Constant,
    Expression,
    Operation,
    format_expression,
    list_columns,
    parse_expression,
)

MAX_TERM_COUNT = 10_000
MAX_INTERACTION_ORDER = 10

type Term = tuple[Expression, ...]


@dataclass(frozen=True)
class GroupTerm:
    """The term (effects | columns), in which `effects` holds () if the intercept varies."""

    effects: tuple[Term, ...]
    columns: tuple[str, ...]
    is_correlated: bool


class FormulaColumns(NamedTuple):
    """The columns that a formula reads.

    Attributes
    ----------
    response : str
    predictors : tuple of str
        Every column on the right of the ~, in order of appearance.
    categorical : tuple of str
        The predictors that are only ever labels, even if they look like numbers.
    log_y : bool
        Whether the response is written as log(response).
    """

    response: str
    predictors: tuple[str, ...]
    categorical: tuple[str, ...]
    log_y: bool


@dataclass(frozen=True)
class ExpandedFormula:
    """A formula's columns, its common terms by increasing order, and its group terms."""

    columns: FormulaColumns
    terms: tuple[Term, ...]
    group_terms: tuple[GroupTerm, ...]


def list_formula_columns(formula: str) -> FormulaColumns:
    """List the columns that `formula` reads, without any data.

    Raises
    ------
    InputError
        If the formula is invalid.

    Examples
    --------
    >>> list_formula_columns("log(y) ~ x + (1 | g)")
    FormulaColumns(response='y', predictors=('x', 'g'), categorical=('g',), log_y=True)
    """
    return expand_formula(formula).columns


def expand_formula(formula: object) -> ExpandedFormula:
    """Parse `formula` and expand its operators, or raise `InputError`."""
    match parse_expression(formula) if isinstance(formula, str) else None:
        case Operation("~", (Column(response), right)):
            log_y = False
        case Operation("~", (Call("log" | "np.log", (Column(response),), ()), right)):
            log_y = True
        case Operation("~", (left, _)):
            raise InputError(
                f"the response must be a column or its log(), got {_quote(left)}: add it to the "
                "table as a column"
            )
        case _:
            raise InputError(f"formula must be text such as 'y ~ x', got {quote_value(formula)}")
    summands = _list_summands(right)
    group_terms = [term for summand in summands for term in _expand_group_term(summand)]
    terms = _expand_with_intercept([s for s in summands if not _is_group_term(s)])
    factors = [f for term in (*terms, *(e for g in group_terms for e in g.effects)) for f in term]
    labels = [*filter(None, map(get_category_column, factors))]
    labels += [column for group_term in group_terms for column in group_term.columns]
    others = list_columns(*(factor for factor in factors if not get_category_column(factor)))
    used = {*labels, *others}
    if response in used:
        raise InputError(f"the response {quote_value(response)} must not also be a predictor")
    predictors = tuple(name for name in list_columns(right) if name in used)
    categorical = tuple(name for name in predictors if name not in others)
    columns = FormulaColumns(response, predictors, categorical, log_y)
    return ExpandedFormula(columns, terms, tuple(dict.fromkeys(group_terms)))


def format_term(term: Term, *, is_source: bool = False) -> str:
    """Format `term` as "a:b", or as "1" if it is the intercept."""
    return ":".join(format_expression(factor, is_source=is_source) for factor in term) or "1"


@lru_cache(maxsize=1024)
def parse_term(text: str) -> Term:
    """Invert `format_term`, or raise `InputError` if `text` is not one term."""
    terms = _expand(parse_expression(text))
    if len(terms) != 1 or not terms[0]:
        raise InputError(f"expression must be one term, such as 'a:b', got {quote_value(text)}")
    return terms[0]


def _quote(expression: Expression) -> str:
    return quote_value(format_expression(expression))


def _list_summands(expression: Expression) -> list[Expression]:
    match expression:
        case Operation("+", operands):
            return list(operands)
    return [expression]


def _is_group_term(expression: Expression) -> bool:
    match expression:
        case Operation("()", (Operation("|" | "||"),)):
            return True
    return False


def _expand_group_term(expression: Expression) -> list[GroupTerm]:
    match expression:
        case Operation("()", (Operation("|" | "||" as operator, (left, right)),)):
            effects = _expand_with_intercept(_list_summands(left))
            groupings = [
                tuple(f.name if isinstance(f, Column) else get_category_column(f) for f in term)
                for term in _expand(right)
            ]
            if not (
                effects and groupings and all(columns and all(columns) for columns in groupings)
            ):
                raise InputError(
                    f"the term {_quote(expression)} must have an effect on the left of the bar and "
                    "grouping columns on the right"
                )
            return [GroupTerm(effects, columns, operator == "|") for columns in groupings]
    return []


def _expand_with_intercept(summands: list[Expression]) -> tuple[Term, ...]:
    return tuple(sorted(_expand_sum([Constant(1), *summands], allows_zero=True), key=len))


def _expand_sum(summands: Iterable[Expression], *, allows_zero: bool = False) -> list[Term]:
    terms: dict[frozenset[Expression], Term] = {}
    for summand in summands:
        match summand:
            case Constant(0) if allows_zero:
                terms.pop(frozenset(), None)
            case Operation("-", (operand,)):
                for term in _expand(operand):
                    terms.pop(frozenset(term), None)
            case _:
                for term in _expand(summand):
                    terms.setdefault(frozenset(term), term)
        _validate_term_count(len(terms))
    return list(terms.values())


def _expand(expression: Expression) -> list[Term]:
    match expression:
        case Constant(1):
            return [()]
        case Column() | Call():
            validate_factor(expression)
            return [(expression,)]
        case Operation("()", (operand,)):
            return _expand(operand)
        case Operation("+", operands):
            return _expand_sum(operands)
        case Operation(":", (left, right)):
            return _multiply_terms(_expand(left), _expand(right))
        case Operation("*", (left, right)):
            first, second = _expand(left), _expand(right)
            return _deduplicate([*first, *second, *_multiply_terms(first, second)])
        case Operation("/", (left, right)):
            outer = _expand(left)
            whole = tuple(dict.fromkeys(factor for term in outer for factor in term))
            return _deduplicate([*outer, *_multiply_terms([whole], _expand(right))])
        case Operation("**", (Operation("()") as base, Constant(int(order)))) if order > 0:
            terms = first = _expand(base)
            for _ in range(min(order, MAX_INTERACTION_ORDER + 1) - 1):
                terms = _deduplicate([*terms, *_multiply_terms(terms, first)])
            return terms
        case Operation("|" | "||"):
            raise InputError(
                f"the group term {_quote(expression)} must be added on its own, with +"
            )
    raise InputError(
        f"{_quote(expression)} is not a term: write arithmetic inside I(), as in I(x**2), and a "
        "column name that starts with a digit in `backquotes`"
    )


def _multiply_terms(first: list[Term], second: list[Term]) -> list[Term]:
    _validate_term_count(len(first) * len(second))
    terms = _deduplicate(tuple(dict.fromkeys(a + b)) for a, b in product(first, second))
    if max(map(len, terms), default=0) > MAX_INTERACTION_ORDER:
        raise InputError(f"an interaction may have at most {MAX_INTERACTION_ORDER} factors")
    return terms


def _deduplicate(terms: Iterable[Term]) -> list[Term]:
    distinct: dict[frozenset[Expression], Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), term)
    return list(distinct.values())


def _validate_term_count(count: int) -> None:
    if count > MAX_TERM_COUNT:
        raise InputError(f"a formula may expand to at most {MAX_TERM_COUNT:,} terms")
