"""Pictures of convergence, of the worth of unlabeled rows, and of a budget's cost.

Drawing needs matplotlib, which the extra ``skadanorm[plot]`` brings.
"""

from typing import Any, Self

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.margin import margin_path
from skadanorm.plotting import _curves
from skadanorm.plotting._drawing import draw_band, finish, one_axes, pyplot, three_axes

__all__ = ["BudgetCurveDisplay", "LabelCurveDisplay", "MarginConvergenceDisplay"]


class MarginConvergenceDisplay:
    """The angle between AdaNorm's model and the max-margin direction, by step.

    Beside it stand LinearSVC's angle and the rate of the convergence theorem,
    ``1 / sqrt(log(step))``. The theorem is asymptotic, gives no constant and covers a
    constant `eta0` only, so the rate is scaled to meet the curve halfway along.

    Create it with :meth:`from_estimator`.

    Parameters
    ----------
    step : ndarray of shape (n_points,)
        The numbers of steps, increasing.
    angle : ndarray of shape (n_points,)
        The model's angle after them, in degrees.
    linear_svc_angle : float, default=None
        The angle of LinearSVC with its default `C`. None draws no line for it.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The model's curve, then the rate and LinearSVC if they were drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skadanorm import AdaNormLogisticClassifier
    >>> from skadanorm.plotting import MarginConvergenceDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = AdaNormLogisticClassifier(eta0=1.0, max_iter=100, tol=None)
    >>> display = MarginConvergenceDisplay.from_estimator(model, X, y == 0)
    >>> len(display.lines_)
    3
    """

    def __init__(
        self, *, step: Array, angle: Array, linear_svc_angle: float | None = None
    ) -> None:
        self.step = step
        self.angle = angle
        self.linear_svc_angle = linear_svc_angle

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        n_points: int = 50,
        name: str = "AdaNorm",
        ax: Any = None,
    ) -> Self:
        """Train a clone with :func:`~skadanorm.margin.margin_path`, and draw its path.

        Parameters
        ----------
        estimator : AdaNormLogisticClassifier
            For a long path, give it ``tol=None`` and a large `max_iter`.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, which must be linearly separable.
        y : array-like of shape (n_samples,)
            The labels.
        n_points : int, default=50
            The most steps to measure at.
        name : str, default="AdaNorm"
            The curve's name in the legend.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : MarginConvergenceDisplay
            The measurements and the picture.
        """
        pyplot()
        path = margin_path(estimator, X, y, n_points=n_points)
        peer = _curves.linear_svc_angle(estimator, X, y)
        display = cls(step=path.step, angle=path.angle, linear_svc_angle=peer)
        return display.plot(ax, name=name)

    def plot(self, ax: Any = None, *, name: str = "AdaNorm") -> Self:
        """Draw on `ax`, or in a new figure, and return the display."""
        ax = one_axes(ax)
        step, angle = np.asarray(self.step), np.asarray(self.angle)
        self.lines_ = ax.plot(step, angle, label=name)
        middle = np.searchsorted(step, max(np.sqrt(step[-1]), 2))
        if middle < len(step):
            rate = angle[middle] * np.sqrt(np.log(step[middle]) / np.log(step[middle:]))
            label = r"Theorem's rate, $\propto 1 / \sqrt{\ln\,\mathrm{step}}$"
            self.lines_ += ax.plot(step[middle:], rate, "k--", lw=1, label=label)
        if self.linear_svc_angle is not None:
            style = {"color": "dimgray", "linestyle": ":", "label": "LinearSVC (C=1)"}
            self.lines_.append(ax.axhline(self.linear_svc_angle, **style))
        ax.set(
            xscale="log",
            xlabel="Steps",
            ylabel="Angle to the max-margin direction (degrees)",
        )
        finish(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class LabelCurveDisplay:
    """Test error against the number of labels, with and without the unlabeled rows.

    Lines are means over the splits, and bands span one standard deviation each way.

    Create it with :meth:`from_estimator`.

    Parameters
    ----------
    n_labeled : ndarray of shape (n_points,)
        The numbers of labels.
    errors : ndarray of shape (n_points, n_splits)
        The share of test rows misclassified, when the unlabeled rows are used.
    baseline_errors : ndarray of shape (n_points, n_splits)
        The same from the labeled rows alone.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The curves with and without the unlabeled rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.semi_supervised import LabelSpreading
    >>> from skadanorm.plotting import LabelCurveDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> display = LabelCurveDisplay.from_estimator(
    ...     LabelSpreading(gamma=2), X, y, n_labeled=[3, 10, 30]
    ... )
    >>> display.errors.shape
    (3, 5)
    """

    def __init__(
        self, *, n_labeled: Array, errors: Array, baseline_errors: Array
    ) -> None:
        self.n_labeled = n_labeled
        self.errors = errors
        self.baseline_errors = baseline_errors

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        n_labeled: Any = None,
        baseline: Any = None,
        cv: Any = 5,
        groups: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        ax: Any = None,
    ) -> Self:
        """Hide all but some labels of each training set, fit clones, and draw.

        Parameters
        ----------
        estimator : classifier
            A semi-supervised classifier, or a pipeline that ends in one.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The labels. Rows that are unlabeled already are trained on and never tested.
        n_labeled : list of int or float, default=None
            Counts of labels to keep, or shares of those in a training set. None takes
            five counts, from one label a class to fifty.
        baseline : classifier, default=None
            What to fit on the labeled rows alone. None takes `estimator`.
        cv : int, splitter or iterable of (train, test), default=5
            As for :class:`~skadanorm.model_selection.SemiSupervisedSplit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for `cv`.
        n_jobs : int, default=None
            The number of fits to run in parallel.
        random_state : int, RandomState or None, default=None
            Chooses the labels to keep.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : LabelCurveDisplay
            The measurements and the picture.
        """
        pyplot()
        counts, errors, without = _curves.label_curve(
            estimator, X, y, n_labeled, baseline, cv, groups, n_jobs, random_state
        )
        return cls(n_labeled=counts, errors=errors, baseline_errors=without).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure, and return the display."""
        ax = one_axes(ax)
        curves = (
            (self.errors, "o-", "With unlabeled rows"),
            (self.baseline_errors, "s--", "Labeled rows only"),
        )
        self.lines_ = [
            draw_band(ax, self.n_labeled, np.multiply(errors, 100), style, label)
            for errors, style, label in curves
        ]
        ax.set(xlabel="Labeled rows", ylabel="Test error (%)")
        finish(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


class BudgetCurveDisplay:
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
    >>> from sklearn.datasets import load_iris
    >>> from skadanorm import BudgetedS3VMClassifier
    >>> from skadanorm.plotting import BudgetCurveDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BudgetedS3VMClassifier(random_state=0)
    >>> BudgetCurveDisplay.from_estimator(model, X, y, budgets=[10, 40]).sizes.shape
    (2, 3)
    """

    def __init__(
        self, *, budgets: Array, errors: Array, sizes: Array, predict_times: Array
    ) -> None:
        self.budgets = budgets
        self.errors = errors
        self.sizes = sizes
        self.predict_times = predict_times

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
        """
        pyplot()
        budgets, errors, sizes, times = _curves.budget_curve(
            estimator, X, y, budgets, cv, groups
        )
        display = cls(budgets=budgets, errors=errors, sizes=sizes, predict_times=times)
        return display.plot(ax, name=name)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw on one or three axes, or in a new figure, and return the display."""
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
        finish(self.axes_[0])
        for panel in self.axes_[1:]:
            # Over a logarithmic budget, linear growth would otherwise look explosive.
            panel.set_yscale("log")
            panel.yaxis.set_major_locator(pyplot().LogLocator(subs=[1, 2, 3, 5]))
            panel.yaxis.set_major_formatter("{x:g}")
            panel.minorticks_off()
            panel.grid(alpha=0.3)
        self.ax_, self.figure_ = self.axes_[0], self.axes_[0].figure
        return self
