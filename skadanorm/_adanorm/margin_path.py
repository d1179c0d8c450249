"""How the direction of the iterate approaches that of the largest margin."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils import Bunch

from skadanorm._adanorm.classifier import AdaNormLogisticClassifier
from skadanorm._adanorm.inputs import start_training
from skadanorm._adanorm.losses import scaled_rows
from skadanorm._adanorm.training import Training
from skadanorm._base.parameters import check_integer
from skadanorm._base.typing import Array, Matrix
from skadanorm._hard_margin.problem import geometric_margin
from skadanorm._hard_margin.solve import solve_hard_margin


def margin_path(estimator: Any, X: Any, y: Any, *, n_points: int = 50) -> Bunch:
    """Train a clone of the estimator, and measure it against the largest margin.

    Everything is measured in the coordinates in which the iterate moves: after
    `standardize`, and with the intercept as the weight of a constant feature. The
    iterate heads for the max-margin direction of those rows, which with an intercept
    is not quite the separator of :func:`max_margin`, whose intercept is free.

    Parameters
    ----------
    estimator : AdaNormLogisticClassifier
        Trained as `fit` with `refine_margin` would, up to the refinement, so "auto"
        means no penalty and no scaling. It is not changed. For a long path, give it
        ``tol=None`` and a large `max_iter`.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,)
        The labels.
    n_points : int, default=50
        The most steps to report. They are evenly spaced on a logarithmic scale, from
        the first to the last.

    Returns
    -------
    path : Bunch
        The measurements, with one value for each reported step.

        step : ndarray of int
            The number of steps taken.
        angle : ndarray
            Between the model and the max-margin direction, in degrees.
        margin : ndarray
            Negative while a row is on the wrong side.
        norm : ndarray
            Of the model.
        loss : ndarray
            The model's mean training loss, without the penalty.
        best_margin : float
            The largest margin that any model has.

    Raises
    ------
    NotSeparableError
        If no hyperplane separates the classes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skadanorm import AdaNormLogisticClassifier
    >>> from skadanorm.margin import margin_path
    >>> X, y = load_iris(return_X_y=True)
    >>> path = margin_path(AdaNormLogisticClassifier(random_state=0), X, y == 0)
    >>> bool(path.angle[-1] < path.angle[0] and 0 < path.margin[-1] < path.best_margin)
    True
    """
    if not isinstance(estimator, AdaNormLogisticClassifier):
        raise TypeError(
            f"estimator must be an AdaNormLogisticClassifier, got {estimator!r}."
        )
    check_integer("n_points", n_points, at_least=2)
    target = MarginTarget(estimator, X, y)
    training = target.training
    n_steps = _count_steps(training)
    steps = np.unique(np.geomspace(1, n_steps, n_points).round().astype(np.int64))
    points = [target.measure() for _ in _pause_at(steps, training)]
    angle, margin, norm, loss = np.transpose(points)
    return Bunch(
        step=steps,
        angle=angle,
        margin=margin,
        norm=norm,
        loss=loss,
        best_margin=target.best.margin,
    )


def _count_steps(training: Training) -> int:
    """Return the steps to the model that `fit` keeps, which only a run can tell."""
    first = training.state.copy()
    while not training.is_over:
        training.run_epoch()
    n_steps = training.result().iterate.n_steps
    training.state = first
    return n_steps


def _pause_at(steps: Array, training: Training) -> Iterator[None]:
    """Take the steps of `fit`, and yield on reaching each of the increasing `steps`."""
    state, rule = training.state, training.rule
    pending = np.empty(0, np.int64)
    for step in steps.tolist():
        while state.iterate.n_steps < step:
            if len(pending) == 0:
                pending = training.order()
            count = (step - state.iterate.n_steps) * rule.batch_size
            state.step_through(training.reader, pending[:count], rule)
            pending = pending[count:]
        state.fold()
        yield


class MarginTarget:
    """The training rows as the steps see them, and their max-margin direction."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        # This turns "auto" off. The refinement itself is no part of training.
        plain = clone(estimator).set_params(refine_margin=True)
        training = self.training = start_training(plain, X, y, None)
        self.X = _as_stepped_on(training)
        self.rows = np.unique(training.plan.rows)
        self.best = solve_hard_margin(
            self.X,
            training.plan.codes,
            len(training.state.scaling.class_factors),
            fit_intercept=False,
            rows=self.rows,
        )

    def measure(self) -> tuple[float, float, float, float]:
        """Return the angle, margin, norm and loss of the model as it is now."""
        training, constant = self.training, self.training.state.scaling.constant
        coef, intercept = training.state.scaled_model(training.rule.average)
        if constant:
            coef = np.column_stack([coef, intercept / constant])
        no_intercept = np.zeros(len(coef))
        return (
            angle_between(coef, self.best.coef),
            geometric_margin(
                self.X, training.plan.codes, coef, no_intercept, self.rows
            ),
            float(np.linalg.norm(coef)),
            training.mean_loss(training.plan.rows),
        )


def _as_stepped_on(training: Training) -> Matrix:
    scaling = training.state.scaling
    X, offset = scaled_rows(training.plan.X, scaling)
    if offset.any():
        X = X.toarray() - offset
    if not scaling.constant:
        return X
    column = np.full((X.shape[0], 1), scaling.constant)
    return sp.hstack([X, column], "csr") if sp.issparse(X) else np.hstack([X, column])


def angle_between(model: Array, target: Array) -> float:
    """By the chord, since the arc cosine loses half the digits of a small angle."""
    if not model.any():
        return 90.0
    chord = model / np.linalg.norm(model) - target / np.linalg.norm(target)
    return float(np.degrees(2 * np.arcsin(min(np.linalg.norm(chord) / 2, 1))))
