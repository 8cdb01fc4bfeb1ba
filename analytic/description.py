"""The likelihood and the priors of a linear model, as lines of text."""

from collections.abc import Iterator

from .bases.base import Basis
from .bases.groups import Groups
from .bases.polynomial import Polynomial
from .bases.term import label_terms
from .inputs.schema import ColumnSelection
from .noise import UnknownSigma
from .scale_priors import ScalePrior

type Sigma = float | UnknownSigma | ScalePrior


def describe_likelihood(response: str, center: str, sigma: Sigma) -> str:
    """Format `response` ~ Normal(`center`, σ)."""
    return f"{response} ~ Normal({center}, sd {f'{sigma:g}' if isinstance(sigma, float) else 'σ'})"


def describe_coefficient(name: str, mean: str, sd: str, sigma: Sigma) -> str:
    """Format a Normal prior, or a flat one if `sd` is infinite."""
    unit = " × σ" if isinstance(sigma, UnknownSigma) else ""
    return f"{name} ~ {'flat' if sd.startswith('inf') else f'Normal({mean}, sd {sd}{unit})'}"


def describe_sigma(sigma: Sigma) -> list[str]:
    """Format the prior on σ, if it has one."""
    if isinstance(sigma, ScalePrior):
        return [f"σ ~ {sigma.describe()}"]
    return [sigma.describe()] if isinstance(sigma, UnknownSigma) else []


def describe_basis(basis: Basis, sigma: Sigma) -> Iterator[str]:
    """Format the priors of each term, and those of their scales."""
    dense = [term for term in basis.terms if not isinstance(term, Groups)]
    for term, _, scale_name in label_terms(dense):
        if term.selection == ColumnSelection(()):  # it reads no column of x, and has none
            continue
        sd = term.describe_sd().replace("τ₀", scale_name or "τ₀")
        yield describe_coefficient(term.label, term.describe_mean(), sd, sigma)
        if isinstance(term.tau0, ScalePrior):
            yield f"{scale_name} ~ {term.tau0.describe()}"
    for term in basis.terms:
        if isinstance(term, Groups):
            yield from _describe_groups(term, sigma)


def _describe_groups(groups: Groups, sigma: Sigma) -> Iterator[str]:
    lines = [s for s in groups.slopes if isinstance(s, Polynomial) and s.degree == 1 and s.column]
    names: dict[object, object] = {line: line.column for line in lines}
    slopes = [str(names.get(s, s.label)) if isinstance(s, Basis) else str(s) for s in groups.slopes]
    effects = ["1"] * groups.intercept + slopes
    scales = groups.tau0 if isinstance(groups.tau0, tuple) else (groups.tau0,) * len(effects)
    if len(scales) != len(effects):  # a slope has several columns, whose names need the data
        effects = [f"effect {index}" for index in range(1, len(scales) + 1)]
    for effect, scale in zip(effects, scales, strict=True):
        name = f"{effect}|{groups.label}"
        if isinstance(scale, ScalePrior):
            yield describe_coefficient(name, "0", f"{name}_sigma", sigma)
            yield f"{name}_sigma ~ {scale.describe()}"
        else:
            yield describe_coefficient(name, "0", f"{scale:.4g}", sigma)
    origins = [f"{line.column} = {line.format_origin()}" for line in lines if line.origin]
    if groups.intercept and origins:
        yield f"1|{groups.label} is the effect at {', '.join(origins)}"
    if groups.correlated and len(effects) > 1:
        yield f"{groups.label}_corr ~ LKJ({groups.eta:g})"
