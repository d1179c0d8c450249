"""A call of `partial_fit`: from the estimator's attributes to its new ones."""

from typing import Any
from warnings import warn

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm import inputs, stream
from skadanorm._adanorm.edits import restarted_at, with_more_classes
from skadanorm._adanorm.kernel.columns import ColumnIndex
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.table import NeedsAllColumns
from skadanorm._adanorm.model import LOCK, Model, fitted_attributes
from skadanorm._adanorm.settings import read_settings
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stream import Batch
from skadanorm._adanorm.workspace import Workspace, copy_all, copy_part
from skadanorm._base.parameters import draw_seed
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.typing import Array
from skadanorm._data.features import check_features
from skadanorm._data.labels import declared_classes, read_labels, require_complete


def partial_fit(estimator: Any, X: Any, y: Any, classes: Any, weights: Any) -> None:
    """Learn a batch. The estimator changes in the last step, or not at all."""
    rule, _ = read_settings(estimator)
    # Another thread may train or store the model meanwhile. The batch then starts over.
    is_done = False
    while not is_done:
        model = vars(estimator).get("_model")
        is_first = model is None or model.state is None
        attempt = _try_first_batch if is_first else _try_later_batch
        is_done = attempt(estimator, model, X, y, classes, weights, rule)


@all_or_nothing
def _try_first_batch(
    estimator: Any,
    model: Model | None,
    X: Any,
    y: Any,
    classes: Any,
    weights: Any,
    rule: StepRule,
) -> bool:
    """Start from nothing, or from assigned coefficients."""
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
    if model is not None:
        start = inputs.read_start(estimator, model, len(classes), X.shape[1])
        state = restarted_at(state, start.coef, start.intercept, rule)
    return _learn(estimator, model, copy_all(state, X, rule), batch, rule)


def _try_later_batch(
    estimator: Any,
    model: Any,
    X: Any,
    y: Any,
    classes: Any,
    weights: Any,
    rule: StepRule,
) -> bool:
    X = check_features(
        X, estimator, reset=False, allow_empty=True, allow_nan=bool(rule.standardize)
    )
    with LOCK:
        known = np.asarray(estimator.classes_)
    classes = inputs.later_classes(classes, known)
    batch = inputs.read_batch(X, y, weights, classes, estimator.class_weight)
    stream.check_rule(model.state, rule)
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
    curve, warnings = stream.learn_batch(work.state, batch, rule, work.indices)
    for message in warnings:
        warn(message)
    attributes, updates = vars(estimator), fitted_attributes(work.state, rule, curve)
    updates["classes_"] = batch.classes
    with LOCK:
        if attributes.get("_model") is not model or (work.source and model.is_borrowed):
            return False
        work.commit(attributes, updates)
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
        state = restarted_at(state, start.coef, start.intercept, rule)
    if classes is not known:
        codes = np.searchsorted(classes, known)
        state = with_more_classes(state, codes, len(classes), rule)
    return state
