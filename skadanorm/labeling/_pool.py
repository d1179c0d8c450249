"""The pool: it checks what users pass, and keeps what each step has worked out."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_integer, draw_seed
from skadanorm._base.storage import Record, StoredMixin
from skadanorm._base.typing import Array
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm.labeling._answers import Answers, read_positions
from skadanorm.labeling._audit import Audits, draw_rows
from skadanorm.labeling._learner import Index, Learner
from skadanorm.labeling._models import probabilities
from skadanorm.labeling._template import read_rows, read_template, with_renamed_classes


class LabelPool(StoredMixin):
    """Rows to be labeled: which to label next, the model so far, and how good it is.

    Rows are always named by their position in `X`, never by a data frame's index.
    See :doc:`/labeling`.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, as numbers. A C-ordered array in float32 or float64, such as a memory
        map, is not copied, and must not change afterwards.
    y : array-like of shape (n_samples,), default=None
        The labels so far, with the other rows marked as the estimator's `unlabeled`
        says.
    estimator : BudgetedS3VMClassifier, default=None
        The parameters of the model; None for the defaults. It is cloned.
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

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        estimator: BudgetedS3VMClassifier | None = None,
        random_state: Any = None,
    ) -> None:
        template = read_template(estimator)
        seed = template.random_state if random_state is None else random_state
        seed = draw_seed(seed)
        X = read_rows(X, template, reset=True)
        answers = Answers.of(y, X.shape[0], template.unlabeled)
        self._audits = Audits.none()
        self._learner = Learner(template, Index.of(X, template, seed), answers, seed)

    def suggest(self, n: int, *, find: Any = None) -> Array:
        """Return the rows that are most worth labelling. The pool does not change.

        Parameters
        ----------
        n : int
            How many rows. Smaller batches learn a little more from each label.
        find : label, default=None
            A class that has at least one label. The rows are then those most likely
            of that class, rather than those that teach the model most.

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
        return self._learner.find(int(n), self._learner.answers.code_of(find), reserved)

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
        positions = read_positions(rows, len(self._learner.index))
        answers = self._learner.answers.with_labels(
            positions, labels, self._learner.template.unlabeled
        )
        self._learner = replace(self._learner, answers=answers)
        return self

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
        answers = self._learner.answers.with_skips(
            read_positions(rows, len(self._learner.index))
        )
        self._learner = replace(self._learner, answers=answers)
        return self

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
        answers = self._learner.answers.without_skips(
            read_positions(rows, len(self._learner.index))
        )
        self._learner = replace(self._learner, answers=answers)
        return self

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
        answers = self._learner.answers.with_confirmations(
            read_positions(rows, len(self._learner.index))
        )
        self._learner = replace(self._learner, answers=answers)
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
        """
        learner = self._learner
        names = learner.answers.read_names(mapping, learner.template.unlabeled)
        template = with_renamed_classes(learner.template, names)
        answers = learner.answers.renamed(names)
        predictions = [names.get(label, label) for label in self._audits.predictions]
        self._audits = replace(self._audits, predictions=np.array(predictions, object))
        self._learner = replace(learner, template=template, answers=answers)
        return self

    def extend(self, X: Any, y: Any = None) -> Self:
        """Add rows after the others. Positions, labels, skips and audits stay.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_new, n_features)
            The new rows, in the form that the pool was made from.
        y : array-like of shape (n_new,), default=None
            Their labels, if some have one, as `add` takes them.

        Returns
        -------
        self : LabelPool
            The pool. If the call raises, nothing has changed.
        """
        learner = self._learner
        X, answers = read_rows(X, learner.template, reset=False), learner.answers
        if y is not None:
            rows = len(learner.index) + np.arange(X.shape[0])
            answers = answers.with_labels(rows, y, learner.template.unlabeled)
        if X.shape[0]:
            index = learner.index.extended(X, learner.template, learner.seed)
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

    def audit(self, n: int) -> Array:
        """Draw rows at random, and note what the model says of them now.

        Label them through `add`, then call `accuracy`. Another call starts with those
        that are still unanswered. It needs labels of two classes, as `estimator_` does.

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
        rows = draw_rows(
            len(self._learner.index), self._learner.answers, int(n), self._learner.seed
        )
        self._audit_rows(rows)
        return rows

    def accuracy(self) -> Bunch:
        """Return how often the model was right on the audited rows that have a label.

        Each is scored by the model as it was when the row was drawn. Audits add up,
        but one is left out once a later one has tested a model with more than twice
        the labels, not counting audited ones.

        Returns
        -------
        accuracy : Bunch
            ``estimate`` is the accuracy on the rows without a label, ``low`` and
            ``high`` bound its 90% interval, and ``n_audited`` counts the rows behind
            them.

        Raises
        ------
        ValueError
            If no audited row has a label.
        """
        return self._audits.accuracy(self._learner.answers)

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
    def estimator_(self) -> BudgetedS3VMClassifier:
        """The model of the labels so far. The first look after `add` solves it.

        It raises `NotFittedError` until two classes have a label.
        """
        if len(self._learner.answers.classes) < 2:
            raise NotFittedError(
                "A model needs labels of at least two classes, and the pool has "
                f"{len(self._learner.answers.classes)}. Call rows = pool.suggest(n), "
                "label them, and pass them to pool.add(rows, labels)."
            )
        return self._learner.estimator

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

    def _probabilities(self, rows: Array) -> Array:
        """Return what `estimator_` says of these rows of the pool."""
        return probabilities(self.estimator_, self._learner.index.X, rows)

    def _audit_rows(self, rows: Array) -> None:
        """Note rows that `audit` drew, here or in a pool with the same answers."""
        estimator = self.estimator_
        if len(rows):
            predictions = estimator.classes_[self._probabilities(rows).argmax(axis=1)]
            self._audits = self._audits.with_draw(
                rows, predictions, self._learner.answers
            )

    def _to_records(self, attributes: Record) -> Record:
        return {
            "estimator": self._learner.template,
            "seed": self._learner.seed,
            **self._learner.index.to_record(),
            "answers": _fields(self._learner.answers),
            "audits": _fields(self._audits),
        }

    def _from_records(self, stored: Record) -> Record:
        template = stored["estimator"]
        index, answers = (
            Index.from_record(stored, template),
            Answers(**stored["answers"]),
        )
        return {
            "_learner": Learner(template, index, answers, stored["seed"]),
            "_audits": Audits(**stored["audits"]),
        }


def _fields(state: Any) -> Record:
    return {field.name: getattr(state, field.name) for field in fields(state)}
