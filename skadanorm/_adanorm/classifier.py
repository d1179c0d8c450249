"""The public estimator."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skadanorm._adanorm import records, upgrades
from skadanorm._adanorm.incremental import partial_fit
from skadanorm._adanorm.inputs import read_intercept, start_training
from skadanorm._adanorm.losses import decision_scores, log_probabilities
from skadanorm._adanorm.model import (
    LOCK,
    Model,
    assigned_coefficients,
    fitted_attributes,
)
from skadanorm._adanorm.refine import refine, training_margin
from skadanorm._adanorm.training import Training
from skadanorm._base.predictions import agreeing_with, winners
from skadanorm._base.progress import CallbackSupportMixin, Progress, with_callbacks
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.storage import Record, StoredMixin
from skadanorm._base.typing import Array
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_accuracy, with_weights
from skadanorm._data.labels import read_labels, require_complete


class AdaNormLogisticClassifier(
    StoredMixin, CallbackSupportMixin, ClassifierMixin, BaseEstimator
):
    """Logistic regression by stochastic AdaGrad-Norm, with nothing to tune.

    Each step adds the squared norm of a gradient ``g`` to a sum ``S``, and moves the
    model by ``-eta0 * g / sqrt(S)``. More than two classes share one softmax model.
    Read more in the :doc:`guide </adanorm>`.

    Parameters
    ----------
    loss : {"log_loss", "exponential"}, default="log_loss"
        The exponential loss is the sum of ``exp(f_k - f_y)`` over the wrong classes
        ``k``, continued along its tangent where an exponent passes 5. Its
        probabilities are ``softmax(2 * f)``.
    eta0 : "auto" or float, default="auto"
        The numerator of the step size. "auto" is the largest distance that the model
        has travelled so far, and gives less weight to rows of over ten times the
        typical norm. A float is the constant of the paper's equation 1; the model then
        starts at zero, and the intercept's constant feature is 1.
    alpha : "auto" or float, default="auto"
        The strength of the penalty that is added to the mean loss. It acts on the
        coefficients of the standardised features, and not on the intercept. With
        "auto", `fit` finds it on held-out rows. A new stream sees each row once and
        gets none, and a stream after `fit` lets the fit's penalty fade as rows come.
        "auto" is 0 with a float `eta0` or `refine_margin`.
    l1_ratio : float, default=0.0
        The penalty is ``l1_ratio * |coef|_1 + (1 - l1_ratio) / 2 * |coef|^2``, as in
        :class:`~sklearn.linear_model.SGDClassifier`. The zeros in `coef_` are exact.
    batch_size : "auto" or int, default="auto"
        The number of rows whose mean gradient makes a step. With "auto", `fit` takes
        blocks of 32 rows in vector instructions, which is several times faster, and
        whitens them if up to 256 features are strongly correlated. Otherwise it is 1
        for wide rows that are mostly zero, and for fewer than 1,024 rows with a float
        `alpha`. It is always 1 in `partial_fit`, and with a float `eta0`, a
        `half_life` or `gradient_noise`.
    average : bool, default=True
        Whether the model is an average of the recent iterates, or the last one.
    fit_intercept : bool, default=True
        Whether to learn an intercept.
    standardize : {"auto", "robust", True, False}, default="auto"
        True learns as if every feature had mean 0 and variance 1; without an
        intercept, a mean square of 1. With "robust", wild values do not move a
        feature's scale, a feature with two values is scaled by half its range, and
        others that are mostly zero are weighted by an inverse document frequency. With
        either, sparse input stays sparse, `coef_` stays in the units of X, a missing
        cell (NaN) counts as its feature's centre, and a stream follows a feature that
        moves to a new level. "auto" is "robust", but False with a float `eta0` or
        `refine_margin`, and in a `fit` on rows of unit length, such as embeddings.
    refine_margin : bool, default=False
        End `fit` at the exact maximum-margin separator. If no hyperplane separates
        the classes, warn and keep the logistic fit.
    shuffle : bool, default=True
        Whether `fit` visits the rows in a new random order in each epoch. The model
        then does not depend on the order of the rows in X.
    bootstrap : bool, default=False
        Whether `fit` draws rows independently, with replacement, as the paper's
        theorems assume. Overrides `shuffle`.
    gradient_noise : float, default=0.0
        The radius of a ball from which uniform noise is added to each gradient. With
        noise, a step on sparse rows costs as much as on dense ones.
    half_life : float or None, default=None
        For streams that drift: the number of rows after which the step size, the
        average and the running statistics have forgotten half of the past. The
        model is then the last iterate whenever that has lately beaten the average.
    max_iter : int, default=1000
        The most epochs that `fit` runs.
    tol : float or None, default=1e-3
        The least fall in the loss that counts as progress, as a share of the loss of
        a model that ignores the features. None runs all `max_iter` epochs.
    n_iter_no_change : "auto" or int, default="auto"
        `fit` stops after this many epochs in a row without progress. For the training
        loss, up to ten short epochs count as one, so as to make 1,000 steps. "auto" is
        5, but a fit in blocks or with ``alpha="auto"`` measures the averaged model
        instead. It stops as soon as the next epoch, or in blocks the next five, would
        make no progress or only fit noise.
    early_stopping : bool, default=False
        Whether to watch the loss on held-out rows instead of the training loss, and
        keep the model of the epoch in which it was lowest.
    validation_fraction : float, default=0.1
        The share of each class that `early_stopping` holds out.
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each class. "balanced" gives all classes the
        same total weight; `partial_fit` takes it from the rows seen so far.
    warm_start : bool, default=False
        Whether `fit` goes on from the present `coef_` and `intercept_`.
    random_state : int, RandomState or None, default=None
        Seeds the order of the rows, the held-out rows and the noise.
    verbose : int, default=0
        If positive, `fit` prints a line for each epoch.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights of the features: one row for two classes, else one a class. Made
        when first read. Predictions and further training follow your changes to it.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant term of each score.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    alpha_ : float
        The strength of the penalty, as it was given or chosen.
    standardize_ : bool or "robust"
        The scaling, as it was given or chosen.
    n_iter_ : int
        The number of epochs in the last call, without the search for `alpha_`.
        It is 1 for `partial_fit`.
    t_ : int
        The number of steps that led to the model.
    loss_curve_ : list of float
        For each epoch of the last call, the mean penalised loss of its rows, each
        taken just before the step that learns from it.
    margin_ : float
        The least distance of a training row from the decision boundary, in the units
        of X; negative if a row is on the wrong side. `partial_fit` removes it.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the features, if X had string column names.

    See Also
    --------
    skadanorm.margin.max_margin : The hard-margin separator, with a certificate.
    skadanorm.margin.margin_path : How training approaches it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skadanorm import AdaNormLogisticClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = AdaNormLogisticClassifier(random_state=0)
    >>> round(model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]), 2)
    0.98
    """

    __module__ = "skadanorm"

    classes_: Array
    intercept_: Array
    alpha_: float
    standardize_: bool | str
    _model: Model
    _upgrades = upgrades
    _missing_cells_advice = (
        'In a model that is trained with standardize=True or "robust", a missing cell '
        "counts as its column's centre."
    )

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        eta0: float | str = "auto",
        alpha: float | str = "auto",
        l1_ratio: float = 0.0,
        batch_size: int | str = "auto",
        average: bool = True,
        fit_intercept: bool = True,
        standardize: bool | str = "auto",
        refine_margin: bool = False,
        shuffle: bool = True,
        bootstrap: bool = False,
        gradient_noise: float = 0.0,
        half_life: float | None = None,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int | str = "auto",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        class_weight: Mapping[Any, float] | str | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.eta0 = eta0
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.batch_size = batch_size
        self.average = average
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.refine_margin = refine_margin
        self.shuffle = shuffle
        self.bootstrap = bootstrap
        self.gradient_noise = gradient_noise
        self.half_life = half_life
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Learn from all rows, in epochs, until the loss levels off.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Unless the rows keep their order
            (``shuffle=False``), a weight of k is the same as k copies of the row.
        **params : dict
            Metadata that callbacks request, such as `X_val` and `y_val`. Needs
            scikit-learn 1.10 and metadata routing.

        Returns
        -------
        self : AdaNormLogisticClassifier
            The fitted estimator.

        Examples
        --------
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> AdaNormLogisticClassifier().fit(X, y).classes_
        array([0, 1])
        """
        training = start_training(self, X, y, sample_weight)
        metadata = with_weights(params, sample_weight)
        # Callbacks get the labels as read, since scorers refuse some containers.
        labels = partial(self.classes_.take, training.plan.codes)
        progress = Progress(self, self.max_iter, X, labels, metadata)
        self._run_epochs(training, progress)
        state = training.result()
        if not (self.refine_margin and refine(state, training)):
            training.finish(state)
        self.__dict__.update(
            fitted_attributes(state, training.rule, training.loss_curve)
        )
        self.margin_ = training_margin(training, state)
        progress.finish()
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from each row once, in the order given.

        Unless `batch_size` is above 1, the model does not depend on how a stream is cut
        into calls. The parameters that order, stop or refine `fit` have no effect here.
        A call on sparse rows costs their nonzeros, however many columns there are.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            Every label so far. Needed in the first call, unless `fit` came before it.
            A later call may add classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Rows of zero weight are skipped.

        Returns
        -------
        self : AdaNormLogisticClassifier
            The updated estimator.

        Examples
        --------
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier().partial_fit(X[:3], y[:3], [0, 1])
        >>> model.partial_fit(X[3:], y[3:]).t_
        6
        """
        partial_fit(self, X, y, classes, sample_weight)
        return self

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

    def compact(self) -> Self:
        """Return a copy that only predicts, and whose pickle is as small as can be.

        It keeps the nonzero coefficients, in float32 if that moves probabilities by
        less than 1e-4 on rows like the training rows. Its `partial_fit` raises, and its
        `fit` starts afresh.

        Returns
        -------
        compact : AdaNormLogisticClassifier
            The copy. This estimator does not change.

        Examples
        --------
        >>> from skadanorm import AdaNormLogisticClassifier
        >>> X, y = [[-2.0], [-1.0], [0.5], [-0.5], [1.0], [2.0]], [0, 0, 0, 1, 1, 1]
        >>> model = AdaNormLogisticClassifier(random_state=0).fit(X, y)
        >>> model.compact().predict([[3.0]])
        array([1])
        """
        check_is_fitted(self)
        with LOCK:
            attributes = vars(self).copy()
            model = attributes.pop("_model").compacted()
        attributes.pop("loss_curve_", None)
        compact = type(self).__new__(type(self))
        compact.__dict__.update(copy.deepcopy(attributes), _model=model)
        return compact

    @property
    def coef_(self) -> Array:
        """The weights of the features: one row for two classes, else one a class."""
        with LOCK:
            if "_model" not in vars(self):
                raise AttributeError(
                    f"{type(self).__name__} has no coef_ before a fit."
                )
            return self._model.hand_out()

    @coef_.setter
    def coef_(self, value: Any) -> None:
        given = assigned_coefficients(value)
        with LOCK:
            model = vars(self).get("_model") or Model(self.loss, None)
            self._model = replace(model, given=given, cached=None)

    @coef_.deleter
    def coef_(self) -> None:
        del self._model

    def __dir__(self) -> list[str]:
        if "_model" in vars(self) and self._model.holder.index is not None:
            # Notebooks read every attribute that is listed, and this one may be vast.
            return [name for name in object.__dir__(self) if name != "coef_"]
        return list(super().__dir__())

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __getstate__(self) -> Record:
        with LOCK:
            return super().__getstate__()

    def _to_records(self, attributes: Record) -> Record:
        return records.to_records(attributes)

    def _from_records(self, stored: Record) -> Record:
        return records.from_records(stored)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        is_free = self.eta0 == "auto" and not self.refine_margin
        scalings = (True, "robust", "auto") if is_free else (True, "robust")
        tags.input_tags.allow_nan = self.standardize in scalings
        return tags

    def _run_epochs(self, training: Training, progress: Progress) -> None:
        def attributes() -> dict[str, Any]:
            state = training.result().copy()
            return fitted_attributes(state, training.rule, training.loss_curve)

        is_stopped = False
        while not (training.is_over or is_stopped):
            progress.begin_step("epoch")
            training.run_epoch()
            is_stopped = progress.end_step(training.summary(), attributes)
