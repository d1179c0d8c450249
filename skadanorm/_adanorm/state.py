"""Everything that training must remember in order to go on."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.diagnostics import LabelOrder
from skadanorm._adanorm.kernel.columns import ColumnIndex, gather
from skadanorm._adanorm.kernel.iterate import AVERAGE, CORRECTION, Iterate
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import (
    IS_MUTED,
    Scaling,
    Statistics,
    choose_scaling,
    copier,
    copy_scaling,
)
from skadanorm._adanorm.kernel.steps import run_pass
from skadanorm._adanorm.kernel.table import NeedsAllColumns, fold
from skadanorm._adanorm.losses import prior_loss, prior_scores
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import class_factors


@dataclass(slots=True)
class State:
    """A model in training.

    Its arrays have a row, or slot, for each column that `index` lists, and then rows of
    zeros to grow into. Without an index, the slots are all columns in their order.
    """

    n_features: int
    index: ColumnIndex | None
    iterate: Iterate
    statistics: Statistics
    scaling: Scaling
    scaled_rows: int = 0  # the number of rows seen when the scaling was chosen
    warned: frozenset[str] = frozenset()  # what a stream has already been told
    label_order: LabelOrder = LabelOrder()  # noqa: RUF009
    waiting_codes: bytes = b""  # of the latest rows, which `label_order` lacks

    @classmethod
    def blank(
        cls,
        n_classes: int,
        n_features: int,
        index: ColumnIndex | None,
        rule: StepRule,
        seed: int,
    ) -> "State":
        n_slots = n_features if index is None else max(len(index), 1)
        return cls(
            n_features,
            index,
            Iterate.zero(n_classes, n_slots, seed),
            Statistics.empty(n_classes, n_slots, rule.standardize),
            Scaling(np.ones(n_classes), constant=float(rule.fit_intercept)),
        )

    @property
    def n_slots(self) -> int:
        return len(self.iterate.table)

    def copy(self, slot_arrays: list[Array] | None = None) -> "State":
        """Return a state that is safe to change, even if this one is read-only.

        It gets copies of the `slot_arrays`, unless others are given.
        """
        copy = _copy_state(self)
        copy.iterate, copy.statistics = self.iterate.copy(), self.statistics.copy()
        copy.scaling = copy_scaling(self.scaling)
        copy.slot_arrays = slot_arrays or [a.copy("K") for a in self.slot_arrays]
        return copy

    @property
    def slot_arrays(self) -> list[Array]:
        """The arrays that have a row for each slot."""
        iterate, statistics, scaling = self.iterate, self.statistics, self.scaling
        arrays = (
            iterate.table,
            iterate.offset,
            statistics.plain,
            statistics.robust,
            statistics.flaws,
            scaling.center,
            scaling.scale,
        )
        return [array for array in arrays if array is not None]

    @slot_arrays.setter
    def slot_arrays(self, arrays: list[Array]) -> None:
        iterate, statistics, rest = self.iterate, self.statistics, iter(arrays)
        iterate.table = next(rest)
        if iterate.offset is not None:
            iterate.offset = next(rest)
        if statistics.plain is not None:
            statistics.plain = next(rest)
        if statistics.robust is not None:
            statistics.robust = next(rest)
        if statistics.flaws is not None:
            statistics.flaws = next(rest)
        if self.scaling.scale is not None:
            self.scaling.center, self.scaling.scale = rest

    def slots_of(self, columns: Array) -> Array:
        """Return the slot of each column, or -1."""
        return columns if self.index is None else self.index.find(columns)

    def columns_in(self, slots: Array) -> Array:
        return slots if self.index is None else self.index.columns_in(slots)

    def reindexed(self, index: ColumnIndex | None) -> "State":
        """Return a copy that has the slots of `index`."""
        columns = np.arange(self.n_features) if index is None else index.columns
        slots = self.slots_of(columns.astype(np.int64, copy=False))
        state = self.copy(gather(self.slot_arrays, slots, spare=len(slots) == 0))
        state.index = index
        state.scaling.find_filled()
        return state

    def without_unseen_columns(self) -> "State":
        """Return a state without an index as one with, if that halves its size."""
        is_seen = np.zeros(self.n_slots, bool)
        for array in self.slot_arrays:
            is_seen |= array.any(axis=tuple(range(1, array.ndim)))
        if 2 * np.count_nonzero(is_seen) > self.n_features:
            return self
        return self.reindexed(ColumnIndex(np.flatnonzero(is_seen)))

    def require_all_columns(self) -> None:
        if self.iterate.is_part:
            raise NeedsAllColumns

    def fold(self, kept_threshold: float = 1.0) -> None:
        """Bring the table to its plain form, under the present scaling."""
        fold(self.iterate, self.scaling, kept_threshold)

    def rescale(self, rule: StepRule, class_weight: Any, classes: Array) -> None:
        """Bring the scaling up to date with the statistics."""
        if rule.standardize:
            self.require_all_columns()
        # A class that is all but forgotten counts as one row, or its "balanced" weight
        # would grow without bound.
        totals = self.statistics.class_totals
        one_row = totals.sum() / max(rule.half_life, len(totals))
        totals = np.maximum(totals, one_row) * (totals > 0)
        factors = class_factors(class_weight, classes, totals)
        if self.scaling.lazy_square > 0:
            self.fold()
        self.scaling = choose_scaling(self.statistics, factors, self.n_features, rule)
        if self.scaling.lazy_square > 0:
            self.fold()
        self.scaled_rows = self.statistics.n_rows

    def begin_fit(self, rule: StepRule, class_weight: Any, classes: Array) -> None:
        """Choose the scaling and the starting point, once all rows are counted."""
        self.rescale(rule, class_weight, classes)
        if rule.fit_intercept and rule.eta0 is None:
            start = prior_scores(self.weighted_totals(), rule.loss)
            self.iterate.intercepts[:CORRECTION] = start

    def weighted_totals(self) -> Array:
        return self.statistics.class_totals * self.scaling.class_factors

    def prior_loss(self, rule: StepRule) -> float:
        """Return the mean loss of the best model that ignores the features."""
        totals = self.weighted_totals() / self.statistics.class_totals.sum()
        return prior_loss(totals, rule.loss)

    def step_through(
        self, reader: RowReader, rows: Array, rule: StepRule, blames: bool = False
    ) -> tuple[float, float]:
        """Take the steps on `rows`, in order; return their summed loss and weight."""
        flaws = self.statistics.flaws if blames else None
        sums = run_pass(reader, rows, self.iterate, self.scaling, rule, flaws)
        if not math.isfinite(self.iterate.square_sum + self.iterate.norms[0]):
            raise ValueError(
                "Training overflowed. Bring the scale of X, the sample and class "
                "weights, eta0, alpha and gradient_noise closer to 1."
            )
        return sums

    def scaled_model(self, average: bool) -> tuple[Array, Array]:
        """Return the model of a folded state, in the coordinates of the steps."""
        which = self.iterate.which(average)
        return self.iterate.coefficients(which).T, self.iterate.intercept(which)

    def model(self, average: bool) -> tuple[Array, Array]:
        """Return `coef_`, with a column for each slot, and `intercept_`."""
        return self.coefficients(average).T, self.intercept(average)

    def coefficients(self, average: bool, slots: Array | None = None) -> Array:
        """Return a new row of coefficients for each slot, in the caller's units."""
        iterate, scaling = self.iterate, self.scaling
        which = iterate.which(average)
        coef = iterate.coefficients(which, slots)
        at = slice(None) if slots is None else slots
        if scaling.center is not None and scaling.scale is not None:
            scale = scaling.scale[at]
            if iterate.lazy_terms[which].any():
                means = scaling.center[at] * scale
                means[np.abs(means) > scaling.largest_lazy_mean] = 0
                coef += means[:, np.newaxis] * iterate.lazy_terms[which]
            coef *= self._shown(scale, at)[:, np.newaxis]
        if iterate.offset is not None:
            coef += iterate.offset[at]
        return coef

    def intercept(self, average: bool) -> Array:
        """Return the intercept in the caller's units, without a pass over the table."""
        iterate, scaling = self.iterate, self.scaling
        which, filled = iterate.which(average), scaling.filled
        intercept = iterate.intercept(which)
        if scaling.lazy_square > 0:
            shift, _, v_dot_mean, average_dot_mean = iterate.lazy_terms
            if which == AVERAGE:
                intercept -= average_dot_mean
            else:
                intercept -= (
                    iterate.factors[0] * v_dot_mean + scaling.lazy_square * shift
                )
        if len(filled) and scaling.center is not None and scaling.scale is not None:
            means = scaling.center[filled] * self._shown(scaling.scale[filled], filled)
            intercept -= means @ iterate.coefficients(which, filled)
        return intercept

    def _shown(self, scale: Array, at: Array | slice) -> Array:
        """Return these slots' scales, with zero for the muted columns."""
        flaws = self.statistics.flaws
        if flaws is None or self.statistics.standardize != "robust":
            return scale
        return scale * (1 - flaws[at, IS_MUTED])


_copy_state = copier(State)


def with_indices(X: Matrix, indices: Array, width: int) -> Matrix:
    """Return the CSR matrix that has X's values in other columns."""
    return sp.csr_matrix((X.data, indices, X.indptr), (X.shape[0], max(width, 1)))
