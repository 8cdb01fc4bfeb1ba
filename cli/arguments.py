"""The argument parser. It imports nothing slow, so that `--help` returns at once."""

from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from typing import NoReturn

DEFAULT_OUTPUT_DIRECTORY = "bayestwin-out"

type AddArgument = Callable[..., Action]


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _PrintVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version  # slow to import

        print(f"bayestwin {version('bayestwin')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    """Build the parser. An option that is not given is absent from the parsed namespace."""
    root = _Parser(
        prog="bayestwin",
        description="Fit a Bayesian model exactly, sample its PyMC twin with NUTS, check one "
        "against the other, and write a report.",
        epilog="Exit status: 0 pass or nothing checked, 1 fail, 2 bad input, 3 inconclusive.",
        suggest_on_error=True,
    )
    root.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    fit_groups = _add_file_options, _add_sampling_options, _add_output_options
    for name, purpose, *option_groups in (
        ("coin", "the probability of heads", _add_coin_options, *fit_groups),
        ("counts", "the rate behind counts", _add_counts_options, *fit_groups),
        ("mean", "the mean of measurements", _add_mean_options, _add_noise_options, *fit_groups),
        ("regress", "a regression of y", _add_regress_options, _add_noise_options, *fit_groups),
        (
            "spectrum",
            "the periodogram and its peaks",
            *(_add_spectrum_options, _add_file_options, _add_output_options),
        ),
        ("examples", "twelve worked examples, as one page", _add_examples_options),
    ):
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}.", argument_default=SUPPRESS
        )
        for add_options in option_groups:
            add_options(command)
    return root


def _add_table_arguments(
    command: ArgumentParser, y_help: str, *, requires_file: bool = True, requires_y: bool = True
) -> AddArgument:
    command.add_argument(
        "file",
        nargs=None if requires_file else "?",
        metavar="FILE",
        help="a text table, Excel or Parquet file, or - for standard input",
    )
    add = command.add_argument_group("the data and the model").add_argument
    add("--y", required=requires_y, metavar="COL", help=f"{y_help}: a name, or a number from 1")
    return add


def _add_group_options(add: AddArgument) -> None:
    add("--by", metavar="COL", help="fit each group of rows, and compare them")
    add("--reference", metavar="LABEL", help="the group to subtract; by default the first, sorted")


def _add_coin_options(command: ArgumentParser) -> None:
    add = _add_table_arguments(
        command, "the column of flips", requires_file=False, requires_y=False
    )
    add("--success", metavar="LABEL", help="which of two labels counts as heads")
    add("--heads", type=int, metavar="Y", help="with --trials, instead of a file")
    add("--trials", type=int, metavar="N")
    add("--prior", type=float, nargs=2, metavar=("A", "B"), help="Beta(A, B); by default 1 1")
    add("--within", type=float, nargs=2, metavar=("LO", "HI"), help="the prior's 95%% interval")
    _add_group_options(add)


def _add_counts_options(command: ArgumentParser) -> None:
    add = _add_table_arguments(command, "the column of counts")
    add("--prior", type=float, nargs=2, metavar=("A", "B"), help="Gamma(A, rate B); default 1 1e-9")
    add("--exposure", metavar="COL", help="each row's time or size; the rate is per unit of it")
    _add_group_options(add)


def _add_mean_options(command: ArgumentParser) -> None:
    add = _add_table_arguments(command, "the column of measurements")
    add("--prior", type=float, nargs=2, metavar=("MU0", "SD"), help="by default flat")
    _add_group_options(add)


def _add_regress_options(command: ArgumentParser) -> None:
    add = _add_table_arguments(command, "the response", requires_y=False)
    add("--x", action="append", metavar="COL", help="a predictor; repeatable")
    add("--formula", metavar="TEXT", help='such as "y ~ x + (1 | g)", instead of --x and --y')
    add("--log-y", action="store_true", help="model log y, and predict in the units of y")
    add("--fourier", type=int, action="append", metavar="K", help="harmonics of the period")
    add(
        "--period", action="append", metavar="P", help="a number or a duration (1y, 7d); repeatable"
    )
    add("--poly", type=int, metavar="D", help="a flat-prior trend of degree D")
    add("--linear", action="store_true", help="the x columns as they are")
    add("--no-intercept", action="store_true", help="leave out the constant term")
    add("--tau0", type=float, metavar="T", help="the prior sd; by default unknown for --fourier")
    add("--decay", type=float, metavar="D", help="harmonic i has the prior sd T/i^D; by default 1")
    add("--model", metavar="FILE", help="use the model in a saved model.json")
    add("--predict", nargs="+", action="extend", metavar="X", help="several predictors as X1,X2")
    add("--predict-file", metavar="FILE", help="predict at each row of this table")
    add("--ahead", metavar="SPAN", help="forecast this far past the last x, such as 2y")
    command.epilog = "With no basis named, the data choose the bases and their prior scales."


def _add_spectrum_options(command: ArgumentParser) -> None:
    add = _add_table_arguments(command, "the series")
    add("--x", required=True, action="append", metavar="COL", help="times: numbers or dates")
    add("--y-error", metavar="COL", help="each row's error bar")
    add("--shortest", metavar="P", help="the shortest period: a number or a duration (1y, 7d, 24h)")
    add("--longest", metavar="P", help="the longest period")


def _add_noise_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("the noise").add_argument
    add("--sigma", type=float, metavar="S", help="its sd; by default unknown")
    add("--sigma-prior", nargs="+", metavar="PRIOR", help="jeffreys (1/sigma), flat, or DOF SCALE")
    add("--y-error", metavar="COL", help="each row's error bar, which sigma multiplies")


def _add_file_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading the file").add_argument
    add("--missing", action="append", metavar="CODE", help="such as -99.99; repeatable")
    add("--keep-label", action="append", metavar="LABEL", help="such as NA or Total: it is data")
    add("--encoding", metavar="NAME", help="by default utf-8")
    add("--decimal", choices=["point", "comma"])
    add("--date-order", choices=["dmy", "mdy", "ymd", "my"], help="my is for Jan-20")
    add("--earliest-year", type=int, metavar="YEAR", help="where two-digit years start")
    add("--local-time", action="store_true", help="use the local clock, not UTC")
    add("--sheet", metavar="NAME", help="the Excel sheet; by default the first")
    add("--skip-rows", type=int, metavar="N", help="ignore the first N lines")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--comments", action=BooleanOptionalAction, help="whether # starts a comment line")


def _add_sampling_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("sampling and checking").add_argument
    add("--no-sample", action="store_true", help="stop after the exact fit")
    add("--textbook", action="store_true", help="sample the row-by-row model, not its compact form")
    add("--sampler", choices=["nutpie", "pymc"], help="by default nutpie")
    add("--seed", type=int, help="by default 0")
    add("--chains", type=int, metavar="N", help="by default 4")
    add("--chain-length", type=int, metavar="N", help="by default 1000 draws; 250 for large models")
    add("--draws", nargs="+", action="extend", metavar="FILE", help="check another sampler's draws")
    add("--names", nargs="+", action="extend", metavar="THEIRS=OURS", help="for --draws")
    add("--alpha", type=float, help="the false-alarm rate; by default 0.001")
    add("--tolerance", type=float, metavar="T", help="the allowed error, in posterior sds")
    add("--prob", type=float, help="the probability in each interval; by default 0.95")


def _add_examples_options(command: ArgumentParser) -> None:
    command.add_argument("--out", metavar="DIR", help=f"by default {DEFAULT_OUTPUT_DIRECTORY}")


def _add_output_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("output").add_argument
    add("--out", metavar="DIR", help=f"by default {DEFAULT_OUTPUT_DIRECTORY}")
    add("--title", metavar="TEXT", help="the report's title")
    add("--json", action="store_true", help="print one JSON object and nothing else")
    add("--no-report", action="store_true", help="no page; no file without --out")
