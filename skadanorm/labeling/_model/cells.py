"""Enough about every row of a pool to draw a shortlist without reading X."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.metric.origin import first_of_each, row_keys
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.junk import JUNK_ISOLATION, usual_distance
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.prototypes import Prototypes

N_ORIGIN_ROWS = 64  # stored keys depend on it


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
        origin_rows = metric.coordinates(first_rows[:N_ORIGIN_ROWS])

        def assign(block: slice) -> tuple[Array, Array, Array]:
            coordinates = metric.coordinates(X[block])
            nearest = to_anchors.nearest(to_anchors.shift(coordinates), penalties)
            return *nearest, row_keys(coordinates, origin_rows)

        results = map_blocks(assign, to_anchors.blocks(X, X.shape[0]), n_jobs)
        nearest, least, keys = map(np.concatenate, zip(*results, strict=True))
        # An anchor of few rows is little company, so its gap to the next counts too.
        gaps = np.sort(pairwise_distances(anchors.centers))[:, :2].max(axis=1)
        isolations = least + (gaps / anchors.weights)[nearest]
        isolations /= usual_distance(anchors, gaps) or np.inf
        return cls(nearest.astype(np.int32), isolations, keys)

    def moved(self, old: Prototypes, new: Prototypes) -> "Cells":
        """Return the cells after each old anchor's rows went to the nearest new one."""
        nearest = Distances(new.centers)(old.centers).argmin(axis=1)
        return replace(self, anchors=nearest.astype(np.int32)[self.anchors])

    def __add__(self, other: "Cells") -> "Cells":
        pairs = zip(self.to_record().values(), other.to_record().values(), strict=True)
        return Cells(*map(np.concatenate, pairs))

    @cached_property
    def originals(self) -> Array:
        """The first row that is equal to each."""
        return first_of_each(self.keys)

    @property
    def is_junk(self) -> Array:
        """Whether each row is junk, as the sketch would judge it."""
        return self.isolations > JUNK_ISOLATION

    def to_record(self) -> dict[str, Array]:
        """Return the fields as plain arrays."""
        return {
            "anchors": self.anchors,
            "isolations": self.isolations,
            "keys": self.keys,
        }
