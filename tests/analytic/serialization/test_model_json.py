"""Saved models round-trip exactly, version 1 files open, and invalid files are rejected."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    CalendarFourier,
    Coin,
    DampedSlope,
    Features,
    Fourier,
    Groups,
    HalfCauchy,
    HalfNormal,
    InputError,
    Linear,
    LogNormal,
    Polynomial,
    RandomWalk,
    Regression,
    SeasonalDrift,
    SmoothCurve,
    UnknownSigma,
    load_model,
    model_to_json,
    save_model,
)

# Never edit this file: it stands for every model that users have stored.
VERSION_1 = Path(__file__).parent / "model_version_1.json"
STORED = Regression(
    Polynomial(2, [math.inf, 0.5], 1980.5, 20)
    + Fourier(3, "1y", 0.1, decay=2)
    + Linear(3, mean=-1),
    sigma=UnknownSigma(4, 0.25),
)


@pytest.mark.parametrize(
    "model",
    [
        STORED,
        Regression(Linear(), sigma=UnknownSigma.flat(), intercept=False),
        Regression(Linear([1e-70]), sigma=0.1 + 0.2, intercept_tau=1 / 3, intercept_mean=-math.pi),
        Regression(Fourier(1, math.e, cutoff=2.5, mean=[1, 2]), sigma=1),
        Regression(Polynomial(1, origin=np.datetime64("2024-02-29T01:02"), scale="1h"), sigma=1),
    ],
)
def test_save_model_version_1_model_round_trips_as_version_1(model, tmp_path):
    save_model(model, path := tmp_path / "new" / "model.json")
    assert load_model(path) == model and repr(load_model(path)) == repr(model)
    assert path.read_text() == model_to_json(model)
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["version"] == 1


TABLE = pd.DataFrame({"y": [1.0, 3, 2, 5], "inf": [1.0, 2, 4, 3], "g": ["inf", "a", "inf", "b"]})


@pytest.mark.parametrize(
    "model",
    [
        Regression(Linear(HalfCauchy(2)), sigma=1),
        Regression(Linear(), sigma=HalfNormal(2)),
        Regression(Linear(column=("inf", 1)), sigma=1),
        Regression(Linear(), sigma=1, response="inf"),
        Regression(Linear(), sigma=1, log_y=True),
        Regression(Linear(), sigma=1, tolerance=0.01),
        Regression(Groups(("inf", "g"), [1, LogNormal(0, 1)], "inf", correlated=False), sigma=1),
        Regression(Groups(0, 1, [Linear(column=1) + Fourier(1, 7, column=2)]), sigma=1),
        Regression.from_formula("y ~ scale(inf) * g + (1 + inf | g)", TABLE),
        Regression(
            RandomWalk(0, 9, 4, LogNormal(0, 1))
            + DampedSlope(0, 9, 4, damping=3)
            + SeasonalDrift(2, 3, 0, 9, 4)
            + SeasonalDrift(2, 365.25, 0, 900, 4, offset=14)
            + CalendarFourier(2, "1y", offset=-1)
            + SmoothCurve(5, 14, origin=4.5),
            sigma=UnknownSigma(),
        ),
    ],
)
def test_save_model_version_2_model_round_trips_as_version_2(model, tmp_path):
    save_model(model, path := tmp_path / "model.json")
    assert load_model(path) == model
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["version"] == 2


def test_load_model_version_1_file_matches_written_text():
    assert load_model(VERSION_1) == STORED
    assert json.loads(model_to_json(STORED)) == json.loads(VERSION_1.read_text())


def test_save_model_unsupported_model_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="got Features: its Python code"):
        save_model(Regression(Linear() + Features([np.sin]), sigma=1), tmp_path / "model.json")
    with pytest.raises(InputError, match="must be a Regression, got Coin"):
        save_model(Coin(), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_model_file_unusable_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json: No such file"):
        load_model(tmp_path / "absent.json")
    with pytest.raises(InputError, match=r"cannot write.*directory"):
        save_model(STORED, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("}\n}", "", "damaged"),
        ("bayestwin-model", "other", "not a saved model"),
        ('"version": 1', '"version": 3', "version 3, from a newer release"),
        ('"version": 1', '"version": "1"', "version must be a whole number"),
        ('"model": {', '"mode": {', "must be a Regression"),
        ('"Linear"', '"Spline"', "kind must be one of.*'Spline'"),
        ('"decay"', '"decline"', "Fourier has no setting 'decline'"),
        ('"order": 3,', "", "Fourier must have the setting 'order'"),
        ('"tau0": 3.0', '"tau0": -3', "tau0 must be positive, got -3"),
        ('"tau0": 3.0', '"tau0": NaN', "tau0 must be positive, got nan"),
        ('"tau0": 3.0', '"tau0": [1, [2]]', "damaged"),
        ('"basis": [', '"basis": [7,', "basis must be a basis or a list of bases"),
        ("true", '"no"', "intercept must be true or false"),
    ],
)
def test_load_model_invalid_file_names_cause(old, new, message, tmp_path):
    (path := tmp_path / "bad.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"bad\.json: .*{message}"):
        load_model(path)
