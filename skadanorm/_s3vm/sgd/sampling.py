"""Random draws, and the bounded sample of past rows that a stream draws from."""

from enum import IntEnum

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.sgd.state import Reservoir, SGDState
from skadanorm._s3vm.sketch.prototypes import Rows, stack

# A reservoir holds as many rows as its budget, within these limits: enough for a graph
# and for every class, and few enough to copy on each call.
RESERVOIR_LIMITS = 100, 2000


class Purpose(IntEnum):
    """Each use of random numbers has a sequence of its own."""

    STEPS = 0
    SUBSAMPLES = 1
    LABELED_PRIORITIES = 2
    UNLABELED_PRIORITIES = 3


def uniforms(seed: int, purpose: Purpose, position: int, count: int) -> Array:
    """Return numbers in [0, 1); each `position` lies four numbers after the last."""
    bits = np.random.Philox(key=seed, counter=[position, int(purpose), 0, 0])
    # Unlike Generator's methods, the raw bits are the same in every NumPy release.
    return (bits.random_raw(count) >> np.uint64(11)) * 2.0**-53


def draw(cumulative_weights: Array, chances: Array) -> Array:
    """Turn uniform numbers into indices, in proportion to the weights."""
    return np.searchsorted(cumulative_weights, (1 - chances) * cumulative_weights[-1])


class Population:
    """The rows that one call draws from: the reservoirs, then the batch.

    `class_weights` is each class's total weight, in the past and the batch together.
    """

    def __init__(self, state: SGDState, batch: Rows, class_weights: Array) -> None:
        pasts = state.past_labeled, state.past_unlabeled
        self._past = stack(*(past.vectors for past in pasts))
        self._batch = batch
        self.codes = np.concatenate([past.codes for past in pasts] + [batch.codes])

        # New rows count as much as all earlier ones. At their true share, a long
        # stream would train on little but its reservoirs.
        new_weights = batch.weights.astype(np.float64)
        is_labeled = batch.codes >= 0
        for past, mask in zip(pasts, (is_labeled, ~is_labeled), strict=True):
            new_weights[mask] *= max(1, past.n_seen / max(1, mask.sum()))
        # In a priority sample, these estimate the weight of all past rows without bias.
        past_weights = [np.maximum(past.weights, past.threshold) for past in pasts]
        self.weights = np.concatenate([*past_weights, new_weights])

        self.labeled = np.flatnonzero(self.codes >= 0)
        codes, weights = self.codes[self.labeled], self.weights[self.labeled]
        # Each class keeps its share of the whole stream, whatever this batch holds.
        shares = weights / np.bincount(codes, weights)[codes]
        self.cumulative_labeled = np.cumsum(shares * class_weights[codes])
        self.cumulative = np.cumsum(self.weights)

    def blocks(self, indices: Array) -> list[Matrix]:
        """Return the rows at these sorted indices, ready to be stacked."""
        n_past = self._past.shape[0]
        new = self._batch.take(indices[indices >= n_past] - n_past)
        return [self._past[indices[indices < n_past]], new.features()]


def update_reservoir(
    past: Reservoir, batch: Rows, budget: int | None, seed: int, purpose: Purpose
) -> Reservoir:
    """Return the reservoir of the past rows and the batch together."""
    if len(batch) == 0:
        return past
    fewest, most = RESERVOIR_LIMITS
    size = most if budget is None else min(max(budget, fewest), most)
    chances = uniforms(seed, purpose, past.n_seen, len(batch))
    priorities = np.concatenate([past.priorities, batch.weights / (1 - chances)])
    threshold = past.threshold
    if len(priorities) > size:
        threshold = max(threshold, np.partition(priorities, -size - 1)[-size - 1])
    kept = priorities > threshold
    old, new = kept[: len(past.codes)], batch.take(kept[len(past.codes) :])
    return Reservoir(
        vectors=stack(past.vectors[np.flatnonzero(old)], new.features()),
        codes=np.concatenate([past.codes[old], new.codes]),
        weights=np.concatenate([past.weights[old], new.weights]),
        priorities=priorities[kept],
        threshold=float(threshold),
        n_seen=past.n_seen + len(batch),
    )
