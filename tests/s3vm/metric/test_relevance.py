import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skadanorm._s3vm.metric import relevance
from skadanorm._s3vm.metric.space import LAPLACE_TIP

X = np.random.default_rng(0).normal(size=(40, 4))
CODES, WEIGHTS = np.digitize(X[:, 0] + X[:, 1], [-1, 1]), np.linspace(1, 2, 40)


def test_the_coupling_sums_the_outer_products_of_numerical_gradients():
    gamma = relevance.laplace_gamma(cdist(X, X, "sqeuclidean"))

    def kernel(rows):
        return np.exp(-np.sqrt(gamma * cdist(rows, X, "sqeuclidean") + LAPLACE_TIP))

    duals = relevance._ridge_duals(kernel(X), CODES, WEIGHTS)
    gradients = np.stack(
        [(kernel(X + h) - kernel(X - h)) @ duals / 2e-6 for h in 1e-6 * np.eye(4)]
    )
    expected = np.einsum("inc,jnc,n->ij", gradients, gradients, WEIGHTS)
    found = X.T @ relevance._gradient_coupling(X, CODES, WEIGHTS) @ X * gamma**2
    assert_allclose(found, expected, atol=1e-6)


def test_sparse_rows_get_the_diagonal_metric_of_dense_ones(monkeypatch):
    monkeypatch.setattr(relevance, "COLUMNS_A_BLOCK", 3)
    sparse = relevance.learn_components(sp.csr_matrix(X), CODES, WEIGHTS)
    monkeypatch.setattr(relevance, "OFF_DIAGONAL", 0)
    assert_allclose(
        np.diag(sparse), relevance.learn_components(X, CODES, WEIGHTS), atol=1e-6
    )
    assert_allclose((sparse**2).sum(), 4)
