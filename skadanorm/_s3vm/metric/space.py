"""The space in which a model measures its rows, and its kernel there."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.distances import BLOCK_ELEMENTS, Distances, decay
from skadanorm._s3vm.metric.piecewise import Warp
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.stretch import Stretch
from skadanorm._s3vm.metric.warp import warp_of

# Rounds the tip of the Laplace kernel, where a root would blow up rounding errors.
LAPLACE_TIP = 1e-4


@dataclass(frozen=True)
class Metric:
    """Rows become `coordinates`, which no label decides; those are then projected."""

    name: str = "euclidean"
    warp: Warp | None = None
    components: Matrix | None = None  # a symmetric matrix, or its diagonal

    @classmethod
    def of(cls, name: str, columns: Quantiles | None) -> "Metric":
        """Return the part that needs no label. Only "learned" has `columns`."""
        if columns is not None:
            return cls("learned", warp_of(columns))
        return cls("euclidean" if name == "auto" else name)

    @property
    def is_learned(self) -> bool:
        """Whether rows may have missing cells, and the kernel is Laplace's."""
        return self.name == "learned"

    def coordinates(self, block: Matrix) -> Matrix:
        """Return the rows in the space of the sketch and the support vectors."""
        if self.warp is not None:
            return self.warp(block)
        return unit_rows(block) if self.name == "cosine" else block

    def project(self, coordinates: Matrix) -> Matrix:
        """Stretch the directions that matter, and shrink the others."""
        return coordinates if self.stretch is None else self.stretch(coordinates)

    @cached_property
    def stretch(self) -> Stretch | None:
        """The components, in the form that is quick to apply."""
        return None if self.components is None else Stretch.of(self.components)

    def within_range(self, X: Matrix, gamma: float) -> Array:
        """Return 1 for rows within the warp's range, and less the further out they are.

        The warp hides how far that is. This is the kernel between a row and its
        nearest point in range, so a column counts as much as the metric heeds it.
        """
        n_rows = X.shape[0]
        if self.warp is None:
            return np.ones(n_rows)
        squares, size = np.empty(n_rows), BLOCK_ELEMENTS * n_rows // (X.size + 1) + 1
        for start in range(0, n_rows, size):
            lost = self.project(self.warp.overshoot(X[start : start + size]))
            squares[start : start + size] = row_norms(lost, squared=True)
        return self.profile(gamma * squares) / self.profile(np.zeros(1))

    def profile(self, exponents: Array) -> Array:
        """Turn `gamma` times squared distances into kernel values, in place."""
        return laplace(exponents) if self.is_learned else decay(exponents)

    def to_record(self) -> Record:
        """Return the metric as plain arrays."""
        warp = self.warp and {f.name: getattr(self.warp, f.name) for f in fields(Warp)}
        components = pack_matrix(self.components)
        return {"name": self.name, "warp": warp, "components": components}

    @classmethod
    def from_record(cls, record: Record) -> "Metric":
        """Undo `to_record`."""
        components = unpack_matrix(record["components"])
        if sp.issparse(components):
            components = sp.csr_array(components)
        warp = record["warp"] and Warp(**record["warp"])
        return cls(record["name"], warp, components)


class KernelAt:
    """A metric's kernel between fixed centres and blocks of coordinates."""

    def __init__(self, centers: Matrix, metric: Metric, gamma: float, dtype: Any):
        self.metric = metric
        precision = np.dtype(np.float64 if metric.is_learned else dtype)
        self.distances = Distances(metric.project(centers), gamma, precision)

    def __call__(self, block: Matrix, spreads: Array | None = None) -> Array:
        """With `spreads`, average over the rows of prototypes, to first order."""
        if spreads is None and not self.metric.is_learned:
            return self.distances.kernel(block)
        return self.metric.profile(self.exponents(block, spreads))

    def exponents(self, block: Matrix, spreads: Array | None) -> Array:
        """Return `gamma` times the mean squared distances."""
        distances = self.distances
        exponents = distances(self.metric.project(block))
        if spreads is not None:
            exponents += distances.gamma * spreads[:, np.newaxis]
        return exponents


def laplace(exponents: Array) -> Array:
    """Replace each value by exp(-sqrt(value + LAPLACE_TIP)), in place."""
    np.maximum(exponents, 0, out=exponents)
    exponents += LAPLACE_TIP
    return decay(np.sqrt(exponents, out=exponents))


def unit_rows(block: Matrix) -> Matrix:
    """Scale each row to length 1; a row of zeros stays."""
    lengths = row_norms(block)
    lengths[lengths == 0] = 1
    if not sp.issparse(block):
        return block / lengths[:, np.newaxis]
    data = block.data / lengths.repeat(np.diff(block.indptr))
    return sp.csr_matrix((data, block.indices, block.indptr), block.shape)
