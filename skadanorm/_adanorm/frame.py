"""Statistics of the rows, and the coordinates for the iterate that follow from them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skadanorm._base.persistence import stored_as
from skadanorm._base.typing import Array

# A column whose spread is below this share of its mean holds only rounding error.
CONSTANT_SPREAD = 1e-13

# A column that is nonzero in a smaller share of the rows is scaled as if it had this
# share, or its few rows would dwarf all others.
RARE_SHARE = 0.01

# Sparse rows are centred by a difference of squares, which loses twice the digits of
# mean / spread. Beyond this ratio they are made dense, one at a time.
FAR_FROM_ORIGIN = 1e3

# The intercept's constant feature is as large as a typical one, but at least as large
# as if there were this many: in wide data it would otherwise never move.
MOST_FEATURES_PER_CONSTANT = 100


@stored_as("adanorm.tally")
@dataclass
class Tally:
    """Weighted sums over the rows seen so far."""

    weight_unit: (
        float  # weights count in this unit, so that their squares stay in range
    )
    class_totals: Array
    # With standardize: for each column, the weight, mean and summed squared deviation
    # of its nonzero values. Without: the weighted sum of all squares.
    moments: Array | None
    square_total: float = 0.0
    n_rows: int = 0

    @classmethod
    def empty(cls, n_classes: int, n_features: int, standardize: bool) -> "Tally":
        moments = np.zeros((n_features, 3)) if standardize else None
        return cls(1.0, np.zeros(n_classes), moments)

    def copy(self) -> "Tally":
        moments = None if self.moments is None else np.array(self.moments)
        totals = np.array(self.class_totals)
        return Tally(self.weight_unit, totals, moments, self.square_total, self.n_rows)

    def settle_unit(self, weight: float) -> None:
        """Make the weight of a stream's first row the unit."""
        if self.n_rows == 0:
            self.weight_unit = float(weight)

    def forget(self, retention: float) -> None:
        """Scale down the weight of every row seen so far."""
        self.class_totals *= retention
        self.square_total *= retention
        if self.moments is not None:
            self.moments[:, ::2] *= retention

    def merged(self, other: "Tally") -> "Tally":
        """Return the tally of the rows of both, which must share a weight unit."""
        moments = None
        if self.moments is not None and other.moments is not None:
            moments = np.column_stack(_pool(*self.moments.T, *other.moments.T))
        return replace(
            self,
            class_totals=self.class_totals + other.class_totals,
            moments=moments,
            square_total=self.square_total + other.square_total,
            n_rows=self.n_rows + other.n_rows,
        )


@stored_as("adanorm.frame")
@dataclass(frozen=True)
class Frame:
    """A row x enters a step as `(x - center) * scale`, followed by `constant`."""

    class_factors: Array
    weight_unit: float = 1.0
    center: Array | None = None
    scale: Array | None = None
    constant: float = 0.0  # zero without an intercept
    row_square: float = 0.0  # the mean over the rows, without the constant
    mean_square: float = 0.0  # the squared norm of center * scale

    @property
    def row_norm(self) -> float:
        """The root mean square norm of a row with its constant, or 1 if that is 0."""
        return math.sqrt(self.row_square + self.constant**2) or 1.0

    @property
    def is_far_from_origin(self) -> bool:
        return self.mean_square > FAR_FROM_ORIGIN**2 * max(self.row_square, 1)

    def to_caller(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """Return new arrays that give the same scores on rows in the caller's units."""
        if self.scale is None:
            return np.array(coef, order="C"), np.array(intercept)
        coef = np.multiply(coef, self.scale, order="C")
        return coef, intercept - coef @ self.center

    def from_caller(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """Undo `to_caller`."""
        if self.scale is None:
            return coef, intercept
        return _divide(coef, self.scale), intercept + coef @ self.center


def choose_frame(
    tally: Tally,
    class_factors: Array,
    n_features: int,
    *,
    fit_intercept: bool,
    unit_constant: bool,
    drifts: bool,
) -> Frame:
    """Return the frame that suits the tallied rows."""
    total = tally.class_totals.sum()
    center = scale = None
    row_square, mean_square = float(tally.square_total / total), 0.0
    if tally.moments is not None:
        center, variance, share = column_moments(tally.moments, total)
        if not fit_intercept:  # nothing could make up for a shift
            center, variance = np.zeros(n_features), variance + center**2
        variance[variance <= (CONSTANT_SPREAD * center) ** 2] = 0
        damping = np.minimum(share / RARE_SHARE, 1) * (variance > 0)
        scale = _divide(np.sqrt(damping), np.sqrt(variance))
        row_square = float(damping.sum())
        mean_square = float(np.square(center * scale).sum())
    constant = float(fit_intercept)
    if fit_intercept and row_square > 0 and not unit_constant:
        # The balance of the classes is what drifts fastest, so the intercept then
        # gets as much of each step as all features together.
        peers = 1 if drifts else min(n_features, MOST_FEATURES_PER_CONSTANT)
        constant = math.sqrt(row_square / peers)
    return Frame(
        class_factors,
        tally.weight_unit,
        center,
        scale,
        constant,
        row_square,
        mean_square,
    )


def column_moments(moments: Array, total: float) -> tuple[Array, Array, Array]:
    """Return each column's mean, its variance, and the share in which it is nonzero."""
    present, mean, deviations = moments.T
    absent = total - present
    # The two weights were summed in different orders; rounding is not a zero entry.
    absent[absent < 1e-10 * total] = 0
    _, mean, deviations = _pool(present, mean, deviations, absent, 0.0, 0.0)
    return mean, deviations / total, present / total


def _pool(
    weight: Array,
    mean: Array,
    deviations: Array,
    other_weight: Array,
    other_mean: Array | float,
    other_deviations: Array | float,
) -> tuple[Array, Array, Array]:
    """Return the weight, mean and summed squared deviation of two groups together."""
    pooled = weight + other_weight
    share, gap = _divide(other_weight, pooled), other_mean - mean
    between = weight * share * gap**2
    return pooled, mean + share * gap, deviations + other_deviations + between


def _divide(numerator: Array, denominator: Array) -> Array:
    """Divide, with zero where the denominator is zero."""
    result = np.zeros(numerator.shape)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)
