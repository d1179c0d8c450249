"""AdaNorm's way towards the max-margin direction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.svm import LinearSVC

from skadanorm._adanorm.margin_path import MarginTarget, angle_between
from skadanorm._base.typing import Array
from skadanorm.margin import margin_path
from skadanorm.plotting._drawing import Display, one_axes, pyplot, start_at_zero


@dataclass(kw_only=True, eq=False, repr=False)
class MarginConvergenceDisplay(Display):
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
    >>> from skadanorm.plotting import MarginConvergenceDisplay
    >>> display = MarginConvergenceDisplay(
    ...     step=[1, 10, 100], angle=[40, 20, 10]
    ... )
    >>> len(display.plot().lines_)
    2
    """

    __module__ = "skadanorm.plotting"

    step: Array
    angle: Array
    linear_svc_angle: float | None = None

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
        pyplot()
        path = margin_path(estimator, X, y, n_points=n_points)
        peer = _linear_svc_angle(estimator, X, y)
        display = cls(step=path.step, angle=path.angle, linear_svc_angle=peer)
        return display.plot(ax, name=name)

    def plot(self, ax: Any = None, *, name: str = "AdaNorm") -> Self:
        """Draw the measurements.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        name : str, default="AdaNorm"
            The curve's name in the legend.

        Returns
        -------
        display : MarginConvergenceDisplay
            The display itself.

        Examples
        --------
        >>> from skadanorm.plotting import MarginConvergenceDisplay
        >>> display = MarginConvergenceDisplay(
        ...     step=[1, 10, 100], angle=[40, 20, 10]
        ... )
        >>> display.plot().figure_.set_size_inches(8, 3)
        """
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
        start_at_zero(ax)
        return self._finish(ax)


def _linear_svc_angle(estimator: Any, X: Any, y: Any) -> float:
    """Return LinearSVC's angle to the target of `margin_path`, in its coordinates."""
    target = MarginTarget(estimator, X, y)
    peer = LinearSVC(fit_intercept=False, random_state=0)
    coef = peer.fit(target.X, target.training.plan.codes).coef_
    # A shift of every class's weights changes no prediction.
    return angle_between(coef - coef.mean(axis=0) * (len(coef) > 1), target.best.coef)
