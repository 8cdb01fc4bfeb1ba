"""The syntax tree of a formula, from the scanner and the parser of `formulae`.

Only those two stages of `formulae` are used. Its later stages look names up in the caller's
namespace and call them, whereas this tree is plain data that `functions` interprets.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...errors import InputError
from ...formatting import escape_control_characters, quote_value, truncate_text

MAX_FORMULA_LENGTH = 100_000
_MAX_DEPTH = 50
_EXPONENT_NOTATION = re.compile(r"[0-9]+(\.[0-9]+)?[eE][+-]?[0-9]+")

type _FormulaeNode = Any
type Expression = Column | Constant | Call | Operation


@dataclass(frozen=True)
class Column:
    """A reference to a column of the table."""

    name: str


@dataclass(frozen=True)
class Constant:
    """A number or a quoted string."""

    value: float | str


@dataclass(frozen=True)
class Call:
    """A function applied to positional and keyword arguments."""

    function: str
    arguments: tuple[Expression, ...]
    keywords: tuple[tuple[str, Expression], ...] = ()


@dataclass(frozen=True)
class Operation:
    """An operator with one or two operands, a sum of any number, or parentheses, as "()".

    A difference a − b is the sum of a and the negation of b, so that long formulas stay shallow.
    """

    operator: str
    operands: tuple[Expression, ...]


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Parse a formula, or a part of one.

    Raises
    ------
    InputError
        If `text` has a syntax error, or is too long or too deeply nested.
    """
    from formulae.parser import ParseError, Parser
    from formulae.scanner import ScanError

    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(f"a formula may have at most {MAX_FORMULA_LENGTH:,} characters")
    try:
        parser = Parser(_scan_tokens(text))
        tree = parser.parse()
        if not parser.at_end():  # the parser would ignore the rest
            token = parser.peek().lexeme
            remedy = ": put a group term in parentheses, as in (1 | g)" if "|" in token else ""
            raise ParseError(f"unexpected {quote_value(token)}{remedy}")
        return _convert_node(tree, 0)
    except (ScanError, ParseError, ValueError) as error:
        cause = str(error).replace("Don't know how to parse ''", "it ends too early")
        cause = cause.replace("Don't know how to parse", "unexpected").rstrip(".")
    except IndexError:
        cause = "a backquote is not closed"
    except RecursionError:
        cause = "it is nested too deeply"
    raise InputError(
        f"cannot parse the formula {quote_value(text)}: {truncate_text(cause, 200)}. "
        "Put a column name with spaces or punctuation in `backquotes`"
    )


def _scan_tokens(text: str) -> list[_FormulaeNode]:
    from formulae.scanner import Scanner

    class ExtendedScanner(Scanner):
        """Adds lme4's || and R's ^, exponent notation and names that start with _."""

        def scan_token(self) -> None:
            if self.code.startswith("||", self.current):
                self.current += 2
                self.add_token("PIPE")
            elif self.match("^"):
                self.add_token("STAR_STAR")
            elif number := _EXPONENT_NOTATION.match(self.code, self.current):
                self.current = number.end()
                self.add_token("NUMBER", float(number[0]))
            elif self.match("_"):
                self.identifier()
            else:
                super().scan_token()

    return ExtendedScanner(text or " ").scan(add_intercept=False)


def _convert_node(node: _FormulaeNode, depth: int) -> Expression:
    from formulae import expr

    if depth > _MAX_DEPTH:
        raise RecursionError
    depth += 1
    match node:
        case expr.Variable(level=None):
            return Column(node.name.lexeme)
        case expr.QuotedName():
            return Column(node.expression.lexeme[1:-1])
        case expr.Literal(value=int() | float() | str()):
            return Constant(node.value)
        case expr.Grouping():
            return Operation("()", (_convert_node(node.expression, depth),))
        case expr.Unary():
            operand = _convert_node(node.right, depth)
            return Operation("-", (operand,)) if node.operator.lexeme == "-" else operand
        case expr.Binary():
            return _convert_binary(node, depth)
        case expr.Call(callee=expr.Variable()):
            named = [argument for argument in node.args if isinstance(argument, expr.Assign)]
            positional = [a for a in node.args if not isinstance(a, expr.Assign)]
            return Call(
                node.callee.name.lexeme,
                tuple(_convert_node(argument, depth) for argument in positional),
                tuple((a.name.name.lexeme, _convert_node(a.value, depth)) for a in named),
            )
    raise ValueError("it may hold only columns, numbers, operators and function calls")


def _convert_binary(node: _FormulaeNode, depth: int) -> Expression:
    summands: list[Expression] = []
    while hasattr(node, "left") and node.operator.lexeme in ("+", "-"):
        right = _convert_node(node.right, depth)
        summands.append(right if node.operator.lexeme == "+" else Operation("-", (right,)))
        node = node.left
    if summands:
        return Operation("+", (_convert_node(node, depth), *reversed(summands)))
    left, right = _convert_node(node.left, depth), _convert_node(node.right, depth)
    if node.operator.kind == "STAR_STAR":
        return _build_power(left, right)
    return Operation(node.operator.lexeme, (left, right))


def _build_power(base: Expression, exponent: Expression) -> Expression:
    """Read -a**b as -(a**b) and a**b**c as a**(b**c), as in R and unlike `formulae`."""
    match base:
        case Operation("-", (operand,)):
            return Operation("-", (_build_power(operand, exponent),))
        case Operation("**", (inner_base, inner_exponent)):
            return Operation("**", (inner_base, _build_power(inner_exponent, exponent)))
    return Operation("**", (base, exponent))


def format_expression(expression: Expression, *, is_source: bool = False) -> str:
    """Format `expression` as a label or, with `is_source`, as text that parses back to it."""

    def format_part(part: Expression) -> str:
        return format_expression(part, is_source=is_source)

    match expression:
        case Column(name) if not is_source:
            return escape_control_characters(name)
        case Column(name):
            is_plain = (
                name.isascii() and name.isidentifier() and name not in ("True", "False", "None")
            )
            return name if is_plain else f"`{name}`"
        case Constant(str(text)):
            return f"'{text if is_source else escape_control_characters(text)}'"
        case Constant(value):
            return (
                np.format_float_positional(value, trim="-") if type(value) is float else str(value)
            )
        case Call(function, arguments, keywords):
            named = (f"{key}={format_part(value)}" for key, value in keywords)
            return f"{function}({', '.join([*map(format_part, arguments), *named])})"
        case Operation("()", (operand,)):
            return f"({format_part(operand)})"
        case Operation("-", (operand,)):
            return f"-{format_part(operand)}"
        case Operation("+", (first, *others)):
            return format_part(first) + "".join(
                f" - {format_part(other.operands[0])}"
                if isinstance(other, Operation) and other.operator == "-"
                else f" + {format_part(other)}"
                for other in others
            )
        case Operation(operator, operands):
            return (":" if operator == ":" else f" {operator} ").join(map(format_part, operands))


def iter_subexpressions(expression: Expression) -> Iterator[Expression]:
    """Iterate over the parts of `expression`, innermost first, and then itself."""
    if isinstance(expression, Call | Operation):
        for part in expression.arguments if isinstance(expression, Call) else expression.operands:
            yield from iter_subexpressions(part)
    yield expression


def list_columns(*expressions: Expression) -> tuple[str, ...]:
    """Return the distinct columns that `expressions` refer to, in order of appearance."""
    parts = (part for expression in expressions for part in iter_subexpressions(expression))
    return tuple(dict.fromkeys(part.name for part in parts if isinstance(part, Column)))
