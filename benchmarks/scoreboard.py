"""Runs six samplers on every target, and writes the tables of docs/scoreboard.md.

Each sampler has its default tuning, and starts from `target.draw_initial_points`. A builder takes
a target and returns a function from a seed to the draws u and their number of gradient evaluations.
"""

import argparse
import json
import logging
import warnings
from collections import Counter
from pathlib import Path

import blackjax
import emcee
import jax
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from bayestwin.validation import check, hard_targets, targets
from blackjax.util import run_inference_algorithm
from numpyro.infer import MCMC, NUTS
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.graph.op import Op

CHAIN_COUNT, WARM_UP_LENGTH, CHAIN_LENGTH = 4, 1000, 1000
MCLMC_TUNING_LENGTH, MCLMC_LENGTH = 10_000, 4000  # the tuner uses 30% of its length
MIN_WALKER_COUNT, EMCEE_LENGTH = 32, 1000
PAGE, RESULTS_HEADING = Path(__file__).parents[1] / "docs/scoreboard.md", "## Results"
TARGETS = {target.name: target for target in (*targets, *hard_targets)}


def compile_log_density(target):
    """Return a function from u to the log density and its gradient, as NumPy values."""

    @jax.jit
    def evaluate_packed(u):
        return jax.numpy.append(target.gradient(u), target.log_density(u))

    def evaluate(u):
        packed = np.array(evaluate_packed(u))
        return packed[-1], packed[:-1]

    return evaluate


def build_nutpie(target):
    evaluate = compile_log_density(target)
    model = from_pyfunc(
        target.dim,
        lambda: evaluate,
        lambda *_: lambda u: {"u": np.array(u)},
        [np.dtype(float)],
        [(target.dim,)],
        ["u"],
        make_initial_point_fn=lambda seed: target.draw_initial_points(1, seed)[0],
    )

    def run_sampler(seed):
        tree = nutpie.sample(model, chains=CHAIN_COUNT, cores=1, seed=seed + 1, progress_bar=False)
        return tree["posterior"]["u"].to_numpy(), tree["sample_stats"]["n_steps"].sum()

    return run_sampler


class LogDensityOp(Op):
    """A target's log density and gradient in a PyTensor graph."""

    itypes, otypes = [pt.dvector], [pt.dscalar, pt.dvector]

    def __init__(self, target):
        self.evaluate = compile_log_density(target)

    def perform(self, node, inputs, outputs):
        log_density, outputs[1][0] = self.evaluate(inputs[0])
        outputs[0][0] = np.asarray(log_density)

    def pullback(self, inputs, outputs, cotangents):
        return [cotangents[0] * outputs[1]]


def build_pymc(target):
    with pm.Model() as model:
        pm.Potential("log_density", LogDensityOp(target)(pm.Flat("u", shape=target.dim))[0])

    def run_sampler(seed):
        tree = pm.sample(
            chains=CHAIN_COUNT,
            cores=1,
            nuts_sampler="pymc",
            initvals=[{"u": u} for u in target.draw_initial_points(CHAIN_COUNT, seed)],
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
            compile_kwargs={"mode": "FAST_COMPILE"},  # the graph is one Python call
            model=model,
        )
        return tree["posterior"]["u"].to_numpy(), tree["sample_stats"]["n_steps"].sum()

    return run_sampler


def build_jax_sampler(target, run_chain):
    compiled = jax.jit(run_chain)

    def run_sampler(seed):
        keys = jax.random.split(jax.random.key(seed), CHAIN_COUNT)
        chains = map(compiled, keys, target.draw_initial_points(CHAIN_COUNT, seed))
        u, gradient_counts = zip(*chains, strict=True)
        return np.array(u), np.sum(gradient_counts)

    return run_sampler


def build_numpyro(target):
    def run_chain(key, start):
        kernel = NUTS(potential_fn=lambda u: -target.log_density(u))
        mcmc = MCMC(kernel, num_warmup=WARM_UP_LENGTH, num_samples=CHAIN_LENGTH, progress_bar=False)
        mcmc.run(key, init_params=start, extra_fields=["num_steps"])
        return mcmc.get_samples(), mcmc.get_extra_fields()["num_steps"].sum()

    return build_jax_sampler(target, run_chain)


def build_blackjax_nuts(target):
    def run_chain(key, start):
        warm_up_key, key = jax.random.split(key)
        adaptation = blackjax.window_adaptation(blackjax.nuts, target.log_density)
        (state, parameters), _ = adaptation.run(warm_up_key, start, WARM_UP_LENGTH)
        _, (u, step_counts) = run_inference_algorithm(
            key,
            blackjax.nuts(target.log_density, **parameters),
            CHAIN_LENGTH,
            state,
            transform=lambda state, info: (state.position, info.num_integration_steps),
        )
        return u, step_counts.sum()

    return build_jax_sampler(target, run_chain)


