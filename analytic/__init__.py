"""Models as immutable values, their exact posteriors, model selection and spectra."""

from .bases import (
    Basis,
    CalendarFourier,
    DampedSlope,
    Features,
    Fourier,
    Groups,
    Linear,
    Polynomial,
    RandomWalk,
    SeasonalDrift,
    SmoothCurve,
)
from .bases.formula import FormulaTerm
from .coin import Coin
from .conjugate_regression import RegressionPosterior
from .errors import InputError
from .gamma_poisson import GammaPoisson
from .group_comparison import GroupComparison, GroupDifference, GroupEstimate, compare_groups
from .hierarchical.regression_posterior import HierarchicalPosterior
from .inputs.observations import Rows
from .layout import Variable, VariableLayout
from .model import Model, Simulation
from .noise import UnknownSigma
from .normal_mean import NormalMean, NormalMeanMixturePosterior, NormalMeanPosterior
from .posterior import Estimate, Posterior, ScalarPosterior
from .prediction import Prediction
from .regression import Regression
from .scale_priors import HalfCauchy, HalfNormal, LogNormal, ScalePrior
from .selection.automatic_model import choose_model
from .selection.bias_variance import BiasVariance, bias_variance, gram, simulate_bias_variance
from .selection.cross_validation import CrossValidation, cross_validate
from .selection.leave_one_out import LeaveOneOut, loo
from .selection.model_comparison import Comparison, compare
from .selection.splitters import Forward, HoldOut
from .selection.tuning import tune
from .serialization import (
    load_legacy_pickle,
    load_model,
    load_posterior,
    model_to_json,
    save_model,
    save_posterior,
)
from .spectra.period_search import PeriodSearch, find_period, search_period
from .spectra.periodogram import Periodogram, periodogram

__all__ = [
    "Basis",
    "BiasVariance",
    "CalendarFourier",
    "Coin",
    "Comparison",
    "CrossValidation",
    "DampedSlope",
    "Estimate",
    "Features",
    "FormulaTerm",
    "Forward",
    "Fourier",
    "GammaPoisson",
    "GroupComparison",
    "GroupDifference",
    "GroupEstimate",
    "Groups",
    "HalfCauchy",
    "HalfNormal",
    "HierarchicalPosterior",
    "HoldOut",
    "InputError",
    "LeaveOneOut",
    "Linear",
    "LogNormal",
    "Model",
    "NormalMean",
    "NormalMeanMixturePosterior",
    "NormalMeanPosterior",
    "PeriodSearch",
    "Periodogram",
    "Polynomial",
    "Posterior",
    "Prediction",
    "RandomWalk",
    "Regression",
    "RegressionPosterior",
    "Rows",
    "ScalarPosterior",
    "ScalePrior",
    "SeasonalDrift",
    "Simulation",
    "SmoothCurve",
    "UnknownSigma",
    "Variable",
    "VariableLayout",
    "bias_variance",
    "choose_model",
    "compare",
    "compare_groups",
    "cross_validate",
    "find_period",
    "gram",
    "load_legacy_pickle",
    "load_model",
    "load_posterior",
    "loo",
    "model_to_json",
    "periodogram",
    "save_model",
    "save_posterior",
    "search_period",
    "simulate_bias_variance",
    "tune",
]
