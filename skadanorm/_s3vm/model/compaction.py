"""The smallest form of an expansion that gives the same probabilities."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import combine_rows
from skadanorm._s3vm.model.expansion import Expansion

# A quarter of what the manual promises, as the probes are only a sample of all rows.
TOLERANCE = 2.5e-5
MOST_PROBES = 500


def compacted(expansion: Expansion) -> Expansion:
    """Round to float32 the vectors, then the coefficients, as far as that is safe."""
    vectors, probes = expansion.support_vectors, _probes(expansion.support_vectors)
    exact = replace(expansion, blocks=(_smallest(vectors),))
    if vectors.shape[0] == 0 or abs(vectors).max() > np.finfo(np.float32).max:
        return exact
    rounded = replace(expansion, blocks=(_smallest(vectors.astype(np.float32)),))
    expected = _probabilities(expansion, probes)
    coef = expansion.dual_coef.astype(np.float32)
    for candidate in replace(rounded, dual_coef=coef), rounded:
        if np.abs(_probabilities(candidate, probes) - expected).max() < TOLERANCE:
            return candidate
    return exact


def _smallest(vectors: Matrix) -> Matrix:
    """Return the vectors as CSR if that takes fewer bytes."""
    if sp.issparse(vectors):
        return vectors
    sparse = sp.csr_matrix(vectors)
    size = sparse.data.nbytes + sparse.indices.nbytes + sparse.indptr.nbytes
    return sparse if size < vectors.nbytes else vectors


def _probes(vectors: Matrix) -> Matrix:
    """Return points between support vectors, at which the kernels have a slope."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(max(vectors.shape[0], 1), size=(2, MOST_PROBES))
    if vectors.shape[0] == 0:
        return vectors
    steps = sp.diags(rng.random(MOST_PROBES) ** 2 / 2)
    ends = sp.identity(vectors.shape[0], format="csr")
    return combine_rows(ends[first] + steps @ (ends[second] - ends[first]), vectors)


def _probabilities(expansion: Expansion, coordinates: Matrix) -> Array:
    kernel = expansion.kernel(np.dtype(np.float64))(coordinates)
    scores = expansion.scores_of(kernel)
    return np.exp(expansion.calibration.log_probabilities(scores))
