"""The max-margin separator of linearly separable data, and AdaNorm's way to it."""

from typing import Any

from sklearn.utils import Bunch

from skadanorm._adanorm.margin_path import margin_path
from skadanorm._base.parameters import check_flag, check_real
from skadanorm._data.features import check_features
from skadanorm._data.labels import encode, find_classes, read_labels
from skadanorm._hard_margin.certificate import NotSeparableError
from skadanorm._hard_margin.solve import DEFAULT_TOL, solve_hard_margin

__all__ = ["NotSeparableError", "margin_path", "max_margin"]

margin_path.__module__ = __name__  # what a pickle names must not move


def max_margin(
    X: Any, y: Any, *, fit_intercept: bool = True, tol: float = DEFAULT_TOL
) -> Bunch:
    """Find the hard-margin linear SVM, with a proof of how close to the best it is.

    For two classes the margin is the distance from the hyperplane to the nearest row.
    For more, each class has a score ``coef[k] @ x + intercept[k]``, and the margin is
    the smallest lead of a row's own score over any other, divided by the Frobenius norm
    of `coef`: the hard-margin form of Crammer and Singer's multiclass SVM.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows. The margin is measured in their units.
    y : array-like of shape (n_samples,)
        The class of every row. Here -1 is a class like any other.
    fit_intercept : bool, default=True
        Whether the boundary may leave the origin. The intercept is free: as in
        :class:`~sklearn.svm.SVC` and unlike in :class:`~sklearn.svm.LinearSVC`, it does
        not count towards the norm.
    tol : float, default=1e-6
        Stop once ``margin >= (1 - tol) * upper_bound``.

    Returns
    -------
    result : :class:`~sklearn.utils.Bunch`
        With ``n_scores`` 1 for two classes, and otherwise the number of classes:

        coef : ndarray of shape (n_scores, n_features)
            The weights, scaled so that the nearest rows have a functional margin of 1.
            With two classes, a positive score means ``classes[1]``.
        intercept : ndarray of shape (n_scores,)
            The intercept, on the same scale.
        margin : float
            The margin that `coef` and `intercept` reach, ``1 / norm(coef)``.
        upper_bound : float
            No separator has a larger margin, up to rounding. `dual_coef` is the proof.
        support : ndarray of shape (n_support,)
            The sorted indices of the rows that hold the boundary in place. Where
            several sets of rows would do, as with duplicates, this is one of them.
        dual_coef : ndarray of shape (n_scores, n_support)
            Signed multipliers: ``dual_coef @ X[support]`` is `coef` at the optimum.
        classes : ndarray of shape (n_classes,)
            The sorted labels.

    Raises
    ------
    NotSeparableError
        If no linear classifier separates the classes, to the precision of float64.

    Warns
    -----
    ConvergenceWarning
        If the rows are separated, but `tol` is out of reach. `margin` and `upper_bound`
        still enclose the best margin.

    Examples
    --------
    >>> from skadanorm.margin import max_margin
    >>> result = max_margin([[0, 0], [1, 1], [5, 4], [9, 9]], ["a", "a", "b", "b"])
    >>> round(result.margin, 6), round(result.upper_bound, 6)
    (2.5, 2.5)
    >>> result.support
    array([1, 2])
    >>> result.coef.round(6)
    array([[0.32, 0.24]])
    """
    check_flag("fit_intercept", fit_intercept)
    check_real("tol", tol, below=1)
    X = check_features(X)
    labels = read_labels(y, X.shape[0])
    if labels.missing.any():
        raise ValueError(
            f"y has {labels.missing.sum()} missing labels (None or NaN), but a margin "
            "needs the class of every row. Drop those rows."
        )
    classes = find_classes(labels, None)
    codes = encode(labels, classes, None)
    found = solve_hard_margin(
        X, codes, len(classes), fit_intercept=fit_intercept, tol=tol
    )
    return Bunch(**vars(found), classes=classes)
