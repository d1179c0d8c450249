"""Kernels that the unlabeled rows suggest, for the labels to choose among.

Each is defined on the nodes, of which the first are the anchors. Over those, weighted
by `shares`, each is centred and has unit variance, so that their weights compare.
"""

from dataclasses import dataclass

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import decay

ALL = slice(None)


@dataclass(frozen=True)
class Kernel:
    """A kernel, held as a matrix or as the features whose products make it."""

    name: str
    values: Array  # float32: weights are estimated far less precisely than that
    is_factored: bool = True

    @property
    def is_graph(self) -> bool:
        """Whether it counts towards `C_graph`."""
        return "graph" in self.name

    def block(self, rows: slice | Array, columns: slice | Array) -> Array:
        """Return the kernel between two sets of nodes."""
        if not self.is_factored:
            return self.values[rows][:, columns]
        left = self.values[rows]
        # BLAS does half the work for the product of an array with itself.
        return left @ (left if rows is columns else self.values[columns]).T

    def diagonal(self) -> Array:
        """Return the kernel between each node and itself."""
        if self.is_factored:
            return np.einsum("ij,ij->i", self.values, self.values)
        return np.diag(self.values)

    def extend(self, duals: Array) -> Array:
        """Return, at every node, the sum of the last nodes' kernels times `duals`."""
        duals = duals.astype(np.float32)
        if self.is_factored:
            return self.values @ (self.values[-len(duals) :].T @ duals)
        return self.values[:, -len(duals) :] @ duals


def blend(kernels: list[Kernel], weights: Array, rows: slice, columns: slice) -> Array:
    """Return a block of the weighted sum of the kernels."""
    weighted = list(zip(kernels, weights.astype(np.float32), strict=True))
    features = np.hstack([k.values * np.sqrt(w) for k, w in weighted if k.is_factored])
    total = Kernel("blend", features).block(rows, columns)
    for kernel, weight in weighted:
        if not kernel.is_factored:
            total += weight * kernel.values[rows, columns]
    return total


def rbf(name: str, distances: Array, gamma: float, shares: Array) -> Kernel:
    """The RBF kernel of squared distances between the nodes."""
    kernel, anchors = decay(distances * np.float32(gamma)), slice(len(shares))
    shares = shares.astype(np.float32)
    means = kernel[:, anchors] @ shares
    kernel -= means
    kernel -= (means - means[anchors] @ shares)[:, np.newaxis]
    kernel /= max(np.diag(kernel)[anchors] @ shares, 1e-4)
    return Kernel(name, kernel, is_factored=False)


def linear(name: str, features: Array, shares: Array) -> Kernel:
    """The linear kernel of centred features."""
    size = np.sqrt(shares @ (features[: len(shares)] ** 2).sum(axis=1))
    return Kernel(name, (features / (size + 1e-30)).astype(np.float32))


def cosine(name: str, features: Array, shares: Array) -> Kernel:
    """The cosine kernel of centred features: every node then counts the same."""
    return Kernel(name, directions(features, shares))


def directions(features: Array, shares: Array) -> Array:
    """Centre the features and scale each node's to unit length."""
    centred = features - shares @ features[: len(shares)]
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    least = 1e-6 * lengths[: len(shares)].mean() + 1e-30
    return (centred / (lengths + least)).astype(np.float32)


def squared_distances(features: Array, n_first: int) -> Array:
    """Return squared distances from every node to the first ones."""
    norms = (features**2).sum(axis=1)
    distances = features @ (-2 * features[:n_first].T)
    distances += norms[:n_first]
    distances += norms[:, np.newaxis]
    return distances
