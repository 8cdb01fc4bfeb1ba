"""Converts any sampler's draws to one array of shape (chain, draw, parameter)."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...analytic import InputError
from ...analytic.inputs.arrays import Array
from ...analytic.layout import Variable
from ..name_mapping import Labels, Unlabeled, format_list, get_family_name, match_parameters
from .groups import LOG_WEIGHT_NAMES, DrawsLike, Group, convert_to_groups, order_axes
from .mcse import MIN_CHAIN_LENGTH
from .reference import Reference
from .weights import normalize_log_weights

AXIS_ORDER = "the axis order must be (chain, draw, …)"
_MAX_CHAIN_COUNT_BEFORE_AXIS_CHECK = 8


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws after warm-up, in the order of the reference's parameters."""

    points: Array  # (chain, draw, parameter)
    weights: Array | None  # (chain, draw), with a mean of 1
    divergence_count: int | None
    notes: tuple[str, ...]


def unpack_draws(
    draws: DrawsLike,
    exact: Reference,
    names: Mapping[str, str] | None,
    log_weights: ArrayLike | None = None,
) -> Draws:
    """Select the parameters of `exact` from `draws`, with the arguments of `check`."""
    groups = convert_to_groups(draws)
    points = _select_points(groups["posterior"], exact, names)
    statistics = groups.get("sample_stats", {})
    kept, warm_up_count = _find_draws_after_warm_up(groups, points.shape[1])
    notes = [f"Left out {warm_up_count:,} saved warm-up draws per chain."] if warm_up_count else []
    divergence_count = None
    if "diverging" in statistics:
        is_divergent = np.asarray(order_axes(statistics["diverging"]))[..., kept]
        divergence_count = int(np.count_nonzero(is_divergent))
    if log_weights is None and (found := _find_log_weights(groups, exact, names)):
        name, log_weights = found
        notes.append(f"The variable {name} is used as importance weights.")
    if not points[:, kept].size:
        raise InputError(f"draws must hold some draws after their {warm_up_count:,} of warm-up")
    weights = None
    if log_weights is not None:
        weights = normalize_log_weights(
            _convert_log_weights(log_weights, points.shape[:2])[:, kept]
        )
    points = points[:, kept]
    if weights is not None and not weights.all():
        # A draw of weight 0 may lie outside the support, or be NaN: any valid value can replace it.
        points[weights == 0] = points[np.unravel_index(weights.argmax(), weights.shape)]
    return Draws(points, weights, divergence_count, tuple(notes))


def get_variable_shapes(
    draws: DrawsLike, names: Mapping[str, str] | None
) -> dict[str, tuple[int, ...]]:
    """Return the shape of one draw of each variable, by its name after `names` is applied."""
    renamed = names if isinstance(names, Mapping) else {}
    shapes: dict[str, tuple[int, ...]] = {}
    for key, values in convert_to_groups(draws)["posterior"].items():
        family = get_family_name(str(key))
        if key in renamed or family == key:
            shapes[renamed.get(key, key)] = _get_shape(order_axes(values))[2:]
        else:  # the columns beta[1], beta[2], … form a vector
            target = renamed.get(family, family)
            shapes[target] = (sum(shapes.get(target, ())) + 1,)
    return shapes


def _select_points(posterior: Group, exact: Reference, names: Mapping[str, str] | None) -> Array:
    renamed = names if isinstance(names, Mapping) else {}
    keys = [*exact.variables, *exact.parameters, *map(str, renamed)]
    relevant = {*keys, *map(get_family_name, keys)}
    variables, labels = {}, dict[str, Labels].fromkeys(map(str, posterior))
    for key, values in posterior.items():
        # Other variables, such as a Deterministic with one value per row, can be very large.
        if (name := str(key)) in relevant or get_family_name(name) in relevant:
            target = exact.variables.get(renamed.get(name, name))
            variables[name] = _align_axes(order_axes(values), target)
            labels[name] = _get_labels(variables[name])
    try:
        locations = match_parameters(labels, exact, names, "draws")
    except InputError as error:
        shapes = [
            f"{key} {_get_shape(variables[key])}" for key in exact.variables if key in variables
        ]
        hint = f". The shapes are {format_list(shapes)}, and {AXIS_ORDER}" if shapes else ""
        raise InputError(f"{error}{hint}") from None

    used = dict.fromkeys(location.variable for location in locations)
    arrays = {name: _convert_variable(name, variables[name]) for name in used}
    if len({array.shape[:2] for array in arrays.values()}) > 1:
        shapes = format_list(f"{name} {array.shape[:2]}" for name, array in arrays.items())
        raise InputError(f"draws must have one (chain, draw) shape throughout, got {shapes}")
    widths = [array.shape[2] for array in arrays.values()]
    starts = dict(zip(used, np.cumsum(widths) - widths, strict=True))
    columns = [starts[location.variable] + location.position for location in locations]
    points = np.concatenate(list(arrays.values()), axis=2, dtype=np.float64)
    if columns != list(range(points.shape[2])):
        points = points.take(columns, axis=2)
    return np.ascontiguousarray(points)


