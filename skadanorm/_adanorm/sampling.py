"""Which rows an epoch of `fit` visits, in what order, and with what weight."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.blocks import BLOCK_ROWS, has_vectors
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.scaling import TABLE_WIDTH
from skadanorm._adanorm.kernel.shuffle import shuffled
from skadanorm._adanorm.losses import blocks, scaled_rows
from skadanorm._adanorm.settings import Schedule
from skadanorm._adanorm.state import State, with_indices
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import content_keys, distinct_rows

# A heavy row is visited several times, since one large step is noisier than many small
# ones; but an epoch stays within about this many visits for each distinct row.
VISITS_PER_ROW = 3

# A block pays for every column, and a single sparse row only for its nonzeros. For a
# table, blocks are the faster; each nonzero pays for so many columns beyond its width.
COLUMNS_PER_NONZERO = 16

# What "auto" chooses rests on this many rows, or on one in a block if that is more.
SAMPLE_ROWS = 8192


@dataclass(slots=True)
class Visits:
    """Visits to rows of X, which have a class code and the weight of one visit each."""

    X: Matrix
    codes: Array
    weights: Array
    rows: Array

    def reader(self) -> RowReader:
        return RowReader(self.X, self.codes, self.weights)

    def weighted(self, factors: Array) -> Self:
        """Return them with each class's factor in the weights of its rows."""
        weights = self.weights * factors[self.codes]
        return replace(self, weights=weights, rows=self.rows[weights[self.rows] > 0])

    def suits_blocks(self, n_features: int) -> bool:
        """Whether blocks are faster, by the values of X and not by its layout."""
        some = self.X[self.rows[:: max(len(self.rows) // BLOCK_ROWS, 1)]]
        nonzeros = np.count_nonzero(some.data if sp.issparse(some) else some)
        widest = TABLE_WIDTH + COLUMNS_PER_NONZERO * nonzeros / some.shape[0]
        return has_vectors() and n_features <= widest

    def in_scaled_order(self, state: State) -> tuple[Self, Array]:
        """Return them and their keys, in an order that no unit or level changes."""
        parts = []
        for _, X in blocks(self.X, 1, self.rows):
            X, _ = scaled_rows(X, state.scaling)
            if state.index is not None:  # nor the layout: keys go by column, not slot
                X = with_indices(X, state.index.columns[X.indices], state.n_features)
            parts.append(content_keys(X))
        keys = np.concatenate(parts)
        order = np.lexsort((self.codes[self.rows], keys))
        return replace(self, rows=self.rows[order]), keys[order]


@dataclass(slots=True)
class Batch(Visits):
    """The checked arguments of a call, with the rows that have a positive weight."""

    classes: Array
    class_weight: Any


def has_unit_rows(squares: Array) -> bool:
    """Whether rows of these squared norms need no scaling, as embeddings and tf-idf.

    The tolerance allows for values that were stored in half precision or in bytes.
    """
    return bool(((np.abs(squares - 1) < 0.02) | (squares == 0)).all())


@dataclass(slots=True)
class EpochPlan(Visits):
    """The visits of an epoch, whose weights are 1 on average."""

    weight_unit: float  # the sample weight that 1 stands for
    held_out: Array  # rows for early stopping; each has its whole weight

    def order(self, schedule: Schedule, seed: int, n_steps: int) -> Array:
        """Return the visits of the epoch that starts after so many steps."""
        if schedule.bootstrap:
            generator = np.random.default_rng([seed, n_steps])
            return generator.choice(self.rows, len(self.rows))
        return shuffled(self.rows, seed, n_steps) if schedule.shuffle else self.rows


def plan_epochs(
    given: Visits, schedule: Schedule, seed: int, keys: Array | None = None
) -> EpochPlan:
    """Merge equal rows unless the caller's order is to be kept, and hold some out."""
    X, codes, weights, rows = given.X, given.codes, given.weights, given.rows
    merges = schedule.shuffle or schedule.bootstrap
    rows, totals = (
        distinct_rows(X, codes, weights, keys) if merges else (rows, weights[rows])
    )
    visit_weights = np.zeros(len(weights))
    held_out = np.empty(0, np.int64)
    if schedule.early_stopping:
        is_held = _hold_out(codes[rows], schedule.validation_fraction, seed)
        visit_weights[rows] = totals
        held_out = np.sort(rows[is_held])
        rows, totals = rows[~is_held], totals[~is_held]

    visits, total = rows, totals.sum()
    if merges and totals.max() > totals.min():
        per_visit = max(totals.min(), totals.mean() / VISITS_PER_ROW)
        # Just over a half, so that rounding error cannot decide a tie.
        counts = np.maximum(totals / per_visit + 0.500001, 1).astype(np.intp)
        visits, totals = np.repeat(rows, counts), totals / counts
    visit_weights[rows] = totals
    unit = float(total / len(visits))
    visit_weights /= unit
    return EpochPlan(X, codes, visit_weights, visits, unit, held_out)


def scrambled(rows: Array) -> Array:
    """Return the rows in a fixed order that is unrelated to their content.

    Robust statistics judge each value by those before it, which must be a fair sample.
    """
    return shuffled(rows, 0, 0)


def _hold_out(codes: Array, fraction: float, seed: int) -> Array:
    """Flag a random share of each class, and always leave a class one row to learn."""
    order = np.random.default_rng(seed).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    is_held = np.zeros(len(codes), dtype=bool)
    for members in np.split(order, np.cumsum(np.bincount(codes))[:-1]):
        count = min(max(round(fraction * len(members)), 1), len(members) - 1)
        is_held[members[:count]] = True
    if not is_held.any():
        raise ValueError(
            "early_stopping needs a class with at least two distinct rows, to hold one "
            "out. Pass early_stopping=False."
        )
    return is_held
