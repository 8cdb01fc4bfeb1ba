"""Formulas in the notation of lme4 and Bambi, translated into bases with default priors."""

from .expansion import FormulaColumns, list_formula_columns
from .term import FormulaTerm
from .translation import translate_formula

__all__ = ["FormulaColumns", "FormulaTerm", "list_formula_columns", "translate_formula"]
