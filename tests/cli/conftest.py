import json

import numpy as np
import pandas as pd
import pytest
from bayestwin.cli.main import main
from bayestwin.cli.readers.options import Column, ReadOptions
from bayestwin.cli.readers.table import read_table


@pytest.fixture
def read(tmp_path):
    """Read the columns `keys` from a file with the given content."""

    def read_content(content, keys="x y", kind="number", **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        keys = keys.split() if isinstance(keys, str) else keys
        return read_table(str(path), [Column(key, kind) for key in keys], ReadOptions(**options))

    return read_content


@pytest.fixture
def table(tmp_path, monkeypatch):
    """The content of data.csv, in a new working directory."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    t = np.arange(60)
    table = pd.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + t,
            "t": t,
            "=u": rng.normal(size=60),
            "y": 0.1 * t + 3 * np.sin(2 * np.pi * t / 7) + rng.normal(size=60),
            "error": rng.uniform(0.5, 2, 60),
            "flip": np.where(t % 3, "H", "T"),
        }
    )
    table.to_csv("data.csv", index=False)
    return table


@pytest.fixture
def run_json(capsys):
    """Run a command with --json, assert its exit status, and return the parsed output."""

    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run_command(line, *arguments, status=0):
        actual_status = main([*line.split(), *map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert (actual_status, printed.err) == (status, "")
        return json.loads(printed.out, parse_constant=reject_constant)

    return run_command


@pytest.fixture
def run_failing(capsys):
    """Run a command, assert that it exits with status 2, and return its one-line message."""

    def run_command(line, *arguments):
        status = main([*line.split(), *map(str, arguments)])
        printed = capsys.readouterr()
        assert (status, printed.out, printed.err.count("\n")) == (2, "", 1)
        return printed.err

    return run_command
