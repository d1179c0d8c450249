"""Training on rows that are spread over a cluster, in few passes over them.

One round of local AdaGrad-Norm steps gives a start. Its merged model is biased when
partitions differ, so L-BFGS on the gradient of all rows finishes the work: that
gradient does not depend on how the rows are partitioned.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from skadanorm._adanorm.diagnostics import warn_after_fit
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import Statistics
from skadanorm._adanorm.kernel.statistics import add_rows
from skadanorm._adanorm.losses import WeightedLoss, filled_in
from skadanorm._adanorm.model import fitted_attributes
from skadanorm._adanorm.muting import mute_harmful_columns, spoiled_by_column
from skadanorm._adanorm.sampling import plan_epochs, scrambled
from skadanorm._adanorm.settings import Schedule, read_settings
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stopping import Plateau
from skadanorm._adanorm.training import prepare_for_stream
from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes, class_factors
from skadanorm._distributed.partitions import Partitions
from skadanorm._hard_margin.problem import geometric_margin

# Each needs all rows in one place, or one order of the steps.
UNDISTRIBUTABLE = ("refine_margin", "early_stopping", "half_life", "gradient_noise")

# A round is one step where an epoch is thousands, so less of a gain counts as progress.
TOL_SHARE_OF_A_ROUND = 0.25


def check_distributable(estimator: Any) -> None:
    """Check the parameters, and refuse those that a cluster cannot honour."""
    rule, _ = read_settings(estimator)
    # L-BFGS needs a smooth objective, and would leave no exact zeros.
    for name in (*UNDISTRIBUTABLE, "l1_ratio") if rule.l1 else UNDISTRIBUTABLE:
        if value := getattr(estimator, name):
            raise ValueError(
                f"{name}={value!r} cannot be distributed. Leave it at its default, or "
                "train on one machine."
            )


def fit_partitions(estimator: Any, partitions: Partitions) -> dict[str, Any]:
    """Return the fitted attributes of the estimator, besides classes and features."""
    rule, schedule = read_settings(estimator)
    state = _first_state(estimator, partitions, rule)
    objective = _Objective(partitions, state, rule)
    start = objective.pack(*state.scaled_model(rule.average))

    coef, intercept, square_sum, n_steps = partitions.map_reduce(
        _step_on_partition, _add, _for_steps(state), rule, schedule
    )
    total = state.statistics.class_totals.sum()
    merged = objective.pack(coef / total, intercept / total)
    prior_loss = state.prior_loss(rule)
    if objective(merged)[0] < prior_loss:
        start = merged

    point, curve, is_cut_short = _descend(
        objective, start, prior_loss, schedule, estimator
    )
    state.iterate.move_to(*objective.unpack(point))
    state.iterate.square_sum = square_sum
    state.iterate.n_steps = state.iterate.n_averaged = n_steps
    state.fold()
    if rule.standardize == "robust":
        spoiled = partitions.map_reduce(
            _blame_partition, np.add, _for_steps(state), rule
        )
        mute_harmful_columns(state, rule.average, spoiled)
    margin = partitions.map_reduce(
        _margin_of_partition,
        min,
        state.model(rule.average),
        state.scaling.class_factors,
        state.scaling.center,
    )
    state.warned = warn_after_fit(
        state.statistics, schedule, is_cut_short, curve[-1] / prior_loss
    )
    prepare_for_stream(state, state.statistics.weight_unit)
    state = state.without_unseen_columns()
    return fitted_attributes(state, rule, curve) | {"margin_": margin}


def _first_state(estimator: Any, partitions: Partitions, rule: StepRule) -> State:
    classes, totals = estimator.classes_, partitions.class_totals
    factors = class_factors(estimator.class_weight, classes, totals)
    check_weighted_classes(totals * factors, classes)
    seed = draw_seed(estimator.random_state)
    state = State.blank(len(classes), partitions.n_features, None, rule, seed)
    state.statistics = partitions.map_reduce(
        _statistics_of_partition,
        Statistics.merged,
        len(classes),
        rule,
        float(totals.sum() / partitions.n_rows),
    )
    state.begin_fit(rule, estimator.class_weight, classes)
    return state


def _for_steps(state: State) -> State:
    """Return the state without the columns' statistics, which need not travel."""
    statistics = replace(state.statistics, plain=None, robust=None, flaws=None)
    return replace(state, statistics=statistics)


