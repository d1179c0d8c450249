"""How far each prototype's rows are from others, which tells junk from data."""

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.prototypes import Prototypes

# Rows are strays if their squared distance to others is this many times the usual one.
STRAY_FACTOR = 25.0
# A prototype of this many times the mean weight is a cluster, however far from others.
CLUSTER_WEIGHT = 2.0


def isolation(prototypes: Prototypes, gaps: Array) -> Array:
    """Return the squared distance at which a prototype's rows find company.

    `gaps` are the squared distances to the nearest other centres. A heavy prototype is
    its own company, so only its spread counts.
    """
    weights = prototypes.weights / prototypes.weights.max()
    lightness = np.maximum(1 - weights / (CLUSTER_WEIGHT * weights.mean()), 0)
    return prototypes.spreads + lightness * gaps


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    """Return the least value with this share of the weight at or below it."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order] / weights.max())
    # The margin keeps rounding from deciding between equal weights.
    return float(values[order[np.searchsorted(totals, (share - 1e-9) * totals[-1])]])
