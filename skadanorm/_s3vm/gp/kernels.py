"""Kernels, each evaluated at one set of points.

Over the anchors each is centred and has unit variance, so that their weights compare.
Values are float32, since the weights are known far less precisely.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes


@dataclass(frozen=True)
class Linear:
    """A kernel that is the product of features."""

    features: Array

    @classmethod
    def of(
        cls, features: Array, of_anchors: Array, shares: Array, longest: float = 0
    ) -> "Linear":
        """Centre the features, and scale each point's to length 1.

        With `longest`, lengths stay in proportion up to that multiple of the usual one.
        """
        mean = shares @ of_anchors
        usual = np.sqrt(shares @ ((of_anchors - mean) ** 2).sum(axis=1)) + 1e-30
        scaled = ((features - mean) / usual).astype(np.float32)
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        scaled /= np.maximum(lengths / longest, 1) if longest else lengths + 1e-6
        return cls(scaled)

    def between(self, other: Any) -> Array:
        """Return the covariance between these points and those of `other`."""
        return self.features @ other.features.T

    def diagonal(self) -> Array:
        """Return the variance at each point."""
        return np.einsum("ij,ij->i", self.features, self.features)


@dataclass(frozen=True)
class Radial:
    """A metric's own kernel, which falls with distance."""

    points: Prototypes
    metric: Metric
    gamma: float
    offsets: Array  # that centre it
    variance: float

    def between(self, other: Any) -> Array:
        """Return the covariance between these points and those of `other`."""
        kernel = _mean_kernel(self.points, other.points, self.metric, self.gamma)
        kernel -= other.offsets
        kernel -= self.offsets[:, np.newaxis]
        return np.divide(kernel, self.variance, out=kernel)

    def diagonal(self) -> Array:
        """Return the variance at a row of each point, which exceeds that of a mean."""
        return (self.metric.profile(np.zeros(1)) - 2 * self.offsets) / self.variance


Kernel = Linear | Radial


def radial(
    metric: Metric, gamma: float, probes: Prototypes
) -> Callable[[Prototypes], Radial]:
    """Return the function that evaluates the metric's kernel, centred on the probes."""
    shares = probes.weights / probes.weights.sum()
    overall = shares @ _mean_kernel(probes, probes, metric, gamma) @ shares
    variance = shares @ metric.profile(2 * gamma * probes.spreads) - overall

    def at(points: Prototypes) -> Radial:
        offsets = _mean_kernel(points, probes, metric, gamma) @ shares - overall / 2
        offsets = offsets.astype(np.float32)
        return Radial(points, metric, gamma, offsets, max(float(variance), 1e-4))

    return at


def _mean_kernel(
    points: Prototypes, others: Prototypes, metric: Metric, gamma: float
) -> Array:
    """Return the mean kernel between the prototypes' rows, to first order."""
    kernel = KernelAt(others.centers, metric, gamma, np.float64)
    exponents = kernel.exponents(points.centers, points.spreads)
    exponents += gamma * others.spreads
    return metric.profile(np.minimum(exponents, 1e30, out=exponents).astype(np.float32))
