"""Measures the false-alarm rate and the power of `check`.

Prints the Markdown tables of docs/error-rates.md. Every run has its own seed.
"""

import argparse
import zlib
from collections import Counter
from functools import cache, partial

import numpy as np
from bayestwin.validation import check, hard_targets, targets
from scipy import signal, stats

ALPHA = 0.01
CHAIN_COUNT, CHAIN_LENGTH = 4, 1000
_SCORE_GRID = np.linspace(-7, 7, 2801)


def get_exact(name):
    return (targets if name in targets.names else hard_targets)[name].exact


# Generators of correct draws. Each takes a target's name and a random generator, and returns the
# keyword arguments of `check`.


def convert_scores(name, z):
    """Map independent standard Normal columns to the Normal posterior of a target."""
    exact = get_exact(name)
    return exact.split(exact.mean + z @ np.linalg.cholesky(np.atleast_2d(exact.cov)).T)


def generate_ar1_scores(rng, coefficient, shape):
    noise = rng.standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - coefficient**2)
    return signal.lfilter([1], [1, -coefficient], noise, axis=1)


def generate_ar1(name, rng, coefficient, chain_count=CHAIN_COUNT, length=CHAIN_LENGTH):
    z = generate_ar1_scores(rng, coefficient, (chain_count, length, get_exact(name).dim))
    return {"draws": convert_scores(name, z)}


def generate_independent(name, rng):
    exact = get_exact(name)
    points = exact.join(exact.draw(CHAIN_COUNT * CHAIN_LENGTH, rng))
    return {"draws": exact.split(points.reshape(CHAIN_COUNT, CHAIN_LENGTH, -1))}


def generate_weighted(name, rng, scale, shift=0.0):
    """Importance sampling from N(shift, scale), in units of the whitened posterior."""
    z = shift + scale * rng.standard_normal((CHAIN_COUNT, CHAIN_LENGTH, get_exact(name).dim))
    log_weights = np.sum(((z - shift) / scale) ** 2 - z**2, axis=2) / 2
    return {"draws": convert_scores(name, z), "log_weights": log_weights}


def generate_resampled(name, rng, particle_count=1000):
    exact = get_exact(name)
    particles = exact.join(exact.draw(particle_count, rng))[0]
    indices = rng.integers(particle_count, size=(CHAIN_COUNT, CHAIN_LENGTH))
    return {"draws": exact.split(particles[indices])}


