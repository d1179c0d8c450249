"""The second stage: a Gaussian process on the kernels that the labels believe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.spectral import kernels
from skadanorm._s3vm.spectral.basis import N_DENOISED, Nodes
from skadanorm._s3vm.spectral.evidence import mix_kernels
from skadanorm._s3vm.spectral.graph import FILTERS, Graph
from skadanorm._s3vm.spectral.kernels import ALL, Kernel
from skadanorm._s3vm.spectral.regression import (
    OFFSET_VARIANCE,
    Regression,
    Targets,
    solve_duals,
)

# The log-odds between two classes at a typical node.
CONFIDENCE = 8.0
# Whitening adds this share of the mean variance, since small variances are noise.
WHITENING_RIDGE = 0.1
# A kernel is favoured, steeply, if its labelling cuts this many times fewer edges than
# the first mixture's. Smaller gains are common on graphs that mean nothing.
CLEAR_GAP = 2.0
GAP_STEEPNESS = 6
TRIAL_NOISE = 0.03


@dataclass(frozen=True)
class Posterior(Regression):
    """Scores, variances and left-out scores under a mixture of candidate kernels."""

    kernels: list[Kernel]
    weights: Array

    @classmethod
    def of(
        cls,
        candidates: list[Kernel],
        targets: Targets,
        graph_share: float | None = None,
        noise: float | None = None,
        priors: Array | None = None,
    ) -> "Posterior":
        """Weigh the candidates, whose last nodes are labeled. None is left to them."""
        priors = np.ones(len(candidates)) if priors is None else priors
        weights, noise = mix_kernels(candidates, priors, targets, graph_share, noise)
        cross = kernels.blend(candidates, weights, ALL, slice(-len(targets), None))
        diagonal = weights @ [kernel.diagonal() for kernel in candidates]
        return cls(cross, diagonal, targets, noise, candidates, weights)

    @property
    def graph_share(self) -> float:
        """The weight of the graph kernels."""
        return float(self.weights @ [kernel.is_graph for kernel in self.kernels])

    def covariance(self, nodes: slice = ALL) -> Array:
        """Return the covariance of some nodes' scores."""
        prior = kernels.blend(self.kernels, self.weights, nodes, nodes)
        removed = self.whitened[nodes]
        return prior + OFFSET_VARIANCE - removed @ removed.T


def look_again(
    first: Posterior, nodes: Nodes, graph_share: float | None, noise: float | None
) -> Posterior:
    """Add kernels that the first scores suggest, and favour any that finds a gap.

    These kernels have seen every label, so the result's left-out scores flatter it.
    """
    candidates = nodes.kernels + whitened_kernels(nodes, first.scores)
    gains = cut_gains(candidates, first, nodes.graph)
    priors = 1 + (gains / CLEAR_GAP) ** GAP_STEEPNESS
    return Posterior.of(candidates, first.targets, graph_share, noise, priors)


def whitened_kernels(nodes: Nodes, scores: Array) -> list[Kernel]:
    """Shrink the directions in which nodes of one believed class differ."""
    shares = nodes.graph.shares
    denoised = nodes.components[:, :N_DENOISED]
    anchors = denoised[: len(shares)]
    beliefs = softmax(CONFIDENCE * scores[: len(shares)], axis=1)
    masses = shares @ beliefs + 1e-30
    means = (beliefs.T * shares) @ anchors / masses[:, np.newaxis]
    within = (anchors.T * shares) @ anchors - (means.T * masses) @ means
    variances, axes = np.linalg.eigh(within)
    variances = np.maximum(variances, 0)
    scales = np.sqrt(variances + WHITENING_RIDGE * variances.mean() + 1e-12)
    whitened = denoised @ axes / scales
    distances = kernels.squared_distances(whitened.astype(np.float32), len(shares))
    graph = Graph.of(distances[: len(shares)], shares, nodes.graph.n_ties - 1)
    return graph.kernels("whitened graph", distances, FILTERS)


def cut_gains(candidates: list[Kernel], first: Posterior, graph: Graph) -> Array:
    """Return how many times fewer edges each kernel's scores cut than the first's."""
    targets, labeled = first.targets, slice(-len(first.targets), None)
    cuts = []
    for kernel in candidates:
        duals = solve_duals(kernel.block(labeled, labeled), targets, TRIAL_NOISE)
        cuts.append(graph.cut(kernel.extend(duals) + OFFSET_VARIANCE * duals.sum(0)))
    return graph.cut(first.scores) / np.array(cuts)
