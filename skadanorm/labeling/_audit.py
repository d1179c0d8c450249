"""The model that an audit tests, the rows that it draws, and its accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.storage import Record
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import for_checked_features
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._guesses import like_labels, renamed_guess
from skadanorm.labeling._intervals import share_interval
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._log import OPEN, Audit, State, renamed
from skadanorm.labeling._model.mixing import fit_update, update
from skadanorm.labeling._models import BLOCK_ROWS, probability_blocks, under_names

# The smallest batch that the manual advises. After so many other answers the user is
# training again, and a draw is taken to be about the new model.
ROUND_SIZE = 10

HOW_TO_AUDIT = (
    "Call rows = pool.audit(n), label those rows, and pass them to "
    "pool.add(rows, labels)."
)


@dataclass(frozen=True)
class Subject:
    """What an audit is about: a model, and the rows that were open when it began."""

    estimator: Any  # None in an audit of format 2, which kept only `predictions`
    names: list[Any]  # of the model's classes
    n_labels: int
    n_rows: int
    excluded: Array  # the rows that were labeled or skipped
    predictions: Array | None = None  # of the drawn rows, as positions in `names`
    is_other: bool = False  # solved again from a file, and not as it was at first
    guessed: Record | None = None  # in a pool with guesses; see `_with_guesses`
    fixed: tuple[Array, Array] | None = None  # every row's verdict, in a view of those
    verdicts_by_names: dict[Any, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, learner: Learner, n_first: int, first: Sequence[int] = ()) -> "Subject":
        """Freeze a learner's model, for an audit that begins with so many rows.

        A model that has learned a row's guess does better on it than on a new row. So
        the estimator gets no guess of the rows that come first in the audit's order.
        """
        answers, n_rows, guessed = learner.answers, len(learner.index), None
        if learner.has_guesses and len(answers.asked) < n_rows:
            order = _order(n_rows, answers.asked, learner.seed, first)
            order = np.append(np.array(first, np.int64), order)
            n_unseen = np.clip(n_first or 1, len(order) // 4, (len(order) + 1) // 2)
            unseen = order[:n_unseen]
            guesses = replace(learner.guesses, unseen=unseen)
            model = replace(learner, guesses=guesses).estimator
            guessed = _with_guesses(learner, unseen, model)
        else:
            model = learner.estimator
        names, n_labels = model.classes_.tolist(), len(answers.rows)
        return cls(model, names, n_labels, n_rows, answers.asked, guessed=guessed)

    @classmethod
    def again(cls, audit: Audit, learner: Learner) -> "Subject":
        """Solve the model of an audit that was read from a file."""
        facts, first = audit.start.facts, audit.start.rows
        learner = learner.before(audit)
        if facts.get("has_guesses") and not learner.has_guesses:
            raise ValueError(
                "The audited model had guesses, and this pool has none. Give them "
                "again, or begin a new audit."
            )
        subject = cls.of(learner, len(first), first)
        witnesses = subject.facts(learner, first)["witnesses"]
        # Up to the last digit of a threshold in the report.
        is_same = np.allclose(witnesses, facts.get("witnesses", np.nan), atol=1e-4)
        return replace(subject, is_other=not is_same)

    def to_record(self) -> Record:
        """Return the fields that are stored."""
        return {each.name: getattr(self, each.name) for each in fields(self)[:-2]}

    @cached_property
    def rows(self) -> Array:
        """The rows that the audit speaks for, sorted."""
        return np.delete(np.arange(self.n_rows), self.excluded)

    def draw(self, n: int, audit: Audit | None, state: State, seed: int) -> list[int]:
        """Return the rows to add to the audit, so that n of its rows have no answer.

        Rows that have been answered since it began take their turn like any other.
        """
        drawn = audit.drawn if audit else {}
        n_wanted = max(n - sum(row not in state.answers for row in drawn), 0)
        order = _order(self.n_rows, self.excluded, seed, [*drawn])
        places = np.flatnonzero(~np.isin(order, [*state.answers]))[:n_wanted]
        return order[: places.max(initial=-1) + 1].tolist()

    def renamed(self, audit: Audit, answers: Answers) -> "Subject":
        """Return it with today's names of its classes."""
        if not self.guessed:
            return replace(self, names=renamed(self.names, audit.renames))
        # Labels may since have spelled the guesses' classes otherwise.
        names = [renamed_guess(name, audit.renames) for name in self.names]
        pairs = zip(like_labels(names, answers.classes.tolist()), names, strict=True)
        return replace(self, names=[old if new is None else new for new, old in pairs])

    def within(self, sample: Array) -> Array:
        """Return the rows that it speaks for. A joined file can have others."""
        return sample[~np.isin(sample, self.excluded)]

    def on_unseen(self) -> "Subject":
        """Return the view of the rows that are new to the estimator."""
        if self.guessed is None:
            return self
        others = np.delete(np.arange(self.n_rows), self.guessed["unseen"])
        return replace(self, excluded=others)

    def facts(self, learner: Learner, rows: tuple[int, ...]) -> Record:
        """Return what `again` needs, given the learner and the first draw."""
        # Only the same model repeats these figures.
        witnesses = self.verdicts(learner.index.X, np.array(rows))[1]
        return {
            "seed": learner.seed,
            "sizes": learner.sizes,
            "witnesses": witnesses.astype(float).round(6).tolist(),
            "has_guesses": learner.has_guesses,
            "n_rows": self.n_rows,
        }

    def verdicts(self, X: Matrix, rows: Array) -> tuple[Array, Array]:
        """Return each row's class, as a position in `names`, and its probability."""
        if self.fixed is not None:
            return self.fixed[0][rows], self.fixed[1][rows]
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
        names = tuple(self.names)
        if self.fixed is not None:
            return self.verdicts(X, self.rows)
        if names not in self.verdicts_by_names:
            self.verdicts_by_names[names] = self.verdicts(X, self.rows)
        return self.verdicts_by_names[names]

    def accuracy(self, sample: Array, learner: Learner) -> Bunch:
        """Return the share of right predictions, its interval, and `n_audited`."""
        sample, predictions = self.within(sample), self.predictions
        if predictions is None:
            predictions = self.verdicts(learner.index.X, sample)[0]
        labels = [learner.log.state.answers.get(row, OPEN).label for row in sample]
        pairs = zip(labels, predictions, strict=False)
        is_right = [label == self.names[at] for label, at in pairs if label is not None]
        n_right, n_audited = sum(is_right), len(is_right)
        interval = share_interval(n_right, n_audited - n_right, len(sample) - n_audited)
        return Bunch(**interval, n_audited=n_audited)


