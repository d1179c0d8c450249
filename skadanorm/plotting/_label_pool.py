"""What suggested labels are worth, beside random ones."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from skadanorm._base.parameters import check_integer, draw_seed
from skadanorm._base.typing import Array
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from skadanorm.plotting._drawing import Display, compare_errors, one_axes, pyplot
from skadanorm.plotting._folds import Folds

LEAST_DEFAULT_BATCH = 10


@dataclass(kw_only=True, eq=False, repr=False)
class LabelPoolDisplay(Display):
    """Test error against the labels spent, on suggested rows and on random ones.

    Lines are means over the splits, and bands span one standard deviation each way.

    Create it with :meth:`from_data`.

    Parameters
    ----------
    n_labeled : ndarray of shape (n_rounds,)
        The number of labels after each round.
    errors : ndarray of shape (n_rounds, n_splits)
        The share of test rows misclassified, with the labels that the pool suggested.
    random_errors : ndarray of shape (n_rounds, n_splits)
        The same for the estimator fitted on as many random labels.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        The curves of suggested and of random labels.

    Examples
    --------
    >>> from skadanorm.plotting import LabelPoolDisplay
    >>> display = LabelPoolDisplay(
    ...     n_labeled=[10, 20],
    ...     errors=[[0.2], [0.1]],
    ...     random_errors=[[0.3], [0.2]],
    ... )
    >>> len(display.plot().lines_)
    2
    """

    __module__ = "skadanorm.plotting"

    n_labeled: Array
    errors: Array
    random_errors: Array

    @classmethod
    def from_data(
        cls,
        X: Any,
        y: Any,
        *,
        estimator: BudgetedS3VMClassifier | None = None,
        n_rounds: int = 5,
        batch_size: int | None = None,
        cv: Any = 3,
        groups: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        ax: Any = None,
    ) -> Self:
        """Start a pool on each training set, answer it from `y`, and draw.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The labels. Rows that have none are learned from, but never asked about.
        estimator : BudgetedS3VMClassifier, default=None
            As for :class:`~skadanorm.labeling.LabelPool`.
        n_rounds : int, default=5
            The number of batches.
        batch_size : int, default=None
            Labels in each. None takes two for each class, and at least 10.
        cv : int, splitter or iterable of (train, test), default=3
            As for :class:`~skadanorm.model_selection.SemiSupervisedSplit`.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for `cv`.
        n_jobs : int, default=None
            The number of splits to run in parallel.
        random_state : int, RandomState or None, default=None
            Seeds the pools, the estimator and the random labels.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : LabelPoolDisplay
            The measurements and the picture.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from skadanorm.plotting import LabelPoolDisplay
        >>> X, y = load_iris(return_X_y=True)
        >>> LabelPoolDisplay.from_data(X, y, n_rounds=2, batch_size=5).n_labeled
        array([ 5, 10])
        """
        pyplot()
        check_integer("n_rounds", n_rounds, at_least=1)
        check_integer("batch_size", batch_size, at_least=1, also=(None,))
        estimator = BudgetedS3VMClassifier() if estimator is None else estimator
        folds = Folds(estimator, X, y, cv, groups)
        size = batch_size or max(2 * len(folds.classes), LEAST_DEFAULT_BATCH)
        available = folds.fewest_labels()
        if n_rounds * size > available:
            raise ValueError(
                f"{n_rounds} rounds of {size} need {n_rounds * size} labels, but a "
                f"training set has only {available}. Lower n_rounds or batch_size."
            )
        counts, seed = size * np.arange(1, n_rounds + 1), draw_seed(random_state)
        results = Parallel(n_jobs=n_jobs)(
            delayed(_play)(folds, estimator, counts, seed + number, *split)
            for number, split in enumerate(folds.splits)
        )
        errors, at_random = np.transpose(results)
        return cls(n_labeled=counts, errors=errors, random_errors=at_random).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the measurements.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : LabelPoolDisplay
            The display itself.

        Examples
        --------
        >>> from skadanorm.plotting import LabelPoolDisplay
        >>> display = LabelPoolDisplay(
        ...     n_labeled=[10, 20],
        ...     errors=[[0.2], [0.1]],
        ...     random_errors=[[0.3], [0.2]],
        ... )
        >>> display.plot().figure_.set_size_inches(8, 3)
        """
        ax = one_axes(ax)
        curves = {"Suggested labels": self.errors, "Random labels": self.random_errors}
        self.lines_ = compare_errors(ax, self.n_labeled, "Labels spent", curves)
        return self._finish(ax)


def _play(
    folds: Folds, estimator: Any, counts: Array, seed: int, train: Array, test: Array
) -> list[tuple[float, float]]:
    """Return the errors with suggested and with random labels, after each round."""
    estimator = clone(estimator).set_params(random_state=seed)
    # With no marker, since the answers hold none and -1 may be a class.
    template = clone(estimator).set_params(unlabeled=None)
    pool = LabelPool(_safe_indexing(folds.X, train), estimator=template)
    pool.skip(np.flatnonzero(~folds.labeled[train]))
    shuffled = np.random.default_rng(seed).permutation(train[folds.labeled[train]])

    def error(labeled: Array, fit: Any) -> float:
        codes = np.unique(folds.codes[labeled])
        if len(codes) == 1:  # no model yet, and nothing else to guess
            return float(np.mean(folds.codes[test] != codes[0]))
        return folds.error(fit(), test)

    errors, chosen = [], train[:0]
    for count in counts:
        rows = pool.suggest(count - len(chosen))
        pool.add(rows, folds.classes[folds.codes[train[rows]]])
        chosen, drawn = np.append(chosen, train[rows]), shuffled[:count]
        errors.append(
            (
                error(chosen, lambda: pool.estimator_),
                error(drawn, partial(folds.fit, estimator, train, drawn)),
            )
        )
    return errors
