"""The pool: each call either reads its log, or adds events to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from threading import RLock
from typing import Any, Self
from warnings import warn

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_flag, check_integer, draw_seed
from skadanorm._base.storage import Record, StoredMixin
from skadanorm._base.typing import Array
from skadanorm.labeling import _old_formats
from skadanorm.labeling._answers import Answers, check_classes, read_positions, read_y
from skadanorm.labeling._audit import HOW_TO_AUDIT, Subject, can_grow, goes_on, reported
from skadanorm.labeling._copies import for_copies, number_texts, repeats
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._figures import make_report
from skadanorm.labeling._guesses import Guesses
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._log import (
    OPEN,
    SKIPPED,
    Answer,
    Audit,
    Event,
    Log,
    as_step,
    search_event,
)
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._remaining import count_remaining
from skadanorm.labeling._report import AuditReport
from skadanorm.labeling._template import read_rows, read_template


class LabelPool(StoredMixin):
    """Rows to be labeled: which to label next, the model so far, and how good it is.

    Rows are always named by their position in `X`, never by a data frame's index.
    See :doc:`/labeling`.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows: numbers, or whatever a Pipeline as `estimator` reads, such as texts. A
        C-ordered array in float32 or float64, such as a memory map, is not copied, and
        must not change afterwards.
    y : array-like of shape (n_samples,), default=None
        The labels so far, with the other rows marked as the estimator's `unlabeled`
        says.
    guesses : array-like of shape (n_samples,), default=None
        A class for each row from a language model, rules or an old model; None or -1
        for none. They are evidence, and the labels show how far to believe them. Case,
        spaces and quotes do not matter, and refusals and other stray texts are set
        aside with a warning. See :doc:`/guesses`.
    estimator : BudgetedS3VMClassifier or Pipeline, default=None
        The parameters of the model; None for the defaults. It is cloned. A Pipeline
        must end in a BudgetedS3VMClassifier, and its transformers are fitted once, on
        all rows and without labels.
        ``class_prior="labels"`` becomes "estimate", since chosen labels are no fair
        sample.
    random_state : int, RandomState or None, default=None
        Seeds the sketch, the suggestions and the audits. None takes the estimator's.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skadanorm.labeling import LabelPool
    >>> X, y = make_blobs(300, n_features=5, centers=4, random_state=0)
    >>> pool = LabelPool(X, random_state=0)
    >>> rows = pool.suggest(4)
    >>> pool.add(rows, y[rows]).estimator_.score(X, y)
    1.0
    """

    __module__ = "skadanorm.labeling"
    _upgrades = _old_formats
    _subjects: dict[Any, Subject]  # the audits' models, by `Audit.name`
    _file: Any = None  # an AnswersFile, which gets every event before the pool does

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        guesses: Any = None,
        estimator: Any = None,
        random_state: Any = None,
    ) -> None:
        template = read_template(estimator)
        seed = template.random_state if random_state is None else random_state
        seed = draw_seed(seed)
        self._texts = number_texts(X)
        self._encoder, X = Encoder.fitted(estimator, X)
        X = read_rows(X, template, reset=True)
        n_rows = X.shape[0]
        events, self._marks_by_missing = read_y(y, n_rows, template.unlabeled)
        log = Log.of(as_step(events), n_rows)
        guesses = Guesses.of(guesses, n_rows, template.unlabeled)
        index, self._subjects = Index.of(X, template, seed), {}
        self._learner = Learner(template, index, [n_rows], seed, log, guesses)
        self._lock = RLock()  # a notebook runs widgets and cells on different threads
        guesses.warn_of_strays(self._learner.guess_codes)

    def suggest(self, n: int, *, find: Any = None) -> Array:
        """Return the rows that are most worth labelling. Asking again repeats them.

        Parameters
        ----------
        n : int
            How many rows. Smaller batches learn a little more from each label.
        find : label, default=None
            A class that has at least one label. The rows are then those most likely
            of that class, rather than those that teach the model most. Answer
            them from the first on, and they count for `remaining`. In a pool of
            texts, a repeated text is shown once, and its copies get its answer.

        Returns
        -------
        rows : ndarray of shape (n,)
            Positions, the best first; fewer if fewer rows are left. None is labeled or
            skipped. The rows of an open audit come only when there are no others. So
            do junk and copies of answered rows, except in a search.

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.suggest(1, find="high")
        array([3])
        """
        check_integer("n", n, at_least=0)
        learner = self._learner
        reserved = learner.log.state.pending()
        if find is None:
            return learner.suggest(int(n), reserved)
        label = learner.answers.classes.tolist()[learner.answers.code_of(find)]
        hidden = repeats(self._texts, learner.answers.asked, reserved)
        rows = learner.find(int(n), label, np.append(reserved, hidden))
        rows = rows[~np.isin(rows, hidden)]
        with self._writing():
            self._record([search_event(rows.tolist(), label, len(learner.index))])
        return rows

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

        They come last in `suspects`, and the model no longer doubts them. A row stays
        confirmed until its label is changed or taken back.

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
            labels = {row: answers.by_row[row].label for row in rows.tolist()}
            self._record([Event("confirm", (r,), label) for r, label in labels.items()])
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
            self._record([self._learner.renaming(names)] if names else [])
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
            Their guesses, from the pool's source. They follow earlier renames.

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
            learner, unlabeled = self._learner, self._learner.template.unlabeled
            rows = len(learner.index) + np.arange(X.shape[0])
            events = [] if y is None else answers.changes(rows, y, unlabeled)
            later = Guesses.of(guesses, len(rows), unlabeled)
            learner = learner.extended(X, as_step(events), later)
            learner.guesses.warn_of_strays(learner.guess_codes, rows[0])
            if self._file:
                warn(
                    f"{self._file.path.name} cannot name the new rows, so it gets no "
                    "more answers until you make a new widget that shows all rows."
                )
            old = self._texts
            texts = None if old is None or texts is None else np.append(old, texts)
            self._learner, self._texts, self._file = learner, texts, None
        return self

    def suspects(self) -> Array:
        """Rank the labels by what the other labels and rows say against them.

        Returns
        -------
        rows : ndarray of shape (n_labeled,)
            Positions of all labeled rows, the most likely wrong first, and the
            confirmed ones last.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> pool.add(7, 1 - y[7]).suspects()[:1]
        array([7])
        """
        learner, answers = self._learner, self._learner.answers
        return answers.rows[np.lexsort((-learner.suspicions, answers.is_confirmed))]

    def remaining(self, label: Any) -> Bunch:
        """Return how many rows of a class are found, and how many may be left.

        It reads the answers to ``suggest(n, find=label)`` and to `audit`, and not the
        model's probabilities. It assumes that the search finds the rows that are left
        at least as fast as random reading would. See :doc:`/finding`.

        Parameters
        ----------
        label : label
            A class that has at least one label.

        Returns
        -------
        remaining : Bunch
            ``found`` counts the rows with that label, and ``estimate`` is a rough
            figure for those of the class that have no label yet. They are at most
            ``high``, 9 times in 10. Skipped rows count towards it, and without such
            answers it is all rows that have no label.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.suggest(200, find=0)
        >>> left = pool.add(rows, y[rows]).remaining(0)
        >>> left.found, left.high
        (150, 4)
        """
        return count_remaining(label, self._log.state)

    def audit(self, n: int, *, new: bool | None = None) -> Array:
        """Draw rows at random to test the model, which is frozen at the first draw.

        Label them through `add`, then call `report`. Later draws add to the same audit,
        and start with its unanswered rows. It needs two classes.

        Parameters
        ----------
        n : int
            How many rows.
        new : bool, default=None
            True begins a new audit, of the model as it is now, and False adds to the
            last one. None begins a new one only if you have gone back to training, by
            answering 10 other rows. After `extend`, a draw always begins a new audit.
            `report` stays with the old audit until the new one's rows are answered.

        Returns
        -------
        rows : ndarray of shape (n,)
            Positions of rows that are neither labeled nor skipped; fewer if fewer are
            left.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> pool.add(rows, y[rows]).report().n_audited
        100
        """
        check_integer("n", n, at_least=0)
        check_flag("new", False if new is None else new)
        with self._writing():
            learner, state = self._learner, self._log.state
            adds = goes_on(state) if new is None else can_grow(state) and not new
            audit = state.audits[-1] if adds else None
            if audit is None and n not in learner.subjects:
                learner.subjects[n] = Subject.of(learner, int(n))
            subject = self._subject(audit) if audit else learner.subjects[n]
            rows = tuple(subject.draw(int(n), audit, state, learner.seed))
            if rows and audit:
                self._record([Event("draw", rows, audit.start.step)])
            elif rows:
                self._record([Event("audit", rows, None, subject.facts(learner, rows))])
                name = self._log.state.audits[-1].name
                self._subjects = self._subjects_in_use() | {name: subject}
            return self._log.state.pending()[: int(n)]

    def report(self) -> AuditReport:
        """Return what the audit shows: accuracy, counts, and what to automate.

        Returns
        -------
        report : AuditReport
            The figures, with 90% intervals, and the model that they are about.

        Raises
        ------
        ValueError
            If no audited row has a label.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> pool.add(rows, y[rows]).report().classes[0].count.estimate
        150.0
        """
        subject, sample, learner = self._audited()
        return make_report(subject, sample, learner, self._encoder)

    def accuracy(self) -> Bunch:
        """Return the accuracy that `report` gives, without its pass over all rows.

        Returns
        -------
        accuracy : Bunch
            ``estimate`` is the audited model's accuracy on the rows that had no label,
            ``low`` and ``high`` bound its 90% interval, and ``n_audited`` counts the
            labeled rows behind them.

        Raises
        ------
        ValueError
            If no audited row has a label.

        Examples
        --------
        >>> from sklearn.datasets import make_blobs
        >>> from skadanorm.labeling import LabelPool
        >>> X, y = make_blobs(300, n_features=5, centers=2, random_state=0)
        >>> pool = LabelPool(X, random_state=0).add(range(20), y[:20])
        >>> rows = pool.audit(100)
        >>> accuracy = pool.add(rows, y[rows]).accuracy()
        >>> accuracy.estimate, round(accuracy.low, 2)
        (1.0, 0.97)
        """
        subject, sample, learner = self._audited()
        if subject.n_rows < len(learner.index):
            warn(
                f"The audit covers only the first {subject.n_rows} rows, since "
                "the others were added after it. Audit again to cover all."
            )
        return subject.on_unseen().accuracy(sample, learner)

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

    @property
    def suspicion_(self) -> Array:
        """For each row, the probability that its label is wrong; NaN without one."""
        learner = self._learner
        suspicion = np.full(len(learner.index), np.nan)
        suspicion[learner.answers.rows] = learner.suspicions
        return suspicion

    @property
    def probabilities_(self) -> Array:
        """For each row, the probability of each of `classes_`.

        They come from the labels, the features and the guesses. A labeled row has its
        label. It raises `NotFittedError` until there are two classes.
        """
        learner = self._learner
        probabilities = learner.probabilities(np.arange(len(learner.index)))
        certain = np.eye(len(learner.classes))
        probabilities[learner.answers.rows] = certain[learner.codes]
        return probabilities

    @property
    def estimator_(self) -> Any:
        """A copy of the model so far. The first look after `add` solves it.

        It is a Pipeline that reads raw rows, if the pool was given one. It raises
        `NotFittedError` until two classes have a label or a guess.
        """
        return self._encoder.before(deepcopy(self._learner.estimator))

    def __repr__(self) -> str:
        answers = self._learner.answers
        return (
            f"<LabelPool of {len(self._learner.index)} rows: "
            f"{len(answers.rows)} labeled in {len(answers.classes)} classes, "
            f"{len(self.skipped_)} skipped>"
        )

    def __dir__(self) -> list[str]:
        # Notebooks read every attribute that is listed, which would run the solve.
        is_solved = "estimator" in vars(self._learner)
        hidden = ["probabilities_"] + (
            [] if is_solved else ["estimator_", "suspicion_"]
        )
        return [name for name in super().__dir__() if name not in hidden]

    def __copy__(self) -> Self:
        # Calls replace the attributes, so copies can share them. A file has one pool.
        twin = type(self).__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self), _lock=RLock(), _file=None)
        return twin

    def _positions(self, rows: Any) -> Array:
        return read_positions(rows, len(self._learner.index))

    def _replace_answers(self, rows: Any, old: Answer, new: Answer) -> Self:
        with self._writing() as answers:
            rows = self._positions(rows).tolist()
            rows = [row for row in rows if answers.by_row.get(row, OPEN) == old]
            self._record([Event(new.action, (row,)) for row in dict.fromkeys(rows)])
        return self

    @property
    def _log(self) -> Log:
        return self._learner.log

    def _check_names(self, labels: list[Any]) -> None:
        learner = self._learner
        check_classes(labels, learner.template.unlabeled, learner.answers.classes)

    @contextmanager
    def _writing(self, file: Any = None) -> Iterator[Answers]:
        """Be the only writer, and up to date with the file's other writers."""
        with self._lock:
            if file := file or self._file:
                log = file.follow(self._log, self._learner.following)
                self._learner = self._learner.following(log)
            yield self._learner.answers

    def _subscribe(self, file: Any) -> None:
        """Take in the file's events, and keep the whole log in it from now on."""
        with self._writing(file):
            self._file = file

    def _record(self, events: list[Event]) -> str:
        """While `_writing`, save and apply events as one step, and return its name."""
        if not events:
            return ""
        events = as_step(events + for_copies(events, self._log.state, self._texts))
        learner = self._learner.following(self._log.then(events))
        if self._file:
            self._file.save(learner.log)
        self._learner = learner
        return events[0].step

    def _subject(self, audit: Audit) -> Subject:
        if audit.name not in self._subjects:
            self._subjects[audit.name] = Subject.again(audit, self._learner)
        return self._subjects[audit.name]

    def _subjects_in_use(self) -> dict[Any, Subject]:
        state = self._log.state
        names = {audit.name for audit in (reported(state), *state.audits[-1:]) if audit}
        return {name: self._subjects[name] for name in names & self._subjects.keys()}

    def _audited(self) -> tuple[Subject, Array, Learner]:
        """Return what the report is about, its sample, and the present learner."""
        learner = self._learner
        if (audit := reported(learner.log.state)) is None:
            raise ValueError(
                "No audited row has a label yet, and chosen labels cannot tell the "
                f"accuracy. {HOW_TO_AUDIT}"
            )
        subject = self._subject(audit).renamed(audit, learner.answers)
        return subject, np.array(audit.sample(learner.log.state.answers)), learner

    def _to_records(self, attributes: Record) -> Record:
        with self._lock:
            learner, subjects = self._learner, self._subjects_in_use()
        return {
            "estimator": learner.template,
            "seed": learner.seed,
            **learner.index.to_record(),
            "encoder": vars(self._encoder),
            "guesses": learner.guesses.to_record(),
            "log": {
                "events": [*map(tuple, learner.log.events)],
                "sizes": learner.sizes,
                "marks_by_missing": self._marks_by_missing,
                "texts": self._texts,
                "subjects": [(name, s.to_record()) for name, s in subjects.items()],
            },
        }

    def _from_records(self, stored: Record) -> Record:
        template, record = stored["estimator"], stored["log"]
        index, seed = Index.from_record(stored, template), stored["seed"]
        log = Log.of([*map(Event._make, record["events"])], len(index))
        guesses = Guesses(**stored["guesses"])
        return {
            "_learner": Learner(template, index, record["sizes"], seed, log, guesses),
            "_encoder": Encoder(**stored["encoder"]),
            "_marks_by_missing": record["marks_by_missing"],
            "_subjects": {name: Subject(**s) for name, s in record["subjects"]},
            "_texts": record["texts"],
            "_lock": RLock(),
        }
