"""Scores for the unlabeled clusters, from the kernels that the labels believe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm._s3vm.spectral import candidates as kernels
from skadanorm._s3vm.spectral.candidates import Candidate
from skadanorm._s3vm.spectral.evidence import (
    Targets,
    left_out_scores,
    mix_kernels,
    regress,
)
from skadanorm._s3vm.spectral.graph import Graph
from skadanorm._s3vm.spectral.self_training import CONFIDENCE, self_train

# Labeled nodes join the unlabeled ones as anchors while that costs little.
CHEAP_ANCHORS = 1000
WIDE_GAMMA = 1 / 8  # nearly linear over the data
# A kernel is favoured, steeply, if its labelling cuts this many times fewer edges than
# the first mixture's. Smaller gains are common on graphs that mean nothing.
CLEAR_GAP = 2.0
GAP_STEEPNESS = 6
TRIAL_NOISE = 0.03
# Past this, the labels place the boundary better than self-training does, and it fades.
ENOUGH_LABELS_PER_CLASS = 30


@dataclass(frozen=True)
class Lesson:
    """What the teacher concludes; scores have one column a class."""

    unlabeled_scores: Array
    left_out_scores: Array  # of each labeled node, without its own label
    graph_share: float


def teach(
    geometry: Spacing,
    targets: Targets,
    n_neighbors: int,
    gamma: float | None,
    graph_share: float | None,
    noise: float | None,
) -> Lesson:
    """Score the unlabeled nodes, which come first. The labels choose what is None."""
    shares, n_unlabeled = geometry.shares, len(geometry) - len(targets)
    n_anchors = max(n_unlabeled, min(len(geometry), CHEAP_ANCHORS))
    hub_penalties = HUB_PENALTY * geometry.spreads[:n_anchors]
    graph = Graph.of(
        geometry.distances[:, :n_anchors] + hub_penalties, shares, n_neighbors
    )

    def graph_kernels_of(features: Array) -> list[Candidate]:
        distances = kernels.distances_to_anchors(features, n_anchors)
        return kernels.graph_kernels(Graph.of(distances, shares, n_neighbors), shares)

    def mix(priors: Array) -> tuple[Candidate, float, float]:
        weights, fitted = mix_kernels(candidates, priors, targets, graph_share, noise)
        share = weights @ [candidate.is_graph for candidate in candidates]
        return kernels.blend(candidates, weights), fitted, float(share)

    gammas = [gamma] if gamma else [WIDE_GAMMA, 1.0, 2 * geometry.local_gamma]
    components, variances = kernels.principal_components(geometry, n_anchors)
    leading = components[:, : kernels.N_DENOISED]
    candidates = [
        *(kernels.from_matrix(geometry.rbf(width), shares) for width in gammas),
        *kernels.linear_kernels(components, variances, shares),
        *kernels.graph_kernels(
            graph, shares, (*kernels.GRAPH_FILTERS, kernels.GAP_FILTER)
        ),
        *graph_kernels_of(kernels.directions(leading, shares)),
    ]
    kernel, fitted_noise, _ = mix(np.ones(len(candidates)))
    scores = regress(kernel, targets, fitted_noise)
    # Taken now: the kernels of the second look have seen every label.
    left_out = left_out_scores(kernel, targets, fitted_noise)

    # A second look, which also tries the metric that the first one's classes suggest.
    beliefs = softmax(CONFIDENCE * scores, axis=1)
    whitened = kernels.whiten_within_classes(leading, beliefs, shares)
    candidates += [
        kernels.rbf_of_features(whitened, shares),
        *graph_kernels_of(whitened),
    ]
    cuts = np.array([graph.cut(regress(k, targets, TRIAL_NOISE)) for k in candidates])
    gains = graph.cut(scores) / cuts
    kernel, fitted_noise, share = mix(1 + (gains / CLEAR_GAP) ** GAP_STEEPNESS)

    scores = regress(kernel, targets, fitted_noise)[:n_unlabeled]
    shares = shares[:n_unlabeled] / shares[:n_unlabeled].sum()
    trained = self_train(kernel.matrix(), fitted_noise, targets, scores, shares, graph)
    labels_per_class = len(targets) / scores.shape[1]
    trust = 1 / (1 + (labels_per_class / ENOUGH_LABELS_PER_CLASS) ** 2)
    return Lesson(trust * trained + (1 - trust) * scores, left_out, share)
