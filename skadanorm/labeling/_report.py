"""What an audit shows of its model."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_real
from skadanorm._base.storage import Record, StoredMixin
from skadanorm._base.typing import Array
from skadanorm.labeling import _report_layout as layout
from skadanorm.labeling._apply import label_rows
from skadanorm.labeling._threshold import last_cut


class AuditReport(StoredMixin):
    """What an audit shows of one model. :meth:`LabelPool.report` makes it.

    It prints as a table. Each *figure* is a Bunch of ``estimate``, ``low`` and
    ``high``, a 90% interval; the estimate is NaN if no audited row bears on it.
    See :doc:`/counting`.

    Attributes
    ----------
    estimator : classifier
        The audited model, as it was when the audit began. All figures are about it, and
        not about the pool's later `estimator_`.
    n_labels : int
        The labels that it learned from.
    n_audited : int
        The audited rows that have a label.
    n_skipped : int
        The audited rows that were skipped or passed over. The intervals allow for any
        label on them, and `threshold` takes them for errors.
    n_uncovered : int
        The rows without a label that the audit could not draw, since they were skipped
        before it or added after it. Only the counts allow for them.
    accuracy : Bunch
        The figure for the share of right predictions, on the rows that had no label.
    classes : dict
        For each label, a Bunch of three figures: ``count``, its rows in the whole pool,
        and ``precision`` and ``recall`` on the rows that had no label.
    guess_accuracy : Bunch or None
        In a pool with guesses, the figure for the share of all its guesses that are
        right.
    with_guesses : AuditReport or None
        In a pool with guesses, the same kind of report about `probabilities_` as they
        were when the audit began. It has no `estimator` to `apply`. The counts of both
        reports are its own. See :doc:`/guesses`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skadanorm.labeling import LabelPool
    >>> X, y = make_blobs(1000, n_features=5, centers=2, random_state=0)
    >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
    >>> rows = pool.audit(100)
    >>> report = pool.add(rows, y[rows]).report()
    >>> report.classes[0].count.estimate, round(report.accuracy.low, 2)
    (500.0, 0.97)
    """

    __module__ = "skadanorm.labeling"

    estimator: Any = None
    n_labels: int
    n_audited: int
    n_skipped: int
    n_uncovered: int
    accuracy: Bunch
    classes: dict[Any, Bunch]
    _confidences: Array  # of all rows that the audit speaks for, ascending
    _audited: Array  # those of the sample, descending
    _is_wrong: Array  # or has no label, in that order
    _goes_on: bool
    _is_other = False  # see `Subject`
    guess_accuracy: Bunch | None = None
    with_guesses: "AuditReport | None" = None
    _as_new: "AuditReport | None" = None  # about new rows that come with guesses
    _kept: Record | None = None  # for `apply`

    def threshold(self, accuracy: float) -> float:
        """Return the probability from which on the model's answers are good enough.

        Parameters
        ----------
        accuracy : float
            The share of the automated rows that must be right, between 0 and 1.

        Returns
        -------
        threshold : float
            The rows whose largest probability by `estimator` reaches it are, taken
            together, at least that accurate, 9 times in 10. It is infinite if the audit
            shows that of no rows.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> report = pool.add(rows, y[rows]).report()
        >>> report.threshold(0.95) < 1, report.threshold(0.99)
        (True, inf)
        """
        check_real("accuracy", accuracy, below=1)
        n_passed = last_cut(self._is_wrong, self._can_cut, float(accuracy))
        if n_passed == 0:
            return np.inf
        first_failed = np.append(self._audited, -np.inf)[n_passed]
        return float(self._confidences[self._confidences > first_failed][0])

    def share_automated(self, accuracy: float) -> float:
        """Return the share of the rows that reach ``threshold(accuracy)``.

        Parameters
        ----------
        accuracy : float
            As for `threshold`.

        Returns
        -------
        share : float
            Of the rows that had no label when the audit began.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> report = pool.add(rows, y[rows]).report()
        >>> report.share_automated(0.95), report.share_automated(0.99)
        (1.0, 0.0)
        """
        return float(np.mean(self._confidences >= self.threshold(accuracy)))

    def apply(self, X: Any, guesses: Any = None, accuracy: float = 0.95) -> Bunch:
        """Label new rows by the audited model, and say which are safe to automate.

        It warns if the rows are unlike the pool's. Pass a whole file at once, since
        that shows only in many rows; they are read in batches. See :doc:`/guesses`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The new rows, in the form that the pool was made from.
        guesses : array-like of shape (n_samples,), default=None
            Their guesses, if the pool had guesses from the same source.
        accuracy : float, default=0.95
            The share of the safe rows that must be right.

        Returns
        -------
        result : Bunch
            Arrays of each row's ``label``, its ``probability``, and whether it is
            ``safe``: sure enough by the audit, and like the pool's rows.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> report = pool.add(rows, y[rows]).report()
        >>> report.apply([X[0], X[0] + 50]).safe
        array([ True, False])
        """
        if self.estimator is None:
            raise ValueError("Call apply on the report itself, not on with_guesses.")
        if self._kept is None:
            raise ValueError(
                "This report was stored by a release that did not keep the pool's rows "
                "in it. Load the pool, and call pool.report() again."
            )
        if guesses is not None and self._as_new is None:
            raise ValueError("The audited pool had no guesses, so pass none here.")
        limits = [each.threshold(accuracy) for each in (self, self._as_new) if each]
        return label_rows(self._kept, X, guesses, limits)

    def __repr__(self) -> str:
        return layout.as_text(self)

    def _repr_html_(self) -> str:
        return layout.as_html(self)

    @property
    def _can_cut(self) -> Array:
        """Flag the audited rows that a threshold can tell from the next."""
        return np.append(np.diff(self._audited) < 0, True)

    def _seen_curve(self) -> tuple[Array, Array]:
        """Return shares of the surest rows, and the audited rows' accuracy in each."""
        n_below = np.searchsorted(self._confidences, self._audited)
        errors = np.cumsum(self._is_wrong) / np.arange(1, len(self._is_wrong) + 1)
        shares = 1 - n_below / len(self._confidences)
        return shares[self._can_cut], 1 - errors[self._can_cut]
