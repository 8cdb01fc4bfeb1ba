"""The PyMC twin of each model, sampling, and `solve`. PyMC is imported when it is first needed."""

from typing import TYPE_CHECKING

from .exact_solution import solve
from .registry import build, build_compact, get_twin, register_twin
from .sampling import sample
from .twins import CompactModel, Twin

if TYPE_CHECKING:
    from .graph.posterior import SolvedPosterior

__all__ = [
    "CompactModel",
    "SolvedPosterior",
    "Twin",
    "build",
    "build_compact",
    "get_twin",
    "register_twin",
    "sample",
    "solve",
]


def __getattr__(name: str) -> type[SolvedPosterior]:
    if name != "SolvedPosterior":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .graph.posterior import SolvedPosterior  # imports PyMC

    return SolvedPosterior
