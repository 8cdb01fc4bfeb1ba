"""Draws, samplers and PyMC models against the exact posterior. PyMC is imported only if needed."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..analytic.numerics.threads import single_blas_thread
from .calibration.result import Calibration
from .calibration.simulation import calibrate
from .density.comparison import check_density
from .density.twin_check import check_twin
from .density.verdict import DensityVerdict
from .draws.checking import assert_matches, check
from .draws.verdict import Verdict
from .sampling_targets.target import Target

if TYPE_CHECKING:
    from .target_catalog import hard_targets, targets

__all__ = [
    "Calibration",
    "DensityVerdict",
    "Target",
    "Verdict",
    "assert_matches",
    "calibrate",
    "check",
    "check_density",
    "check_twin",
    "hard_targets",
    "targets",
]


def __getattr__(name: str) -> object:
    """Build the targets on first use."""
    if name not in ("hard_targets", "targets"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # On a busy machine, threads make the targets' small factorizations slow.
    return getattr(single_blas_thread(import_module)(".target_catalog", __name__), name)


def __dir__() -> list[str]:
    return __all__
