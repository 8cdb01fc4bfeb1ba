"""`check` on numerically integrated posteriors."""

import copy

import numpy as np
import pytest
from bayestwin.validation import hard_targets
from validation.assertions import assert_verdict, check_points
from validation.samplers import draw_independent

SCHOOLS = hard_targets["eight_schools"]


def draw_truncated_funnel(min_tau):
    points = draw_independent(SCHOOLS.exact, seed=0, chains=1, draws=6000)[0]
    return points[points[:, -1] > min_tau][:4000].reshape(4, 1000, -1)


@pytest.mark.parametrize(("repeat_count", "status"), [(1, "fail"), (20, "inconclusive")])
def test_check_missed_funnel_reports_scale_and_remedy(repeat_count, status):
    points = draw_truncated_funnel(0.15).repeat(repeat_count, axis=1)[:, :1000]
    verdict = check_points(points, SCHOOLS.exact)
    assert_verdict(verdict, status, "missed the funnel of tau", "non-centred")


def test_check_effects_independent_of_scale_fail():
    points = draw_independent(SCHOOLS.exact, seed=0)
    points[..., -1] = np.roll(points[..., -1], 500, axis=1)  # every marginal stays exact
    verdict = check_points(points, SCHOOLS.exact)
    assert_verdict(verdict, "fail", "dependence")
    assert "missed" not in str(verdict)


def test_check_lost_hyperparameter_correlation_fails():
    exact = hard_targets["near_separation"].exact
    points = draw_independent(exact, seed=0)
    points[:, ::10, 1] = np.roll(points[:, ::10, 1], 1, axis=1)  # in 10% of the draws
    assert len(exact.joint_score_names) == 1
    assert_verdict(check_points(points, exact), "fail", "intercept and slope have a correlation")


def test_check_error_within_integration_error_passes():
    exact = hard_targets["near_separation"].exact
    points = draw_independent(exact, seed=0)
    points += 0.1 * (points - points.mean(axis=(0, 1))) * (points[..., 1:] > 15)
    assert_verdict(check_points(points, exact), "fail")
    coarse = copy.copy(exact)
    coarse.__class__ = type("Coarse", (type(exact),), {"integration_error": 0.05})
    assert_verdict(check_points(points, coarse), "pass")
