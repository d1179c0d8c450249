"""The first stage, which sees no label: graphs, eigenvectors and candidate kernels.

The costly work is done once, on the *anchors*. Any other point can then be placed
among them; anchors and placed points together are the *nodes*.
"""

from dataclasses import dataclass

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm._s3vm.spectral import kernels
from skadanorm._s3vm.spectral.graph import (
    FILTERS,
    GAP_FILTER,
    Graph,
    leading_eigenpairs,
)
from skadanorm._s3vm.spectral.kernels import Kernel

FARTHEST = 1e4  # in variances: a wilder row would drown all components but its own
N_DENOISED = 30  # leading components, in which neighbours are sought again
WIDE_GAMMA = 1 / 8  # nearly linear over the data, and reaches a scattered class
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
    """The anchors, then other points, as the candidate kernels see them."""

    kernels: list[Kernel]
    components: Array  # principal ones, the largest first
    graph: Graph

    def __len__(self) -> int:
        return len(self.components)


@dataclass(frozen=True)
class Basis:
    """What the rows say without their labels."""

    anchors: Prototypes
    spacing: Spacing
    gammas: dict[str, float]  # of the RBF candidates, in the spacing's unit
    principal: PrincipalAxes
    graph: Graph
    angle_graph: Graph  # for text, whose plain distances are mostly noise

    @classmethod
    def of(cls, anchors: Prototypes, n_neighbors: int, gamma: float | None) -> "Basis":
        """Analyse the anchors, whose codes are not read. `gamma` fixes RBF widths."""
        spacing = Spacing.of(anchors)
        distances, shares = spacing.distances, spacing.shares
        gammas = {"wide": WIDE_GAMMA, "medium": 1.0, "narrow": 2 * spacing.local_gamma}
        principal = PrincipalAxes.of(distances, shares)
        angles = _angles(principal.components(distances), shares)
        return cls(
            anchors,
            spacing,
            gammas if gamma is None else {"given": gamma * spacing.unit},
            principal,
            Graph.of(distances + HUB_PENALTY * spacing.spreads, shares, n_neighbors),
            Graph.of(angles, shares, n_neighbors),
        )

    def place(self, points: Prototypes) -> Nodes:
        """Return the candidate kernels on the anchors, followed by these points."""
        spacing, shares = self.spacing, self.spacing.shares
        to_anchors, between = self._distances(points)
        components = self.principal.components(to_anchors)
        variances = self.principal.variances
        evened = components / np.sqrt(variances + LEAST_VARIANCE)
        steep = components * variances**STEEP_POWER
        with_hubs = to_anchors + HUB_PENALTY * spacing.spreads
        candidates = [
            *(
                kernels.rbf(f"RBF, {name}", between, gamma, shares)
                for name, gamma in self.gammas.items()
            ),
            kernels.linear("linear, even", evened, shares),
            kernels.cosine("linear, mild", components * variances**MILD_POWER, shares),
            # Not by angle: with one component left, that would split data at its mean.
            kernels.linear("linear, steep", steep, shares),
            *self.graph.kernels("graph", with_hubs, FILTERS | GAP_FILTER),
            *self.angle_graph.kernels(
                "angle graph", _angles(components, shares), FILTERS
            ),
        ]
        return Nodes(candidates, components, self.graph)

    def _distances(self, points: Prototypes) -> tuple[Array, Array]:
        """Return squared distances to the anchors, and between the nodes' rows."""
        spacing, n_anchors = self.spacing, len(self.anchors)
        to_anchors = spacing.distances
        between = np.empty((n_anchors + len(points),) * 2, np.float32)
        if len(points):
            measure = Distances(self.anchors.centers, 1 / spacing.unit, np.dtype(float))
            placed = np.maximum(measure.measure(measure.shift(points.centers)), 0)
            to_anchors = np.vstack([to_anchors, placed])
            among = pairwise_distances(points.centers) / spacing.unit
            between[n_anchors:, n_anchors:] = np.minimum(among, FARTHEST)
        between[:, :n_anchors] = np.minimum(to_anchors, FARTHEST)
        between[:n_anchors, n_anchors:] = between[n_anchors:, :n_anchors].T
        spreads = np.append(spacing.spreads, points.spreads / spacing.unit)
        spreads = np.minimum(spreads, FARTHEST).astype(np.float32)
        between += spreads
        between += spreads[:, np.newaxis]
        return to_anchors, between


def _angles(components: Array, shares: Array) -> Array:
    directions = kernels.directions(components[:, :N_DENOISED], shares)
    return kernels.squared_distances(directions, len(shares))
