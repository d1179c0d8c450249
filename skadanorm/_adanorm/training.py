"""The epochs of `fit`: arrays in, a trained state out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.diagnostics import warn_after_fit
from skadanorm._adanorm.kernel import blocks
from skadanorm._adanorm.kernel.columns import ColumnIndex
from skadanorm._adanorm.kernel.iterate import CORRECTION
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import Scaling, Statistics
from skadanorm._adanorm.kernel.statistics import EARLY, add_rows, add_squares
from skadanorm._adanorm.losses import WeightedLoss, filled_in
from skadanorm._adanorm.model import Coefficients
from skadanorm._adanorm.muting import mute_harmful_columns, spoiled_by_column
from skadanorm._adanorm.sampling import choose_blocks, plan_epochs, scrambled
from skadanorm._adanorm.settings import Schedule
from skadanorm._adanorm.state import State, with_indices
from skadanorm._adanorm.stopping import Standstill, choose_watch
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes, class_factors


@dataclass(frozen=True)
class WarmStart:
    """A model to start from, and the state whose step sizes go with it."""

    coef: Coefficients
    intercept: Array
    state: State | None


class Training:
    """One run of `fit`. Its caller asks for the epochs, one at a time.

    It takes X with its `keys_and_squares`. The attribute `X` has the columns of the
    state's slots, and no missing cells.
    """

    def __init__(
        self,
        X: Matrix,
        keys: Array,
        squares: Array,
        codes: Array,
        weights: Array,
        classes: Array,
        class_weight: Any,
        rule: StepRule,
        schedule: Schedule,
        seed: int,
        start: WarmStart | None = None,
    ) -> None:
        totals = np.bincount(codes, weights, len(classes))
        factors = class_factors(class_weight, classes, totals)
        check_weighted_classes(totals * factors, classes)
        self.codes, self.schedule = codes, schedule
        self.plan = plan_epochs(X, codes, weights, schedule, seed, keys)
        rule = self.rule = choose_blocks(rule, X, self.plan.visits)
        index = None if rule.gradient_noise else _index_of_used_columns(X, start)
        self.X = (
            X if index is None else with_indices(X, index.find(X.indices), len(index))
        )
        self.reader = RowReader(self.X, codes, self.plan.weights)
        state = self.state = State.blank(len(classes), X.shape[1], index, rule, seed)
        visits = scrambled(self.plan.visits)
        self._sample = None
        if rule.standardize:
            add_rows(self.reader, visits, state.statistics, state.scaling)
        else:
            state.statistics.robust, self._sample = None, visits[:EARLY]
            add_squares(squares, codes, self.plan.weights, visits, state.statistics)
        state.begin_fit(rule, class_weight, classes)
        self.X = filled_in(self.X, state.scaling.center)
        self.reader = RowReader(self.X, codes, self.plan.weights)
        if start is not None:
            self._resume(start)
        self.loss_curve: list[float] = []
        self.validation_curve: list[float] = []
        self.has_converged = False
        self._best: State | None = None
        n_weights = (len(classes) - 1) * (X.shape[1] + rule.fit_intercept)
        self._watch = choose_watch(
            schedule, rule, len(visits), n_weights, state.prior_loss(rule)
        )

    @property
    def is_over(self) -> bool:
        return self.has_converged or len(self.loss_curve) >= self.schedule.max_iter

    def weighted_rows(self) -> Array:
        """Return one of each set of equal rows that count in the loss."""
        factors = self.state.scaling.class_factors
        counts = self.plan.weights > 0
        if not factors.all():
            counts &= factors[self.codes] > 0
        return np.flatnonzero(counts)

    def run_epoch(self) -> None:
        """Visit the rows once, and see whether that was enough."""
        order = self.plan.order(self.state.iterate.n_steps)
        loss, weight = self.state.step_through(self.reader, order, self.rule)
        self.state.fold()
        self.loss_curve.append(loss / weight)
        watched = self.loss_curve[-1]
        if self.schedule.early_stopping:
            watched = self.mean_loss(self.plan.held_out)
            if watched < min(self.validation_curve, default=math.inf):
                self._best = self.state.copy()
            self.validation_curve.append(watched)
        if isinstance(self._watch, Standstill):
            self.has_converged = self._watch.is_reached(self._objective)
        elif self._watch is not None:
            self.has_converged = self._watch.is_reached(watched)

    def summary(self) -> str:
        """Describe the last epoch."""
        text = f"epoch {len(self.loss_curve)}: loss {self.loss_curve[-1]:.5g}"
        if self.validation_curve:
            text += f", validation loss {self.validation_curve[-1]:.5g}"
        return text

    def mean_loss(self, rows: Array) -> float:
        """Return the present model's weighted mean loss on `rows`, without penalty."""
        loss, weights = WeightedLoss(self.rule, self.state.scaling), self.plan.weights
        model = self.state.model(self.rule.average)
        parts = loss.by_block(self.X, self.codes, weights, model, rows)
        return float(sum(total for _, total, _ in parts) / weights[rows].sum())

    def warn(self) -> frozenset[str]:
        """Say what kept the finished run from a good fit; return the topics."""
        statistics = self.state.statistics
        if self._sample is not None:
            robust = _moments_of_used_columns(self.X[self._sample])
            statistics = replace(statistics, robust=robust)
        return warn_after_fit(
            statistics,
            self.schedule,
            self.is_over and not self.has_converged,
            self.loss_curve[-1] / self.state.prior_loss(self.rule),
        )

    def mute(self, state: State) -> None:
        """Leave out of the result any column whose wild cells do too much harm."""
        if self.rule.standardize == "robust":
            spoiled = spoiled_by_column(state, self.reader, self.plan.visits, self.rule)
            mute_harmful_columns(state, self.rule.average, spoiled)

    def result(self) -> State:
        """Return the state to keep. It shares its large arrays with this run."""
        state = self._best or self.state
        state = state.copy(state.slot_arrays)
        prepare_for_stream(state, self.plan.weight_unit)
        return state

    @cached_property
    def _visits_in_place(self) -> Array:
        """The visits in the order of X, in which they are the quickest to read."""
        return np.sort(self.plan.visits)

    def _objective(self) -> float:
        """Return the averaged model's penalised loss, by the kernel for blocks."""
        rule, (coef, intercept) = self.rule, self.state.scaled_model(average=True)
        loss = blocks.mean_loss(
            self.reader,
            self._visits_in_place,
            coef,
            intercept,
            self.state.scaling,
            rule,
        )
        if rule.alpha:
            loss += rule.l1 * np.abs(coef).sum() + rule.l2 * np.square(coef).sum() / 2
        return loss

    def _resume(self, start: WarmStart) -> None:
        state, average = self.state, self.rule.average
        if start.state is not None:
            earlier = start.state.reindexed(state.index)
            earlier.fold(kept_threshold=0)  # it may be that of another alpha
            state.iterate = earlier.iterate
            state.iterate.class_rates, state.iterate.intercepts[CORRECTION] = None, 0
            is_rescaled = earlier.statistics.standardize != self.rule.standardize
            if is_rescaled or self.rule.eta0 is None:
                # The gradients of far larger rows would leave these hardly a step.
                ratio = state.scaling.row_norm / earlier.scaling.row_norm
                state.iterate.square_sum = state.iterate.square_sum * ratio * ratio
            state.fold()
        columns = state.columns_in(np.arange(state.n_slots, dtype=np.int64))
        model = start.coef.of(columns).T, start.intercept
        is_there = all(map(np.array_equal, state.model(average), model))
        if not is_there or state.iterate.offset is not None:
            state.iterate.move_to(*state.scaling.from_caller(*model))
            state.fold()
        if not self.rule.fit_intercept:
            state.iterate.intercepts[:] = 0


