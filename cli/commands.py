"""Dispatch a command, and write its files."""

from collections.abc import Callable, Mapping
from pathlib import Path

from .arguments import DEFAULT_OUTPUT_DIRECTORY
from .command_result import CommandResult
from .fit_command import run_fit
from .model_options import FitRequest, build_coin_request, build_counts_request, build_mean_request
from .options import (
    CoinOptions,
    CommandOptions,
    CountsOptions,
    FitOptions,
    MeanOptions,
    RegressOptions,
    SpectrumOptions,
    build_options,
)
from .output_files import is_input, validate_output_directory, write_files
from .regression_options import build_regress_request
from .result_formatting import format_json
from .spectrum_command import run_spectrum
from .terminal import show_spinner
from .worker import Worker

_EXIT_STATUS = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}


def run_command(arguments: Mapping[str, object], worker: Worker) -> tuple[str, int]:
    """Run the command in the parsed `arguments`; return the text to print and the exit status.

    Raises
    ------
    InputError
        If an option or an input file is invalid, or an output file cannot be written.
    """

    def run_fit_command[Options: FitOptions](
        options_type: type[Options], build_request: Callable[[Options], FitRequest]
    ) -> tuple[str, int]:
        return _run(options_type, arguments, lambda o: run_fit(build_request(o), o, worker))

    match arguments["command"]:
        case "coin":
            return run_fit_command(CoinOptions, build_coin_request)
        case "counts":
            return run_fit_command(CountsOptions, build_counts_request)
        case "mean":
            return run_fit_command(MeanOptions, build_mean_request)
        case "regress":
            return run_fit_command(RegressOptions, build_regress_request)
        case "spectrum":
            return _run(SpectrumOptions, arguments, run_spectrum)
        case _:
            return _run(CommandOptions, arguments, _run_examples)


def _run[Options: CommandOptions](
    options_type: type[Options],
    arguments: Mapping[str, object],
    compute_result: Callable[[Options], CommandResult],
) -> tuple[str, int]:
    options = build_options(options_type, arguments)
    directory = Path(options.output.out or DEFAULT_OUTPUT_DIRECTORY)
    if options.output.writes_files:
        validate_output_directory(directory)
    result = compute_result(options)

    files = dict(result.files)
    model_path = options.model if isinstance(options, RegressOptions) else None
    if model_path and is_input(directory / "model.json", [model_path]):
        files.pop("model.json", None)  # It already holds this run's model.
    other_paths = write_files(directory, files, options.input_paths) if files else []
    paths = [str(directory / name) for name in files]
    if options.output.json:
        text = format_json(result.record | {"files": paths})
    else:
        lines = [f"Wrote {path}" for path in paths]
        lines += [f"Kept, but not from this run: {path}" for path in other_paths]
        text = "\n\n".join(filter(None, [result.text, "\n".join(lines)]))
    return text, _EXIT_STATUS[result.status]


def _run_examples(_: CommandOptions) -> CommandResult:
    with show_spinner("Running the examples"):
        from ..reports import examples_report

        return CommandResult(files={"report.html": examples_report().html.encode()})