def _order(n_rows: int, excluded: Array, seed: int, drawn: Sequence[int]) -> Array:
    """Return the rows that are yet to be drawn, in the order in which they will be."""
    order = np.random.default_rng([seed, n_rows, len(excluded)]).permutation(n_rows)
    return order[~np.isin(order, [*excluded, *drawn])]


def _with_guesses(learner: Learner, unseen: Array, model: Any) -> Record:
    """Freeze the verdicts that use guesses: on the pool's rows, and as on new ones."""
    codes, classes = learner.guess_codes, learner.classes.tolist()
    best, some = learner.probabilities(np.arange(len(codes))), unseen[:BLOCK_ROWS]
    table = np.zeros((len(classes) + 1, len(classes)))
    np.add.at(table, codes, best)
    blind = for_checked_features(model).predict_proba(learner.index.X[some])
    rule = fit_update(blind, codes[some], best[some], table[:-1])
    pairs = zip(learner.guesses.values, learner.guessed, strict=True)
    rule["spellings"] = {value: classes.index(c) for value, c in pairs if c is not None}
    in_pool = best.argmax(axis=1), best.max(axis=1)
    best[some] = update(rule, blind, codes[some])
    as_new = best.argmax(axis=1), best.max(axis=1)
    return {"unseen": some, "in_pool": in_pool, "as_new": as_new, "update": rule}


def reported(state: State) -> Audit | None:
    """Return the audit that the report is about.

    One replaces another once its first draw is answered, or as many rows as that has.
    """
    current, size = None, 0
    for audit in state.audits:
        sample = audit.sample(state.answers)
        has_label = any(state.answers.get(r, OPEN).label is not None for r in sample)
        n_first = sum([*audit.drawn.values()][: len(audit.start.rows)])
        if has_label and len(sample) >= min(size, n_first):
            current, size = audit, len(sample)
    return current


def can_grow(state: State) -> bool:
    """Whether there is an audit, and it is of the rows that the pool has now."""
    return bool(state.audits) and state.audits[-1].start.facts["n_rows"] == state.n_rows


def goes_on(state: State) -> bool:
    """Whether a draw adds to the last audit, unless the user says otherwise."""
    return can_grow(state) and state.n_others < ROUND_SIZE
