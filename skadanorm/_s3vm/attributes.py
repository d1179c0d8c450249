"""The estimator's fitted attributes. The first look at one solves a stream."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.state import CompactModel, Model


class AttributesMixin:
    """Reads `_model`, which training assigns."""

    _model: Model | CompactModel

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
        """With ``metric="learned"``: each column's knots, (n_features, n_knots)."""
        return self._learned("warp_knots_").warp.knots

    @property
    def warp_coordinates_(self) -> Array:
        """With ``metric="learned"``: the coordinate that each knot is mapped to."""
        return self._learned("warp_coordinates_").warp.coordinates

    @property
    def components_(self) -> Matrix:
        """With ``metric="learned"``: the metric's symmetric root.

        Below 1,000 columns it is a square array. From there on it is its diagonal or,
        if columns are linked, a SciPy sparse array.
        """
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
