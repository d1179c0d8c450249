"""What a solver is better off without: junk far from all rows, and near-copies.

One measure tells junk from data, wherever it could do harm: a row's *isolation*, which
is its squared distance from company, over the usual one.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.sketch.prototypes import N_PROBES, Prototypes, concatenate, pool

JUNK_ISOLATION = 25.0
BULK_SHARE = 0.9  # of the rows, which are never junk and set the usual distance
# Near-copies are within this share of the median distance to a 50th neighbour, which is
# far enough down the list not to be a copy. Tight clusters reach a tenth.
COPY_RADIUS = 0.03
REFERENCE_NEIGHBOR = 50
LEAST_COPY_PAIRS = 10  # fewer do no harm, and may be chance
HEAVIEST = 5  # a weight's cap, in multiples of the 95th percentile


def clean(labeled: Prototypes, unlabeled: Prototypes) -> tuple[Prototypes, Prototypes]:
    """Drop the unlabeled junk, and merge near-copies within each class."""
    if is_spherical(unlabeled):
        # An empty row is nearer to every row than they are to each other.
        unlabeled = unlabeled.take(row_norms(unlabeled.centers) > 0)
    n_labeled, both = len(labeled), concatenate(labeled, unlabeled)
    if len(both) < 2:
        return labeled, unlabeled
    distances = pairwise_distances(both.centers)
    radius = copy_distance(distances)
    labeled = _merge_near_copies(labeled, distances[:n_labeled, :n_labeled], radius)
    unlabeled = _merge_near_copies(unlabeled, distances[n_labeled:, n_labeled:], radius)
    if len(labeled) + len(unlabeled) < len(both):
        return clean(labeled, unlabeled)
    if len(unlabeled) == 0 or radius == 0:
        return labeled, unlabeled

    np.fill_diagonal(distances, np.inf)
    of_labels, gaps = np.split(distances.min(axis=1), [n_labeled])
    usual = usual_distance(unlabeled, gaps)
    limit = max(JUNK_ISOLATION * usual, radius / COPY_RADIUS**2)
    # Where most of a class's labels lie, scattered rows are data: anomalies, say.
    of_labels += labeled.spreads
    for code in np.unique(labeled.codes[of_labels > limit]):
        median = np.median(of_labels[labeled.codes == code])
        limit = JUNK_ISOLATION * median if median > limit else limit
    is_junk = distance_to_company(unlabeled, gaps) > limit
    return labeled, unlabeled.take(~is_junk) if is_junk.any() else unlabeled


def distance_to_company(prototypes: Prototypes, gaps: Array) -> Array:
    """Return the squared distance at which a prototype's rows find others.

    `gaps` are the squared distances to the nearest other centres. A prototype of twice
    the mean weight is its own company, however far it is, so only its spread counts.
    """
    weights = prototypes.weights / prototypes.weights.max()
    return prototypes.spreads + np.maximum(1 - weights / (2 * weights.mean()), 0) * gaps


def usual_distance(prototypes: Prototypes, gaps: Array) -> float:
    """Return the squared distance within which the bulk of the rows have another."""
    weights = capped_weights(prototypes.weights)
    return weighted_quantile(prototypes.spreads + gaps, weights, BULK_SHARE)


def capped_weights(weights: Array) -> Array:
    """Cap the largest weights: one much repeated row says little about all others."""
    return np.minimum(weights, HEAVIEST * np.quantile(weights, 0.95, method="lower"))


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    """Return the least value with this share of the weight at or below it."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order] / weights.max())
    # The margin keeps rounding from deciding between equal weights.
    return float(values[order[np.searchsorted(totals, (share - 1e-9) * totals[-1])]])


def is_spherical(prototypes: Prototypes) -> bool:
    """Return whether rows were scaled to length 1, as tf-idf's are, unless empty.

    A category in one-hot columns has that length too, but there zeros are a level.
    """
    centers = prototypes.centers
    lengths = row_norms(centers, squared=True) + prototypes.spreads
    # The few prototypes that hold empty rows are shorter.
    if len(lengths) == 0 or np.abs(np.quantile(lengths, [0.1, 1]) - 1).max() > 0.01:
        return False
    values = centers.data if sp.issparse(centers) else centers
    return bool((values != values.round()).any())


def copy_distance(distances: Array) -> float:
    """Return the squared distance of near-copies, given those between prototypes."""
    rank = min(REFERENCE_NEIGHBOR, len(distances) // 4)
    probes = distances[:: len(distances) // N_PROBES + 1]
    return COPY_RADIUS**2 * float(np.median(np.partition(probes, rank)[:, rank]))


def _merge_near_copies(
    prototypes: Prototypes, distances: Array, limit: float
) -> Prototypes:
    """Make one row of those within the squared distance `limit` of each other."""
    is_point, codes = prototypes.spreads < limit, prototypes.codes
    first, second = np.nonzero(distances < 2**2 * limit)
    may_merge = is_point[first] & is_point[second] & (codes[first] == codes[second])
    may_merge &= first < second
    is_copy = may_merge & (distances[first, second] < limit)
    # Some rows are that close by chance, but then as many pairs or more lie between one
    # radius and two. Copies must be clearly more.
    if is_copy.sum() < 2 * (may_merge & ~is_copy).sum() + LEAST_COPY_PAIRS:
        return prototypes
    links = is_copy[is_copy], (first[is_copy], second[is_copy])
    groups = connected_components(
        sp.csr_matrix(links, distances.shape), directed=False
    )[1]
    merged = pool(prototypes, groups)
    return replace(merged, spreads=np.where(merged.spreads < limit, 0, merged.spreads))
