"""The neighbourhood graph of the anchors, its kernels, and what a labelling cuts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.gp.kernels import Kernel, cosine

N_EIGENVECTORS = 200
# A graph's kernel is (Laplacian + shift)^-2, the shift in units of this eigenvalue.
# With the smaller shift it is nearly constant on each well-separated part.
REFERENCE_EIGENVALUE = 20
SMOOTH_SHIFT, GAP_SHIFT = 0.1, 0.003
# A faint edge between all nodes, so that no part of a graph is cut off.
BACKGROUND_EDGES = 1e-4
# Added to each class's cut and volume, as a share of an even class's volume: an empty
# class then counts as wholly cut, and no cut is quite zero.
CUT_FLOOR = 1e-3


@dataclass(frozen=True)
class Graph:
    """Each anchor is tied to its nearest; two that share one of them share an edge."""

    ties: Matrix
    shares: Array
    n_ties: int

    @classmethod
    def of(cls, distances: Array, shares: Array, n_neighbors: int) -> "Graph":
        """Build it from squared distances between the anchors."""
        n_ties = min(n_neighbors + 1, len(shares) - 1)  # one is the anchor itself
        return cls(_ties(distances, n_ties), shares, n_ties)

    @cached_property
    def edges(self) -> Matrix:
        """The weights of the edges between the anchors."""
        edges = self.ties.T @ sp.diags(self.shares) @ self.ties
        return (edges - sp.diags(edges.diagonal())).tocsr()

    def place(self, distances: Array | None) -> Matrix:
        """Tie points at these squared distances to the anchors; None is the anchors."""
        return self.ties if distances is None else _ties(distances, self.n_ties)

    def kernel(self, name: str, ties: Matrix, shift: float = SMOOTH_SHIFT) -> Kernel:
        """Return a kernel of slow functions, at the points of these ties."""
        roughness, vectors = self._spectrum
        vectors = vectors / (roughness + shift)
        return cosine(name, ties @ vectors, self.ties @ vectors, self.shares)

    def cut(self, scores: Array) -> float:
        """Return the mean share of a class's edges that leave it.

        `scores` has a row for each anchor, and a column for each class.
        """
        codes, edges, n_classes = scores.argmax(axis=1), self.edges, scores.shape[1]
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
