"""The space in which a model measures its rows, and its kernel there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.distances import Distances, decay
from skadanorm._s3vm.metric.warp import Columns, Warp, warp_from_record, warp_to_record

# Rounds the tip of the Laplace kernel, where a root would blow up rounding errors.
LAPLACE_TIP = 1e-4


@dataclass(frozen=True)
class Metric:
    """Rows become `coordinates`, which no label decides; those are then projected."""

    name: str = "euclidean"
    warp: Warp | None = None
    components: Array | None = None  # a symmetric matrix, or its diagonal

    @classmethod
    def of(cls, name: str, columns: Columns | None) -> "Metric":
        """Return the part that needs no label. Only "learned" has a column summary."""
        return cls(name, columns.warp() if columns else None)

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
        if self.components is None:
            return coordinates
        if self.components.ndim == 2:
            return coordinates @ self.components
        return scale_columns(coordinates, self.components)

    def profile(self, exponents: Array) -> Array:
        """Turn `gamma` times squared distances into kernel values, in place."""
        return laplace(exponents) if self.is_learned else decay(exponents)

    def to_record(self) -> Record:
        """Return the metric as plain arrays."""
        warp = None if self.warp is None else warp_to_record(self.warp)
        return {"name": self.name, "warp": warp, "components": self.components}

    @classmethod
    def from_record(cls, record: Record) -> "Metric":
        """Undo `to_record`."""
        warp = record["warp"] and warp_from_record(record["warp"])
        return cls(record["name"], warp, record["components"])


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
        exponents = distances.measure(distances.shift(self.metric.project(block)))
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


def scale_columns(block: Matrix, scales: Array) -> Matrix:
    """Multiply each column, at the cost of the nonzeros."""
    if not sp.issparse(block):
        return block * scales
    data = block.data * scales[block.indices]
    return sp.csr_matrix((data, block.indices, block.indptr), block.shape)
