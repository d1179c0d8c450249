"""Weighted groups of rows: what the solver keeps in place of the rows themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.labels import UNLABELED
from skadanorm._data.row_order import distinct_rows
from skadanorm._s3vm.metric.columns import combine_rows
from skadanorm._s3vm.metric.origin import add_to_rows, sparse_origin
from skadanorm._s3vm.sketch.exemplars import N_EXEMPLARS, draw_exemplars

# Below this width, or above this density, BLAS beats a sparse product.
SPARSE_MIN_FEATURES = 1000
SPARSE_MAX_DENSITY = 0.05
# A mean of sparse rows fills up. It keeps this many of its largest entries, or as many
# as its longest row has.
SPARSE_CENTER_ENTRIES = 512
N_PROBES = 128  # rows or prototypes: enough to estimate a mean or a median by

Transform: TypeAlias = Callable[[Matrix], Matrix]


@dataclass(frozen=True)
class Prototypes:
    """Groups of rows, each of one class. A single row is a group of spread 0."""

    centers: Matrix  # float64
    weights: Array  # summed sample weights
    spreads: Array  # mean squared distance of the rows from the centre
    codes: Array
    exemplars: Matrix | None = None  # N_EXEMPLARS rows for each prototype in turn

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Any) -> "Prototypes":
        """Return the prototypes that an index array, mask or slice selects."""
        fields = self.centers, self.weights, self.spreads, self.codes
        centers, weights, spreads, codes = (field[which] for field in fields)
        exemplars = self.exemplars
        if exemplars is not None:
            slots = np.arange(exemplars.shape[0]).reshape(-1, N_EXEMPLARS)
            exemplars = exemplars[slots[which].ravel()]
        return Prototypes(centers, weights, spreads, codes, exemplars)

    def probes(self) -> "Prototypes":
        """Return enough of them to estimate a mean or a median by."""
        return self.take(slice(None, None, len(self) // N_PROBES + 1))

    def with_exemplars(self) -> "Prototypes":
        """Lacking exemplars, take the centres, which is exact for single rows."""
        if self.exemplars is not None:
            return self
        owners = np.arange(len(self)).repeat(N_EXEMPLARS)
        return replace(self, exemplars=self.centers[owners])

    def recoded(self, positions: Array) -> "Prototypes":
        """Return them with `positions[i]` for class code i."""
        codes = np.append(positions, UNLABELED).astype(np.int32)[self.codes]
        return replace(self, codes=codes)

    def distinct(self) -> "Prototypes":
        """Merge copies of a single row, and order the prototypes by content."""
        apart = self.codes.max(initial=0) + 1 + np.arange(len(self), dtype=np.int32)
        kinds = np.where(self.spreads > 0, apart, self.codes)
        kept, weights = distinct_rows(self.centers, kinds, self.weights)
        return replace(self.take(kept), weights=weights)

    def as_rows(self) -> "Rows":
        """Return the distinct exemplars, or else the centres, as weighted rows."""
        if self.exemplars is None:
            return Rows(self.centers, np.arange(len(self)), self.codes, self.weights)
        weights = self.weights.repeat(N_EXEMPLARS) / N_EXEMPLARS
        return Rows.distinct_of(self.exemplars, self.codes.repeat(N_EXEMPLARS), weights)

    def to_record(self) -> Record:
        """Return the fields as plain arrays, which are not copied."""
        return {name: pack_matrix(value) for name, value in vars(self).items()}

    @classmethod
    def from_record(cls, record: Record) -> "Prototypes":
        """Undo `to_record`."""
        return cls(**{name: unpack_matrix(value) for name, value in record.items()})


@dataclass(frozen=True)
class Rows:
    """Some rows of X, by index, with the code and weight of each.

    `transform` is applied to each block as it is read, so that its result is never held
    for all of X. It keeps the width and the dtype, and leaves no NaN.
    """

    X: Matrix
    indices: Array
    codes: Array
    weights: Array
    transform: Transform | None = None

    @classmethod
    def distinct_of(cls, X: Matrix, codes: Array, weights: Array) -> "Rows":
        """Return X's distinct rows of positive weight, ordered by content."""
        indices, weights = distinct_rows(X, codes, weights)
        return cls(X, indices, codes[indices], weights)

    def __len__(self) -> int:
        return len(self.indices)

    def take(self, which: Any) -> "Rows":
        """Return the rows that an index array, mask or slice selects."""
        fields = self.indices[which], self.codes[which], self.weights[which]
        return Rows(self.X, *fields, self.transform)

    def features(self) -> Matrix:
        """Return a copy of these rows of X, transformed."""
        block = self.X[self.indices]
        return block if self.transform is None else self.transform(block)

    def as_prototypes(self, sparse: bool) -> Prototypes:
        """Return each row as a prototype of its own."""
        centers = in_layout(self.features(), sparse)
        return Prototypes(centers, self.weights, np.zeros(len(self)), self.codes)


