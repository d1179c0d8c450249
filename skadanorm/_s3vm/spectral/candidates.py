"""Kernels that the unlabeled rows suggest, for the labels to choose among.

Each is defined on the nodes: the unlabeled clusters, followed by the labeled ones.
Each is centred and has unit variance, so that their weights compare.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import decay
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm._s3vm.spectral.graph import Graph

N_COMPONENTS = 200  # eigenvectors kept, of the covariance and of each graph
FARTHEST = 1e4  # in variances: a wilder row would drown all components but its own
N_DENOISED = 30  # leading components in which neighbours are sought again
# Graph kernels are (Laplacian + shift)^-power, the shift in units of this eigenvalue.
REFERENCE_EIGENVALUE = 20
GRAPH_FILTERS = ((1, 0.1), (2, 0.1), (4, 1.0))
GAP_FILTER = (2, 0.003)  # nearly constant on each well-separated part
# A faint edge between all nodes, so that no part of a graph is cut off.
BACKGROUND_EDGES = 1e-4
# Whitening adds this share of the mean variance, since small variances are noise.
WHITENING_RIDGE = 0.1
# Components are weighted by these powers of their variance: a few, or the first alone.
MILD_POWER, STEEP_POWER = 0.5, 2.5
LEAST_VARIANCE = 1e-3  # relative to the largest; smaller ones are not blown up in full


@dataclass(frozen=True)
class Candidate:
    """A kernel, held as a matrix or as the features whose products make it."""

    values: Array  # float32: weights are estimated far less precisely than that
    is_factored: bool
    is_graph: bool = False

    def matrix(self, among: slice = slice(None)) -> Array:
        """Return the kernel between some of the nodes."""
        if self.is_factored:
            return self.values[among] @ self.values[among].T
        return self.values[among, among]

    def extend(self, duals: Array) -> Array:
        """Return, at every node, the sum of the last nodes' kernels times `duals`."""
        duals = duals.astype(np.float32)
        if self.is_factored:
            return self.values @ (self.values[-len(duals) :].T @ duals)
        return self.values[:, -len(duals) :] @ duals


def from_matrix(kernel: Array, shares: Array) -> Candidate:
    """Centre and scale a kernel matrix, which is overwritten."""
    means = kernel @ shares
    kernel -= means
    kernel -= (means - means @ shares)[:, np.newaxis]
    kernel /= max(np.diag(kernel) @ shares, 1e-9)
    return Candidate(kernel.astype(np.float32), is_factored=False)


def from_features(features: Array, shares: Array, is_graph: bool = False) -> Candidate:
    """The cosine kernel of centred features: every node then counts the same."""
    return Candidate(directions(features, shares), True, is_graph)


def directions(features: Array, shares: Array) -> Array:
    """Centre the features and scale each node's to unit length."""
    centred = features - shares @ features
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return (centred / (lengths + 1e-6 * lengths.mean() + 1e-30)).astype(np.float32)


def principal_components(geometry: Spacing, n_anchors: int) -> tuple[Array, Array]:
    """Return the nodes' principal coordinates, and variances relative to the first.

    The axes come from the first `n_anchors` nodes, by classical scaling.
    """
    shares = geometry.shares[:n_anchors] / geometry.shares[:n_anchors].sum()
    products = np.minimum(geometry.distances[:, :n_anchors], FARTHEST) * -0.5
    products -= shares @ products[:n_anchors]
    products -= (products @ shares)[:, np.newaxis]
    roots = np.sqrt(shares)
    variances, axes = _leading_eigenpairs(products[:n_anchors] * np.outer(roots, roots))
    real = variances > max(1e-5 * variances[0], 1e-12)  # the rest is rounding
    if not real.any():
        return np.zeros((len(geometry), 1)), np.ones(1)
    axes = axes[:, real] * roots[:, np.newaxis] / np.sqrt(variances[real])
    return products @ axes, variances[real] / variances[0]


def linear_kernels(
    components: Array, variances: Array, shares: Array
) -> list[Candidate]:
    """One kernel that evens out the variances, and two that favour the large ones."""

    def plain(features: Array) -> Candidate:
        features = features / (np.sqrt(shares @ (features**2).sum(axis=1)) + 1e-30)
        return Candidate(features.astype(np.float32), is_factored=True)

    return [
        plain(components / np.sqrt(variances + LEAST_VARIANCE)),
        from_features(components * variances**MILD_POWER, shares),
        # Not by angle: with one component left, that would split any data at its mean.
        plain(components * variances**STEEP_POWER),
    ]


def graph_kernels(
    graph: Graph, shares: Array, filters: tuple[tuple[int, float], ...] = GRAPH_FILTERS
) -> list[Candidate]:
    """Kernels of functions that vary slowly along the graph."""
    edges = graph.edges.toarray()
    edges += BACKGROUND_EDGES * edges.mean() + 1e-30
    scales = edges.sum(axis=1) ** -0.5
    affinities, vectors = _leading_eigenpairs(edges * np.outer(scales, scales))
    roughness = np.maximum(1 - affinities[1:], 0)  # the first is the constant
    roughness /= max(roughness[:REFERENCE_EIGENVALUE][-1], BACKGROUND_EDGES)
    embedding = graph.ties @ (vectors[:, 1:] * scales[:, np.newaxis])
    return [
        from_features(embedding * (roughness + shift) ** (-power / 2), shares, True)
        for power, shift in filters
    ]


def whiten_within_classes(components: Array, beliefs: Array, shares: Array) -> Array:
    """Shrink the directions in which nodes of one believed class differ."""
    masses = shares @ beliefs + 1e-30
    means = (beliefs.T * shares) @ components / masses[:, np.newaxis]
    within = (components.T * shares) @ components - (means.T * masses) @ means
    variances, axes = np.linalg.eigh(within)
    variances = np.maximum(variances, 0)
    return (
        components
        @ axes
        / np.sqrt(variances + WHITENING_RIDGE * variances.mean() + 1e-12)
    )


def distances_to_anchors(features: Array, n_anchors: int) -> Array:
    """Return squared distances from every node to the first `n_anchors`."""
    norms = (features**2).sum(axis=1)
    distances = features @ (-2 * features[:n_anchors].T)
    distances += norms[:n_anchors]
    distances += norms[:, np.newaxis]
    return distances


def rbf_of_features(features: Array, shares: Array) -> Candidate:
    """The RBF kernel whose squared width is the features' total variance."""
    distances = distances_to_anchors(features, len(features))
    distances /= shares @ distances @ shares / 2 + 1e-30
    return from_matrix(decay(distances), shares)


def blend(candidates: list[Candidate], weights: Array) -> Candidate:
    """Return the weighted sum of the kernels."""
    weighted = list(zip(candidates, weights.astype(np.float32), strict=True))
    features = np.hstack([c.values * np.sqrt(w) for c, w in weighted if c.is_factored])
    kernel = features @ features.T
    for candidate, weight in weighted:
        if not candidate.is_factored:
            kernel += weight * candidate.values
    return Candidate(kernel, is_factored=False)


def _leading_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    # At this share of the spectrum, divide and conquer beats asking for a subset.
    values, vectors = eigh(matrix.astype(np.float32), driver="evd", overwrite_a=True)
    leading = slice(-1, -N_COMPONENTS - 1, -1)
    return values[leading].astype(np.float64), vectors[:, leading].astype(np.float64)
