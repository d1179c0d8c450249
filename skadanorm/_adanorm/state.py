"""Everything that training must remember in order to go on."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skadanorm._adanorm.epoch import run_pass
from skadanorm._adanorm.frame import Frame, Tally, choose_frame
from skadanorm._adanorm.objective import prior_loss
from skadanorm._adanorm.reader import Reader
from skadanorm._adanorm.settings import Rule
from skadanorm._base.persistence import stored_as
from skadanorm._base.typing import Array
from skadanorm._data.weights import class_factors

CURRENT, AVERAGE, START = range(3)

# The share that a class without any weight is given in the starting intercept.
SMALLEST_PRIOR = 1e-12

# Vector instructions are faster on a table that starts at a cache line. Up to this
# many values, moving it there costs a short call more than it gains.
SMALL_TABLE = 128
CACHE_LINE = 64


@stored_as("adanorm.iterate")
@dataclass
class Iterate:
    """The model in the frame's coordinates, with the memory of the step rule."""

    table: Array  # (n_scores, CURRENT or AVERAGE, n_features)
    intercepts: Array  # (CURRENT or AVERAGE or START, n_scores), as parts of the score
    seed: int
    n_steps: int = 0
    square_sum: float = 0.0  # the paper's S
    square_norm: float = 0.0  # of the current coefficients
    distance: float = 0.0  # the largest from the start so far
    lag: float = 0.0  # with a half-life: the average's recent loss less the iterate's

    @classmethod
    def zero(cls, n_classes: int, n_features: int, seed: int) -> "Iterate":
        n_scores = 1 if n_classes == 2 else n_classes
        return cls(np.zeros((n_scores, 2, n_features)), np.zeros((3, n_scores)), seed)

    def copy(self) -> "Iterate":
        table, intercepts = np.array(self.table), np.array(self.intercepts)
        return replace(self, table=table, intercepts=intercepts)

    def lay_out(self, by_column: bool) -> None:
        """Put side by side in memory what a sparse, or a dense, step reads together."""
        table = self.table = np.asarray(self.table, order="F" if by_column else "C")
        if (
            not by_column
            and table.size > SMALL_TABLE
            and table.ctypes.data % CACHE_LINE
        ):
            memory = np.empty(table.size + CACHE_LINE)
            start = -memory.ctypes.data % CACHE_LINE // memory.itemsize
            self.table = memory[start : start + table.size].reshape(table.shape)
            self.table[:] = table

    def model(self, average: bool) -> tuple[Array, Array]:
        """Return views of the coefficients and the intercept."""
        which = AVERAGE if average and self.lag <= 0 else CURRENT
        return self.table[:, which], self.intercepts[which]

    def move_to(self, coef: Array, intercept: Array) -> None:
        """Put both the iterate and its average at a model found by other means."""
        self.table[:] = coef[:, np.newaxis]
        self.intercepts[:START] = intercept
        self.square_norm = float(np.vdot(coef, coef))
        self.distance, self.lag = math.sqrt(self.square_norm), 0.0

    def start_at_prior(self, class_totals: Array, loss: str) -> None:
        """Start from the best model that ignores the features."""
        scores = np.log(np.maximum(class_totals / class_totals.sum(), SMALLEST_PRIOR))
        scores = np.diff(scores) if len(scores) == 2 else scores - scores.mean()
        self.intercepts[:] = scores / 2 if loss == "exponential" else scores

    def change_unit(self, ratio: float) -> None:
        """Become what the same steps would give on rows `ratio` times as large."""
        self.table /= ratio
        self.distance /= ratio
        self.square_norm = self.square_norm / ratio / ratio
        self.square_sum = self.square_sum * ratio * ratio


@stored_as("adanorm.state")
@dataclass
class State:
    """A model in training."""

    iterate: Iterate
    tally: Tally
    frame: Frame
    framed_rows: int = 0  # the tally's n_rows when the frame was chosen

    @classmethod
    def blank(cls, n_classes: int, n_features: int, rule: Rule, seed: int) -> "State":
        return cls(
            Iterate.zero(n_classes, n_features, seed),
            Tally.empty(n_classes, n_features, rule.standardize),
            Frame(np.ones(n_classes), constant=float(rule.fit_intercept)),
        )

    def copy(self) -> "State":
        """Return a state that is safe to change, even if this one is read-only."""
        return State(
            self.iterate.copy(), self.tally.copy(), self.frame, self.framed_rows
        )

    def check_rule(self, rule: Rule) -> None:
        """Refuse to go on under a rule that gives the iterate another meaning."""
        for name, wanted, held in (
            ("standardize", rule.standardize, self.tally.moments is not None),
            ("fit_intercept", rule.fit_intercept, self.frame.constant > 0),
        ):
            if wanted != held:
                raise ValueError(
                    f"The model was trained with {name}={held}, which partial_fit "
                    "cannot change. Call fit, or start a new stream on a clone."
                )

    def reframe(self, rule: Rule, class_weight: Any, classes: Array) -> None:
        """Bring the frame up to date with the tally."""
        # A class that is all but forgotten counts as one row, or its "balanced" weight
        # would grow without bound.
        totals = self.tally.class_totals
        one_row = totals.sum() / max(rule.half_life, len(totals))
        totals = np.maximum(totals, one_row) * (totals > 0)
        self.frame = choose_frame(
            self.tally,
            class_factors(class_weight, classes, totals),
            self.iterate.table.shape[2],
            fit_intercept=rule.fit_intercept,
            unit_constant=rule.eta0 is not None,
            drifts=rule.half_life < math.inf,
        )
        self.framed_rows = self.tally.n_rows

    def begin_fit(self, rule: Rule, class_weight: Any, classes: Array) -> None:
        """Choose the frame and the starting point, once all rows are tallied."""
        self.reframe(rule, class_weight, classes)
        if rule.fit_intercept and rule.eta0 is None:
            totals = self.tally.class_totals * self.frame.class_factors
            self.iterate.start_at_prior(totals, rule.loss)

    def prior_loss(self, rule: Rule) -> float:
        """Return the mean loss of the best model that ignores the features."""
        totals = self.tally.class_totals
        return prior_loss(totals * self.frame.class_factors / totals.sum(), rule.loss)

    def step_through(
        self, reader: Reader, rows: Array, rule: Rule
    ) -> tuple[float, float]:
        """Take the steps on `rows`, in order; return their summed loss and weight."""
        sums = run_pass(reader, rows, self.iterate, self.frame, rule)
        if not math.isfinite(self.iterate.square_sum + self.iterate.square_norm):
            raise ValueError(
                "Training overflowed. Bring the scale of X, the sample and class "
                "weights, eta0, alpha and gradient_noise closer to 1."
            )
        return sums

    def model(self, rule: Rule) -> tuple[Array, Array]:
        """Return `coef_` and `intercept_`."""
        return self.frame.to_caller(*self.iterate.model(rule.average))
