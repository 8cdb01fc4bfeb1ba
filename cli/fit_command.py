"""What `coin`, `counts`, `mean` and `regress` share: fit, sample, check and render."""

from typing import TYPE_CHECKING, cast

from .. import reports
from ..analytic import Posterior, Regression, model_to_json
from ..validation.fit_result import FitResult, build_fit_result
from .command_result import CommandResult
from .group_command import run_group_comparison
from .model_options import FitRequest
from .options import FitOptions
from .result_formatting import (
    build_fitted_records,
    build_prediction_records,
    build_result_record,
    format_csv,
    format_result,
)
from .sampling import serialize_draws, start_checks
from .terminal import show_spinner
from .worker import Worker, import_with_arviz

if TYPE_CHECKING:
    from xarray import DataTree


def run_fit(request: FitRequest, options: FitOptions, worker: Worker) -> CommandResult:
    """Fit and check `request`, and render every output from the one `FitResult`."""
    dataset, output, points = request.dataset, options.output, request.prediction_points.columns
    if dataset and dataset.groups:
        return run_group_comparison(request, options, worker)
    with show_spinner("Fitting"):
        exact = request.model.fit(*request.data, **request.data_kwargs)
        checks = start_checks(request, exact, options.sampling, worker)
        result = _build_result(request, exact, output.prob)
    # No spinner here: the worker shows its progress.
    is_overlapped = worker.is_concurrent and not output.no_report
    prerendered = reports.prerender(result) if is_overlapped else None
    if is_overlapped:
        import_with_arviz("..reports.sections.sampler")
    result, wait_for_netcdf = checks.add_draws(result), None
    if output.writes_files and result.draws is not None and options.sampling.is_sampling:
        wait_for_netcdf = worker.submit(serialize_draws, cast("DataTree", result.draws), exact.n)
    prerendered = prerendered and reports.prerender(result, prerendered)
    result = checks.add_density(result)

    predictions = build_prediction_records(points, result.forecast)
    command_result = CommandResult(
        format_result(result, points),
        build_result_record(result, predictions, dataset.skipped_row_count if dataset else 0),
        result.status,
    )
    if not output.writes_files:
        return command_result

    files = command_result.files
    files["coefficients.csv"] = format_csv([estimate._asdict() for estimate in result.estimates])
    if records := predictions or (dataset and build_fitted_records(result, dataset)):
        x_names = [x.name for x in dataset.predictors] if dataset and dataset.is_table else []
        files["predictions.csv"] = format_csv(records, x_names)
    if isinstance(request.model, Regression):
        files["model.json"] = model_to_json(request.model).encode()
    if wait_for_netcdf:
        files["draws.nc"] = wait_for_netcdf()
    if not output.no_report:
        with show_spinner("Drawing the report"):
            seed = options.sampling.seed if options.sampling.is_sampling else None
            page = reports.render_fit_result(
                result,
                title=output.title,
                command=output.command_line,
                seed=seed,
                prerendered=prerendered,
            )
            files["report.html"] = page.html.encode()
    return command_result


def _build_result(request: FitRequest, exact: Posterior, prob: float) -> FitResult:
    dataset, (points, point_notes) = request.dataset, request.prediction_points
    return build_fit_result(
        exact,
        request.data,
        request.data_kwargs,
        predict=dataset.to_x(points) if dataset and points else None,
        prob=prob,
        x_label=dataset.x_label if dataset else None,
        y_label=dataset.y_label if dataset else None,
        notes=[*(dataset.notes if dataset else ()), *request.notes, *point_notes],
    )
