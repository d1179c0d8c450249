"""What the labels alone choose: the metric, the kernel's width and the noise."""

from dataclasses import dataclass, replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes, concatenate
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm._s3vm.spectral.evidence import choose_kernel
from skadanorm._s3vm.spectral.regression import Regression, Targets
from skadanorm._s3vm.spectral.relevance import laplace_gamma, learn_components

WIDTH_STEP = 2.5  # between the values of gamma that are tried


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
        cls,
        labeled: Prototypes,
        targets: Targets,
        metric: Metric,
        gamma: float | None,
        spacing: Spacing | None,
    ) -> "Supervised":
        """Choose by the evidence, among widths that suit the spacing of all rows."""
        if metric.is_learned:
            metric = replace(
                metric, components=learn_components(labeled.centers, targets)
            )
            distances = pairwise_distances(metric.project(labeled.centers))
            gammas = np.array([gamma or laplace_gamma(distances)])
        else:
            own = Spacing.of(labeled)
            distances, spacing = own.distances * own.unit, spacing or own
            highest = np.log(4 * spacing.local_gamma) / np.log(WIDTH_STEP)
            gammas = WIDTH_STEP ** np.arange(-3, np.floor(highest) + 1) / spacing.unit
            gammas = np.array([gamma]) if gamma else gammas
        distances += labeled.spreads + labeled.spreads[:, np.newaxis]
        kernels = (metric.profile(distances * width) for width in gammas)
        beliefs, noise = choose_kernel(kernels, targets)
        gamma = gamma or float(np.exp(beliefs @ np.log(gammas)))
        return cls(labeled, targets, metric, gamma, noise)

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
