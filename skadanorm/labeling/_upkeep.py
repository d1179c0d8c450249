"""What a user tells a pool: labels, skips, new names and new rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock
from typing import Any, Self
from warnings import warn

import numpy as np

from skadanorm._base.storage import StoredMixin
from skadanorm._base.typing import Array
from skadanorm._data.labels import marker_given_classes
from skadanorm.labeling._answers import Answers, check_classes, read_positions
from skadanorm.labeling._copies import for_copies, number_texts
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._guesses import Guesses
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._log import (
    OPEN,
    SKIPPED,
    Answer,
    Event,
    Log,
    answer_events,
    as_step,
)
from skadanorm.labeling._template import read_rows


class PoolUpkeep(StoredMixin):
    """The half of LabelPool that writes its log. A failed call changes nothing."""

    _log: Log
    _learner: Learner  # of the log's answers
    _encoder: Encoder
    _marks_by_missing: bool  # the user's y did, so `y_` does too
    _texts: Array | None  # see `_copies`
    _lock: RLock  # a notebook runs widgets and cells on different threads
    _file: Any = None  # an AnswersFile, which gets every event before the pool does

    def add(self, rows: Any, labels: Any) -> Self:
        """Record labels: of new classes too, or in place of earlier ones.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions of any rows, suggested or not.
        labels : label or array-like of shape (n,)
            One for each row, or one for all. The marker of unlabeled rows, by default
            None or -1, takes a label back.

        Returns
        -------
        self : LabelPool
            The pool. If the call raises, nothing has changed.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.add([1, 3], ["low", "high"]).y_.tolist()
        ['low', 'low', 'high', 'high']
        """
        with self._writing() as answers:
            unlabeled = self._learner.template.unlabeled
            self._record(answers.changes(self._positions(rows), labels, unlabeled))
        return self

    def skip(self, rows: Any) -> Self:
        """Never suggest or audit these rows. A label, old or new, overrides a skip.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions. Rows similar to a skipped row are suggested less often.

        Returns
        -------
        self : LabelPool
            The pool.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.skip(1).suggest(2)
        array([3])
        """
        return self._replace_answers(rows, OPEN, SKIPPED)

    def unskip(self, rows: Any) -> Self:
        """Let skipped rows be suggested and audited again.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions, such as `skipped_`. Rows that are not skipped stay as they are.

        Returns
        -------
        self : LabelPool
            The pool.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.skip([1, 3]).unskip(1).skipped_
        array([3])
        """
        return self._replace_answers(rows, SKIPPED, OPEN)

    def confirm(self, rows: Any) -> Self:
        """Say that these rows' labels are right.

        They come last in `suspects`, and a model of up to 1,000 labels believes them
        fully. A row stays confirmed until its label is changed or taken back.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions of labeled rows.

        Returns
        -------
        self : LabelPool
            The pool.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.confirm(0).suspects()
        array([2, 0])
        """
        with self._writing() as answers:
            rows = np.unique(self._positions(rows))
            if len(unlabeled := np.setdiff1d(rows, answers.rows)):
                raise ValueError(
                    f"Row {unlabeled[0]} has no label to confirm. Give it one with add."
                )
            by_row = answers.by_row
            self._record(
                [Event("confirm", (r,), by_row[r].label) for r in rows.tolist()]
            )
        return self

    def rename(self, mapping: Any) -> Self:
        """Give classes new names, or merge them.

        Parameters
        ----------
        mapping : dict
            From old labels to new ones, all applied at once. Classes that end with the
            same name are merged. The estimator's `class_prior` and `class_weight`
            follow: a merged class gets the sum of the shares, and the mean weight.

        Returns
        -------
        self : LabelPool
            The pool. If the call raises, nothing has changed.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.rename({"low": "small"}).y_.tolist()
        ['small', None, 'high', None]
        """
        with self._writing() as answers:
            classes = self._learner.classes.tolist()
            names = answers.read_names(mapping, classes)
            self._check_names([names.get(label, label) for label in classes])
            event = Event("rename", value=tuple(names.items()))
            self._record([event] if names else [])
        return self

    def extend(self, X: Any, y: Any = None, guesses: Any = None) -> Self:
        """Add rows after the others. Positions, labels, skips and audits stay.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_new, n_features)
            The new rows, in the form that the pool was made from. No audit or search
            has seen them, so `report` says so, and `remaining` starts afresh.
        y : array-like of shape (n_new,), default=None
            Their labels, if some have one, as `add` takes them.
        guesses : array-like of shape (n_new,), default=None
            Their guesses, as the pool takes them.

        Returns
        -------
        self : LabelPool
            The pool. If the call raises, nothing has changed.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.extend([[4], [5]], ["middle", None])
        <LabelPool of 6 rows: 3 labeled in 3 classes, 0 skipped>
        """
        if (X.shape[:1] if hasattr(X, "shape") else (len(X),)) == (0,):
            return self  # most transformers would refuse it
        texts = number_texts(X)
        X = read_rows(self._encoder.transform(X), self._learner.template, reset=False)
        with self._writing() as answers:
            learner = self._learner
            rows = len(learner.index) + np.arange(X.shape[0])
            unlabeled = learner.template.unlabeled
            events = [] if y is None else answers.changes(rows, y, unlabeled)
            index = learner.index.extended(X, learner.template, learner.seed)
            log = Log.of(self._log.events, len(index)).then(as_step(events))
            later = Guesses.of(guesses, len(rows), unlabeled)
            joined = learner.guesses.then(
                later, learner.classes, len(log.state.renames)
            )
            grown = Learner(
                learner.template,
                index,
                [*learner.sizes, len(index)],
                learner.seed,
                log.state,
                joined,
            )
            joined.warn_of_strays(grown.guess_codes, rows[0])
            if self._file:
                warn(
                    f"{self._file.path.name} cannot name the new rows, so it gets no "
                    "more answers until you make a new widget that shows all rows."
                )
            self._learner = grown
            old = self._texts
            self._texts = (
                None if old is None or texts is None else np.append(old, texts)
            )
            self._file = None
            self._commit(log)
        return self

    @property
    def y_(self) -> Array:
        """A new array of the labels so far, with other rows marked as for `fit`."""
        learner = self._learner
        return learner.answers.column(
            len(learner.index), learner.template.unlabeled, self._marks_by_missing
        )

    @property
    def guesses_(self) -> Array:
        """Each row's guess under today's name of its class, or None."""
        learner = self._learner
        return np.array([*learner.classes.tolist(), None], object)[learner.guess_codes]

    @property
    def classes_(self) -> Array:
        """The classes of the labels and guesses so far, sorted."""
        return self._learner.classes.copy()

    @property
    def skipped_(self) -> Array:
        """The sorted positions of the rows that are skipped."""
        return self._learner.answers.skipped

    def _positions(self, rows: Any) -> Array:
        return read_positions(rows, len(self._learner.index))

    def _replace_answers(self, rows: Any, old: Answer, new: Answer) -> Self:
        with self._writing() as answers:
            rows = self._positions(rows).tolist()
            rows = [row for row in rows if answers.by_row.get(row, OPEN) == old]
            self._record(answer_events(dict.fromkeys(rows, new)))
        return self

    def _check_names(self, labels: list[Any]) -> None:
        unlabeled = self._learner.template.unlabeled
        check_classes(
            labels, marker_given_classes(unlabeled, self._learner.answers.classes)
        )

    @contextmanager
    def _writing(self) -> Iterator[Answers]:
        """Be the only writer, and up to date with the file's other writers."""
        with self._lock:
            if self._file:
                self._commit(self._file.follow(self._log, self._check))
            yield self._learner.answers

    def _subscribe(self, file: Any) -> None:
        """Take in the file's events, and keep the whole log in it from now on."""
        with self._lock:
            self._commit(file.follow(self._log, self._check))
            self._file = file

    def _record(self, events: list[Event]) -> str:
        """While `_writing`, save and apply events as one step, and return its name."""
        if events and self._texts is not None:
            events = events + for_copies(events, self._log.state, self._texts)
        events = as_step(events)
        log = self._log.then(events)
        self._check_guesses(log)
        if self._file and events:
            self._file.save(log)
        self._commit(log)
        return events[0].step if events else ""

    def _check(self, log: Log) -> None:
        labels, unlabeled = [*+log.state.counts], self._learner.template.unlabeled
        check_classes(labels, marker_given_classes(unlabeled, np.array(labels)))
        self._check_guesses(log)

    def _check_guesses(self, log: Log) -> None:
        self._learner.guesses.classes([*+log.state.counts], log.state.renames)

    def _commit(self, log: Log) -> None:
        learner, state = self._learner, log.state
        if log is not self._log and not learner.is_of(state):
            learner = replace(learner, state=state)
        self._log, self._learner = log, learner
