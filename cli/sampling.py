"""Check the twin's density, sample it and check the draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from ..analytic import InputError, Model, Posterior
from ..analytic.formatting import format_count
from ..validation import DensityVerdict, check, check_twin
from ..validation.fit_result import FitResult
from .model_options import FitRequest
from .options import SamplingOptions
from .terminal import show_spinner
from .worker import Worker

if TYPE_CHECKING:
    from xarray import DataTree

    from ..validation.draws.groups import DrawsLike

# draws.nc includes the observed y, for ArviZ's predictive plots, up to this many rows.
_MAX_SAVED_OBSERVATION_COUNT = 100_000
_MAX_DRAW_COUNT_FOR_FAST_COMPILE = 40_000  # A longer run is faster when fully optimized.
_MIN_LOCAL_CHECK_ROW_COUNT = 300_000
_DEFAULT_CHAIN_LENGTH = 1000
# A larger model with unknown scales gets this many draws and warm-up steps per chain by default.
_MAX_FULL_RUN_PARAMETER_COUNT, _SHORT_RUN_LENGTH = 2000, (250, 150)
_MAX_WARM_UP_STEP_COUNT = 1000  # among the defaults of `sample`
_FIXED_SCALES_ATTRIBUTE = "fixed_scales"
_FIXED_SCALES_NOTE = (
    "The draws and their check have the prior scales fixed at their posterior estimates. All other "
    "results use the full model."
)


@runtime_checkable
class _HasUnknownScales(Protocol):
    def fix_scales(self) -> Model: ...


class PendingChecks(NamedTuple):
    """Each function waits for one check, and adds it to a `FitResult`."""

    add_draws: Callable[[FitResult], FitResult] = lambda result: result
    add_density: Callable[[FitResult], FitResult] = lambda result: result


def start_checks(
    request: FitRequest, exact: Posterior, options: SamplingOptions, worker: Worker
) -> PendingChecks:
    """Start the checks of `exact` that `options` request on `worker`."""
    if options.no_sample:
        return PendingChecks()
    if options.draws:
        from .readers.draw_files import read_draws

        draws = read_draws(options.draws)
        were_scales_fixed = _FIXED_SCALES_ATTRIBUTE in getattr(draws, "attrs", ())
        conditional = _fit_with_fixed_scales(exact, request) if were_scales_fixed else None
        return PendingChecks(lambda result: _check_draws(result, draws, conditional, options))

    fixes_scales = request.fixes_scales and not options.textbook
    conditional = _fit_with_fixed_scales(exact, request) if fixes_scales else None
    target, data = conditional or exact, (request.data, request.data_kwargs)
    skip_reason = _find_reason_not_to_sample(target, options)
    # Sampling goes first, so that the draws are checked here during the worker's density check.
    wait_for_draws = None if skip_reason else worker.submit(_sample_twin, target, *data, options)
    exact.integration_error  # noqa: B018 (completes a lazy integration, or both processes would)
    # Over many rows, sampling keeps the worker busy for longer than this process takes to draw.
    checker = Worker() if exact.n >= _MIN_LOCAL_CHECK_ROW_COUNT else worker
    get_density = cache(
        checker.submit(_check_density, exact, None if skip_reason else target, *data)
    )

    def add_draws(result: FitResult) -> FitResult:
        if skip_reason:
            result = replace(result, notes=(*result.notes, skip_reason))
        elif wait_for_draws and (checker.is_concurrent or get_density().status != "fail"):
            try:
                draws = wait_for_draws()
            except Exception:
                if get_density().status == "fail":  # a wrong twin explains the sampler's error
                    return result
                raise
            if conditional:
                draws.attrs[_FIXED_SCALES_ATTRIBUTE] = "true"
            note = f"NUTS ({options.sampler}) sampled {draws.attrs['description']}."
            result = replace(result, notes=(*result.notes, note))
            result = _check_draws(result, draws, conditional, options)
        return result

    return PendingChecks(add_draws, lambda result: replace(result, density=get_density()))


def _choose_run_length(target: Posterior, options: SamplingOptions) -> tuple[int, int | None]:
    """Return the draws and the warm-up steps per chain; None is the default of `sample`."""
    is_large = target.hyperparameters and len(target.parameters) > _MAX_FULL_RUN_PARAMETER_COUNT
    if options.chain_length is None and is_large:
        return _SHORT_RUN_LENGTH
    return options.chain_length or _DEFAULT_CHAIN_LENGTH, None


def _find_reason_not_to_sample(exact: Posterior, options: SamplingOptions) -> str | None:
    """Return a note if the default run is too large, and raise `InputError` if another one is."""
    from ..models.sampling import MAX_MEMORY_BYTES, estimate_memory

    count, (draw_count, tune) = len(exact.parameters), _choose_run_length(exact, options)
    step_count = draw_count + (tune or _MAX_WARM_UP_STEP_COUNT)
    required = estimate_memory(options.chains, step_count, count, options.sampler)
    if required <= MAX_MEMORY_BYTES:
        return None
    parameters = format_count(count, "parameter")
    problem = (
        f"{options.chains:,} × {draw_count:,} draws of {parameters} "
        f"need over {MAX_MEMORY_BYTES // 10**9} GB"
    )
    if options.chain_length or options.chains != SamplingOptions.chains:
        raise InputError(f"{problem}: reduce --chains or --chain-length")
    return f"Nothing was sampled, since {problem}. Only the twin's density was checked."


def _fit_with_fixed_scales(exact: Posterior, request: FitRequest) -> Posterior | None:
    """Return the posterior given the scales' estimates, or None if no scale is unknown."""
    if not (exact.hyperparameters and isinstance(exact, _HasUnknownScales)):
        return None
    return exact.fix_scales().fit(*request.data, **request.data_kwargs)


