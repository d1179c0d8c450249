"""The fitted model of both solvers: a sum of kernels, and its probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.model.calibration import Calibration, class_scores, margin_slope
from skadanorm._s3vm.sketch.prototypes import in_layout, stack

# More favours telling rows that were not in the pool, less those that were.
NEARNESS_POWER = 1.5
ABSENT_GAP = 10.0  # how far below the others' mean a class without labels scores


@dataclass(frozen=True)
class Expansion:
    """f(x) = sum_b dual_coef_b kernel(x, support_vectors_b) + intercept."""

    # The support vectors. The blocks are often a sketch's, which a pickle holds once.
    blocks: tuple[Matrix, ...]
    is_sparse: bool  # how they are used; a compact model may hold them otherwise
    dual_coef: Array  # one row for two classes, else one a class
    intercept: Array
    calibration: Calibration
    gamma: float
    C: float
    C_graph: float
    n_iter: int
    metric: Metric
    reach: Array | None = None  # how well labels cover each vector; None is fully
    is_present: Array | None = None  # the classes that can win; None is all
    is_spherical: bool = False  # the rows had one length, so an empty one is no row

    @classmethod
    def constant(cls, no_vectors: Matrix, metric: Metric) -> "Expansion":
        """Return the function of a single class."""
        if metric.is_learned:
            metric = replace(metric, components=np.ones(no_vectors.shape[1]))
        parts = np.zeros((1, 0)), np.zeros(1), Calibration(np.ones(1), 0.05), 1.0, 1.0
        return cls((no_vectors,), sp.issparse(no_vectors), *parts, 0.0, 0, metric)

    @cached_property
    def support_vectors(self) -> Matrix:
        """The centres of the kernels, in the metric's coordinates."""
        return in_layout(stack(*self.blocks), self.is_sparse)

    def scores(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return f for each row of X, one column for each row of `dual_coef`."""
        return self._reduce(X, self.scores_of, n_jobs)

    def scores_of(self, kernel: Array) -> Array:
        """Return f, given rows' kernel values."""
        coef = self.dual_coef.T.astype(kernel.dtype, copy=False)
        return kernel @ coef + self.intercept

    def familiarities(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return the best class's lead, times the nearness of a vector in reach.

        The first is low between the classes, the second beyond them.
        """

        def familiarity(kernel: Array) -> Array:
            scores = class_scores(self.scores_of(kernel))
            if self.reach is not None:
                kernel *= self.reach
            nearness = kernel.max(axis=1, initial=0).astype(np.float64)
            if self.is_present is not None:
                scores = scores[:, self.is_present]
            lead = scores.max(axis=1) - scores.mean(axis=1)
            return lead * nearness**NEARNESS_POWER

        values = self._reduce(X, familiarity, n_jobs)
        return values * (row_norms(X) > 0) if self.is_spherical else values

    def with_offsets(self, offsets: Array) -> "Expansion":
        """Multiply each class's share by the exponential of its offset: Bayes' rule."""
        slopes, floor = self.calibration.slopes, self.calibration.floor
        # The floor is spread evenly, and must not outweigh a class that is now rare.
        calibration = Calibration(slopes, floor * float(np.exp(min(offsets.min(), 0))))
        offsets = offsets - offsets.mean() if len(offsets) > 2 else np.diff(offsets) / 2
        intercept = self.intercept + offsets / slopes.mean()
        return replace(self, intercept=intercept, calibration=calibration)

    def among(self, is_present: Array) -> "Expansion":
        """Add a stream's classes without labels, with scores that never win."""
        if is_present.all():
            return self
        parts = np.column_stack([self.dual_coef, self.intercept])
        parts = class_scores(parts.T).T if is_present.sum() == 2 else parts
        full = np.tile(parts.mean(axis=0), (len(is_present), 1))
        full[:, -1] -= ABSENT_GAP
        full[is_present] = parts
        full = np.diff(full, axis=0) / 2 if len(full) == 2 else full
        slopes = np.full(len(is_present), margin_slope(len(is_present)))
        slopes[is_present] = self.calibration.slopes
        return replace(
            self,
            dual_coef=full[:, :-1].copy(),
            intercept=full[:, -1].copy(),
            calibration=replace(self.calibration, slopes=slopes),
            is_present=is_present,
        )

    def kernel(self, dtype: np.dtype) -> KernelAt:
        """Return the kernel for coordinates of this type."""
        if dtype not in self._kernels:
            self._kernels[dtype] = KernelAt(
                self.support_vectors, self.metric, self.gamma, dtype
            )
        return self._kernels[dtype]

    def to_record(self) -> Record:
        """Return the predictor record of doc/storage.rst."""
        return {name: getattr(self, name) for name in _STORED_AS_THEY_ARE} | {
            "support_vectors": [pack_matrix(block) for block in self.blocks],
            "sharpness": self.calibration.slopes,
            "doubt": self.calibration.floor,
            "metric": self.metric.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> "Expansion":
        """Undo `to_record`."""
        return cls(
            blocks=tuple(map(unpack_matrix, record["support_vectors"])),
            calibration=Calibration(record["sharpness"], record["doubt"]),
            metric=Metric.from_record(record["metric"]),
            **{name: record[name] for name in _STORED_AS_THEY_ARE},
        )

    def _reduce(
        self, X: Matrix, function: Callable[[Array], Array], n_jobs: int | None
    ) -> Array:
        """Apply the function to the kernel values of each block of rows."""
        kernel, coordinates = self.kernel(X.dtype), self.metric.coordinates
        blocks = kernel.distances.blocks(X, X.shape[0])
        if len(blocks) == 1:  # slicing a sparse row costs as much as predicting it
            return function(kernel(coordinates(X)))
        results = map_blocks(
            lambda b: function(kernel(coordinates(X[b]))), blocks, n_jobs
        )
        first = next(results)
        values = np.empty((X.shape[0], *first.shape[1:]))
        for block, result in zip(blocks, chain([first], results), strict=True):
            values[block] = result
        return values

    @cached_property
    def _kernels(self) -> dict[np.dtype, KernelAt]:
        """By input dtype. Building one costs more than predicting a few rows."""
        return {}


_STORED_AS_THEY_ARE = [
    name
    for name in Expansion.__annotations__
    if name not in ("blocks", "calibration", "metric")
]
