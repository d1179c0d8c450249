"""Rows drawn at random to test one model, which is frozen before it sees them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import for_checked_features
from skadanorm._data.labels import UNLABELED
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._intervals import share_interval
from skadanorm.labeling._models import probability_blocks, under_names

# A finished audit is not added to once the pool has this many times its model's labels.
OUTDATING_GROWTH = 2

HOW_TO_AUDIT = (
    "Call rows = pool.audit(n), label those rows, and pass them to "
    "pool.add(rows, labels)."
)


@dataclass(frozen=True)
class Subject:
    """What an audit is about: a model, and the rows that were open when it began."""

    estimator: Any  # None in an audit of format 2, which kept only `predictions`
    names: list[Any]  # today's name of each of the model's classes
    n_labels: int
    n_rows: int
    excluded: Array  # the rows that were labeled or skipped
    predictions: Array | None = None  # of the drawn rows, as positions in `names`
    _verdicts: list[tuple[Array, Array]] = field(
        default_factory=list, init=False, compare=False
    )

    @cached_property
    def rows(self) -> Array:
        """The rows that the audit speaks for, sorted."""
        return np.delete(np.arange(self.n_rows), self.excluded)

    def verdicts(self, X: Matrix, rows: Array) -> tuple[Array, Array]:
        """Return each row's class, as a position in `names`, and its probability."""
        model = under_names(for_checked_features(self.estimator), self.names)
        positions = np.array([self.names.index(c) for c in model.classes_.tolist()])
        parts = [
            (positions[block.argmax(axis=1)], block.max(axis=1))
            for block in probability_blocks(model, X, rows)
        ]
        classes, confidences = map(np.concatenate, zip(*parts, strict=True))
        return classes, confidences

    def all_verdicts(self, X: Matrix) -> tuple[Array, Array]:
        """Return the verdicts on `rows`, which are worked out once."""
        if not self._verdicts:
            self._verdicts.append(self.verdicts(X, self.rows))
        return self._verdicts[0]


@dataclass(frozen=True)
class Audit:
    """A subject, and the rows drawn for it."""

    subject: Subject
    drawn: Array  # in the order of the draw
    is_closed: bool = False  # the pool has changed, other than by answers to `drawn`

    def pending(self, answers: Answers) -> Array:
        """Return the drawn rows that have no answer yet."""
        return self.drawn[~np.isin(self.drawn, answers.asked)]

    def sample(self, answers: Answers) -> Array:
        """Return the drawn rows up to the last with an answer.

        Those that were passed over belong to it, or the user would pick the sample.
        """
        answered = np.flatnonzero(np.isin(self.drawn, answers.asked))
        return self.drawn[: answered.max(initial=-1) + 1]

    def has_labels(self, answers: Answers) -> bool:
        """Whether a drawn row has a label."""
        return bool(np.isin(self.drawn, answers.rows).any())

    def goes_on(self, answers: Answers) -> bool:
        """Whether the next draw adds to this audit."""
        is_outgrown = len(answers.rows) >= OUTDATING_GROWTH * self.subject.n_labels
        return not self.is_closed and (
            len(self.pending(answers)) > 0 or not is_outgrown
        )

    def accuracy(self, X: Matrix, answers: Answers) -> Bunch:
        """Return the share of right predictions, its interval, and `n_audited`."""
        sample, subject = self.sample(answers), self.subject
        if subject.predictions is None:
            predictions = subject.verdicts(X, sample)[0]
        else:
            predictions = subject.predictions[: len(sample)]
        codes = answers.codes_at(sample)
        n_audited = int((codes != UNLABELED).sum())
        n_right = int((self.class_codes(answers)[1][predictions] == codes).sum())
        interval = share_interval(n_right, n_audited - n_right, len(sample) - n_audited)
        return Bunch(**interval, n_audited=n_audited)

    def class_codes(self, answers: Answers) -> tuple[list[Any], Array]:
        """Return the pool's classes, then the model's others; and the model's codes."""
        classes = list(dict.fromkeys(answers.classes.tolist() + self.subject.names))
        return classes, np.array([classes.index(name) for name in self.subject.names])


@dataclass(frozen=True)
class Audits:
    """The latest audit, and an earlier one that stands until the latest has a label."""

    latest: Audit | None = None
    earlier: Audit | None = None

    def pending(self, answers: Answers) -> Array:
        """Return the drawn rows that wait for an answer, in their order."""
        return self.latest.pending(answers) if self.latest else np.zeros(0, np.int64)

    def current(self, answers: Answers) -> Audit:
        """Return the audit that has something to say."""
        for audit in (self.latest, self.earlier):
            if audit and audit.has_labels(answers):
                return audit
        raise ValueError(
            "No audited row has a label yet, and chosen labels cannot tell the "
            f"accuracy. {HOW_TO_AUDIT}"
        )

    def draw(self, n: int, n_rows: int, answers: Answers, seed: int) -> Array:
        """Return the next rows to audit. Asking again gives the same ones."""
        latest, first, n_excluded = (
            self.latest,
            self.pending(answers),
            len(answers.asked),
        )
        if latest and latest.goes_on(answers):
            n_excluded = len(latest.subject.excluded)
        elif latest and latest.subject.estimator is not None:
            # Suggestions have avoided these rows, so they are no longer a fair sample.
            first = first[:0]
        taken = np.append(answers.asked, first)
        rng = np.random.default_rng([seed, n_rows, n_excluded])
        order = rng.permutation(n_rows)[: n + len(taken)]
        return np.append(first, order[~np.isin(order, taken)])[:n]

    def with_draw(
        self, rows: Array, estimator: Callable[[], Any], n_rows: int, answers: Answers
    ) -> "Audits":
        """Return the audits after a draw. `estimator()` gives the model to freeze."""
        latest, earlier = self.latest, self.earlier
        if latest and latest.goes_on(answers):
            drawn = np.append(latest.drawn, rows[~np.isin(rows, latest.drawn)])
            return replace(self, latest=replace(latest, drawn=drawn))
        if latest and latest.has_labels(answers):
            earlier = replace(latest, drawn=latest.sample(answers), is_closed=True)
        model = copy.deepcopy(estimator())  # the user can train the pool's own on
        names, n_labels = model.classes_.tolist(), len(answers.rows)
        subject = Subject(model, names, n_labels, n_rows, answers.asked)
        return Audits(Audit(subject, rows.copy()), earlier)

    def after_change(self, rows: Array) -> "Audits":
        """Return the audits after these rows were added, or their answers changed."""
        if self.latest is None or np.isin(rows, self.latest.drawn).all():
            return self
        return replace(self, latest=replace(self.latest, is_closed=True))

    def renamed(self, names: dict[Any, Any]) -> "Audits":
        """Return the audits with these classes under their new names."""

        def follow(audit: Audit) -> Audit:
            new = [names.get(name, name) for name in audit.subject.names]
            return replace(audit, subject=replace(audit.subject, names=new))

        return Audits(*(each and follow(each) for each in (self.latest, self.earlier)))
