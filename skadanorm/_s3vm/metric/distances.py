"""Squared distances and RBF values from blocks of rows to fixed centres."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import LARGEST_VALUE
from skadanorm._s3vm.metric.columns import select_columns, used_columns
from skadanorm._s3vm.metric.origin import add_to_rows, dense_origin, sparse_origin

# Large enough for BLAS to run at full speed, small enough to stay in the cache.
BLOCK_ELEMENTS = 2**21
# exp(-50) is nothing beside 1, and smaller values turn into slow subnormal numbers.
LARGEST_EXPONENT = 50.0
# But it counts beside exp(-30): a row this far from every centre gets exact values.
FAR_EXPONENT = 30.0
# Expanding |x - c|^2 cancels terms of this size; float32 then keeps four digits.
FLOAT32_REACH = 1e3
_LARGEST = LARGEST_VALUE[np.dtype(np.float32)]


class Distances:
    """Measures `gamma * |x - centre|^2` for every centre, one matrix product a block.

    Coordinates are taken from an origin among the centres, so that data far
    from zero loses no precision. With `gamma=None`, it is set to the inverse of a
    typical squared distance.
    """

    def __init__(
        self, centers: Matrix, gamma: float | None = None, dtype: Any = np.float64
    ) -> None:
        self.n_centers, self.n_features = centers.shape
        self.is_sparse = sp.issparse(centers)
        if self.is_sparse:
            self.origin = sparse_origin(centers)
            centers = add_to_rows(centers, -self.origin)
        else:
            self.origin = dense_origin(centers, dtype)
            centers = centers - self.origin
        norms = row_norms(centers, squared=True)
        self.gamma = 1 / _typical(norms) if gamma is None else gamma
        self._is_small = self._suits_float32(norms)
        self.dtype = np.dtype(dtype if self._is_small else np.float64)
        self._norms = self.gamma * norms
        if self.is_sparse:
            self._columns = used_columns(centers)
            centers = select_columns(centers, self._columns)
            self._transposed = (centers * (-2 * self.gamma)).T.tocsr()
        else:
            self._augmented = np.empty((len(norms), self.n_features + 2), self.dtype)
            np.multiply(centers, -2 * self.gamma, out=self._augmented[:, :-2])
            self._augmented[:, -2], self._augmented[:, -1] = self.gamma, self._norms

    def __call__(self, block: Matrix) -> Array:
        """Return the scaled squared distances; rounding may leave some below zero."""
        return self.measure(self.shift(block))

    def blocks(self, X: Matrix, n_rows: int) -> list[slice]:
        """Cut `n_rows` rows of X into blocks of bounded memory."""
        stays_sparse = self.is_sparse and sp.issparse(X)
        width = max(self.n_centers, 1 if stays_sparse else self.n_features)
        size = max(BLOCK_ELEMENTS // width, 1)
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def shift(self, block: Matrix) -> Matrix:
        """Return the rows as seen from the origin, in the form `measure` takes.

        Dense rows gain two columns, their squared norm and 1.
        """
        if self.is_sparse:
            return add_to_rows(sp.csr_matrix(block, dtype=np.float64), -self.origin)
        shifted = np.empty((block.shape[0], self.n_features + 2), self.dtype)
        rows = block.toarray() if sp.issparse(block) else block
        np.subtract(rows, self.origin.astype(self.dtype), out=shifted[:, :-2])
        shifted[:, -2], shifted[:, -1] = row_norms(shifted[:, :-2], squared=True), 1
        return shifted

    def measure(self, shifted: Matrix) -> Array:
        """Return the scaled squared distances of rows that are shifted."""
        with np.errstate(over="ignore"):  # an infinite distance is a fine answer
            if not self.is_sparse:
                return shifted @ self._augmented.T
            row_terms = self.gamma * row_norms(shifted, squared=True)
        shifted = select_columns(shifted, self._columns)
        distances = safe_sparse_dot(shifted, self._transposed, dense_output=True)
        distances += row_terms[:, np.newaxis]
        distances += self._norms
        return distances

    def nearest(
        self, shifted: Matrix, penalties: Array, is_barred: Array | None = None
    ) -> tuple[Array, Array]:
        """Return each row's centre of least scaled distance plus penalty.

        Its squared distance, unscaled, is returned too. Float32 is enough for both.
        """
        if self._is_small and shifted[:, -2].max(initial=0) < _LARGEST**2:
            augmented = self._augmented.astype(np.float32)
            augmented[:, -1] += penalties.clip(max=1e30)
            with np.errstate(over="ignore"):
                distances = shifted.astype(np.float32, copy=False) @ augmented.T
        else:
            distances = self.measure(shifted) + penalties
        if is_barred is not None:
            distances[is_barred] = np.inf
        nearest = distances.argmin(axis=1)
        least = distances[np.arange(len(nearest)), nearest] - penalties[nearest]
        return nearest, least / self.gamma

    def kernel(self, block: Matrix) -> Array:
        """Return the RBF kernel between the rows and the centres.

        It is float64 if some row is far from every centre, and else of `self.dtype`.
        """
        exponents = self(block)
        # Under wide kernels one column settles it, without a pass over the others.
        if not (exponents[:, :1] > FAR_EXPONENT).any():
            return decay(exponents)
        far = np.flatnonzero(exponents.min(axis=1) > FAR_EXPONENT)
        if len(far) == 0:
            return decay(exponents)
        exact = np.exp(-exponents[far].astype(np.float64))
        kernel = decay(exponents).astype(np.float64, copy=False)
        kernel[far] = exact
        return kernel

    def _suits_float32(self, norms: Array) -> bool:
        limit = _LARGEST
        return (
            not self.is_sparse
            and limit**-2 < self.gamma < limit**2
            and np.abs(self.origin).max() < limit
            and self.gamma * norms.max(initial=0) < FLOAT32_REACH
        )


def decay(exponents: Array) -> Array:
    """Replace each value by exp(-value), in place, but by no less than exp(-50)."""
    np.negative(exponents, out=exponents)
    np.clip(exponents, -LARGEST_EXPONENT, 0, out=exponents)
    return np.exp(exponents, out=exponents)


def pairwise_distances(centers: Matrix) -> Array:
    """Return all squared distances between the centres, in float64."""
    to_centers = Distances(centers)
    distances = to_centers(centers)
    distances /= to_centers.gamma
    np.fill_diagonal(distances, 0)
    return np.maximum(distances, 0, out=distances)


def _typical(norms: Array) -> float:
    positive = norms[norms > np.finfo(np.float64).tiny]
    return float(np.median(positive)) if len(positive) else 1.0
