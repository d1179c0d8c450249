"""The pool: what a user can ask of it. `_upkeep` has what a user tells it."""

from copy import copy, deepcopy
from dataclasses import replace
from threading import RLock
from typing import Any, ClassVar, Self
from warnings import warn

import numpy as np
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_flag, check_integer, draw_seed
from skadanorm._base.storage import Record, Upgrade
from skadanorm._base.typing import Array
from skadanorm.labeling import _old_formats
from skadanorm.labeling._answers import read_y
from skadanorm.labeling._audit import HOW_TO_AUDIT, Subject, can_grow, goes_on, reported
from skadanorm.labeling._copies import number_texts, repeats
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._figures import make_report
from skadanorm.labeling._guesses import Guesses, like_labels, renamed_guess
from skadanorm.labeling._learner import Index, Learner
from skadanorm.labeling._log import Audit, Event, Log, as_step, renamed, search_event
from skadanorm.labeling._remaining import count_remaining
from skadanorm.labeling._report import AuditReport
from skadanorm.labeling._template import read_rows, read_template
from skadanorm.labeling._upkeep import PoolUpkeep


class LabelPool(PoolUpkeep):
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
    _upgrades: ClassVar[dict[int, Upgrade]] = {
        2: _old_formats.from_format_2,
        3: _old_formats.from_format_3,
    }
    _subjects: dict[Any, Subject]  # the audits' models, by `Audit.name`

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
        self._log, self._lock = Log.of(as_step(events), n_rows), RLock()
        guesses = Guesses.of(guesses, n_rows, template.unlabeled)
        index, self._subjects = Index.of(X, template, seed), {}
        self._learner = Learner(
            template, index, [n_rows], seed, self._log.state, guesses
        )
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
        learner, reserved = self._learner, self._pending()
        if find is None:
            return learner.suggest(int(n), reserved)
        code = learner.answers.code_of(find)
        hidden = reserved[:0]
        if self._texts is not None:
            hidden = repeats(self._texts, learner.answers.asked, reserved)
        rows = learner.find(int(n), code, np.append(reserved, hidden))
        rows, label = (
            rows[~np.isin(rows, hidden)],
            learner.answers.classes.tolist()[code],
        )
        with self._writing():
            self._record([search_event(rows.tolist(), label, len(learner.index))])
        return rows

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
        with self._lock:
            state, answers, pending = (
                self._log.state,
                self._learner.answers,
                self._pending(),
            )
        read = state.evidence.in_order()
        return count_remaining(label, read, answers, state.n_rows, len(pending))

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
            state = self._log.state
            self._draw(
                int(n), goes_on(state) if new is None else can_grow(state) and not new
            )
            return self._pending()[: int(n)]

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
        now = copy(self)
        subject, sample = now._audited()
        is_last = reported(now._log.state) is now._log.state.audits[-1]
        grows = is_last and can_grow(now._log.state)
        return make_report(subject, sample, now._learner, now._encoder, grows)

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
        now = copy(self)
        (subject, sample), X = now._audited(), now._learner.index.X
        if subject.n_rows < X.shape[0]:
            warn(
                f"The audit covers only the first {subject.n_rows} rows, since "
                "the others were added after it. Audit again to cover all."
            )
        subject = subject.on_unseen()
        return subject.accuracy(X, subject.within(sample), now._learner.answers)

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
        learner, answers = self._learner, self._learner.answers
        probabilities = np.vstack(
            [*learner.probabilities(np.arange(len(learner.index)))]
        )
        probabilities[answers.rows] = (
            answers.classes[answers.codes, None] == learner.classes
        )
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
        hidden = ["probabilities_"]
        hidden += [] if self._learner.is_solved else ["estimator_", "suspicion_"]
        return [name for name in super().__dir__() if name not in hidden]

    def __copy__(self) -> Self:
        # Calls replace the attributes, so copies can share them. A file has one pool.
        twin = type(self).__new__(type(self))
        with self._lock:
            twin.__dict__.update(self.__dict__, _lock=RLock(), _file=None)
        return twin

    def _probabilities(self, rows: Array) -> Array:
        """Return what `estimator_` says of these rows of the pool."""
        return np.vstack([*self._learner.probabilities(np.asarray(rows))])

    def _pending(self) -> Array:
        """Return the rows that the last audit has drawn, and that have no answer."""
        state = self._log.state
        return np.array(
            [r for a in state.audits[-1:] for r in a.pending(state.answers)], np.int64
        )

    def _draw(self, n: int, adds: bool) -> None:
        """While `_writing`, see to it that n rows wait for the last or a new audit."""
        learner, state = self._learner, self._log.state
        audit = state.audits[-1] if adds else None
        subject = self._subject(audit) if audit else Subject.of(learner, n)
        rows = tuple(subject.draw(n, audit, state, learner.seed))
        if rows and audit:
            self._record([Event("draw", rows, audit.start.step)])
        elif rows:
            witnesses = subject.witnesses(learner.index.X, rows)
            facts = {
                "seed": learner.seed,
                "sizes": learner.sizes,
                "witnesses": witnesses,
                "has_guesses": learner.has_guesses,
            }
            self._record([Event("audit", rows, None, facts | {"n_rows": state.n_rows})])
            state = self._log.state
            self._subjects = self._subjects_in_use() | {state.audits[-1].name: subject}

    def _subject(self, audit: Audit) -> Subject:
        if audit.name not in self._subjects:
            self._subjects[audit.name] = Subject.again(audit, self._log, self._learner)
        return self._subjects[audit.name]

    def _subjects_in_use(self) -> dict[Any, Subject]:
        state = self._log.state
        names = {audit.name for audit in (reported(state), *state.audits[-1:]) if audit}
        return {name: self._subjects[name] for name in names & self._subjects.keys()}

    def _audited(self) -> tuple[Subject, Array]:
        """Return what the report is about, and the sample."""
        audit = reported(self._log.state)
        if audit is None:
            raise ValueError(
                "No audited row has a label yet, and chosen labels cannot tell the "
                f"accuracy. {HOW_TO_AUDIT}"
            )
        subject = self._subject(audit)
        answers, names = self._learner.answers, renamed(subject.names, audit.renames)
        if subject.guessed:  # labels may since have spelled its classes otherwise
            names = [renamed_guess(name, audit.renames) for name in subject.names]
            names = like_labels(names, answers.classes.tolist())
        return replace(subject, names=names), subject.sample(audit, answers)

    def _to_records(self, attributes: Record) -> Record:
        now = copy(self)
        learner, subjects = now._learner, now._subjects_in_use()
        return {
            "estimator": learner.template,
            "seed": learner.seed,
            **learner.index.to_record(),
            "encoder": vars(now._encoder),
            "guesses": learner.guesses.to_record(),
            "log": {
                "events": [*map(tuple, now._log.events)],
                "sizes": learner.sizes,
                "marks_by_missing": now._marks_by_missing,
                "texts": now._texts,
                "subjects": [(name, s.to_record()) for name, s in subjects.items()],
            },
        }

    def _from_records(self, stored: Record) -> Record:
        template, record = stored["estimator"], stored["log"]
        index, seed = Index.from_record(stored, template), stored["seed"]
        log = Log.of([*map(Event._make, record["events"])], len(index))
        return {
            "_log": log,
            "_learner": Learner(
                template,
                index,
                record["sizes"],
                seed,
                log.state,
                Guesses(**stored["guesses"]),
            ),
            "_encoder": Encoder(**stored["encoder"]),
            "_marks_by_missing": record["marks_by_missing"],
            "_subjects": {name: Subject(**s) for name, s in record["subjects"]},
            "_texts": record["texts"],
            "_lock": RLock(),
        }
