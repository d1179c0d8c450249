"""Gaussian-process regression on the class signs. The labeled nodes come last."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.spacing import capped_weights

OFFSET_VARIANCE = 0.3  # prior variance of the intercept, beside a kernel of variance 1


@dataclass(frozen=True)
class Targets:
    """The labeled nodes' classes, and weights whose mean in each class is 1.

    A heavy class must not turn the others' labels into noise. Its weight is kept in
    `class_weights`, which move the scores afterwards.
    """

    codes: Array
    weights: Array
    class_weights: Array

    @classmethod
    def of(cls, codes: Array, weights: Array) -> "Targets":
        """Build them from codes among which every class occurs."""
        weights = weights.copy()
        for members in _by_class(codes):
            weights[members] = capped_weights(weights[members])
        means = np.bincount(codes, weights) / np.bincount(codes)
        return cls(codes, np.maximum(weights / means[codes], 1e-9), means)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, which: Array) -> "Targets":
        """Return some of the labels."""
        return replace(self, codes=self.codes[which], weights=self.weights[which])

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.class_weights)

    @property
    def counts(self) -> Array:
        """The number of labeled nodes in each class."""
        return np.bincount(self.codes, minlength=self.n_classes)

    @property
    def held_out_weights(self) -> Array:
        """Left out, a class's only label cannot be predicted, and says nothing."""
        return self.weights * (self.counts[self.codes] > 1)

    @cached_property
    def values(self) -> Array:
        """Centred one-against-rest signs, a column for each class."""
        return 2 * (
            (self.codes[:, None] == np.arange(self.n_classes)) - 1 / self.n_classes
        )


@dataclass(frozen=True)
class Regression:
    """The posterior of scores with a given kernel, plus an intercept."""

    cross: Array  # the kernel between all nodes and the labeled ones
    diagonal: Array  # and between each node and itself
    targets: Targets
    noise: float

    @cached_property
    def scores(self) -> Array:
        """The mean at each node, a column for each class."""
        duals = self._duals
        products = self.cross @ duals.astype(self.cross.dtype)
        return products + OFFSET_VARIANCE * duals.sum(axis=0)

    @cached_property
    def variances(self) -> Array:
        """The variance at each node, which all classes share."""
        explained = (self.whitened**2).sum(axis=1)
        return np.maximum(self.diagonal + OFFSET_VARIANCE - explained, 0)

    @cached_property
    def left_out_scores(self) -> Array:
        """The scores that each labeled node would get without its own label."""
        return self.targets.values - self._duals / self._precisions[:, np.newaxis]

    @cached_property
    def left_out_variances(self) -> Array:
        """The variances of those scores."""
        return np.maximum(1 / self._precisions - self.noise / self.targets.weights, 0)

    @property
    def reach(self) -> Array:
        """The share of each node's prior variance that the labels explain."""
        return 1 - self.variances / (self.diagonal + OFFSET_VARIANCE)

    @property
    def left_out_reach(self) -> Array:
        """The same for each labeled node, without its own label."""
        prior = self.diagonal[-len(self.targets) :] + OFFSET_VARIANCE
        return 1 - self.left_out_variances / prior

    @cached_property
    def whitened(self) -> Array:
        """Rows whose products are the covariance that the labels have removed."""
        inverse = self._inverse_factor.T.astype(self.cross.dtype)
        return (self.cross + OFFSET_VARIANCE) @ inverse

    @cached_property
    def _factor(self) -> Array:
        labeled = self.cross[-len(self.targets) :]
        return _factorize(labeled, self.noise / self.targets.weights)

    @cached_property
    def _inverse_factor(self) -> Array:
        return lapack.dtrtri(self._factor, lower=True)[0]

    @cached_property
    def _duals(self) -> Array:
        return cho_solve((self._factor, True), self.targets.values, check_finite=False)

    @cached_property
    def _precisions(self) -> Array:
        return (self._inverse_factor**2).sum(axis=0)


def deal(codes: Array, n_folds: int, run: int = 1) -> Array:
    """Return a fold for each label: each class is dealt out, `run` at a time."""
    folds = np.empty(len(codes), np.intp)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) // run
    return folds % n_folds


def solve_duals(kernel: Array, targets: Targets, noise: float) -> Array:
    """Return the coefficients of the labeled nodes' kernels in the posterior mean."""
    factor = _factorize(kernel, noise / targets.weights)
    return cho_solve((factor, True), targets.values, check_finite=False)


def precision(kernel: Array, noises: Array, offset: float = OFFSET_VARIANCE) -> Array:
    """Invert the covariance of noisy observations of the kernel plus an intercept."""
    lower, _ = lapack.dpotri(
        _factorize(kernel, noises, offset), lower=True, overwrite_c=True
    )
    inverse = lower + lower.T
    inverse.flat[:: len(noises) + 1] /= 2
    return inverse


def _factorize(kernel: Array, noises: Array, offset: float = OFFSET_VARIANCE) -> Array:
    covariance = np.add(kernel, offset, dtype=np.float64)
    # The second term outweighs the rounding of a float32 kernel.
    noises = noises + 1e-6 * np.sqrt(len(noises)) * np.diag(covariance)
    covariance.flat[:: len(noises) + 1] += noises
    return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def _by_class(codes: Array) -> list[Array]:
    return np.split(np.argsort(codes), np.bincount(codes).cumsum()[:-1])
