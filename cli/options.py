"""A typed record of each command's options. A field is named after its option."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Literal

from ..analytic.errors import InputError
from ..analytic.formatting import quote_value
from ..analytic.inputs.scalars import validate_integer, validate_probability
from .readers.options import ReadOptions


def build_options[Options](record_type: type[Options], arguments: Mapping[str, object]) -> Options:
    """Build the dataclass `record_type`, and the records nested in it, from parsed `arguments`."""
    assert is_dataclass(record_type)
    values: dict[str, object] = {}
    for option in fields(record_type):
        if isinstance(option.type, type) and is_dataclass(option.type):
            values[option.name] = build_options(option.type, arguments)
        elif option.name in arguments:
            value = arguments[option.name]
            values[option.name] = tuple(value) if isinstance(value, list) else value
    return record_type(**values)


def is_option_set(value: object) -> bool:
    """Return whether `value` was given on the command line; 0 counts as given."""
    return value is not None and value is not False and value != ()


def validate_mutually_exclusive(**values: object) -> None:
    """Raise `InputError` if the first option in `values` is set together with a later one."""
    first, *others = values
    for other in others:
        if is_option_set(values[first]) and is_option_set(values[other]):
            flags = " and ".join(f"--{name.replace('_', '-')}" for name in (first, other))
            raise InputError(f"{flags} cannot be given together")


@dataclass(frozen=True)
class DataOptions:
    """The input file and its columns."""

    file: str | None = None
    y: str | None = None
    x: tuple[str, ...] = ()
    y_error: str | None = None
    exposure: str | None = None
    by: str | None = None
    reference: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if self.reference is not None and self.by is None:
            raise InputError("--reference needs --by")
        validate_integer("--skip-rows", self.read.skip_rows or 0)
        if self.read.earliest_year is not None and not 1000 <= self.read.earliest_year <= 9000:
            raise InputError(
                f"--earliest-year must have four digits, got {self.read.earliest_year}"
            )


@dataclass(frozen=True)
class NoiseOptions:
    """The noise sd, or its prior."""

    sigma: float | None = None
    sigma_prior: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        validate_mutually_exclusive(sigma=self.sigma, sigma_prior=self.sigma_prior)

    @property
    def is_set(self) -> bool:
        """Whether either option was given."""
        return self.sigma is not None or bool(self.sigma_prior)


@dataclass(frozen=True)
class SamplingOptions:
    """How the twin is sampled, or whose draws are checked instead."""

    no_sample: bool = False
    textbook: bool = False
    sampler: Literal["nutpie", "pymc"] = "nutpie"
    seed: int = 0
    chains: int = 4
    chain_length: int | None = None  # by default it depends on the size of the model
    draws: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    alpha: float = 0.001
    tolerance: float = 0

    def __post_init__(self) -> None:
        validate_mutually_exclusive(
            draws=self.draws, no_sample=self.no_sample, textbook=self.textbook
        )
        if self.names and not self.draws:
            raise InputError("--names needs --draws")
        for pair in self.names:
            if "=" not in pair:
                raise InputError(
                    f"--names takes THEIRS=OURS, such as b0=intercept, got {quote_value(pair)}"
                )
        validate_probability("--alpha", self.alpha)
        if not 0 <= self.tolerance < 1:
            raise InputError(f"--tolerance must be at least 0 and below 1, got {self.tolerance}")
        validate_integer("--seed", self.seed)
        validate_integer("--chains", self.chains, minimum=1)
        if self.chain_length is not None:
            validate_integer("--chain-length", self.chain_length, minimum=1)

    @property
    def is_sampling(self) -> bool:
        """Whether this run samples the twin."""
        return not (self.no_sample or self.draws)

    @property
    def name_mapping(self) -> dict[str, str] | None:
        """`names` as the argument of `check`."""
        return dict(pair.split("=", 1) for pair in self.names) or None


@dataclass(frozen=True)
class OutputOptions:
    """What is printed and written."""

    out: str | None = None
    title: str | None = None
    json: bool = False
    no_report: bool = False
    prob: float = 0.95
    command_line: str = "bayestwin"  # as the report shows it

    def __post_init__(self) -> None:
        validate_probability("--prob", self.prob)

    @property
    def writes_files(self) -> bool:
        """Whether the run writes to the output directory."""
        return bool(self.out) or not self.no_report


@dataclass(frozen=True)
class CommandOptions:
    """The options that all commands share."""

    data: DataOptions = field(default_factory=DataOptions)
    output: OutputOptions = field(default_factory=OutputOptions)

    @property
    def input_paths(self) -> list[str]:
        """Every file that the run reads; "-" is standard input."""
        return [self.data.file] if self.data.file else []


@dataclass(frozen=True)
class SpectrumOptions(CommandOptions):
    """The options of `spectrum`."""

    shortest: str | None = None
    longest: str | None = None


@dataclass(frozen=True)
class FitOptions(CommandOptions):
    """The options of every command that fits a model."""

    sampling: SamplingOptions = field(default_factory=SamplingOptions)

    @property
    def input_paths(self) -> list[str]:
        """Every file that the run reads."""
        return [*super().input_paths, *self.sampling.draws]


@dataclass(frozen=True)
class CoinOptions(FitOptions):
    """The options of `coin`."""

    heads: int | None = None
    trials: int | None = None
    prior: tuple[float, float] | tuple[()] = ()
    within: tuple[float, float] | None = None


@dataclass(frozen=True)
class CountsOptions(FitOptions):
    """The options of `counts`."""

    prior: tuple[float, float] | tuple[()] = ()


@dataclass(frozen=True)
class MeanOptions(FitOptions):
    """The options of `mean`."""

    prior: tuple[float, float] | tuple[()] = ()
    noise: NoiseOptions = field(default_factory=NoiseOptions)


@dataclass(frozen=True)
class RegressOptions(FitOptions):
    """The options of `regress`."""

    formula: str | None = None
    log_y: bool = False
    fourier: tuple[int, ...] = ()
    period: tuple[str, ...] = ()
    poly: int | None = None
    linear: bool = False
    no_intercept: bool = False
    tau0: float | None = None
    decay: float | None = None
    model: str | None = None
    predict: tuple[str, ...] = ()
    predict_file: str | None = None
    ahead: str | None = None
    noise: NoiseOptions = field(default_factory=NoiseOptions)

    @property
    def input_paths(self) -> list[str]:
        """Every file that the run reads."""
        return [*super().input_paths, *filter(None, [self.model, self.predict_file])]

    @property
    def is_linear(self) -> bool:
        """Whether the model has the x columns as they are, which several --x imply."""
        return self.linear or len(self.data.x) > 1

    @property
    def names_basis(self) -> bool:
        """Whether the options fix the bases, so that the data do not choose them."""
        return bool(self.fourier) or self.is_linear or self.poly is not None
