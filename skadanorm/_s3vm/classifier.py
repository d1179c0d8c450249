"""The estimator: its public methods and attributes, which call a solver."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skadanorm._base.predictions import agreeing_with, winners
from skadanorm._base.progress import CallbackSupportMixin, Progress, with_callbacks
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.storage import Record, StoredMixin
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_accuracy, with_weights
from skadanorm._data.weights import check_weighted_classes
from skadanorm._s3vm import inputs, storage, training, upgrades
from skadanorm._s3vm.model.compaction import compacted
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import read_settings
from skadanorm._s3vm.model.state import CompactModel, Counts, Model
from skadanorm._s3vm.sketch.rows import distinct, in_metric


class BudgetedS3VMClassifier(
    StoredMixin, CallbackSupportMixin, ClassifierMixin, BaseEstimator
):
    """Semi-supervised kernel SVM with a capped number of support vectors.

    It learns from a few labeled rows and many unlabeled ones. With the Euclidean metric
    the model is ``f(x) = sum_b dual_coef_[:, b] * exp(-gamma_ * |x -
    support_vectors_[b]|^2) + intercept_``. See :doc:`/s3vm`.

    Parameters
    ----------
    metric : {"auto", "euclidean", "cosine", "learned"}, default="auto"
        How rows are compared. "learned" is for tables in any units, missing cells
        included (:doc:`/tables`), and "cosine" scales each row to length 1 first.
        "auto" is "euclidean" for embeddings, texts, pixels and signals, or if `gamma`
        is given or ``solver="sgd"``, and "learned" otherwise. See `metric_`.
    class_prior : "labels", "estimate", array-like or dict, default="labels"
        The classes' shares among the rows to be predicted. "labels" takes the labels
        for a fair sample, and "estimate" corrects them by the unlabeled rows if they
        look picked by class. Given shares are in the order of `classes_`, or keyed by
        label. A dict may also name classes that are yet to come.
    C : float or "auto", default="auto"
        Weight of the summed hinge loss, as in :class:`~sklearn.svm.SVC`.
    C_graph : float or "auto", default="auto"
        Weight of the graph term. With the default solver, the graph kernels get the
        share ``C_graph / (1 + C_graph)``. Zero keeps the unlabeled rows out of the
        model, though ``metric="learned"`` still reads the columns' scales from them.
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

    See Also
    --------
    skadanorm.labeling.LabelPool : Chooses which rows to label.
    skadanorm.model_selection.SemiSupervisedSplit : Cross-validates on the labeled rows.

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
    _upgrades = upgrades
    _missing_cells_advice = (
        'With metric="learned", BudgetedS3VMClassifier takes missing cells as they are.'
    )

    classes_: Array
    _marker: Any
    _model: Model | CompactModel

    def __init__(
        self,
        *,
        metric: str = "auto",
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

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [8], [9]], ["low", None, None, "high"]
        >>> model = BudgetedS3VMClassifier(random_state=0)
        >>> model.fit(X, y, X_unlabeled=[[2], [7]]).predict(X).tolist()
        ['low', 'low', 'high', 'high']
        """
        settings = read_settings(self)
        rows = inputs.read_all(self, X, y, sample_weight, X_unlabeled)
        counts = Counts.of(rows, len(self.classes_))
        model = training.new_model(self, settings, counts)
        check_weighted_classes(counts.class_totals * model.class_factors, self.classes_)
        model.columns = training.columns_for(rows, settings)
        rows = distinct(in_metric(rows, model.metric))
        model.counts = Counts.of(rows, len(self.classes_))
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

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> model = BudgetedS3VMClassifier(random_state=0)
        >>> model = model.partial_fit([[0], [1], [8]], [0, -1, -1], classes=[0, 1])
        >>> model.partial_fit([[9]], [1]).predict([[1], [8]])
        array([0, 1])
        """
        settings = read_settings(self)
        past, known = getattr(self, "_model", None), getattr(self, "classes_", ())
        if isinstance(past, CompactModel):
            raise ValueError(
                "This model came from compact() or from a pool's guesses, and only "
                "predicts. Go on with the original or the pool, or fit to start afresh."
            )
        if past is not None:
            training.check_same_method(settings, past)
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

    def compact(self) -> Self:
        """Return a smaller copy that only predicts.

        Returns
        -------
        compact : BudgetedS3VMClassifier
            Its probabilities are within 1e-4 on rows like the training rows. Its
            `partial_fit` raises, and its `fit` starts afresh.

        Examples
        --------
        >>> from skadanorm import BudgetedS3VMClassifier
        >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, -1, -1, 1, 1]
        >>> model = BudgetedS3VMClassifier(random_state=0).fit(X, y)
        >>> model.compact().predict([[2], [7]])
        array([0, 1])
        """
        model = CompactModel(compacted(self._expansion()))
        compact = type(self).__new__(type(self))
        compact.__dict__.update(copy.deepcopy(self.__dict__ | {"_model": None}))
        compact._model = model
        return compact

    @property
    def metric_(self) -> str:
        """The metric in use: "euclidean", "cosine" or "learned"."""
        check_is_fitted(self)
        return self._model.metric.name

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
        """The weight of the graph term; :doc:`/s3vm` says how to read it."""
        return self._expansion().C_graph

    @property
    def n_iter_(self) -> int:
        """Iterations of the SVM solver, or all steps of ``solver="sgd"``."""
        return self._expansion().n_iter

    @property
    def warp_knots_(self) -> Array:
        """With the learned metric: each column's knots, (n_features, n_knots)."""
        return self._learned("warp_knots_").warp.knots

    @property
    def warp_coordinates_(self) -> Array:
        """With the learned metric: the coordinate that each knot is mapped to."""
        return self._learned("warp_coordinates_").warp.coordinates

    @property
    def components_(self) -> Matrix:
        """With the learned metric: the metric's symmetric root.

        Below 1,000 columns it is a square array. From there on it is its diagonal or,
        if columns are linked, a SciPy sparse array.
        """
        return self._learned("components_").components

    @property
    def feature_importances_(self) -> Array:
        """With the learned metric: each column's share of the metric."""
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
            raise AttributeError(
                f"{attribute} needs metric='learned', but metric_ is {metric.name!r}."
            )
        return metric

    def _features(self, expansion: Expansion, X: Any) -> Matrix:
        allow_nan = expansion.metric.is_learned
        return check_features(X, self, reset=False, allow_nan=allow_nan)

    def _scores(self, expansion: Expansion, X: Any) -> Array:
        return expansion.scores(self._features(expansion, X), self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = inputs.allows_nan(self)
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
