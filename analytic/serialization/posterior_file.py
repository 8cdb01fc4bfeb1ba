"""Posteriors as NumPy .npz archives: a JSON header, and the sufficient statistics as arrays."""

import io
import json
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..posterior import Posterior
from .envelope import PathLike, translate_load_errors, validate_envelope, write_file
from .legacy_migration import migrate_instance
from .model_codec import decode_model, encode_model
from .pickle_parser import is_pickle
from .posterior_codec import decode_posterior, encode_statistics
from .schema_codec import decode_schema, encode_schema

MAX_VERSION = 1


def save_posterior(exact: Posterior, path: PathLike) -> None:
    """Store a posterior, as its model and its sufficient statistics. The file holds no code.

    Parameters
    ----------
    exact : Posterior
        Of a `Coin`, `GammaPoisson`, `NormalMean` or `Regression`.
    path : str or path-like
        No suffix is added. An existing file is replaced atomically.

    Raises
    ------
    InputError
        If `exact` is of another model, its model holds Python code (`Features`, or a user-defined
        basis or prior), or `path` cannot be written.
    """
    predictors, arrays = encode_statistics(exact)
    header = {
        "format": "bayestwin-posterior",
        "version": MAX_VERSION,
        "model": encode_model(exact.model),
        "predictors": encode_schema(predictors),
    }
    arrays["header"] = np.bytes_(json.dumps(header, allow_nan=False))
    with write_file("posterior", path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_posterior(path: PathLike) -> Posterior:
    """Read what `save_posterior` stored, or a posterior that release 0.1.0 pickled.

    Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Posterior
        Of the class that was stored. It can be updated.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, is from a newer release, or is a pickle that
        `load_legacy_pickle` rejects.
    """
    with translate_load_errors("posterior", path):
        content = Path(path).read_bytes()
        if is_pickle(content):
            return migrate_instance(content, Posterior)
        if not content.startswith(b"PK"):
            raise InputError("it is not a file that save_posterior wrote")
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
        header = json.loads(arrays["header"].item()) if "header" in arrays else {}
        validate_envelope(header, "posterior", MAX_VERSION)
        model, predictors = decode_model(header["model"]), decode_schema(header["predictors"])
        return decode_posterior(model, predictors, arrays)
