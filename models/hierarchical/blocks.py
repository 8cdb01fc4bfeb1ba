"""Splits the coefficients into blocks that share a scale, and orders them for sampling.

Each block is standardized given the earlier ones, with the later ones integrated out at typical
scales. The last block is therefore exact at any scales, and an earlier one is accurate as far as
the later scales are well determined. So small blocks come first, and a factor with many levels
last.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ...analytic.bases.design_matrix import Design
from ...analytic.scale_priors import ScalePrior

_MAX_ROTATED_LEVEL_COUNT = 100  # of the largest factor


class BlockShape(NamedTuple):
    """The structure of a block, apart from its size and its numbers.

    Attributes
    ----------
    kind : {"rotated", "fixed", "diagonal"}
        A rotated block is standardized along the eigenvectors of its data precision. The fixed
        block holds the dense coefficients whose prior has no unknown `tau0`, flat ones included. A
        diagonal block is an effect of the largest factor, whose levels are conditionally
        independent.
    effect, effect_count : int
        The block's index among a run of correlated effects, and the length of that run.
    """

    kind: Literal["rotated", "fixed", "diagonal"]
    effect: int = 0
    effect_count: int = 1


@dataclass(frozen=True)
class Block:
    """Coefficients that share a scale.

    Attributes
    ----------
    shape : BlockShape
    columns : ndarray of int
        Their indices among the dense columns, followed by the group columns.
    scale : float or ScalePrior
    scale_name : str
        The variable of an unknown scale, or "".
    effect_name : str
        The variable of a group effect, or "" for dense coefficients.
    correlation_name : str
        The variable of the correlations, in the first block of a correlated run.
    eta : float
        The LKJ concentration of those correlations.
    """

    shape: BlockShape
    columns: np.ndarray
    scale: float | ScalePrior = 1.0
    scale_name: str = ""
    effect_name: str = ""
    correlation_name: str = ""
    eta: float = 1.0


def list_blocks(design: Design) -> list[Block]:
    """List the blocks of `design` in sampling order."""
    indices = np.arange(design.size)
    is_fixed = np.ones(design.size, dtype=bool)
    runs: list[list[Block]] = []
    for term in design.scale_terms:
        is_fixed[term.span] = False
        prior = term.basis.tau0
        assert isinstance(prior, ScalePrior)
        runs.append([Block(BlockShape("rotated"), indices[term.span], prior, term.scale_name)])

    largest = max(design.group_terms, key=lambda term: len(term.levels), default=None)
    diagonal, start = [], design.size
    for term in design.group_terms:
        is_diagonal = term is largest and len(term.levels) > _MAX_ROTATED_LEVEL_COUNT
        kind, count = "diagonal" if is_diagonal else "rotated", len(term.effect_names)
        correlation, scales = term.correlation_variable, term.scale_variables
        run = [
            Block(
                BlockShape(kind, index, count) if correlation else BlockShape(kind),
                np.arange(start, start := start + len(term.levels)),
                term.scales[index],
                scales[index].name if index in scales else "",
                variable.name,
                correlation.name if correlation and index == 0 else "",
                term.basis.eta,
            )
            for index, variable in enumerate(term.effect_variables)
        ]
        if is_diagonal:
            diagonal = run
        else:
            runs.append(run)
    runs.sort(key=lambda run: len(run[0].columns))
    fixed = [Block(BlockShape("fixed"), indices[is_fixed])] if is_fixed.any() else []
    return [*(block for run in runs for block in run), *fixed, *diagonal]
