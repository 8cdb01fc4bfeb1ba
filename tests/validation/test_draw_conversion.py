"""However draws are named and laid out, the same numbers reach the tests."""

from types import SimpleNamespace

import arviz as az
import numpy as np
import pytest
import xarray as xr
from bayestwin.analytic import InputError
from bayestwin.analytic.layout import Variable, VariableLayout
from bayestwin.validation import check, targets
from bayestwin.validation.draws.conversion import unpack_draws
from validation.samplers import draw_independent

EXACT = targets["unknown_sigma"].exact  # intercept, x, x^2, x^3 and sigma
POINTS = draw_independent(EXACT, seed=0, draws=200)
BETA, SIGMA = POINTS[..., :4], POINTS[..., 4]
LABELS = list(EXACT.names)


def build_dataset(labels=LABELS, beta=BETA):
    variables = {"beta": (("chain", "draw", "k"), beta), "sigma": (("chain", "draw"), SIGMA)}
    return xr.Dataset(variables, {"k": labels})


def build_columns(names):
    return dict(zip(names, np.moveaxis(POINTS, 2, 0), strict=True))


LAYOUTS = {
    "mapping": ({"sigma": SIGMA, "beta": BETA, "unrelated": ["a", ["b"]]}, None),
    "lists": ({"beta": BETA.tolist(), "sigma": SIGMA.tolist()}, None),
    "tree": (xr.DataTree.from_dict({"posterior": build_dataset()}), None),
    "group of a tree": (xr.DataTree.from_dict({"posterior": build_dataset()})["posterior"], None),
    "axes in any order": (build_dataset().transpose("k", "draw", "chain"), None),
    "labels in any order": (build_dataset(LABELS[::-1], BETA[..., ::-1]), None),
    "foreign labels": (build_dataset(list("abcd")), None),
    "one label mapped": (
        build_dataset([*LABELS[1:], "const"], np.roll(BETA, -1, axis=2)),
        {"beta[const]": "intercept"},
    ),
    "renamed": ({"w": BETA, "s": SIGMA, "sigma": SIGMA**2}, {"w": "beta", "s": "sigma"}),
    "split": (
        {"b": BETA[..., 1:], "a": BETA[..., 0], "sigma": SIGMA},
        {"a": "intercept", "b": "beta"},
    ),
    "parameter names": (build_columns(EXACT.parameters), None),
    "brackets": (build_columns(["beta[1]", "beta[2]", "beta[3]", "beta[4]", "sigma"]), None),
    "dots, sorted as text": (
        dict(sorted(build_columns(["b.8", "b.9", "b.10", "b.11", "sigma"]).items())),
        {"b": "beta"},
    ),
    "one column mapped": (
        build_columns(["beta[4]", "beta[1]", "beta[2]", "beta[3]", "sigma"]),
        {"beta[4]": "intercept"},
    ),
}


@pytest.mark.parametrize(("draws", "names"), LAYOUTS.values(), ids=LAYOUTS)
def test_check_each_layout_gives_same_points(draws, names):
    verdict = check(draws, EXACT, names=names)
    np.testing.assert_array_equal(verdict.points, POINTS)
    assert verdict.status == "pass"


def test_check_wrong_names_fails():
    names = {"beta[1]": "x^2", "beta[2]": "x"}
    assert check({"beta": BETA, "sigma": SIGMA}, EXACT, names=names).status == "fail"


INVALID_INPUTS = {
    "missing": ({"beta": BETA}, None, "must hold sigma, got the variables beta"),
    "empty": ({}, None, "must hold beta"),
    "too few entries": ({"beta": BETA[..., :3], "sigma": SIGMA}, None, "4 number.*got 3"),
    "no chain axis": ({"beta": BETA[0], "sigma": SIGMA[0]}, None, r"beta \(200, 4\).*axis order"),
    "swapped": ({"beta": BETA.swapaxes(0, 1), "sigma": SIGMA.T}, None, "axis order"),
    "unequal": ({"beta": BETA, "sigma": SIGMA[:, :50]}, None, r"sigma \(4, 50\)"),
    "no draws": ({"beta": BETA[:, :0], "sigma": SIGMA[:, :0]}, None, "must hold some draws"),
    "ragged": ({"beta": BETA, "sigma": [[1, 2], [1]]}, None, "chains of one length"),
    "text": ({"beta": BETA, "sigma": SIGMA.astype(str)}, None, "real numbers"),
    "bare array": (POINTS, None, "mapping.*got ndarray"),
    "prior only": (
        xr.DataTree.from_dict({"prior": build_dataset()}),
        None,
        "posterior group, got prior",
    ),
    "labels partly equal": (build_dataset([*LABELS[1:], "const"]), None, "must have the labels"),
    "unknown source": (build_dataset(), {"gamma": "beta"}, "got 'gamma'"),
    "unknown target": (build_dataset(), {"beta": "gamma"}, "got 'gamma'"),
    "target twice": (build_dataset(), {"beta[x]": "x^2", "beta[x^3]": "x^2"}, r"x\^2 once"),
}