def prepare_for_stream(state: State, weight_unit: float) -> None:
    """Make the state of a finished fit ready for rows with the caller's own weights."""
    statistics = state.statistics
    statistics.weight_unit = state.scaling.weight_unit = weight_unit
    # Each visit counts, so that the next rows move the intercept as little as the rest.
    n_epochs = max(state.iterate.n_averaged // statistics.n_rows, 1)
    state.iterate.count_classes(
        n_epochs * state.weighted_totals(), n_epochs * statistics.n_rows
    )
    if not statistics.standardize:
        statistics.robust = None


def _moments_of_used_columns(sample: Matrix) -> Array | None:
    """Spares a warning about wide sparse rows the moments of every column."""
    slots, (n_rows, width) = None, sample.shape
    if sp.issparse(sample):
        used = ColumnIndex()
        slots, width = used.add(sample.indices), max(len(used), 1)
    reader = RowReader(
        sample, np.zeros(n_rows, np.int32), np.ones(n_rows), slots, width
    )
    statistics = Statistics.empty(1, width, False)
    rows = np.arange(n_rows, dtype=np.int64)
    add_rows(reader, rows, statistics, Scaling(np.ones(1)))
    return statistics.robust


def _index_of_used_columns(X: Matrix, start: WarmStart | None) -> ColumnIndex | None:
    """Return the columns that have a value or a weight, in order; None if most do."""
    if not sp.issparse(X):
        return None
    width = X.shape[1]
    if width <= 2 * X.nnz:
        is_used = np.zeros(width, bool)
        stretch = max(width, 2**16)  # most often the first one settles it
        for at in range(0, X.nnz, stretch):
            is_used[X.indices[at : at + stretch]] = True
            if 2 * np.count_nonzero(is_used) > width:
                return None
        columns = np.flatnonzero(is_used)
    else:
        columns = ColumnIndex(X.indices).columns
    if start is not None:
        columns = np.union1d(columns, start.coef.nonzero_columns())
    return ColumnIndex(np.sort(columns) if len(columns) else np.zeros(1, np.int64))
