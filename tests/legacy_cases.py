"""The cases in legacy_cases.pickle, which this script writes when run with release 0.1.0.

The file maps each case's name to its pickles, by protocol, and to the numbers that 0.1.0 computed.
"""

import math
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from bayestwin.analytic import (
    Basis,
    Coin,
    Features,
    Fourier,
    GammaPoisson,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
)

INDEX = np.arange(24.0)
Y = 3 + np.sin(INDEX) + np.cos(INDEX**2) / 4
WEIGHTS = INDEX % 4 / 2
DATES = np.datetime64("2020-01-01") + 9 * np.arange(24)
TABLE = pd.DataFrame({"a": INDEX, "b": np.cos(INDEX), "date": DATES})


def compute_square(x):
    return x**2


@dataclass(frozen=True, repr=False)
class Step(Basis):
    threshold: float
    tau0: float = math.inf

    def names(self, predictors):
        return ["step"]

    def columns(self, x):
        return (x[:, None] > self.threshold) * 1.0


UNKNOWN = UnknownSigma()
CASES = {
    "coin": (Coin(2, 3), (Y > 3,)),
    "counts": (GammaPoisson(2, 1), (INDEX,)),
    "mean": (NormalMean(1, 3, sigma=UnknownSigma(4, 0.5)), (Y, WEIGHTS)),
    "weights": (
        Regression(Polynomial(2, [math.inf, 1]) + Fourier(2, 6, 2, 2, 9, 0.1), sigma=UNKNOWN),
        (INDEX, Y, WEIGHTS),
    ),
    "dates": (
        Regression(Polynomial(1, origin=DATES[0], scale="1y") + Fourier(1, "60d"), sigma=0.3),
        (DATES, Y),
    ),
    "table": (Regression(Linear(2, 1), sigma=UnknownSigma.flat(), intercept=False), (TABLE, Y)),
    "matrix": (Regression(Linear(), sigma=1, intercept_tau=2), (TABLE[["a", "b"]].to_numpy(), Y)),
    "calendar years": (Regression(Polynomial(3), sigma=UNKNOWN), (2000 + INDEX, Y)),
    "ufuncs": (Regression(Features({"s": np.sin, "t": np.tanh}, 2), sigma=1), (INDEX, Y)),
    "user code": (Regression(Features([compute_square]) + Step(5, 2), sigma=1), (INDEX, Y)),
}


def select_rows(data, start, stop):
    return [column[start:stop] for column in data]


def summarize_posterior(exact, data):
    predicted = exact.predict(data[0]).sd_y if isinstance(exact.model, Regression) else []
    return np.hstack([exact.n, exact.mean, exact.sd, exact.log_evidence, predicted]).tolist()


def create_stored_cases():
    stored = {}
    for name, (model, data) in CASES.items():
        exact = model.fit(*select_rows(data, 0, 10)).update(*select_rows(data, 10, 20))
        expected = summarize_posterior(exact, data)  # also fills the cached properties
        protocols = range(6) if name in ("coin", "calendar years", "ufuncs") else [5]
        stored[name] = {
            "posteriors": [pickle.dumps(exact, protocol) for protocol in protocols],
            "model": pickle.dumps(model, 4),
            "parameters": exact.parameters,
            "expected": expected,
            "updated": summarize_posterior(exact.update(*select_rows(data, 20, 24)), data),
        }
    prior = Regression(Linear(2), sigma=1, intercept_tau=1).fit([], [])
    stored["container"] = pickle.dumps({"prior": prior, "models": [Coin(), NormalMean(sigma=2)]})
    return stored


if __name__ == "__main__":
    import legacy_cases  # so that the pickles name this module, not __main__

    Path(sys.argv[1]).write_bytes(pickle.dumps(legacy_cases.create_stored_cases()))
