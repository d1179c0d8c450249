"""What a fitted estimator predicts with.

A stream's coefficients are read from its training state, column by column. `coef_` is
made only on demand; from then on it is the model, since its reader may edit it.
"""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.columns import ColumnIndex, gather
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.state import State, with_indices
from skadanorm._base.typing import Array, Matrix

# Held while a state's arrays are read or written, which is never during the steps.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a half-written model
    os.register_at_fork(
        before=LOCK.acquire,
        after_in_parent=LOCK.release,
        after_in_child=LOCK._at_fork_reinit,  # type: ignore[attr-defined]
    )

# Coefficients that agree to this share differ by rounding, not by a user's edit.
ROUNDING = 1e-9

# float32 must move scores by less than 1e-4. Rounding errors are independent, so their
# sum is about the largest of them times the norm of the row. This leaves room for 30.
FLOAT32_TOLERANCE = 3.3e-6


@dataclass(frozen=True)
class Coefficients:
    """A fixed `coef_`, of which the columns that `index` does not list are zero."""

    n_features: int
    index: ColumnIndex | None
    values: Array  # (n_scores, a column for each slot)

    def of(self, columns: Array) -> Array:
        """Return a float64 row for each of these columns."""
        if self.index is None:
            return self.values.T[columns].astype(np.float64, copy=False)
        slots = self.index.find(columns)
        rows = np.zeros((len(columns), len(self.values)))
        rows[slots >= 0] = self.values.T[slots[slots >= 0]]
        return rows

    def dense(self) -> Array:
        if self.index is None:
            return self.values
        coef = np.zeros((len(self.values), self.n_features), self.values.dtype)
        coef[:, self.index.columns] = self.values
        return coef

    def with_row(self, row: Array | None) -> "Coefficients | None":
        """Return one row of other values for the same columns, if there is one."""
        return None if row is None else replace(self, values=row[np.newaxis])

    def nonzero_columns(self) -> Array:
        slots = np.flatnonzero(self.values.any(axis=0)).astype(np.int64)
        return slots if self.index is None else self.index.columns_in(slots)

    def pruned(self) -> "Coefficients":
        """Return these without the columns of zeros, if that halves their size."""
        columns = np.sort(self.nonzero_columns())
        if 2 * len(columns) > self.n_features:
            return Coefficients(self.n_features, None, self.dense())
        slots = columns if self.index is None else self.index.find(columns)
        return Coefficients(
            self.n_features, ColumnIndex(columns), self.values[:, slots]
        )


class Start(NamedTuple):
    """A model to train on from, and any state whose step sizes go with it."""

    coef: Coefficients
    intercept: Array
    state: State | None


