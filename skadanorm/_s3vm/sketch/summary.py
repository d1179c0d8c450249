"""All that the default solver remembers of its rows, at a size set by the budgets."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skadanorm._base.storage import Record, pack_matrix
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.sketch.cleaning import clean
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import (
    Prototypes,
    Rows,
    Transform,
    concatenate,
    in_layout,
    is_mostly_zero,
    stack,
    variance_of_centers,
)
from skadanorm._s3vm.sketch.ward import merge_down

# A full sketch frees this share of its capacity, so that small batches rarely pay for
# a merge.
HEADROOM = 0.05


@dataclass(frozen=True)
class Sketch:
    """Labeled and unlabeled rows, as they came or, past their capacity, clustered."""

    labeled: Prototypes
    unlabeled: Prototypes

    def distinct(self) -> "Sketch":
        """Return what a solver should see, ordered by content.

        Copies and near-copies, which would crowd out true neighbours, are merged.
        Unlabeled strays, which would set the length scales, are left out.
        """
        return Sketch(*clean(self.labeled.distinct(), self.unlabeled.distinct()))

    def labeled_rows(self) -> Rows:
        """Return weighted examples that stand for the labeled rows in a loss."""
        return self.labeled.as_rows()

    def recoded(self, positions: Array) -> "Sketch":
        """Return the sketch in which class code i has become `positions[i]`."""
        codes = np.asarray(positions, np.int32)[self.labeled.codes]
        return replace(self, labeled=replace(self.labeled, codes=codes))

    def mapped(self, function: Transform) -> "Sketch":
        """Return the sketch after a smooth change of each column's coordinate."""

        # A first row is all zeros in the warp that it alone gives, so the layout that
        # suits the centres can change.
        centers = stack(self.labeled.centers, self.unlabeled.centers)
        n_centers = centers.shape[0]
        everyone = np.arange(n_centers), np.zeros(n_centers), np.ones(n_centers)
        sparse = is_mostly_zero(Rows(centers, *everyone, function))

        def apply(matrix: Matrix) -> Matrix:
            return in_layout(function(matrix), sparse)

        def move(part: Prototypes) -> Prototypes:
            exemplars = None if part.exemplars is None else apply(part.exemplars)
            return replace(part, centers=apply(part.centers), exemplars=exemplars)

        parts = move(self.labeled), move(self.unlabeled)
        before = variance_of_centers(concatenate(self.labeled, self.unlabeled))
        growth = variance_of_centers(concatenate(*parts)) / before if before else 1.0
        return Sketch(*(replace(part, spreads=growth * part.spreads) for part in parts))

    def to_record(self) -> Record:
        """Return the sketch as plain dicts and arrays."""
        return {
            "labeled": self.labeled.to_record(),
            "unlabeled": self.unlabeled.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> "Sketch":
        """Undo `to_record`."""
        return cls(
            Prototypes.from_record(record["labeled"]),
            Prototypes.from_record(record["unlabeled"]),
        )


def upgrade_format_1(stored: Record) -> Record:
    """Return the record of a sketch that was stored in format 1."""

    def upgrade(part: Record) -> Record:
        arrays = {name: part[name] for name in ("weights", "spreads", "codes")}
        return {"centers": pack_matrix(part["centers"]), **arrays, "exemplars": None}

    return {name: upgrade(stored[name]) for name in ("labeled", "unlabeled")}


@dataclass(frozen=True)
class Capacity:
    """How many prototypes of each kind a sketch may hold."""

    labeled: int
    unlabeled: int


def sketch_rows(
    rows: Rows, capacity: Capacity, seed: list[int], n_jobs: int | None
) -> Sketch:
    """Summarise rows of positive weight."""
    is_labeled = rows.codes != UNLABELED
    if capacity.unlabeled == 0:
        rows, is_labeled = rows.take(is_labeled), is_labeled[is_labeled]
    sparse = is_mostly_zero(rows)
    cluster = partial(cluster_rows, sparse=sparse, seed=seed, n_jobs=n_jobs)
    return Sketch(
        cluster(rows.take(is_labeled), capacity.labeled, keep_exemplars=True),
        cluster(rows.take(~is_labeled), capacity.unlabeled),
    )


def merge_sketches(first: Sketch, second: Sketch, capacity: Capacity) -> Sketch:
    """Return a sketch of the rows of both."""
    labeled = [first.labeled, second.labeled]
    if any(part.exemplars is not None for part in labeled):
        labeled = [part.with_exemplars() for part in labeled]
    return Sketch(
        _join(labeled[0], labeled[1], capacity.labeled),
        _join(first.unlabeled, second.unlabeled, capacity.unlabeled),
    )


def _join(first: Prototypes, second: Prototypes, capacity: int) -> Prototypes:
    joined = concatenate(first, second) if len(second) else first
    if len(joined) > capacity:
        joined = joined.distinct()  # exactly, where a merge would leave rounding behind
    if len(joined) <= capacity:
        return joined
    if capacity == 0:
        return joined.take([])
    if joined.codes[0] != UNLABELED:
        joined = joined.with_exemplars()
    n_classes = len(set(joined.codes.tolist()))
    return merge_down(joined, max(capacity - int(HEADROOM * capacity), n_classes))
