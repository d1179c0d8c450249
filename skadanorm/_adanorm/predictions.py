"""The estimator's methods that predict."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skadanorm._adanorm.inputs import read_intercept
from skadanorm._adanorm.losses import decision_scores, log_probabilities
from skadanorm._adanorm.model import LOCK, Model
from skadanorm._base.predictions import agreeing_with, winners
from skadanorm._base.typing import Array
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_accuracy
from skadanorm._data.labels import read_labels, require_complete


class PredictionsMixin:
    """Turns the `_model` of an estimator into scores, labels and probabilities."""

    _model: Model

    def decision_function(self, X: Any) -> Array:
        """Return the linear scores.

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
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier(random_state=0).fit(X, y)
        >>> model.decision_function([[-3.0], [3.0]]).round()
        array([-2.,  2.])
        """
        scores, _ = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row.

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
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier(random_state=0).fit(X, y)
        >>> model.predict([[-3.0], [3.0]])
        array([0, 1])
        """
        scores, classes = self._scores(X)
        return classes[winners(scores)]

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of each class's probability, which is always finite.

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
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier(random_state=0).fit(X, y)
        >>> model.predict_log_proba([[0.0]]).round(1)
        array([[-0.7, -0.7]])
        """
        scores, _ = self._scores(X)
        return agreeing_with(scores, log_probabilities(scores, self._model.loss))

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`.

        Examples
        --------
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier(random_state=0).fit(X, y)
        >>> model.predict_proba([[1.0]]).round(1)
        array([[0.4, 0.6]])
        """
        scores, _ = self._scores(X)
        logs = log_probabilities(scores, self._model.loss)
        return agreeing_with(scores, np.exp(logs, out=logs))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        accuracy : float
            The weighted share of rows that are predicted right.

        Examples
        --------
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier(random_state=0).fit(X, y)
        >>> round(model.score(X, y), 2)
        0.67
        """
        check_is_fitted(self)
        require_complete(read_labels(y))
        return labeled_accuracy(self, X, y, sample_weight, None)

    def _scores(self, X: Any) -> tuple[Array, Array]:
        """Return the scores and the classes, of one model even during `partial_fit`."""
        if "_model" not in vars(self):  # spares one-row calls the tags
            check_is_fitted(self)
        X = check_features(X, self, reset=False, allow_nan=self._model.takes_nan)
        with LOCK:
            X, weights, centers = self._model.weights_for(X)
            intercept, classes = read_intercept(self), vars(self).get("classes_")
        return decision_scores(X, weights, intercept, centers), np.asarray(classes)
