"""Kernels that a first posterior suggests, and a favour for any that finds a gap."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import N_DENOISED, Basis, Nodes
from skadanorm._s3vm.gp.graph import Graph
from skadanorm._s3vm.gp.kernels import Kernel, squared_distances
from skadanorm._s3vm.gp.posterior import Posterior
from skadanorm._s3vm.gp.propagation import (
    INTERCEPT_VARIANCE,
    Gaussian,
    Sites,
)

# Whitening adds this share of the mean variance, since small variances are noise.
WHITENING_RIDGE = 0.1
# A kernel is favoured, steeply, if its labelling cuts this many times fewer edges than
# the first posterior's. Smaller gains are common on graphs that mean nothing.
CLEAR_GAP, GAP_STEEPNESS = 2.0, 6
# A gap is no use if the classes lie across it. So its favour falls by this factor for
# each left-out label that the kernel gets wrong.
MISS_FACTOR = 0.3
LARGEST_FAVOUR = 1e4  # or no number of labels could outweigh a gap that cuts nothing
TRIAL_NOISE = 0.03
SHARPNESS = 6.0  # of the soft labels by which the classes are whitened


def look_again(first: Posterior) -> Posterior:
    """Return the posterior with a whitened graph, and with gaps favoured.

    The new kernels have seen every label, so its left-out scores flatter it.
    """
    basis = first.basis
    if basis.graph is None:
        return first
    family = WhitenedGraph.of(
        basis, softmax(SHARPNESS * first.at_anchors.means, axis=1)
    )
    at_labels = [*first.labeled_kernels, family(first.labeled)]
    at_anchors = [*first.at_anchors.kernels, family(basis.nodes)]
    trials = [_trial(first, *each) for each in zip(at_labels, at_anchors, strict=True)]
    cuts = np.array([basis.graph.cut(scores) for scores, _ in trials])
    gains = basis.graph.cut(first.at_anchors.means) / cuts
    misses = np.array([n_wrong for _, n_wrong in trials])
    favours = np.minimum((gains / CLEAR_GAP) ** GAP_STEEPNESS, LARGEST_FAVOUR)
    return first.with_graph(family, 1 + favours * MISS_FACTOR**misses)


@dataclass(frozen=True)
class WhitenedGraph:
    """The graph after shrinking the directions in which a class's anchors differ."""

    basis: Basis
    projection: Array
    graph: Graph

    @classmethod
    def of(cls, basis: Basis, probabilities: Array) -> "WhitenedGraph":
        """Build it from the anchors' class probabilities."""
        assert basis.n_neighbors is not None
        shares, anchors = basis.shares, basis.nodes.components[:, :N_DENOISED]
        masses = shares @ probabilities + 1e-30
        means = (probabilities.T * shares) @ anchors / masses[:, np.newaxis]
        within = (anchors.T * shares) @ anchors - (means.T * masses) @ means
        variances, axes = np.linalg.eigh(within)
        variances = np.maximum(variances, 0)
        ridge = WHITENING_RIDGE * variances.mean() + 1e-12
        projection = axes / np.sqrt(variances + ridge)
        distances = _distances(basis.nodes, basis.nodes, projection)
        return cls(basis, projection, Graph.of(distances, shares, basis.n_neighbors))

    def __call__(self, nodes: Nodes) -> Kernel:
        """Return its kernel at these nodes."""
        anchors = self.basis.nodes
        is_anchors = nodes is anchors
        distances = None if is_anchors else _distances(nodes, anchors, self.projection)
        return self.graph.kernel("graph, whitened", self.graph.place(distances))


def _distances(nodes: Nodes, others: Nodes, projection: Array) -> Array:
    first, second = (
        (each.components[:, :N_DENOISED] @ projection).astype(np.float32)
        for each in (nodes, others)
    )
    return squared_distances(first, second)


def _trial(first: Posterior, labeled: Kernel, anchors: Kernel) -> tuple[Array, int]:
    """Regress with one kernel: return the anchors' scores, and its left-out misses."""
    labels = first.labels
    gram = labeled.between(labeled) + INTERCEPT_VARIANCE
    precisions = labels.weights / TRIAL_NOISE
    gaussian = Gaussian(gram, Sites(precisions, precisions), labels)
    across = labeled.between(anchors).T + INTERCEPT_VARIANCE
    is_wrong = gaussian.cavities()[0].argmax(axis=1) != labels.codes
    scores = across @ gaussian.duals.astype(np.float32)
    return scores, int(np.sum(is_wrong & labels.has_peers))
