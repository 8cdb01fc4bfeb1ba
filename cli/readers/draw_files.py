"""Reads a sampler's saved draws: ArviZ netCDF, CmdStan's CSV files, or a plain table."""

import gzip
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value, quote_values, truncate_text
from ...validation.draws import groups

if TYPE_CHECKING:
    import pandas as pd
    from xarray import Dataset, DataTree

MAX_VALUE_COUNT = 250_000_000  # in all files together: 2 GB as float64
MAX_TEXT_BYTES = 2**30  # per file, after decompression
MAX_LINE_BYTES = 2**24

_NETCDF_MAGIC, _PARQUET_MAGIC, _GZIP_MAGIC = (
    (b"\x89HDF", b"CDF\x01", b"CDF\x02"),
    b"PAR1",
    b"\x1f\x8b",
)
_SETTING = re.compile(rb"#\s*(\w+)\s*=\s*(\w+)")
_CMDSTAN_COLUMNS = ("lp__", "log_p__")
_MAX_CAUSE_LENGTH = 200


@dataclass
class _Comments:
    """What CmdStan records in comment lines. A file from another source has none of it."""

    settings: dict[str, str] = field(default_factory=dict)
    adaptation_row_count: int | None = None  # the rows before "# Adaptation terminated"


def read_draws(paths: Sequence[str]) -> DataTree | dict[str, Dataset]:
    """Read draws in the form that `check` takes.

    Parameters
    ----------
    paths : sequence of str
        One netCDF file, or text and Parquet tables whose chains are combined.

    Returns
    -------
    xarray.DataTree, or dict of xarray.Dataset
        ArviZ's groups: `posterior`, `sample_stats` and `warmup_posterior`.

    Raises
    ------
    InputError
        If a file cannot be read, exceeds a limit, or does not match the others.
    """
    if isinstance(paths, str | Path):
        paths = [paths]
    if not paths:
        raise InputError("give at least one file of draws")
    chains: list[pd.DataFrame] = []
    max_warm_up_count = 0
    for path in paths:
        try:
            with Path(path).open("rb") as file:
                if file.peek(4).startswith(_NETCDF_MAGIC):
                    if len(paths) > 1:
                        raise InputError("a netCDF file holds all its chains, so give it alone")
                    return _read_netcdf(path)
                table, warm_up_count = _read_table(file)
            chains += groups.split_chains(table)
            max_warm_up_count = max(max_warm_up_count, warm_up_count)
            _validate_value_count(sum(chain.size for chain in chains))
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{path}: cannot be read: {cause}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if differing := sorted(set(chains[-1]) ^ set(chains[0])):
            names = quote_values(differing)
            raise InputError(f"{path}: must have the columns of {paths[0]}, but differs in {names}")
    try:
        datasets = groups.stack_chains(chains)
    except InputError as error:
        raise InputError(f"{', '.join(map(str, paths))}: {error}") from None
    if max_warm_up_count:
        import xarray as xr

        datasets["warmup_posterior"] = xr.Dataset({"draw": np.arange(max_warm_up_count)})
    return datasets


def _validate_value_count(value_count: int) -> None:
    if value_count > MAX_VALUE_COUNT:
        raise InputError(
            f"draws may hold at most {MAX_VALUE_COUNT:,} values, got {value_count:,}: thin them, "
            "or save only the model's parameters"
        )


def _read_netcdf(path: str) -> DataTree:
    import xarray as xr

    with xr.open_datatree(path, engine="netcdf4") as tree:
        if tree.children and "posterior" not in tree.children:
            raise InputError(f"must have a posterior group, got {', '.join(tree.children)}")
        # Other groups, such as the pointwise log likelihood, can be far larger and are not needed.
        used = tree.drop_nodes([name for name in tree.children if name not in groups.USED_GROUPS])
        if "warmup_posterior" in used.children:
            length = used["warmup_posterior"].sizes.get("draw", 0)
            _validate_value_count(length)
            used["warmup_posterior"] = xr.DataTree(xr.Dataset({"draw": np.arange(length)}))
        _validate_value_count(
            sum(item.size for node in used.subtree for item in node.data_vars.values())
        )
        return used.load()


