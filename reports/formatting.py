"""Numbers, durations and lists, as a sentence or a table shows them."""

from collections.abc import Iterable, Mapping, Sequence

from ..analytic.formatting import TextTable, format_rounded
from ..analytic.inputs.dates import DAYS_PER_YEAR
from ..analytic.posterior import Estimate, compute_tail_probabilities

_DAYS_PER_UNIT = {"year": DAYS_PER_YEAR, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


def format_interval(lower: float, upper: float) -> str:
    """Format an interval as "0.415 to 0.477", with the digits that its width supports."""
    precision = (upper - lower) / 4
    return f"{format_rounded(lower, precision)} to {format_rounded(upper, precision)}"


def format_estimate(value: float, lower: float, upper: float) -> str:
    """Format a value and its interval as "0.446 (0.415 to 0.477)"."""
    width = max(upper, value) - min(lower, value)  # a very skewed mean lies outside its interval
    return f"{format_rounded(value, width / 4)} ({format_interval(lower, upper)})"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, with no trailing zeros."""
    return f"{100 * fraction:.10g}%"


def format_probability(probability: float) -> str:
    """Format `probability` as a percentage that never rounds to 0% or 100%."""
    if not 0.001 <= probability <= 0.999:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.1%}"


def format_list(items: Sequence[str], max_count: int = 5) -> str:
    """Join `items` as "a, b and c". Those past `max_count` are counted instead."""
    if len(items) > max_count:
        items = [*items[: max_count - 1], f"{len(items) - max_count + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalize_first(text: str) -> str:
    """Capitalize the first letter only: `str.capitalize` would lower the case of column names."""
    return text[:1].upper() + text[1:]


def choose_time_unit(days: float) -> tuple[str, float]:
    """Return the largest unit that is at most about `days` long, and its length in days."""
    units = (unit for unit in _DAYS_PER_UNIT.items() if days >= 0.99 * unit[1])
    return next(units, ("second", 1 / 86_400))


def format_duration(days: float, digits: int = 3) -> str:
    """Format `days` in its natural unit, such as "1 year" or "6 hours"."""
    unit, unit_length = choose_time_unit(days)
    amount = f"{days / unit_length:.{digits}g}"
    return f"{amount} {unit}{'' if amount == '1' else 's'}"


def build_estimate_table(
    caption: str,
    header: Sequence[str],
    estimates: Iterable[Estimate],
    prob: float,
    extra_columns: Mapping[str, Sequence[str]] | None = None,
) -> TextTable:
    """Tabulate `estimates`. `header` titles the first three columns, and `prob` the next two."""
    rows = [
        [name, *(format_rounded(value, (upper - lower) / 4) for value in (mean, sd, lower, upper))]
        for name, mean, sd, lower, upper in estimates
    ]
    header = [*header, *map(format_percent, compute_tail_probabilities(prob))]
    for title, cells in (extra_columns or {}).items():
        header.append(title)
        rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    return TextTable(caption, header, rows).truncate()
