"""Reading saved draws."""

import gzip

import arviz as az
import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import InputError, Linear, Regression
from bayestwin.cli.readers.draw_files import read_draws
from bayestwin.validation import check, targets
from validation.samplers import draw_independent

EXACT = targets["correlated"].exact
POINTS = draw_independent(EXACT, seed=0, chains=2, draws=300)
TABLE = pd.DataFrame(
    {
        "chain": np.repeat([1, 2], 300),
        "draw": np.tile(np.arange(300), 2),
        "beta[1]": POINTS[..., 0].ravel(),
        "beta[2]": POINTS[..., 1].ravel(),
    }
)
ADAPTED = "# Adaptation terminated\n# Step size = 0.7\n# 0.9, 1.1\n"


def write_stan_csv(path, draws, warm_up=0, saved="true", thin=1, marker=ADAPTED):
    path.write_text(
        f"# method = sample (Default)\n#   num_warmup = {warm_up * thin or 1000}\n"
        f"#   save_warmup = {saved}\n#   thin = {thin}\n"
        "lp__,accept_stat__,divergent__,beta.1,beta.2\n"
        + "-90,0,1,55,-55\n" * warm_up
        + marker
        + "".join(f"-7,0.9,{int(t == 1)},{a:.6g},{b:.6g}\n" for t, (a, b) in enumerate(draws))
        + "# \n#  Elapsed Time: 0.01 seconds (Warm-up)\n"
    )
    return str(path)


@pytest.mark.parametrize(
    "layout",
    [
        {"warm_up": 2},
        {"warm_up": 2, "saved": "1", "thin": 5, "marker": ""},
        {"saved": "false (Default)"},
        {"saved": "0", "marker": ""},
    ],
    ids=["saved", "saved, thinned and not adapted", "not saved", "neither"],
)
def test_read_draws_stan_file_excludes_warm_up(tmp_path, layout):
    verdict = check(
        read_draws([write_stan_csv(tmp_path / "a.csv", POINTS[0, :3], **layout)]), EXACT
    )
    np.testing.assert_allclose(verdict.points, POINTS[:1, :3], rtol=1e-5)
    assert verdict.divergences == 1
    assert ("Left out 2 saved warm-up" in verdict.notes[0]) == ("warm_up" in layout)


def test_read_draws_stan_files_become_chains(tmp_path):
    paths = [write_stan_csv(tmp_path / f"{c}.csv", POINTS[c], warm_up=50) for c in range(2)]
    verdict = check(read_draws(paths), EXACT)
    assert (verdict.status, verdict.chains, verdict.draws) == ("pass", 2, 300)
    assert "duplicates" in check(read_draws(paths[:1] * 2), EXACT).reasons[0]
    other = Regression(Linear(), sigma=1).fit(*targets["correlated"].data)
    assert check(read_draws(paths), other).status == "fail"


WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, index=False),
    "with an index": TABLE.to_csv,
    "tabs": lambda path: TABLE.to_csv(path, sep="\t", index=False),
    "spaces": lambda path: TABLE.to_csv(path, sep=" ", index=False),
    "shuffled": lambda path: TABLE.sample(frac=1, random_state=0).to_csv(path, index=False),
    "from R": lambda path: TABLE.set_axis(
        [".chain", ".iteration", "intercept", "x"], axis=1
    ).to_csv(path, index=False, quoting=2),
    "gzip": lambda path: path.write_bytes(gzip.compress(TABLE.to_csv().encode())),
    "parquet": lambda path: TABLE.set_index(["chain", "draw"]).to_parquet(path),
    "netCDF": lambda path: az.from_dict({"posterior": {"beta": POINTS}}).to_netcdf(path),
    "netCDF without groups": lambda path: (
        az.from_dict({"posterior": {"beta": POINTS}})["posterior"].to_dataset().to_netcdf(path)
    ),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_read_draws_each_format_is_lossless(tmp_path, write):
    write(tmp_path / "draws")
    np.testing.assert_array_equal(
        check(read_draws([str(tmp_path / "draws")]), EXACT).points, POINTS
    )


def test_read_draws_label_with_slash_is_kept(tmp_path):
    x, y = targets["correlated"].data
    exact = targets["correlated"].model.fit(pd.Series(x, name="km/h"), y)
    TABLE.set_axis(["chain", "draw", *exact.parameters], axis=1).to_csv(tmp_path / "a.csv")
    np.testing.assert_array_equal(
        check(read_draws([str(tmp_path / "a.csv")]), exact).points, POINTS
    )