def _align_axes(values: Any, target: Variable | None) -> Any:
    """Order the named axes of `values`, and the coordinates along each, as in `target`."""
    if target is None or len(getattr(values, "dims", ())) != len(target.dims) + 2:
        return values
    if values.dims[2:] != target.dims and set(values.dims[2:]) == set(target.dims):
        values = values.transpose(*values.dims[:2], *target.dims)
    for dim, coords in zip(values.dims[2:], target.coords, strict=True):
        labels, expected = list(map(str, values.indexes.get(dim, ()))), list(map(str, coords))
        if labels != expected and sorted(labels) == sorted(expected):
            if labels == list(map(str, range(len(labels)))) and dim not in target.dims:
                values = values.drop_vars(dim)  # ArviZ's default coordinates are indices
            else:
                index_by_label = {label: index for index, label in enumerate(labels)}
                values = values.isel({dim: [index_by_label[label] for label in expected]})
    return values


def _get_shape(values: ArrayLike) -> tuple[int, ...]:
    try:
        return np.shape(values)
    except ValueError:  # ragged, which `_convert_variable` reports if the variable is used
        return ()


def _get_labels(values: Any) -> Labels:
    shape = _get_shape(values)[2:]
    if not shape:
        return None
    dims = getattr(values, "dims", ())[2:]
    if not any(dim in values.indexes for dim in dims):
        return Unlabeled(shape)
    axes = [map(str, values.get_index(dim)) for dim in dims]
    return [", ".join(index) for index in product(*axes)]


def _convert_to_real_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must have chains of one length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def _convert_variable(name: str, values: ArrayLike) -> np.ndarray:
    """Return one variable as an array of shape (chain, draw, element)."""
    array = _convert_to_real_array(f"{name} in draws", values)
    if array.ndim == 1:
        array = array[None]
    if not array.ndim or not array.size:
        raise InputError(f"{name} in draws must hold some draws, got shape {array.shape}")
    chain_count, length = array.shape[:2]
    looks_swapped = chain_count > max(length, _MAX_CHAIN_COUNT_BEFORE_AXIS_CHECK)
    if looks_swapped and length < MIN_CHAIN_LENGTH and not hasattr(values, "dims"):
        raise InputError(
            f"{name} in draws has shape {array.shape}, which means {chain_count:,} chains of "
            f"{length} draws: {AXIS_ORDER}. Swap the first two axes. A chain needs at least "
            f"{MIN_CHAIN_LENGTH} draws, and independent draws can be given as one chain"
        )
    return array.reshape(chain_count, length, -1)


def _find_draws_after_warm_up(groups: Mapping[str, Group], length: int) -> tuple[slice, int]:
    """Return those draws, and the warm-up's length. It is flagged, or in a group of its own."""
    statistics = groups.get("sample_stats", {})
    for name in ("tune", "tuning"):
        if name in statistics and np.ndim(statistics[name]):
            flags = np.asarray(order_axes(statistics[name])).reshape(-1, length)
            if count := int(np.count_nonzero(flags, axis=1).max()):
                return slice(count, None), count
    return slice(None), getattr(groups.get("warmup_posterior"), "sizes", {}).get("draw", 0)


def _find_log_weights(
    groups: Mapping[str, Group], exact: Reference, names: Mapping[str, str] | None
) -> tuple[str, ArrayLike] | None:
    for group, name in product(("posterior", "sample_stats"), LOG_WEIGHT_NAMES):
        is_parameter = name in exact.variables or name in exact.parameters or name in (names or {})
        if name in groups.get(group, {}) and not is_parameter:
            values = groups[group][name]
            if len(_get_shape(order_axes(values))) <= 2:
                return name, values
    return None


def _convert_log_weights(log_weights: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = _convert_to_real_array("log_weights", order_axes(log_weights))
    if array.shape not in (shape, (shape[0] * shape[1],)):
        raise InputError(
            f"log_weights must have the shape (chain, draw) = {shape}, got {array.shape}"
        )
    return array.reshape(shape).astype(np.float64)
