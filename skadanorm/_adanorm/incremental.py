"""A call of `partial_fit`: from the estimator's attributes to its new ones.

A copy of the state learns the batch, so that a failed call changes nothing. For sparse
rows it holds only their columns, and is written back in one go.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm import inputs, stream
from skadanorm._adanorm.kernel.columns import ColumnIndex, commit, gather
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.table import NeedsAllColumns
from skadanorm._adanorm.model import LOCK, Model, fitted_attributes
from skadanorm._adanorm.sampling import Batch
from skadanorm._adanorm.settings import read_settings
from skadanorm._adanorm.state import State
from skadanorm._base.parameters import draw_seed
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_features
from skadanorm._data.labels import declared_classes, read_labels, require_complete

# Spare slots, as a share of those in use. A vocabulary grows about this much while its
# text doubles, and a new scaling needs a copy of all columns then anyway.
SPARE_SLOTS = 0.6


@dataclass(slots=True)
class Workspace:
    """A copy of a state, or of the part of it that a batch can change."""

    state: State
    indices: Array | None = None  # the slots in `state` of a sparse batch's nonzeros
    # For a part: the state that it came from, its slots there, and its new columns.
    source: tuple[State, Array, Array] | None = None


def partial_fit(estimator: Any, *arguments: Any) -> None:
    """Learn X, y, classes and weights. The estimator changes last, or not at all."""
    rule, _ = read_settings(estimator)
    # Another thread may train or store the model meanwhile. The batch then starts over.
    is_done = False
    while not is_done:
        model = vars(estimator).get("_model")
        is_first = model is None or model.state is None
        attempt = _try_first_batch if is_first else _try_later_batch
        is_done = attempt(estimator, model, rule, arguments)


@all_or_nothing
def _try_first_batch(estimator: Any, model: Any, rule: StepRule, given: Any) -> bool:
    """Start from nothing, or from assigned coefficients."""
    X, y, classes, weights = given
    if model is not None and model.is_compact:
        raise ValueError(
            "This model comes from compact(), so it only predicts: it lacks what "
            "partial_fit needs. Train on with the original, or call fit to start "
            "afresh."
        )
    X = check_features(X, estimator, allow_empty=True, allow_nan=bool(rule.standardize))
    labels = read_labels(y, X.shape[0])
    require_complete(labels)
    assigned = None if model is None else vars(estimator).get("classes_")
    classes, _ = declared_classes(
        assigned if classes is None else classes, None, labels
    )
    if assigned is not None and list(assigned) != classes.tolist():
        raise ValueError(
            f"To train on, classes_ and the rows of coef_ need the order "
            f"{classes.tolist()}, but classes_ is {np.asarray(assigned).tolist()}."
        )
    batch = inputs.read_batch(X, y, weights, classes, estimator.class_weight)

    index = ColumnIndex() if sp.issparse(X) else None
    seed = draw_seed(estimator.random_state)
    state = State.blank(len(classes), X.shape[1], index, rule, seed)
    state.iterate.count_classes(np.zeros(len(classes)), 0)
    state.iterate.run = np.zeros(3)
    if model is not None:
        start = inputs.read_start(estimator, model, len(classes), X.shape[1])
        state = stream.restarted_at(state, start, rule)
    return _learn(estimator, model, copy_all(state, X, rule), batch, rule)


def _try_later_batch(estimator: Any, model: Any, rule: StepRule, given: Any) -> bool:
    (X, y, classes, weights), rule = given, model.state.settled(rule)
    stream.check_rule(model.state, rule)
    X = check_features(
        X, estimator, reset=False, allow_empty=True, allow_nan=model.takes_nan
    )
    with LOCK:
        known = np.asarray(estimator.classes_)
    classes = inputs.later_classes(classes, known)
    batch = inputs.read_batch(X, y, weights, classes, estimator.class_weight)
    if classes is known and len(batch.rows) == 0:
        return True
    for takes_part in (not (isinstance(X, np.ndarray) or model.is_borrowed), False):
        with LOCK:
            if estimator._model is not model:
                return False
            state = _present_state(estimator, model, known, classes, rule)
            part = copy_part(state, X, rule) if takes_part else None
            work = part or copy_all(state, X, rule)
        try:
            return _learn(estimator, model, work, batch, rule)
        except NeedsAllColumns:
            continue
    raise AssertionError("A copy of all columns cannot lack one.")


def _learn(
    estimator: Any, model: Any, work: Workspace, batch: Batch, rule: StepRule
) -> bool:
    """Learn the batch, and replace `model`, unless another thread has claimed it."""
    state, attributes = work.state, vars(estimator)
    curve = stream.learn_batch(state, batch, rule, work.indices)
    updates = fitted_attributes(state, rule, curve)
    updates["classes_"] = batch.classes
    with LOCK:
        if attributes.get("_model") is not model or (work.source and model.is_borrowed):
            return False
        if work.source is None:
            attributes.update(updates)
        else:  # make the state whole, with no room for Ctrl-C
            whole, slots, new_columns = work.source
            wholes, parts = whole.slot_arrays, state.slot_arrays
            state.slot_arrays = wholes
            state.iterate.is_part, state.scaling.filled = False, whole.scaling.filled
            commit(wholes, parts, slots, whole.index, new_columns, attributes, updates)
        attributes.pop("margin_", None)
    return True


def _present_state(
    estimator: Any, model: Model, known: Array, classes: Array, rule: StepRule
) -> State:
    """Return the model's state, after any edit of `coef_` and any new class."""
    state = model.state
    assert state is not None
    if len(known) != len(state.statistics.class_totals):
        raise ValueError(
            "classes_ no longer fits the model. Pass new classes to partial_fit."
        )
    if model.is_edited(inputs.read_intercept(estimator)):
        start = inputs.read_start(estimator, model, len(known), state.n_features)
        state = stream.restarted_at(state, start, rule)
    if classes is not known:
        codes = np.searchsorted(classes, known)
        state = stream.with_more_classes(state, codes, len(classes), rule)
    return state