def generate_antithetic(name, rng, axis=1):
    """Pairs z and −z. They are adjacent for `axis=1`, and in different chains for `axis=0`."""
    z = rng.standard_normal((CHAIN_COUNT * CHAIN_LENGTH // 2, get_exact(name).dim))
    pairs = np.stack([z, -z], axis=axis).reshape(CHAIN_COUNT, CHAIN_LENGTH, -1)
    return {"draws": convert_scores(name, pairs)}


def generate_at_tolerance(name, rng, tolerance=0.05):
    """Independent draws in which every mean and every sd has the largest allowed error."""
    exact = get_exact(name)
    deviations = exact.join(generate_independent(name, rng)["draws"]) - exact.mean
    points = exact.mean + tolerance * exact.sd + (1 + tolerance) * deviations
    return {"draws": exact.split(points), "tolerance": tolerance}


def generate_nuts(name, rng):
    from bayestwin.models import sample

    target = targets[name]
    return {"draws": sample(target.model, *target.data, seed=rng, progress=False)}


@cache
def compile_eight_schools(is_centred):
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if is_centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        sds, effects = [15, 10, 16, 11, 9, 11, 10, 18], [28, 8, -3, 7, -1, 1, 18, 12]
        pm.Normal("y", theta, sds, observed=effects)
    return nutpie.compile_pymc_model(model)


def generate_eight_schools_nuts(name, rng, is_centred=False):
    import nutpie

    options = {"chains": CHAIN_COUNT, "cores": 1, "progress_bar": False, "save_warmup": False}
    draws = nutpie.sample(
        compile_eight_schools(is_centred),
        seed=int(rng.integers(1, 2**31)),
        target_accept=0.8 if is_centred else 0.95,
        **options,
    )
    return {"draws": draws}


# Faults. Each takes correct draws in units of the exact sd, about the exact mean.


def select_column(z, rng):
    return np.arange(z.shape[2]) == rng.integers(z.shape[2])


def map_to_distribution(z, distribution):
    """Give standard Normal `z` the shape of `distribution`, with mean 0 and sd 1."""
    quantiles = distribution.ppf(stats.norm.cdf(_SCORE_GRID))
    return np.interp(z, _SCORE_GRID, (quantiles - distribution.mean()) / distribution.std())


def add_skewness(z, rng):
    return map_to_distribution(z, stats.gamma(100))  # the skewness is 2/√100


def add_gap(z, rng):
    """Move one column's draws between 0.9 and 1.1 to the nearer end of that interval."""
    is_inside = (np.abs(z - 1) < 0.1) & select_column(z, rng)
    return np.where(is_inside, 1 + 0.1001 * np.sign(z - 1), z)


def add_curvature(z, rng):
    """Give one pair corr(z_j, z_i²) = 0.3, and keep the means and sds."""
    i, j = rng.choice(z.shape[2], 2, replace=False)
    changed = z.copy()
    changed[..., j] = np.sqrt(1 - 0.3**2) * z[..., j] + 0.3 * (z[..., i] ** 2 - 1) / np.sqrt(2)
    return changed


FAULTS = {
    "Every sd 1% too wide": lambda z, rng: z * 1.01,
    "Every sd 1% too narrow": lambda z, rng: z * 0.99,
    "One sd 12% too wide": lambda z, rng: z * (1 + 0.12 * select_column(z, rng)),
    "One sd 12% too narrow": lambda z, rng: z * (1 - 0.12 * select_column(z, rng)),
    "One mean 0.15 sd off": lambda z, rng: z + rng.choice([-0.15, 0.15]) * select_column(z, rng),
    "Columns shuffled": lambda z, rng: rng.permuted(z, axis=1),
    "t(10) tails, right variance": lambda z, rng: map_to_distribution(z, stats.t(10)),
    "Skewness 0.2 in every parameter": add_skewness,
    "corr(z₂, z₁²) = 0.3 in one pair": add_curvature,
    "No draws between 0.9 and 1.1 sd in one parameter": add_gap,
}


def apply_fault(fault, exact, points, rng):
    return exact.split(exact.mean + exact.sd * fault((points - exact.mean) / exact.sd, rng))


def generate_whitened_fault(name, rng, fault):
    """Apply `fault` to independent scores, so that the exact correlations are kept."""
    z = rng.standard_normal((CHAIN_COUNT, CHAIN_LENGTH, get_exact(name).dim))
    return {"draws": convert_scores(name, fault(z, rng))}


def generate_one_skewed(name, rng):
    exact = get_exact(name)
    points = exact.join(generate_independent(name, rng)["draws"])

    def skew_one_column(z, rng):
        return np.where(select_column(z, rng), add_skewness(z, rng), z)

    return {"draws": apply_fault(skew_one_column, exact, points, rng)}


# Each scenario is a description, the name of a target and a generator.
_SHORT_CHAINS = partial(generate_ar1, coefficient=0.9)
CORRECT_SCENARIOS = {
    "chains": [
        *(("NUTS", name, generate_nuts) for name in ("normal", "skewed", "unknown_sigma")),
        *(
            (f"AR(1) at {coefficient:g}", name, partial(generate_ar1, coefficient=coefficient))
            for name in ("normal", "fourier_50")
            for coefficient in (-0.5, 0.8)
        ),
    ],
    "layouts": [
        *(
            (
                f"{chain_count:,} × {length}, AR(1) at 0.9",
                name,
                partial(_SHORT_CHAINS, chain_count=chain_count, length=length),
            )
            for name, chain_count, length in [("correlated", 128, 100), ("normal", 1000, 20)]
        ),
        (
            "Weighted, proposal 1.5 times as wide",
            "correlated",
            partial(generate_weighted, scale=1.5),
        ),
        ("Weighted, proposal 0.5 sd off", "normal", partial(generate_weighted, scale=1, shift=0.5)),
        ("Resampled from 1,000 particles", "correlated", generate_resampled),
        ("Antithetic pairs", "fourier_50", generate_antithetic),
        ("Errors of 0.05, `tolerance=0.05`", "correlated", generate_at_tolerance),
    ],
    "hierarchical": [
        ("Independent", "small_group_scale", generate_independent),
        ("NUTS, non-centred, `target_accept=0.95`", "eight_schools", generate_eight_schools_nuts),
    ],
}
WRONG_SCENARIOS = [
    ("Skewness 0.2", "normal", partial(generate_whitened_fault, fault=add_skewness)),
    ("Skewness 0.2 in one parameter", "fourier_50", generate_one_skewed),
    ("corr(z₂, z₁²) = 0.3", "correlated", partial(generate_whitened_fault, fault=add_curvature)),
    ("No draws between 0.9 and 1.1 sd", "normal", partial(generate_whitened_fault, fault=add_gap)),
    ("NUTS, centred", "eight_schools", partial(generate_eight_schools_nuts, is_centred=True)),
]


def create_run_rng(label, run):
    return np.random.default_rng([zlib.crc32(label.encode()), run])


def count_statuses(scenario, run_count, alpha=ALPHA):
    description, name, generate = scenario
    rngs = (create_run_rng(description + name, run) for run in range(run_count))
    exact = get_exact(name)
    return Counter(check(exact=exact, alpha=alpha, **generate(name, rng)).status for rng in rngs)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title):
    print()
    print_row(title, "Target", "Runs", "Fail", "Lower 95% limit", "Inconclusive")
    print("|---|---|--:|--:|--:|--:|")


def print_rates(description, name, counts):
    """Print the rates, with the lower limit of the exact 95% interval for the rate of fails."""
    run_count = counts.total()
    lower_limit = stats.binomtest(counts["fail"], run_count).proportion_ci().low
    rates = counts["fail"] / run_count, lower_limit, counts["inconclusive"] / run_count
    print_row(description, f"`{name}`", f"{run_count:,}", *(f"{rate:.1%}" for rate in rates))


def print_nuts_faults(run_count, fault_run_count):
    """Apply each fault to the same NUTS runs, and check those runs unchanged too."""
    name = "fourier_50"
    exact, counts = get_exact(name), {fault: Counter() for fault in ("NUTS", *FAULTS)}
    for run in range(run_count):
        rng = create_run_rng(name, run)
        points = exact.join(generate_nuts(name, rng)["draws"]["posterior"])
        counts["NUTS"][check(exact.split(points), exact, ALPHA).status] += 1
        for description, fault in FAULTS.items() if run < fault_run_count else ():
            draws = apply_fault(fault, exact, points, rng)
            counts[description][check(draws, exact, ALPHA).status] += 1
    for description, statuses in counts.items():
        print_rates(description, name, statuses)


def main():
    sections = [*CORRECT_SCENARIOS, "nuts-faults", "faults"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=sections, help="default: all")
    parser.add_argument("--runs", type=int, default=1000, help="of each kind of correct draws")
    parser.add_argument("--fault-runs", type=int, default=100, help="of each fault")
    options = parser.parse_args()
    for section in options.sections or sections:
        print_header("Wrong draws" if section.endswith("faults") else "Correct draws")
        if section == "nuts-faults":
            print_nuts_faults(options.runs, options.fault_runs)
        for scenario in CORRECT_SCENARIOS.get(section, []):
            print_rates(*scenario[:2], count_statuses(scenario, options.runs))
        for scenario in WRONG_SCENARIOS if section == "faults" else []:
            print_rates(*scenario[:2], count_statuses(scenario, options.fault_runs))


if __name__ == "__main__":
    main()
