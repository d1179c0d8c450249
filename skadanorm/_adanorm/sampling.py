"""Which rows an epoch of `fit` visits, in what order, and with what weight."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.blocks import BLOCK_ROWS
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.shuffle import shuffled
from skadanorm._adanorm.settings import Schedule
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import distinct_rows

# A heavy row is visited several times, since one large step is noisier than many small
# ones; but an epoch stays within about this many visits for each distinct row.
VISITS_PER_ROW = 3

# Blocks learn as much in an epoch as single rows do, if it has at least this many.
LEAST_BLOCKS = 32
# A block pays for every column, and a single sparse row only for its nonzeros. A row's
# own step, and each of its nonzeros, cost as much as so many columns of a block.
COLUMNS_PER_STEP = 512
COLUMNS_PER_NONZERO = 16
DENSITY_SAMPLE = 32  # rows


@dataclass(frozen=True)
class EpochPlan:
    """The rows of X, set out for training."""

    visits: Array  # a row index for each visit of an epoch
    weights: Array  # for each row of X, that of one visit; 1 on average over `visits`
    weight_unit: float  # the sample weight that 1 stands for
    held_out: Array  # rows for early stopping; each has its whole weight
    schedule: Schedule
    seed: int

    def order(self, n_steps: int) -> Array:
        """Return the visits of the epoch that starts after so many steps."""
        if not (self.schedule.bootstrap or self.schedule.shuffle):
            return self.visits
        if self.schedule.bootstrap:
            generator = np.random.default_rng([self.seed, n_steps])
            return generator.choice(self.visits, len(self.visits))
        return shuffled(self.visits, self.seed, n_steps)


def plan_epochs(
    X: Matrix,
    codes: Array,
    weights: Array,
    schedule: Schedule,
    seed: int,
    keys: Array | None = None,
) -> EpochPlan:
    """Merge equal rows unless the caller's order is to be kept, and hold some out."""
    merges = schedule.shuffle or schedule.bootstrap
    if merges:
        rows, totals = distinct_rows(X, codes, weights, keys)
    else:
        rows = np.flatnonzero(weights).astype(np.int64, copy=False)
        totals = weights[rows]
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
    return EpochPlan(visits, visit_weights, unit, held_out, schedule, seed)


def choose_blocks(rule: StepRule, X: Matrix, visits: Array) -> StepRule:
    """Settle `batch_size="auto"`, by the values in X and not by how it holds them."""
    if not rule.allows_blocks or len(visits) < LEAST_BLOCKS * BLOCK_ROWS:
        return rule
    if X.shape[1] > COLUMNS_PER_STEP:
        sample = X[visits[:: len(visits) // DENSITY_SAMPLE]]
        nonzeros = np.count_nonzero(sample.data if sp.issparse(sample) else sample)
        if (
            X.shape[1]
            > COLUMNS_PER_STEP + COLUMNS_PER_NONZERO * nonzeros / sample.shape[0]
        ):
            return rule
    return rule.in_blocks(BLOCK_ROWS)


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
