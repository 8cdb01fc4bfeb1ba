"""Locates each parameter of a posterior among a user's variables, by name and by label."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple, Protocol

from ..analytic import InputError
from ..analytic.layout import Variable, VariableLayout


class Unlabeled(NamedTuple):
    """The shape of an array without coordinates, whose elements are matched by index."""

    shape: tuple[int, ...]


# One label per element in row-major order, such as "Aitkin" or "0, 1". A scalar has None.
type Labels = Sequence[str] | Unlabeled | None

# beta[1], beta[sin 1], b[0, 1], or CmdStan's beta.1 and b.1.2
_ELEMENT_NAME = re.compile(r"(.+?)\[(.+)\]|(.+?)((?:\.\d+)+)")
_INTEGER_LABEL = re.compile(r"\d+(?:, ?\d+)*")


class HasVariables(Protocol):
    """A posterior, or another reference with named variables."""

    @property
    def variables(self) -> VariableLayout: ...


class ParameterLocation(NamedTuple):
    """One of the user's scalars: a scalar variable, or an element of an array."""

    variable: str
    position: int  # the index in the flattened variable
    family: str  # `beta`, for an element of that array and for a column named `beta[1]`
    label: str | None
    is_positional: bool = False  # whether `label` is known to be an index, not a coordinate

    @property
    def name(self) -> str:
        """The flat name, such as `beta[1]`."""
        return self.family if self.label is None else f"{self.family}[{self.label}]"

    @property
    def keys(self) -> tuple[str, str, str]:
        """The keys by which `names` can refer to it, most specific first."""
        return self.name, self.variable, self.family


def match_parameters(
    user_labels: Mapping[str, Labels],
    exact: HasVariables,
    names: Mapping[str, str] | None,
    argument: str,
) -> list[ParameterLocation]:
    """Return the location of each parameter of `exact` among the user's variables.

    Scalars that are named individually are assigned first. An array then fills the rest of its
    variable, so `{"a": "intercept", "b": "beta"}` describes a regression that is split in two.
    Other variables are ignored. An `InputError` calls the user's variables `argument`.
    """
    layout = exact.variables
    locations = [item for name in user_labels for item in _list_elements(name, user_labels[name])]
    names = _validate_names(names, locations, layout, argument)
    parameters, renamed = set(layout.parameters), set(names.values())
    explicit: dict[str, ParameterLocation] = {}
    implicit: dict[str, ParameterLocation] = {}
    pools: dict[str, list[ParameterLocation]] = {name: [] for name in layout}
    for location in locations:
        target = next((names[key] for key in location.keys if key in names), None)
        if target in pools:
            pools[target].append(location)
        elif target is not None:
            if explicit.setdefault(target, location) != location:
                both = f"{explicit[target].name} and {location.name}"
                raise InputError(f"{argument} must give {target} once, got {both}")
        elif location.variable in renamed:
            continue  # `names` assigns another variable to this role
        elif location.variable in pools:
            pools[location.variable].append(location)
        elif location.family in pools and layout[location.family].dims:
            if location.family not in renamed:
                pools[location.family].append(location)
        elif (
            location.variable in parameters and _count_elements(user_labels[location.variable]) == 1
        ):
            implicit[location.variable] = location

    found: dict[str, ParameterLocation] = {}
    for name, variable in layout.items():
        missing = [parameter for parameter in variable.parameters if parameter not in explicit]
        if len(pools[name]) != len(missing):  # a complete array overrides scalars of the same names
            missing = [parameter for parameter in missing if parameter not in implicit]
        if missing and not pools[name]:
            required = name if len(missing) == variable.size else format_list(missing)
            raise InputError(
                f"{argument} must hold {required}, got the variables "
                f"{format_list(user_labels) or 'none'}: map them with names={{'yours': 'ours'}}"
            )
        if missing:
            found |= _assign_elements(variable, missing, pools[name], argument)
    found = implicit | explicit | found
    return [found[parameter] for parameter in layout.parameters]


def format_list(names: Iterable[object], max_count: int = 6) -> str:
    """Join `names` with commas, and count those beyond `max_count`."""
    words = list(map(str, names))
    suffix = f" and {len(words) - max_count} more" if len(words) > max_count else ""
    return ", ".join(words[:max_count]) + suffix


