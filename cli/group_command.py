"""`coin`, `counts` and `mean` with --by: one fit per group, and their comparison."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, cast

from ..analytic import GroupComparison, InputError, compare_groups
from ..analytic.formatting import escape_control_characters
from ..analytic.group_comparison.comparison import split_groups
from ..validation.fit_result import FitResult, build_fit_result, find_worst_status
from .command_result import CommandResult
from .dataset import Dataset, to_series
from .model_options import FitRequest
from .options import FitOptions
from .result_formatting import (
    Record,
    build_verdict_record,
    format_checks,
    format_csv,
    format_notes,
)
from .sampling import serialize_draws, start_checks
from .terminal import show_spinner
from .worker import Worker

if TYPE_CHECKING:
    from xarray import DataTree

_MAX_CHECKED_GROUP_COUNT = 12


def run_group_comparison(request: FitRequest, options: FitOptions, worker: Worker) -> CommandResult:
    """Fit `request` to each group of its dataset, and render every output.

    Raises
    ------
    InputError
        If there are too few or too many groups, one cannot be fitted, or --draws is given.
    """
    dataset, output, model = request.dataset, options.output, request.model
    assert dataset is not None and dataset.groups is not None
    if options.sampling.draws:
        raise InputError("--draws and --by cannot be given together")
    by, reference = to_series(dataset.groups), options.data.reference
    with show_spinner("Comparing the groups"):
        comparison = compare_groups(
            model, *request.data, by=by, reference=reference, **request.data_kwargs
        )
        estimates = comparison.estimates(output.prob)
        differences = comparison.differences(output.prob)
    results = _check_groups(comparison, request, dataset, options, worker)
    notes = [*dataset.notes, *request.notes, *_describe_checks(comparison, results, options)]
    status = find_worst_status([result.status for result in results.values()])
    worst = next(result for result in results.values() if result.status == status)

    parameters = [
        row._asdict() | {"name": f"{row.name}[{group}]"}
        for group, exact in comparison.posteriors.items()
        for row in exact.estimates(output.prob)
    ]
    reasons = [f"{name}: {reason}" for name, r in results.items() for reason in r.reasons]
    record: Record = {
        "n": len(dataset.y),
        "skipped": dataset.skipped_row_count,
        "model": repr(model),
        "prob": output.prob,
        "parameters": parameters,
        "groups": [row._asdict() for row in estimates],
        "differences": [row._asdict() for row in differences],
        "log_evidence": sum(exact.log_evidence for exact in comparison.posteriors.values()),
        "predictions": [],
        "verdict": build_verdict_record(worst) | {"reasons": reasons},
        "notes": notes,
        "warnings": [f"{name}: {text}" for name, r in results.items() for text in r.warnings],
    }
    sections = [
        "\n".join([repr(model), *model.describe()]),
        repr(comparison.as_table(output.prob)),
        format_notes(notes),
        *(_format_group_checks(name, result) for name, result in results.items()),
    ]
    command_result = CommandResult("\n\n".join(filter(None, sections)), record, status)
    if not output.writes_files:
        return command_result

    files = command_result.files
    files["coefficients.csv"] = format_csv(parameters)
    files["groups.csv"] = format_csv([row._asdict() for row in estimates])
    files["differences.csv"] = format_csv([row._asdict() for row in differences])
    if all(result.draws is not None for result in results.values()):
        files["draws.nc"] = serialize_draws(_stack_draws(results), len(dataset.y))
    if not output.no_report:
        with show_spinner("Drawing the report"):
            from ..reports import comparison_report

            files["report.html"] = comparison_report(
                comparison,
                results,
                differences=differences,
                by_label=escape_control_characters(dataset.groups.name),
                y_label=dataset.y_label,
                title=output.title,
                command=output.command_line,
                seed=options.sampling.seed if options.sampling.is_sampling else None,
                prob=output.prob,
                notes=notes,
            ).html.encode()
    return command_result


def _check_groups(
    comparison: GroupComparison,
    request: FitRequest,
    dataset: Dataset,
    options: FitOptions,
    worker: Worker,
) -> dict[str, FitResult]:
    """Check the first groups, with the false-alarm rate divided between them (Bonferroni)."""
    assert dataset.groups is not None
    by = to_series(dataset.groups)
    data_by_group = split_groups(request.model, *request.data, by=by, **request.data_kwargs)
    posteriors = dict(islice(comparison.posteriors.items(), _MAX_CHECKED_GROUP_COUNT))
    alpha, pending = options.sampling.alpha / len(posteriors), {}
    for index, (name, exact) in enumerate(posteriors.items()):
        data, data_kwargs = data_by_group[name]
        # A seed per group, or the groups' draws would be correlated.
        sampling = replace(options.sampling, alpha=alpha, seed=options.sampling.seed + index)
        group_request = replace(request, data=data, data_kwargs=data_kwargs)
        pending[name] = (
            start_checks(group_request, exact, sampling, worker),
            build_fit_result(
                exact, data, data_kwargs, prob=options.output.prob, y_label=dataset.y_label
            ),
        )
    return {
        name: checks.add_density(checks.add_draws(result))
        for name, (checks, result) in pending.items()
    }


def _describe_checks(
    comparison: GroupComparison, results: Mapping[str, FitResult], options: FitOptions
) -> list[str]:
    notes = []
    if len(results) < len(comparison.names):
        notes.append(f"The checks and cautions cover the first {len(results)} groups.")
    if options.sampling.is_sampling:
        notes.append(
            f"NUTS sampled each of {len(results)} groups separately, and each check has "
            f"1/{len(results)} of alpha. The comparison is by quadrature and uses no draws."
        )
    return notes


def _format_group_checks(name: str, result: FitResult) -> str:
    sections = "\n".join(format_checks(result))
    return sections and f"Group {name}\n{sections}"


def _stack_draws(results: Mapping[str, FitResult]) -> DataTree:
    """Stack the groups' draws along a last dimension `group`."""
    import xarray as xr

    trees = [cast("DataTree", result.draws) for result in results.values()]
    groups = xr.DataArray(list(results), dims="group", name="group")
    return xr.DataTree.from_dict(
        {
            name: xr.concat([tree[name].to_dataset() for tree in trees], groups).transpose(
                ..., "group"
            )
            for name in ("posterior", "sample_stats")
        }
    )
