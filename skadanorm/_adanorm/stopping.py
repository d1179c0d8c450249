"""When more epochs are not worth their time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from warnings import warn

from sklearn.exceptions import ConvergenceWarning

from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.settings import PATIENCE, Schedule

# The loss of a short epoch says little, and its steps cannot gain much. So epochs are
# judged in groups of at least this many steps, but not more epochs than this.
STEPS_PER_CHECK = 1000
MOST_EPOCHS_PER_CHECK = 10

# Measuring the model's loss costs about half an epoch, so between two measurements the
# run grows by this share; and by this many steps, which bring the average up to date.
GROWTH_PER_MEASURE = 0.25
STEPS_PER_MEASURE = 100

# The best fit of p weights to n rows undercuts the true model's loss by about p / 2n,
# so the end of that stretch only fits noise. This many times `tol` of it is left
# undone: half by default, and less for a user who asks for more precision.
UNDONE_PER_TOL = 500
# It does not hold for separable rows, whose whole loss can still be gained.
LARGEST_NEGLIGIBLE_SHARE = 0.25


@dataclass
class Plateau:
    """Watches for `patience` checks in a row that gain less than `least_gain`."""

    least_gain: float
    patience: int
    group_size: int
    best: float = math.inf
    n_stalls: int = 0
    group: list[float] = field(default_factory=list)

    def is_reached(self, loss: float) -> bool:
        """Take the loss of one more epoch."""
        self.group.append(loss)
        if len(self.group) < self.group_size:
            return False
        loss, self.group = sum(self.group) / self.group_size, []
        self.n_stalls = 0 if loss < self.best - self.least_gain else self.n_stalls + 1
        self.best = min(self.best, loss)
        return self.n_stalls >= self.patience


@dataclass
class Standstill:
    """Watches the loss of the averaged model, which is smooth enough to extrapolate.

    The loss of the steps goes on falling long after, as the iterate's noise dies down.
    """

    least_change: float  # in one epoch
    sampling_error: float
    least_gap: int  # epochs between two measurements
    loss: float = math.inf
    gap: int = 0
    n_epochs: int = 0

    def is_reached(self, measure: Callable[[], float]) -> bool:
        """Count one more epoch, and measure the loss if that is due."""
        self.n_epochs, self.gap = self.n_epochs + 1, self.gap + 1
        if self.gap < max(self.least_gap, GROWTH_PER_MEASURE * self.n_epochs):
            return False
        before, gap = self.loss, self.gap
        self.loss, self.gap = measure(), 0
        change = abs(before - self.loss) / gap  # a rise is noise, which epochs lower
        # A loss that nears its limit as 1 / epochs has this far to go.
        remaining = change * self.n_epochs
        negligible = min(self.sampling_error, LARGEST_NEGLIGIBLE_SHARE * self.loss)
        return change <= self.least_change or remaining <= negligible


def choose_watch(
    schedule: Schedule, rule: StepRule, n_visits: int, n_weights: int, prior_loss: float
) -> Plateau | Standstill | None:
    """Return what ends a fit before `max_iter`, if anything does."""
    if schedule.tol is None:
        return None
    least_gain = schedule.tol * prior_loss
    n_steps = math.ceil(n_visits / rule.batch_size)
    if schedule.early_stopping:
        return Plateau(least_gain, schedule.patience, 1)
    is_smooth = rule.average and (rule.is_blocked or rule.chooses_alpha)
    if is_smooth and schedule.n_iter_no_change is None:
        # A penalty leaves fewer weights free, and has an optimum worth reaching.
        share = 0 if rule.alpha else schedule.tol * UNDONE_PER_TOL
        error = share * n_weights / (2 * n_visits)
        least_gap = math.ceil(STEPS_PER_MEASURE / n_steps)
        # Epochs in blocks are cheap enough for a gain that takes several of them.
        least_change = least_gain / (PATIENCE if rule.is_blocked else 1)
        return Standstill(least_change, error, least_gap)
    # The noise of an epoch's loss depends on its rows, however they form blocks.
    n_steps = n_visits if rule.is_blocked else n_steps
    group_size = min(math.ceil(STEPS_PER_CHECK / n_steps), MOST_EPOCHS_PER_CHECK)
    return Plateau(least_gain, schedule.patience, group_size)


def warn_of_max_iter(schedule: Schedule) -> None:
    if schedule.tol is not None:
        warn(
            f"Training reached max_iter={schedule.max_iter} before the loss levelled "
            "off. Raise max_iter or tol, or pass tol=None to run exactly max_iter "
            "epochs.",
            ConvergenceWarning,
        )
