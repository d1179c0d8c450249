"""What a user tells a pool: labels, skips, new names and new rows."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from skadanorm._base.storage import StoredMixin
from skadanorm._base.typing import Array
from skadanorm.labeling._answers import Answers, read_positions
from skadanorm.labeling._audit import Audits
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._history import History
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._template import read_rows, with_renamed_classes


class PoolUpkeep(StoredMixin):
    """The half of LabelPool that takes answers. A failed call changes nothing."""

    _encoder: Encoder
    _learner: Learner
    _audits: Audits
    _history: History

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
        before, unlabeled = self._learner.answers, self._learner.template.unlabeled
        answers = before.with_labels(self._positions(rows), labels, unlabeled)
        return self._take(answers, answers.renames_since(before))

    def skip(self, rows: Any) -> Self:
        """Never suggest or audit these rows. They can still be labeled.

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

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.skip([1, 3]).unskip(1).skipped_
        array([3])
        """
        return self._take(self._learner.answers.without_skips(self._positions(rows)))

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

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.rename({"low": "small"}).y_.tolist()
        ['small', None, 'high', None]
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

        Examples
        --------
        >>> from skadanorm.labeling import LabelPool
        >>> pool = LabelPool([[0], [1], [8], [9]], ["low", None, "high", None])
        >>> pool.extend([[4], [5]], ["middle", None])
        <LabelPool of 6 rows: 3 labeled in 3 classes, 0 skipped>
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

    def _positions(self, rows: Any) -> Array:
        return read_positions(rows, len(self._learner.index))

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
