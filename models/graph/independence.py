"""Groups the coordinates into parts that are independent in the posterior.

Each element of each expression is labelled with one coordinate on which it depends. Wherever two
labels meet in one element, their coordinates are linked. The parts are the connected components.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...analytic.integration.forms import Indices, get_shape
from .expression import Elementwise, Expression, Gather, Input, Linear, sort_ancestors

NO_LABEL = -1


class DependencyGraph:
    """The links between `dim` coordinates."""

    def __init__(self, dim: int) -> None:
        self._dim = dim
        self._links = [np.empty((2, 0), np.intp)]

    def link(self, *labels: Indices) -> Indices:
        """Link corresponding labels, and return one label for each element."""
        merged = np.max(np.broadcast_arrays(*labels), axis=0)
        for own in np.broadcast_arrays(*labels):
            is_new = (own != merged) & (own != NO_LABEL)
            self._links.append(np.array([own[is_new], merged[is_new]]))
        return merged

    def link_rows(self, matrix: sparse.csr_array, labels: Indices) -> Indices:
        """Link the labels of the columns that each row uses, and return one label per row."""
        entries = sparse.coo_array(matrix)
        merged = np.full(get_shape(matrix)[0], NO_LABEL)
        np.maximum.at(merged, entries.row, labels[entries.col])
        self.link(merged[entries.row], labels[entries.col])
        return merged

    def label(self, outputs: Sequence[Expression]) -> list[Indices]:
        """Label the elements of `outputs`."""
        labels: dict[Expression, Indices] = {}
        for node in sort_ancestors(outputs):
            args = [labels[arg] for arg in node.args]
            if isinstance(node, Input):
                labels[node] = np.arange(node.span.start, node.span.stop)
            elif isinstance(node, Gather):
                labels[node] = np.concatenate(args)[node.indices]
            elif isinstance(node, Linear):
                labels[node] = self.link_rows(sparse.csr_array(node.matrix), args[0])
            elif isinstance(node, Elementwise):
                labels[node] = self.link(*args) if len(args) > 1 else args[0]
            else:
                used = np.unique(np.concatenate([[NO_LABEL], *args]))
                labels[node] = np.full(node.size, self.link(used, used[-1:])[0])
        return [labels[output] for output in outputs]

    def find_parts(self) -> Indices:
        """Number the parts. The result maps a label to its part, and `NO_LABEL` to itself."""
        rows, columns = np.hstack(self._links)
        graph = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (self._dim,) * 2)
        return np.append(connected_components(graph, directed=False)[1], NO_LABEL)
