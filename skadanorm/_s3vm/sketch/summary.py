"""All that the default solver remembers of its rows, at a size set by the budgets."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skadanorm._base.storage import Record
from skadanorm._base.typing import Matrix
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.sketch.junk import clean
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
        Unlabeled junk, which would set the length scales, is left out.
        """
        return Sketch(*clean(self.labeled.distinct(), self.unlabeled.distinct()))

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
        return {name: part.to_record() for name, part in vars(self).items()}

    @classmethod
    def from_record(cls, record: Record) -> "Sketch":
        """Undo `to_record`."""
        return cls(**{name: Prototypes.from_record(r) for name, r in record.items()})


def sketch_rows(
    rows: Rows, capacity: tuple[int, int], seed: list[int], n_jobs: int | None
) -> Sketch:
    """Summarise rows of positive weight in labeled and unlabeled prototypes."""
    is_labeled = rows.codes != UNLABELED
    if capacity[1] == 0:
        rows, is_labeled = rows.take(is_labeled), is_labeled[is_labeled]
    sparse = is_mostly_zero(rows)
    cluster = partial(cluster_rows, sparse=sparse, seed=seed, n_jobs=n_jobs)
    return Sketch(
        cluster(rows.take(is_labeled), capacity[0], keep_exemplars=True),
        cluster(rows.take(~is_labeled), capacity[1]),
    )


def merge_sketches(first: Sketch, second: Sketch, capacity: tuple[int, int]) -> Sketch:
    """Return a sketch of the rows of both."""
    labeled = [first.labeled, second.labeled]
    if any(part.exemplars is not None for part in labeled):
        labeled = [part.with_exemplars() for part in labeled]
    return Sketch(
        _join(labeled[0], labeled[1], capacity[0]),
        _join(first.unlabeled, second.unlabeled, capacity[1]),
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