def copy_all(state: State, X: Matrix, rule: StepRule) -> Workspace:
    """Return a copy of the state, with a slot for each column of X."""
    if state.index is None:
        return Workspace(state.copy())
    if not sp.issparse(X) or rule.gradient_noise:
        return Workspace(state.reindexed(None))
    index = ColumnIndex(state.index.columns)
    indices = index.add(X.indices)
    spare = min(math.ceil(SPARE_SLOTS * len(index)), state.n_features - len(index))
    slots = np.arange(len(state.index), dtype=np.int64)
    n_slots = max(len(index) + spare, 1)
    grown = state.copy(gather(state.slot_arrays, slots, n_slots - len(slots)))
    grown.index = index
    return Workspace(grown, indices)


def copy_part(state: State, X: Matrix, rule: StepRule) -> Workspace | None:
    """Return a copy of the columns that sparse rows change; None if they need all."""
    if rule.gradient_noise or not 0 < len(X.data) < state.n_slots:
        return None
    n_rows = state.statistics.n_rows + X.shape[0]
    if rule.standardize and n_rows >= stream.due_at(state, rule):
        return None
    filled = state.scaling.filled
    used = ColumnIndex(state.columns_in(filled) if len(filled) else None, len(X.data))
    indices, columns = used.add(X.indices), used.columns
    slots = state.slots_of(columns)
    new = (slots < 0).nonzero()[0]
    if state.index is not None and len(new):
        if len(state.index) + len(new) > state.n_slots:
            return None
        slots[new] = np.arange(len(state.index), len(state.index) + len(new))
    part = state.copy(gather(state.slot_arrays, slots))
    part.iterate.is_part = True
    part.scaling.filled = np.arange(len(filled), dtype=np.int64)
    return Workspace(part, indices, (state, slots, columns[new]))
