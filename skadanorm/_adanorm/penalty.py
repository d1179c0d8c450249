"""`alpha="auto"`: a path of falling penalties, judged on held-out rows."""

import math
from dataclasses import replace

import numpy as np

from skadanorm._adanorm.kernel.blocks import BLOCK_ROWS
from skadanorm._adanorm.kernel.iterate import CORRECTION, Iterate
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import MOST_FEATURES_PER_CONSTANT
from skadanorm._adanorm.kernel.shuffle import shuffled
from skadanorm._adanorm.losses import decision_scores, log_probabilities, prior_scores
from skadanorm._adanorm.sampling import SAMPLE_ROWS, EpochPlan, Visits
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stopping import STEPS_PER_MEASURE
from skadanorm._adanorm.whitening import Curvature
from skadanorm._base.typing import Array

# A fold holds out one row in so many. The more rows there are, also outside the
# largest class, the fewer folds run.
FOLDS = 5
# The penalty is divided by this at each step, and twice where the loss falls steeply.
RATIO = 4
STEEP_GAIN = 0.2
# The path ends when a step lowers the held-out loss by less than this share.
LEAST_GAIN = 0.005
# A held-out row costs at most this, or one wild row would choose the penalty for all.
LARGEST_LOSS = 10


def sampled_shares(counts: Array, size: int, rule: StepRule) -> Array:
    """Return the share of each class's rows that the path takes, for about `size`.

    A rare class gets more, which but for the intercept leaves the model as it is.
    """
    least = rule.fit_intercept * SAMPLE_ROWS / FOLDS / len(counts)
    return np.maximum(size / counts.sum(), least / np.maximum(counts, 1)).clip(max=1)


def choose_alpha(
    sample: EpochPlan, shares: Array, share: float, state: State, rule: StepRule
) -> Array:
    """Give the state of a new fit an `alpha`, and a model near its optimum.

    The sample has these `shares` of the classes, and a `share` of all rows. Return
    its visits in an order that no unit or level changes.
    """
    sample, keys = sample.in_scaled_order(state)
    variance = state.scaling.row_square or 1.0
    width = min(state.n_features, MOST_FEATURES_PER_CONSTANT)
    of_a_column = variance / width / len(keys)
    folds = _folds(sample, keys, state.iterate.seed)
    if not folds:  # a standard normal prior on the effect of a typical column
        state.alpha = of_a_column * share / max(sample.weight_unit, 1)
        return sample.rows
    # The first L2 penalty lets the scores of a typical row vary by about a half. An L1
    # penalty must start above the noise in the gradient of one column.
    of_l2, of_l1 = 3 * variance / len(keys), math.sqrt(of_a_column)
    first = 1 / ((1 - rule.l1_ratio) / of_l2 + rule.l1_ratio / of_l1)
    rule = replace(
        rule,
        alpha=first,
        batch_size=1,
        gradient_noise=0.0,
        half_life=math.inf,
        average=True,
        allows_whitening=True,
    )
    shift = prior_scores(shares, rule.loss)
    state.iterate.intercepts[:CORRECTION] += shift
    # The same prior needs less of a penalty on the mean loss of more rows.
    state.alpha = share * first / RATIO ** _walk(sample, folds, state, rule)
    state.iterate.n_steps = state.iterate.n_averaged = state.iterate.measured_at = 0
    state.iterate.intercepts[:CORRECTION] -= shift
    state.fold()
    return sample.rows


