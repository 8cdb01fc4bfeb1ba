"""Basis functions and the design matrix."""

from .base import Basis, Sum
from .features import Features
from .fourier import Fourier
from .groups import Groups
from .linear import Linear
from .polynomial import Polynomial
from .seasonal import CalendarFourier, SeasonalDrift
from .smooth_curve import SmoothCurve
from .stochastic import DampedSlope, RandomWalk

__all__ = [
    "Basis",
    "CalendarFourier",
    "DampedSlope",
    "Features",
    "Fourier",
    "Groups",
    "Linear",
    "Polynomial",
    "RandomWalk",
    "SeasonalDrift",
    "SmoothCurve",
    "Sum",
]
