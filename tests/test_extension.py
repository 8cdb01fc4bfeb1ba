"""A two-parameter model and its twin, defined outside the package, work with every tool.

The definitions are those of docs/extending.md.
"""

import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pymc as pm
import pytest
from bayestwin.analytic import Coin, InputError
from bayestwin.models import Twin, build, build_compact, get_twin, register_twin, sample
from bayestwin.reports import report
from bayestwin.validation import calibrate, check, check_density, check_twin
from scipy import integrate

AMOUNTS = [0, 1.2, 0, 0, 7.5, 0.4, 3.1, 0]


@pytest.fixture(scope="module")
def extension():
    page = (Path(__file__).parent.parent / "docs/extending.md").read_text(encoding="utf-8")
    module = sys.modules["rainfall"] = ModuleType("rainfall")
    for code in re.findall(r"^```python\n(.*?)^```", page.split("### Using it")[0], re.M | re.S):
        exec(code, vars(module))
    yield module
    del sys.modules["rainfall"]


@pytest.fixture(scope="module")
def draws(extension):
    return sample(extension.Rainfall(), AMOUNTS, seed=0)


def test_sample_new_model_passes_check(extension, draws):
    assert draws.attrs["form"] == "textbook"
    assert check(draws, extension.Rainfall().fit(AMOUNTS)).status == "pass"
    assert check(draws, extension.Rainfall().fit(AMOUNTS[1:])).status == "fail"


def test_check_density_new_model_offset_matches_quadrature(extension):
    model = extension.Rainfall()
    of_p = integrate.quad(lambda p: 6 * p * (1 - p) * p**4 * (1 - p) ** 4, 0, 1)[0]
    of_rate = integrate.quad(
        lambda r: 108 * r**2 * np.exp(-6 * r) * r**4 * np.exp(-12.2 * r), 0, 9
    )[0]
    for verdict in (
        check_density(build(model, AMOUNTS), model.fit(AMOUNTS)),
        check_twin(model, AMOUNTS),
    ):
        assert verdict.status == "pass"
        assert [verdict.offset, verdict.log_evidence] == pytest.approx([np.log(of_p * of_rate)] * 2)
    assert check_density(build(model, AMOUNTS[1:]), model.fit(AMOUNTS)).status == "fail"


def test_calibrate_new_model_passes_and_rejects_wrong_sampler(extension):
    def sample_with_tripled_data(model, amounts, seed):
        return model.fit(np.tile(amounts, 3)).draw(63, seed)

    model = extension.Rainfall()
    assert calibrate(model, replicates=100, seed=0).status == "pass"
    assert calibrate(model, sample_with_tripled_data, replicates=100, seed=0).status == "fail"


def test_report_new_model_shows_priors_and_verdict(extension, draws):
    html = report(extension.Rainfall(), AMOUNTS, draws=draws).html
    assert "rate ~ Gamma(3, 6)" in html
    assert 'data-status="pass"' in html


def test_gradient_of_new_posterior_matches_finite_differences(extension):
    exact, u, steps = extension.Rainfall().fit(AMOUNTS), np.array([0.3, -0.5]), 1e-6 * np.eye(2)
    expected = (exact.log_density(u + steps) - exact.log_density(u - steps)) / 2e-6
    np.testing.assert_allclose(exact.gradient(u), expected, rtol=1e-6)


def test_build_new_twin_inside_open_model_leaves_it_unchanged(extension):
    with pm.Model() as model:
        twin = build_compact(extension.Rainfall(), AMOUNTS)
    assert (list(model.named_vars), twin.parent) == ([], None)


def test_get_twin_subclass_inherits_until_registered():
    class LoadedCoin(Coin):
        pass

    assert get_twin(LoadedCoin()) is get_twin(Coin())
    register_twin(LoadedCoin, twin := Twin(lambda model, data: pm.Model()))
    assert get_twin(LoadedCoin()) is twin is not get_twin(Coin())


def test_sample_model_without_twin_names_register_twin(extension):
    members = {k: v for k, v in vars(extension.Rainfall).items() if not k.startswith("__")}
    unregistered = type("Snowfall", extension.Rainfall.__bases__, members)
    with pytest.raises(InputError, match=r"call register_twin\(Snowfall"):
        sample(unregistered(), AMOUNTS)


@pytest.mark.parametrize(
    ("arguments", "message"), [((Coin(), Twin(print)), "model_class"), ((Coin, print), "twin")]
)
def test_register_twin_invalid_argument_raises(arguments, message):
    with pytest.raises(InputError, match=f"{message} must be"):
        register_twin(*arguments)


def test_import_of_registry_does_not_import_pymc():
    code = "import sys, bayestwin.models, bayestwin.validation; sys.exit('pytensor' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
