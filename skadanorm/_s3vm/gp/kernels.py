"""Kernels, each as it sees one set of points.

Over the anchors, weighted by their shares, each is centred and has unit variance, so
that their weights compare. Values are float32: weights are known far less precisely.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes

# Linear features are cut to this many times their usual length. A far point would else
# have the variance to explain any label, and take weight from the kernels that can.
LONGEST = 2.0


@dataclass(frozen=True)
class Factored:
    """A kernel that is the product of features."""

    name: str
    features: Array

    def between(self, other: "Kernel") -> Array:
        """Return the kernel between these points and those that `other` sees."""
        assert isinstance(other, Factored)
        return self.features @ other.features.T

    def diagonal(self) -> Array:
        """Return the kernel between each point and itself."""
        return np.einsum("ij,ij->i", self.features, self.features)


@dataclass(frozen=True)
class Profile:
    """A metric's own kernel, and the points over which it is centred."""

    metric: Metric
    gamma: float
    reference: Prototypes
    shares: Array

    def __call__(self, points: Prototypes, others: Prototypes) -> Array:
        """Return the mean kernel between the prototypes' rows, to first order."""
        kernel = KernelAt(others.centers, self.metric, self.gamma, np.float64)
        exponents = kernel.exponents(points.centers, points.spreads)
        return self.of_exponents(exponents + self.gamma * others.spreads)

    def of_exponents(self, exponents: Array) -> Array:
        """Return the kernel, given `gamma` times squared distances."""
        return self.metric.profile(np.minimum(exponents, 1e30).astype(np.float32))

    def within(self, points: Prototypes) -> Array:
        """Return the mean kernel between two rows of each prototype."""
        return self.of_exponents(2 * self.gamma * points.spreads)


@dataclass(frozen=True)
class Radial:
    """A kernel that falls with distance."""

    name: str
    points: Prototypes
    profile: Profile
    to_reference: Array  # the profile between the points and its reference
    origin: "Radial | None" = None  # the same kernel at the reference, if not this one

    def between(self, other: "Kernel") -> Array:
        """Return the kernel between these points and those that `other` sees."""
        assert isinstance(other, Radial)
        is_known = other.points is self.profile.reference
        raw = self.to_reference if is_known else self.profile(self.points, other.points)
        kernel = raw - other._offsets
        kernel -= self._offsets[:, np.newaxis]
        return np.divide(kernel, self._variance, out=kernel)

    def diagonal(self) -> Array:
        """Return the kernel between a row of each point and itself.

        A prototype's mean varies less, and would make its rows look too sure.
        """
        peak = self.profile.of_exponents(np.zeros(1))
        return (peak - 2 * self._offsets) / self._variance

    @cached_property
    def _means(self) -> Array:
        return self.to_reference @ self.profile.shares.astype(np.float32)

    @cached_property
    def _offsets(self) -> Array:
        return (
            self._means - float((self.origin or self)._means @ self.profile.shares) / 2
        )

    @cached_property
    def _variance(self) -> float:
        at = self.origin or self
        variances = self.profile.within(at.points) - at._means
        return max(float(variances @ self.profile.shares), 1e-4)


Kernel: TypeAlias = Factored | Radial


def linear(name: str, features: Array, of_anchors: Array, shares: Array) -> Factored:
    """The linear kernel of features, given those of the anchors too."""
    mean = shares @ of_anchors
    size = np.sqrt(shares @ ((of_anchors - mean) ** 2).sum(axis=1))
    scaled = (features - mean) / (size + 1e-30)
    scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True) / LONGEST, 1)
    return Factored(name, scaled.astype(np.float32))


def cosine(name: str, features: Array, of_anchors: Array, shares: Array) -> Factored:
    """The cosine kernel of centred features: every point then counts the same."""
    centred = linear(name, features, of_anchors, shares).features
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return Factored(name, centred / (lengths + 1e-6))


def squared_distances(features: Array, others: Array) -> Array:
    """Return squared distances between two sets of features."""
    distances = features @ (-2 * others.T)
    distances += (others**2).sum(axis=1)
    distances += (features**2).sum(axis=1)[:, np.newaxis]
    return distances
