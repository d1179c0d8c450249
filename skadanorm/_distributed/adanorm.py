"""Training on rows that are spread over a cluster, in few passes over them.

One round of local AdaGrad-Norm steps gives a start. Its merged model is biased when
partitions differ, so L-BFGS on the gradient of all rows finishes the work: that
gradient does not depend on how the rows are partitioned.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from skadanorm._adanorm import rounds
from skadanorm._adanorm.advice import warn_of_max_iter
from skadanorm._adanorm.classifier import fitted_attributes
from skadanorm._adanorm.frame import Tally
from skadanorm._adanorm.settings import Rule, Schedule, read_settings
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stopping import Plateau
from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array
from skadanorm._data.weights import check_weighted_classes, class_factors
from skadanorm._distributed.partitions import Partitions

# Each needs all rows in one place, or one order of the steps.
UNDISTRIBUTABLE = ("refine_margin", "early_stopping", "half_life", "gradient_noise")

# A round is one step where an epoch is thousands, so less of a gain counts as progress.
TOL_SHARE_OF_A_ROUND = 0.25


def check_distributable(estimator: Any) -> None:
    """Check the parameters, and refuse those that a cluster cannot honour."""
    read_settings(estimator)
    for name in UNDISTRIBUTABLE:
        if value := getattr(estimator, name):
            raise ValueError(
                f"{name}={value!r} cannot be distributed. Leave it at its default, or "
                "train on one machine."
            )


def fit_partitions(estimator: Any, partitions: Partitions) -> None:
    """Fit an estimator that already knows its classes and features."""
    rule, schedule = read_settings(estimator)
    state = _first_state(estimator, partitions, rule)
    objective = _Objective(partitions, state, rule)
    start = objective.pack(*state.iterate.model(rule.average))

    local = partitions.map_reduce(
        rounds.step_on_partition, rounds.add_local_steps, state, rule, schedule
    )
    total = state.tally.class_totals.sum()
    merged = objective.pack(local.coef / total, local.intercept / total)
    prior_loss = state.prior_loss(rule)
    if objective(merged)[0] < prior_loss:
        start = merged

    point, curve = _descend(objective, start, prior_loss, schedule, estimator)
    state.iterate.move_to(*objective.unpack(point))
    state.iterate.square_sum, state.iterate.n_steps = local.square_sum, local.n_steps
    vars(estimator).update(fitted_attributes(state, rule, curve))
    estimator.margin_ = partitions.map_reduce(
        rounds.margin_of_partition, min, state.model(rule), state.frame.class_factors
    )


def _first_state(estimator: Any, partitions: Partitions, rule: Rule) -> State:
    classes, totals = estimator.classes_, partitions.class_totals
    factors = class_factors(estimator.class_weight, classes, totals)
    check_weighted_classes(totals * factors, classes)
    seed = draw_seed(estimator.random_state)
    state = State.blank(len(classes), partitions.n_features, rule, seed)
    state.tally.settle_unit(totals.sum() / partitions.n_rows)
    state.tally = partitions.map_reduce(rounds.tally_partition, Tally.merged, state)
    state.begin_fit(rule, estimator.class_weight, classes)
    return state


class _Objective:
    """The mean penalised loss of all rows, as a function of one well-scaled vector."""

    def __init__(self, partitions: Partitions, state: State, rule: Rule) -> None:
        self.partitions, self.frame, self.rule = partitions, state.frame, rule
        self.shape = state.iterate.table.shape[0], partitions.n_features + 1
        self.total_weight = partitions.class_totals.sum()
        self._last: tuple[Array, float, Array] | None = None

    def pack(self, coef: Array, intercept: Array) -> Array:
        frame = self.frame
        weight_of_constant = intercept / (frame.constant or 1)
        return np.column_stack([coef, weight_of_constant]).ravel() * frame.row_norm

    def unpack(self, point: Array) -> tuple[Array, Array]:
        table = point.reshape(self.shape) / self.frame.row_norm
        return table[:, :-1], table[:, -1] * self.frame.constant

    def __call__(self, point: Array) -> tuple[float, Array]:
        """Return the value and the gradient, from one pass over the rows."""
        if self._last is None or not np.array_equal(point, self._last[0]):
            self._last = point.copy(), *self._evaluate(point)
        return self._last[1:]

    def _evaluate(self, point: Array) -> tuple[float, Array]:
        frame, alpha = self.frame, self.rule.alpha
        coef, intercept = self.unpack(point)
        loss, by_coef, by_intercept = self.partitions.map_reduce(
            rounds.differentiate_partition,
            rounds.add_gradients,
            frame.to_caller(coef, intercept),
            frame.class_factors / self.total_weight,
            self.rule.loss,
        )
        if frame.center is not None:
            by_coef = (by_coef - np.outer(by_intercept, frame.center)) * frame.scale
        gradient = np.column_stack(
            [by_coef + alpha * coef, by_intercept * frame.constant]
        )
        loss += alpha / 2 * np.vdot(coef, coef)
        return float(loss), gradient.ravel() / frame.row_norm


def _descend(
    objective: _Objective,
    start: Array,
    prior_loss: float,
    schedule: Schedule,
    estimator: Any,
) -> tuple[Array, list[float]]:
    """Run L-BFGS until the loss levels off; return its end, and the loss by round."""
    curve = [objective(start)[0]]
    least_gain = -math.inf if schedule.tol is None else schedule.tol * prior_loss
    plateau = Plateau(TOL_SHARE_OF_A_ROUND * least_gain, schedule.n_iter_no_change, 1)
    plateau.is_reached(curve[0])

    def end_round(intermediate_result: OptimizeResult) -> None:
        curve.append(float(intermediate_result.fun))
        if estimator.verbose:
            name = type(estimator).__name__
            print(f"[{name}] round {len(curve)}: loss {curve[-1]:.5g}", flush=True)
        if plateau.is_reached(curve[-1]) or len(curve) >= schedule.max_iter:
            raise StopIteration

    if schedule.max_iter > 1:
        options = {"maxiter": schedule.max_iter, "maxfun": math.inf}
        start = minimize(
            objective,
            start,
            method="L-BFGS-B",
            jac=True,
            tol=0,
            callback=end_round,
            options=options,
        ).x
    if len(curve) >= schedule.max_iter and plateau.n_stalls < plateau.patience:
        warn_of_max_iter(schedule)
    return start, curve
