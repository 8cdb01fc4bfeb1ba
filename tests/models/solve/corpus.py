"""Every program of the corpus by name."""

import warnings
from pathlib import Path

import numpy as np
import pymc as pm
from models.solve import corpus_gaussian, corpus_general

PROGRAMS = {
    name.removeprefix("build_"): function
    for module in (corpus_gaussian, corpus_general)
    for name, function in vars(module).items()
    if name.startswith("build_")
}
REFERENCE_PATH = Path(__file__).with_name("corpus_references.json")


def build_program(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of imputation, and of pymc.dims being experimental
        rng = np.random.default_rng(0)
        if name.startswith("bambi"):
            return PROGRAMS[name](rng)
        with pm.Model() as model:
            PROGRAMS[name](rng)
        return model
