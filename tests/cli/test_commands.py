"""The commands, as a user runs them."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bayestwin import analytic
from bayestwin.cli.main import main
from cli.helpers import COMMAND, FIT_ONLY, get_parameter_values, list_names

pytestmark = pytest.mark.usefixtures("table")


def test_coin_and_counts_match_closed_forms(run_json):
    assert get_parameter_values(
        run_json("coin data.csv --y flip --prior 2 3", *FIT_ONLY), "mean"
    ) == [42 / 65]
    within = run_json("coin --heads 5 --trials 5 --within 0.4 0.6", *FIT_ONLY)
    assert (within["n"], within["verdict"]["status"]) == (5, None)
    assert get_parameter_values(within, "mean") == pytest.approx([0.525100], abs=1e-6)
    assert get_parameter_values(
        run_json("counts data.csv --y t", *FIT_ONLY), "mean"
    ) == pytest.approx([1771 / 60])
    assert list_names() == {"data.csv"}


def test_mean_with_error_bars_matches_weighted_formula(run_json, table):
    record = run_json("mean data.csv --y y --y-error error --sigma 1 --prior 2 3", *FIT_ONLY)
    weights = table.error**-2
    precision = weights.sum() + 1 / 9
    assert get_parameter_values(record, "mean") == pytest.approx(
        [(weights @ table.y + 2 / 9) / precision]
    )
    assert get_parameter_values(record, "sd") == pytest.approx([precision**-0.5])


def test_json_undefined_moments_are_null(run_json):
    Path("three.csv").write_text("y,z\n1,0\n,0\n2,0\n4,0\n")
    record = run_json("mean three.csv --y y", *FIT_ONLY)
    assert (get_parameter_values(record, "sd"), record["n"], record["skipped"]) == (
        [None, None],
        3,
        1,
    )


def test_regress_named_basis_matches_dense_formula(run_json, table):
    options = "--fourier 2 --period 1w --tau0 4 --sigma 2 --predict 2024-03-05"
    record = run_json(f"regress data.csv --x day --y y {options}", *FIT_ONLY)

    def compute_features(t):
        angles = 2 * np.pi * np.outer(19723 + np.asarray(t), [1, 1, 2, 2]) / 7
        return np.c_[np.ones(len(t)), np.where([1, 0, 1, 0], np.sin(angles), np.cos(angles))]

    a, new = compute_features(table.t), compute_features([64])[0]
    cov = np.linalg.inv(a.T @ a / 4 + np.diag([0, 1 / 16, 1 / 16, 1 / 4, 1 / 4]))
    beta = cov @ a.T @ table.y / 4
    assert get_parameter_values(record, "mean") == pytest.approx(beta)
    (predicted,) = record["predictions"]
    assert predicted["x"] == "2024-03-05"
    assert predicted["upper"] == pytest.approx(new @ beta + 1.959964 * np.sqrt(new @ cov @ new + 4))


def test_regress_several_predictors_matches_lstsq_and_escapes_csv(run_json, table):
    record = run_json(
        "regress data.csv --x t --x =u --y y --predict 1,-2 --no-sample --no-report --out o"
    )
    beta = np.linalg.lstsq(np.c_[np.ones(60), table.t, table["=u"]], table.y)[0]
    assert record["predictions"][0]["mean"] == pytest.approx(beta @ [1, 1, -2])
    assert pd.read_csv("o/coefficients.csv")["name"].tolist() == ["intercept", "t", "'=u", "sigma"]
    assert pd.read_csv("o/predictions.csv").columns[:3].tolist() == ["x1", "x2", "mean"]


def test_regress_chosen_model_round_trips_through_model_json(run_json):
    chosen = run_json("regress data.csv --x day --y y --out o", *FIT_ONLY)
    assert eval(chosen["model"], vars(analytic)) == analytic.load_model("o/model.json")
    assert get_parameter_values(chosen, "mean")[-1] == pytest.approx(
        1, abs=0.3
    )  # the noise's true sd
    again = run_json("regress data.csv --x day --y y --model o/model.json --out o", *FIT_ONLY)
    assert again["parameters"] == chosen["parameters"]


def test_regress_period_without_fourier_adds_cycle(run_json):
    model = run_json("regress data.csv --x day --y y --period 1w --period 17d", *FIT_ONLY)["model"]
    terms = eval(model, vars(analytic)).basis.terms
    assert {7, 17} <= {term.period for term in terms if isinstance(term, analytic.Fourier)}


@pytest.mark.parametrize(
    ("times", "noted"), [("23:00 23:30 00:00", True), ("00:00 23:30 23:00", False)]
)
def test_regress_times_across_midnight_add_note(run_json, times, noted):
    pd.DataFrame({"t": times.split(), "y": [1, 2, 4]}).to_csv("night.csv", index=False)
    notes = run_json("regress night.csv --x t --y y --linear --sigma 1", *FIT_ONLY)["notes"]
    assert any("midnight" in note for note in notes) == noted


def test_spectrum_finds_period_only_if_present(run_json):
    record = run_json("spectrum data.csv --x day --y y --shortest 3d --no-report")
    assert record["period"] == pytest.approx(7, abs=0.1)
    assert run_json("spectrum data.csv --x day --y =u --no-report")["period"] is None


@pytest.mark.slow
def test_regress_co2_passes_and_writes_all_files(run_json, shipped_data):
    line = "regress --x date --y co2 --poly 2 --fourier 5 --period 1y --out o"
    record = run_json(line, shipped_data / "co2.csv", "--ahead", "2y")
    assert (record["verdict"]["status"], record["verdict"]["density"]) == ("pass", "pass")
    assert (record["n"], record["skipped"]) == (2225, 59)
    last = record["predictions"][-1]
    assert last["x"].startswith("2003-12")
    assert 372 < last["mean"] < 378  # 371.5 ppm at the end of 2001, and rising by under 2 a year
    written = {"coefficients.csv", "predictions.csv", "model.json", "draws.nc", "report.html"}
    assert list_names("o") == written
    with xr.open_datatree("o/draws.nc") as draws:
        assert draws["posterior/beta"].shape == (4, 1000, 13)
        assert draws["posterior/tau0"].shape == (4, 1000)

    saved = "regress --x date --y co2 --draws o/draws.nc --no-report", shipped_data / "co2.csv"
    assert run_json(*saved, "--model", "o/model.json")["verdict"]["status"] == "pass"


def test_regress_long_forecast_is_truncated_only_in_text(capsys):
    line = "regress data.csv --x day --y y --linear --ahead 24w --out o"
    assert main([*line.split(), *FIT_ONLY]) == 0
    assert "(144 more)" in capsys.readouterr().out
    days = pd.date_range("2024-03-01", periods=168).strftime("%Y-%m-%d")
    assert pd.read_csv("o/predictions.csv").x.tolist() == days.tolist()


def test_regress_poly_notes_scaling_of_x(run_json):
    Path("line.csv").write_text("t,y\n-30,-90\n-20,-60\n10,30\n")  # a slope of 3
    record = run_json("regress line.csv --x t --y y --poly 1 --sigma 1 --no-sample --no-report")
    assert record["notes"] == ["The trend's x is (t + 10) / 20."]
    assert record["parameters"][1]["mean"] / 20 == pytest.approx(3)


def test_regress_without_report_prints_warnings(run_json, table, capsys):
    line = "regress data.csv --x t --y y --fourier 1 --period 7 --linear"
    assert run_json(line, *FIT_ONLY)["warnings"] == []
    table.loc[30, "y"] += 50
    table.to_csv("data.csv", index=False)
    warning = run_json(line, *FIT_ONLY)["warnings"][0]
    assert "Observation 31" in warning
    assert main([*line.split(), *FIT_ONLY]) == 0
    assert warning in " ".join(capsys.readouterr().out.split())


def test_draws_option_exit_status_follows_verdict(run_json):
    q = np.random.default_rng(0).beta(4, 2, 4000)
    pd.DataFrame({"chain": np.arange(4000) // 1000, "p": q}).to_csv("draws.csv", index=False)
    pd.DataFrame({"chain": 0, "p": q[:30]}).to_csv("few.csv", index=False)
    line = "coin --trials 4 --no-report --names p=q"
    run_json(line, "--heads", 3, "--draws", "draws.csv", status=0)
    assert run_json(line, "--heads", 2, "--draws", "draws.csv", status=1)["verdict"]["reasons"]
    run_json(line, "--heads", 3, "--draws", "few.csv", status=3)


@pytest.mark.parametrize(("prior", "status"), [("flat", 0), ("jeffreys", 1)])
def test_draws_option_stan_output_passes_only_under_its_prior(
    run_json, reference_data, prior, status
):
    directory = reference_data / "stan-mesquite"
    line = (
        f"regress --x log_canopy_volume --y log_weight --linear --sigma-prior {prior} --no-report"
    )
    run_json(line, directory / "data.csv", "--draws", directory / "draws.csv", status=status)


def test_commands_read_published_files_unchanged(run_json, reference_data):
    newcomb = run_json("mean --y 1", reference_data / "textbook/newcomb_light.txt", *FIT_ONLY)
    assert (newcomb["n"], get_parameter_values(newcomb, "lower")[0]) == (
        66,
        pytest.approx(23.570591),
    )
    path = reference_data / "series/co2_mm_mlo_2023.txt"
    co2 = run_json("regress --x 3 --y 4 --linear", path, *FIT_ONLY)
    assert get_parameter_values(co2, "mean")[1] == pytest.approx(
        np.polyfit(*np.loadtxt(path).T[2:4], 1)[0]
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mean nowhere.csv --y y", "nowhere.csv"),
        ("mean data.csv --y z", "error"),  # lists the columns that exist
        ("mean data.csv --y flip", "line 2"),
        ("mean data.csv --y y --sigma 0", "sigma must be positive"),
        ("mean data.csv --y y --sigma 1 --sigma-prior flat", "cannot be given together"),
        ("mean data.csv --y y --sigma-prior 3", "DOF SCALE"),
        ("mean data.csv --y y --out data.csv/o", "--out must be a writable directory"),
        ("mean data.csv --y y --prob 95", "--prob"),
        ("coin data.csv --y t", "line 4"),
        ("coin --heads 3", "--heads and --trials"),
        ("coin --heads 3 --trials 2", "must not exceed"),
        ("regress data.csv --x t --y y --fourier 2 --period 1y", "plain numbers"),
        ("regress data.csv --x t --y y --poly 1 --period 7", "needs --fourier"),
        ("regress data.csv --x t --y y --fourier 99999999 --period 7", "at most"),
        ("regress data.csv --x t --x =u --y y --linear --ahead 3", "use --predict"),
        ("regress data.csv --x t --x t --y y", "collinear"),
        ("regress data.csv --x t --y y --draws data.csv", "nothing for the data to choose"),
        ("regress data.csv --x day --y y --linear --predict soon", "soon"),
        ("regress data.csv --x t --y y --model data.csv", "data.csv"),
        ("regress data.csv --x t --y y --no-intercept", "--no-intercept needs"),
        ("regress data.csv --x flip --y y", "--formula"),
        ("regress data.csv --x t --y y --fourier 20 --predict 75", "wraps around"),
        ("regress data.csv --x day --y y --fourier 3 --ahead 1w", "wraps around"),
        ("coin --heads 1 --trials 2 --chain-length 50000000", "reduce --chains"),
        ("mean data.csv --y y --skip-rows -1", "--skip-rows"),
        ("spectrum data.csv --x t --y y --shortest 9 --longest 3", "shortest"),
    ],
)
def test_bad_input_prints_one_line_and_writes_nothing(run_failing, line, message):
    assert message in run_failing(line)
    assert list_names() == {"data.csv"}


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--help", {"numpy"}),
        ("regress - --x t --y y --no-sample --no-report", {"pymc", "arviz", "matplotlib"}),
        ("regress - --x t --y y --linear --no-sample --no-report", {"scipy.stats._stats_py"}),
    ],
)
def test_commands_do_not_import_unneeded_libraries(line, absent):
    command = [sys.executable, "-X", "importtime", COMMAND, *line.split()]
    process = subprocess.run(
        command, input=Path("data.csv").read_bytes(), capture_output=True, check=True
    )
    imported = {line.split("|")[-1].strip() for line in process.stderr.decode().splitlines()}
    assert "argparse" in imported
    assert not absent & imported


def test_default_run_too_large_to_sample_checks_density_only(run_json, monkeypatch):
    monkeypatch.setattr("bayestwin.models.sampling.MAX_MEMORY_BYTES", 1000)
    record = run_json("coin --heads 1 --trials 2 --no-report")
    assert (record["verdict"]["density"], record["verdict"]["draws"]) == ("pass", None)
    assert record["notes"][0].startswith("Nothing was sampled")


def test_version_prints_installed_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"bayestwin {version('bayestwin')}\n"


@pytest.mark.parametrize("basis", ["--linear", "--poly 1"])
def test_regress_no_intercept_passes_through_origin(run_json, table, basis):
    record = run_json(
        f"regress data.csv --x t --y y {basis} --no-intercept --predict 0 1", *FIT_ONLY
    )
    slope = table.t @ table.y / (table.t @ table.t)
    assert [row["mean"] for row in record["predictions"]] == pytest.approx([0, slope])


@pytest.mark.parametrize("heads", [10**21, 10**400])
def test_coin_huge_totals_fit_or_exit_2(heads):
    assert main(["coin", "--heads", str(heads), "--trials", str(2 * heads), *FIT_ONLY]) in (0, 2)


def test_control_characters_in_names_are_escaped(table, capsys):
    table.rename(columns={"t": "t\x1b[2J", "y": "y\x07"}).to_csv("data.csv", index=False)
    assert (
        main(
            ["regress", "data.csv", "--x", "2", "--y", "4", "--linear", "--no-sample", "--out", "o"]
        )
        == 0
    )
    assert main(["mean", "data.csv", "--y", "absent"]) == 2
    outputs = [*capsys.readouterr(), *(path.read_text() for path in Path("o").iterdir())]
    assert not any("\x1b" in text or "\x07" in text for text in outputs)
    assert "t\\x1b[2J" in outputs[0]


def test_saved_model_with_implied_period_refuses_to_wrap(run_json, run_failing):
    run_json("regress data.csv --x t --y y --fourier 3 --no-sample --no-report --out o")
    reuse = "regress data.csv --x t --y y --model o/model.json --no-sample --no-report --predict"
    assert len(run_json(f"{reuse} 5")["predictions"]) == 1
    assert "wraps around" in run_failing(f"{reuse} 75")


def test_saved_model_with_typed_period_equal_to_implied_one_predicts(run_json):
    np.savetxt("a.csv", np.c_[:81, np.arange(81) % 7], delimiter=",", header="x,y", comments="")
    command = "regress a.csv --x x --y y --predict 90 --no-sample --no-report"
    expected = run_json(f"{command} --fourier 2 --period 100 --out o")["predictions"]
    assert run_json(f"{command} --model o/model.json")["predictions"] == expected


def test_fourier_with_far_more_columns_than_rows_matches_quadrature(run_json):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1, 16)
    y = np.sin(6 * x) + 0.2 * rng.normal(size=16)
    np.savetxt("few.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")
    options = "--x x --y y --fourier 1000 --period 2 --no-sample --no-report"
    record = run_json(f"regress few.csv {options}")
    i, log_tau = np.arange(1, 1001), np.linspace(-10, 14, 2001)
    kernel = np.cos(np.pi * (x[:, None] - x)[..., None] * i) @ i**-2.0
    contrasts = np.linalg.svd(np.ones((1, 16)))[2][1:]  # they remove the flat intercept
    eigenvalues, axes = np.linalg.eigh(contrasts @ kernel @ contrasts.T)
    variances = 1 + np.exp(2 * log_tau)[:, None] * eigenvalues
    squares = ((contrasts @ y @ axes) ** 2 / variances).sum(axis=1)
    log_weights = -np.log(variances).sum(axis=1) / 2 - 7.5 * np.log(squares) - log_tau**2 / 8
    weights = np.exp(log_weights - log_weights.max())
    variance = np.average(squares / 13, weights=weights)  # of an inverse χ² with 15 dof
    sigma = record["parameters"][-1]
    assert sigma["mean"] ** 2 + sigma["sd"] ** 2 == pytest.approx(variance, rel=0.03)