class _Objective:
    """The mean penalised loss of all rows, as a function of one well-scaled vector."""

    def __init__(self, partitions: Partitions, state: State, rule: StepRule) -> None:
        self.partitions, self.scaling, self.rule = partitions, state.scaling, rule
        self.shape = state.iterate.table.shape[2], partitions.n_features + 1
        self.total_weight = partitions.class_totals.sum()
        self._last: tuple[Array, float, Array] | None = None

    def pack(self, coef: Array, intercept: Array) -> Array:
        scaling = self.scaling
        weight_of_constant = intercept / (scaling.constant or 1)
        return np.column_stack([coef, weight_of_constant]).ravel() * scaling.row_norm

    def unpack(self, point: Array) -> tuple[Array, Array]:
        table = point.reshape(self.shape) / self.scaling.row_norm
        return table[:, :-1], table[:, -1] * self.scaling.constant

    def __call__(self, point: Array) -> tuple[float, Array]:
        """Return the value and the gradient, from one pass over the rows."""
        if self._last is None or not np.array_equal(point, self._last[0]):
            self._last = point.copy(), *self._evaluate(point)
        return self._last[1:]

    def _evaluate(self, point: Array) -> tuple[float, Array]:
        scaling, alpha = self.scaling, self.rule.alpha
        coef, intercept = self.unpack(point)
        loss, by_coef, by_intercept = self.partitions.map_reduce(
            _differentiate_partition,
            _add,
            scaling.to_caller(coef, intercept),
            WeightedLoss(self.rule, scaling),
            self.total_weight,
        )
        if scaling.center is not None:
            by_coef = (by_coef - np.outer(by_intercept, scaling.center)) * scaling.scale
        gradient = np.column_stack(
            [by_coef + alpha * coef, by_intercept * scaling.constant]
        )
        loss += alpha / 2 * np.vdot(coef, coef)
        return float(loss), gradient.ravel() / scaling.row_norm


def _descend(
    objective: _Objective,
    start: Array,
    prior_loss: float,
    schedule: Schedule,
    estimator: Any,
) -> tuple[Array, list[float], bool]:
    """Run L-BFGS; return its end, the loss by round, and whether `max_iter` cut it."""
    curve = [objective(start)[0]]
    least_gain = -math.inf if schedule.tol is None else schedule.tol * prior_loss
    plateau = Plateau(TOL_SHARE_OF_A_ROUND * least_gain, schedule.patience, 1)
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
    is_cut_short = (
        len(curve) >= schedule.max_iter and plateau.n_stalls < plateau.patience
    )
    return start, curve, is_cut_short


# What a partition computes in a round. Each is pure, and its result is model-sized.


def _statistics_of_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    n_classes: int,
    rule: StepRule,
    weight_unit: float,
) -> Statistics:
    state = State.blank(n_classes, X.shape[1], None, rule, seed=0)
    state.statistics.weight_unit = weight_unit
    rows = scrambled(np.flatnonzero(weights).astype(np.int64, copy=False))
    add_rows(_reader(X, codes, weights), rows, state.statistics, state.scaling)
    return state.statistics


def _step_on_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    start: State,
    rule: StepRule,
    schedule: Schedule,
) -> tuple[Array, Array, float, int]:
    """Run an epoch; return its model times the partition's weight, S and the steps."""
    state = start.copy()
    state.iterate.seed += index
    weights = weights / start.scaling.weight_unit
    if weights.any():
        codes = np.ascontiguousarray(codes)
        plan = plan_epochs(X, codes, weights, schedule, state.iterate.seed)
        state.scaling.weight_unit = 1.0
        state.step_through(_reader(X, codes, plan.weights), plan.order(0), rule)
        state.fold()
    iterate, weight = state.iterate, weights.sum()
    coef, intercept = state.scaled_model(rule.average)
    return weight * coef, weight * intercept, iterate.square_sum, iterate.n_steps


def _differentiate_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    model: tuple[Array, Array],
    loss: WeightedLoss,
    total_weight: float,
) -> tuple[float, Array, Array]:
    """Return its part of the mean loss, and of the gradient in coef and intercept."""
    coef, intercept = model
    total, by_column, by_score = 0.0, np.zeros(coef.T.shape), np.zeros(len(intercept))
    for block, part, slopes in loss.by_block(X, codes, weights / total_weight, model):
        total += part
        by_column += block.T @ slopes
        by_score += slopes.sum(axis=0)
    return total, by_column.T, by_score


def _blame_partition(
    index: int, X: Matrix, codes: Array, weights: Array, state: State, rule: StepRule
) -> Array:
    rows = np.flatnonzero(weights).astype(np.int64, copy=False)
    return spoiled_by_column(state.copy(), _reader(X, codes, weights), rows, rule)


def _margin_of_partition(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    model: tuple[Array, Array],
    class_factors: Array,
    centers: Array | None,
) -> float:
    """Return the model's margin on the rows that count in the loss."""
    rows = np.flatnonzero(weights * class_factors[codes])
    X = filled_in(X, centers)
    return geometric_margin(X, codes, *model, rows) if len(rows) else math.inf


def _add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _reader(X: Matrix, codes: Array, weights: Array) -> RowReader:
    return RowReader(X, np.ascontiguousarray(codes), np.ascontiguousarray(weights))
