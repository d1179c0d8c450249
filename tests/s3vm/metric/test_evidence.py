import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skadanorm._s3vm.metric import evidence
from skadanorm._s3vm.metric.space import LAPLACE_TIP

X = np.random.default_rng(0).normal(size=(40, 4))
TARGETS = np.eye(3)[np.digitize(X[:, 0] + X[:, 1], [-1, 1])] - 1 / 3
WEIGHTS = np.linspace(1, 2, 40)


def covariance(squares, gamma):
    kernel = np.exp(-np.sqrt(gamma * squares + LAPLACE_TIP))
    return kernel + evidence.INTERCEPT_VARIANCE + np.diag(evidence.NOISE / WEIGHTS)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_the_forms_are_the_derivatives_of_the_marginal_likelihood(layout, monkeypatch):
    monkeypatch.setattr(evidence, "BLOCK_ELEMENTS", 100)
    gamma = evidence.laplace_gamma(cdist(X, X, "sqeuclidean"))

    def terms(metric):
        matrix = covariance(cdist(X, X, "sqeuclidean", w=metric), gamma)
        misfit = np.vdot(TARGETS, np.linalg.solve(matrix, TARGETS))
        return np.array([-misfit, np.linalg.slogdet(matrix)[1]])

    slopes = [(terms(1 + h) - terms(1 - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    forms = evidence.evidence_forms(layout(X), TARGETS, WEIGHTS)
    found = [gamma * evidence.by_column(form, layout(X)) for form in forms]
    assert_allclose(found, np.transpose(slopes), rtol=1e-5)


def test_the_held_out_error_is_that_of_a_regression_on_the_other_rows():
    held, squares = np.arange(40) % 3 == 0, cdist(X, X, "sqeuclidean")
    seen = np.ix_(~held, ~held)
    matrix = covariance(squares, evidence.laplace_gamma(squares[seen]))
    duals = np.linalg.solve(matrix[seen], TARGETS[~held])
    errors = (matrix[np.ix_(held, ~held)] @ duals - TARGETS[held]) ** 2
    found = evidence.held_out_error(X, TARGETS, WEIGHTS, held)
    assert found == pytest.approx((WEIGHTS[held] @ errors).sum())
