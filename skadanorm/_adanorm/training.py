"""The epochs of `fit`: arrays in, a trained state out."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm import sampling
from skadanorm._adanorm.kernel.blocks import BLOCK_ROWS
from skadanorm._adanorm.kernel.columns import ColumnIndex, gather
from skadanorm._adanorm.kernel.iterate import CORRECTION
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.statistics import EARLY, add_rows
from skadanorm._adanorm.model import Start
from skadanorm._adanorm.penalty import choose_alpha, sampled_shares
from skadanorm._adanorm.sampling import SAMPLE_ROWS, Batch, Visits, scrambled
from skadanorm._adanorm.settings import Schedule
from skadanorm._adanorm.state import State, with_indices
from skadanorm._adanorm.stopping import Standstill, choose_watch, warn_of_max_iter
from skadanorm._adanorm.whitening import Curvature, warn_if_stuck
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes, class_factors

# Blocks learn as much in an epoch as single rows do, if it has at least this many.
LEAST_BLOCKS = 32


class Training:
    """One run of `fit`. Its caller asks for the epochs, one at a time.

    It takes the rows with their `keys_and_squares`. The X of its `plan` has the columns
    of the state's slots.
    """

    def __init__(
        self,
        batch: Batch,
        keys_and_squares: tuple[Array, Array],
        settings: tuple[StepRule, Schedule],
        seed: int,
        start: Start | None,
    ) -> None:
        (keys, self.squares), (rule, self.schedule) = keys_and_squares, settings
        X, n_classes = batch.X, len(batch.classes)
        totals = np.bincount(batch.codes, batch.weights, n_classes)
        factors = class_factors(batch.class_weight, batch.classes, totals)
        check_weighted_classes(totals * factors, batch.classes)
        self._balancing = factors if batch.class_weight == "balanced" else None
        batch = batch if batch.class_weight is None else batch.weighted(factors)
        plan = self.plan = sampling.plan_epochs(batch, self.schedule, seed, keys)
        if rule.chooses_scaling and sampling.has_unit_rows(self.squares[batch.rows]):
            rule = replace(rule, standardize=False)
        index = None if rule.gradient_noise else _index_of_used_columns(X, start)
        if index is not None:
            plan.X = with_indices(X, index.find(X.indices), len(index))
        self.reader, self.seed = plan.reader(), seed
        state = self.state = State.blank(n_classes, X.shape[1], index, rule, seed)
        visits = scrambled(plan.rows)
        size = max(SAMPLE_ROWS, len(visits) // BLOCK_ROWS)
        self._sample = replace(plan, rows=visits[:size])
        self._survey(visits[size:], rule)
        if rule.chooses_alpha:
            self._choose_alpha(visits, rule)
        self.rule = state.settled(rule)
        if start is not None:
            self._resume(start)
        rule = self.rule = self._choose_steps(self.rule)
        self.loss_curve: list[float] = []
        self.validation_curve: list[float] = []
        self.has_converged = False
        self._best: State | None = None
        n_weights = (n_classes - 1) * (X.shape[1] + rule.fit_intercept)
        self._watch = choose_watch(
            self.schedule, rule, len(plan.rows), n_weights, state.prior_loss(rule)
        )

    @property
    def is_over(self) -> bool:
        return self.has_converged or len(self.loss_curve) >= self.schedule.max_iter

    def order(self) -> Array:
        """Return the visits of the next epoch."""
        return self.plan.order(self.schedule, self.seed, self.state.iterate.n_steps)

    def run_epoch(self) -> None:
        """Visit the rows once, and see whether that was enough."""
        loss, weight = self.state.step_through(self.reader, self.order(), self.rule)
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
        return self.state.mean_loss(self.reader, rows, self.rule)

    def finish(self, state: State) -> None:
        """Mute the result's harmful columns, and say what kept it from a good fit."""
        rule, rows = self.rule, self._sample.rows
        if rule.standardize == "robust":
            spoiled = state.spoiled_by_column(self.reader, rows, rule)
            share = len(rows) / len(self.plan.rows)
            state.mute_harmful_columns(rule.average, spoiled / share)
        if self.has_converged:
            warn_if_stuck(self._sample, self.state, rule, self.loss_curve[-1])
        elif self.is_over:
            warn_of_max_iter(self.schedule)

    def result(self) -> State:
        """Return the state to keep. It shares its large arrays with this run."""
        state = self._best or self.state
        state = state.copy(state.slot_arrays)
        state.end_fit(self.plan.weight_unit, self._balancing)
        return state

    def _survey(self, rest: Array, rule: StepRule) -> None:
        """Choose the scaling and the starting point, from the sample and the rest."""
        sample = self._sample
        if not rule.standardize:  # only the norms count
            sample = replace(sample, X=np.sqrt(self.squares)[:, np.newaxis])
        add_rows(sample.reader(), sample.rows, self.state.statistics)
        if len(rest):
            _count_the_rest(replace(sample, rows=rest), self.state, rule)
        self.state.begin_fit(rule)

    def _choose_alpha(self, visits: Array, rule: StepRule) -> None:
        plan, codes = self.plan, self.plan.codes[visits]
        counts = np.bincount(codes, minlength=len(self.state.scaling.class_factors))
        shares = sampled_shares(counts, len(self._sample.rows), rule)
        rows = visits[np.arange(len(visits)) < (shares * len(visits))[codes]]
        sample, share = replace(plan, rows=rows), len(rows) / len(visits)
        rows = choose_alpha(sample, shares, share, self.state, rule)
        if share == 1 and self.schedule.shuffle:  # then no unit changes any step
            plan.rows, self._sample.rows = rows, scrambled(rows)

    def _choose_steps(self, rule: StepRule) -> StepRule:
        """Settle the whitening and `batch_size="auto"`."""
        plan, state = self.plan, self.state
        whitening = Curvature.of(self._sample, state, rule).whitening(rule.l2)
        state.scaling.whitening = whitening
        is_long = rule.chooses_alpha or len(plan.rows) >= LEAST_BLOCKS * BLOCK_ROWS
        is_faster = is_long and plan.suits_blocks(state.n_features)
        if whitening is not None or (rule.allows_blocks and is_faster):
            return rule.in_blocks(BLOCK_ROWS)
        return rule

    @cached_property
    def _visits_in_place(self) -> Array:
        """The visits in the order of X, in which they are the quickest to read."""
        return np.sort(self.plan.rows)

    def _objective(self) -> float:
        """Return the averaged model's penalised loss."""
        loss, rule = self.mean_loss(self._visits_in_place), self.rule
        if rule.alpha:
            coef, _ = self.state.scaled_model(average=True)
            loss += rule.l2 * np.vdot(coef.T, coef.T) / 2
            loss += rule.l1 and rule.l1 * np.abs(coef).sum()
        return loss

    def _resume(self, start: Start) -> None:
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


