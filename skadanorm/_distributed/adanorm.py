"""Training on rows that are spread over a cluster, in few passes over them.

One round of local AdaGrad-Norm steps gives a start. Its merged model is biased when
partitions differ, so L-BFGS on the gradient of all rows finishes the work: that
gradient does not depend on how the rows are partitioned. What "auto" stands for, and
the whitening, come from a sample of bounded size, as in a large fit on one machine.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import OptimizeResult, minimize

from skadanorm._adanorm.kernel.blocks import BLOCK_ROWS
from skadanorm._adanorm.kernel.columns import ColumnIndex
from skadanorm._adanorm.kernel.iterate import Iterate
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import Scaling, Statistics
from skadanorm._adanorm.kernel.scores import evaluate
from skadanorm._adanorm.kernel.statistics import add_rows
from skadanorm._adanorm.kernel.table import fold
from skadanorm._adanorm.losses import filled_in
from skadanorm._adanorm.model import fitted_attributes
from skadanorm._adanorm.penalty import choose_alpha, sampled_shares
from skadanorm._adanorm.sampling import (
    SAMPLE_ROWS,
    Visits,
    has_unit_rows,
    plan_epochs,
    scrambled,
)
from skadanorm._adanorm.settings import Schedule, read_settings
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stopping import Plateau, warn_of_max_iter
from skadanorm._adanorm.whitening import Curvature, warn_if_stuck
from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import keys_and_squares
from skadanorm._data.weights import check_weighted_classes, class_factors
from skadanorm._distributed.moments import merge_statistics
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
    has_penalty = rule.alpha or rule.chooses_alpha
    for name in (*UNDISTRIBUTABLE, "l1_ratio") if has_penalty else UNDISTRIBUTABLE:
        if value := getattr(estimator, name):
            raise ValueError(
                f"{name}={value!r} cannot be distributed. Leave it at its default, or "
                "train on one machine."
            )


def fit_partitions(estimator: Any, partitions: Partitions) -> dict[str, Any]:
    """Return the fitted attributes of the estimator, besides classes and features."""
    rule, schedule = read_settings(estimator)
    classes, totals = estimator.classes_, partitions.class_totals
    factors = class_factors(estimator.class_weight, classes, totals)
    check_weighted_classes(totals * factors, classes)
    unit = float(totals @ factors / partitions.n_rows)
    rows = _WeightedRows(partitions, factors / unit)
    state, sample = _first_state(
        rows, unit, rule, schedule, draw_seed(estimator.random_state)
    )
    rule = state.settled(rule)
    curvature = Curvature.of(sample, state, rule)
    objective = _Objective(rows, state.scaling, rule, curvature)
    starts = [objective.pack(*state.scaled_model(rule.average))]

    state.scaling.whitening = curvature.whitening(rule.l2)
    coef, intercept, square_sum, n_steps = rows.map_reduce(
        _step_on_partition, _add, _for_steps(state), rule, schedule
    )
    starts.append(
        objective.pack(coef / partitions.n_rows, intercept / partitions.n_rows)
    )
    start = min(starts, key=lambda point: objective(point)[0])
    point, curve, is_cut_short = _descend(
        objective, start, state.prior_loss(rule), schedule, estimator
    )
    distance = state.iterate.distance
    state.iterate.move_to(*objective.unpack(point))
    if state.scaling.whitening is not None:  # the sum of squares goes with this one
        state.iterate.distance = max(distance, 1 / state.scaling.row_norm)
    state.iterate.square_sum = square_sum
    state.iterate.n_steps = state.iterate.n_averaged = n_steps
    state.fold()
    if rule.standardize == "robust":
        spoiled = rows.map_reduce(_blame_partition, np.add, _for_steps(state), rule)
        state.mute_harmful_columns(rule.average, spoiled)
    margin = rows.map_reduce(
        _margin_of_partition, min, state.model(rule.average), state.scaling.center
    )
    if is_cut_short:
        warn_of_max_iter(schedule)
    else:
        warn_if_stuck(sample, state, rule, curve[-1])
    state.end_fit(unit, factors if estimator.class_weight == "balanced" else None)
    state = _without_unseen_columns(state)
    return fitted_attributes(state, rule, curve) | {"margin_": margin}


@dataclass(frozen=True)
class _WeightedRows:
    """The partitions, with weights that include those of the classes and average 1."""

    partitions: Partitions
    factors: Array

    def map_reduce(self, mapper: Callable[..., Any], reducer: Any, *args: Any) -> Any:
        return self.partitions.map_reduce(_weigh, reducer, self.factors, mapper, *args)


def _first_state(
    rows: _WeightedRows, unit: float, rule: StepRule, schedule: Schedule, seed: int
) -> tuple[State, Visits]:
    """Return the state with all that "auto" chooses, and a sample of the rows."""
    totals, n_rows = rows.partitions.class_totals, rows.partitions.n_rows
    n_classes = len(totals)
    shares = sampled_shares(totals * (n_rows / totals.sum()), SAMPLE_ROWS, rule)
    *parts, is_unit = zip(
        *rows.map_reduce(_sample_partition, operator.add, shares, seed), strict=True
    )
    is_sparse = any(map(sp.issparse, parts[0]))
    X = sp.vstack(parts[0], "csr") if is_sparse else np.vstack(parts[0])
    codes, weights = map(np.concatenate, parts[1:])
    if rule.chooses_scaling and all(is_unit):
        rule = replace(rule, standardize=False)
    state = State.blank(n_classes, X.shape[1], None, rule, seed)
    state.statistics = rows.map_reduce(
        _statistics_of_partition, merge_statistics, n_classes, rule
    )
    state.begin_fit(rule)
    sample = Visits(X, codes, weights, np.arange(len(codes), dtype=np.int64))
    sample = plan_epochs(sample, replace(schedule, shuffle=True), seed)
    sample.weight_unit *= unit
    if rule.chooses_alpha:
        sample.rows = choose_alpha(sample, shares, len(codes) / n_rows, state, rule)
    return state, replace(sample, rows=scrambled(sample.rows))


def _for_steps(state: State) -> State:
    """Return the state without the columns' statistics, which need not travel."""
    statistics = replace(
        state.statistics, plain=None, robust=None, flaws=None, pairs=None
    )
    return replace(state, statistics=statistics)


