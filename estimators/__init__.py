"""A scikit-learn estimator. This package needs scikit-learn, and no other package imports it."""

from .bayesian_regressor import BayesianRegressor

__all__ = ["BayesianRegressor"]
