"""Statistics of the rows, and the coordinates for the iterate that follow from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np

from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.statistics import scale_columns
from skadanorm._base.typing import Array

# The intercept's constant feature is as large as a typical one, but at least as large
# as if there were this many: in wide data it would otherwise never move.
# Centred stop words no longer help it, so robust scaling makes it larger still.
MOST_FEATURES_PER_CONSTANT = 100
MOST_ROBUST_FEATURES_PER_CONSTANT = 30

# Up to this many columns make a table, in which one with two values is a category. Any
# more are taken for words, of which the rare ones tell the most.
TABLE_WIDTH = 512

# A column's weight falls no further than this share of all. It counts for nothing by
# then, and underflow would garble the scale that its coefficients go with.
FORGOTTEN_SHARE = 1e-50

# Two columns of `Statistics.flaws`, which flaws.pxd describes, and their number.
SPOILED, IS_MUTED, N_FLAWS = 1, 2, 8

T = TypeVar("T")


def copier(kind: type[T]) -> Callable[[T], T]:
    """Return `copy.copy` for one dataclass, but quick enough for a call on one row."""
    get_fields = attrgetter(*(each.name for each in fields(cast(Any, kind))))
    return lambda value: kind(*get_fields(value))


@dataclass(slots=True)
class Statistics:
    """Weighted sums over the rows seen so far; kernel/statistics.pyx adds to them."""

    standardize: bool | str
    class_totals: Array
    plain: Array | None  # (n_slots, 3): the moments of each column's nonzero values
    # (n_slots, 7): the same with wild values pulled in, for the full blocks and for the
    # rest, and the number of values.
    robust: Array | None
    norms: Array | None  # (1, 7): the same for the norms of unstandardised rows
    flaws: Array | None  # (n_slots, N_FLAWS), for standardised rows
    pairs: Array | None  # (n_slots, 2): the first two nonzero values, in a table
    weight_unit: float = 1.0  # weights count in it, so that their squares stay in range
    n_rows: int = 0

    @classmethod
    def empty(
        cls, n_classes: int, n_slots: int, n_features: int, standardize: bool | str
    ) -> "Statistics":
        is_robust = standardize == "robust"
        plain = np.zeros((n_slots, 3)) if standardize is True else None
        robust = np.zeros((n_slots, 7)) if is_robust else None
        norms = None if standardize else np.zeros((1, 7))
        flaws = np.zeros((n_slots, N_FLAWS)) if standardize else None
        is_table = is_robust and n_features <= TABLE_WIDTH
        pairs = np.zeros((n_slots, 2)) if is_table else None
        return cls(standardize, np.zeros(n_classes), plain, robust, norms, flaws, pairs)

    def copy(self) -> "Statistics":
        """Return a copy that shares only the arrays with a row for each slot."""
        copy = _copy_statistics(self)
        copy.class_totals = self.class_totals.copy()
        copy.norms = None if self.norms is None else self.norms.copy()
        return copy

    def forget(self, retention: float) -> None:
        """Scale down the weight of every row seen so far."""
        self.class_totals *= retention
        if self.flaws is not None:
            self.flaws[:, :IS_MUTED] *= retention
        least = FORGOTTEN_SHARE * self.class_totals.sum()
        for moments in (self.plain, self.robust, self.norms):
            if moments is None:
                continue
            for at in (0,) if moments is self.plain else (0, 3):
                kept = np.where(moments[:, at] > least, retention, 1.0)
                moments[:, at] *= kept
                moments[:, at + 2] *= kept

    def typical_square(self) -> float:
        """Return the mean squared norm of unstandardised rows, wild ones pulled in."""
        assert self.norms is not None
        (moments,) = self.norms.tolist()
        w, mean, deviations, open_w, open_mean, open_deviations, _ = moments
        squares = w * mean**2 + deviations + open_w * open_mean**2 + open_deviations
        return squares / float(self.class_totals.sum())


@dataclass(slots=True)
class Scaling:
    """A row x enters a step as `(x - center) * scale`, followed by `constant`."""

    class_factors: Array
    weight_unit: float = 1.0
    constant: float = 0.0  # zero without an intercept
    row_square: float = 0.0  # the mean over the rows, without the constant
    center: Array | None = None
    scale: Array | None = None
    # Sparse rows subtract the centre of the `filled` columns, whose scaled centre
    # exceeds `largest_lazy_mean`. The table accounts for the others: see table.pyx.
    largest_lazy_mean: float = 1.0
    filled: Array = field(default_factory=lambda: np.empty(0, np.int64))
    lazy_square: float = 0.0  # the squared norm of those others' scaled centres
    # With robust scaling, a new column's scale is `new_gain` over its unit.
    new_gain: float = 0.0
    new_unit: float = 0.0
    # While `fit` runs: the matrix that multiplies each gradient, and its inverse.
    whitening: Array | None = None

    @classmethod
    def of(
        cls,
        statistics: Statistics,
        class_factors: Array,
        n_features: int,
        rule: StepRule,
    ) -> "Scaling":
        """Return the scaling that suits the rows seen."""
        scaling = cls(class_factors, statistics.weight_unit, float(rule.fit_intercept))
        if rule.standardize:
            scale_columns(scaling, statistics, rule)
            scaling.find_filled()
        else:
            scaling.row_square = statistics.typical_square()
        if rule.fit_intercept and scaling.row_square > 0 and rule.eta0 is None:
            # The balance of the classes is what drifts fastest, so the intercept then
            # gets as much of each step as all features together.
            most = MOST_FEATURES_PER_CONSTANT
            if rule.standardize == "robust":
                most = MOST_ROBUST_FEATURES_PER_CONSTANT
            peers = 1 if rule.forgets else min(n_features, most)
            scaling.constant = math.sqrt(scaling.row_square / peers)
        return scaling

    def copy(self) -> "Scaling":
        return _copy_scaling(self)

    @property
    def row_norm(self) -> float:
        """The root mean square norm of a row with its constant, or 1 if that is 0."""
        return math.sqrt(self.row_square + self.constant**2) or 1.0

    def find_filled(self) -> None:
        """Bring `filled` up to date with the slots."""
        if self.center is not None:
            is_filled = np.abs(self.center * self.scale) > self.largest_lazy_mean
            self.filled = np.flatnonzero(is_filled).astype(np.int64)

    def from_caller(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """Return a model of the caller's rows as one of the scaled rows.

        A column without a scale counts as constant.
        """
        if self.scale is None:
            return coef, intercept
        scaled = np.divide(coef, self.scale, out=0.0 * coef, where=self.scale > 0)
        return scaled, intercept + coef @ self.center


_copy_statistics, _copy_scaling = copier(Statistics), copier(Scaling)
