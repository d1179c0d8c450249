"""Distances and length scales of a set of prototypes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.sketch.junk import capped_weights
from skadanorm._s3vm.sketch.prototypes import Prototypes

# A few wild rows must not set the scale: squared distances count for at most this many
# times their 90th percentile.
OUTLIER_CAP = 20
# The local scale is the distance to this neighbour: enough kernels then overlap at each
# point to interpolate smoothly.
LOCAL_NEIGHBOR = 6
LOCAL_GAMMA_FACTOR = 0.7


@dataclass(frozen=True)
class Spacing:
    """Squared distances between prototypes, in units of the data's total variance."""

    distances: Array
    spreads: Array
    shares: Array
    unit: float

    @classmethod
    def of(cls, prototypes: Prototypes) -> "Spacing":
        """Measure all pairs."""
        weights = capped_weights(prototypes.weights)
        shares = weights / weights.sum()
        distances = pairwise_distances(prototypes.centers)
        variance = shares @ (_cap(distances) @ shares / 2 + _cap(prototypes.spreads))
        # Identical rows have no scale; any width fits them.
        unit = float(variance) if variance > 1e-280 else 1.0
        distances /= unit
        return cls(distances, prototypes.spreads / unit, shares, unit)

    @cached_property
    def local_gamma(self) -> float:
        """A width between the size of the data and the spacing of the prototypes."""
        rank = min(LOCAL_NEIGHBOR, len(self.shares) - 1)
        nearby = np.partition(self.distances + self.spreads, rank, axis=1)[:, rank]
        spacing = self.shares @ _cap(nearby + self.spreads)
        return (
            max(1.0, LOCAL_GAMMA_FACTOR / np.sqrt(spacing)) if spacing > 1e-12 else 1.0
        )


def fixed_gamma(gamma: str | float, prototypes: Prototypes) -> float | None:
    """Read `gamma` as SVC does; None if it is left to the solver."""
    n_features = prototypes.centers.shape[1]
    if gamma == "adaptive":
        return None
    if gamma == "auto":
        return 1 / n_features
    if gamma != "scale":
        return float(gamma)
    shares = prototypes.weights / prototypes.weights.sum()
    mean = shares @ np.ravel(prototypes.centers.sum(axis=1)) / n_features
    if sp.issparse(prototypes.centers):
        squares = row_norms(prototypes.centers, squared=True) - n_features * mean**2
    else:
        squares = row_norms(prototypes.centers - mean, squared=True)
    variance = shares @ (squares + prototypes.spreads)
    return float(1 / variance) if variance > 1e-280 else 1.0


def _cap(values: Array) -> Array:
    sample = values.ravel()[:: values.size // 10_000 + 1]
    bulk = np.quantile(sample, 0.9)
    return np.minimum(values, OUTLIER_CAP * bulk) if bulk > 0 else values
