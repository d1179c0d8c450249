"""A wrapper that shows a supervised classifier the labeled rows only."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar, Self

from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    UNUSED,
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.storage import StoredMixin
from skadanorm._base.typing import Array
from skadanorm._data import labels as _labels
from skadanorm._data.labeled_rows import (
    count_rows,
    labeled_part,
    part_to_score,
    with_weights,
)

_ROUTED_METHODS = (
    "fit",
    "partial_fit",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
)


def _wrapped_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class LabeledOnlyClassifier(
    StoredMixin, ClassifierMixin, MetaEstimatorMixin, BaseEstimator
):
    """Fit a supervised classifier on the labeled rows, and drop the others.

    It lets any classifier compete with a semi-supervised one on the same `y`. The
    labeled rows reach it in the container they came in, and so does metadata with one
    entry a row, such as `sample_weight`.

    Parameters
    ----------
    estimator : classifier
        The classifier to clone and fit. It may be a pipeline or a search.
    unlabeled : "auto", None or a label, default="auto"
        What marks a row as unlabeled. "auto" takes -1, "-1", or missing values and
        blanks, except that labels of exactly -1 and +1 are two classes. None takes
        missing values only, and any other value that value only.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone.
    classes_ : ndarray of shape (n_classes,)
        The classes, without the marker.
    n_features_in_ : int
        That of `estimator_`.
    feature_names_in_ : ndarray of shape (n_features,)
        Those of `estimator_`, if it has them.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skadanorm.model_selection import LabeledOnlyClassifier
    >>> X, y = [[-2], [-1], [1], [2]], ["cat", None, None, "dog"]
    >>> LabeledOnlyClassifier(LinearSVC()).fit(X, y).predict(X).tolist()
    ['cat', 'cat', 'dog', 'dog']
    """

    __module__ = "skadanorm.model_selection"

    # Metadata is requested on the wrapped estimator, never on the wrapper.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}
    __metadata_request__partial_fit: ClassVar = {
        "classes": UNUSED,
        "sample_weight": UNUSED,
    }
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(self, estimator: Any, *, unlabeled: Any = "auto") -> None:
        self.estimator = estimator
        self.unlabeled = unlabeled

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit a clone of `estimator` on the labeled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight for every row, labeled or not.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        self : LabeledOnlyClassifier
            The fitted wrapper.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 0, -1, 1, 1]
        >>> model = LabeledOnlyClassifier(GaussianNB()).fit(X, y)
        >>> model.estimator_.class_count_
        array([2., 2.])
        """
        labels = _labels.read_labels(y, count_rows(X))
        marker = _labels.choose_marker(labels, self.unlabeled)
        classes = _labels.find_classes(labels, marker)
        if len(classes) == 0 and len(labels.missing) > 0:
            raise ValueError("y has no labeled row: every row is marked as unlabeled.")
        params = self._route("fit", with_weights(params, sample_weight))
        X, y, params = labeled_part(X, labels, params, marker)
        if len(y) < len(labels.missing):
            _labels.warn_if_calibrated("Put LabeledOnlyClassifier outside it.")
        estimator = clone(self.estimator)
        estimator.fit(X, y, **params)
        self.estimator_ = estimator
        self.classes_ = getattr(estimator, "classes_", classes)
        self._has_seen_labels = True
        return self

    @available_if(_wrapped_has("partial_fit"))
    @all_or_nothing
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        **params: Any,
    ) -> Self:
        """Learn from the labeled rows of a batch, which may have none.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked.
        classes : array-like, default=None
            Every class of the stream, with or without the marker. Required on the
            first call. A later call may add classes, if `estimator` allows that.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight for every row, labeled or not.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        self : LabeledOnlyClassifier
            The updated wrapper.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> model = LabeledOnlyClassifier(GaussianNB())
        >>> model = model.partial_fit([[0]], [-1], classes=[0, 1])
        >>> model.partial_fit([[-2], [1], [2]], [0, 1, 1]).estimator_.class_count_
        array([1., 2.])
        """
        labels = _labels.read_labels(y, count_rows(X))
        if not hasattr(self, "estimator_"):
            self.classes_, _ = _labels.declared_classes(classes, self.unlabeled, labels)
            self.estimator_ = clone(self.estimator)
            self._has_seen_labels = False
        marker = _labels.marker_given_classes(self.unlabeled, self.classes_)
        grown = _labels.grown_classes(classes, self.classes_, marker)
        _labels.encode(labels, grown, marker)  # refuses a label never declared
        params = self._route("partial_fit", with_weights(params, sample_weight))
        X, y, params = labeled_part(X, labels, params, marker)
        # New classes cannot wait for a label: only the estimator can accept them.
        if len(y) or (self._has_seen_labels and len(grown) > len(self.classes_)):
            self.estimator_.partial_fit(X, y, classes=grown, **params)
            self._has_seen_labels = True
        self.classes_ = getattr(self.estimator_, "classes_", grown)
        return self

    def predict(self, X: Any, **params: Any) -> Array:
        """Return the wrapped estimator's class for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 0, -1, 1, 1]
        >>> model = LabeledOnlyClassifier(GaussianNB()).fit(X, y)
        >>> model.predict([[-3], [3]])
        array([0, 1])
        """
        return self._respond("predict", X, params)

    @available_if(_wrapped_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Array:
        """Return the wrapped estimator's probabilities for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 0, -1, 1, 1]
        >>> model = LabeledOnlyClassifier(GaussianNB()).fit(X, y)
        >>> model.predict_proba([[0]])
        array([[0.5, 0.5]])
        """
        return self._respond("predict_proba", X, params)

    @available_if(_wrapped_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> Array:
        """Return the wrapped estimator's log-probabilities for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 0, -1, 1, 1]
        >>> model = LabeledOnlyClassifier(GaussianNB()).fit(X, y)
        >>> model.predict_log_proba([[0]]).round(2)
        array([[-0.69, -0.69]])
        """
        return self._respond("predict_log_proba", X, params)

    @available_if(_wrapped_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Array:
        """Return the wrapped estimator's scores for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes one score a row, positive for ``classes_[1]``.

        Examples
        --------
        >>> from sklearn.svm import LinearSVC
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 0, -1, 1, 1]
        >>> model = LabeledOnlyClassifier(LinearSVC()).fit(X, y)
        >>> model.decision_function([[-1], [1]]).round(1)
        array([-0.8,  0.8])
        """
        return self._respond("decision_function", X, params)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the wrapped estimator's score on the labeled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows, in any form that `estimator` takes.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight for every row, labeled or not.
        **params : dict
            Passed on, or routed if metadata routing is enabled.

        Returns
        -------
        score : float
            For most classifiers, the accuracy.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> X, y = [[-2], [-1], [0], [1], [2]], [0, 0, -1, 1, 1]
        >>> model = LabeledOnlyClassifier(GaussianNB()).fit(X, y)
        >>> model.score(X, y)
        1.0
        """
        estimator = self._fitted()
        params = self._route("score", with_weights(params, sample_weight))
        X, y, params = part_to_score(self, X, y, params, self.unlabeled)
        return estimator.score(X, y, **params)

    @property
    def n_features_in_(self) -> int:
        """The number of features that `estimator_` was fitted on."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the features that `estimator_` was fitted on."""
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Route each method's metadata to the same method of `estimator`.

        Returns
        -------
        routing : MetadataRouter
            What scikit-learn's tools read to pass metadata on.

        Examples
        --------
        >>> from sklearn import config_context
        >>> from sklearn.svm import LinearSVC
        >>> from skadanorm.model_selection import LabeledOnlyClassifier
        >>> with config_context(enable_metadata_routing=True):
        ...     inner = LinearSVC().set_fit_request(sample_weight=True)
        >>> routing = LabeledOnlyClassifier(inner).get_metadata_routing()
        >>> routing.consumes("fit", ["sample_weight", "groups"])
        {'sample_weight'}
        """
        mapping = MethodMapping()
        for method in _ROUTED_METHODS:
            mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = deepcopy(wrapped.input_tags)
        tags.non_deterministic = wrapped.non_deterministic
        if wrapped.classifier_tags is not None:
            tags.classifier_tags.multi_class = wrapped.classifier_tags.multi_class
            tags.classifier_tags.poor_score = wrapped.classifier_tags.poor_score
        return tags

    def _fitted(self) -> Any:
        check_is_fitted(self)
        if not self._has_seen_labels:
            raise NotFittedError(
                "This LabeledOnlyClassifier cannot predict yet: partial_fit has seen "
                "no labeled row."
            )
        return self.estimator_

    def _respond(self, method: str, X: Any, params: dict[str, Any]) -> Array:
        return getattr(self._fitted(), method)(X, **self._route(method, params))

    def _route(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if params and get_config()["enable_metadata_routing"]:
            return process_routing(self, method, **params)["estimator"][method]
        return params
