"""The columns that a formula reads, from which its levels, centring and scales are taken."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...errors import InputError
from ...formatting import escape_control_characters, quote_value, quote_values, truncate_text
from ...inputs.arrays import Array
from ...inputs.categories import EncodedLabels, encode_column, format_level, recode_levels
from ...inputs.columns import classify_class, convert_column, require_rows
from ...inputs.containers import Container, RawColumn, is_dask_collection, load_container
from ...inputs.observations import check_rows
from ...inputs.schema import ColumnSelection, ColumnType, find_column
from ...inputs.tables import open_table
from ..base import Basis
from .expansion import FormulaColumns, Term, format_term
from .functions import (
    build_series,
    evaluate_expression,
    get_category_column,
    get_function_name,
    is_centering_call,
    read_settings,
)
from .syntax import Call, Column, Expression, format_expression, iter_subexpressions, list_columns
from .term import FormulaTerm, list_centering_calls

_MAX_BLOCK_SIZE = 2**21  # entries of the design matrix


class FormulaData:
    """The response and the predictors of a formula, each converted once.

    Parameters
    ----------
    table : table
    columns : FormulaColumns
    weights : array_like or str, optional

    Attributes
    ----------
    y, weights : ndarray, shape (N,)
        With `columns.log_y`, y is the logarithm of the response.

    Raises
    ------
    InputError
        If a column is missing or invalid, or there are fewer than 2 rows.
    """

    def __init__(self, table: Container, columns: FormulaColumns, weights: object) -> None:
        if is_dask_collection(table) and hasattr(table, "columns"):
            used = [columns.response, *columns.predictors, *([weights] * isinstance(weights, str))]
            names = open_table(table.head(0)).names
            table = table.iloc[:, sorted({find_column(names, str(name)) for name in used})]
        table = load_container("table", table)
        self._table = open_table(table, "table")
        if not self._table.has_header:
            raise InputError(f"table must have named columns, got a {type(table).__name__}")
        for name in columns.response, *columns.predictors:
            find_column(self._table.names, name)
        name = escape_control_characters(columns.response)
        y = convert_column(name, self._table.read(name), is_predictor=False)[0].astype(np.float64)
        if len(y) < 2:
            raise InputError(f"table must have at least 2 rows to scale the priors, got {len(y)}")
        if columns.log_y:
            require_rows(name, y, y > 0, f"be positive for log({name})")
        self.y = np.log(y) if columns.log_y else y
        rows = check_rows(table, columns.response, weights, selection=ColumnSelection(()))
        self.weights = rows.precisions.astype(np.float64)
        self._raw = {name: self._table.read(name) for name in columns.predictors}
        self._numeric: dict[str, Array] = {}
        self._types: dict[str, ColumnType] = {}
        self._labels: dict[str, EncodedLabels] = {}
        self._moments: dict[Expression, tuple[float, float]] = {}

    def is_categorical(self, factor: Expression) -> bool:
        """Return whether `factor` is C(column), or a column of text or of a categorical type."""
        if isinstance(factor, Column):
            return _has_labels(self._raw[factor.name])
        return bool(get_category_column(factor))

    def is_date(self, name: str) -> bool:
        """Return whether the numeric column `name`, which a term has used, holds dates."""
        return self._types[name].kind == "date"

    def read_labels(self, name: str) -> EncodedLabels:
        """Return the codes and the levels of the column `name`."""
        if name not in self._labels:
            self._labels[name] = encode_column(escape_control_characters(name), self._raw[name])
        return self._labels[name]

    def build_term(self, term: Term, full_rank: tuple[int, ...]) -> FormulaTerm:
        """Return the basis of `term`, with its levels and centring and a flat prior."""
        levels = []
        for factor in term:
            levels.append(self._list_levels(factor) if self.is_categorical(factor) else ())
            if not levels[-1]:
                self._prepare_numeric(factor)
        moments = [self._moments[call] for call in list_centering_calls(term)]
        expression = format_term(term, is_source=True)
        return FormulaTerm(expression, levels=levels, full_rank=full_rank, moments=moments)

    def _list_levels(self, factor: Expression) -> tuple[str, ...]:
        label = quote_value(format_expression(factor))
        levels = self.read_labels(list_columns(factor)[0])[1]
        if len(levels) < 2:
            raise InputError(
                f"the term {label} needs at least 2 levels, got {quote_values(levels)}"
            )
        settings = read_settings(factor) if isinstance(factor, Call) else {}
        reference = format_level(settings.get("reference", levels[0]))
        if reference not in levels:
            raise InputError(
                f"in the term {label}, reference must be one of {quote_values(levels)}"
            )
        return reference, *(level for level in levels if level != reference)

    def _prepare_numeric(self, factor: Expression) -> None:
        """Convert the columns of `factor`, check the domain of each call and record its moments."""
        label = format_expression(factor)
        try:
            for name in list_columns(factor):
                self._read_numeric(name)
            for part in iter_subexpressions(factor):
                if isinstance(part, Call):
                    self._prepare_call(part)
        except InputError as error:
            raise InputError(f"in the term {quote_value(label)}, {error}") from None
        series = build_series(factor)
        if series:
            series.validate_predictors([self._types[name] for name in list_columns(factor)])

    def _read_numeric(self, name: str) -> None:
        if name not in self._numeric:
            label = escape_control_characters(name)
            if _has_labels(self._raw[name]):
                raise InputError(f"{quote_value(name)} must hold numbers, but it holds labels")
            values, self._types[name] = convert_column(label, self._raw[name], is_predictor=True)
            self._numeric[name] = values.astype(np.float64, copy=False)

    def _prepare_call(self, call: Call) -> None:
        label = truncate_text(format_expression(call.arguments[0]))
        argument = np.broadcast_to(
            evaluate_expression(call.arguments[0], self._numeric, self._moments), self.y.shape
        )
        require_rows(label, argument, np.isfinite(argument), "be finite")
        function = get_function_name(call)
        if function in ("log", "log2", "log10"):
            require_rows(label, argument, argument > 0, "be positive")
        if is_centering_call(call):
            self._moments[call] = float(argument.mean()), float(argument.std())
        values = evaluate_expression(call, self._numeric, self._moments) + np.zeros(self.y.shape)
        require_rows(label, argument, np.isfinite(values), f"give a finite {function}()")

    def iter_design_blocks(self, bases: Sequence[Basis], column_count: int) -> Iterator[Array]:
        """Iterate over the `column_count` columns of `bases`, in blocks of rows."""
        inputs = [self._list_inputs(basis.selection) for basis in bases]
        counted = np.flatnonzero(self.weights)
        block_size = max(_MAX_BLOCK_SIZE // max(column_count, 1), 1)
        for start in range(0, len(counted), block_size):
            rows = counted[start : start + block_size]
            blocks = [
                basis.columns(np.column_stack([values[rows] for values in columns]))
                for basis, columns in zip(bases, inputs, strict=True)
            ]
            for basis, block in zip(bases, blocks, strict=True):
                if not (np.abs(block) < 1e150).all():  # its square would overflow
                    raise InputError(
                        f"the term {quote_value(basis.label)} is too large: rescale it"
                    )
            yield np.hstack([np.empty((len(rows), 0)), *blocks])

    def _list_inputs(self, selection: ColumnSelection) -> list[np.ndarray]:
        return [self._numeric[str(name)] for name in selection.numeric or ()] + [
            recode_levels("", self.read_labels(str(category.column)), category.levels or ())[0]
            for category in selection.categories
        ]


def _has_labels(column: RawColumn) -> bool:
    if column.kind == "category" or column.values.dtype.kind in "UST":
        return True
    if column.values.dtype != object:
        return False
    cells = {type(cell): cell for cell in column.values.tolist()}.values()  # one per class
    # Text among numbers is more likely a typo than a category. NaN marks a missing label.
    return not any(classify_class(type(cell)) and cell == cell for cell in cells)