def _read_table(file: io.BufferedReader) -> tuple[pd.DataFrame, int]:
    """Return the rows that are draws, and the number of warm-up rows before them."""
    comments = _Comments()
    try:
        if file.peek(4).startswith(_PARQUET_MAGIC):
            table = _read_parquet(file)
        else:
            is_gzip = file.peek(2).startswith(_GZIP_MAGIC)
            table = _read_text(gzip.GzipFile(fileobj=file) if is_gzip else file, comments)
    except InputError:
        raise
    except ValueError as error:
        cause = truncate_text(str(error).strip(), _MAX_CAUSE_LENGTH)
        raise InputError(f"is not netCDF, Parquet or a text table: {cause}") from None
    if table.empty:
        raise InputError("has no draws")
    if groups.find_column(table, groups.CHAIN_COLUMNS):
        return table, 0
    if not groups.find_column(table, (*_CMDSTAN_COLUMNS, *groups.LOG_WEIGHT_NAMES)):
        raise InputError(
            "must be CmdStan's output or have a column named chain, got the columns "
            + quote_values(list(table.columns))
        )
    method = comments.settings.get("method")
    if method == "optimize":
        raise InputError("holds the output of CmdStan's optimize method, which makes no draws")
    warm_up_count = _count_warm_up_rows(table, comments)
    if warm_up_count >= len(table):
        raise InputError(f"has no draws after its {warm_up_count} rows of warm-up")
    # The first row of variational output is the mean of the approximation.
    return table.iloc[1 if method == "variational" else warm_up_count :], warm_up_count


def _read_parquet(file: io.BufferedReader) -> pd.DataFrame:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file)
    _validate_value_count(parquet.metadata.num_rows * parquet.metadata.num_columns)
    table = parquet.read(use_pandas_metadata=True).to_pandas()
    return table.reset_index(drop=not any(table.index.names))


def _read_text(file: io.BufferedIOBase, comments: _Comments) -> pd.DataFrame:
    import pandas as pd

    content = _strip_comments(file, comments)
    header = next((line for line in content if line.strip()), b"").decode()
    if not header:
        return pd.DataFrame()
    # Brackets are skipped, since a name such as b[1,2] holds a comma.
    outside_brackets = re.sub(r"\[[^\]]*\]", "", header)
    separator = next((mark for mark in "\t;," if mark in outside_brackets), r"\s+")
    read_csv = partial(pd.read_csv, sep=separator, skipinitialspace=True, keep_default_na=False)
    names = read_csv(io.StringIO(header), header=None, dtype=str).iloc[0]
    for name, count in Counter(filter(None, names)).most_common(1):
        if count > 1:
            raise InputError(f"{count} columns are named {quote_value(name)}")
    content.seek(0)
    # Only a cell that says NaN is a NaN draw, which fails the check. An empty cell is damage.
    table = read_csv(content, na_values=["nan", "NaN", "-nan", "NA"], low_memory=False)
    for name, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        is_text = pd.isna(pd.to_numeric(cells, errors="coerce")) & cells.notna()
        if is_text.any() and not is_text.all():
            row = int(is_text.argmax())
            content.seek(0)
            line_numbers = [number for number, line in enumerate(content, 1) if line.strip()]
            raise InputError(
                f"line {line_numbers[row + 1]}, column {quote_value(name)}: "
                f"{quote_value(cells.iloc[row])} is not a number"
            )
    return table


def _strip_comments(file: io.BufferedIOBase, comments: _Comments) -> io.BytesIO:
    """Blank the comment lines, which keeps line numbers. A # inside a line is part of a label."""
    content, row_count, byte_count = io.BytesIO(), -1, 0
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise InputError(f"line {number} is longer than {MAX_LINE_BYTES:,} bytes")
        if (byte_count := byte_count + len(line)) > MAX_TEXT_BYTES:
            raise InputError(f"holds over {MAX_TEXT_BYTES:,} bytes of text: use netCDF or Parquet")
        line = line.removeprefix(b"\xef\xbb\xbf").strip()
        if line.startswith(b"#"):
            if line.startswith(b"# Adaptation terminated"):
                comments.adaptation_row_count = max(row_count, 0)
            elif row_count < 0 and (setting := _SETTING.match(line)):
                comments.settings[setting[1].decode()] = setting[2].decode()
            line = b""
        row_count += bool(line)
        content.write(line + b"\n")
    content.seek(0)
    return content


def _count_warm_up_rows(table: pd.DataFrame, comments: _Comments) -> int:
    """CmdStan marks the end of warm-up with a comment, unless adaptation was off."""
    if comments.adaptation_row_count is not None:
        return comments.adaptation_row_count
    settings = comments.settings
    # Only Hamiltonian Monte Carlo has a warm-up: fixed_param ignores save_warmup.
    is_hamiltonian = "stepsize__" in table or "divergent__" in table
    is_hamiltonian &= settings.get("algorithm") != "fixed_param"
    if not is_hamiltonian or settings.get("save_warmup") not in ("1", "true"):
        return 0
    step_count, thin = (
        settings.get("num_warmup") or settings.get("warmup", "0"),
        settings.get("thin", "1"),
    )
    if not (step_count.isdecimal() and thin.isdecimal() and int(thin)):
        raise InputError(f"has the invalid settings num_warmup = {step_count}, thin = {thin}")
    return math.ceil(int(step_count) / int(thin))
