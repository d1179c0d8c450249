"""What the labels alone choose: the metric, the kernel's width and the noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.metric.relevance import laplace_gamma, learn_components
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes, concatenate
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm._s3vm.spectral.evidence import choose_kernel
from skadanorm._s3vm.spectral.regression import Regression, Targets, deal

# The values of gamma that are tried: steps from nearly linear to this many times the
# gamma that suits the spacing of the nodes.
WIDTH_STEP, NARROWEST = 2.5, 4
METRIC_FOLDS = 3


@dataclass(frozen=True)
class Supervised:
    """A Gaussian process with the kernel of the final model."""

    labeled: Prototypes
    targets: Targets
    metric: Metric
    gamma: float
    noise: float

    @classmethod
    def of(
        cls, labeled: Prototypes, targets: Targets, metric: Metric, gamma: float | None
    ) -> "Supervised":
        """Learn the metric if it asks for that, and choose the rest by the evidence."""
        if metric.is_learned:
            components = learn_components(
                labeled.centers, targets.codes, targets.weights
            )
            metric = replace(metric, components=components)
            distances = pairwise_distances(metric.project(labeled.centers))
            gammas = np.array([laplace_gamma(distances)])
        else:
            spacing = Spacing.of(labeled)
            distances = spacing.distances * spacing.unit
            highest = np.log(NARROWEST * spacing.local_gamma) / np.log(WIDTH_STEP)
            gammas = WIDTH_STEP ** np.arange(-3, np.floor(highest) + 1) / spacing.unit
        distances += labeled.spreads + labeled.spreads[:, np.newaxis]
        gammas = np.array([gamma]) if gamma else gammas
        beliefs, noise = choose_kernel(distances, gammas, metric.profile, targets)
        gamma = gamma or float(np.exp(beliefs @ np.log(gammas)))
        return cls(labeled, targets, metric, gamma, noise)

    @cached_property
    def held_out_scores(self) -> Array:
        """Each labeled node's scores without its label, in a metric without it too."""
        nowhere = self.labeled.take([])
        if not self.metric.is_learned or len(self.targets) < 2 * METRIC_FOLDS:
            return self.regression(nowhere).left_out_scores
        folds = deal(self.targets.codes, METRIC_FOLDS)
        scores = np.empty_like(self.targets.values)
        for fold in range(METRIC_FOLDS):
            held = folds == fold
            others = (
                self.labeled.centers[~held],
                self.targets.codes[~held],
                self.targets.weights[~held],
            )
            metric = replace(self.metric, components=learn_components(*others))
            regression = replace(self, metric=metric).regression(nowhere)
            scores[held] = regression.left_out_scores[held]
        return scores

    def scores(self, points: Prototypes) -> Array:
        """Return its posterior mean at these points."""
        return self.regression(points).scores[: len(points)]

    def regression(self, points: Prototypes) -> Regression:
        """Return its posterior at these points, followed by the labeled nodes."""
        nodes = concatenate(points, self.labeled)
        kernel = KernelAt(self.labeled.centers, self.metric, self.gamma, np.float64)
        exponents = kernel.exponents(nodes.centers, nodes.spreads)
        exponents += self.gamma * self.labeled.spreads
        diagonal: Array = self.metric.profile(2 * self.gamma * nodes.spreads)
        return Regression(
            self.metric.profile(exponents), diagonal, self.targets, self.noise
        )
