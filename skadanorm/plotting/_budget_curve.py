"""What a budget costs in error, and saves in size and time."""

import pickle
import timeit
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from skadanorm._base.parameters import check_integer
from skadanorm._base.typing import Array
from skadanorm.plotting._drawing import (
    Display,
    draw_band,
    plain_ticks,
    pyplot,
    start_at_zero,
    three_axes,
)
from skadanorm.plotting._folds import Folds, as_list, log_spaced, parameters_named

DEFAULT_BUDGETS = 10, 1000


@dataclass(kw_only=True, eq=False, repr=False)
class BudgetCurveDisplay(Display):
    """Test error, model size and prediction time against the budget, side by side.

    Lines are means over the splits, and bands span one standard deviation each way.

    Create it with :meth:`from_estimator`. To compare models, pass one display's `axes_`
    as the next one's `ax`.

    Parameters
    ----------
    budgets : ndarray of shape (n_points,)
        The values given to both `budget_labeled` and `budget_unlabeled`.
    errors : ndarray of shape (n_points, n_splits)
        The share of test rows misclassified.
    sizes : ndarray of shape (n_points, n_splits)
        The size of the pickled model, in bytes.
    predict_times : ndarray of shape (n_points, n_splits)
        Seconds a row, when a test fold is predicted in one call.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        Those of the error, the size and the time.
    ax_ : matplotlib Axes
        The first of them.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The curve in each.

    Examples
    --------
    >>> from skadanorm.plotting import BudgetCurveDisplay
    >>> display = BudgetCurveDisplay(
    ...     budgets=[10, 40],
    ...     errors=[[0.2], [0.1]],
    ...     sizes=[[2000], [8000]],
    ...     predict_times=[[1e-6], [4e-6]],
    ... )
    >>> len(display.plot().lines_)
    3
    """

    __module__ = "skadanorm.plotting"

    budgets: Array
    errors: Array
    sizes: Array
    predict_times: Array

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        budgets: Any = None,
        cv: Any = 3,
        groups: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Fit a clone for each budget and split, and draw.

        Parameters
        ----------
        estimator : BudgetedS3VMClassifier
            Or a pipeline that holds one.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The labels. Unlabeled rows are trained on and never tested.
        budgets : list of int, default=None
            Each is given to both `budget_labeled` and `budget_unlabeled`. None takes
            five, from 10 to 1000 or the number of training rows.
        cv : int, splitter or iterable of (train, test), default=3
            As for :class:`~skadanorm.model_selection.SemiSupervisedSplit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for `cv`.
        name : str, default=None
            The curve's name in the legend.
        ax : matplotlib Axes or three of them, default=None
            Where to draw. One subplot is divided in three; None makes a new figure.

        Returns
        -------
        display : BudgetCurveDisplay
            The measurements and the picture.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> from skadanorm.plotting import BudgetCurveDisplay
        >>> X, y = load_iris(return_X_y=True)
        >>> model = BudgetedS3VMClassifier(random_state=0)
        >>> BudgetCurveDisplay.from_estimator(model, X, y, budgets=[10, 40]).sizes.shape
        (2, 3)
        """
        pyplot()
        budgets, errors, sizes, times = _measure(estimator, X, y, budgets, cv, groups)
        display = cls(budgets=budgets, errors=errors, sizes=sizes, predict_times=times)
        return display.plot(ax, name=name)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the measurements.

        Parameters
        ----------
        ax : matplotlib Axes or three of them, default=None
            Where to draw. One subplot is divided in three. None makes a new figure.
        name : str, default=None
            The curves' name in the legend.

        Returns
        -------
        display : BudgetCurveDisplay
            The display itself.

        Examples
        --------
        >>> from skadanorm.plotting import BudgetCurveDisplay
        >>> display = BudgetCurveDisplay(
        ...     budgets=[10, 40],
        ...     errors=[[0.2], [0.1]],
        ...     sizes=[[2000], [8000]],
        ...     predict_times=[[1e-6], [4e-6]],
        ... )
        >>> display.plot().figure_.set_size_inches(8, 3)
        """
        self.axes_ = three_axes(ax)
        panels = (
            (np.multiply(self.errors, 100), "Test error (%)"),
            (np.divide(self.sizes, 1000), "Pickled model (kB)"),
            (np.multiply(self.predict_times, 1e6), "Prediction time a row (µs)"),
        )
        self.lines_ = []
        for panel, (values, title) in zip(self.axes_, panels, strict=True):
            self.lines_.append(draw_band(panel, self.budgets, values, "o-", name))
            panel.set(xlabel="Budget (labeled and unlabeled each)", ylabel=title)
        start_at_zero(self.axes_[0])
        for panel in self.axes_[1:]:
            # Over a logarithmic budget, linear growth would otherwise look explosive.
            panel.set_yscale("log")
            plain_ticks(panel.yaxis)
            panel.grid(alpha=0.3)
        return self._finish(self.axes_[0])


def _measure(
    estimator: Any, X: Any, y: Any, budgets: Any, cv: Any, groups: Any
) -> tuple[Array, ...]:
    """Return budgets, and the errors, bytes and seconds a row by budget and split."""
    names = parameters_named(estimator, "budget_labeled", "budget_unlabeled")
    if not names:
        raise TypeError(
            "estimator must be a BudgetedS3VMClassifier, or a pipeline that holds one, "
            f"got {estimator!r}."
        )
    folds = Folds(estimator, X, y, cv, groups)
    if budgets is None:
        smallest = max(DEFAULT_BUDGETS[0], len(folds.classes))
        largest = min(DEFAULT_BUDGETS[1], len(folds.splits[0][0]))
        budgets = log_spaced(smallest, max(smallest, largest))
    for budget in as_list("budgets", budgets):
        check_integer("Each of budgets", budget, at_least=1)
    budgets = np.unique(budgets)

    def measure(budget: int, train: Array, test: Array) -> tuple[float, int, float]:
        budgeted = clone(estimator).set_params(**dict.fromkeys(names, budget))
        model = folds.fit(budgeted, train, train[folds.labeled[train]])
        rows = _safe_indexing(folds.X, test)
        seconds = min(timeit.repeat(lambda: model.predict(rows), number=1, repeat=3))
        return folds.error(model, test), len(pickle.dumps(model)), seconds / len(test)

    table = [[measure(b, *split) for split in folds.splits] for b in budgets.tolist()]
    return budgets, *np.moveaxis(np.array(table), -1, 0)