def is_mostly_zero(rows: Rows) -> bool:
    """Choose the centres' layout by content, so that the container cannot matter."""
    n_features = rows.X.shape[1]
    if n_features < SPARSE_MIN_FEATURES:
        return False
    sample = rows.take(slice(None, None, len(rows) // 64 + 1)).features()
    n_nonzero = np.count_nonzero(sample.data if sp.issparse(sample) else sample)
    return bool(n_nonzero <= SPARSE_MAX_DENSITY * sample.shape[0] * n_features)


def in_layout(matrix: Matrix, sparse: bool) -> Matrix:
    """Return the matrix in float64, as CSR without stored zeros or as an array."""
    if sparse:
        matrix = sp.csr_matrix(matrix, dtype=np.float64, copy=True)
        matrix.eliminate_zeros()
        return matrix
    dense = matrix.toarray() if sp.issparse(matrix) else matrix
    return dense.astype(np.float64, copy=False)


def stack(*blocks: Matrix) -> Matrix:
    """Join rows in a new matrix, in the longest block's layout and the widest dtype."""
    if sp.issparse(max(blocks, key=lambda block: block.shape[0])):
        return sp.vstack([sp.csr_matrix(block) for block in blocks], format="csr")
    return np.concatenate([b.toarray() if sp.issparse(b) else b for b in blocks])


def concatenate(first: Prototypes, second: Prototypes) -> Prototypes:
    """Return the prototypes of both, unmerged, with exemplars if both have them."""
    has_exemplars = first.exemplars is not None and second.exemplars is not None
    return Prototypes(
        stack(first.centers, second.centers),
        np.concatenate([first.weights, second.weights]),
        np.concatenate([first.spreads, second.spreads]),
        np.concatenate([first.codes, second.codes]),
        stack(first.exemplars, second.exemplars) if has_exemplars else None,
    )


def variance_of_centers(prototypes: Prototypes) -> float:
    """Return the weighted variance of the centres, summed over the columns."""
    if len(prototypes) == 0:
        return 0.0
    points = replace(prototypes, spreads=np.zeros(len(prototypes)), exemplars=None)
    return float(pool(points, np.zeros(len(points), np.intp)).spreads[0])


def membership(groups: Array, weights: Array, n_groups: int) -> Matrix:
    """Return the sparse matrix that sums weighted rows by group."""
    starts = np.arange(len(groups) + 1)
    return sp.csc_matrix((weights, groups, starts), (n_groups, len(groups))).tocsr()


def pool(prototypes: Prototypes, groups: Array) -> Prototypes:
    """Merge the prototypes that share a group number, keeping means and variances."""
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    weights = np.bincount(groups, prototypes.weights)
    averaging = membership(groups, prototypes.weights / weights[groups], len(first))
    if sp.issparse(prototypes.centers):
        origin = sparse_origin(prototypes.centers)
        shifted = add_to_rows(prototypes.centers, -origin)
        longest = longest_rows(shifted, groups, len(first))
        means = thin_out(combine_rows(averaging, shifted), longest)
        squares = averaging @ (prototypes.spreads + row_norms(shifted, squared=True))
        spreads = np.maximum(squares - row_norms(means, squared=True), 0)
        centers = add_to_rows(means, origin)
    else:
        centers = averaging @ prototypes.centers
        moved = np.flatnonzero(np.bincount(groups)[groups] > 1)
        spreads = prototypes.spreads.copy()
        offsets = prototypes.centers[moved] - centers[groups[moved]]
        spreads[moved] += row_norms(offsets, squared=True)
        spreads = averaging @ spreads
    exemplars = prototypes.exemplars
    if exemplars is not None:
        slots = groups.repeat(N_EXEMPLARS), prototypes.weights.repeat(N_EXEMPLARS)
        exemplars = exemplars[draw_exemplars(*slots)]
    return Prototypes(centers, weights, spreads, prototypes.codes[first], exemplars)


def longest_rows(matrix: Matrix, groups: Array, n_groups: int) -> Array:
    """Return the largest number of nonzeros in a row of each group."""
    longest = np.zeros(n_groups, dtype=np.int64)
    np.maximum.at(longest, groups, np.diff((matrix != 0).indptr))
    return longest


def thin_out(centers: Matrix, longest: Array) -> Matrix:
    """Drop the smallest entries of sparse centres that have grown long, in place."""
    centers.sort_indices()
    excess = np.diff(centers.indptr) - np.maximum(longest, SPARSE_CENTER_ENTRIES)
    for row in np.flatnonzero(excess > 0):
        values = centers.data[centers.indptr[row] : centers.indptr[row + 1]]
        values[np.argpartition(np.abs(values), excess[row])[: excess[row]]] = 0
    centers.eliminate_zeros()
    return centers.copy()  # lets go of the longer buffers
