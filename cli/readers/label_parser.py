"""Parse a column of labels: the levels of a category, or coin flips."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value
from .number_parser import MISSING_MARKERS, parse_numbers_with_either_mark
from .options import ReadOptions
from .records import Cell, Cells, TableColumn, pc

# (success, failure). "t" is in two pairs, so the column's other labels determine its meaning.
FLIP_PAIRS = [
    ("1", "0"),
    ("true", "false"),
    ("yes", "no"),
    ("y", "n"),
    ("heads", "tails"),
    ("h", "t"),
    ("t", "f"),
]
FLIP_OUTCOMES = {label: float(label == pair[0]) for pair in FLIP_PAIRS for label in pair}
_MAX_FLIP_SPELLING_COUNT = 1000
_MISSING_LABELS = MISSING_MARKERS - {"none", "nat"}  # Those two are also ordinary labels.


def normalize_flip_label(cell: str) -> str:
    """Return one spelling per label, so that Yes is yes and 1.0 is 1."""
    integer, _, fraction = cell.replace(",", ".").partition(".")
    return integer if integer.isdigit() and not fraction.strip("0") else cell.strip().casefold()


class CategoryParser:
    """Encodes a column's labels as integers, one batch at a time.

    Parameters
    ----------
    options : ReadOptions
    format_location : callable
        Turns a line number into the start of an error message.
    """

    def __init__(self, options: ReadOptions, format_location: Callable[[int], str]) -> None:
        self.options, self.format_location = options, format_location
        self.first_cells: list[Cell] = []  # one per level
        self._codes: dict[str, float] = {"": np.nan}
        self._batches: list[np.ndarray] = []
        self._missing_markers_seen: list[str] = []
        self._missing_codes = {code.strip().lower() for code in options.missing}
        self._missing_numbers = parse_numbers_with_either_mark(pa.array(options.missing, "string"))

    def add_batch(self, cells: Cells, line_numbers: np.ndarray) -> None:
        """Encode the next `cells`, which stand on `line_numbers`."""
        text = pc.coalesce(*(array.cast(pa.string()) for array in cells if array is not None))
        encoded = pc.utf8_trim_whitespace(text).fill_null("").dictionary_encode()
        labels, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if not self._codes.keys() >= set(labels):
            first_lines = line_numbers[np.unique(indices, return_index=True)[1]].tolist()
            is_coded = np.isin(
                parse_numbers_with_either_mark(encoded.dictionary), self._missing_numbers
            )
            for line_number, label, is_missing in zip(first_lines, labels, is_coded, strict=True):
                if label not in self._codes:
                    self._add_label(Cell(line_number, label), is_missing)
        self._batches.append(np.array([self._codes[label] for label in labels], float)[indices])

    def _add_label(self, cell: Cell, is_missing: bool) -> None:
        label = cell.text
        if is_missing or label.lower() in self._missing_codes:
            self._codes[label] = np.nan
        elif self._is_missing_marker(label):
            self._codes[label] = np.nan
            self._missing_markers_seen.append(label)
        else:
            self._codes[label] = len(self.first_cells)
            self.first_cells.append(cell)

    def _is_missing_marker(self, label: str) -> bool:
        # Na is sodium and Nan is a name; exported markers are never in title case.
        is_marker = label.lower() in _MISSING_LABELS and not (label.istitle() and label.isalpha())
        return is_marker and label not in self.options.keep_label

    def build_column(self, name: str) -> TableColumn:
        """Return the column of level indices."""
        notes = tuple(
            f"{quote_value(label)} in {quote_value(name)} was read as a missing value. If it is a "
            f"category, give --keep-label {label}."
            for label in self._missing_markers_seen
        )
        levels = tuple(cell.text for cell in self.first_cells)
        return TableColumn(name, np.concatenate(self._batches), levels, notes=notes)


class FlipParser(CategoryParser):
    """Parses flips as 1 and 0. With `options.success`, the first other label is the failure."""

    def _is_missing_marker(self, label: str) -> bool:
        is_success = normalize_flip_label(label) == normalize_flip_label(self.options.success or "")
        is_none = label.lower() == "none" and label not in self.options.keep_label
        return not is_success and (is_none or super()._is_missing_marker(label))

    def add_batch(self, cells: Cells, line_numbers: np.ndarray) -> None:
        """Encode the next `cells`, and stop early on a column that cannot hold flips."""
        super().add_batch(cells, line_numbers)
        if len(self.first_cells) > _MAX_FLIP_SPELLING_COUNT:
            self._get_outcomes()

    def build_column(self, name: str) -> TableColumn:
        """Return the column of ones and zeros.

        Raises
        ------
        InputError
            If a label is not a flip, or its meaning is ambiguous.
        """
        outcomes = np.array([*self._get_outcomes(), np.nan])
        codes = np.nan_to_num(np.concatenate(self._batches), nan=-1).astype(np.intp)
        return TableColumn(name, outcomes[codes])

    def _get_outcomes(self) -> list[float]:
        labels = [normalize_flip_label(cell.text) for cell in self.first_cells]
        if self.options.success is None:
            outcomes = FLIP_OUTCOMES | {"t": self._resolve_t(labels)}
            expected = (
                "a flip (0/1, true/false, yes/no or H/T; for other labels, give --success LABEL)"
            )
        else:
            success = normalize_flip_label(self.options.success)
            failure = next((label for label in labels if label != success), success)
            outcomes = {failure: 0.0, success: 1.0}
            expected = f"{quote_value(success)} or {quote_value(failure)} (--success allows two)"
            is_known_pair = any({success, failure} == set(pair) for pair in FLIP_PAIRS)
            if set(labels) == {failure} != {success} and not is_known_pair:
                raise InputError(
                    f"--success {quote_value(self.options.success)} matches no flip: all are "
                    f"{quote_value(failure)}"
                )
        for cell, label in zip(self.first_cells, labels, strict=True):
            if label not in outcomes:
                raise self._create_error(
                    cell, f"is not {expected}; if it means no value, name it with --missing"
                )
        for cell, label in zip(self.first_cells, labels, strict=True):
            if np.isnan(outcomes[label]):
                raise self._create_error(
                    cell, "may mean true or tails; give --success T for true, or --success H"
                )
        return [outcomes[label] for label in labels]

    @staticmethod
    def _resolve_t(labels: list[str]) -> float:
        is_tails = not {"h", "heads", "tails"}.isdisjoint(labels)
        is_true = not {"f", "false", "true"}.isdisjoint(labels)
        return np.nan if is_tails == is_true else float(is_true)

    def _create_error(self, cell: Cell, problem: str) -> InputError:
        location = self.format_location(cell.line_number)
        return InputError(f"{location}: {quote_value(cell.text)} {problem}")
