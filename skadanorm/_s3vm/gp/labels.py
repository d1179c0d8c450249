"""Weighted labels, and how much evidence they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.origin import first_copies
from skadanorm._s3vm.sketch.junk import capped_weights
from skadanorm._s3vm.sketch.prototypes import Prototypes

# C times the noise: the hinge is then as steep as the squared loss at a wrong sign.
HINGE_SLOPE = 2.0
MOST_COPIES = 1000  # of the mean label; more would be lost in a float32 kernel


@dataclass(frozen=True)
class Labels:
    """Labeled points, among which every class occurs, and what their weights mean.

    Where rows recur by themselves, as in a table of yes/no answers, each copy of a row
    is an observation of its own. Elsewhere copies tell nothing new about other rows:
    they make their label more precise, and their class more likely.
    """

    points: Prototypes
    copies: Array  # how many observations each label is
    precisions: Array  # of one of those; the mean in each class is 1
    class_weights: Array  # what is left of the weights, which multiplies the odds
    is_confirmed: Array  # known to be right
    n_classes: int = 0  # if there are more than have a label

    @classmethod
    def of(cls, points: Prototypes, is_confirmed: Array | None = None) -> "Labels":
        """Read the points' codes and weights."""
        codes, weights, ones = points.codes, points.weights, np.ones(len(points))
        is_confirmed = ones < 0 if is_confirmed is None else is_confirmed
        if _rows_recur(points.centers):
            unit = weights.mean() / np.clip(weights.mean(), 1, MOST_COPIES)
            units = np.full(codes.max() + 1, unit)
            return cls(
                points, np.maximum(weights / unit, 1e-6), ones, units, is_confirmed
            )
        levels = np.exp(np.bincount(codes, np.log(weights)) / np.bincount(codes))[codes]
        weights = levels * capped_weights(weights / levels)
        means = np.bincount(codes, weights) / np.bincount(codes)
        precisions = np.maximum(weights / means[codes], 1e-9)
        return cls(points, ones, precisions, means, is_confirmed)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def codes(self) -> Array:
        """Each label's class."""
        return self.points.codes

    @property
    def weights(self) -> Array:
        """Each label's evidence, which is 1 for an ordinary one."""
        return self.copies * self.precisions

    @cached_property
    def counts(self) -> Array:
        """The number of observations of each class."""
        return np.bincount(self.codes, self.copies, self.n_classes)

    @property
    def has_peers(self) -> Array:
        """Left out, a class's only label cannot be predicted, and says nothing."""
        return self.counts[self.codes] > 1

    @cached_property
    def directions(self) -> Array:
        """For each label, the unit vector of its class's score against the others'."""
        n_classes = len(self.counts)
        return (np.eye(n_classes)[self.codes] - 1 / n_classes) / self.own_part

    @property
    def own_part(self) -> float:
        """The entry of a direction at its own class."""
        return float(np.sqrt(1 - 1 / len(self.counts))) or 1.0

    @property
    def C_times_noise(self) -> float:
        """An SVM's C times the ratio of noise to signal, in the weights' unit."""
        return HINGE_SLOPE / float(capped_weights(self.points.weights).mean())


def _rows_recur(rows: Matrix) -> bool:
    """Return whether many rows have several classes, or most possible rows occur."""
    n_distinct = len(np.unique(first_copies(rows)))
    if n_distinct < 0.9 * rows.shape[0] or sp.issparse(rows):
        return n_distinct < 0.9 * rows.shape[0]
    n_values = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
    return bool(np.log(n_values).sum() <= np.log(2 * n_distinct))
