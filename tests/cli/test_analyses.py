"""Formulas, groups and unknown scales, from a CSV file with one command."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bayestwin.analytic import Coin
from bayestwin.models import build
from bayestwin.validation import check_density
from cli.helpers import COMMAND, FIT_ONLY, get_parameter_values, list_names
from scipy import stats

pytestmark = pytest.mark.usefixtures("table")


@pytest.fixture
def shops():
    rng = np.random.default_rng(1)
    shop, kind = rng.integers(1, 9, 120), rng.choice(["new", "old"], 120)
    price = rng.uniform(1, 5, 120)
    y = 10 + 2 * np.log(price) + 3 * (kind == "old") + rng.normal(size=9)[shop]
    frame = pd.DataFrame({"Shop": shop, "kind": kind, "price": price})
    frame["y"] = y + rng.normal(0, 0.5, 120)
    frame.to_csv("shops.csv", index=False)
    return frame


def test_coin_by_group_matches_hand_calculation(run_json):
    Path("ab.csv").write_text("arm,won\nB,1\nA,0\n,1\n")  # Beta(1, 2) against Beta(2, 1)
    record = run_json("coin ab.csv --y won --by arm --out o", *FIT_ONLY)
    assert [(row["name"], row["n"]) for row in record["groups"]] == [("A", 1), ("B", 1)]
    assert [row["probability_best"] for row in record["groups"]] == pytest.approx([1 / 6, 5 / 6])
    (difference,) = record["differences"]
    assert (difference["mean"], difference["sd"]) == pytest.approx((1 / 3, 1 / 3))
    assert (record["n"], record["skipped"]) == (2, 1)
    assert list_names("o") == {"coefficients.csv", "groups.csv", "differences.csv"}
    swapped = run_json("coin ab.csv --y won --by arm --reference B", *FIT_ONLY)
    assert swapped["differences"][0]["probability_positive"] == pytest.approx(1 / 6)


def test_counts_with_exposure_gives_rate_per_unit(run_json):
    Path("c.csv").write_text("g,n,t\n10,3,2\n10,4,6\n9,5,0.5\n")
    line = "counts c.csv --y n --exposure t --prior 1 2"
    assert get_parameter_values(run_json(line, *FIT_ONLY), "mean") == pytest.approx([13 / 10.5])
    groups = run_json(line, "--by", "g", *FIT_ONLY)["groups"]
    assert [(row["name"], row["mean"]) for row in groups] == [
        ("9", pytest.approx(6 / 2.5)),
        ("10", pytest.approx(8 / 10)),
    ]


def test_mean_by_group_matches_t_intervals(run_json, table):
    for row in run_json("mean data.csv --y y --by flip", *FIT_ONLY)["groups"]:
        expected = stats.ttest_1samp(table.y[table.flip == row["name"]], 0).confidence_interval()
        assert (row["lower"], row["upper"]) == pytest.approx(expected)


def test_mean_by_group_with_prior_matches_normal_approximation(run_json, shops):
    shops.assign(price=shops.price + 0.2 * (shops.kind == "old")).to_csv("shops.csv")
    record = run_json("mean shops.csv --y price --by kind --prior 3 1", *FIT_ONLY)
    first, second = record["groups"]
    z = (second["mean"] - first["mean"]) / np.hypot(first["sd"], second["sd"])
    assert abs(z) > 0.2
    assert second["probability_best"] == pytest.approx(stats.norm.cdf(z), abs=0.005)


@pytest.mark.slow
def test_coin_by_group_samples_in_worker_process():
    Path("ab.csv").write_text("arm,won\n" + "A,0\nA,1\nA,0\nB,1\n" * 5)
    line = "coin ab.csv --y won --by arm --json --no-report --out o"
    process = subprocess.run([COMMAND, *line.split()], capture_output=True, check=True)
    assert (json.loads(process.stdout)["verdict"]["status"], process.stderr) == ("pass", b"")
    with xr.open_datatree("o/draws.nc") as draws:
        means = draws["posterior/q"].mean(["chain", "draw"]).to_series().to_dict()
    assert means == pytest.approx({"A": 6 / 17, "B": 6 / 7}, abs=0.02)


def test_mean_prior_without_sigma_matches_quadrature(run_json):
    y = np.array([4.0, 6, 9, 5, 7, 5])
    pd.DataFrame({"y": y}).to_csv("six.csv", index=False)
    record = run_json("mean six.csv --y y --prior 3 1.5", *FIT_ONLY)
    assert "HalfCauchy(scale=1.6)" in record["model"]
    mu, sigma = np.meshgrid(np.linspace(-5, 12, 300), np.geomspace(0.2, 100, 300))
    density = stats.norm.pdf(y[:, None, None], mu, sigma).prod(axis=0) * stats.norm.pdf(mu, 3, 1.5)
    density *= stats.halfcauchy.pdf(sigma, scale=1.6) * sigma
    expected = [np.average(values, weights=density) for values in (mu, sigma)]
    assert get_parameter_values(record, "mean") == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("options", ["", "--sigma 1", "--tau0 3"])
def test_fourier_with_unknown_scales_recovers_cycle(run_json, options):
    line = f"regress data.csv --x t --y y --poly 1 --fourier 3 --period 7 {options}"
    means = {row["name"]: row["mean"] for row in run_json(line, *FIT_ONLY)["parameters"]}
    assert ("tau0" in means, "sigma" in means) == ("tau0" not in options, "sigma" not in options)
    assert list(means.values())[2] == pytest.approx(3, abs=0.5)


def test_formula_with_flat_priors_matches_lstsq(run_json, shops):
    Path("new.csv").write_text("price;note;KIND\n2,5;a;old\n;b;old\n4;c;new\n")
    options = "--tau0 inf --sigma-prior jeffreys --predict 1,new --predict-file new.csv --out o"
    record = run_json(f"regress shops.csv {options} --formula", "y ~ log(price) + kind", *FIT_ONLY)
    design = np.c_[np.ones(120), np.log(shops.price), shops.kind == "old"]
    beta = np.linalg.lstsq(design, shops.y)[0]
    assert get_parameter_values(record, "mean")[:3] == pytest.approx(beta)
    predictions = pd.read_csv("o/predictions.csv")
    assert predictions.kind.tolist() == ["new", "old", "new"]
    expected = np.c_[np.ones(3), np.log([1, 2.5, 4]), [0, 1, 0]] @ beta
    assert predictions["mean"].tolist() == pytest.approx(expected)
    assert any("1 row of --predict-file" in note for note in record["notes"])


def test_formula_with_groups_predicts_new_level_and_reloads(run_json, shops):
    line = "regress shops.csv --predict 2,old,3 2,old,99 --out o"
    record = run_json(line, "--formula", "y ~ log(price) + kind + (1 | shop)", *FIT_ONLY)
    means = {row["name"]: row["mean"] for row in record["parameters"]}
    assert (means["kind[old]"], means["sigma"]) == pytest.approx((3, 0.5), abs=0.2)
    known, new = record["predictions"]
    assert new["sd_y"] > 1.3 * known["sd_y"]
    reloaded = run_json(line, "--model", "o/model.json", *FIT_ONLY)
    assert reloaded["predictions"] == record["predictions"]


def test_log_y_predicts_median_in_units_of_y(run_json, shops):
    record = run_json("regress shops.csv --x price --y y --linear --log-y --predict 3", *FIT_ONLY)
    line = np.polyfit(shops.price, np.log(shops.y), 1)
    assert record["predictions"][0]["median"] == pytest.approx(np.exp(np.polyval(line, 3)))


def test_bare_regress_samples_fixed_scales_and_rechecks_saved_draws(run_json):
    Path("short.csv").write_text("x,y\n" + "".join(f"{x},{3 + x + x % 3}\n" for x in range(10)))
    line = "regress short.csv --x x --y y --no-report"
    record = run_json(line, "--log-y", "--out", "o", "--chain-length", 500)
    assert "log_y=True" in record["model"]
    assert (record["verdict"]["status"], record["verdict"]["density"]) == ("pass", "pass")
    assert any("scales fixed" in note for note in record["notes"])
    assert any(row["name"].startswith("tau0") for row in record["parameters"])
    saved = run_json(line, "--model", "o/model.json", "--draws", "o/draws.nc")
    assert saved["verdict"]["status"] == "pass"


def test_failed_density_check_exits_1_without_sampling(run_json, monkeypatch):
    def check_wrong_twin(*_):
        return check_density(build(Coin(), heads=1, trials=3), Coin().fit(heads=2, trials=3))

    monkeypatch.setattr("bayestwin.cli.sampling._check_density", check_wrong_twin)
    verdict = run_json("coin --heads 2 --trials 3 --out o", status=1)["verdict"]
    assert (verdict["density"], verdict["draws"]) == ("fail", None)
    assert verdict["reasons"]
    assert re.search(r">\s*fail\s*<", Path("o/report.html").read_text(), re.IGNORECASE)


def test_predict_file_by_column_number_finds_header_name(run_json, table):
    table[["error", "t"]].head(2).to_parquet("new.parquet")
    record = run_json("regress data.csv --x 2 --y 4 --linear --predict-file new.parquet", *FIT_ONLY)
    assert [row["x"] for row in record["predictions"]] == [0, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("regress shops.csv", "--x and --y, or --formula"),
        ("regress shops.csv --formula y~cost", "no column 'cost'"),
        ("regress shops.csv --formula y~(price", "formula"),
        ("regress shops.csv --formula y~price --x price", "cannot be given together"),
        ("regress shops.csv --formula y~kind --predict used", "'used'"),
        ("regress shops.csv --formula y~kind --ahead 3", "--predict-file"),
        ("regress shops.csv --formula y~price --predict-file data.csv", "data.csv: no column"),
        ("regress data.csv --formula log(y)~t", "is not a positive number"),
        ("regress data.csv --x t --y y --log-y", "is not a positive number"),
        ("mean shops.csv --y y --by kind --reference used", "'used'"),
        ("mean shops.csv --y y --by kind --draws shops.csv", "cannot be given together"),
        ("mean shops.csv --y y --prior 0 1 --sigma-prior flat", "units of y"),
        ("counts data.csv --y t --exposure t", "line 2"),
        ("coin --heads 1 --trials 2 --by g", "--by"),
    ],
)
def test_invalid_analysis_names_cause(run_failing, shops, line, message):
    assert message in run_failing(line, "--no-report")
