"""`coef_` as users read, edit and assign it; and `compact`."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import documents, noisy, parameters, stream

both_layouts = pytest.mark.parametrize(
    "task", [documents(600, 2**12), noisy(600, n_classes=3)], ids=["sparse", "dense"]
)


@both_layouts
def test_reading_and_predicting_change_nothing(task):
    X, y = task
    read, unread = (stream(X, y, 50, standardize=True) for _ in range(2))
    attributes = dict(vars(read))
    assert_allclose(read.decision_function(X), X @ read.coef_.T + read.intercept_)
    assert all(vars(read)[name] is value for name, value in attributes.items())
    assert pickle.dumps(read) == pickle.dumps(unread)
    taken, kept = read.coef_, read.coef_.copy()
    for model in (read, unread):
        model.partial_fit(X[:5], y[:5])
    assert_array_equal(parameters(read), parameters(unread))
    assert_array_equal(taken, kept)


@both_layouts
def test_an_edit_in_place_changes_predictions_pickles_and_training(task):
    X, y = task
    model = stream(X, y, 50, standardize="robust")
    model.coef_ *= -1
    model.intercept_[0] += 1
    scores = X @ model.coef_.T + model.intercept_
    for each in (pickle.loads(pickle.dumps(model)), model):
        assert_allclose(each.decision_function(X), scores)
        each.partial_fit(X[:1], y[:1])
        assert_allclose(each.decision_function(X), scores, atol=0.3)


@pytest.mark.parametrize("standardize", [False, True, "robust"])
@pytest.mark.parametrize("n_rows_before", [0, 1, 20, 500])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_stream_goes_on_from_assigned_coefficients(
    container, n_rows_before, standardize
):
    X, y = noisy(4000, 30, n_classes=3, density=0.3)
    X = container(X * 7)
    peer = LogisticRegression().fit(X, y)
    model = AdaNormLogisticClassifier(standardize=standardize)
    if n_rows_before:
        model.partial_fit(X[:n_rows_before], y[:n_rows_before], [0, 1, 2])
    model.coef_, model.intercept_ = peer.coef_.copy(), peer.intercept_.copy()
    for at in range(40):
        model.partial_fit(X[[at]], y[[at]], [0, 1, 2])
    assert model.score(X, y) > peer.score(X, y) - 0.015
    swapped = (3 - y) % 3
    for _ in range(3):
        model.partial_fit(X, swapped)
    assert model.score(X, swapped) > peer.score(X, y) - 0.03


@pytest.mark.parametrize(("weight", "intercept"), [(100.0, 0.0), (0.0, 100.0)])
def test_a_wrong_label_hardly_moves_a_large_assigned_model(weight, intercept):
    X, y = noisy(500)
    model, row = stream(X, y, 500, average=False), np.ones((1, 6))
    model.coef_, model.intercept_ = weight * row, np.array([intercept])
    before = model.decision_function(row)
    model.partial_fit(np.r_[row, row], [0, 0])
    assert_allclose(model.decision_function(row), before, atol=3)


def test_an_assigned_intercept_does_not_count_a_rare_class_twice():
    model = AdaNormLogisticClassifier()
    model.coef_, model.intercept_ = np.zeros((1, 6)), np.array([-5.0])
    model.partial_fit(noisy(100)[0], np.zeros(100), [0, 1])
    assert_allclose(model.intercept_, -5, atol=0.1)


def test_assigned_weights_of_unseen_columns_last():
    X, y = documents(600, 2**12)
    model, unseen = stream(X, y, 50, standardize="robust"), X.getnnz(axis=0).argmin()
    model.coef_[0, unseen] = 5
    assert model.partial_fit(X, y).coef_[0, unseen] == 5


def test_a_float_eta0_takes_equation_1_from_the_assigned_point():
    X, y = noisy(1)
    model = AdaNormLogisticClassifier(eta0=0.5, alpha=0.1, fit_intercept=False)
    model.coef_ = theta = np.ones((1, 6))
    gradient = (1 / (1 + np.exp(-theta @ X[0])) - y) * X + 0.1 * theta
    expected = theta - 0.5 * gradient / np.linalg.norm(gradient)
    assert_allclose(model.partial_fit(X, y, [0, 1]).coef_, expected)


@pytest.mark.parametrize(
    ("coef", "cause"),
    [
        (np.ones((2, 6)), "needs the shape"),
        (np.ones((1, 5)), "needs the shape"),
        (np.full((1, 6), np.nan), "finite"),
    ],
)
def test_coefficients_that_do_not_fit_are_refused(coef, cause):
    X, y = noisy(50)
    model = stream(X, y, 50)
    model.coef_ = coef
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(X, y)
    assert not hasattr(clone(model), "coef_")


@pytest.mark.parametrize("classes", [None, ["no", "yes"]])
def test_assigned_classes_are_not_reordered_under_their_coefficients(classes):
    model = AdaNormLogisticClassifier()
    model.coef_, model.classes_ = np.ones((1, 1)), np.array(["yes", "no"])
    with pytest.raises(ValueError, match="need the order"):
        model.partial_fit([[1.0]], ["no"], classes)
    assert model.predict([[1.0]]) == "no"


@both_layouts
@pytest.mark.parametrize("standardize", [False, True, "robust"])
def test_compact_predicts_alike_in_float32(task, standardize):
    X, y = task
    model = stream(X, y, 50, standardize=standardize)
    before = pickle.dumps(model)
    small = pickle.loads(pickle.dumps(model.compact()))
    assert type(small) is type(model) and small.get_params() == model.get_params()
    assert_allclose(small.predict_proba(X), model.predict_proba(X), atol=1e-4)
    assert small.coef_.dtype == np.float32
    assert_array_equal(small.compact().predict_proba(X), small.predict_proba(X))
    assert "resume" not in small.__getstate__()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(("unit", "origin"), [(1, 1e6), (1e-60, 0), (1e60, 0)])
def test_compact_keeps_float64_where_float32_would_not_do(unit, origin):
    X, y = noisy(300)
    X = X * unit + origin
    model = AdaNormLogisticClassifier(standardize=True).fit(X, y)
    assert_array_equal(model.compact().predict_proba(X), model.predict_proba(X))


def test_a_compact_model_cannot_train_on_but_can_start_afresh():
    X, y = noisy(100)
    model = AdaNormLogisticClassifier(warm_start=True, random_state=0)
    with pytest.raises(NotFittedError):
        model.compact()
    small = pickle.loads(pickle.dumps(model.fit(X, y).compact()))
    with pytest.raises(ValueError, match=r"compact\(\), so it only predicts"):
        small.partial_fit(X, y)
    assert_array_equal(parameters(small.fit(X, y)), parameters(model))
    small.partial_fit(X, y)
