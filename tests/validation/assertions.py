"""Posteriors and helpers that the tests of `check` share."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from bayestwin.analytic import NormalMean
from bayestwin.validation import check, targets
from validation.samplers import draw_independent

NORMAL, LINE, FOURIER = (targets[name].exact for name in ("normal", "correlated", "fourier_50"))
STANDARD = NormalMean(sigma=1).fit([0])


def load_benchmark(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / name)))


study = load_benchmark("error_rates.py")


def mark_slow(cases, names):
    """Mark the targets called `names` among `cases` as slow."""
    return [pytest.param(case, marks=[pytest.mark.slow] * (case.name in names)) for case in cases]


def check_points(points, exact, alpha=0.001, **options):
    return check(exact.split(points), exact, alpha, **options)


def assert_verdict(verdict, status, *phrases):
    assert verdict.status == status, verdict
    for phrase in phrases:
        assert phrase in " ".join(verdict.reasons), verdict


def scale_draws(exact, factor, seed=0):
    return exact.mean + factor * (draw_independent(exact, seed) - exact.mean)


def draw_ar1(coefficient, chain_count, length, seed=0):
    """Stationary chains of `STANDARD`, with shape (chain, draw, 1)."""
    rng = np.random.default_rng(seed)
    return study.generate_ar1_scores(rng, coefficient, (chain_count, length, 1))
