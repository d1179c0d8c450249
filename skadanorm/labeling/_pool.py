"""The pool: what a user can ask of it. `_upkeep` has what a user tells it."""

from typing import Any, ClassVar, Self
from warnings import warn

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_integer, draw_seed
from skadanorm._base.storage import Record, Upgrade
from skadanorm._base.typing import Array
from skadanorm._data.features import for_checked_features
from skadanorm.labeling import _storage
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._audit import Audits
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._history import History
from skadanorm.labeling._learner import Index, Learner
from skadanorm.labeling._models import probability_blocks
from skadanorm.labeling._remaining import count_remaining
from skadanorm.labeling._report import AuditReport, make_report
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
        reserved = self._audits.pending(self._learner.answers)
        if find is None:
            return self._learner.suggest(int(n), reserved)
        rows = self._learner.find(int(n), self._learner.answers.code_of(find), reserved)
        self._offer_rows(rows, find)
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
        X, answers = self._learner.index.X, self._learner.answers
        audit = self._audits.current(answers)
        if audit.subject.n_rows < X.shape[0]:
            warn(
                f"The audit covers only the first {audit.subject.n_rows} rows, since "
                "the others were added after it. Audit again to cover all."
            )
        return audit.accuracy(X, answers)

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

    def _solvable(self) -> Learner:
        if len(self._learner.answers.classes) < 2:
            raise NotFittedError(
                "A model needs labels of at least two classes, and the pool has "
                f"{len(self._learner.answers.classes)}. Call rows = pool.suggest(n), "
                "label them, and pass them to pool.add(rows, labels)."
            )
        return self._learner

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
