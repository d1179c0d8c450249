import numpy as np
import pytest

from skadanorm import AdaNormLogisticClassifier
from tests.onnx.runtime import assert_same, blobs, export, hashed


def linear(**params):
    return AdaNormLogisticClassifier(random_state=0, **params)


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_losses(loss, n_classes):
    X, y = blobs(n_classes)
    model = linear(loss=loss).fit(X, y)
    assert_same(model, X)
    assert_same(model.compact(), X.astype(np.float32))


def test_float32_far_from_the_origin():
    X, y = blobs()
    X = (X + 1e6).astype(np.float32)
    assert_same(linear(standardize=True).fit(X, y), X)


def test_a_wide_stream_stores_only_the_columns_it_has_seen():
    X, y = hashed(2**20)
    model = linear().partial_fit(X, y, classes=[0, 1, 2, 3])
    rows = X[:3].toarray()
    assert export(model, rows).ByteSize() < 20_000
    assert_same(model, rows)
    assert_same(model.compact(), rows)


@pytest.mark.parametrize("edited", [np.s_[:, 1:], np.s_[:]])
def test_edited_coefficients_are_exported(edited):
    X, y = blobs()
    model = linear().fit(X, y)
    model.coef_[edited] = 0
    model.intercept_ = np.array([0.0, 0.5, -0.5])
    assert_same(model, X)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_penalty_that_leaves_no_coefficient(n_classes, standardize):
    X, y = blobs(n_classes)
    model = linear(alpha=100, l1_ratio=1, standardize=standardize).fit(X[1:], y[1:])
    assert not model.coef_.any()
    assert_same(model, X)
    assert_same(model, X[:1])


def test_coefficients_of_the_wrong_shape_are_refused():
    X, y = blobs()
    model = linear().fit(X, y)
    model.coef_ = model.coef_[:2]
    with pytest.raises(ValueError, match=r"coef_ needs the shape \(3, 4\)"):
        export(model, X)


@pytest.mark.parametrize("standardize", [True, "robust"])
def test_a_missing_cell_counts_as_the_centre(standardize):
    X, y = blobs()
    X = np.c_[np.zeros((len(X), 9)), X + 100]
    X[::3, -1] = X[1::5, 0] = X[7] = np.nan
    model = linear(standardize=standardize).fit(X, y)
    assert_same(model, X)
    assert_same(model.compact(), X.astype(np.float32))
