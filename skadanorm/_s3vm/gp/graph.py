"""The neighbourhood graph of the anchors, its kernel, and what a labelling cuts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve, lu, qr

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.gp.kernels import Linear

N_EIGENVECTORS = 200
# A graph's kernel is (Laplacian + shift)^-2, with shifts in units of this eigenvalue.
REFERENCE_EIGENVALUE = 20
# A faint edge between all nodes, so that no part of a graph is cut off.
BACKGROUND_EDGES = 1e-4


@dataclass(frozen=True)
class Graph:
    """Each anchor is tied to its nearest; two that share one of them share an edge."""

    ties: Matrix
    shares: Array

    @classmethod
    def of(cls, distances: Array, shares: Array, n_neighbors: int) -> "Graph":
        """Build it from squared distances between the anchors."""
        n_ties = min(n_neighbors + 1, len(shares) - 1)  # one is the anchor itself
        return cls(_ties(distances, n_ties), shares)

    def tie(self, distances: Array) -> Matrix:
        """Return the ties of points at these squared distances to the anchors."""
        return _ties(distances, self.ties.indptr[1])

    def kernel(self, ties: Matrix, shift: float) -> Linear:
        """Return a kernel of smooth functions, at the points of these ties."""
        eigenvalues, vectors = self._spectrum
        vectors = vectors / (eigenvalues + shift)
        return Linear.of(ties @ vectors, self.ties @ vectors, self.shares)

    def cut(self, scores: Array) -> float:
        """Return the normalised cut of the anchors' classes, given their scores.

        That is the mean share of a class's edges that leave it: all, if it is empty.
        """
        codes, edges, n_classes = scores.argmax(axis=1), self._edges, scores.shape[1]
        starts, ends = codes.repeat(np.diff(edges.indptr)), codes[edges.indices]
        weights = edges.data / (edges.data.sum() or 1)
        inside = np.bincount(starts, weights * (starts == ends), n_classes)
        volumes = np.bincount(starts, weights, n_classes) + 1e-3 / n_classes
        return float(np.mean(1 - inside / volumes))

    @cached_property
    def _edges(self) -> Matrix:
        edges = self.ties.T @ sp.diags(self.shares) @ self.ties
        return (edges - sp.diags(edges.diagonal())).tocsr()

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """The Laplacian's least eigenvalues and their vectors, but for the constant."""
        edges = self._edges.astype(np.float32).toarray()
        edges += BACKGROUND_EDGES * edges.mean() + 1e-30
        scales = edges.sum(axis=1, keepdims=True) ** -0.5
        laplacian = edges * -scales * scales.T
        # The least eigenvalues lead in the inverse, which the shift keeps in float32.
        shift = 0.02
        laplacian.flat[:: len(edges) + 1] += 1 + shift
        factor = cho_factor(laplacian.T, overwrite_a=True, check_finite=False)
        values, vectors = leading_eigenpairs(
            lambda block: cho_solve(factor, block, check_finite=False), len(edges)
        )
        values = np.maximum(1 / values[1:] - shift, 0)
        values /= max(values[:REFERENCE_EIGENVALUE][-1], BACKGROUND_EDGES)
        return values, vectors[:, 1:] * scales


def leading_eigenpairs(
    multiply: Callable[[Array], Array], size: int
) -> tuple[Array, Array]:
    """Return a positive matrix's largest eigenvalues and their vectors, in float32.

    This is subspace iteration: Halko, Martinsson and Tropp (2011), algorithm 4.4.
    """
    shape = size, min(size, N_EIGENVECTORS)
    block = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(2):
        block = lu(multiply(block), permute_l=True, check_finite=False)[0]
    block = qr(multiply(block), mode="economic", check_finite=False)[0]
    values, rotation = np.linalg.eigh(block.T @ multiply(block))
    return values[::-1], (block @ rotation)[:, ::-1]


def _ties(distances: Array, n_ties: int) -> sp.csr_matrix:
    """Tie each node to its nearest anchors, by weights that fade to 0 at the next."""
    nearest = np.argpartition(distances, n_ties, axis=1)[:, : n_ties + 1]
    gaps = np.take_along_axis(distances, nearest, axis=1).astype(np.float64)
    weights = gaps[:, -1:] - gaps[:, :-1] + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(0, weights.size + 1, n_ties)
    parts = weights.ravel().astype(np.float32), nearest[:, :-1].ravel(), starts
    return sp.csr_matrix(parts, shape=distances.shape)