def get_family_name(name: str) -> str:
    """Return `beta` for `beta`, `beta[1]` and `beta.1`."""
    return _list_elements(name, None)[0].family


def _count_elements(labels: Labels) -> int:
    if isinstance(labels, Unlabeled):
        return math.prod(labels.shape)
    return 1 if labels is None else len(labels)


def _list_elements(variable: str, labels: Labels) -> list[ParameterLocation]:
    if labels is None:
        if not (match := _ELEMENT_NAME.fullmatch(variable)):
            return [ParameterLocation(variable, 0, variable, None)]
        label = match[2] or match[4][1:].replace(".", ", ")
        return [ParameterLocation(variable, 0, match[1] or match[3], label, bool(match[4]))]
    is_positional = isinstance(labels, Unlabeled)
    if isinstance(labels, Unlabeled):
        labels = [", ".join(map(str, index)) for index in product(*map(range, labels.shape))]
    return [
        ParameterLocation(variable, index, variable, label, is_positional)
        for index, label in enumerate(labels)
    ]


def _validate_names(
    names: Mapping[str, str] | None,
    locations: list[ParameterLocation],
    layout: VariableLayout,
    argument: str,
) -> Mapping[str, str]:
    if names is None:
        return {}
    if not isinstance(names, Mapping):
        raise InputError(f"names must map your variables to ours, got {type(names).__name__}")
    sources = {key for location in locations for key in location.keys}
    targets = dict.fromkeys([*layout, *layout.parameters])
    for key, target in names.items():
        if key not in sources:
            present = format_list(location.name for location in locations)
            raise InputError(f"names must map from what is in {argument} ({present}), got {key!r}")
        if target not in targets:
            raise InputError(f"names must map to one of {format_list(targets)}; got {target!r}")
    return names


def _assign_elements(
    variable: Variable, parameters: list[str], pool: list[ParameterLocation], argument: str
) -> dict[str, ParameterLocation]:
    """Assign `pool` to `parameters`: by label if the labels are equal, and otherwise by index."""
    if len(pool) != len(parameters):
        raise InputError(
            f"{variable.name} in {argument} must have {len(parameters)} number(s) a draw "
            f"({format_list(parameters)}), got {len(pool)} "
            f"({format_list(location.name for location in pool)})"
        )
    if not variable.dims:
        return {variable.name: pool[0]}
    label_by_parameter = dict(zip(variable.parameters, variable.labels, strict=True))
    expected = [label_by_parameter[parameter] for parameter in parameters]
    by_label = {str(location.label): location for location in pool}
    is_positional = any(location.is_positional for location in pool)
    if not is_positional and len(by_label) == len(pool) and set(expected) == set(by_label):
        return dict(zip(parameters, map(by_label.__getitem__, expected), strict=True))

    if len(by_label) == len(pool) and all(map(_INTEGER_LABEL.fullmatch, by_label)):
        by_index = {tuple(map(int, label.split(","))): item for label, item in by_label.items()}
        axes = [set(axis) for axis in zip(*by_index, strict=False)]
        shape = tuple(map(len, axes))
        is_whole_matrix = len(parameters) == variable.size and len(variable.shape) > 1
        if is_whole_matrix and len(shape) > 1 and shape != variable.shape:
            raise InputError(
                f"{variable.name} in {argument} must have the shape {variable.shape}, got {shape}"
            )
        is_in_columns = pool[0].variable != pool[0].family
        is_zero_based = all(max(axis) == len(axis) - 1 for axis in axes)
        is_one_based = all(min(axis) == 1 and max(axis) == len(axis) for axis in axes)
        if is_in_columns or is_zero_based:  # beta[10] follows beta[9], and Stan is column-major
            pool = [by_index[index] for index in sorted(by_index)]
        is_positional |= is_zero_based or is_one_based
    known = set() if is_positional else set(expected)
    if any(
        item.label != label and item.label in known
        for label, item in zip(expected, pool, strict=True)
    ):
        raise InputError(
            f"{variable.name} in {argument} must have the labels {format_list(expected)}, got "
            f"{format_list(by_label)}: map those that differ with names"
        )
    return dict(zip(parameters, pool, strict=True))