def _check_density(
    exact: Posterior,
    target: Posterior | None,
    data: Sequence[Any],
    data_kwargs: Mapping[str, Any],
) -> DensityVerdict:
    """Check the twin of `exact`, and that of `target` if a different model is sampled."""
    # The compact form is slow to build, so it is checked only where it is sampled.
    density = check_twin(exact.model, *data, exact=exact, compact=target is exact, **data_kwargs)
    if target is None or target is exact or density.status == "fail":
        return density
    target_density = check_twin(target.model, *data, exact=target, **data_kwargs)
    return target_density if target_density.status == "fail" else density


def _sample_twin(
    target: Posterior, data: Sequence[Any], data_kwargs: Mapping[str, Any], options: SamplingOptions
) -> DataTree:
    from ..models import sample

    draw_count, tune = _choose_run_length(target, options)
    return sample(
        target.model,
        *data,
        exact=target,
        draws=draw_count,
        tune=tune,
        chains=options.chains,
        seed=options.seed,
        textbook=options.textbook,
        sampler=options.sampler,
        once=options.chains * draw_count <= _MAX_DRAW_COUNT_FOR_FAST_COMPILE,
        **data_kwargs,
    )


def _check_draws(
    result: FitResult, draws: DrawsLike, conditional: Posterior | None, options: SamplingOptions
) -> FitResult:
    """Check `draws` against `conditional`, whose scales are fixed, or else the full posterior."""
    with show_spinner("Checking the draws"):
        verdict = check(
            draws,
            conditional or result.exact,
            options.alpha,
            options.name_mapping,
            tolerance=options.tolerance,
        )
    notes = (*result.notes, _FIXED_SCALES_NOTE) if conditional else result.notes
    return replace(result, draws=draws, verdict=verdict, notes=notes)


def serialize_draws(draws: DataTree, row_count: int) -> bytes:
    """Return netCDF bytes. netCDF4 itself would report a full disk only as an "HDF error"."""
    if row_count > _MAX_SAVED_OBSERVATION_COUNT:
        draws = draws.drop_nodes("observed_data", errors="ignore")
    return bytes(draws.to_netcdf(engine="netcdf4"))
