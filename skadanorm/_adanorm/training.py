"""The epochs of `fit`: arrays in, a trained state out."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from skadanorm._adanorm.epochs import plan_epochs
from skadanorm._adanorm.objective import mean_loss
from skadanorm._adanorm.reader import Reader, tally_rows
from skadanorm._adanorm.settings import Rule, Schedule
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stopping import Plateau, epochs_per_check
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes, class_factors


class Training:
    """One run of `fit`. Its caller asks for the epochs, one at a time."""

    def __init__(
        self,
        X: Matrix,
        codes: Array,
        weights: Array,
        classes: Array,
        class_weight: Any,
        rule: Rule,
        schedule: Schedule,
        seed: int,
    ) -> None:
        totals = np.bincount(codes, weights, len(classes))
        factors = class_factors(class_weight, classes, totals)
        check_weighted_classes(totals * factors, classes)
        self.X, self.codes, self.rule, self.schedule = X, codes, rule, schedule
        self.epochs = plan_epochs(X, codes, weights, schedule, seed)
        self.reader = Reader(X, codes, self.epochs.weights)
        self.state = self._first_state(classes, class_weight, seed)
        self.loss_curve: list[float] = []
        self.validation_curve: list[float] = []
        self.has_converged = False
        self._best: State | None = None
        self._plateau = self._watch_for_plateau()

    @property
    def is_over(self) -> bool:
        return self.has_converged or len(self.loss_curve) >= self.schedule.max_iter

    def resume(self, earlier: State, model: tuple[Array, Array]) -> None:
        """Start from `model`, with the step sizes that an earlier run had reached."""
        self.state.iterate = earlier.iterate.copy()
        if not all(map(np.array_equal, self.state.model(self.rule), model)):
            coef, intercept = self.state.frame.from_caller(*model)
            self.state.iterate.move_to(coef, intercept * self.rule.fit_intercept)
        if not self.rule.fit_intercept:
            self.state.iterate.intercepts[:] = 0

    def weighted_rows(self) -> Array:
        """Return one of each set of equal rows that count in the loss."""
        factors = self.state.frame.class_factors
        counts = self.epochs.weights > 0
        if not factors.all():
            counts &= factors[self.codes] > 0
        return np.flatnonzero(counts)

    def run_epoch(self) -> None:
        """Visit the rows once, and see whether that was enough."""
        order = self.epochs.order(self.state.iterate.n_steps)
        loss, weight = self.state.step_through(self.reader, order, self.rule)
        self.loss_curve.append(loss / weight)
        watched = self.loss_curve[-1]
        if self.schedule.early_stopping:
            watched = self.mean_loss(self.epochs.held_out)
            if watched < min(self.validation_curve, default=math.inf):
                self._best = self.state.copy()
            self.validation_curve.append(watched)
        if self._plateau is not None:
            self.has_converged = self._plateau.is_reached(watched)

    def summary(self) -> str:
        """Describe the last epoch."""
        text = f"epoch {len(self.loss_curve)}: loss {self.loss_curve[-1]:.5g}"
        if self.validation_curve:
            text += f", validation loss {self.validation_curve[-1]:.5g}"
        return text

    def mean_loss(self, rows: Array) -> float:
        """Return the present model's weighted mean loss on `rows`."""
        return mean_loss(
            self.X,
            self.codes,
            self.epochs.weights,
            rows,
            self.state.model(self.rule),
            self.rule.loss,
            self.state.frame.class_factors,
        )

    def result(self) -> State:
        """Return the state to keep, ready for rows with the caller's own weights."""
        state, unit = self._best or self.state, self.epochs.weight_unit
        return replace(
            state,
            tally=replace(state.tally, weight_unit=unit),
            frame=replace(state.frame, weight_unit=unit),
        )

    def _first_state(self, classes: Array, class_weight: Any, seed: int) -> State:
        rule = self.rule
        state = State.blank(len(classes), self.X.shape[1], rule, seed)
        tally_rows(self.reader, self.epochs.visits, state.tally, state.frame, math.inf)
        state.begin_fit(rule, class_weight, classes)
        return state

    def _watch_for_plateau(self) -> Plateau | None:
        schedule = self.schedule
        if schedule.tol is None:
            return None
        n_steps = math.ceil(len(self.epochs.visits) / self.rule.batch_size)
        group_size = 1 if schedule.early_stopping else epochs_per_check(n_steps)
        least_gain = schedule.tol * self.state.prior_loss(self.rule)
        return Plateau(least_gain, schedule.n_iter_no_change, group_size)
