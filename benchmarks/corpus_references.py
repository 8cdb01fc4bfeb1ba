"""Stores the moments that long NUTS runs give for the corpus of `solve`, with their errors.

python benchmarks/corpus_references.py [NAME …]    # by default, those not yet stored
"""

import json
import sys
from pathlib import Path

import numpy as np
import nutpie
from arviz_stats.base.array import array_stats

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from models.solve.corpus import PROGRAMS, REFERENCE_PATH, build_program

MAX_ELEMENT_COUNT = 4  # per variable


def summarize_draws(draws):
    """Return [flat index, mean, its error, sd, its error] for evenly spaced elements."""
    draws = draws.reshape(*draws.shape[:2], -1)
    for index in np.unique(np.linspace(0, draws.shape[2] - 1, MAX_ELEMENT_COUNT).astype(int)):
        values = draws[..., index]
        mean, sd = values.mean(), values.std()
        errors = [sd * array_stats.mcse(values / sd, method=method) for method in ("mean", "sd")]
        yield [int(index), *(float(f"{value:.7g}") for value in (mean, errors[0], sd, errors[1]))]


def main():
    references = json.loads(REFERENCE_PATH.read_text()) if REFERENCE_PATH.exists() else {}
    for name in sys.argv[1:] or [name for name in PROGRAMS if name not in references]:
        model = build_program(name)
        names = [variable.name for variable in model.free_RVs]
        tree = nutpie.sample(
            nutpie.compile_pymc_model(model, var_names=names),
            draws=10_000,
            tune=1000,
            chains=4,
            seed=1,
            target_accept=0.95,
            progress_bar=False,
        )
        print(name, int(tree.sample_stats["diverging"].sum()), "divergences", flush=True)
        references[name] = {key: list(summarize_draws(tree.posterior[key].values)) for key in names}
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in references.items()]
        REFERENCE_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
