"""How accurate the surest rows are, by an audit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling import AuditReport
from skadanorm.plotting._drawing import Display, one_axes, pyplot

ACCURACIES = np.r_[50:80:5, 80:100] / 100


@dataclass(kw_only=True, eq=False, repr=False)
class AutomationDisplay(Display):
    """Accuracy against the share of the rows that is automated, the surest first.

    One curve is what the audit saw. The other is what
    :meth:`~skadanorm.labeling.AuditReport.threshold` promises, and each of its points
    holds 9 times in 10.

    Create it with :meth:`from_report`.

    Parameters
    ----------
    shares, accuracies : ndarray of shape (n_points,)
        Shares of the rows, and the accuracy of the audited rows among them. A skipped
        row counts as an error.
    promised_shares, promised_accuracies : ndarray of shape (n_promises,)
        The shares that thresholds automate, and the accuracies that they were for.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The curves of what was seen, and of what is promised.

    Examples
    --------
    >>> from skadanorm.plotting import AutomationDisplay
    >>> display = AutomationDisplay(
    ...     shares=[0.5, 1],
    ...     accuracies=[1, 0.9],
    ...     promised_shares=[0.5],
    ...     promised_accuracies=[0.95],
    ... )
    >>> len(display.plot().lines_)
    2
    """

    __module__ = "skadanorm.plotting"

    shares: Array
    accuracies: Array
    promised_shares: Array
    promised_accuracies: Array

    @classmethod
    def from_report(cls, report: AuditReport, *, ax: Any = None) -> Self:
        """Draw what a report says of automating.

        Parameters
        ----------
        report : AuditReport
            From :meth:`~skadanorm.labeling.LabelPool.report`.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : AutomationDisplay
            The measurements and the picture.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> from skadanorm.plotting import AutomationDisplay
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> display = AutomationDisplay.from_report(pool.add(rows, y[rows]).report())
        >>> print(display.promised_accuracies.max())
        0.97
        """
        pyplot()
        shares, accuracies = report._seen_curve()
        promised = np.array([report.share_automated(each) for each in ACCURACIES])
        return cls(
            shares=shares,
            accuracies=accuracies,
            promised_shares=promised[promised > 0],
            promised_accuracies=ACCURACIES[promised > 0],
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the measurements.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : AutomationDisplay
            The display itself.

        Examples
        --------
        >>> from skadanorm.plotting import AutomationDisplay
        >>> display = AutomationDisplay(
        ...     shares=[0.5, 1],
        ...     accuracies=[1, 0.9],
        ...     promised_shares=[0.5],
        ...     promised_accuracies=[0.95],
        ... )
        >>> display.plot().figure_.set_size_inches(8, 3)
        """
        ax = one_axes(ax)
        seen = np.multiply(100, [self.shares, self.accuracies])
        promised = np.multiply(100, [self.promised_shares, self.promised_accuracies])
        # Of the promises for all rows, only the highest says anything.
        promised = promised[:, max((promised[0] == 100).sum() - 1, 0) :]
        self.lines_ = [
            *ax.plot(*seen, label="Seen in the audit"),
            *ax.plot(*promised, "o--", label="At least, 9 times in 10"),
        ]
        ax.set(xlabel="Rows automated (%)", ylabel="Their accuracy (%)", xlim=(0, 102))
        return self._finish(ax)
