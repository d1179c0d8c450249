"""The work on a pool's rows that needs no label: the sketch, the basis, the cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_magnitude
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm import training
from skadanorm._s3vm.gp.basis import Basis, Nodes
from skadanorm._s3vm.metric.choice import sample_of
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.warp import warp_of
from skadanorm._s3vm.model.settings import Settings, read_settings
from skadanorm._s3vm.sketch.junk import clean
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.rows import (
    distinct,
    in_metric,
    summarize_columns,
    weighted_rows,
)
from skadanorm._s3vm.sketch.summary import sketch_rows
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm.labeling._model.cells import Cells

# The sketch follows `budget_unlabeled` within these: fewer prototypes cannot show what
# to label, and more make a round slow.
FEWEST_PROTOTYPES, MOST_PROTOTYPES = 200, 2000
# Added rows get this many prototypes beyond their share, for kinds that are new.
SPARE_PROTOTYPES = 30
# The mean squared distance by which a new warp may move added rows.
# A column's variance is about 1.
OUTDATED = 0.25


@dataclass(frozen=True)
class Index:
    """The pool's rows, as numbers, and what is known of them without labels."""

    X: Matrix
    settings: Settings
    columns: Quantiles | None
    prototypes: Prototypes  # of all rows, junk included
    anchors: Prototypes  # those that the solver would use
    cells: Cells
    n_sketched: int  # the rows that there were when all were last sketched at once

    @classmethod
    def of(cls, X: Matrix, template: Any, seed: int) -> "Index":
        """Sketch rows that have passed `check_features`."""
        settings, n_jobs = read_settings(template), template.n_jobs
        columns = training.columns_for(_unlabeled(X), settings)
        metric = Metric.of(settings.metric, columns)
        rows = distinct(in_metric(_unlabeled(X), metric))
        sketch = sketch_rows(rows, (1, _size(settings)), [seed], n_jobs)
        anchors = sketch.distinct().unlabeled
        cells = Cells.of(X, metric, anchors, X, n_jobs)
        return cls(X, settings, columns, sketch.unlabeled, anchors, cells, X.shape[0])

    def extended(self, X: Matrix, template: Any, seed: int) -> "Index":
        """Return the index with these rows after the others.

        Their sketch is merged into that of the others, until the rows have doubled or
        the metric no longer suits them.
        """
        with np.errstate(over="ignore"):
            X = X.astype(self.X.dtype, copy=False)
        check_magnitude(X.data if sp.issparse(X) else X, allow_nan=True)
        if sp.issparse(self.X):
            X = sp.csr_matrix(X)
            joined = sp.vstack([self.X, X], format="csr")
        else:
            X = X.toarray() if sp.issparse(X) else X
            joined = np.vstack([self.X, X])
        size, n_rows = _size(self.settings), joined.shape[0]
        if n_rows <= size or n_rows >= 2 * self.n_sketched or self._is_outdated_by(X):
            return self.of(joined, template, seed)
        rows = distinct(in_metric(_unlabeled(X), self.metric))
        n_added = SPARE_PROTOTYPES + size * X.shape[0] // n_rows
        added = cluster_rows(rows, n_added, self.is_sparse, [seed], template.n_jobs)
        prototypes = merge_down(concatenate(self.prototypes, added).distinct(), size)
        anchors = clean(prototypes.take([]), prototypes.distinct())[1]
        cells = self.cells.moved(self.anchors, anchors)
        cells += Cells.of(X, self.metric, anchors, self.X, template.n_jobs)
        return replace(
            self, X=joined, prototypes=prototypes, anchors=anchors, cells=cells
        )

    def __len__(self) -> int:
        return self.X.shape[0]

    @cached_property
    def metric(self) -> Metric:
        """The part of the metric that needs no label."""
        return Metric.of(self.settings.metric, self.columns)

    @cached_property
    def basis(self) -> Basis:
        """The kernels that the rows suggest."""
        return Basis(self.anchors, self.settings.n_neighbors, self.settings.gamma)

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

    def nodes(self, positions: Array) -> Nodes:
        """Return these rows, placed in the basis."""
        return self.basis.place(self.points(positions))

    def to_record(self) -> Record:
        """Return the keys `index` and `cells` of a stored pool."""
        index = {
            "X": pack_matrix(self.X),
            "columns": self.columns and dict(vars(self.columns)),
            "prototypes": self.prototypes.to_record(),
            "anchors": self.anchors.to_record(),
            "n_sketched": self.n_sketched,
        }
        return {"index": index, "cells": self.cells.to_record()}

    @classmethod
    def from_record(cls, stored: Record, template: Any) -> "Index":
        """Undo `to_record`, given a whole stored pool."""
        record = stored["index"]
        return cls(
            unpack_matrix(record["X"]),
            read_settings(template),
            record["columns"] and Quantiles(**record["columns"]),
            Prototypes.from_record(record["prototypes"]),
            Prototypes.from_record(record["anchors"]),
            Cells(**stored["cells"]),
            record["n_sketched"],
        )

    def _is_outdated_by(self, X: Matrix) -> bool:
        """Return whether these rows need a warp that the others did not give."""
        sample = sample_of(X, np.arange(X.shape[0]))
        if self.columns is None:
            return bool(np.isnan(sample.sum()))
        warp = warp_of(self.columns + summarize_columns(_unlabeled(X)))
        moves = row_norms(warp(sample) - self.metric.coordinates(sample), squared=True)
        return bool(moves.mean() > OUTDATED)


def _size(settings: Settings) -> int:
    budget = settings.budget_unlabeled
    size = MOST_PROTOTYPES if budget is None else max(budget, FEWEST_PROTOTYPES)
    return min(size, MOST_PROTOTYPES)


def _unlabeled(X: Matrix) -> Rows:
    n_rows = X.shape[0]
    return weighted_rows(X, np.full(n_rows, UNLABELED, np.int32), np.ones(n_rows))
