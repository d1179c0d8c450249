"""The pool: it checks what users pass, and keeps what each step has worked out."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_integer, draw_seed
from skadanorm._base.storage import Record, StoredMixin, Upgrade
from skadanorm._base.typing import Array
from skadanorm._base.warnings import warn_caller
from skadanorm._data.features import for_checked_features
from skadanorm.labeling import _storage
from skadanorm.labeling._answers import Answers, read_positions
from skadanorm.labeling._audit import Audits
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._history import History
from skadanorm.labeling._learner import Index, Learner
from skadanorm.labeling._models import probability_blocks
from skadanorm.labeling._remaining import count_remaining
from skadanorm.labeling._report import AuditReport, make_report
from skadanorm.labeling._template import read_rows, read_template, with_renamed_classes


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
    _upgrades: ClassVar[dict[int, Upgrade]] = {2: _storage.from_format_2}

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        estimator: Any = None,
        random_state: Any = None,
    ) -> None:
        template = read_template(estimator)
        seed = template.random_state if random_state is None else random_state
        seed = draw_seed(seed)
        self._encoder, X = Encoder.fitted(estimator, X)
        X = read_rows(X, template, reset=True)
        answers = Answers.of(y, X.shape[0], template.unlabeled)
        self._audits, self._history = Audits(), History()
        self._learner = Learner(template, Index.of(X, template, seed), answers, seed)

    def suggest(self, n: int, *, find: Any = None) -> Array:
        """Return the rows that are most worth labelling. Asking again repeats them.

        Parameters
        ----------
        n : int
            How many rows. Smaller batches learn a little more from each label.
        find : label, default=None
            A class that has at least one label. The rows are then those most likely
            of that class, rather than those that teach the model most. Answer
            them from the first on, and they count for `remaining`.

        Returns
        -------
        rows : ndarray of shape (n,)
            Positions, the best first; fewer if fewer rows are left. None is labeled or
            skipped. Junk, copies of such rows, and the rows of an open audit come only
            when there are no others.
        """
        check_integer("n", n, at_least=0)
        reserved = self._audits.pending(self._learner.answers)
        if find is None:
            return self._learner.suggest(int(n), reserved)
        rows = self._learner.find(int(n), self._learner.answers.code_of(find), reserved)
        self._offer_rows(rows, find)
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
        """
        before, unlabeled = self._learner.answers, self._learner.template.unlabeled
        answers = before.with_labels(self._positions(rows), labels, unlabeled)
        return self._take(answers, answers.renames_since(before))

    def skip(self, rows: Any) -> Self:
        """Never suggest or audit these rows. They can still be labeled.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions. Rows like them are suggested less.

        Returns
        -------
        self : LabelPool
            The pool.
        """
        return self._take(self._learner.answers.with_skips(self._positions(rows)))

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
        """
        return self._take(self._learner.answers.without_skips(self._positions(rows)))

    def confirm(self, rows: Any) -> Self:
        """Say that these rows' labels are right.

        The model believes them fully, and they come last in `suspects`. A row stays
        confirmed until its label is changed or taken back.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions of labeled rows.

        Returns
        -------
        self : LabelPool
            The pool.
        """
        return self._take(
            self._learner.answers.with_confirmations(self._positions(rows))
        )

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
        """
        learner = self._learner
        names = learner.answers.read_names(mapping, learner.template.unlabeled)
        template = with_renamed_classes(learner.template, names)
        self._take(learner.answers.renamed(names), names)
        self._learner = replace(self._learner, template=template)
        return self

    def extend(self, X: Any, y: Any = None) -> Self:
        """Add rows after the others. Positions, labels, skips and audits stay.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_new, n_features)
            The new rows, in the form that the pool was made from. No audit or search
            has seen them, so `report` says so, and `remaining` starts afresh.
        y : array-like of shape (n_new,), default=None
            Their labels, if some have one, as `add` takes them.

        Returns
        -------
        self : LabelPool
            The pool. If the call raises, nothing has changed.
        """
        learner, answers = self._learner, self._learner.answers
        n_new = X.shape[:1] if hasattr(X, "shape") else (len(X),)
        if n_new == (0,):  # which most transformers refuse
            return self
        X = read_rows(self._encoder.transform(X), learner.template, reset=False)
        rows = len(learner.index) + np.arange(X.shape[0])
        if y is not None:
            answers = answers.with_labels(rows, y, learner.template.unlabeled)
        index = learner.index.extended(X, learner.template, learner.seed)
        self._audits, self._history = self._audits.after_change(rows), History()
        self._learner = replace(learner, index=index, answers=answers)
        return self

    def suspects(self) -> Array:
        """Rank the labels by what the other labels and rows say against them.

        Returns
        -------
        rows : ndarray of shape (n_labeled,)
            Positions of all labeled rows, the most likely wrong first, and the
            confirmed ones last.
        """
        answers = self._learner.answers
        is_confirmed = np.isin(answers.rows, answers.confirmed)
        return answers.rows[np.lexsort((-self._learner.suspicions, is_confirmed))]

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
        """
        answers, n_rows = self._learner.answers, len(self._learner.index)
        n_reserved = len(self._audits.pending(answers))
        return count_remaining(label, self._history, answers, n_rows, n_reserved)

    def audit(self, n: int) -> Array:
        """Draw rows at random to test the model, which is frozen at the first draw.

        Label them through `add`, then call `report`. Later draws add to the same audit,
        and start with its unanswered rows. A draw begins a new audit, of the model as
        it then is, if other rows have been answered or added since, or if the audit is
        fully answered and the labels have doubled. It needs labels of two classes.

        Parameters
        ----------
        n : int
            How many rows.

        Returns
        -------
        rows : ndarray of shape (n,)
            Positions of rows that are neither labeled nor skipped; fewer if fewer are
            left.
        """
        check_integer("n", n, at_least=0)
        learner = self._solvable()
        rows = self._audits.draw(
            int(n), len(learner.index), learner.answers, learner.seed
        )
        self._audit_rows(rows)
        return rows

    def report(self) -> AuditReport:
        """Return what the latest audit shows: accuracy, counts, and what to automate.

        Returns
        -------
        report : AuditReport
            The figures, with 90% intervals, and the model that they are about.

        Raises
        ------
        ValueError
            If no audited row has a label.
        """
        X, answers = self._learner.index.X, self._learner.answers
        return make_report(self._audits.current(answers), X, answers, self._encoder)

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
        """
        X, answers = self._learner.index.X, self._learner.answers
        audit = self._audits.current(answers)
        if audit.subject.n_rows < X.shape[0]:
            warn_caller(
                f"The audit covers only the first {audit.subject.n_rows} rows, since "
                "the others were added after it. Audit again to cover all."
            )
        return audit.accuracy(X, answers)

    @property
    def y_(self) -> Array:
        """A new array of the labels so far, with other rows marked as for `fit`."""
        return self._learner.answers.column(
            len(self._learner.index), self._learner.template.unlabeled
        )

    @property
    def skipped_(self) -> Array:
        """The sorted positions of the rows that were skipped and have no label."""
        return np.setdiff1d(self._learner.answers.skipped, self._learner.answers.rows)

    @property
    def suspicion_(self) -> Array:
        """For each row, the probability that its label is wrong; NaN without one."""
        suspicion = np.full(len(self._learner.index), np.nan)
        suspicion[self._learner.answers.rows] = self._learner.suspicions
        return suspicion

    @property
    def estimator_(self) -> Any:
        """The model of the labels so far. The first look after `add` solves it.

        It is a Pipeline that reads raw rows, if the pool was given one. It raises
        `NotFittedError` until two classes have a label.
        """
        return self._encoder.before(self._solvable().estimator)

    def __repr__(self) -> str:
        answers = self._learner.answers
        return (
            f"<LabelPool of {len(self._learner.index)} rows: "
            f"{len(answers.rows)} labeled in {len(answers.classes)} classes, "
            f"{len(self.skipped_)} skipped>"
        )

    def __dir__(self) -> list[str]:
        # Notebooks read every attribute that is listed, which would run the solve.
        hidden = () if self._learner.is_solved else ("estimator_", "suspicion_")
        return [name for name in super().__dir__() if name not in hidden]

    def __copy__(self) -> Self:
        # Every attribute is a value that calls replace, so the copies can share them.
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _positions(self, rows: Any) -> Array:
        return read_positions(rows, len(self._learner.index))

    def _solvable(self) -> Learner:
        if len(self._learner.answers.classes) < 2:
            raise NotFittedError(
                "A model needs labels of at least two classes, and the pool has "
                f"{len(self._learner.answers.classes)}. Call rows = pool.suggest(n), "
                "label them, and pass them to pool.add(rows, labels)."
            )
        return self._learner

    def _take(self, answers: Answers, names: dict[Any, Any] | None = None) -> Self:
        """Move on to these answers, in which some classes may have new names."""
        before, audits, history = self._learner.answers, self._audits, self._history
        if names:
            audits, history = audits.renamed(names), history.renamed(names, before)
            before = before.renamed(names)
        skips = np.setxor1d(before.asked, answers.asked)
        audits = audits.after_change(np.append(answers.changed_since(before), skips))
        self._audits, self._history = audits, history.after(before, answers)
        self._learner = replace(self._learner, answers=answers)
        return self

    def _probabilities(self, rows: Array) -> Array:
        """Return what `estimator_` says of these rows of the pool."""
        model = for_checked_features(self._solvable().estimator)
        return np.vstack([*probability_blocks(model, self._learner.index.X, rows)])

    def _offer_rows(self, rows: Any, label: Any) -> None:
        """Note rows that a search showed, here or in a copy of the pool."""
        answers = self._learner.answers
        label = answers.classes.tolist()[answers.code_of(label)]
        self._history = self._history.with_offer(self._positions(rows), label)

    def _audit_rows(self, rows: Any) -> None:
        """Note rows that `audit` drew, here or in a pool with the same answers."""
        learner, rows = self._solvable(), self._positions(rows)
        if len(rows):
            self._audits = self._audits.with_draw(
                rows, lambda: learner.estimator, len(learner.index), learner.answers
            )
            pending = self._audits.pending(learner.answers)
            self._history = self._history.with_offer(pending, None)

    def _to_records(self, attributes: Record) -> Record:
        return {
            "estimator": self._learner.template,
            "seed": self._learner.seed,
            **self._learner.index.to_record(),
            "encoder": _storage.fields_of(self._encoder),
            "answers": _storage.fields_of(self._learner.answers),
            "audits": _storage.audits_to_record(self._audits),
            "history": _storage.history_to_record(self._history),
        }

    def _from_records(self, stored: Record) -> Record:
        template, answers = stored["estimator"], Answers(**stored["answers"])
        index = Index.from_record(stored, template)
        return {
            "_encoder": Encoder(**stored["encoder"]),
            "_learner": Learner(template, index, answers, stored["seed"]),
            "_audits": _storage.audits_from_record(stored["audits"]),
            "_history": _storage.history_from_record(stored["history"]),
        }
