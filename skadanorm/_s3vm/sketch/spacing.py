"""Distances and length scales of a set of clusters."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import decay, pairwise_distances
from skadanorm._s3vm.sketch.prototypes import Prototypes

# A few wild rows must not set the scale: squared distances count for at most this many
# times their 90th percentile.
OUTLIER_CAP = 20
HEAVIEST = 5  # times the 95th percentile of the weights
# The local scale is the distance to this neighbour: enough kernels then overlap at each
# point to interpolate smoothly.
LOCAL_NEIGHBOR = 6
LOCAL_GAMMA_FACTOR = 0.7


class Spacing:
    """Squared distances between clusters, in units of the data's total variance."""

    def __init__(self, clusters: Prototypes) -> None:
        weights = capped_weights(clusters.weights)
        self.shares = weights / weights.sum()
        distances = pairwise_distances(clusters.centers)
        capped = _cap(distances)
        variance = self.shares @ (capped @ self.shares / 2 + _cap(clusters.spreads))
        # Identical rows have no scale; any width fits them.
        self.unit = float(variance) if variance > 1e-280 else 1.0
        self.distances = np.divide(distances, self.unit, out=distances)
        self.spreads = clusters.spreads / self.unit

    def __len__(self) -> int:
        return len(self.shares)

    def rbf(self, gamma: float, among: slice = slice(None)) -> Array:
        """Return the kernel averaged over the clusters' rows, to first order."""
        spreads = self.spreads[among]
        exponents = self.distances[among, among] + spreads
        exponents += spreads[:, np.newaxis]
        exponents *= gamma
        return decay(exponents)

    @cached_property
    def local_gamma(self) -> float:
        """A width between the size of the data and the spacing of the clusters."""
        rank = min(LOCAL_NEIGHBOR, len(self) - 1)
        nearby = np.partition(self.distances + self.spreads, rank, axis=1)[:, rank]
        spacing = self.shares @ _cap(nearby + self.spreads)
        return (
            max(1.0, LOCAL_GAMMA_FACTOR / np.sqrt(spacing)) if spacing > 1e-12 else 1.0
        )


def capped_weights(weights: Array) -> Array:
    """Cap the largest weights: one much repeated row says little about all others."""
    return np.minimum(weights, HEAVIEST * np.quantile(weights, 0.95, method="lower"))


def fixed_gamma(gamma: str | float, clusters: Prototypes) -> float | None:
    """Read `gamma` as SVC does; None if it is left to the solver."""
    n_features = clusters.centers.shape[1]
    if gamma == "adaptive":
        return None
    if gamma == "auto":
        return 1 / n_features
    if gamma != "scale":
        return float(gamma)
    shares = clusters.weights / clusters.weights.sum()
    mean = (shares @ clusters.centers).mean()
    if sp.issparse(clusters.centers):
        squares = row_norms(clusters.centers, squared=True) - n_features * mean**2
    else:
        squares = row_norms(clusters.centers - mean, squared=True)
    variance = shares @ (squares + clusters.spreads)
    return float(1 / variance) if variance > 1e-280 else 1.0


def _cap(values: Array) -> Array:
    sample = values.ravel()[:: values.size // 10_000 + 1]
    bulk = np.quantile(sample, 0.9)
    return np.minimum(values, OUTLIER_CAP * bulk) if bulk > 0 else values
