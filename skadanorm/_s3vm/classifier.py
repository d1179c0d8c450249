"""The estimator and its training: it checks what users pass, and calls a solver."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skadanorm._base.progress import CallbackSupportMixin, Progress, with_callbacks
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.storage import Record, StoredMixin, Upgrade
from skadanorm._data.labeled_rows import with_weights
from skadanorm._data.weights import check_weighted_classes
from skadanorm._s3vm import inputs, storage, training
from skadanorm._s3vm.model.compaction import compacted
from skadanorm._s3vm.model.settings import read_settings
from skadanorm._s3vm.model.state import CompactModel, Counts
from skadanorm._s3vm.prediction import PredictionMixin


class BudgetedS3VMClassifier(
    PredictionMixin, StoredMixin, CallbackSupportMixin, ClassifierMixin, BaseEstimator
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
    _upgrades: ClassVar[dict[int, Upgrade]] = {
        1: storage.upgrade_format_1,
        2: storage.upgrade_format_2,
    }
    _missing_cells_advice = (
        'With metric="learned", BudgetedS3VMClassifier takes missing cells as they are.'
    )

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
