"""The labels, as a posterior takes them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.spacing import capped_weights


@dataclass(frozen=True)
class Labels:
    """The labeled nodes' classes, and weights whose mean in each class is 1.

    A heavy class must not turn the others' labels into noise. Its weight is kept in
    `class_weights`, which multiply the odds afterwards.
    """

    codes: Array
    weights: Array
    class_weights: Array
    is_confirmed: Array  # known to be right

    @classmethod
    def of(
        cls, codes: Array, weights: Array, is_confirmed: Array | None = None
    ) -> "Labels":
        """Build them from codes among which every class occurs."""
        weights = weights.copy()
        for members in np.split(np.argsort(codes), np.bincount(codes).cumsum()[:-1]):
            weights[members] = capped_weights(weights[members])
        means = np.bincount(codes, weights) / np.bincount(codes)
        if is_confirmed is None:
            is_confirmed = np.zeros(len(codes), bool)
        return cls(codes, np.maximum(weights / means[codes], 1e-9), means, is_confirmed)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, which: Array) -> "Labels":
        """Return some of the labels."""
        return replace(
            self,
            codes=self.codes[which],
            weights=self.weights[which],
            is_confirmed=self.is_confirmed[which],
        )

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.class_weights)

    @property
    def counts(self) -> Array:
        """The number of labeled nodes in each class."""
        return np.bincount(self.codes, minlength=self.n_classes)

    @property
    def has_peers(self) -> Array:
        """Left out, a class's only label cannot be predicted, and says nothing."""
        return self.counts[self.codes] > 1

    @cached_property
    def directions(self) -> Array:
        """For each label, the unit vector of its class's score against the others'."""
        centred = np.eye(self.n_classes)[self.codes] - 1 / self.n_classes
        return centred / self.own_part

    @property
    def own_part(self) -> float:
        """The entry of a direction at its own class."""
        return float(np.sqrt(1 - 1 / self.n_classes)) or 1.0


def deal(codes: Array, n_folds: int, run: int = 1) -> Array:
    """Return a fold for each label: each class is dealt out, `run` at a time."""
    folds = np.empty(len(codes), np.intp)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) // run
    return folds % n_folds
