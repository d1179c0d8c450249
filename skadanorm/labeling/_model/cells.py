"""Enough about every row of a pool to draw a shortlist without reading X."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import Record
from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import content_keys
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.metric.origin import add_to_rows, dense_origin, sparse_origin
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.cleaning import BULK_SHARE
from skadanorm._s3vm.sketch.isolation import STRAY_FACTOR, weighted_quantile
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import capped_weights

N_ORIGIN_ROWS = 64


@dataclass(frozen=True)
class Cells:
    """An entry for each row."""

    anchors: Array  # the nearest
    isolations: Array  # its squared distance from company; 1 at the data's edge
    keys: Array  # equal for equal rows

    @classmethod
    def of(
        cls,
        X: Matrix,
        metric: Metric,
        anchors: Prototypes,
        first_rows: Matrix,
        n_jobs: int | None,
    ) -> "Cells":
        """Read each row of X once. The pool's first rows are the origin of the keys."""
        to_anchors = Distances(anchors.centers, None, X.dtype)
        penalties = HUB_PENALTY * to_anchors.gamma * anchors.spreads
        penalties = penalties.astype(to_anchors.dtype)
        origin_rows = metric.coordinates(first_rows[:N_ORIGIN_ROWS])

        def assign(block: slice) -> tuple[Array, Array, Array]:
            coordinates = metric.coordinates(X[block])
            distances = to_anchors.measure(to_anchors.shift(coordinates))
            distances += penalties
            nearest = distances.argmin(axis=1)
            least = distances[np.arange(len(nearest)), nearest] - penalties[nearest]
            return nearest, least.astype(float), _keys(coordinates, origin_rows)

        results = map_blocks(assign, to_anchors.blocks(X, X.shape[0]), n_jobs)
        nearest, least, keys = map(np.concatenate, zip(*results, strict=True))
        isolations = isolations_at(anchors, nearest, least / to_anchors.gamma)
        return cls(nearest.astype(np.int32), isolations, keys)

    def moved(self, old: Prototypes, new: Prototypes) -> "Cells":
        """Return the cells after each old anchor's rows went to the nearest new one."""
        to_new = Distances(new.centers, None, np.dtype(np.float64))
        nearest = to_new.measure(to_new.shift(old.centers)).argmin(axis=1)
        return replace(self, anchors=nearest.astype(np.int32)[self.anchors])

    def __add__(self, other: "Cells") -> "Cells":
        pairs = zip(self.to_record().values(), other.to_record().values(), strict=True)
        return Cells(*map(np.concatenate, pairs))

    @cached_property
    def originals(self) -> Array:
        """The first row that is equal to each."""
        _, firsts, groups = np.unique(self.keys, return_index=True, return_inverse=True)
        return firsts[groups]

    @property
    def is_junk(self) -> Array:
        """Whether each row is a stray, as the sketch would judge it."""
        return self.isolations > STRAY_FACTOR

    def to_record(self) -> Record:
        """Return the fields as plain arrays."""
        return {
            "anchors": self.anchors,
            "isolations": self.isolations,
            "keys": self.keys,
        }


def isolations_at(anchors: Prototypes, cells: Array, distances: Array) -> Array:
    """Return the isolations of rows at these squared distances from these anchors.

    An anchor of few rows is little company, so part of its gap to the next counts too.
    """
    if len(anchors) < 2:
        return np.zeros(len(cells))
    gaps = np.partition(pairwise_distances(anchors.centers), 1)[:, 1]
    weights = capped_weights(anchors.weights)
    usual = weighted_quantile(anchors.spreads + gaps, weights, BULK_SHARE) or np.inf
    return (distances + gaps[cells] / anchors.weights[cells]) / usual


def _keys(rows: Matrix, origin_rows: Matrix) -> Array:
    """A key is a projection, in which a column far from zero would drown the others."""
    if sp.issparse(rows):
        return content_keys(add_to_rows(rows, -sparse_origin(origin_rows)))
    return content_keys(
        np.subtract(rows, dense_origin(origin_rows, rows.dtype), order="C")
    )
