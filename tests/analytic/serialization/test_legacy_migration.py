"""Every file that release 0.1.0 stored opens, with the numbers that it computed."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from bayestwin.analytic import (
    Coin,
    InputError,
    Linear,
    NormalMean,
    Regression,
    load_legacy_pickle,
    load_model,
    load_posterior,
    save_posterior,
)
from legacy_cases import CASES, Step, compute_square, select_rows, summarize_posterior

# Never edit these files: they stand for all that users have stored.
STORED = Path(__file__).parents[3] / "data" / "stored-0.1.0"
STORED_CASES = pickle.loads(Path(__file__).with_name("legacy_cases.pickle").read_bytes())
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def write_bytes(tmp_path):
    def write(content):
        (path := tmp_path / "stored.pickle").write_bytes(content)
        return path

    return write


def assert_summary_matches(exact, expected):
    for name, value in expected.items():
        np.testing.assert_allclose(getattr(exact, name), value, rtol=1e-11, err_msg=name)


@pytest.mark.parametrize("name", EXPECTED)
def test_load_posterior_stored_pickle_matches_and_converts(name, tmp_path):
    exact = load_posterior(STORED / f"{name}_posterior.pickle")
    assert_summary_matches(exact, EXPECTED[name])
    save_posterior(exact, tmp_path / "converted.npz")
    assert_summary_matches(load_posterior(tmp_path / "converted.npz"), EXPECTED[name])


@pytest.mark.parametrize("name", ["model.json", "regression_model.pickle"])
def test_load_model_stored_file_reproduces_fit(name):
    x, y = np.loadtxt(STORED / "data.csv", delimiter=",", skiprows=1, unpack=True)
    assert_summary_matches(load_model(STORED / name).fit(x, y), EXPECTED["regression"])


def test_check_stored_draws_pass_against_stored_posterior():
    import xarray as xr
    from bayestwin.validation import check

    draws = xr.load_datatree(STORED / "draws.nc")
    assert check(draws, load_posterior(STORED / "regression_posterior.pickle")).status == "pass"


@pytest.mark.parametrize("name", CASES)
def test_load_legacy_pickle_each_case_matches_and_updates(name, write_bytes):
    (model, data), stored, allowed = CASES[name], STORED_CASES[name], [Step, compute_square]
    assert load_legacy_pickle(write_bytes(stored["model"]), allowed) == model
    for content in stored["posteriors"]:
        path = write_bytes(content)
        exact = load_legacy_pickle(path, allowed) if name == "user code" else load_posterior(path)
        assert (exact.model, exact.parameters) == (model, stored["parameters"])
        np.testing.assert_allclose(summarize_posterior(exact, data), stored["expected"], 1e-9)
        updated = exact.update(*select_rows(data, 20, 24))
        np.testing.assert_allclose(summarize_posterior(updated, data), stored["updated"], 1e-9)


def test_load_legacy_pickle_container_keeps_structure(write_bytes):
    path = write_bytes(STORED_CASES["container"])
    stored = load_legacy_pickle(path)
    assert stored["models"] == [Coin(), NormalMean(sigma=2)]
    fitted = Regression(Linear(2), sigma=1, intercept_tau=1).fit([1, 2], [3, 5])
    assert stored["prior"].update([1, 2], [3, 5]) == fitted
    with pytest.raises(InputError, match="holds a dict: open it with load_legacy_pickle"):
        load_posterior(path)


def test_migration_of_dates_still_rejects_plain_numbers(write_bytes):
    with pytest.raises(InputError, match="needs dates as x"):
        load_model(write_bytes(STORED_CASES["dates"]["model"])).fit([1, 2, 3, 4], [1, 2, 3, 5])
    with pytest.raises(InputError, match="must hold dates"):
        load_posterior(write_bytes(STORED_CASES["dates"]["posteriors"][0])).predict([1.0])


CALLS = []


def record_call():
    CALLS.append(True)


class CallsOnLoad:
    def __reduce__(self):
        return record_call, ()


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_pickle_outside_allowlist_is_rejected_without_call(protocol, write_bytes):
    path = write_bytes(pickle.dumps(CallsOnLoad(), protocol))
    for load in load_model, load_posterior, load_legacy_pickle:
        with pytest.raises(InputError, match=r"refers to.*record_call.*allowed="):
            load(path)
    with pytest.raises(InputError, match=r"calls .*record_call"):
        load_legacy_pickle(path, [record_call])
    assert not CALLS


def test_load_posterior_truncated_pickle_raises_input_error(write_bytes):
    content = (STORED / "regression_posterior.pickle").read_bytes()
    for length in range(0, len(content), 97):
        with pytest.raises(InputError, match="cannot load a posterior"):
            load_posterior(write_bytes(content[:length]))