@pytest.mark.parametrize(("draws", "names", "message"), INVALID_INPUTS.values(), ids=INVALID_INPUTS)
def test_check_invalid_input_raises(draws, names, message):
    with pytest.raises(InputError, match=message):
        check(draws, EXACT, names=names)


def test_check_swapped_axes_reports_axis_order():
    exact = targets["normal"].exact
    mu = draw_independent(exact, seed=0)[..., 0].T
    with pytest.raises(InputError, match=r"\(1000, 4\).*axis order must be \(chain, draw"):
        check({"mu": mu}, exact)
    mislabelled = check(xr.Dataset({"mu": (("chain", "draw"), mu)}), exact)
    assert mislabelled.status == "inconclusive"
    assert "axis order" in mislabelled.reasons[0]
    assert check({"mu": mu.ravel()}, exact).status == "pass"


def test_check_masked_draw_fails():
    sigma = np.ma.masked_greater(SIGMA, np.quantile(SIGMA, 0.999))
    assert check({"beta": BETA, "sigma": sigma}, EXACT).status == "fail"


def test_check_flagged_warm_up_is_excluded():
    tuning = np.tile(np.arange(200) < 30, (4, 1))
    diverging = tuning | (np.arange(200) == 100)
    flags = {"tune": tuning, "diverging": diverging}
    groups = {"posterior": build_dataset(beta=BETA + 50 * tuning[..., None])}
    assert check(xr.DataTree.from_dict(groups), EXACT).status != "pass"
    groups["sample_stats"] = xr.Dataset({k: (("chain", "draw"), v) for k, v in flags.items()})
    verdict = check(xr.DataTree.from_dict(groups), EXACT)
    assert (verdict.status, verdict.draws, verdict.divergences) == ("pass", 170, 4)
    assert "30 saved warm-up draws" in verdict.notes[0]


@pytest.mark.parametrize("options", [{}, {"num_samples": 800, "random_seed": 0}])
def test_check_extracted_draws_recover_chains(options):
    stacked = az.extract(xr.DataTree.from_dict({"posterior": build_dataset()}), **options)
    np.testing.assert_array_equal(check(stacked, EXACT).points, POINTS)


def test_check_extracted_subset_of_one_variable_is_one_chain():
    exact = targets["correlated"].exact
    verdict = check(az.extract(exact.to_datatree(seed=0), num_samples=999, random_seed=0), exact)
    assert (verdict.status, verdict.chains, verdict.draws) == ("pass", 1, 999)


class TestArrayVariables:
    COORDS = {"county": ["Aitkin", "Anoka"], "term": [2, 0, 1]}  # noqa: RUF012
    LAYOUT = VariableLayout(
        [
            Variable("b", tuple(COORDS), tuple(map(tuple, COORDS.values()))),
            Variable("theta", ("theta_dim_0",), (tuple(range(3)),)),
        ]
    )
    POINTS = np.random.default_rng(0).standard_normal((2, 30, 9))
    VALUES = LAYOUT.split(POINTS)
    DATASET = LAYOUT.to_dataset(VALUES)

    def unpack_points(self, draws):
        reference = SimpleNamespace(variables=self.LAYOUT, parameters=self.LAYOUT.parameters)
        return unpack_draws(draws, reference, None).points

    def build_stan_columns(self, template):
        columns = {
            template.format(i + 1, j + 1): self.VALUES["b"][..., i, j]
            for j in range(3)
            for i in range(2)
        }
        return columns | {f"theta[{j + 1}]": self.VALUES["theta"][..., j] for j in range(3)}

    def test_unpack_draws_each_layout_gives_same_points(self):
        flat = dict(zip(self.LAYOUT.parameters, np.moveaxis(self.POINTS, 2, 0), strict=True))
        for draws in [
            self.VALUES | {"deterministic": np.zeros((2, 30, 50, 4))},
            az.from_dict({"posterior": self.VALUES}),
            self.DATASET.transpose("term", "draw", "county", ...),
            self.DATASET.isel(county=[1, 0], term=[1, 2, 0], theta_dim_0=[2, 1, 0]),
            self.DATASET.isel(county=[1, 0]).assign_coords(term=list("abc")),
            dict(reversed(flat.items())),
            self.build_stan_columns("b.{}.{}"),
            self.build_stan_columns("b[{},{}]"),
        ]:
            np.testing.assert_array_equal(self.unpack_points(draws), self.POINTS)

    def test_unpack_draws_transposed_array_raises(self):
        with pytest.raises(InputError, match=r"shape \(2, 3\), got \(3, 2\)"):
            self.unpack_points(self.VALUES | {"b": self.VALUES["b"].swapaxes(2, 3)})


def test_check_deterministic_named_as_coefficient_is_ignored():
    draws = {"beta": BETA, "sigma": SIGMA, "intercept": SIGMA, "x": BETA}
    np.testing.assert_array_equal(check(draws, EXACT).points, POINTS)
