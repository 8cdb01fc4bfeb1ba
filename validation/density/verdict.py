"""The result of a density check."""

import math
from dataclasses import dataclass

from ..check_result import CheckResult


@dataclass(frozen=True, repr=False, eq=False)
class DensityVerdict(CheckResult):
    """Whether a PyMC model has the exact posterior. It is true only for a pass.

    Attributes
    ----------
    status : {"pass", "fail", "inconclusive"}
    reasons : tuple of str
        Why the status is not a pass.
    offset : float
        The model's log density minus the exact one. NaN unless the status is a pass.
    log_evidence : float
        The exact log evidence, which `offset` equals unless the model omits a constant.
    tolerance : float
        The error that rounding can cause in `offset`, at the median test point.
    notes : tuple of str
        How the model's variables were interpreted, if not as they are.
    """

    offset: float = math.nan
    log_evidence: float = math.nan
    tolerance: float = math.nan
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """The outcome, in one or two sentences."""
        if self.status == "fail":
            return "the PyMC model does not have the exact posterior, whatever samples it."
        if self.status == "inconclusive":
            return "the PyMC model's density cannot be compared with the exact one."
        constant = (
            f"Their log densities differ by the constant {self.offset:.10g} (to within "
            f"{self.tolerance:.1g}), and the log evidence is {self.log_evidence:.10g}."
        )
        return " ".join(["the PyMC model has the exact posterior.", constant, *self.notes])
