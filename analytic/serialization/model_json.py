"""Regression models as JSON files."""

import json
from pathlib import Path
from typing import cast

from ..errors import InputError
from ..model import Model
from ..regression import Regression, require_regression
from .envelope import PathLike, translate_load_errors, validate_envelope, write_file
from .legacy_migration import migrate_instance
from .model_codec import decode_model, encode_model, find_minimum_version
from .pickle_parser import is_pickle

MAX_VERSION = 2


def model_to_json(model: Regression) -> str:
    """Format a model as the text that `save_model` writes.

    Parameters
    ----------
    model : Regression

    Returns
    -------
    str
        Strict JSON, in the oldest version of the format that can express `model`.

    Raises
    ------
    InputError
        If `model` holds Python code: `Features`, or a user-defined basis or prior.
    """
    encoded = encode_model(require_regression(model))
    version = find_minimum_version(encoded)
    document = {"format": "bayestwin-model", "version": version, "model": encoded}
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def save_model(model: Regression, path: PathLike) -> None:
    """Store a model, without any data, so that `load_model` returns an equal one.

    Parameters
    ----------
    model : Regression
    path : str or path-like
        An existing file is replaced atomically.

    Raises
    ------
    InputError
        As for `model_to_json`, or if `path` cannot be written.
    """
    text = model_to_json(model)
    with write_file("model", path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def load_model(path: PathLike) -> Regression:
    """Read what `save_model` stored, or a model that release 0.1.0 pickled.

    Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Regression
        Or, from a pickle, the `Coin`, `GammaPoisson` or `NormalMean` that it holds.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, is from a newer release, or is a pickle that
        `load_legacy_pickle` rejects.
    """
    with translate_load_errors("model", path):
        content = Path(path).read_bytes()
        if is_pickle(content):
            return cast(Regression, migrate_instance(content, Model))
        if content.startswith(b"PK"):
            raise InputError("it is an archive: for a saved posterior, use load_posterior")
        document = validate_envelope(json.loads(content), "model", MAX_VERSION)
        return require_regression(decode_model(document.get("model")))
