"""All that the default solver remembers of its rows, at a size set by the budgets."""

import sys
from dataclasses import dataclass

from skadanorm._base.persistence import stored_as
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import (
    Prototypes,
    Rows,
    concatenate,
    is_mostly_zero,
)
from skadanorm._s3vm.sketch.ward import merge_down

# A full sketch frees this share of its room, so that small batches rarely pay for a
# merge.
HEADROOM = 0.05


@stored_as("s3vm.sketch")
@dataclass(frozen=True)
class Sketch:
    """Labeled and unlabeled rows, each as they came or, past their room, clustered."""

    labeled: Prototypes
    unlabeled: Prototypes


@dataclass(frozen=True)
class Capacity:
    """How many clusters of each kind a sketch may hold."""

    labeled: int
    unlabeled: int

    @classmethod
    def of(cls, settings: Settings, n_classes: int) -> "Capacity":
        """Follow the budgets, but keep a place for every class."""
        labeled, unlabeled = settings.budget_labeled, settings.budget_unlabeled
        if settings.C_graph == 0:
            unlabeled = 0
        return cls(
            sys.maxsize if labeled is None else max(labeled, n_classes),
            sys.maxsize if unlabeled is None else unlabeled,
        )


def sketch_rows(
    rows: Rows, room: Capacity, seed: list[int], n_jobs: int | None
) -> Sketch:
    """Summarise rows of positive weight."""
    is_labeled = rows.codes != UNLABELED
    if room.unlabeled == 0:
        rows, is_labeled = rows.take(is_labeled), is_labeled[is_labeled]
    sparse = is_mostly_zero(rows)
    return Sketch(
        cluster_rows(rows.take(is_labeled), room.labeled, sparse, seed, n_jobs),
        cluster_rows(rows.take(~is_labeled), room.unlabeled, sparse, seed, n_jobs),
    )


def merge_sketches(first: Sketch, second: Sketch, room: Capacity) -> Sketch:
    """Return a sketch of the rows of both."""
    return Sketch(
        _join(first.labeled, second.labeled, room.labeled),
        _join(first.unlabeled, second.unlabeled, room.unlabeled),
    )


def _join(first: Prototypes, second: Prototypes, room: int) -> Prototypes:
    joined = concatenate(first, second) if len(second) else first
    if len(joined) > room:
        joined = joined.distinct()  # exactly, where a merge would leave rounding behind
    if len(joined) <= room:
        return joined
    if room == 0:
        return joined.take([])
    n_classes = len(set(joined.codes.tolist()))
    return merge_down(joined, max(room - int(HEADROOM * room), n_classes))
