"""Translation of a formula and a table into the arguments of `Regression`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from ...errors import InputError
from ...formatting import quote_value, quote_values
from ...inputs.arrays import Array
from ...inputs.dates import to_dates
from ...inputs.scalars import validate_positive
from ...inputs.types import ColumnLike, TableLike
from ...noise import UnknownSigma
from ...scale_priors import HalfCauchy, HalfNormal, ScalePrior
from ..base import Basis, Sum, validate_coefficient_count
from ..fourier import Fourier
from ..groups import Groups
from ..linear import Linear
from ..polynomial import Polynomial
from .contrasts import choose_contrasts
from .default_priors import compute_coefficient_scales
from .expansion import GroupTerm, Term, expand_formula, format_term, parse_term
from .formula_data import FormulaData
from .functions import build_series
from .syntax import Call, Column
from .term import FormulaTerm

type Scale = float | ScalePrior

_MAX_ORIGIN_DISTANCE = 4  # in sds of a predictor; the mean of 1, 2, …, n is at most 3 from 0


class RegressionArguments(TypedDict):
    """The keyword arguments of `Regression` that a formula determines."""

    basis: Basis
    sigma: Scale | UnknownSigma
    intercept: bool
    response: str
    log_y: bool


def translate_formula(
    formula: str,
    table: TableLike,
    *,
    sigma: Scale | UnknownSigma | None = None,
    weights: ColumnLike | None = None,
    tau0: Scale | None = None,
    priors: Mapping[str, Scale] | None = None,
    prior_scale: float = 2.5,
    log_y: bool = False,
) -> RegressionArguments:
    """Build the bases of `formula`, with weakly informative priors scaled to `table`.

    Parameters
    ----------
    formula : str
        Such as "y ~ log(x) * species + (1 + x | site)".
    table : table
        It gives the levels, the centring and the scales of the priors.
    sigma : float, ScalePrior or UnknownSigma, optional
        The noise sd or its prior. By default, half-Cauchy with the sd of y as its scale.
    weights : array_like or str, optional
        The weights that `fit` will get, which scale the default prior of `sigma`.
    tau0 : float or ScalePrior, optional
        The prior sd of every term but the group terms. Infinity gives least squares.
    priors : mapping from str to float or ScalePrior, optional
        The prior sd of single terms, by name: "x", "x:species", "1|site" or "x|site".
    prior_scale : float, default 2.5
        The factor in every default prior but that of `sigma`.
    log_y : bool, default False
        The same as writing the response as log(y).

    Returns
    -------
    dict

    Raises
    ------
    InputError
        If the formula does not parse or names an unknown column or function, a value is missing
        or outside a function's domain, or a term or the response does not vary.
    """
    expanded = expand_formula(formula)
    columns = expanded.columns._replace(log_y=expanded.columns.log_y or bool(log_y))
    data = FormulaData(table, columns, weights)
    has_intercept = () in expanded.terms
    y_scale, noise_scale = _measure_response(data, columns.response, has_intercept=has_intercept)
    # Under UnknownSigma, prior sds are multiples of sigma.
    unit = 1 if isinstance(sigma, UnknownSigma) else y_scale
    chooser = _PriorChooser(
        data, validate_positive("prior_scale", prior_scale) * unit, priors or {}
    )
    bases = chooser.build_common_terms(expanded.terms, tau0)
    bases += [chooser.build_groups(term) for term in expanded.group_terms]
    chooser.validate_prior_names()
    if not (bases or has_intercept):
        raise InputError(f"the formula {quote_value(formula)} has no term and no intercept")
    return {
        "basis": bases[0] if len(bases) == 1 else Sum(tuple(bases)) if bases else Linear(column=()),
        "sigma": HalfCauchy(_round_scale(noise_scale)) if sigma is None else sigma,
        "intercept": has_intercept,
        "response": columns.response,
        "log_y": columns.log_y,
    }


def _round_scale(scale: float) -> float:
    """Round to six digits, which keeps the model's printed form short."""
    return float(f"{scale:.6g}")


def _measure_response(data: FormulaData, name: str, *, has_intercept: bool) -> tuple[float, float]:
    """Return the spread of y, and the noise sd at weight 1 if all that spread were noise."""
    y, weights = data.y[data.weights > 0], data.weights[data.weights > 0]
    if not len(y) or (np.ptp(y) == 0 and (has_intercept or y[0] == 0)):
        raise InputError(f"the response {quote_value(name)} must vary, to scale the priors")
    with np.errstate(over="ignore"):
        spread = math.sqrt(np.mean((y - y.mean() * has_intercept) ** 2))
        deviations = y - np.average(y, weights=weights) * has_intercept
        noise = math.sqrt(np.mean(weights * deviations**2))
    return validate_positive(f"the sd of {quote_value(name)}", spread), noise


