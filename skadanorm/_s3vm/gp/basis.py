"""The terms of the prior: kernels that the rows suggest.

The costly work sees no label, and is done once, on the *anchors*. Any other point can
then be placed among them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.gp.graph import Graph, leading_eigenpairs
from skadanorm._s3vm.gp.kernels import Kernel, Linear, radial
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.metric.evidence import laplace_gamma
from skadanorm._s3vm.metric.relevance import learn_components
from skadanorm._s3vm.metric.space import Metric, unit_rows
from skadanorm._s3vm.sketch.junk import is_spherical
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import Spacing, fixed_gamma

# A linear kernel's components are scaled by a power of their variance, to even them
# out, or to stress a few or the first alone. Two keep lengths, up to twice the usual:
# by angle alone, one component would split the rows at their mean.
LINEAR_KERNELS = ((-0.5, 2), (0.5, 0), (2.5, 2))
LEAST_VARIANCE = 1e-3  # of the first component's; smaller ones are not blown up in full
SMOOTH_SHIFT = 0.1  # of a graph's kernel
LEARNED_ODDS = 1.5  # a learned kernel's weight at the start, beside all others together
N_LEADING = 30  # components; later ones are mostly noise
WHITENING_RIDGE = 0.1  # of their mean variance


@dataclass(frozen=True)
class Nodes:
    """Points, as the basis sees them."""

    points: Prototypes
    components: Array  # principal ones, the largest first
    ties: Matrix | None  # to the nearest anchors
    guesses: Any = None  # what a pool's guesses say of each class


@dataclass(frozen=True)
class Term:
    """A kernel of the prior."""

    at: Callable[[Nodes], Kernel]
    is_graph: bool = False
    odds: float = 1.0  # its weight before any label
    # If labels shaped it: folds of them, each with the kernel that the others gave.
    held_out: Sequence[tuple[Array, Callable[[Nodes], Kernel]]] = ()


class Basis:
    """An RBF kernel, linear ones and, given `n_neighbors`, those of a graph."""

    def __init__(self, anchors: Prototypes, n_neighbors: int, gamma: str | float):
        self.anchors, self.n_neighbors = anchors, n_neighbors
        self.spacing = spacing = Spacing.of(anchors)
        self.shares, self._hubs = spacing.shares, HUB_PENALTY * spacing.spreads
        self._gamma = fixed_gamma(gamma, anchors)
        self._to_anchors = Distances(anchors.centers, 1 / spacing.unit)
        variances, self._project = _principal_axes(spacing.distances, self.shares)
        width = self._gamma or spacing.local_gamma / spacing.unit
        self.terms = [Term(self._radial(Metric(), width))]
        self.terms += [
            Term(partial(self._linear, (variances + LEAST_VARIANCE) ** power, longest))
            for power, longest in LINEAR_KERNELS
        ]
        self.graph = graph = None
        if n_neighbors and len(anchors) > 1:
            distances = spacing.distances + self._hubs
            self.graph = graph = Graph.of(distances, self.shares, n_neighbors)
            self.terms.append(self.graph_term(SMOOTH_SHIFT))
        components = self._project(spacing.distances)
        self.nodes = Nodes(anchors, components, graph and graph.ties)
        if graph and is_spherical(anchors):  # plain distances of texts are mostly noise
            self.terms.append(self._graph_among(unit_rows))

    def place(self, points: Prototypes) -> Nodes:
        """Return other points, placed among the anchors."""
        distances = np.maximum(self._to_anchors(points.centers), 0)
        ties = self.graph and self.graph.tie(distances + self._hubs)
        return Nodes(points, self._project(distances), ties)

    def graph_term(self, shift: float, odds: float = 1) -> Term:
        """Return the kernel (Laplacian + shift)^-2 of the graph."""
        graph = self.graph
        assert graph is not None
        return Term(lambda nodes: graph.kernel(nodes.ties, shift), True, odds)

    def learned_term(self, labels: Labels, metric: Metric) -> Term:
        """Return the kernel of the metric that these labels suggest."""
        centers = labels.points.centers

        def kernel(components: Matrix) -> Callable[[Nodes], Kernel]:
            learned = replace(metric, components=components)
            probes = learned.project(labels.points.probes().centers)
            gamma = self._gamma or laplace_gamma(pairwise_distances(probes))
            return self._radial(learned, gamma)

        whole, folds = learn_components(centers, labels.codes, labels.weights)
        held_out = [(members, kernel(components)) for members, components in folds]
        return Term(kernel(whole), False, LEARNED_ODDS * len(self.terms), held_out)

    def discriminant_term(self, probabilities: Array) -> Term:
        """Return a graph's kernel in the metric of linear discriminant analysis.

        The anchors' class probabilities stand in for labels.
        """
        shares, anchors = self.shares, self.nodes.components[:, :N_LEADING]
        masses = shares @ probabilities + 1e-30
        means = (probabilities.T * shares) @ anchors / masses[:, np.newaxis]
        within = (anchors.T * shares) @ anchors - (means.T * masses) @ means
        variances, axes = np.linalg.eigh(within)
        variances = abs(variances)
        axes /= np.sqrt(variances + WHITENING_RIDGE * variances.mean() + 1e-12)
        return self._graph_among(lambda leading: leading @ axes)

    def _graph_among(self, transform: Callable[[Array], Array]) -> Term:
        """Return the kernel of a graph in a transform of the leading components."""
        anchors = transform(self.nodes.components[:, :N_LEADING])
        to_anchors = Distances(anchors, 1.0, np.float32)
        graph = Graph.of(to_anchors(anchors), self.shares, self.n_neighbors)

        def kernel(nodes: Nodes) -> Kernel:
            ties = graph.ties
            if nodes is not self.nodes:
                ties = graph.tie(to_anchors(transform(nodes.components[:, :N_LEADING])))
            return graph.kernel(ties, SMOOTH_SHIFT)

        return Term(kernel, is_graph=True)

    def _radial(self, metric: Metric, gamma: float) -> Callable[[Nodes], Kernel]:
        at = radial(metric, gamma, replace(self.anchors, weights=self.shares).probes())
        return lambda nodes: at(nodes.points)

    def _linear(self, scales: Array, longest: float, nodes: Nodes) -> Kernel:
        features = nodes.components * scales, self.nodes.components * scales
        return Linear.of(*features, self.shares, longest)


def _principal_axes(
    distances: Array, shares: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """Return the components' relative variances, and their function of distances.

    This is classical scaling, which needs only squared distances to the anchors.
    """

    def products(distances: Array) -> Array:
        # In units of the variance. A wilder row would drown all other components.
        capped = np.minimum(distances, 1e4).astype(np.float32)
        return np.subtract((capped @ weights)[:, np.newaxis], capped, out=capped)

    weights = shares.astype(np.float32)
    gram, roots = products(distances), np.sqrt(weights)[:, np.newaxis]
    means = weights @ gram
    gram = (gram - means) * roots * roots.T
    variances, axes = leading_eigenpairs(gram.__matmul__, len(gram))
    n_real = 1 + np.count_nonzero(variances[1:] > 1e-5 * abs(variances[0]))
    variances = np.maximum(variances[:n_real], 1e-12)  # the others are rounding
    axes = axes[:, :n_real] * roots / np.sqrt(2 * variances)
    return variances / variances[0], lambda each: (products(each) - means) @ axes
