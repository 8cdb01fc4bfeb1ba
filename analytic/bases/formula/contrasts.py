"""The choice of which categorical factors omit their reference level.

Write a⁻ for the columns of a without its reference level. The indicators of a span 1 + a⁻, and
those of a:b span 1 + a⁻ + b⁻ + a⁻:b⁻. Each term contributes the summands that no earlier term
with the same numeric factors has, and X + X:a⁻ is merged back into X:a. So `1 + a + a:b` gives
1, a⁻ and a:b⁻. This is the algorithm of patsy, which keeps the design at full rank.
"""

from collections.abc import Callable, Iterable
from itertools import combinations

from .expansion import Term
from .syntax import Expression

type _Coding = dict[Expression, bool]  # whether each categorical factor keeps every level


def choose_contrasts(
    terms: Iterable[Term], is_categorical: Callable[[Expression], bool]
) -> list[tuple[Term, tuple[int, ...]]]:
    """Return each term to encode, with the indices of the factors that keep every level.

    `terms` are in increasing order, and include () if there is an intercept, which is not returned.
    """
    spanned: set[frozenset[Expression]] = set()
    coded_terms = []
    for term in terms:
        categorical = [factor for factor in term if is_categorical(factor)]
        numeric = frozenset(term).difference(categorical)
        codings: list[_Coding] = []
        for size in range(len(categorical) + 1):
            for subset in combinations(categorical, size):
                if numeric.union(subset) not in spanned:
                    spanned.add(numeric.union(subset))
                    codings.append(dict.fromkeys(subset, False))
        for coding in _merge_codings(codings):
            factors = tuple(factor for factor in term if factor in numeric or factor in coding)
            full_rank = tuple(index for index, factor in enumerate(factors) if coding.get(factor))
            if factors:
                coded_terms.append((factors, full_rank))
    return coded_terms


def _merge_codings(codings: list[_Coding]) -> list[_Coding]:
    merged = []
    for index, shorter in enumerate(codings):
        for longer in codings[index + 1 :]:
            added = [factor for factor in longer if factor not in shorter]
            if len(added) == 1 and not longer[added[0]] and shorter.items() <= longer.items():
                longer[added[0]] = True
                break
        else:
            merged.append(shorter)
    return merged
