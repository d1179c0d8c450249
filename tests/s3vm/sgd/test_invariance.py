"""The form that the data comes in does not change the model."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm._s3vm.sgd import state as sgd
from skadanorm._s3vm.sgd.solver import train
from skadanorm._s3vm.sketch.prototypes import Rows

from .helpers import blobs, dense, fit, scores, settings

RULES = pytest.mark.parametrize("maintenance", ["removal", "projection"])
TIGHT = {"budget_labeled": 12, "budget_unlabeled": 15, "max_iter": 3000}


def lattice(n_classes=3):
    """Rows full of equal distances, in a unit that rounding does not respect."""
    rng = np.random.default_rng(0)
    X = 0.1 * rng.integers(0, 3, (120, 10)) * (rng.random((120, 10)) < 0.5)
    return X, rng.integers(-1, n_classes, 120)


def assert_same_model(a, b, shift=0.0):
    (vectors_a, coef_a), (vectors_b, coef_b) = sgd.expansion(a), sgd.expansion(b)
    assert_allclose(dense(vectors_a) - shift, dense(vectors_b), atol=1e-12)
    assert_allclose(coef_a, coef_b, rtol=1e-8, atol=1e-8)


@RULES
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("gamma", [0.01, 10.0, 1000.0])
def test_sparse_equals_dense_despite_ties(maintenance, n_classes, gamma):
    X, codes = lattice(n_classes)
    chosen = {"maintenance": maintenance, "gamma": gamma, **TIGHT}
    sparse = fit(sp.csr_array(X), codes, **chosen)
    assert sp.issparse(sgd.expansion(sparse)[0])
    assert_same_model(sparse, fit(X, codes, **chosen))


@RULES
def test_a_weight_equals_copies(maintenance):
    X, codes = lattice()
    counts = np.random.default_rng(1).integers(0, 4, len(X))
    copies = np.random.default_rng(2).permutation(np.repeat(np.arange(120), counts))

    def canonical_fit(X, codes, weights, gamma):
        chosen = settings(maintenance=maintenance, gamma=gamma, **TIGHT)
        state = sgd.start(10, 3, 0)
        batch = Rows.distinct_of(X, codes.astype(np.int32), weights)
        *_, last = train(state, batch, np.ones(3), chosen, gamma)
        return last

    assert_same_model(
        canonical_fit(X, codes, counts.astype(float), 10.0),
        # A width computed from the copies would differ by rounding.
        canonical_fit(X[copies], codes[copies], np.ones(len(copies)), 10 + 1e-14),
    )


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("dtype", "shift"), [(np.float32, 1e5), (np.float64, 1e12)])
def test_no_precision_is_lost_far_from_the_origin(container, dtype, shift):
    X, _, codes = blobs()
    X = np.round(16 * X) / 16
    far = fit(container((X + shift).astype(dtype)), codes, **TIGHT)
    assert sgd.expansion(far)[0].dtype == dtype
    assert_same_model(far, fit(X, codes, **TIGHT), shift)


def test_without_a_graph_term_unlabeled_rows_are_ignored():
    X, _, codes = blobs()
    assert_same_model(fit(X, codes, C_graph=0.0), fit(X[:24], codes[:24], C_graph=0.0))


def test_auto_is_blind_to_the_unit_of_the_weights():
    X, _, codes = blobs()
    assert_same_model(fit(X, codes, weights=np.full(60, 1000.0)), fit(X, codes))


def test_the_chosen_values_reproduce_auto():
    X, _, codes = blobs()
    auto = fit(X, codes)
    fixed = fit(X, codes, C=auto.C, C_graph=auto.C_graph, max_iter=auto.n_steps)
    assert_same_model(auto, fixed)


@RULES
def test_stretches_do_not_matter(request, maintenance):
    X, _, codes = blobs(n_classes=3)
    chosen = {**TIGHT, "maintenance": maintenance, "max_iter": 400}
    coarse = fit(X, codes, **chosen)
    request.getfixturevalue("every_step")
    fine = fit(X, codes, **chosen)
    assert_array_equal(scores(coarse, X), scores(fine, X))
    assert_array_equal(coarse.recent_scores, fine.recent_scores)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("scale", [0.0, 1e-200, 1e200])
def test_extreme_rows_give_finite_coefficients(container, scale):
    X, _, codes = blobs()
    _, coef = sgd.expansion(fit(container(X * scale), codes, **TIGHT))
    assert coef.size > 0
    assert np.isfinite(coef).all()


def test_empty_columns_change_nothing_and_take_no_memory():
    X, codes = lattice()
    X = sp.csr_matrix(X)
    wide = sp.csr_matrix((X.data, X.indices * 2**24, X.indptr), (120, 2**28))
    tracemalloc.start()
    state = fit(wide, codes, **TIGHT)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**25
    expected = sgd.expansion(fit(X, codes, **TIGHT))[1]
    assert_array_equal(sgd.expansion(state)[1], expected)
