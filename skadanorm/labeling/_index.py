"""The work that needs no label, done once: the sketch, and each row's place in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.labels import UNLABELED
from skadanorm._data.row_order import content_keys
from skadanorm._s3vm import training
from skadanorm._s3vm.metric.distances import Distances
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.warp import Columns, columns_from_record, columns_to_record
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.sketch.cleaning import BULK_SHARE, COPY_RADIUS, REFERENCE_NEIGHBOR
from skadanorm._s3vm.sketch.isolation import weighted_quantile
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows
from skadanorm._s3vm.sketch.rows import in_metric, weighted_rows
from skadanorm._s3vm.sketch.spacing import fixed_gamma
from skadanorm._s3vm.sketch.summary import Capacity, sketch_rows
from skadanorm._s3vm.spectral.basis import Basis

# The sketch follows `budget_unlabeled` within these: fewer prototypes cannot show what
# to label, and more make a round slow.
FEWEST_PROTOTYPES, MOST_PROTOTYPES = 200, 2000


@dataclass(frozen=True)
class Index:
    """The pool's rows, and what is known of them without labels."""

    X: Matrix
    settings: Settings
    columns: Columns | None
    prototypes: Prototypes  # of all rows, junk included
    anchors: Prototypes  # those that the solver would use

    @classmethod
    def of(
        cls, X: Matrix, settings: Settings, seed: int, n_jobs: int | None
    ) -> "Index":
        """Sketch the rows."""
        n_rows = X.shape[0]
        rows = weighted_rows(X, np.full(n_rows, UNLABELED, np.int32), np.ones(n_rows))
        rows, columns = training.prepare_rows(rows, settings)
        budget = settings.budget_unlabeled
        size = MOST_PROTOTYPES if budget is None else max(budget, FEWEST_PROTOTYPES)
        sketch = sketch_rows(
            rows, Capacity(1, min(size, MOST_PROTOTYPES)), [seed], n_jobs
        )
        return cls(X, settings, columns, sketch.unlabeled, sketch.distinct().unlabeled)

    def __len__(self) -> int:
        return self.X.shape[0]

    @cached_property
    def metric(self) -> Metric:
        """The part of the metric that needs no label."""
        return Metric.of(self.settings.metric, self.columns)

    @cached_property
    def gamma(self) -> float | None:
        """The kernel's width, if the settings fix it."""
        return fixed_gamma(self.settings.gamma, self.anchors)

    @cached_property
    def basis(self) -> Basis | None:
        """The candidate kernels; None if the rows are all alike."""
        if len(self.anchors) < 2:
            return None
        return Basis.of(self.anchors, self.settings.n_neighbors, self.gamma)

    @cached_property
    def copy_distance(self) -> float:
        """The squared distance within which two rows are near-copies."""
        if self.basis is None:
            return 0.0
        spacing = self.basis.spacing
        rank = min(REFERENCE_NEIGHBOR, len(self.anchors) // 4)
        reference = np.median(np.partition(spacing.distances, rank)[:, rank])
        return float(COPY_RADIUS**2 * reference * spacing.unit)

    def isolations(self, cells: Array, distances: Array) -> Array:
        """Return how far rows are from company, where 1 is usual at the data's edge.

        The rows are at these squared distances from these anchors. An anchor of few
        rows is little company, so a share of its gap to the next one counts too.
        """
        gaps, usual = self._gaps
        return (distances + gaps[cells] / self.anchors.weights[cells]) / usual

    @cached_property
    def _gaps(self) -> tuple[Array, float]:
        if self.basis is None:
            return np.zeros(len(self.anchors)), np.inf
        spacing = self.basis.spacing
        gaps = np.partition(spacing.distances, 1)[:, 1] * spacing.unit
        reaches = self.anchors.spreads + gaps
        return gaps, weighted_quantile(reaches, spacing.shares, BULK_SHARE) or np.inf

    @property
    def is_sparse(self) -> bool:
        """The layout of the prototypes."""
        return sp.issparse(self.anchors.centers)

    def rows(self, positions: Array, codes: Array | None = None) -> Rows:
        """Return these rows, to be read in the metric's coordinates."""
        if codes is None:
            codes = np.full(len(positions), UNLABELED, np.int32)
        rows = Rows(self.X, positions, codes, np.ones(len(positions)))
        return in_metric(rows, self.metric)

    def points(self, positions: Array, codes: Array | None = None) -> Prototypes:
        """Return these rows as prototypes."""
        if len(positions) == 0:
            return self.anchors.take(slice(0))
        return self.rows(positions, codes).as_prototypes(self.is_sparse)

    def to_record(self) -> Record:
        """Return the index as plain arrays."""
        return {
            "X": pack_matrix(self.X),
            "columns": self.columns and columns_to_record(self.columns),
            "prototypes": self.prototypes.to_record(),
            "anchors": self.anchors.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record, settings: Settings) -> "Index":
        """Undo `to_record`."""
        return cls(
            unpack_matrix(record["X"]),
            settings,
            record["columns"] and columns_from_record(record["columns"]),
            Prototypes.from_record(record["prototypes"]),
            Prototypes.from_record(record["anchors"]),
        )


@dataclass(frozen=True)
class Cells:
    """Enough about every row to draw a shortlist without reading X."""

    anchors: Array  # each row's nearest anchor
    isolations: Array
    originals: Array  # the first row that is equal to it

    @classmethod
    def of(cls, index: Index, n_jobs: int | None) -> "Cells":
        """Read each row once."""
        X = index.X
        to_anchors = Distances(index.anchors.centers, None, X.dtype)
        penalties = HUB_PENALTY * to_anchors.gamma * index.anchors.spreads
        penalties = penalties.astype(to_anchors.dtype)

        def assign(block: slice) -> tuple[Array, Array, Array]:
            coordinates = index.metric.coordinates(X[block])
            distances = to_anchors.measure(to_anchors.shift(coordinates))
            distances += penalties
            nearest = distances.argmin(axis=1)
            least = distances[np.arange(len(nearest)), nearest] - penalties[nearest]
            return nearest, least.astype(float), content_keys(coordinates)

        results = map_blocks(assign, to_anchors.blocks(X, len(index)), n_jobs)
        anchors, least, keys = map(np.concatenate, zip(*results, strict=True))
        isolations = index.isolations(anchors, least / to_anchors.gamma)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        return cls(
            anchors.astype(np.int32), isolations, firsts[groups].astype(np.int64)
        )
