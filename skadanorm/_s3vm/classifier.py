"""The estimator: it checks what users pass, and hands arrays to a solver."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skadanorm._base.predictions import agreeing_with, winners
from skadanorm._base.progress import CallbackSupportMixin, Progress, with_callbacks
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.storage import Record, StoredMixin, Upgrade
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_accuracy, with_weights
from skadanorm._data.weights import check_weighted_classes
from skadanorm._s3vm import inputs, storage, training
from skadanorm._s3vm.model.compaction import compacted
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import read_settings
from skadanorm._s3vm.model.state import CompactModel, Counts, Model


class BudgetedS3VMClassifier(
    StoredMixin, CallbackSupportMixin, ClassifierMixin, BaseEstimator
):
    """Semi-supervised kernel SVM with a capped number of support vectors.

    It learns from a few labeled rows and many unlabeled ones. With the default metric
    the model is ``f(x) = sum_b dual_coef_[:, b] * exp(-gamma_ * |x -
    support_vectors_[b]|^2) + intercept_``. See :doc:`/s3vm`.

    Parameters
    ----------
    metric : {"euclidean", "cosine", "learned"}, default="euclidean"
        How rows are compared. "cosine" scales each row to length 1 first. "learned" is
        for tables in any units, missing cells included: see :doc:`/tables`.
    class_prior : "labels", "estimate", array-like or dict, default="labels"
        The classes' shares among the rows to be predicted. "labels" takes the labels
        for a fair sample, and "estimate" finds the shares from the unlabeled rows.
        Given shares are in the order of `classes_`, or keyed by label.
    C : float or "auto", default="auto"
        Weight of the summed hinge loss, as in :class:`~sklearn.svm.SVC`.
    C_graph : float or "auto", default="auto"
        Weight of the graph term. With the default solver, the graph kernels get the
        share ``C_graph / (1 + C_graph)``. Zero ignores the unlabeled rows.
    gamma : float, "adaptive", "scale" or "auto", default="adaptive"
        Inverse squared width of the kernel. "adaptive" takes it from the data;
        the other values mean what they do in :class:`~sklearn.svm.SVC`.
    budget_labeled : int or None, default=1000
        Most support vectors that come from labeled rows; None for no cap.
    budget_unlabeled : int or None, default=1000
        Most support vectors that come from unlabeled rows; None for no cap.
    solver : {"spectral", "sgd"}, default="spectral"
        "sgd" is the paper's stochastic algorithm (:doc:`/s3vm_sgd`); "spectral" is
        ours, and gains far more from unlabeled rows.
    maintenance : {"projection", "removal"}, default="projection"
        How ``solver="sgd"`` keeps its budgets. The paper analyses "removal".
    graph : {"knn", "complete"}, default="knn"
        Which rows the graph joins. "complete" needs ``solver="sgd"``.
    n_neighbors : int, default=5
        Neighbours of each node in the graph.
    unlabeled : "auto", None or a label, default="auto"
        What marks an unlabeled row in `y`. "auto" accepts -1, "-1" or missing values
        (None, NaN, ``pandas.NA``), but reads labels that are exactly -1 and +1 as two
        classes. None accepts missing values only, and a label that label only.
    max_iter : int or None, default=None
        Steps of "sgd" in each call, or the most iterations of the SVM solver in
        "spectral". None takes enough for the data.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows. In a stream, "balanced" follows
        the labels seen so far.
    n_jobs : int or None, default=None
        Threads that share the blocks of rows in sketching and prediction. None is one,
        or what ``joblib.parallel_config`` sets; BLAS threads the matrix products.
    random_state : int, RandomState or None, default=None
        Seeds the sketch, or the draws of "sgd".
    verbose : int, default=0
        If positive, `fit` prints a line for each stage.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, without the marker of unlabeled rows.
    n_features_in_ : int
        Number of features seen in training.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from skadanorm import BudgetedS3VMClassifier
    >>> X, y = make_moons(500, noise=0.05, random_state=0)
    >>> y_few = np.full(500, -1)
    >>> y_few[:2] = y[:2]  # one label of each class
    >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y_few)
    >>> model.score(X, y)
    1.0
    """

    __module__ = "skadanorm"

    # Its name says what it is for, so meta-estimators may pass it on unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"X_unlabeled": True}
    _upgrades: ClassVar[dict[int, Upgrade]] = {1: storage.upgrade_format_1}
    _missing_cells_advice = (
        'With metric="learned", BudgetedS3VMClassifier takes missing cells as they are.'
    )

    _model: Model | CompactModel
    _marker: Any

    def __init__(
        self,
        *,
        metric: str = "euclidean",
        class_prior: Any = "labels",
        C: float | str = "auto",
        C_graph: float | str = "auto",
        gamma: float | str = "adaptive",
        budget_labeled: int | None = 1000,
        budget_unlabeled: int | None = 1000,
        solver: str = "spectral",
        maintenance: str = "projection",
        graph: str = "knn",
        n_neighbors: int = 5,
        unlabeled: Any = "auto",
        max_iter: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.class_prior = class_prior
        self.C = C
        self.C_graph = C_graph
        self.gamma = gamma
        self.budget_labeled = budget_labeled
        self.budget_unlabeled = budget_unlabeled
        self.solver = solver
        self.maintenance = maintenance
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.unlabeled = unlabeled
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_unlabeled: Any = None,
        **params: Any,
    ) -> Self:
        """Learn from all rows, labeled or not.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked as `unlabeled` says.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of k is the same as k copies of the row.
        X_unlabeled : {array-like, sparse matrix}, default=None
            More unlabeled rows, each of weight 1. Use it inside tools that would take
            the marker in `y` for a class: see :doc:`/model_selection`.
        **params : dict
            Metadata that callbacks request, such as `X_val` and `y_val`. Needs
            scikit-learn 1.10 and metadata routing.

        Returns
        -------
        self : BudgetedS3VMClassifier
            The fitted estimator.
        """
        settings = read_settings(self)
        rows = inputs.read_all(self, X, y, sample_weight, X_unlabeled)
        rows, columns = training.prepare_rows(rows, settings)
        counts = Counts.of(rows, len(self.classes_))
        model = training.new_model(self, settings, counts, columns)
        check_weighted_classes(counts.class_totals * model.class_factors, self.classes_)
        metadata = with_weights(params, sample_weight)
        scored = inputs.for_callbacks(X, y, metadata, self._marker)
        progress = Progress(self, model.solver.n_steps(), *scored)
        self._model = model.solver.fit(model, rows, progress, self.n_jobs)
        progress.finish()
        return self

    @all_or_nothing
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows, in memory that the budgets bound.

        A batch may hold one row, or no label. With the default solver the batch is
        only sketched; the next prediction, or look at a fitted attribute, solves.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked as `unlabeled` says.
        classes : array-like, default=None
            Every label of the stream, with or without the marker. Needed in the first
            call, unless `fit` came before it. A later call may add classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Rows of zero weight are skipped.

        Returns
        -------
        self : BudgetedS3VMClassifier
            The updated estimator.
        """
        settings = read_settings(self)
        past, known = getattr(self, "_model", None), getattr(self, "classes_", ())
        if isinstance(past, CompactModel):
            raise ValueError(
                "This model came from compact(), which dropped what training needs. "
                "Call partial_fit on the original, or fit to start afresh."
            )
        if past is not None:
            training.check_same_method(settings, past.settings)
        rows = inputs.read_batch(self, X, y, classes, sample_weight)
        if past is not None and len(self.classes_) > len(known):
            positions = np.searchsorted(self.classes_, known)
            past = training.add_classes(past, positions, len(self.classes_))
        elif past is not None and len(rows) == 0:
            return self
        self._model = training.add_batch(self, settings, past, rows)
        return self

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
        """
        expansion = self._expansion()
        scores = self._scores(expansion, X)
        return agreeing_with(scores, expansion.calibration.log_probabilities(scores))

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities, calibrated on held-out scores of the labeled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns in the order of `classes_`. The largest is `predict`'s class.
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
            Low for junk, and for classes that have no label. Use them to rank rows:
            their scale differs between models. All are 0 until two classes have
            a label.
        """
        expansion = self._expansion()
        return expansion.familiarities(self._features(expansion, X), self.n_jobs)

    def compact(self) -> Self:
        """Return a smaller copy that only predicts.

        Returns
        -------
        compact : BudgetedS3VMClassifier
            Its probabilities are within 1e-4 on rows like the training rows. Its
            `partial_fit` raises, and its `fit` starts afresh.
        """
        model = CompactModel(compacted(self._expansion()))
        compact = type(self).__new__(type(self))
        compact.__dict__.update(copy.deepcopy(self.__dict__ | {"_model": None}))
        compact._model = model
        return compact

    @property
    def support_vectors_(self) -> Matrix:
        """Centres of the kernels, of shape (n_vectors, n_features).

        They are rows, or means of rows, after the metric's scaling or warp. Wide data
        that is mostly zero gives CSR.
        """
        return self._expansion().support_vectors

    @property
    def dual_coef_(self) -> Array:
        """Coefficients of the kernels: one row for two classes, else one a class."""
        return self._expansion().dual_coef

    @property
    def intercept_(self) -> Array:
        """One constant for each row of `dual_coef_`; zero with ``solver="sgd"``."""
        return self._expansion().intercept

    @property
    def gamma_(self) -> float:
        """The kernel's inverse squared width."""
        return self._expansion().gamma

    @property
    def C_(self) -> float:
        """The weight of the hinge loss."""
        return self._expansion().C

    @property
    def C_graph_(self) -> float:
        """The weight of the graph term. Above 1, the labels trusted the graph."""
        return self._expansion().C_graph

    @property
    def n_iter_(self) -> int:
        """Iterations of the SVM solver, or all steps of ``solver="sgd"``."""
        return self._expansion().n_iter

    @property
    def warp_knots_(self) -> Array:
        """With ``metric="learned"``: each column's knots, (n_features, n_knots)."""
        return self._learned("warp_knots_").warp.knots

    @property
    def warp_coordinates_(self) -> Array:
        """With ``metric="learned"``: the coordinate that each knot is mapped to."""
        return self._learned("warp_coordinates_").warp.coordinates

    @property
    def components_(self) -> Array:
        """With ``metric="learned"``: the metric's symmetric root, or its diagonal."""
        return self._learned("components_").components

    @property
    def feature_importances_(self) -> Array:
        """With ``metric="learned"``: each column's share of the metric."""
        squares = self._learned("feature_importances_").components ** 2
        return (squares.sum(axis=1) if squares.ndim == 2 else squares) / squares.sum()

    def __dir__(self) -> list[str]:
        if not hasattr(self, "_model") or self._model.solved is not None:
            return list(super().__dir__())
        # Notebooks read every attribute that is listed, which would run the solve.
        return [
            name
            for name in object.__dir__(self)
            if not isinstance(getattr(type(self), name, None), property)
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.metric == "learned"
        return tags

    def _to_records(self, attributes: Record) -> Record:
        if "_model" in attributes:
            attributes |= storage.to_records(attributes.pop("_model"))
        return attributes

    def _from_records(self, stored: Record) -> Record:
        if "resume" in stored:
            records = stored.pop("predictor"), stored.pop("resume")
            stored["_model"] = storage.from_records(*records)
        return stored

    def _expansion(self) -> Expansion:
        if not hasattr(self, "_model"):
            check_is_fitted(self)
        model = self._model
        if model.solved is not None:
            return model.solved
        assert isinstance(model, Model)
        if not model.has_labels():
            raise NotFittedError(
                "This model cannot predict yet: partial_fit has seen no labeled row "
                "with a positive weight."
            )
        return model.expansion()

    def _learned(self, attribute: str) -> Any:
        metric = self._expansion().metric
        if not metric.is_learned:
            raise AttributeError(f"{attribute} needs a fit with metric='learned'.")
        return metric

    def _features(self, expansion: Expansion, X: Any) -> Matrix:
        allow_nan = expansion.metric.is_learned
        return check_features(X, self, reset=False, allow_nan=allow_nan)

    def _scores(self, expansion: Expansion, X: Any) -> Array:
        return expansion.scores(self._features(expansion, X), self.n_jobs)
