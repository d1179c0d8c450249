"""A metric's root: a scale for each column, and a full matrix among a few."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import dense_columns, place_columns, scale_columns

# `components_` is a plain square array below this width; a wider one would be mostly
# zeros. Only the container depends on it.
WIDEST_SQUARE = 1000


@dataclass(frozen=True)
class Stretch:
    """The matrix `diag(scales)`, plus `links` in the rows and columns `linked`."""

    scales: Array  # zero for the linked columns
    linked: Array  # sorted
    links: Array

    @classmethod
    def of(cls, components: Matrix) -> "Stretch":
        """Take a symmetric matrix, dense or sparse, or its diagonal."""
        if components.ndim == 1:
            return cls(components, np.empty(0, np.intp), np.empty((0, 0)))
        rows, columns = components.nonzero()
        linked = np.unique(rows[rows != columns])
        scales = components.diagonal().copy()
        scales[linked] = 0
        return cls(scales, linked, dense_columns(components[linked], linked))

    def __call__(self, rows: Matrix) -> Matrix:
        """Multiply the rows by the matrix; sparse ones stay sparse."""
        scaled = scale_columns(rows, self.scales)
        if len(self.linked) == 0:
            return scaled
        mixed = dense_columns(rows, self.linked) @ self.links
        if sp.issparse(rows):
            return scaled + place_columns(mixed, self.linked, rows.shape[1])
        scaled[:, self.linked] = mixed
        return scaled

    def components(self) -> Matrix:
        """Return the matrix as users get it, which `of` takes back."""
        width, linked = len(self.scales), self.linked
        if width < WIDEST_SQUARE:
            square = np.diag(self.scales)
            square[np.ix_(linked, linked)] = self.links
            return square
        if len(linked) == 0:
            return self.scales
        places = linked.repeat(len(linked)), np.tile(linked, len(linked))
        links = sp.csr_array((self.links.ravel(), places), (width, width))
        return links + sp.diags_array(self.scales, format="csr")