def build_blackjax_mclmc(target):
    def run_chain(key, start):
        initial_key, tuning_key, key = jax.random.split(key, 3)
        state = blackjax.mcmc.mclmc.init(start, target.log_density, initial_key)
        kernel = blackjax.mcmc.mclmc.build_kernel()
        state, tuned, _ = blackjax.mclmc_find_L_and_step_size(
            kernel, MCLMC_TUNING_LENGTH, state, tuning_key, target.log_density
        )
        algorithm = blackjax.mclmc(target.log_density, **tuned._asdict())
        _, u = run_inference_algorithm(
            key, algorithm, MCLMC_LENGTH, state, transform=lambda state, _: state.position
        )
        return u, 2 * MCLMC_LENGTH  # the default integrator evaluates two gradients a step

    return build_jax_sampler(target, run_chain) if target.dim > 1 else None


def build_emcee(target):
    walker_count = max(MIN_WALKER_COUNT, 2 * target.dim + 2)
    stride = walker_count // MIN_WALKER_COUNT  # bounds the memory

    def run_sampler(seed):
        sampler = emcee.EnsembleSampler(
            walker_count, target.dim, target.log_density, vectorize=True
        )
        state = emcee.State(
            target.draw_initial_points(walker_count, seed),
            random_state=np.random.RandomState(seed).get_state(),
        )
        state = sampler.run_mcmc(state, WARM_UP_LENGTH, store=False)
        length = EMCEE_LENGTH // stride
        sampler.run_mcmc(state, length, thin_by=stride, skip_initial_state_check=True)
        return sampler.get_chain().swapaxes(0, 1), walker_count * length * stride

    return run_sampler


BUILDERS = {
    "nutpie": build_nutpie,
    "NumPyro": build_numpyro,
    "BlackJAX NUTS": build_blackjax_nuts,
    "BlackJAX MCLMC": build_blackjax_mclmc,
    "emcee": build_emcee,
    "PyMC": build_pymc,
}


def score_run(target, u, gradient_count):
    verdict = check(target.to_draws(u), target.exact)
    table = verdict.table
    errors = [table[moment] - table[f"exact_{moment}"] for moment in ("mean", "sd")]
    return {
        "status": verdict.status,
        "error": float(np.max(np.abs(errors) / table["exact_sd"].to_numpy())),
        "efficiency": 1000 * float(table["ess"].min() / gradient_count),
    }


def format_statuses(runs):
    counts = Counter(run["status"] for run in runs)
    if len(counts) == 1:
        return runs[0]["status"]
    return ", ".join(f"{count} {status}" for status, count in counts.most_common())


def format_median(runs, key):
    median = float(f"{np.median([run[key] for run in runs]):.2g}")
    return f"{median:,g}" if np.isfinite(median) else "undefined"


def format_table(title, results, format_cell):
    lines = [
        f"### {title}",
        "",
        f"| Target | {' | '.join(BUILDERS)} |",
        "|---" * (len(BUILDERS) + 1) + "|",
    ]
    for name in TARGETS:
        runs = (results.get(f"{sampler}/{name}") for sampler in BUILDERS)
        cells = " | ".join(format_cell(item) if item else "–" for item in runs)
        lines.append(f"| `{name}` | {cells} |")
    return "\n".join(lines)


def write_page(path, results):
    """Replace the results section of the page at `path`."""
    seed_count = max(map(len, results.values()))
    parts = [
        path.read_text(encoding="utf-8").partition(RESULTS_HEADING)[0].rstrip(),
        RESULTS_HEADING,
        f"Seeds per cell: {seed_count}. A dash marks a combination that was not run.",
        format_table("Verdicts", results, format_statuses),
        format_table("Worst error", results, lambda runs: format_median(runs, "error")),
        format_table(
            "Effective draws per 1,000 gradients",
            results,
            lambda runs: format_median(runs, "efficiency"),
        ),
    ]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--samplers", nargs="*", choices=BUILDERS, default=BUILDERS)
    parser.add_argument("--targets", nargs="*", choices=TARGETS, default=TARGETS)
    parser.add_argument("--results", type=Path, help="a JSON file from which a run resumes")
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    path = options.results
    results = json.loads(path.read_text()) if path and path.exists() else {}
    for sampler in options.samplers:
        for name in options.targets:
            runs = results.setdefault(f"{sampler}/{name}", [])
            if len(runs) < options.seeds and (run_sampler := BUILDERS[sampler](TARGETS[name])):
                for seed in range(len(runs), options.seeds):
                    runs.append(score_run(TARGETS[name], *run_sampler(seed)))
                    if path:
                        path.write_text(json.dumps(results))
    write_page(options.page, results)


if __name__ == "__main__":
    main()
