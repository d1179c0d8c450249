"""What a solver is better off without: near-copies of a row, and junk far from all."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.sketch.isolation import STRAY_FACTOR, isolation, weighted_quantile
from skadanorm._s3vm.sketch.prototypes import Prototypes, pool, stack
from skadanorm._s3vm.sketch.spacing import capped_weights

# The reference length is the median distance to this neighbour, which is far enough
# down the list not to be a copy. The median is over about N_PROBES prototypes.
REFERENCE_NEIGHBOR = 50
N_PROBES = 128
# Near-copies are within this share of that length. Tight clusters reach a tenth.
COPY_RADIUS = 0.03
# Some rows are that close by chance, but then as many pairs or more lie between one
# radius and two. Copies must be twice as many as those, and this many pairs more.
LEAST_COPY_PAIRS = 10
# This share of the unlabeled weight is never junk, and sets the usual isolation.
BULK_SHARE = 0.9


def clean(labeled: Prototypes, unlabeled: Prototypes) -> tuple[Prototypes, Prototypes]:
    """Merge near-copies within each class, then drop the unlabeled junk."""
    if is_spherical(unlabeled):
        # An empty row is nearer to every row than they are to each other.
        unlabeled = unlabeled.take(_squared_lengths(unlabeled) > 0)
    n_labeled = len(labeled)
    if n_labeled + len(unlabeled) < 2:
        return labeled, unlabeled
    distances = pairwise_distances(stack(labeled.centers, unlabeled.centers))
    limit = copy_distance(distances)
    reference = limit / COPY_RADIUS**2
    labeled = _merge_near_copies(labeled, distances[:n_labeled, :n_labeled], limit)
    unlabeled = _merge_near_copies(unlabeled, distances[n_labeled:, n_labeled:], limit)
    if len(unlabeled) == 0 or reference == 0:
        return labeled, unlabeled

    if len(labeled) + len(unlabeled) < len(distances):
        distances = pairwise_distances(stack(labeled.centers, unlabeled.centers))
    np.fill_diagonal(distances, np.inf)
    is_stray = _find_strays(labeled, unlabeled, distances.min(axis=1), reference)
    return labeled, unlabeled.take(~is_stray) if is_stray.any() else unlabeled


def is_spherical(prototypes: Prototypes) -> bool:
    """Return whether rows were scaled to length 1, as tf-idf's are, unless empty.

    A category in one-hot columns has that length too, but there zeros are a level.
    """
    lengths, centers = _squared_lengths(prototypes), prototypes.centers
    # The few prototypes that hold empty rows are shorter.
    if len(lengths) == 0 or np.abs(np.quantile(lengths, [0.1, 1]) - 1).max() > 0.01:
        return False
    values = centers.data if sp.issparse(centers) else centers
    return bool((values != values.round()).any())


def _squared_lengths(prototypes: Prototypes) -> Array:
    return row_norms(prototypes.centers, squared=True) + prototypes.spreads


def copy_distance(distances: Array) -> float:
    """Return the squared distance of near-copies, given those between prototypes."""
    rank = min(REFERENCE_NEIGHBOR, len(distances) // 4)
    probes = distances[:: len(distances) // N_PROBES + 1]
    return COPY_RADIUS**2 * float(np.median(np.partition(probes, rank)[:, rank]))


def _find_strays(
    labeled: Prototypes, unlabeled: Prototypes, gaps: Array, least: float
) -> Array:
    """Flag the unlabeled prototypes far more isolated than the bulk and every class."""
    labeled_gaps, gaps = np.split(gaps, [len(labeled)])
    weights = capped_weights(unlabeled.weights)
    usual = weighted_quantile(unlabeled.spreads + gaps, weights, BULK_SHARE)
    limit = max(STRAY_FACTOR * usual, least)
    # Where most of a class's labels lie, scattered rows are data: anomalies, say.
    scales = labeled.spreads + labeled_gaps
    for code in np.unique(labeled.codes[scales > limit]):
        members = labeled.codes == code
        median = weighted_quantile(scales[members], labeled.weights[members], 0.5)
        usual = max(usual, median) if median > limit else usual
    return isolation(unlabeled, gaps) > max(STRAY_FACTOR * usual, least)


def _merge_near_copies(
    prototypes: Prototypes, distances: Array, limit: float
) -> Prototypes:
    """Make one row of those within the squared distance `limit` of each other."""
    is_point, codes = prototypes.spreads < limit, prototypes.codes
    first, second = np.nonzero(distances < 2**2 * limit)
    may_merge = is_point[first] & is_point[second] & (codes[first] == codes[second])
    may_merge &= first < second
    is_copy = may_merge & (distances[first, second] < limit)
    n_copies = np.count_nonzero(is_copy)
    if n_copies < 2 * (np.count_nonzero(may_merge) - n_copies) + LEAST_COPY_PAIRS:
        return prototypes
    links = np.ones(n_copies, bool), (first[is_copy], second[is_copy])
    graph = sp.csr_matrix(links, shape=distances.shape)
    merged = pool(prototypes, connected_components(graph, directed=False)[1])
    return replace(merged, spreads=np.where(merged.spreads < limit, 0, merged.spreads))
