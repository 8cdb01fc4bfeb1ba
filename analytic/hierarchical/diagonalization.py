"""The fast path for one large basis with an unknown scale, such as a long Fourier series.

The basis's z has the prior N(0, I), which a rotation preserves. One SVD finds the rotation that
makes its block of the Gram matrix diagonal, for every θ at once. The precision matrix is then an
arrowhead, [[D, B], [Bᵀ, C]] with D diagonal and C small, so a node costs P² operations and not P³
(Greengard, Hoskins, Margossian, Gabry, Gelman and Vehtari, 2023).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..bases.design_matrix import Design
from ..inputs.arrays import Array
from ..integration import AffineMap, ConditionallyGaussianModel
from ..integration.elimination import GaussianSystem
from ..integration.integrand import Evaluation
from ..integration.triangular import factor_cholesky, invert_cholesky
from ..numerics.lapack import lapack
from .preconditioning import Preconditioner

_MIN_DIAGONAL_SIZE = 32
_MAX_BORDER_FRACTION = 0.125  # the other columns, relative to the diagonalized ones


def diagonalize_largest_term(design: Design, conditioner: Preconditioner) -> Preconditioner:
    """Rotate the largest term that has an unknown scale, if that is faster."""
    term = max(design.scale_terms, key=lambda term: term.size, default=None)
    if (
        term is None
        or design.group_terms
        or term.size < max(_MIN_DIAGONAL_SIZE, (design.size - term.size) / _MAX_BORDER_FRACTION)
        or (conditioner.center != design.prior_mean)[term.span].any()
    ):
        return conditioner
    span, fixed, transform = term.span, conditioner.is_fixed, conditioner.transform.copy()
    # Orthogonalizing against a column with a proper prior would make that prior fill the block.
    transform[fixed & ~design.flat, span] = 0
    # Rotating a square root of the Gram matrix keeps the result positive semidefinite.
    root = compute_square_root(replace(conditioner, transform=transform).transform_gram())
    left, singular_values, right = np.linalg.svd(root[:, span])
    root, diagonal = left.T @ root, np.arange(len(singular_values))
    root[:, span] = 0
    root[diagonal, span.start + diagonal] = singular_values
    rows = sparse.csr_array(root)
    transform[span, span] = design.prior_sd[span, None] * right.T
    transform[fixed, span] = transform[fixed, span] @ right.T
    return replace(conditioner, transform=transform, gram=(rows.T @ rows).toarray(), diagonal=span)


def compute_square_root(gram: Array) -> Array:
    """Compute R, with RᵀR = `gram` and as many rows as its rank, by pivoted Cholesky."""
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    factor, pivots, rank, _ = lapack.dpstrf(gram / norms / norms[:, None], tol=1e-14)
    root = np.zeros((max(rank, 1), len(gram)))
    root[:rank, pivots - 1] = np.triu(factor[:rank]) * norms[pivots - 1]
    return root


@dataclass(frozen=True, eq=False)
class ArrowheadModel(ConditionallyGaussianModel):
    """A model whose precision is diagonal among the z in `diagonal`, with dense outputs.

    With G = [−D⁻¹B; I] and the Schur complement S = C − BᵀD⁻¹B, cov z = diag(D⁻¹, 0) + G S⁻¹ Gᵀ.
    No output may have two terms in the same z.
    """

    diagonal: slice = slice(0)

    @cached_property
    def system(self) -> GaussianSystem:
        """The factorization alone: dense outputs would fill it in."""
        return self._marginal_model.system

    @property
    def cost(self) -> float:
        product_count = self.outputs.matrix.nnz * (len(self._border) + 1)
        return self._marginal_model.cost + 8 * len(self.outputs) + product_count / 100

    @np.errstate(all="ignore")
    def evaluate(self, nodes: Array, *, with_moments: bool = True) -> Evaluation:
        result = self._marginal_model.evaluate(nodes, with_moments=False)
        if not with_moments:
            return result
        means, variances = self._compute_output_moments(self.evaluate_terms(nodes).coefficients)
        return result._replace(
            means=np.hstack([result.means, means]),
            variances=np.hstack([result.variances, variances]),
        )

    @cached_property
    def _marginal_model(self) -> ConditionallyGaussianModel:
        return ConditionallyGaussianModel(
            self.evaluate_terms,
            self.quadratic,
            AffineMap.create_empty(),
            self.draw_starts,
            self.coordinate_names,
            self.supports,
        )

    @cached_property
    def _border(self) -> np.ndarray:
        """The indices in [z; 1] that are outside the diagonal block. The constant is last."""
        return np.delete(np.arange(self.quadratic.latent_count + 1), self.diagonal)

    @cached_property
    def _assembly(self) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """The map from products of two coefficients to G's border columns and then its diagonal."""
        form, width = self.quadratic, len(self._border) + 1
        gram, position = form.gram.tocoo(), np.full(form.latent_count + 1, width - 1)
        position[self._border] = np.arange(width - 1)
        rows, columns = form.latent[gram.row], form.latent[gram.col]
        is_kept = (position[columns] < width - 1) | (rows == columns)
        assert (is_kept | (position[rows] < width - 1)).all(), "the block must be diagonal"
        base = form.coefficient.max() + 1
        pairs = form.coefficient[gram.row] * base + form.coefficient[gram.col]
        products, product_index = np.unique(pairs[is_kept], return_inverse=True)
        elements = (rows * width + position[columns])[is_kept]
        shape = len(position) * width, len(products)
        matrix = sparse.csr_array((gram.data[is_kept], (elements, product_index)), shape=shape)
        return matrix, *np.divmod(products, base)

    @cached_property
    def _dense_outputs(self) -> tuple[Array, Array]:
        matrix = self.outputs.matrix.toarray()
        return matrix.T, np.square(matrix).T

    def _compute_output_moments(self, coefficients: Array) -> tuple[Array, Array]:
        (assembly, first, second), border, count = self._assembly, self._border, len(coefficients)
        elements = (assembly @ (coefficients[:, first] * coefficients[:, second]).T).T
        elements = elements.reshape(count, -1, len(border) + 1)
        inverse_diagonal = np.zeros(elements.shape[:2])
        inverse_diagonal[:, self.diagonal] = 1 / elements[:, self.diagonal, -1]
        columns = elements[:, :, :-1]
        loadings = (
            -inverse_diagonal[:, :, None] * columns
        )  # G, with one more column for the constant
        loadings[:, border, np.arange(len(border))] = 1
        schur = loadings.mT @ columns
        covariance = invert_cholesky(factor_cholesky(schur[:, :-1, :-1].copy()))
        border_mean = -(covariance @ schur[:, :-1, -1:])[..., 0]

        (matrix, squares), latent = self._dense_outputs, self.outputs.latent
        scales = coefficients[:, self.outputs.coefficient]
        scaled = (scales[:, :, None] * loadings[:, latent]).mT.reshape(-1, len(latent))
        projected = (scaled @ matrix).reshape(count, len(border), -1)
        slopes = projected[:, :-1]
        means = projected[:, -1] + np.einsum("nf,nfr->nr", border_mean, slopes)
        variances = (scales**2 * inverse_diagonal[:, latent]) @ squares
        return means, variances + np.einsum("nfr,nfr->nr", covariance @ slopes, slopes)
