"""What an audit shows of its model."""

import copy
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_real
from skadanorm._base.storage import StoredMixin
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.labels import UNLABELED
from skadanorm.labeling import _report_layout as layout
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._audit import HOW_TO_AUDIT, Subject
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._intervals import count_intervals, share_interval
from skadanorm.labeling._models import under_names
from skadanorm.labeling._threshold import last_cut, rows_needed

SHOWN_ACCURACIES = 0.9, 0.95, 0.99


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

    estimator: Any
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

    def __repr__(self) -> str:
        return layout.as_text(self._blocks())

    def _repr_html_(self) -> str:
        return layout.as_html(self._blocks())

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

    def _blocks(self) -> list[layout.Block]:
        thresholds = []
        advice: list[str] = []
        for accuracy in SHOWN_ACCURACIES:
            threshold = self.threshold(accuracy)
            thresholds.append((accuracy, threshold, self.share_automated(accuracy)))
            if threshold == np.inf and not advice:
                most = len(self._confidences)
                size = rows_needed(self._is_wrong, self._can_cut, accuracy, most)
                n_kept = len(self._audited) if self._goes_on else 0
                advice.append(layout.advice(accuracy, size, n_kept))
        return [
            layout.heading(self.n_labels, self.n_audited, self.n_skipped),
            layout.accuracy_line(self.accuracy),
            layout.class_table(self.classes),
            layout.threshold_table(thresholds),
            *layout.what_to_do(thresholds),
            *advice,
            *layout.warnings(self.n_skipped, self.n_uncovered),
            *[layout.OTHER_MODEL] * self._is_other,
        ]


def make_report(
    subject: Subject,
    sample: Array,
    X: Matrix,
    answers: Answers,
    encoder: Encoder,
    goes_on: bool,
) -> AuditReport:
    """Work out every figure."""
    report = AuditReport()
    if subject.estimator is None:
        raise ValueError(
            "This pool's audit was drawn by an older release, which did not keep the "
            f"model, so it serves only accuracy(). {HOW_TO_AUDIT}"
        )
    model = under_names(copy.deepcopy(subject.estimator), subject.names)
    report.estimator, report.n_labels = encoder.before(model), subject.n_labels
    report.accuracy = subject.accuracy(X, sample, answers)
    report.n_audited = report.accuracy.pop("n_audited")

    classes, model_codes = subject.class_codes(answers)
    positions, confidences = subject.all_verdicts(X)
    drawn = np.searchsorted(subject.rows, sample)
    predictions, codes = model_codes[positions], answers.codes_at(sample)
    outside = answers.codes_at(np.delete(np.arange(X.shape[0]), subject.rows))
    report.n_skipped = len(sample) - report.n_audited
    report.n_uncovered = int((outside == UNLABELED).sum())

    counts = _counts(len(classes), predictions, drawn, codes, outside, answers)
    report.classes = {
        label: Bunch(
            count=count, **_precision_and_recall(predictions[drawn], codes, code)
        )
        for code, (label, count) in enumerate(zip(classes, counts, strict=True))
    }

    order = np.argsort(-confidences[drawn], kind="stable")
    report._confidences, report._audited = (
        np.sort(confidences),
        confidences[drawn][order],
    )
    report._is_wrong = (predictions[drawn] != codes)[order]
    report._goes_on, report._is_other = goes_on, subject.is_other
    return report


def _precision_and_recall(
    predictions: Array, codes: Array, code: int
) -> dict[str, Bunch]:
    said, is_member, is_unknown = predictions == code, codes == code, codes == UNLABELED
    n_hits, n_missed = (said & is_member).sum(), (~said & is_member).sum()
    n_false, n_maybe = (
        (said & ~is_member & ~is_unknown).sum(),
        (said & is_unknown).sum(),
    )
    recall = share_interval(n_hits, n_missed)
    recall.low = share_interval(n_hits, n_missed + (~said & is_unknown).sum()).low
    recall.high = share_interval(n_hits + n_maybe, n_missed).high
    return {"precision": share_interval(n_hits, n_false, n_maybe), "recall": recall}


def _counts(
    n_classes: int,
    predictions: Array,
    drawn: Array,
    codes: Array,
    outside: Array,
    answers: Answers,
) -> list[Bunch]:
    """Return each class's rows in the pool.

    The audit speaks for the rows with `predictions`, of which the `drawn` have `codes`.
    The pool's other rows have the codes `outside`.
    """

    def tally(values: Array) -> Array:
        return np.bincount(values[values != UNLABELED], minlength=n_classes)

    classes, is_known = np.arange(n_classes), codes != UNLABELED
    said, is_member = predictions[drawn, None] == classes, codes[:, None] == classes
    may_be_member = is_member | ~is_known[:, None]
    model = tally(predictions), len(predictions)
    estimates, lows, highs = count_intervals(
        *model, said[is_known], is_member[is_known]
    )
    if not is_known.all():
        lows = count_intervals(*model, said, is_member)[1]
        highs = count_intervals(*model, said, may_be_member)[2]

    known, n_uncovered = tally(outside), (outside == UNLABELED).sum()
    estimates = known + estimates * (1 + n_uncovered / len(predictions))
    lows, highs = np.round(known + lows), np.round(known + highs + n_uncovered)
    fewest = tally(answers.codes)
    most = fewest + len(predictions) + len(outside) - len(answers.rows)
    lows, highs = np.clip(lows, fewest, most), np.clip(highs, fewest, most)
    return [
        Bunch(
            estimate=float(np.clip(estimate, low, high)), low=int(low), high=int(high)
        )
        for estimate, low, high in zip(estimates, lows, highs, strict=True)
    ]
