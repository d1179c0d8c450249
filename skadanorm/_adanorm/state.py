"""Everything that training must remember in order to go on."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel import blocks
from skadanorm._adanorm.kernel.columns import ColumnIndex, gather
from skadanorm._adanorm.kernel.iterate import AVERAGE, CORRECTION, Iterate
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import (
    IS_MUTED,
    N_FLAWS,
    SPOILED,
    Scaling,
    Statistics,
    copier,
)
from skadanorm._adanorm.kernel.scores import evaluate
from skadanorm._adanorm.kernel.steps import run_pass
from skadanorm._adanorm.kernel.table import NeedsAllColumns, fold
from skadanorm._adanorm.losses import prior_scores
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import class_factors

_SLOT_ARRAYS = [
    *(("iterate", name) for name in ("table", "offset")),
    *(("statistics", name) for name in ("plain", "robust", "flaws", "pairs")),
    *(("scaling", name) for name in ("center", "scale")),
]
_get_slot_arrays = attrgetter(*map(".".join, _SLOT_ARRAYS))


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
    alpha: float = 0.0  # what "auto" stands for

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
            Statistics.empty(n_classes, n_slots, n_features, rule.standardize),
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
        copy.scaling = self.scaling.copy()
        copy.slot_arrays = slot_arrays or [a.copy("K") for a in self.slot_arrays]
        return copy

    @property
    def slot_arrays(self) -> list[Array]:
        """The arrays that have a row for each slot."""
        return [array for array in _get_slot_arrays(self) if array is not None]

    @slot_arrays.setter
    def slot_arrays(self, arrays: list[Array]) -> None:
        rest = iter(arrays)
        for (part, name), old in zip(_SLOT_ARRAYS, _get_slot_arrays(self), strict=True):
            if old is not None:
                setattr(getattr(self, part), name, next(rest))

    def settled(self, rule: StepRule) -> StepRule:
        """Return the rule with what this model has chosen for "auto"."""
        alpha = self.alpha if rule.chooses_alpha else rule.alpha
        kind = self.statistics.standardize if rule.chooses_scaling else rule.standardize
        is_settled = alpha == rule.alpha and kind == rule.standardize
        return rule if is_settled else _with_choices(rule, alpha, kind)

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
        self.scaling = Scaling.of(self.statistics, factors, self.n_features, rule)
        if self.scaling.lazy_square > 0:
            self.fold()
        self.scaled_rows = self.statistics.n_rows

    def begin_fit(self, rule: StepRule) -> None:
        """Choose the scaling and the starting point, once all rows are counted."""
        self.rescale(rule, None, self.statistics.class_totals)
        if rule.fit_intercept and rule.eta0 is None:
            start = prior_scores(self.statistics.class_totals, rule.loss)
            self.iterate.intercepts[:CORRECTION] = start

    def end_fit(self, weight_unit: float, balancing: Array | None) -> None:
        """Get ready for a stream, whose rows come with the caller's own weights.

        `balancing` are the factors of "balanced" class weights. A fit has them in the
        weights of its rows, but a stream must follow the frequencies without them.
        """
        iterate, statistics = self.iterate, self.statistics
        statistics.weight_unit = self.scaling.weight_unit = weight_unit
        # Each visit counts, so that the next rows hardly move the intercept.
        n_epochs = max(iterate.n_averaged // statistics.n_rows, 1)
        iterate.count_classes(
            n_epochs * statistics.class_totals, n_epochs * statistics.n_rows
        )
        iterate.run = np.zeros(3)
        if balancing is not None:
            statistics.class_totals /= balancing
            self.scaling.class_factors = balancing
        if self.scaling.whitening is not None:
            # Unwhitened, the model is further from its start, but no step may grow.
            iterate.square_sum *= max(iterate.norms[0] / (iterate.distance**2 or 1), 1)
            self.scaling.whitening = None

    def prior_loss(self, rule: StepRule) -> float:
        """Return the mean loss of the best model that ignores the features."""
        totals = self.statistics.class_totals * self.scaling.class_factors
        shares = totals[totals > 0] / totals.sum()
        if rule.loss == "exponential":
            return float(np.sqrt(shares).sum() ** 2 - 1)
        return float(-shares @ np.log(shares))

    def mean_loss(self, reader: RowReader, rows: Array, rule: StepRule) -> float:
        """Return a folded model's loss without the penalty, as the steps weigh it."""
        if rule.is_blocked:
            model = self.scaled_model(rule.average)
            return blocks.mean_loss(reader, rows, model, self.scaling, rule)
        loss, weight = evaluate(reader, rows, self.iterate, self.scaling, rule)
        return loss / weight

    def spoiled_by_column(
        self, reader: RowReader, rows: Array, rule: StepRule
    ) -> Array:
        """Return the weight of the rows that each column's wild cells spoil."""
        flaws = np.zeros((self.n_slots, N_FLAWS))
        evaluate(reader, rows, self.iterate.copy(), self.scaling, rule, flaws)
        return flaws[:, SPOILED]

    def mute_harmful_columns(self, average: bool, spoiled: Array | None = None) -> None:
        """Leave a column out of the model if that loses fewer rows than it spoils.

        The steps ignore wild rows, but predictions cannot: a chance coefficient times
        -999 decides the row. The iterate keeps the column, so that it can return.
        """
        flaws = self.statistics.flaws
        assert flaws is not None
        if spoiled is not None:
            flaws[:, SPOILED] = spoiled
        flaws[:, IS_MUTED] = 0
        suspects = np.flatnonzero(flaws[:, SPOILED] > 0)
        if len(suspects) == 0:
            return
        coef = self.iterate.coefficients(self.iterate.which(average))
        norms = np.linalg.norm(coef[suspects], axis=1)
        # Turning a boundary by an angle moves that angle over pi of the rows across it.
        # They lie within `norms` of it, which bounds how often they were right.
        angles = np.arcsin(np.minimum(norms / (np.linalg.norm(coef) or 1), 1))
        lost = angles / np.pi * np.tanh(norms / 2) * self.statistics.class_totals.sum()
        flaws[suspects, IS_MUTED] = lost < flaws[suspects, SPOILED]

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
            # In a dense table that is every slot, and picking them would cost a step.
            slots = None if len(filled) == len(scaling.scale) else filled
            at = slice(None) if slots is None else slots
            means = scaling.center[at] * self._shown(scaling.scale[at], at)
            intercept -= means.dot(iterate.coefficients(which, slots))
        return intercept

    def _shown(self, scale: Array, at: Array | slice) -> Array:
        """Return these slots' scales, with zero for the muted columns."""
        flaws = self.statistics.flaws
        if flaws is None or not np.count_nonzero(is_muted := flaws[at, IS_MUTED]):
            return scale
        return scale * (1 - is_muted)


_copy_state = copier(State)


@lru_cache(maxsize=64)  # making a rule would cost a call on one row more than its step
def _with_choices(rule: StepRule, alpha: float, standardize: bool | str) -> StepRule:
    return replace(rule, alpha=alpha, standardize=standardize)


def with_indices(X: Matrix, indices: Array, width: int) -> Matrix:
    """Return the CSR matrix that has X's values in other columns."""
    return sp.csr_matrix((X.data, indices, X.indptr), (X.shape[0], max(width, 1)))
