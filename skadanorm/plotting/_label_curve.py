"""What unlabeled rows are worth, by the number of labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array
from skadanorm.model_selection._masking import count_to_keep, stratified_order
from skadanorm.plotting._drawing import Display, compare_errors, one_axes, pyplot
from skadanorm.plotting._folds import Folds, as_list, log_spaced

# The default label counts end at this multiple of the first, where the gain has faded.
LABEL_RANGE = 50


@dataclass(kw_only=True, eq=False, repr=False)
class LabelCurveDisplay(Display):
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
    >>> from skadanorm.plotting import LabelCurveDisplay
    >>> display = LabelCurveDisplay(
    ...     n_labeled=[10, 20],
    ...     errors=[[0.2], [0.1]],
    ...     baseline_errors=[[0.3], [0.2]],
    ... )
    >>> len(display.plot().lines_)
    2
    """

    __module__ = "skadanorm.plotting"

    n_labeled: Array
    errors: Array
    baseline_errors: Array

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
        pyplot()
        folds = Folds(estimator, X, y, cv, groups)
        n_classes = len(folds.classes)
        available = folds.fewest_labels()
        if n_labeled is None:
            n_labeled = log_spaced(n_classes, min(LABEL_RANGE * n_classes, available))
        amounts = as_list("n_labeled", n_labeled)
        counts = np.unique([count_to_keep(n, available, n_classes) for n in amounts])
        baseline = estimator if baseline is None else baseline

        def measure(count: int, seed: int, train: Array, test: Array) -> list[float]:
            kept = train[stratified_order(folds.codes[train], seed)[:count]]
            kept.sort()
            models = folds.fit(estimator, train, kept), folds.fit(baseline, kept, kept)
            return [folds.error(model, test) for model in models]

        seed = draw_seed(random_state)
        results = Parallel(n_jobs=n_jobs)(
            delayed(measure)(count, seed + number, *split)
            for count in counts
            for number, split in enumerate(folds.splits)
        )
        errors, without = np.reshape(results, (len(counts), -1, 2)).transpose(2, 0, 1)
        return cls(n_labeled=counts, errors=errors, baseline_errors=without).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the measurements.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : LabelCurveDisplay
            The display itself.

        Examples
        --------
        >>> from skadanorm.plotting import LabelCurveDisplay
        >>> display = LabelCurveDisplay(
        ...     n_labeled=[10, 20],
        ...     errors=[[0.2], [0.1]],
        ...     baseline_errors=[[0.3], [0.2]],
        ... )
        >>> display.plot().figure_.set_size_inches(8, 3)
        """
        ax = one_axes(ax)
        curves = {
            "With unlabeled rows": self.errors,
            "Labeled rows only": self.baseline_errors,
        }
        self.lines_ = compare_errors(ax, self.n_labeled, "Labeled rows", curves)
        return self._finish(ax)
