"""The kernel of a metric that was learned from the labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import Basis, Nodes
from skadanorm._s3vm.gp.kernels import Kernel, Profile, Radial
from skadanorm._s3vm.gp.labels import Labels, deal
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.metric.relevance import laplace_gamma, learn_components
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes

N_FOLDS = 3
N_PROBES = 128  # anchors over which the kernel is centred


@dataclass(frozen=True)
class LearnedKernel:
    """Called with nodes, it returns the Laplace kernel of that metric at them."""

    profile: Profile

    @classmethod
    def of(
        cls,
        basis: Basis,
        points: Prototypes,
        labels: Labels,
        metric: Metric,
        gamma: float | None,
    ) -> "LearnedKernel":
        """Learn the metric from these labeled points. `gamma` fixes the width."""
        components = learn_components(points.centers, labels.codes, labels.weights)
        metric = replace(metric, components=components)
        gamma = gamma or laplace_gamma(
            pairwise_distances(metric.project(points.centers))
        )
        probes = slice(None, None, len(basis.anchors) // N_PROBES + 1)
        shares = basis.shares[probes] / basis.shares[probes].sum()
        return cls(Profile(metric, gamma, basis.anchors.take(probes), shares))

    def __call__(self, nodes: Nodes) -> Kernel:
        """Return the kernel at these nodes."""
        return self._radial(nodes.points, self._origin)

    @cached_property
    def _origin(self) -> Radial:
        return self._radial(self.profile.reference, None)

    def _radial(self, points: Prototypes, origin: Radial | None) -> Radial:
        to_reference = self.profile(points, self.profile.reference)
        return Radial("learned", points, self.profile, to_reference, origin)


def cross_fit(
    basis: Basis,
    points: Prototypes,
    labels: Labels,
    metric: Metric,
    gamma: float | None,
) -> tuple[LearnedKernel, list[tuple[Array, LearnedKernel]]]:
    """Return the kernel of all labels, and folds of them, each with that of the others.

    A label must be judged in a metric that has not seen it.
    """

    def learn(which: Array) -> LearnedKernel:
        some = points.take(which), labels.take(which)
        return LearnedKernel.of(basis, *some, metric, gamma)

    everything, folds = np.arange(len(labels)), deal(labels.codes, N_FOLDS)
    learned = learn(everything)
    if len(labels) < 2 * N_FOLDS:
        return learned, [(everything, learned)]
    return learned, [
        (everything[folds == f], learn(folds != f)) for f in range(N_FOLDS)
    ]
