"""The first stage, which sees no label: graphs, eigenvectors and candidate kernels.

The costly work is done once, on the *anchors*. Any other point can then be placed
among them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp import kernels
from skadanorm._s3vm.gp.graph import GAP_SHIFT, Graph, leading_eigenpairs
from skadanorm._s3vm.gp.kernels import Factored, Kernel, Profile, Radial
from skadanorm._s3vm.metric.distances import Distances
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import Spacing

FARTHEST = 1e4  # in variances: a wilder row would drown all components but its own
N_DENOISED = 30  # leading components, in which neighbours are sought again
# Components are weighted by these powers of their variance: a few, or the first alone.
MILD_POWER, STEEP_POWER = 0.5, 2.5
LEAST_VARIANCE = 1e-3  # relative to the largest; smaller ones are not blown up in full


@dataclass(frozen=True)
class PrincipalAxes:
    """Principal components from distances to the anchors, by classical scaling."""

    axes: Array
    center: Array
    variances: Array  # relative to the first

    @classmethod
    def of(cls, distances: Array, shares: Array) -> "PrincipalAxes":
        """Find them from squared distances between the anchors."""
        products = np.minimum(distances, FARTHEST) * -0.5
        means = shares @ products
        products -= means
        products -= (products @ shares)[:, np.newaxis]
        roots = np.sqrt(shares)
        variances, axes = leading_eigenpairs(products * np.outer(roots, roots))
        real = variances > max(1e-5 * variances[0], 1e-12)  # the rest is rounding
        if not real.any():
            return cls(np.zeros((len(shares), 1)), np.zeros(1), np.ones(1))
        axes = axes[:, real] * roots[:, np.newaxis] / np.sqrt(variances[real])
        axes -= np.outer(shares, axes.sum(axis=0))
        return cls(axes, means @ axes, variances[real] / variances[0])

    def components(self, distances: Array) -> Array:
        """Return the coordinates of points at these squared distances."""
        return np.minimum(distances, FARTHEST) @ (-0.5 * self.axes) - self.center


@dataclass(frozen=True)
class Nodes:
    """Points, as the basis sees them."""

    points: Prototypes
    components: Array  # principal ones, the largest first
    kernels: list[Kernel]

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True)
class Basis:
    """What the rows say without their labels."""

    anchors: Prototypes
    spacing: Spacing
    gamma: float  # of the RBF kernel
    n_neighbors: int | None  # None leaves the graphs out

    @classmethod
    def of(
        cls, anchors: Prototypes, n_neighbors: int | None, gamma: float | None
    ) -> "Basis":
        """Take the anchors, whose codes are not read. `gamma` fixes the RBF's width."""
        spacing = Spacing.of(anchors)
        gamma = gamma or spacing.local_gamma / spacing.unit
        return cls(anchors, spacing, gamma, n_neighbors if len(anchors) > 1 else None)

    @property
    def shares(self) -> Array:
        """The anchors' shares of the rows."""
        return self.spacing.shares

    @cached_property
    def nodes(self) -> Nodes:
        """The anchors, placed."""
        return self._nodes(self.anchors, self.spacing.distances)

    def place(self, points: Prototypes) -> Nodes:
        """Return other points, placed among the anchors."""
        measure = self._to_anchors
        distances = np.maximum(measure.measure(measure.shift(points.centers)), 0)
        return self._nodes(points, distances)

    @cached_property
    def graph(self) -> Graph | None:
        """The graph of the plain distances."""
        if self.n_neighbors is None:
            return None
        distances = self._with_hubs(self.spacing.distances)
        return Graph.of(distances, self.shares, self.n_neighbors)

    def _nodes(self, points: Prototypes, distances: Array) -> Nodes:
        is_anchors, shares = points is self.anchors, self.shares
        components = self._principal.components(distances)
        of_anchors = components if is_anchors else self.nodes.components

        def linear(name: str, scales: Array) -> Kernel:
            return kernels.linear(
                name, components * scales, of_anchors * scales, shares
            )

        variances = self._principal.variances
        mild = variances**MILD_POWER
        candidates = [
            self._rbf(points, distances),
            linear("linear, even", (variances + LEAST_VARIANCE) ** -0.5),
            kernels.cosine(
                "linear, mild", components * mild, of_anchors * mild, shares
            ),
            # Not by angle: with one component left, that would split data at its mean.
            linear("linear, steep", variances**STEEP_POWER),
        ]
        if self.graph is not None:
            graph, angle_graph = self.graph, self._angle_graph
            ties = graph.place(None if is_anchors else self._with_hubs(distances))
            by_angle = angle_graph.place(
                None if is_anchors else self._angles(components)
            )
            candidates += [
                graph.kernel("graph, smooth", ties),
                graph.kernel("graph, gap", ties, GAP_SHIFT),
                angle_graph.kernel("graph by angle", by_angle),
            ]
        return Nodes(points, components, candidates)

    def _rbf(self, points: Prototypes, distances: Array) -> Kernel:
        spreads = points.spreads[:, np.newaxis] + self.anchors.spreads
        profile = Profile(Metric(), self.gamma, self.anchors, self.shares)
        exponents = self.gamma * (self.spacing.unit * distances + spreads)
        origin = None if points is self.anchors else self.nodes.kernels[0]
        assert not isinstance(origin, Factored)
        return Radial("RBF", points, profile, profile.of_exponents(exponents), origin)

    def _with_hubs(self, distances: Array) -> Array:
        return distances + HUB_PENALTY * self.spacing.spreads

    def _angles(self, components: Array) -> Array:
        """Return squared distances to the anchors, between directions."""
        leading = self._leading
        own, others = (
            kernels.cosine("", each, leading, self.shares).features
            for each in (components[:, :N_DENOISED], leading)
        )
        return kernels.squared_distances(own, others)

    @cached_property
    def _leading(self) -> Array:
        return self._principal.components(self.spacing.distances)[:, :N_DENOISED]

    @cached_property
    def _angle_graph(self) -> Graph:
        """For text, whose plain distances are mostly noise."""
        assert self.n_neighbors is not None
        return Graph.of(self._angles(self._leading), self.shares, self.n_neighbors)

    @cached_property
    def _principal(self) -> PrincipalAxes:
        return PrincipalAxes.of(self.spacing.distances, self.shares)

    @cached_property
    def _to_anchors(self) -> Distances:
        return Distances(self.anchors.centers, 1 / self.spacing.unit, np.dtype(float))