@dataclass(slots=True)
class Model:
    """The coefficients of an estimator, and any state to train on from."""

    loss: str
    state: State | None
    average: bool = True
    intercept: Sequence[float] = ()  # as training left it, to tell an edit by
    # Those that were loaded or handed out. They take precedence over the state's.
    given: Coefficients | None = None
    is_compact: bool = False
    is_borrowed: bool = False  # the state's arrays may be another's, or a file's
    cached: Array | None = None  # the state's `coef_`, which nobody else has
    # Without a state: one row of the values that missing cells count as.
    centers: Coefficients | None = None

    @property
    def takes_nan(self) -> bool:
        if self.state is None:
            return self.centers is not None
        return bool(self.state.statistics.standardize)

    def centers_of(self, columns: Array | None, n_features: int) -> Array | None:
        """Return what missing cells count as, in these columns or for None in all."""
        if not self.takes_nan:
            return None
        holder = self.state or self.centers
        assert holder is not None
        if holder.n_features != n_features:  # `coef_` was assigned in another shape
            return np.zeros(n_features if columns is None else len(columns))
        if columns is None:
            columns = np.arange(n_features, dtype=np.int64)
        if isinstance(holder, Coefficients):
            return holder.of(columns)[:, 0]
        if holder.scaling.center is None:
            return np.zeros(len(columns))
        return gather([holder.scaling.center], holder.slots_of(columns))[0]

    def centers_for(self, coef: Coefficients) -> Array | None:
        """Return what a missing cell counts as, for each slot of `coef`."""
        columns = None if coef.index is None else coef.index.columns
        return self.centers_of(columns, coef.n_features)

    @property
    def holder(self) -> Coefficients | State:
        """What the predictions come from."""
        holder = self.given or self.state
        assert holder is not None
        return holder

    def coefficients(self) -> Coefficients:
        return self.given or self._trained()

    def hand_out(self) -> Array:
        """Return `coef_`, and predict from that array from now on."""
        if self.given is None or self.given.index is not None:
            coef = self._dense()
            self.given, self.cached = Coefficients(coef.shape[1], None, coef), None
        return self.given.values

    def weights_for(self, X: Matrix) -> tuple[Matrix, Array, Array | None]:
        """Return X, perhaps without its empty columns, its weights and its centres."""
        holder = self.holder
        if X.shape[1] != holder.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but coef_ has {holder.n_features}."
            )
        if not sp.issparse(X) or (holder.index is None and X.nnz >= X.shape[1]):
            return X, self._dense().T, self.centers_of(None, X.shape[1])
        used = ColumnIndex(more=X.nnz)
        X = with_indices(X, used.add(X.indices), len(used))
        columns = used.columns if len(used) else np.zeros(1, np.int64)
        centers = self.centers_of(columns, holder.n_features)
        if isinstance(holder, Coefficients):
            return X, holder.of(columns), centers
        slots = holder.slots_of(columns)
        weights = holder.coefficients(self.average, slots)
        weights[slots < 0] = 0
        return X, weights, centers

    def is_edited(self, intercept: Array) -> bool:
        """Whether the estimator predicts with anything but what training left."""
        state, given, kept = self.state, self.given, self.intercept
        if state is None or len(intercept) != len(kept):
            return True
        if intercept.tolist() != kept and not np.allclose(
            intercept, kept, ROUNDING, ROUNDING
        ):
            return True
        if given is None:
            return False
        if (len(given.values), given.n_features) != (len(kept), state.n_features):
            return True
        trained = self._trained()
        columns = np.union1d(trained.nonzero_columns(), given.nonzero_columns())
        return not np.allclose(given.of(columns), trained.of(columns), ROUNDING, 0)

    def compacted(self) -> "Model":
        """Return a model that only predicts, in float32 if that is precise enough."""
        coef = self.coefficients().pruned()
        is_precise = self.state is not None and _fits_float32(coef, self.state)
        values = np.array(coef.values, np.float32 if is_precise else None, order="C")
        given = Coefficients(coef.n_features, coef.index, values)
        centers = given.with_row(self.centers_for(given))
        return Model(self.loss, None, given=given, is_compact=True, centers=centers)

    def _trained(self) -> Coefficients:
        state = self.state
        assert state is not None
        # An index of its own, since the state's may grow.
        index = None if state.index is None else ColumnIndex(state.index.columns)
        slots = None if index is None else np.arange(len(index), dtype=np.int64)
        values = np.ascontiguousarray(state.coefficients(self.average, slots).T)
        return Coefficients(state.n_features, index, values)

    def _dense(self) -> Array:
        if self.given is not None and self.given.index is None:
            return self.given.values
        if self.cached is None:
            self.cached = self.coefficients().dense()
        return self.cached


def fitted_attributes(
    state: State, rule: StepRule, curve: list[float]
) -> dict[str, Any]:
    """Return what an estimator holds once it has been trained to `state`."""
    intercept = state.intercept(rule.average)
    return {
        "alpha_": state.alpha if rule.chooses_alpha else float(rule.alpha),
        "standardize_": state.statistics.standardize,
        "intercept_": intercept,
        "t_": state.iterate.n_steps,
        "n_iter_": len(curve),
        "loss_curve_": list(curve),
        "_model": Model(rule.loss, state, rule.average, intercept.tolist()),
    }


def assigned_coefficients(coef: Any) -> Coefficients:
    """Check what a user assigns to `coef_`. An array of floats is kept, not copied."""
    values = np.asarray(coef.toarray() if sp.issparse(coef) else coef)
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float64)
    if values.ndim != 2:
        raise ValueError(
            "coef_ must have the shape (1, n_features) or (n_classes, n_features), got "
            f"{values.shape}."
        )
    return Coefficients(values.shape[1], None, values)


def _fits_float32(coef: Coefficients, state: State) -> bool:
    scaling, values = state.scaling, coef.values
    if np.abs(values).max(initial=0) > np.finfo(np.float32).max:
        return False
    errors = np.abs(values.astype(np.float32) - values).max(axis=0, initial=0)
    square, scale = scaling.row_square, np.ones(len(errors))
    if scaling.center is not None and scaling.scale is not None:
        columns = np.arange(len(errors)) if coef.index is None else coef.index.columns
        scale = gather([scaling.scale], state.slots_of(columns.astype(np.int64)))[0]
        square += float(np.square(scaling.center * scaling.scale).sum())
    moves = square**0.5 * errors
    return square > 0 and bool((moves <= FLOAT32_TOLERANCE * scale).all())
