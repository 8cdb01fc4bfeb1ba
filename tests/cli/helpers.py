"""Shared by the command-line tests."""

import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("bayestwin"))
FIT_ONLY = "--no-sample", "--no-report"


def to_lists(table):
    return [column.values.tolist() for column in table.columns]


def get_parameter_values(record, key):
    return [row[key] for row in record["parameters"]]


def list_names(directory="."):
    return {path.name for path in Path(directory).iterdir()}
