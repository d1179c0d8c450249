"""The estimator: it checks what users pass, and hands arrays to a solver."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skadanorm._base.parameters import draw_seed
from skadanorm._base.persistence import StoredModelMixin
from skadanorm._base.predictions import agreeing_with, winners
from skadanorm._base.progress import CallbackSupportMixin, Progress, with_callbacks
from skadanorm._base.rollback import all_or_nothing
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import check_features
from skadanorm._data.labeled_rows import labeled_accuracy, with_weights
from skadanorm._data.weights import check_weighted_classes
from skadanorm._s3vm import inputs
from skadanorm._s3vm.expansion import Expansion
from skadanorm._s3vm.model import Counts, Model, check_workspace
from skadanorm._s3vm.settings import Settings, read_settings
from skadanorm._s3vm.training import Trainer


class BudgetedS3VMClassifier(
    StoredModelMixin, CallbackSupportMixin, ClassifierMixin, BaseEstimator
):
    """Semi-supervised kernel SVM with a capped number of support vectors.

    It learns from a few labeled rows and many unlabeled ones. The model is
    ``f(x) = sum_b dual_coef_[:, b] * exp(-gamma_ * |x - support_vectors_[b]|^2)
    + intercept_``. See :doc:`/s3vm`.

    Parameters
    ----------
    C : float or "auto", default="auto"
        Weight of the summed hinge loss, as in :class:`~sklearn.svm.SVC`.
    C_graph : float or "auto", default="auto"
        Weight of the graph term. With the default solver, the graph kernels get the
        share ``C_graph / (1 + C_graph)``. Zero ignores the unlabeled rows.
    gamma : float, "adaptive", "scale" or "auto", default="adaptive"
        Inverse squared width of the RBF kernel. "adaptive" takes it from the data;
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
        Threads that share the blocks of rows in sketching and prediction. With None,
        only the matrix products are threaded, by BLAS.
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

    _model: Model
    _marker: Any

    def __init__(
        self,
        *,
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
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Learn from all rows, labeled or not.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The labels, with unlabeled rows marked as `unlabeled` says.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of k is the same as k copies of the row.
        **params : dict
            Metadata that callbacks request, such as `X_val` and `y_val`. Needs
            scikit-learn 1.10 and metadata routing.

        Returns
        -------
        self : BudgetedS3VMClassifier
            The fitted estimator.
        """
        settings = read_settings(self)
        rows = inputs.read_all(self, X, y, sample_weight)
        census = Counts.of(rows, len(self.classes_))
        trainer = make_trainer(self, settings, census, draw_seed(self.random_state))
        check_weighted_classes(
            census.class_totals * trainer.class_factors, self.classes_
        )
        metadata = with_weights(params, sample_weight)
        scored = inputs.for_callbacks(X, y, metadata, self._marker)
        progress = Progress(self, trainer.n_steps, *scored)
        self._model = trainer.fit(rows, progress)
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
            call, unless `fit` came before it.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Rows of zero weight are skipped.

        Returns
        -------
        self : BudgetedS3VMClassifier
            The updated estimator.
        """
        settings = read_settings(self)
        rows = inputs.read_batch(self, X, y, classes, sample_weight)
        census = Counts.of(rows, len(self.classes_))
        if not hasattr(self, "_model"):
            trainer = make_trainer(self, settings, census, draw_seed(self.random_state))
            self._model = trainer.update(None, rows)
            return self
        past = self._model
        if settings.solver != past.settings.solver:
            raise ValueError(
                f"solver was {past.settings.solver!r} so far and cannot change in "
                "mid-stream. Call fit, or start again from a clone."
            )
        if len(rows) > 0:
            trainer = make_trainer(self, settings, past.census + census, past.seed)
            self._model = trainer.update(past.memory, rows)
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

    @property
    def support_vectors_(self) -> Matrix:
        """Centres of the kernels, of shape (n_vectors, n_features).

        They are rows, or means of rows. Wide data that is mostly zero gives CSR.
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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _expansion(self) -> Expansion:
        check_is_fitted(self)
        model = self._model
        if not model.has_labels():
            raise NotFittedError(
                "This model cannot predict yet: partial_fit has seen no labeled row "
                "with a positive weight."
            )
        return model.expansion()

    def _scores(self, expansion: Expansion, X: Any) -> Array:
        return expansion.scores(check_features(X, self, reset=False), self.n_jobs)


def make_trainer(
    estimator: Any, settings: Settings, census: Counts, seed: int
) -> Trainer:
    """Settle what training needs once the rows are counted, or refuse their size."""
    check_workspace(settings, census.n_labeled, census.n_unlabeled)
    factors = census.factors(estimator.class_weight, estimator.classes_)
    return Trainer(settings, census, factors, seed, estimator.n_jobs)
