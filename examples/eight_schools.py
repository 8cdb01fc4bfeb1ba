"""Checks NUTS on two forms of one PyMC model, and writes a report on the form that it gets wrong.

python examples/eight_schools.py [OUTPUT_DIRECTORY]
"""

import sys
from pathlib import Path

import pymc as pm
from bayestwin.models import solve
from bayestwin.reports import report
from bayestwin.validation import check

# The effects of coaching in eight schools, and their standard errors (Rubin 1981).
EFFECTS = [28, 8, -3, 7, -1, 1, 18, 12]
STANDARD_ERRORS = [15, 10, 16, 11, 9, 11, 10, 18]


def build_model(*, is_centered: bool) -> pm.Model:
    """Build θ_j ~ N(μ, τ), either directly or as μ + τ z_j."""
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if is_centered:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic(
                "theta", mu + tau * pm.Normal("z", dims="school"), dims="school"
            )
        pm.Normal("y", theta, STANDARD_ERRORS, observed=EFFECTS, dims="school")
    return model


def main() -> int:
    """Exit with 0 if the check rejects the centred form's draws and passes the other's."""
    centered = build_model(is_centered=True)
    exact = solve(centered)
    print(exact)

    draws = pm.sample(model=centered, chains=4, random_seed=0, progressbar=False)
    centered_verdict = check(draws, exact)
    print(f"\nNUTS on the centred form, which is known to miss small τ:\n{centered_verdict}")
    output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else "bayestwin-out")
    page = report(centered, draws=draws, exact=exact, title="Eight schools, centred")
    print(f"Wrote {page.save(output_directory / 'report.html')}")

    non_centered = build_model(is_centered=False)
    draws = pm.sample(
        model=non_centered, chains=4, target_accept=0.95, random_seed=0, progressbar=False
    )
    verdict = check(draws, exact)
    print(f"\nNUTS on the non-centred form:\n{verdict}")
    return 0 if verdict and not centered_verdict else 1


if __name__ == "__main__":
    sys.exit(main())
