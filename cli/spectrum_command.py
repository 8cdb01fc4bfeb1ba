"""The `spectrum` command."""

from ..analytic import InputError, search_period
from ..reports.formatting import format_duration
from .command_result import CommandResult
from .dataset import read_series
from .options import SpectrumOptions
from .result_formatting import format_notes
from .terminal import show_spinner


def run_spectrum(options: SpectrumOptions) -> CommandResult:
    """Search the file's series for a period.

    Raises
    ------
    InputError
        If there are several --x, or the data or the range of periods is invalid.
    """
    if len(options.data.x) > 1:
        raise InputError(f"spectrum needs one --x, got {len(options.data.x)}")
    dataset = read_series(options.data)
    shortest, longest = (
        None if text is None else dataset.parse_length(option, text)
        for option, text in (("--shortest", options.shortest), ("--longest", options.longest))
    )
    with show_spinner("Searching the periods"):
        search = search_period(dataset.x, dataset.y, shortest, longest, dataset.weights)
    notes = dataset.notes
    if dataset.predictors[0].is_in_days:
        notes.append(f"Periods are in days. The best is {format_duration(search.period)}.")
    record: dict[str, object] = {
        "n": len(dataset.y),
        "skipped": dataset.skipped_row_count,
        "period": search.period if search.significant else None,
        "significant": search.significant,
        "false_alarm": search.false_alarm,
        "peaks": [{"period": peak.period, "power": peak.power} for peak in search.peaks],
        "notes": [*dataset.notes, *search.notes],
    }
    result = CommandResult("\n".join(filter(None, [repr(search), format_notes(notes)])), record)
    if not options.output.no_report:
        with show_spinner("Drawing the report"):
            from ..reports import spectrum_report

            result.files["report.html"] = spectrum_report(
                dataset.x,
                dataset.y,
                search,
                weights=dataset.weights,
                x_label=dataset.x_label,
                y_label=dataset.y_label,
                title=options.output.title,
                command=options.output.command_line,
                notes=dataset.notes,
            ).html.encode()
    return result
