"""Many rows reduced to a budget of prototypes, in one pass and bounded memory."""

from dataclasses import replace

import numpy as np
from sklearn.utils.extmath import row_norms

from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import combine_rows
from skadanorm._s3vm.metric.distances import Distances
from skadanorm._s3vm.metric.origin import add_to_rows
from skadanorm._s3vm.sketch.exemplars import draw_exemplars
from skadanorm._s3vm.sketch.junk import JUNK_ISOLATION
from skadanorm._s3vm.sketch.prototypes import (
    N_PROBES,
    Prototypes,
    Rows,
    concatenate,
    in_layout,
    longest_rows,
    membership,
    thin_out,
)
from skadanorm._s3vm.sketch.ward import merge_down

# The centres settle on a sample; only the last step reads every row.
SAMPLE_PER_CENTER = 15
STEPS_ON_SAMPLE = 2
# In many dimensions the mean of a large group is near to everything and swallows its
# neighbours. Adding half of its spread to its distances keeps groups even.
HUB_PENALTY = 0.5
# Of the budget: a few outliers may be several small clusters that the seeds missed.
LEAST_OUTLIER_SHARE = 0.05


def cluster_rows(
    rows: Rows,
    budget: int,
    sparse: bool,
    seed: list[int],
    n_jobs: int | None,
    *,
    keep_exemplars: bool = False,
) -> Prototypes:
    """Return at most `budget` prototypes, which is at least the number of classes.

    Outliers, which are far from every centre, would drag the means away. They are
    clustered apart, on a share of the budget that follows their number.
    """
    if len(rows) <= budget:
        return rows.as_prototypes(sparse)
    rng = np.random.default_rng(seed)

    def k_means(rows: Rows, size: int, trim: bool) -> tuple[Prototypes, Rows]:
        sample = _draw(rows, SAMPLE_PER_CENTER * size, rng)
        prototypes = sample.take(slice(size)).as_prototypes(sparse)
        probes = sample.take(slice(size, size + 2 * N_PROBES))
        limit = _junk_distance(probes, prototypes) if trim else np.inf
        for some in [sample] * STEPS_ON_SAMPLE + [rows]:
            prototypes, groups = _lloyd_step(some, prototypes, n_jobs, limit)
        if keep_exemplars:
            members = rows.take(groups >= 0)
            drawn = members.take(draw_exemplars(groups[groups >= 0], members.weights))
            exemplars = in_layout(drawn.features(), sparse)
            prototypes = replace(prototypes, exemplars=exemplars)
        return prototypes, rows.take(groups < 0)

    prototypes, outliers = k_means(rows, budget, trim=True)
    if len(outliers) == 0:
        return prototypes
    share = len(outliers) / len(rows)
    size = max(round(share * budget), int(LEAST_OUTLIER_SHARE * budget))
    size = max(size, len(np.unique(outliers.codes)))
    others, _ = k_means(outliers, size, trim=False)
    return merge_down(concatenate(prototypes, others), budget)


def _junk_distance(probes: Rows, prototypes: Prototypes) -> float:
    """Return the squared distance to its centre past which a row is an outlier."""
    to_centers = Distances(prototypes.centers, None, probes.X.dtype)
    distances = to_centers(probes.features())
    distances[probes.codes[:, np.newaxis] != prototypes.codes] = np.inf
    usual = float(np.median(distances.min(axis=1)))
    # Under a thousandth of the centres' own distances may be float32 rounding.
    return max(JUNK_ISOLATION * usual, 1e-3) / to_centers.gamma


def _draw(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Draw each class's rows by weight: one of each first, and more of rare classes."""
    classes = rows.codes - rows.codes.min()
    totals = np.bincount(classes, rows.weights)
    scales = totals / np.sqrt(np.maximum(np.bincount(classes), 1))
    delays = rng.exponential(size=len(rows)) * scales[classes] / rows.weights
    earliest = np.full(len(totals), np.inf)
    np.minimum.at(earliest, classes, delays)
    delays[delays == earliest[classes]] = 0
    drawn = np.argpartition(delays, min(count, len(rows)) - 1)[:count]
    return rows.take(drawn[np.lexsort((drawn, delays[drawn]))])


def _lloyd_step(
    rows: Rows, prototypes: Prototypes, n_jobs: int | None, limit: float
) -> tuple[Prototypes, Array]:
    """Give each row to the nearest prototype of its class, and return the new means.

    Also return each row's place among them: -1 past the squared distance `limit`.
    """
    to_centers = Distances(prototypes.centers, None, rows.X.dtype)
    sparse = to_centers.is_sparse
    penalties = HUB_PENALTY * to_centers.gamma * prototypes.spreads
    has_classes = np.ptp(prototypes.codes) > 0
    unit_weight = rows.weights.max()  # keeps float32 sums in range
    groups = np.empty(len(rows), np.int32)

    def summarize(block: slice) -> tuple[Matrix, Array, Array, Array]:
        part = rows.take(block)
        shifted = to_centers.shift(part.features())
        is_barred = (
            part.codes[:, np.newaxis] != prototypes.codes if has_classes else None
        )
        nearest, least = to_centers.nearest(shifted, penalties, is_barred)
        weights = np.maximum(part.weights / unit_weight, 1e-20).astype(to_centers.dtype)
        is_far = least > limit
        groups[block], weights[is_far] = np.where(is_far, -1, nearest), 0
        summing = membership(nearest, weights, len(prototypes))
        norms = row_norms(shifted, squared=True) if sparse else shifted[:, -2]
        return (
            combine_rows(summing, shifted),
            np.bincount(nearest, weights, len(prototypes)),
            np.bincount(nearest, weights * norms.astype(float), len(prototypes)),
            longest_rows(shifted, nearest, len(prototypes)) if sparse else np.zeros(1),
        )

    results = map_blocks(summarize, to_centers.blocks(rows.X, len(rows)), n_jobs)
    sums, totals, squares, longest = next(results)
    sums = sums.astype(np.float64)
    for block_sums, block_totals, block_squares, block_longest in results:
        sums += block_sums
        totals += block_totals
        squares += block_squares
        longest = np.maximum(longest, block_longest)
        if sparse:  # generous, so that early blocks cannot crowd out later ones
            sums = thin_out(sums, 8 * longest)

    used = np.flatnonzero(totals)
    if sparse:
        means = thin_out(
            sums[used].multiply(1 / totals[used, None]).tocsr(), longest[used]
        )
    else:
        means = sums[used, :-2] / totals[used, np.newaxis]
    spreads = squares[used] / totals[used] - row_norms(means, squared=True)
    places = np.append(np.cumsum(totals > 0, dtype=np.int32) - 1, np.int32(-1))
    moved = Prototypes(
        add_to_rows(means, to_centers.origin) if sparse else means + to_centers.origin,
        totals[used] * unit_weight,
        np.maximum(spreads, 0),
        prototypes.codes[used],
    )
    return moved, places[groups]
