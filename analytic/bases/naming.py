"""Unique names for the terms and coefficients of a design."""

from collections import Counter
from collections.abc import Iterable, Sequence


def qualify_names(
    names_by_term: Sequence[Sequence[str]], labels: Sequence[str], reserved: Iterable[str]
) -> list[str]:
    """Concatenate the names. A term with a name collision adds its label: "sin 1 (period 7)"."""
    reserved = set(reserved)
    counts = Counter(name for names in (reserved, *map(set, names_by_term)) for name in names)
    qualified: list[str] = []
    for names, label in zip(names_by_term, labels, strict=True):
        has_collision = any(counts[name] > 1 for name in names)
        qualified += [f"{name} ({label})" for name in names] if has_collision else names
    return deduplicate_names(qualified, reserved)


def to_variable_name(name: str) -> str:
    """Replace "/", which xarray, netCDF and PyMC reserve, by the division slash U+2215."""
    return name.replace("/", "\u2215")


def build_scale_names(labels: Sequence[str]) -> list[str]:
    """Name the unknown `tau0` of the terms with these labels."""
    return ["tau0"] if len(labels) == 1 else [to_variable_name(f"tau0 ({s})") for s in labels]


def deduplicate_names(names: list[str], reserved: set[str]) -> list[str]:
    """Append " #2", " #3", … to each name that is reserved or occurred earlier."""
    if len({*names, *reserved}) == len(names) + len(reserved):
        return names
    used, unique = set(reserved), []
    for name in names:
        candidate, count = name, 1
        while candidate in used:
            candidate = f"{name} #{(count := count + 1)}"
        used.add(candidate)
        unique.append(candidate)
    return unique
