"""`solve` on the corpus, against long NUTS runs that benchmarks/corpus_references.py stored."""

import json

import numpy as np
import pytest
from bayestwin.models import solve
from bayestwin.validation import check
from models.solve.corpus import PROGRAMS, REFERENCE_PATH, build_program

REFERENCES = json.loads(REFERENCE_PATH.read_text())
MAX_Z = 4.5  # about 1,000 comparisons in all


def compute_largest_z(exact, reference):
    scores = []
    for name, rows in reference.items():
        indices, means, mean_errors, sds, sd_errors = np.transpose(rows)
        indices = exact.variables.slices[name].start + indices.astype(int)
        scores += [
            (exact.mean[indices] - means) / mean_errors,
            (exact.sd[indices] - sds) / sd_errors,
        ]
    return np.abs(np.concatenate(scores)).max()


@pytest.mark.parametrize("name", PROGRAMS)
def test_solve_matches_long_nuts_run(name):
    exact = solve(build_program(name))
    assert set(REFERENCES[name]) == set(exact.variables)
    assert compute_largest_z(exact, REFERENCES[name]) < MAX_Z


def test_comparison_rejects_a_shift_of_a_twentieth_of_an_sd():
    reference = REFERENCES["half_normal_regression"]
    [[index, mean, mean_error, sd, sd_error]] = reference["b"]
    shifted = reference | {"b": [[index, mean + sd / 20, mean_error, sd, sd_error]]}
    assert compute_largest_z(solve(build_program("half_normal_regression")), shifted) > MAX_Z


@pytest.mark.parametrize(
    "name",
    [
        "non_centered_correlated_slopes",
        "zero_sum_effects",
        "random_walk",
        "named_dimensions",
        "missing_values",
        "multinomial",
        "ordinal_regression",
        "conversion_rates",
        "separate_scales",
        "bambi_intercepts",
    ],
)
def test_own_draws_pass_check(name):
    exact = solve(build_program(name))
    verdict = check(exact.to_datatree(draws=500, seed=0), exact)
    assert verdict.status == "pass", verdict
