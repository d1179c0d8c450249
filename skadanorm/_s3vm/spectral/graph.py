"""The neighbourhood graph, and how much of it a labelling cuts."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix

# Added to each class's cut and volume, as a share of an even class's volume: an empty
# class then counts as wholly cut, and no cut is quite zero.
CUT_FLOOR = 1e-3


@dataclass(frozen=True)
class Graph:
    """Every node is tied to a few anchors; anchors that share a node share an edge."""

    ties: Matrix  # nodes by anchors; each row sums to 1
    edges: Matrix  # anchors by anchors

    @classmethod
    def of(cls, distances: Array, shares: Array, n_neighbors: int) -> "Graph":
        """Build it from squared distances to the anchors, which are the first nodes."""
        n_anchors = distances.shape[1]
        ties = _ties(distances, min(n_neighbors + 1, n_anchors - 1))  # one is itself
        edges = ties[:n_anchors].T @ sp.diags(shares[:n_anchors]) @ ties[:n_anchors]
        return cls(ties, (edges - sp.diags(edges.diagonal())).tocsr())

    def cut(self, scores: Array) -> float:
        """Return the mean share of a class's edges that leave it.

        `scores` has a column for each class, and a row for each of the first nodes.
        """
        between = self._between_classes(scores)
        volumes = between.sum(axis=1) + CUT_FLOOR / len(between)
        return float(np.mean(1 - np.diag(between) / volumes))

    def boundary(self, scores: Array) -> float:
        """Return the share of all edges that join two classes: the density there."""
        between = self._between_classes(scores)
        return float(between.sum() - np.trace(between)) + CUT_FLOOR

    def _between_classes(self, scores: Array) -> Array:
        n_nodes, n_classes = min(len(scores), self.edges.shape[0]), scores.shape[1]
        members = np.eye(n_classes)[scores[:n_nodes].argmax(axis=1)]
        between = members.T @ (self.edges[:n_nodes, :n_nodes] @ members)
        return between / (between.sum() or 1)


def _ties(distances: Array, n_ties: int) -> sp.csr_matrix:
    """Tie each node to its nearest anchors, by weights that fade to 0 at the next."""
    nearest = np.argpartition(distances, n_ties, axis=1)[:, : n_ties + 1]
    gaps = np.take_along_axis(distances, nearest, axis=1).astype(np.float64)
    weights = gaps[:, -1:] - gaps[:, :-1] + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(0, weights.size + 1, n_ties)
    parts = weights.ravel(), nearest[:, :-1].ravel(), starts
    return sp.csr_matrix(parts, shape=distances.shape)
