"""A saved posterior is reproduced exactly, and can be updated."""

import json

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Coin,
    Features,
    Fourier,
    GammaPoisson,
    Groups,
    HalfNormal,
    InputError,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
    load_model,
    load_posterior,
    save_model,
    save_posterior,
)
from legacy_cases import CASES, DATES, INDEX, WEIGHTS, Y, select_rows

TABLE = pd.DataFrame({"y": Y, "x": INDEX, "g": [*"abcd" * 5, "inf", "inf", "a", "e"]})
ROUND_TRIP_CASES = {name: CASES[name] for name in list(CASES)[:8]} | {
    "exposure": (GammaPoisson(), (INDEX, INDEX / 7 + 1)),
    "mean with a scale prior": (NormalMean(sigma=HalfNormal(1)), (Y,)),
    "log y": (Regression(Fourier(2, "60d", HalfNormal(1)), sigma=0.2, log_y=True), (DATES, Y)),
    "groups": (
        Regression(Groups("g", HalfNormal(1)), sigma=UnknownSigma(), response="y"),
        (TABLE,),
    ),
    "formula": (Regression.from_formula("y ~ scale(x) + g", TABLE), (TABLE,)),
    "more columns than rows": (Regression(Fourier(140, 30, 2), sigma=1), (INDEX, Y, WEIGHTS)),
}


def save_and_load(exact, directory):
    save_posterior(exact, directory / "posterior")
    return load_posterior(directory / "posterior")


@pytest.mark.parametrize("name", ROUND_TRIP_CASES)
def test_load_posterior_reproduces_and_updates(name, tmp_path):
    model, data = ROUND_TRIP_CASES[name]
    exact = model.fit(*select_rows(data, 0, 20))
    loaded = save_and_load(exact, tmp_path)
    assert type(loaded) is type(exact) and loaded == exact
    assert (loaded.estimates(), loaded.log_evidence) == (exact.estimates(), exact.log_evidence)
    updated, batch = loaded.update(*select_rows(data, 20, 24)), model.fit(*data)
    assert updated.parameters == batch.parameters
    tolerance = 1e-8 + 2 * batch.integration_error
    np.testing.assert_allclose((updated.mean - batch.mean) / batch.sd, 0, atol=tolerance)
    assert updated.log_evidence == pytest.approx(batch.log_evidence, abs=tolerance)


def test_load_posterior_large_count_is_exact(tmp_path):
    assert save_and_load(Coin().fit(heads=2**60 + 1, trials=2**61), tmp_path).heads == 2**60 + 1


def test_load_posterior_prior_accepts_any_predictors(tmp_path):
    model = Regression(Linear(1), sigma=1, intercept_tau=1)
    assert save_and_load(model.fit([], []), tmp_path).update(DATES, Y) == model.fit(DATES, Y)


def test_save_posterior_python_code_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="got Features: its Python code"):
        save_posterior(Regression(Features([np.sin]), sigma=1).fit(INDEX, Y), tmp_path / "file")
    with pytest.raises(InputError, match="must be the posterior of"):
        save_posterior(Coin(), tmp_path / "file")
    assert not list(tmp_path.iterdir())


def test_load_other_kind_of_file_names_cause(tmp_path):
    model = Regression(Linear(), sigma=1)
    save_model(model, tmp_path / "model")
    save_posterior(model.fit(INDEX, Y), tmp_path / "posterior")
    with pytest.raises(InputError, match="not a file that save_posterior wrote"):
        load_posterior(tmp_path / "model")
    with pytest.raises(InputError, match="use load_posterior"):
        load_model(tmp_path / "posterior")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"header": np.bytes_(json.dumps({"format": "bayestwin-posterior", "version": 2}))},
            "newer release",
        ),
        ({"header": np.bytes_("[]")}, "not a saved posterior"),
        ({"sums": np.eye(2)}, r"sums must be finite and of shape \(3, 3\)"),
        ({"offset": np.nan}, "offset must be finite"),
        ({"n": -1}, "n must be at least 0"),
        ({"sums": np.array([Coin()])}, "allow_pickle=False"),
    ],
)
def test_load_posterior_invalid_member_names_cause(changes, message, tmp_path):
    save_posterior(Regression(Polynomial(1), sigma=1).fit(INDEX, Y), path := tmp_path / "a.npz")
    with np.load(path) as archive:
        members = dict(archive) | changes
    np.savez(path, **members)
    with pytest.raises(InputError, match=rf"a\.npz: .*{message}"):
        load_posterior(path)


def test_load_posterior_corrupted_byte_is_detected_or_harmless(tmp_path):
    exact = NormalMean(sigma=1).fit(Y)
    save_posterior(exact, path := tmp_path / "a.npz")
    content, rejected_count = path.read_bytes(), 0
    for index in range(0, len(content), 23):
        path.write_bytes(content[:index] + bytes([content[index] ^ 0x15]) + content[index + 1 :])
        try:
            assert load_posterior(path) == exact
        except InputError:
            rejected_count += 1
    assert rejected_count > len(content) / 23 / 2
