"""How many steps a call takes, and what "auto" means for C and C_graph."""

import math
from dataclasses import replace

from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.sgd.state import SGDState

# Small data needs many visits to each row before the step size 1 / t has settled.
EARLY_STEPS_PER_LABEL = 100
EARLY_STEPS_PER_UNLABELED = 5
MAX_EARLY_STEPS = 20_000

# Unlabeled rows wait for labels: steps spent on the first few would crowd the average.
MAX_UNLABELED_PER_LABEL = 50

# Beyond those, a few visits to each new label, up to a cap that bounds a call's time.
STEPS_PER_LABEL = 4
MAX_DEFAULT_STEPS = 100_000

# Descent converges once the steps far outnumber C * L, so "auto" takes the largest C
# that the steps can afford.
STEPS_PER_UNIT_STRENGTH = 10

# C_graph / C. A larger one gains a little on curved data with few labels, and loses
# as much on noisy data or under a tight budget.
AUTO_GRAPH_RATIO = 0.25


def plan(
    before: SGDState, after: SGDState, total_weight: float, settings: Settings
) -> tuple[SGDState, int]:
    """Return `after` with its C and C_graph, and the number of steps to take.

    `after` has counted the batch, and `before` has not. `total_weight` is L.
    """
    n_default = _default_steps(before, after)
    n_steps = n_default if settings.max_iter is None else int(settings.max_iter)
    n_default_steps = before.n_default_steps + n_default
    C, C_graph = settings.C, settings.C_graph
    if C is None:
        # More steps than the default go to a better solution of the same problem.
        affordable = max(1, min(before.n_steps + n_steps, n_default_steps))
        C = affordable / STEPS_PER_UNIT_STRENGTH / total_weight
    if C_graph is None:
        C_graph = AUTO_GRAPH_RATIO * C
    planned = replace(
        after, n_default_steps=n_default_steps, C=float(C), C_graph=float(C_graph)
    )
    return planned, n_steps


def _default_steps(before: SGDState, after: SGDState) -> int:
    n_labeled, n_unlabeled = after.past_labeled.n_seen, after.past_unlabeled.n_seen
    new_labeled = n_labeled - before.past_labeled.n_seen
    new_unlabeled = n_unlabeled - before.past_unlabeled.n_seen
    # However long a stream runs without labels, it must not bury the next ones.
    for_unlabeled = math.ceil(new_unlabeled * n_labeled / max(n_labeled, n_unlabeled))
    steady = min(STEPS_PER_LABEL * new_labeled + for_unlabeled, MAX_DEFAULT_STEPS)
    early = min(_early_steps(after) - _early_steps(before), MAX_EARLY_STEPS)
    return max(steady, early)


def _early_steps(state: SGDState) -> int:
    n_labeled = state.past_labeled.n_seen
    n_unlabeled = min(state.past_unlabeled.n_seen, MAX_UNLABELED_PER_LABEL * n_labeled)
    steps = EARLY_STEPS_PER_LABEL * n_labeled + EARLY_STEPS_PER_UNLABELED * n_unlabeled
    # In a stream they taper off rather than stop, so that late classes get their share.
    return min(steps, math.isqrt(steps * MAX_EARLY_STEPS))