def _without_unseen_columns(state: State) -> State:
    """Return the state with an index, if that halves its size."""
    is_seen = np.zeros(state.n_slots, bool)
    for array in state.slot_arrays:
        is_seen |= array.any(axis=tuple(range(1, array.ndim)))
    if 2 * np.count_nonzero(is_seen) > state.n_features:
        return state
    return state.reindexed(ColumnIndex(np.flatnonzero(is_seen)))


class _Objective:
    """The mean penalised loss of all rows, as a function of one well-scaled vector."""

    def __init__(
        self,
        rows: _WeightedRows,
        scaling: Scaling,
        rule: StepRule,
        curvature: Curvature,
    ) -> None:
        self.rows, self.scaling, self.rule = rows, scaling.copy(), rule
        self.roots = curvature.whitening(rule.l2, power=0.5)
        self._known: list[tuple[Array, float, Array]] = []

    def pack(self, coef: Array, intercept: Array) -> Array:
        table = np.column_stack([coef, intercept / (self.scaling.constant or 1)])
        table = table if self.roots is None else table @ self.roots[1]
        return table.ravel() * self.scaling.row_norm

    def unpack(self, point: Array) -> tuple[Array, Array]:
        table = self._unwhitened(point.reshape(-1, self.rows.partitions.n_features + 1))
        return table[:, :-1], table[:, -1] * self.scaling.constant

    def __call__(self, point: Array) -> tuple[float, Array]:
        """Return the value and the gradient, from at most one pass over the rows."""
        for known, value, gradient in self._known:
            if np.array_equal(point, known):
                return value, gradient
        self._known = [(point.copy(), *self._evaluate(point)), *self._known[:1]]
        return self._known[0][1:]

    def _unwhitened(self, table: Array) -> Array:
        table = table if self.roots is None else table @ self.roots[0]
        return table / self.scaling.row_norm

    def _evaluate(self, point: Array) -> tuple[float, Array]:
        model, alpha = self.unpack(point), self.rule.alpha
        loss, gradient = self.rows.map_reduce(
            _differentiate_partition, _add, model, self.scaling, self.rule
        )
        n_rows = self.rows.partitions.n_rows
        loss, gradient = loss / n_rows, gradient / n_rows
        gradient[:, :-1] += alpha * model[0]
        loss += alpha / 2 * np.square(model[0]).sum()
        return float(loss), self._unwhitened(gradient).ravel()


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