class _PriorChooser:
    """Builds each term's basis, with the prior that is given for its name or else the default."""

    def __init__(self, data: FormulaData, scale: float, priors: Mapping[str, Scale]) -> None:
        self._data, self._scale, self._priors = data, scale, priors
        self._names: list[str] = []

    def _choose[T](self, name: str, default: T) -> T | Scale:
        self._names.append(name)
        return self._priors.get(name, default)

    def validate_prior_names(self) -> None:
        """Raise `InputError` if a prior was given for a name that no term has."""
        if unknown := [name for name in self._priors if name not in self._names]:
            raise InputError(
                f"priors has no term {quote_value(unknown[0])}: the terms are "
                f"{quote_values(self._names, 12)}"
            )

    def _build_terms(self, terms: Sequence[Term]) -> list[FormulaTerm]:
        coded_terms = choose_contrasts(terms, self._data.is_categorical)
        return [self._data.build_term(term, full_rank) for term, full_rank in coded_terms]

    def _compute_sds(self, bases: Sequence[FormulaTerm], *, has_intercept: bool) -> list[Array]:
        """Return the default prior sds of the intercept, if any, and of each basis."""
        sizes = [len(basis.names()) for basis in bases]
        blocks = self._data.iter_design_blocks(bases, validate_coefficient_count(sum(sizes)))
        scales = self._scale * compute_coefficient_scales(blocks, has_intercept=has_intercept)
        parts = np.split(scales, np.cumsum([has_intercept, *sizes]))[:-1]
        for basis, sds in zip(bases, parts[1:], strict=True):
            if np.isnan(sds).all():
                raise InputError(f"the term {quote_value(basis.label)} is constant: remove it")
            sds[np.isnan(sds)] = np.nanmax(sds)  # a combination of levels that has no rows
        return parts

    def build_common_terms(self, terms: Sequence[Term], tau0: Scale | None) -> list[Basis]:
        """Return the bases of the terms outside any group term."""
        has_intercept = () in terms
        bases = self._build_terms(terms)
        series = [_convert_to_series(basis) for basis in bases]
        # A Fourier series has its own unknown scale, so it takes no part in the others' scales.
        scaled = [b for b, s in zip(bases, series, strict=True) if not isinstance(s, Fourier)]
        all_sds = iter(self._compute_sds(scaled, has_intercept=has_intercept)[1:])
        with_priors = []
        for basis, own_series in zip(bases, series, strict=True):
            if isinstance(own_series, Fourier):
                default = HalfNormal(_round_scale(self._scale))
            else:
                sds = list(map(_round_scale, next(all_sds)))
                default = sds[0] if len(sds) == 1 else sds
            prior = self._choose(basis.label, default if tau0 is None else tau0)
            with_priors.append(replace(own_series or basis, tau0=prior))
        return with_priors

    def build_groups(self, term: GroupTerm) -> Groups:
        """Return the basis of a group term."""
        factor_name, has_intercept = (
            format_term(tuple(map(Column, term.columns))),
            () in term.effects,
        )
        if all(len(self._data.read_labels(name)[1]) < 2 for name in term.columns):
            raise InputError(
                f"the grouping factor {quote_value(factor_name)} has one group: it needs 2 or more"
            )
        slopes = self._build_terms(term.effects)
        effects = ["1"] * has_intercept + [name for slope in slopes for name in slope.names()]
        names = [f"{effect}|{factor_name}" for effect in effects]
        if repeated := [name for name in names if name in self._names]:
            raise InputError(
                f"the effect {quote_value(repeated[0])} occurs twice: write (0 + x | g) for a "
                "slope without an intercept"
            )
        bases: list[str | Basis] = list(map(_convert_slope, slopes))
        # With a free correlation, moving the origin changes only where the prior applies.
        for index, basis in enumerate(bases if has_intercept and term.is_correlated else ()):
            if isinstance(basis, str) and (centered := self._center_distant_slope(basis)):
                slopes[index], bases[index] = centered
        sds = map(
            _round_scale, np.concatenate(self._compute_sds(slopes, has_intercept=has_intercept))
        )
        priors = [self._choose(name, HalfNormal(sd)) for name, sd in zip(names, sds, strict=True)]
        return Groups(
            term.columns[0] if len(term.columns) == 1 else term.columns,
            priors if len(priors) > 1 else priors[0],
            bases,
            intercept=has_intercept,
            correlated=term.is_correlated,
        )

    def _center_distant_slope(self, name: str) -> tuple[FormulaTerm, Polynomial] | None:
        """Return the column `name` less its mean, in two forms, if 0 is far outside the data."""
        centered = self._data.build_term((Call("center", (Column(name),)),), ())
        [(mean, sd)] = centered.moments
        if abs(mean) <= _MAX_ORIGIN_DISTANCE * sd or not sd:
            return None
        origin = round(mean, 1 - math.floor(math.log10(sd)))
        if self._data.is_date(name):
            origin = to_dates(np.array([origin]))[0]
        return centered, Polynomial(1, origin=origin, column=name)


def _convert_to_series(basis: FormulaTerm) -> Fourier | Polynomial | None:
    """Return the `Fourier` or `Polynomial` with the same columns, for its fast paths, if any."""
    factor, *others = parse_term(basis.expression)
    series = build_series(factor, basis.moments[-1][0] if basis.moments else 0)
    return series if series and series.column is not None and not others else None


def _convert_slope(slope: FormulaTerm) -> str | FormulaTerm:
    match parse_term(slope.expression):
        case (Column(name),) if not slope.levels:
            return name
    return slope