def _walk(
    sample: Visits, folds: list[tuple[Array, Array]], state: State, rule: StepRule
) -> float:
    """Return how often to divide `rule.alpha`, and leave the best model in `state`."""
    reader = sample.reader()
    table, *others = state.slot_arrays
    models = [state.copy([table.copy(), *others]) for _ in folds]
    is_narrow, first = sample.suits_blocks(state.n_features), rule.alpha
    steps, losses = [0], [math.inf]
    while RATIO ** -steps[-1] > np.finfo(float).eps:
        rule = replace(rule, alpha=first / RATIO ** steps[-1])
        loss, is_whitened = 0.0, True
        for model, (order, held) in zip(models, folds, strict=True):
            if is_whitened:  # by its own rows: the held-out ones would flatter it
                own = replace(sample, rows=order[: len(sample.rows) - len(held)])
                curvature = Curvature.of(own, model, rule)
            whitening = model.scaling.whitening = curvature.whitening(rule.l2)
            is_whitened, model.iterate.n_averaged = whitening is not None, 0
            if not is_whitened:  # such steps must grow to keep up with the penalty
                model.iterate.square_sum /= math.sqrt(RATIO)
            stepping = rule.in_blocks(BLOCK_ROWS) if is_narrow or is_whitened else rule
            model.step_through(reader, order, stepping)
            model.fold()
            loss += _held_out_loss(model, sample, held, rule) / len(folds)
        if loss < min(losses):
            state.iterate = _mean([model.iterate for model in models], table)
        gain = 1 - loss / losses[-1] if losses[-1] else 0
        losses.append(loss)
        following = steps[-1] + (2 if STEEP_GAIN < gain < 1 else 1)
        # An L1 penalty may still hold every weight at zero.
        if gain < LEAST_GAIN and (models[0].iterate.norms[0] or not rule.l1):
            coef, n_rows = models[0].scaled_model(True)[0], len(sample.rows)
            if curvature.held_back(coef, rule.l2, n_rows) <= LEAST_GAIN * loss:
                break
        elif not stepping.is_blocked and _is_inert(rule, models[0].iterate, len(order)):
            return following
        steps.append(following)
    return _lowest(steps, losses[1:])


def _held_out_loss(model: State, sample: Visits, rows: Array, rule: StepRule) -> float:
    coef, intercept = model.model(average=True)
    scores = decision_scores(sample.X[rows], coef.T, intercept, model.scaling.center)
    logs = log_probabilities(scores, rule.loss)
    losses = np.minimum(-logs[np.arange(len(rows)), sample.codes[rows]], LARGEST_LOSS)
    return float(losses @ sample.weights[rows] / sample.weights[rows].sum())


def _mean(iterates: list[Iterate], table: Array) -> Iterate:
    """Return the mean of folded iterates. It takes over the table, to save memory."""
    mean = iterates[0].copy()
    mean.table = np.divide(mean.table, len(iterates), out=table)
    for other in iterates[1:]:
        table += other.table / len(iterates)
    mean.intercepts = np.mean([each.intercepts for each in iterates], axis=0)
    return mean


def _is_inert(rule: StepRule, iterate: Iterate, n_visits: int) -> bool:
    """Whether so many steps shrink the model too little to tell of a weaker penalty."""
    square, absolute = iterate.norms
    pull = n_visits * iterate.distance * (rule.l2 * square + rule.l1 * absolute)
    return RATIO * pull < square * math.sqrt(iterate.square_sum)


def _lowest(steps: list[int], losses: list[float]) -> float:
    """Return where a parabola through the least loss and its neighbours is lowest."""
    at = int(np.argmin(losses))
    if not 0 < at < len(losses) - 1:
        return steps[at]
    curve, slope, _ = np.polyfit(steps[at - 1 : at + 2], losses[at - 1 : at + 2], 2)
    return float(-slope / curve / 2)


def _folds(sample: Visits, keys: Array, seed: int) -> list[tuple[Array, Array]]:
    """Return the visits that each fold learns from, in their order, and holds out.

    Copies of a row stay together, and every fold has its share of each class. The only
    row of a class is never held out. A row that occurs with several labels is learned
    even where it is held out: such rows recur, and their copies are evidence.
    """
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    sizes, codes = np.diff(starts, append=len(keys)), sample.codes[sample.rows]
    labels = codes[starts]
    is_mixed = labels != codes[starts + sizes - 1]
    has_peers = np.bincount(labels)[labels] > 1
    order = shuffled(np.flatnonzero(has_peers).astype(np.int64), seed, 0)
    if len(order) < 4 * FOLDS:
        return []
    turns, by_class = np.full(len(starts), -1), np.argsort(labels[order], kind="stable")
    turns[order[by_class]] = np.arange(len(order)) % FOLDS
    n_minor = len(labels) - np.bincount(labels).max()
    n_telling = min(len(order), 2 * FOLDS * n_minor + 1)
    folds = []
    for turn in range(min(math.ceil(SAMPLE_ROWS / 2 / n_telling), FOLDS)):
        is_held = turns == turn
        rows = sample.rows[(~is_held | is_mixed).repeat(sizes)]
        n_epochs = math.ceil(STEPS_PER_MEASURE * BLOCK_ROWS / len(rows))
        visits = np.concatenate([shuffled(rows, seed, n) for n in range(n_epochs)])
        folds.append((visits, sample.rows[is_held.repeat(sizes)]))
    return folds
