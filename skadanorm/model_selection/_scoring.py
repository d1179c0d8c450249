"""A scorer that skips the unlabeled rows."""

import functools
import inspect
from copy import deepcopy
from typing import Any, Self

from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from skadanorm._data.labeled_rows import part_to_score, with_weights


def labeled_scorer(scoring: Any, *, unlabeled: Any = "auto") -> Any:
    """Make a scorer that skips the unlabeled rows.

    Use it where test rows may be unlabeled: with a plain splitter, for training scores,
    or in :func:`~sklearn.inspection.permutation_importance`.

    Parameters
    ----------
    scoring : str or callable
        The name of a scikit-learn scorer, or a callable ``scorer(estimator, X, y)``.
    unlabeled : "auto", None or a label, default="auto"
        What marks a row as unlabeled. "auto" takes missing values, and also -1 unless
        that is among the fitted estimator's `classes_`. None takes missing values only,
        and any other value that value only.

    Returns
    -------
    scorer : callable
        A picklable ``scorer(estimator, X, y, sample_weight=None, **metadata)``. It
        requests the metadata that `scoring` does, and has `set_score_request`.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skadanorm.model_selection import labeled_scorer
    >>> model = LinearSVC().fit([[-1], [1]], [0, 1])
    >>> X, y = [[-2], [-1], [1], [2]], [0, -1, -1, 1]
    >>> model.score(X, y), labeled_scorer("accuracy")(model, X, y)
    (0.5, 1.0)
    """
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(
            f"scoring must be the name of a scorer or a callable, got {scoring!r}. For "
            "several metrics, make a dict with one labeled_scorer for each."
        )
    return _LabeledScorer(scoring, unlabeled)


labeled_scorer.__module__ = "skadanorm.model_selection"  # as pickles name it


class _LabeledScorer:
    def __init__(self, scoring: Any, unlabeled: Any) -> None:
        self._scoring, self._unlabeled = scoring, unlabeled
        self._scorer = get_scorer(scoring)

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, **params: Any
    ) -> float:
        params = with_weights(params, sample_weight)
        X, y, params = part_to_score(estimator, X, y, params, self._unlabeled)
        return self._scorer(estimator, X, y, **params)

    def set_score_request(self, **requests: Any) -> Self:
        """Request metadata, as on a scorer of scikit-learn."""
        self._scorer = deepcopy(self._scorer).set_score_request(**requests)
        self._scoring = self._scorer
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._scorer)

    def _accept_sample_weight(self) -> bool:
        # Without routing, searches over several metrics call this on every scorer.
        if hasattr(self._scorer, "_accept_sample_weight"):
            return self._scorer._accept_sample_weight()
        return "sample_weight" in inspect.signature(self._scorer).parameters

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored as a call of the public function, so that no pickle names this class.
        rebuild = functools.partial(labeled_scorer, unlabeled=self._unlabeled)
        return rebuild, (self._scoring,)

    def __repr__(self) -> str:
        return f"labeled_scorer({self._scoring!r}, unlabeled={self._unlabeled!r})"