def _count_the_rest(rest: Visits, state: State, rule: StepRule) -> None:
    """Add the rows beyond the sample to the statistics.

    Robust moments cost more than two epochs, so the sample's stand for all rows, except
    in the columns that have hardly varied in it.
    """
    statistics, X = state.statistics, rest.X
    if statistics.robust is not None:
        state.rescale(rule, None, statistics.class_totals)
        is_known = (statistics.robust[:, -1] > EARLY) & (state.scaling.scale != 0)
    if statistics.robust is None or is_known.sum() < 7 / 8 * state.n_features:
        add_rows(rest.reader(), rest.rows, statistics)
        return
    slots = np.flatnonzero(~is_known).astype(np.int64)
    part = state.copy(gather(state.slot_arrays, slots))
    rest = replace(rest, X=X[:, slots] if sp.issparse(X) else X.take(slots, axis=1))
    add_rows(rest.reader(), rest.rows, part.statistics)
    totals = part.statistics.class_totals
    statistics.forget(totals.sum() / statistics.class_totals.sum())
    statistics.class_totals, statistics.n_rows = totals, part.statistics.n_rows
    for whole, counted in zip(state.slot_arrays, part.slot_arrays, strict=True):
        whole[slots] = counted


def _index_of_used_columns(X: Matrix, start: Start | None) -> ColumnIndex | None:
    """Return the columns that have a value or a weight, in order; None if most do."""
    if not sp.issparse(X):
        return None
    if X.shape[1] <= 2 * X.nnz:
        is_used = np.zeros(X.shape[1], bool)
        is_used[X.indices[: 2 * X.shape[1]]] = True  # most often these settle it
        if is_used.mean() > 0.5:
            return None
    columns = ColumnIndex(X.indices).columns
    if 2 * len(columns) > X.shape[1]:
        return None
    if start is not None:
        columns = np.union1d(columns, start.coef.nonzero_columns())
    return ColumnIndex(np.sort(columns) if len(columns) else np.zeros(1, np.int64))