# What a partition computes in a round. Each is pure, and but for the sample, its result
# is model-sized.


def _weigh(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    factors: Array,
    mapper: Callable[..., Any],
    *args: Any,
) -> Any:
    """Call the mapper with the new weights, and the rows where those are positive."""
    weights = weights * factors[codes]
    rows = np.flatnonzero(weights).astype(np.int64, copy=False)
    return mapper(index, Visits(X, np.ascontiguousarray(codes), weights, rows), *args)


def _sample_partition(
    index: int, part: Visits, shares: Array, seed: int
) -> list[tuple[Matrix, Array, Array, bool]]:
    draws = np.random.default_rng([seed, index]).random(len(part.rows))
    rows = part.rows[draws < shares[part.codes[part.rows]]]
    _, squares = keys_and_squares(part.X)
    is_unit = has_unit_rows(squares[part.rows])
    return [(part.X[rows], part.codes[rows], part.weights[rows], is_unit)]


def _statistics_of_partition(
    index: int, part: Visits, n_classes: int, rule: StepRule
) -> Statistics:
    state = State.blank(n_classes, part.X.shape[1], None, rule, seed=0)
    add_rows(part.reader(), scrambled(part.rows), state.statistics)
    return state.statistics


def _step_on_partition(
    index: int, part: Visits, start: State, rule: StepRule, schedule: Schedule
) -> tuple[Array, Array, float, int]:
    """Run an epoch; return its model times the partition's weight, S and the steps."""
    state = start.copy()
    state.iterate.seed += index
    if len(part.rows):
        seed = state.iterate.seed
        plan = plan_epochs(part, schedule, seed)
        rule = rule if state.scaling.whitening is None else rule.in_blocks(BLOCK_ROWS)
        state.step_through(plan.reader(), plan.order(schedule, seed, 0), rule)
        state.fold()
    iterate, weight = state.iterate, part.weights.sum()
    coef, intercept = state.scaled_model(rule.average)
    return weight * coef, weight * intercept, iterate.square_sum, iterate.n_averaged


def _differentiate_partition(
    index: int,
    part: Visits,
    model: tuple[Array, Array],
    scaling: Scaling,
    rule: StepRule,
) -> tuple[float, Array]:
    """Return its summed loss, and the gradient in the weights of the scaled rows."""
    n_scores, width = model[0].shape
    iterate = Iterate.zero(max(n_scores, 2), width, seed=0)
    iterate.move_to(*model)
    fold(iterate, scaling)
    gradient = np.zeros((width + 1, n_scores))
    loss, _ = evaluate(part.reader(), part.rows, iterate, scaling, rule, None, gradient)
    if sp.issparse(part.X) and scaling.center is not None:
        means = scaling.center * scaling.scale
        means[scaling.filled] = 0
        gradient[:-1] -= np.outer(means, gradient[-1])
    gradient[-1] *= scaling.constant
    return loss, gradient.T


def _blame_partition(index: int, part: Visits, state: State, rule: StepRule) -> Array:
    return state.copy().spoiled_by_column(part.reader(), part.rows, rule)


def _margin_of_partition(
    index: int, part: Visits, model: tuple[Array, Array], centers: Array | None
) -> float:
    if len(part.rows) == 0:
        return math.inf
    return geometric_margin(filled_in(part.X, centers), part.codes, *model, part.rows)


def _add(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))
