"""Many rows reduced to a budget of prototypes, in one pass and bounded memory."""

import numpy as np
from sklearn.utils.extmath import row_norms

from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import combine_rows
from skadanorm._s3vm.metric.distances import Distances
from skadanorm._s3vm.metric.origin import add_to_rows
from skadanorm._s3vm.sketch.prototypes import (
    Prototypes,
    Rows,
    longest_rows,
    membership,
    thin_out,
)

# The centres settle on a sample; only the last step reads every row.
SAMPLE_PER_CENTER = 15
STEPS_ON_SAMPLE = 2
# In many dimensions the mean of a large group is near to everything and swallows its
# neighbours. Adding half of its spread to its distances keeps groups even.
HUB_PENALTY = 0.5


def cluster_rows(
    rows: Rows, budget: int, sparse: bool, seed: list[int], n_jobs: int | None
) -> Prototypes:
    """Return at most `budget` prototypes, which is at least the number of classes."""
    if len(rows) <= budget:
        return rows.as_prototypes(sparse)
    sample = _draw(rows, SAMPLE_PER_CENTER * budget, np.random.default_rng(seed))
    prototypes = sample.take(slice(budget)).as_prototypes(sparse)
    for _ in range(STEPS_ON_SAMPLE):
        prototypes = _lloyd_step(sample, prototypes, sparse, n_jobs)
    return _lloyd_step(rows, prototypes, sparse, n_jobs)


def _draw(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Draw rows by weight: one of each class first, and rare classes favoured."""
    classes = rows.codes - rows.codes.min()
    totals = np.bincount(classes, rows.weights)
    delays = rng.exponential(size=len(rows)) * np.sqrt(totals)[classes] / rows.weights
    earliest = np.full(len(totals), np.inf)
    np.minimum.at(earliest, classes, delays)
    delays[delays == earliest[classes]] = 0
    drawn = np.argpartition(delays, min(count, len(rows)) - 1)[:count]
    return rows.take(drawn[np.lexsort((drawn, delays[drawn]))])


def _lloyd_step(
    rows: Rows, prototypes: Prototypes, sparse: bool, n_jobs: int | None
) -> Prototypes:
    """Give each row to the nearest prototype of its class, and return the new means."""
    to_centers = Distances(prototypes.centers, None, rows.X.dtype)
    penalties = (HUB_PENALTY * to_centers.gamma * prototypes.spreads).astype(
        to_centers.dtype
    )
    has_classes = np.ptp(prototypes.codes) > 0
    unit_weight = rows.weights.max()  # keeps float32 sums in range

    def summarize(block: slice) -> tuple[Matrix, Array, Array, Array]:
        part = rows.take(block)
        shifted = to_centers.shift(part.features())
        distances = to_centers.measure(shifted)
        distances += penalties
        if has_classes:
            distances[part.codes[:, np.newaxis] != prototypes.codes] = np.inf
        nearest = distances.argmin(axis=1)
        weights = np.maximum(part.weights / unit_weight, 1e-20).astype(to_centers.dtype)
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
    return Prototypes(
        add_to_rows(means, to_centers.origin) if sparse else means + to_centers.origin,
        totals[used] * unit_weight,
        np.maximum(spreads, 0),
        prototypes.codes[used],
    )
