"""What each partition of a cluster's rows computes in a round, and how results merge.

Every mapper and reducer here is pure, and its result is the size of the model.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skadanorm._adanorm.epochs import plan_epochs
from skadanorm._adanorm.frame import Tally
from skadanorm._adanorm.objective import blocks, losses_and_slopes
from skadanorm._adanorm.reader import Reader, tally_rows
from skadanorm._adanorm.settings import Rule, Schedule
from skadanorm._adanorm.state import State
from skadanorm._base.typing import Array, Matrix
from skadanorm._hard_margin import geometric_margin


@dataclass(frozen=True)
class LocalSteps:
    """Sums over partitions of where an epoch of their own steps led."""

    coef: Array  # times the partition's weight, as is the intercept
    intercept: Array
    square_sum: float
    n_steps: int


def tally_partition(
    index: int, X: Matrix, codes: Array, weights: Array, blank: State
) -> Tally:
    """Return the statistics of the partition's rows."""
    tally = blank.tally.copy()
    rows = np.flatnonzero(weights).astype(np.int64, copy=False)
    tally_rows(_reader(X, codes, weights), rows, tally, blank.frame, math.inf)
    return tally


def step_on_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    start: State,
    rule: Rule,
    schedule: Schedule,
) -> LocalSteps:
    """Run one epoch of AdaGrad-Norm from `start`, in the frame of all the rows."""
    state = start.copy()
    state.iterate.seed += index
    weights = weights / start.frame.weight_unit
    if weights.any():
        codes = np.ascontiguousarray(codes)
        epochs = plan_epochs(X, codes, weights, schedule, state.iterate.seed)
        state.frame = replace(state.frame, weight_unit=1.0)
        state.step_through(_reader(X, codes, epochs.weights), epochs.order(0), rule)
    iterate, weight = state.iterate, weights.sum()
    coef, intercept = iterate.model(rule.average)
    return LocalSteps(
        weight * coef, weight * intercept, iterate.square_sum, iterate.n_steps
    )


def add_local_steps(a: LocalSteps, b: LocalSteps) -> LocalSteps:
    return LocalSteps(
        a.coef + b.coef,
        a.intercept + b.intercept,
        a.square_sum + b.square_sum,
        a.n_steps + b.n_steps,
    )


def differentiate_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    model: tuple[Array, Array],
    class_factors: Array,
    loss: str,
) -> tuple[float, Array, Array]:
    """Return the weighted sum of the losses, and its gradient in coef and intercept."""
    columns, intercept = np.ascontiguousarray(model[0].T), model[1]
    total, by_column, by_score = 0.0, np.zeros_like(columns), np.zeros_like(intercept)
    for part, block in blocks(X, len(intercept)):
        losses, slopes = losses_and_slopes(
            block @ columns + intercept, codes[part], loss
        )
        weight = weights[part] * class_factors[codes[part]]
        slopes = slopes * weight[:, np.newaxis]
        total += float(losses @ weight)
        by_column += block.T @ slopes
        by_score += slopes.sum(axis=0)
    return total, by_column.T, by_score


def add_gradients(
    a: tuple[float, Array, Array], b: tuple[float, Array, Array]
) -> tuple[float, Array, Array]:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def margin_of_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    model: tuple[Array, Array],
    class_factors: Array,
) -> float:
    """Return the model's margin on the rows that count in the loss."""
    rows = np.flatnonzero(weights * class_factors[codes])
    return geometric_margin(X, codes, *model, rows) if len(rows) else math.inf


def _reader(X: Matrix, codes: Array, weights: Array) -> Reader:
    return Reader(X, np.ascontiguousarray(codes), np.ascontiguousarray(weights))
