"""The figures of a report, worked out from an audit's answers."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.labels import UNLABELED
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._apply import to_keep
from skadanorm.labeling._audit import HOW_TO_AUDIT, Subject
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._intervals import count_intervals, share_interval
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._models import under_names
from skadanorm.labeling._report import AuditReport


def make_report(
    subject: Subject, sample: Array, learner: Learner, encoder: Encoder, goes_on: bool
) -> AuditReport:
    """Work out every figure."""
    if subject.estimator is None:
        raise ValueError(
            "This pool's audit was drawn by an older release, which did not keep the "
            f"model, so it serves only accuracy(). {HOW_TO_AUDIT}"
        )
    X, answers, guessed = learner.index.X, learner.answers, subject.guessed
    model = under_names(copy.deepcopy(subject.estimator), subject.names)
    unseen, kept = subject.on_unseen(), to_keep(subject, X, encoder)

    def about(view: Subject, **more: Any) -> AuditReport:
        report = _about(view, view.within(sample), X, answers)
        vars(report).update(
            {"estimator": None, "_goes_on": goes_on, "_kept": kept} | more
        )
        return report

    if guessed is None:
        return about(subject, estimator=encoder.before(model))
    shared = {
        "guess_accuracy": _guess_accuracy(subject, sample, learner),
        "_as_new": about(replace(unseen, fixed=guessed["as_new"])),
    }
    in_pool = about(replace(subject, fixed=guessed["in_pool"]), **shared)
    report = about(
        unseen, estimator=encoder.before(model), with_guesses=in_pool, **shared
    )
    report.n_uncovered = in_pool.n_uncovered
    for label, figures in report.classes.items():
        figures.count = in_pool.classes[label].count
    return report


def _guess_accuracy(subject: Subject, sample: Array, learner: Learner) -> Bunch:
    """Return the share of right guesses: known outside the audit, estimated within."""
    guesses, answers = learner.guess_codes, learner.answers
    labels = np.full(len(guesses), UNLABELED)
    labels[answers.rows] = np.searchsorted(learner.classes, answers.classes)[
        answers.codes
    ]

    def tally(rows: Array) -> tuple[int, int, int]:
        rows = rows[guesses[rows] != UNLABELED]
        n_right, n_unknown = (
            (labels[rows] == guesses[rows]).sum(),
            (labels[rows] < 0).sum(),
        )
        return n_right, len(rows) - n_right - n_unknown, n_unknown

    share, n_within = share_interval(*tally(sample)), sum(tally(subject.rows))
    n_right, n_wrong, n_unknown = tally(
        np.delete(np.arange(len(guesses)), subject.rows)
    )
    total = n_within + n_right + n_wrong + n_unknown
    return Bunch(
        estimate=float((n_right + share.estimate * (n_within + n_unknown)) / total),
        low=float((n_right + share.low * n_within) / total),
        high=float((n_right + n_unknown + share.high * n_within) / total),
    )


def _about(subject: Subject, sample: Array, X: Matrix, answers: Answers) -> AuditReport:
    """Return the figures of one set of verdicts."""
    report = AuditReport()
    report.n_labels, report._is_other = subject.n_labels, subject.is_other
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
