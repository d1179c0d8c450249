"""The estimator's answers for new rows."""

from typing import Any

import numpy as np

from skadanorm._base.predictions import agreeing_with, winners
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_accuracy
from skadanorm._s3vm.attributes import AttributesMixin
from skadanorm._s3vm.model.expansion import Expansion


class PredictionMixin(AttributesMixin):
    """Checks rows, and hands them to the fitted expansion."""

    classes_: Array
    n_jobs: int | None
    unlabeled: Any

    def decision_function(self, X: Any) -> Array:
        """Return the kernel expansion's scores.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes one score a row, positive for ``classes_[1]``.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.decision_function([[1], [8]]) > 0
        array([False,  True])
        """
        scores = self._scores(self._expansion(), X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.predict([[2], [7]])
        array([0, 1])
        """
        codes = winners(self._scores(self._expansion(), X))
        return self.classes_[codes]

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`, which is always finite.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.predict_log_proba([[1], [8]]).argmax(axis=1)
        array([0, 1])
        """
        expansion = self._expansion()
        scores = self._scores(expansion, X)
        return agreeing_with(scores, expansion.calibration.log_probabilities(scores))

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`. The largest is `predict`'s class.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.predict_proba([[4.5]]).round(1)  # halfway between the classes
        array([[0.5, 0.5]])
        """
        expansion = self._expansion()
        scores = self._scores(expansion, X)
        logs = expansion.calibration.log_probabilities(scores)
        return agreeing_with(scores, np.exp(logs, out=logs))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labeled rows; unlabeled rows are skipped.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked as `unlabeled` says.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        accuracy : float
            The weighted share of labeled rows that are predicted right.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.score([[1], [5], [8]], [0, -1, 0])
        0.5
        """
        self._expansion()
        return labeled_accuracy(self, X, y, sample_weight, self.unlabeled)

    def score_samples(self, X: Any) -> Array:
        """Return how like the labeled classes each row is.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Low for junk, for values far out of range, and for classes that have no
            label. Use them to rank rows: their scale differs between models. All are 0
            until two classes have a label.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.score_samples([[1], [100], [8]]).argmin().item()  # the oddest row
        1
        """
        expansion = self._expansion()
        X = self._features(expansion, X)
        in_range = expansion.metric.within_range(X, expansion.gamma)
        return expansion.familiarities(X, self.n_jobs) * in_range

    def _features(self, expansion: Expansion, X: Any) -> Matrix:
        allow_nan = expansion.metric.is_learned
        return check_features(X, self, reset=False, allow_nan=allow_nan)

    def _scores(self, expansion: Expansion, X: Any) -> Array:
        return expansion.scores(self._features(expansion, X), self.n_jobs)
