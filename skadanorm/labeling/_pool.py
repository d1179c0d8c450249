"""The pool: it checks what users pass, and keeps what each step has worked out."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from skadanorm._base.parameters import check_integer, draw_seed
from skadanorm._base.predictions import winners
from skadanorm._base.storage import Record, StoredMixin
from skadanorm._base.typing import Array
from skadanorm._data.features import check_features
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.model.settings import Settings, read_settings, with_class_shares
from skadanorm.labeling._answers import Answers, read_positions
from skadanorm.labeling._audit import Audits, draw_rows
from skadanorm.labeling._learner import Index, Learner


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
        template = _template(estimator)
        settings = read_settings(template)
        _check_shares(settings, template.class_prior)
        seed = template.random_state if random_state is None else random_state
        seed = draw_seed(seed)
        X = check_features(X, template, allow_nan=settings.metric == "learned")
        answers = Answers.of(y, X.shape[0], template.unlabeled)
        self._audits = Audits.none()
        self._learner = Learner(template, Index.of(X, template, seed), answers, seed)

    def suggest(self, n: int) -> Array:
        """Return the rows that are most worth labelling. The pool does not change.

        Parameters
        ----------
        n : int
            How many rows. Smaller batches learn a little more from each label.

        Returns
        -------
        rows : ndarray of shape (n,)
            Positions, the best first; fewer if fewer rows are left. None is labeled or
            skipped. Junk, copies of such rows, and the rows of an open audit come only
            when there are no others.
        """
        check_integer("n", n, at_least=0)
        reserved = self._audits.pending(self._learner.answers)
        return self._learner.suggest(int(n), reserved)

    def add(self, rows: Any, labels: Any) -> Self:
        """Record labels: of new classes too, or in place of earlier ones.

        Parameters
        ----------
        rows : int or array-like of shape (n,)
            Positions of any rows, suggested or not.
        labels : label or array-like of shape (n,)
            One for each row. The marker of unlabeled rows, by default None or -1, takes
            a label back.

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

    def suspects(self) -> Array:
        """Rank the labels by what the other labels and rows say against them.

        Returns
        -------
        rows : ndarray of shape (n_labeled,)
            Positions of all labeled rows, the most likely wrong first.
        """
        suspicions = self._learner.suspicions
        return self._learner.answers.rows[np.argsort(-suspicions, kind="stable")]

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
        estimator = self.estimator_
        rows = draw_rows(
            len(self._learner.index), self._learner.answers, int(n), self._learner.seed
        )
        if len(rows):
            # Not through predict, which would miss a data frame's column names.
            scores = estimator._expansion().scores(self._learner.index.X[rows], None)
            predictions = estimator.classes_[winners(scores)]
            self._audits = self._audits.with_draw(
                rows, predictions, self._learner.answers
            )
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
            f"{len(answers.skipped)} skipped>"
        )

    def __dir__(self) -> list[str]:
        # Notebooks read every attribute that is listed, which would run the solve.
        is_pending = not self._learner.is_solved
        return [n for n in super().__dir__() if not (is_pending and n == "estimator_")]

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


def _template(estimator: Any) -> BudgetedS3VMClassifier:
    """Return an unfitted copy of the estimator, if the pool can work with it."""
    if estimator is None:
        return BudgetedS3VMClassifier()
    if not isinstance(estimator, BudgetedS3VMClassifier):
        raise TypeError(
            f"estimator must be a BudgetedS3VMClassifier or None, got {estimator!r}. "
            "Apply a pipeline's transformers to X first."
        )
    if estimator.solver == "sgd":
        raise ValueError(
            "LabelPool needs solver='spectral': solver='sgd' has no posterior by which "
            "to choose rows."
        )
    return clone(estimator)


def _check_shares(settings: Settings, prior: Any) -> None:
    """Refuse bad shares now, rather than after hours of labelling."""
    labels = list(prior.keys()) if hasattr(prior, "keys") else range(np.size(prior))
    with_class_shares(settings, prior, np.array(labels))


def _fields(state: Any) -> Record:
    return {field.name: getattr(state, field.name) for field in fields(state)}
