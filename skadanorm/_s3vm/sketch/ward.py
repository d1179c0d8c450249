"""Prototypes merged, cheapest pair first, until they fit a budget."""

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.sketch.junk import distance_to_company, weighted_quantile
from skadanorm._s3vm.sketch.prototypes import Prototypes, pool

# Distances saturate at this multiple of the isolation of the densest rows. A low
# quantile finds those even while junk, having come first, is most of a stream.
SATURATION_FACTOR = 4.0
DENSEST_SHARE = 0.25


def merge_down(prototypes: Prototypes, size: int) -> Prototypes:
    """Merge within classes the pairs that add least variance, until `size` are left.

    `size` is at least the number of classes.
    """
    if len(prototypes) <= size:
        return prototypes
    weights = prototypes.weights / prototypes.weights.max()
    costs = pairwise_distances(prototypes.centers)
    np.fill_diagonal(costs, np.inf)
    _saturate(costs, prototypes)
    costs /= np.add.outer(1 / weights, 1 / weights)
    if np.ptp(prototypes.codes) > 0:
        costs[prototypes.codes[:, np.newaxis] != prototypes.codes] = np.inf
    return pool(prototypes, _cheapest_merges(costs, weights, len(prototypes) - size))


def _saturate(distances: Array, prototypes: Prototypes) -> None:
    """Shrink the distances between isolated prototypes to those of ordinary neighbours.

    Ward's rule alone keeps every far row and merges the data. Distances from a far row
    to the data stay whole, so that junk merges with junk.
    """
    scales = distance_to_company(prototypes, distances.min(axis=1))
    if not scales.any():
        return
    weights = prototypes.weights[scales > 0]
    limit = SATURATION_FACTOR * weighted_quantile(
        scales[scales > 0], weights, DENSEST_SHARE
    )
    far = np.flatnonzero(scales > limit)
    distances[np.ix_(far, far)] *= limit / np.minimum.outer(scales[far], scales[far])


def _cheapest_merges(costs: Array, weights: Array, n_merges: int) -> Array:
    """Return each prototype's group after Ward's merges. Overwrites both arrays."""
    groups = np.arange(len(weights))
    # Merging never lowers a cost, so a stale entry here is still a lower bound.
    cheapest = costs.min(axis=1)
    gone = np.zeros(len(weights))  # infinite for prototypes that were absorbed
    while n_merges:
        kept = cheapest.argmin()
        row = costs[kept] + gone
        absorbed = row.argmin()
        cost = row[absorbed]
        if cost > cheapest[kept]:
            cheapest[kept] = cost
            continue
        # The update of Lance and Williams.
        row *= weights + weights[kept]
        row += costs[absorbed] * (weights + weights[absorbed]) - weights * cost
        weights[kept] += weights[absorbed]
        row /= weights + weights[kept]
        costs[kept] = costs[:, kept] = row
        cheapest[kept] = row.min()
        cheapest[absorbed] = gone[absorbed] = np.inf
        groups[groups == absorbed] = kept
        n_merges -= 1
    return groups
