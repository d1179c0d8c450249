"""The model in the coordinates of the steps, with the memory of the step rule."""

import math
from dataclasses import dataclass

import numpy as np

from skadanorm._adanorm.kernel.scaling import copier
from skadanorm._adanorm.kernel.table import combine
from skadanorm._base.typing import Array

# The rows of `intercepts`. The distance is measured from START; CORRECTION belongs to
# the average.
CURRENT, AVERAGE, START, CORRECTION = range(4)


@dataclass(slots=True)
class Iterate:
    """kernel/table.pyx says how the table and its lazy terms make the coefficients."""

    table: Array  # (n_slots, V or U, n_scores)
    intercepts: Array  # (4, n_scores), as parts of the score
    lazy_terms: Array  # (4, n_scores): both shifts; V and the average times the mean
    seed: int
    factors: tuple[float, ...] = (1.0, 1.0, 0.0)  # scale, fade and share
    thresholds: tuple[float, ...] = (0.0, 0.0)  # of the iterate and of the average
    norms: tuple[float, ...] = (0.0, 0.0)  # squared L2, and L1, of the coefficients
    n_steps: int = 0
    n_averaged: int = 0  # the steps since the average began; a block counts its rows
    measured_at: int = 0  # the step at which the norms under a threshold were found
    square_sum: float = 0.0  # the paper's S
    head_start: float = 0.0  # added to S for an assigned model, in squared row norms
    distance: float = 0.0  # the largest from the start so far
    lag: float = 0.0  # with a half-life: the average's recent loss less the iterate's
    class_rates: Array | None = None  # (4, n_classes): see kernel/priors.pxd
    n_counted: int = 0  # the rows in `class_rates`
    run: Array | None = None  # (3,): a stream's latest rows of one class, as there
    offset: Array | None = None  # (n_slots, n_scores): fixed, in the caller's units
    is_part: bool = False  # whether the table holds only some of the model's columns

    @classmethod
    def zero(cls, n_classes: int, n_slots: int, seed: int) -> "Iterate":
        n_scores = 1 if n_classes == 2 else n_classes
        # np.zeros may write before NumPy asks for huge pages, which sparse steps need.
        table = np.full((n_slots, 2, n_scores), 0.0)
        return cls(table, np.zeros((4, n_scores)), np.zeros((4, n_scores)), seed)

    def copy(self) -> "Iterate":
        """Return a copy that shares only the arrays with a row for each slot."""
        copy = _copy_iterate(self)
        copy.intercepts = self.intercepts.copy()
        copy.lazy_terms = self.lazy_terms.copy()
        if self.class_rates is not None:
            copy.class_rates = self.class_rates.copy()
        if self.run is not None:
            copy.run = self.run.copy()
        return copy

    def lay_out(self, by_column: bool) -> None:
        """Put side by side in memory what a sparse, or a dense, step reads together."""
        self.table = np.asarray(self.table, order="C" if by_column else "F")

    def which(self, average: bool) -> int:
        """Return whether the model is the AVERAGE or the CURRENT iterate."""
        return AVERAGE if average and self.lag <= 0 else CURRENT

    def coefficients(self, which: int, slots: Array | None = None) -> Array:
        """Return a new row of them for each slot, without the shift along the mean."""
        scale, fade, share = self.factors
        of_v, of_u = (share, fade) if which == AVERAGE else (scale, 0.0)
        return combine(self.table, slots, of_v, of_u, self.thresholds[which])

    def intercept(self, which: int) -> Array:
        if which == AVERAGE:
            return self.intercepts[AVERAGE] + self.intercepts[CORRECTION]
        return self.intercepts[which].copy()

    def move_to(self, coef: Array, intercept: Array) -> None:
        """Put the iterate and its average at a model found by other means.

        The products with the mean are stale until the next fold.
        """
        self.table[:] = coef.T[:, np.newaxis]
        self.intercepts[:START], self.intercepts[CORRECTION] = intercept, 0
        self.lazy_terms[:] = 0
        if self.class_rates is not None:
            self.count_classes(self.class_rates[0], self.n_counted)
        self.factors, self.thresholds = (1.0, 1.0, 0.0), (0.0, 0.0)
        self.norms = float(np.square(coef).sum()), float(np.abs(coef).sum())
        self.distance, self.lag, self.offset = math.sqrt(self.norms[0]), 0.0, None

    def change_unit(self, ratio: float) -> None:
        """Become what the same steps would give on rows `ratio` times as large."""
        self.table /= ratio
        self.thresholds = tuple(value / ratio for value in self.thresholds)
        self.norms = self.norms[0] / ratio / ratio, self.norms[1] / ratio
        self.distance /= ratio
        self.square_sum = self.square_sum * ratio * ratio

    def count_classes(self, totals: Array, n_rows: int) -> None:
        """Let the intercept follow a stream that began with rows of these weights."""
        rates = totals / max(n_rows, 1)
        self.class_rates = np.array([totals, rates, rates, 0 * rates])
        self.n_counted = n_rows


_copy_iterate = copier(Iterate)
