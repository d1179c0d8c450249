"""The neighbourhood graph of the anchors, its kernels, and what a labelling cuts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.spectral.kernels import Kernel, cosine

N_EIGENVECTORS = 200
# Graph kernels are (Laplacian + shift)^-power, the shift in units of this eigenvalue.
REFERENCE_EIGENVALUE = 20
FILTERS = {"rough": (1, 0.1), "smooth": (2, 0.1), "band": (4, 1.0)}
# Nearly constant on each well-separated part. Only the plain graph's gaps are real.
GAP_FILTER = {"gap": (2, 0.003)}
# A faint edge between all nodes, so that no part of a graph is cut off.
BACKGROUND_EDGES = 1e-4
# Added to each class's cut and volume, as a share of an even class's volume: an empty
# class then counts as wholly cut, and no cut is quite zero.
CUT_FLOOR = 1e-3


@dataclass(frozen=True)
class Graph:
    """Each anchor is tied to its nearest; two that share one of them share an edge."""

    edges: Matrix
    shares: Array
    n_ties: int

    @classmethod
    def of(cls, distances: Array, shares: Array, n_neighbors: int) -> "Graph":
        """Build it from squared distances between the anchors."""
        n_ties = min(n_neighbors + 1, len(shares) - 1)  # one is the anchor itself
        ties = _ties(distances, n_ties)
        edges = ties.T @ sp.diags(shares) @ ties
        return cls((edges - sp.diags(edges.diagonal())).tocsr(), shares, n_ties)

    def kernels(
        self, name: str, distances: Array, filters: dict[str, tuple[int, float]]
    ) -> list[Kernel]:
        """Return kernels of slow functions, given each node's distances to anchors."""
        roughness, vectors = self._spectrum
        embedding = _ties(distances, self.n_ties) @ vectors
        return [
            cosine(
                f"{name}, {kind}",
                embedding / (roughness + shift) ** (power / 2),
                self.shares,
            )
            for kind, (power, shift) in filters.items()
        ]

    def cut(self, scores: Array) -> float:
        """Return the mean share of a class's edges that leave it.

        `scores` has a column for each class, and a row for each of the first nodes.
        """
        n_nodes, n_classes = min(len(scores), len(self.shares)), scores.shape[1]
        codes, edges = scores[:n_nodes].argmax(axis=1), self.edges[:n_nodes, :n_nodes]
        starts, ends = codes.repeat(np.diff(edges.indptr)), codes[edges.indices]
        weights = edges.data / (edges.data.sum() or 1)
        inside = np.bincount(starts, weights * (starts == ends), n_classes)
        volumes = np.bincount(starts, weights, n_classes) + CUT_FLOOR / n_classes
        return float(np.mean(1 - inside / volumes))

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """The Laplacian's least eigenvalues and their vectors, but for the constant."""
        edges = self.edges.toarray()
        edges += BACKGROUND_EDGES * edges.mean() + 1e-30
        scales = edges.sum(axis=1) ** -0.5
        affinities, vectors = leading_eigenpairs(edges * np.outer(scales, scales))
        roughness = np.maximum(1 - affinities[1:], 0)
        roughness /= max(roughness[:REFERENCE_EIGENVALUE][-1], BACKGROUND_EDGES)
        return roughness, vectors[:, 1:] * scales[:, np.newaxis]


def leading_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """Return the largest eigenvalues of a symmetric matrix, and their vectors."""
    # At this share of the spectrum, divide and conquer beats asking for a subset.
    values, vectors = eigh(matrix.astype(np.float32), driver="evd", overwrite_a=True)
    leading = slice(-1, -N_EIGENVECTORS - 1, -1)
    return values[leading].astype(np.float64), vectors[:, leading].astype(np.float64)


def _ties(distances: Array, n_ties: int) -> sp.csr_matrix:
    """Tie each node to its nearest anchors, by weights that fade to 0 at the next."""
    nearest = np.argpartition(distances, n_ties, axis=1)[:, : n_ties + 1]
    gaps = np.take_along_axis(distances, nearest, axis=1).astype(np.float64)
    weights = gaps[:, -1:] - gaps[:, :-1] + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(0, weights.size + 1, n_ties)
    parts = weights.ravel(), nearest[:, :-1].ravel(), starts
    return sp.csr_matrix(parts, shape=distances.shape)
