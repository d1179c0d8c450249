"""How a search for one class has gone, and how many of its rows there may be."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling import LabelPool
from skadanorm.labeling._remaining import search_curve
from skadanorm.plotting._drawing import Display, one_axes, pyplot

N_POINTS = 101


@dataclass(kw_only=True, eq=False, repr=False)
class SearchDisplay(Display):
    """The finds against the rows read, with the upper bound on the class's size.

    The gap between the two curves is what may still be missing.

    Create it with :meth:`from_pool`.

    Parameters
    ----------
    n_read : ndarray of shape (n_points,)
        The rows that were labeled or skipped at each point.
    found : ndarray of shape (n_points,)
        Those of them that have the label.
    high : ndarray of shape (n_points,)
        The bound on the rows left, as :meth:`~skadanorm.labeling.LabelPool.remaining`
        gives it.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The curves of the finds, and of the finds plus the bound.

    Examples
    --------
    >>> from skadanorm.plotting import SearchDisplay
    >>> display = SearchDisplay(
    ...     n_read=[10, 50], found=[6, 9], high=[80, 4]
    ... )
    >>> len(display.plot().lines_)
    2
    """

    __module__ = "skadanorm.plotting"

    n_read: Array
    found: Array
    high: Array

    @classmethod
    def from_pool(cls, pool: LabelPool, label: Any, *, ax: Any = None) -> Self:
        """Draw the answers since the pool was made, or last extended.

        Parameters
        ----------
        pool : LabelPool
            The pool.
        label : label
            The class that is searched for.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : SearchDisplay
            The measurements and the picture.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from skadanorm.labeling import LabelPool
        >>> from skadanorm.plotting import SearchDisplay
        >>> X, y = load_iris(return_X_y=True)
        >>> pool = LabelPool(X, random_state=0).add([0, 100], y[[0, 100]])
        >>> rows = pool.suggest(90, find=0)
        >>> print(SearchDisplay.from_pool(pool.add(rows, y[rows]), 0).found[-1])
        50
        """
        pyplot()
        pool.remaining(label)  # refuses a label that no row has
        n_read, found, high = search_curve(label, pool._log.state, N_POINTS)
        return cls(n_read=n_read, found=found, high=high).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the measurements.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : SearchDisplay
            The display itself.

        Examples
        --------
        >>> from skadanorm.plotting import SearchDisplay
        >>> display = SearchDisplay(
        ...     n_read=[10, 50], found=[6, 9], high=[80, 4]
        ... )
        >>> display.plot().figure_.set_size_inches(8, 3)
        """
        ax, most = one_axes(ax), np.add(self.found, self.high)
        self.lines_ = [
            *ax.plot(self.n_read, self.found, label="Found"),
            *ax.plot(self.n_read, most, "--", label="At most, 9 times in 10"),
        ]
        ax.fill_between(self.n_read, self.found, most, color="gray", alpha=0.15, lw=0)
        # The first bounds are the size of the pool, which would flatten all else.
        ax.set(xlabel="Rows read", ylabel="Rows of the class", ylim=(0, 2 * most[-1]))
        return self._finish(ax)
