"""The figures of a report, worked out from an audit's answers."""

import copy
from dataclasses import replace

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._apply import to_keep
from skadanorm.labeling._audit import HOW_TO_AUDIT, Subject, can_grow, reported
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._intervals import count_intervals, share_interval
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._models import under_names
from skadanorm.labeling._report import AuditReport


def make_report(
    subject: Subject, sample: Array, learner: Learner, encoder: Encoder
) -> AuditReport:
    """Work out every figure."""
    if subject.estimator is None:
        raise ValueError(
            "This pool's audit was drawn by an older release, which did not keep the "
            f"model, so it serves only accuracy(). {HOW_TO_AUDIT}"
        )
    unseen = subject.on_unseen()
    report = _about(unseen, sample, learner)
    model = under_names(copy.deepcopy(subject.estimator), subject.names)
    report.estimator = encoder.before(model)
    report._kept = to_keep(subject, learner.index.X, encoder)
    if guessed := subject.guessed:
        in_pool = _about(replace(subject, fixed=guessed["in_pool"]), sample, learner)
        in_pool.guess_accuracy = _guess_accuracy(subject, sample, learner)
        report.with_guesses, report.guess_accuracy = in_pool, in_pool.guess_accuracy
        report._as_new = _about(
            replace(unseen, fixed=guessed["as_new"]), sample, learner
        )
        report.n_uncovered = in_pool.n_uncovered
        for label, figures in report.classes.items():
            figures.count = in_pool.classes[label].count
    return report


def _guess_accuracy(subject: Subject, sample: Array, learner: Learner) -> Bunch:
    """Return the share of right guesses: known outside the audit, estimated within."""
    guesses, classes = learner.guess_codes, learner.classes.tolist()
    guessed = np.flatnonzero(guesses != UNLABELED)

    def tally(rows: Array) -> tuple[int, int, int]:
        labels = learner.answers.codes_at(rows, classes)
        n_right, n_unknown = (labels == guesses[rows]).sum(), (labels < 0).sum()
        return n_right, len(rows) - n_right - n_unknown, n_unknown

    share = share_interval(*tally(np.intersect1d(guessed, subject.within(sample))))
    outside = np.setdiff1d(guessed, subject.rows)
    n_right, _, n_unknown = tally(outside)
    total, n_within = len(guessed), len(guessed) - len(outside)
    n_estimated = share.estimate * (n_within + n_unknown) if n_within + n_unknown else 0
    return Bunch(
        estimate=float((n_right + n_estimated) / total),
        low=float((n_right + share.low * n_within) / total),
        high=float((n_right + n_unknown + share.high * n_within) / total),
    )


def _about(subject: Subject, sample: Array, learner: Learner) -> AuditReport:
    """Return the figures of one set of verdicts."""
    report, X, answers = AuditReport(), learner.index.X, learner.answers
    state, sample = learner.log.state, subject.within(sample)
    report._goes_on = can_grow(state) and reported(state) is state.audits[-1]
    report.n_labels, report._is_other = subject.n_labels, subject.is_other
    report.accuracy = subject.accuracy(sample, learner)
    report.n_audited = report.accuracy.pop("n_audited")

    classes = list(dict.fromkeys(answers.classes.tolist() + subject.names))
    model_codes = np.array([classes.index(name) for name in subject.names])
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
    report._confidences = np.sort(confidences)
    report._audited = confidences[drawn][order]
    report._is_wrong = (predictions[drawn] != codes)[order]
    return report


def _precision_and_recall(
    predictions: Array, codes: Array, code: int
) -> dict[str, Bunch]:
    said, is_member, is_unknown = predictions == code, codes == code, codes == UNLABELED
    n_hits, n_missed = (said & is_member).sum(), (~said & is_member).sum()
    n_maybe = (said & is_unknown).sum()
    n_false = said.sum() - n_hits - n_maybe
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
    fewest = tally(answers.codes_at(answers.rows))
    most = fewest + len(predictions) + len(outside) - len(answers.rows)
    lows, highs = np.clip(lows, fewest, most), np.clip(highs, fewest, most)
    return [
        Bunch(
            estimate=float(np.clip(estimate, low, high)), low=int(low), high=int(high)
        )
        for estimate, low, high in zip(estimates, lows, highs, strict=True)
    ]