def test_read_draws_nan_cell_fails_check(tmp_path):
    path = write_stan_csv(tmp_path / "a.csv", [*POINTS[0], (np.nan, np.inf)])
    assert check(read_draws([path]), EXACT).status == "fail"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no draws"),
        (b"chain,mu\n", "has no draws"),
        (b"mu,sigma\n1,2\n", "column named chain, got the columns 'mu', 'sigma'"),
        (b"chain,mu\n1,0.5\n1,0.6\n2,0.7\n", r"equally long, got \[2, 1\]"),
        (b"# note\nchain,mu\n1,0.5\n1,oops\n", "line 4, column 'mu': 'oops' is not a number"),
        (b"lp__,mu,sigma\n-1,0.5,1\n-1,0.5", "line 3, column 'sigma': '' is not a number"),
        (b"chain,mu\n1,0.5\n1,0.5,7\n", "line 3"),
        (b"chain,mu,mu\n1,2,3\n", "2 columns are named 'mu'"),
        (b"# method = optimize\nlp__,mu\n-1,3\n", "optimize method"),
        (b"lp__,mu\n-1,3\n# Adaptation terminated\n", "no draws after its 1 rows of warm-up"),
        (b"\xff\xfe\x00\x01", "is not netCDF, Parquet or a text table"),
        (b"\x89HDF\r\n\x1a\n cut short", "cannot be read"),
        (gzip.compress(b"chain,mu\n1,2\n")[:-9], "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_draws_invalid_file_raises(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad: .*{message}"):
        read_draws([str(tmp_path / "bad")])


def test_read_draws_missing_or_mismatched_files_raise(tmp_path):
    stan, table, tree = write_stan_csv(tmp_path / "a", POINTS[0]), tmp_path / "b", tmp_path / "c"
    WRITERS["csv"](table)
    az.from_dict({"prior": {"beta": POINTS}}).to_netcdf(tree)
    for paths, message in [
        ([], "at least one file"),
        ([tmp_path / "absent"], "No such file"),
        ([tmp_path], "directory"),
        ([stan, table], "must have the columns of"),
        ([stan, tree], "give it alone"),
        ([tree], "posterior group, got prior"),
    ]:
        with pytest.raises(InputError, match=message):
            read_draws(list(map(str, paths)))


@pytest.mark.parametrize(
    ("header", "prefix"),
    [
        (
            "# method = sample\n#   num_warmup = 100\n#   save_warmup = true\n"
            "#   algorithm = fixed_param\nlp__,accept_stat__,beta.1,beta.2\n",
            "0,0",
        ),
        (
            "# method = variational\nlp__,log_p__,log_g__,beta.1,beta.2\n"
            "# Stepsize adaptation complete.\n# eta = 1\n0,0,0,2.5,3.5\n",
            "0,-7,-1",
        ),
        ("# method = laplace\nlog_p__,log_g__,beta.1.1,beta.2.1\n", "-7,-1"),
    ],
    ids=["fixed_param", "variational", "laplace"],
)
def test_read_draws_each_cmdstan_method_gives_only_draws(tmp_path, header, prefix):
    (tmp_path / "a.csv").write_text(header + "".join(f"{prefix},{a},{b}\n" for a, b in POINTS[0]))
    np.testing.assert_array_equal(check(read_draws([tmp_path / "a.csv"]), EXACT).points, POINTS[:1])


@pytest.mark.parametrize("dropped", [[], ["chain", "draw"]])
def test_read_draws_weight_column_is_used(tmp_path, dropped):
    log_weights = np.linspace(0, 1, len(TABLE))
    TABLE.assign(**{".log_weight": log_weights}).drop(columns=dropped).to_csv(tmp_path / "a.csv")
    weights = check(read_draws([tmp_path / "a.csv"]), EXACT).weights
    np.testing.assert_allclose(weights.ravel(), np.exp(log_weights) / np.exp(log_weights).sum())


def test_read_draws_long_compressed_line_raises(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1" * 2**24, 1) * 300)  # 5 GB in one line
    with pytest.raises(InputError, match="line 1 is longer than 16,777,216 bytes"):
        read_draws([tmp_path / "a.gz"])


@pytest.mark.parametrize(
    ("writer", "limit"),
    [
        ("csv", "MAX_TEXT_BYTES"),
        *((writer, "MAX_VALUE_COUNT") for writer in ("csv", "parquet", "netCDF")),
    ],
)
def test_read_draws_above_limit_raises(tmp_path, monkeypatch, writer, limit):
    monkeypatch.setattr(f"bayestwin.cli.readers.draw_files.{limit}", 1000)
    WRITERS[writer](tmp_path / "draws")
    with pytest.raises(InputError, match=r"1,000 (values|bytes)"):
        read_draws([tmp_path / "draws"])
