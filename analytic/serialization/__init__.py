"""Versioned files of models and posteriors. A stored file must open in every later release."""

from .legacy_migration import load_legacy_pickle
from .model_json import load_model, model_to_json, save_model
from .posterior_file import load_posterior, save_posterior

__all__ = [
    "load_legacy_pickle",
    "load_model",
    "load_posterior",
    "model_to_json",
    "save_model",
    "save_posterior",
]
