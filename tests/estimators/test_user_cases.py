"""Scales, sizes and interruptions that trip up other tools."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine

from skadanorm import AdaNormLogisticClassifier
from tests.learners import (
    adanorm,
    assert_same_scores,
    blobs,
    both_solvers,
    every_learner,
    sgd,
    snapshot,
    spectral,
    stream,
    task,
)

pytestmark = pytest.mark.filterwarnings("ignore:The largest feature")


def assert_sound_probabilities(model, X):
    probabilities, logs = model.predict_proba(X), model.predict_log_proba(X)
    assert np.isfinite(logs).all()
    assert_array_equal(logs.argmax(axis=1), probabilities.argmax(axis=1))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))


@every_learner
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_on_unscaled_wine(make, n_classes):
    X, y = load_wine(return_X_y=True)
    model = make().fit(X, y % n_classes)
    for stretch in (1, 1e6, 1e-30):
        assert_sound_probabilities(model, stretch * X)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_agree_with_scores_that_are_all_but_zero(n_classes):
    X, y = blobs(n_classes=n_classes)
    for model, rows in [(sgd(), 6 * X), (adanorm(fit_intercept=False), 1e-20 * X)]:
        assert_sound_probabilities(model.fit(X, y), rows)
        assert len(set(model.predict(rows))) == n_classes


@both_solvers
def test_unscaled_digits_are_as_good_as_scaled_ones(make):
    X, y = load_digits(return_X_y=True)
    few = np.where(np.arange(400) < 100, y[:400], -1)
    raw, scaled = (
        make(budget_labeled=100, max_iter=1000)
        .fit(X[:400] / unit, few)
        .score(X[100:400] / unit, y[100:400])
        for unit in (1, 16)
    )
    assert raw == scaled > 0.75


@every_learner
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float32, 1e14), (np.float32, 1e-15), (np.float64, 1e99), (np.float64, 1e-100)],
)
@pytest.mark.parametrize("hold", [np.asarray, sp.csr_array])
def test_scales_at_the_limits_give_a_right_model(make, dtype, scale, hold):
    X, y = task(make)
    X = (X * scale).astype(dtype)
    for model in (make().fit(hold(X), y), stream(make(), hold(X), y)):
        assert model.score(hold(X), blobs()[1]) > 0.95
        assert_sound_probabilities(model, hold(X))


@every_learner
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        (np.float32, 1e20),
        (np.float32, 1e-25),
        (np.float64, 1e160),
        (np.float64, 1e-170),
    ],
)
def test_scales_beyond_the_limits_are_refused(make, dtype, scale):
    X, y = task(make)
    for train in (make().fit, lambda X, y: stream(make(), X, y)):
        with pytest.raises(ValueError, match="scale of X"):
            train((X * scale).astype(dtype), y)


@every_learner
@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_a_model_of_extreme_scale_predicts_rows_of_any_other(make, scale):
    X, y = task(make)
    model = make().fit(X * scale, y)
    for rows in (X / scale, X.astype(np.float32), sp.csr_array(X.astype(np.float32))):
        assert_sound_probabilities(model, rows)


@every_learner
@pytest.mark.parametrize("weight", [1e-190, 1e-12, 1e12, 1e100])
def test_weights_of_extreme_size(make, weight):
    X, y = task(make)
    weights = weight * np.linspace(0.5, 1, 60)
    for model in (make().fit(X, y, weights), stream(make(), X, y, 20, weights)):
        assert_sound_probabilities(model, X)
        assert model.score(*blobs()) > 0.9


@every_learner
def test_weights_that_all_but_vanish_count_as_zero(make):
    X, y = task(make)
    counts = np.arange(60) % 7 > 0
    weights = np.where(counts, 1, 1e-320)
    for train in (make().fit, lambda X, y, w: stream(make(), X, y, 20, w)):
        expected = train(X, y, counts).predict_proba(X)
        assert_array_equal(train(X, y, weights).predict_proba(X), expected)
        with pytest.raises(ValueError, match="sample_weight is too small"):
            train(X, y, np.full(60, 1e-320))


@every_learner
@pytest.mark.parametrize("origin", [1e4, 1.7e9])
def test_features_far_from_the_origin_dense_and_sparse(make, origin):
    X, y = task(make)
    far = X + origin * np.array([1, 0, 1, 0])
    params = {"standardize": True} if make is adanorm else {}
    for train in (make(**params).fit, lambda X, y: stream(make(**params), X, y)):
        expected = train(X, y).decision_function(X)
        for rows in (far, sp.csr_array(far)):
            assert_allclose(train(rows, y).decision_function(rows), expected, atol=1e-3)


@every_learner
def test_a_timestamp_among_many_sparse_columns(make):
    X, y = task(make)
    X[:, 0] += 1.7e9
    X = sp.hstack([sp.csr_array(X), sp.csr_array((60, 1500))])
    model = make(standardize=True) if make is adanorm else make()
    assert model.fit(X, y).score(X, blobs()[1]) > 0.95


@every_learner
@pytest.mark.parametrize("hold", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "X", [np.zeros((60, 4)), np.full((60, 1), 0.1)], ids=["zero", "constant"]
)
def test_features_that_say_nothing(make, hold, X):
    y = task(make)[1]
    for model in (make().fit(hold(X), y), stream(make(), hold(X), y)):
        assert_allclose(model.predict_proba(hold(X)), 1 / 3, atol=0.06)


@both_solvers
@pytest.mark.parametrize("fill_value", [1e4, 1e37])
def test_one_wild_value_does_not_spoil_a_kernel_model(make, fill_value):
    X, y = task(make)
    X[7, 3] = fill_value
    assert make().fit(X, y).score(*blobs()) > 0.95


def test_one_wild_value_does_adanorm_no_harm():
    X, y = blobs(5000)
    X[7, 3] = 1e9
    assert adanorm().fit(X, y).score(X, y) > 0.99


@every_learner
def test_two_rows_are_enough(make):
    X = [[0.0], [1.0]]
    assert make(max_iter=50).fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]


@every_learner
def test_a_stream_of_single_rows_with_a_class_that_never_comes(make):
    X, y = task(make, 30)
    model = make().partial_fit(X[:1], y[:1], [0, 1, 2, 9])
    assert_sound_probabilities(model, X)
    stream(model, X[1:], y[1:], size=1)
    assert model.predict_proba(X).shape == (30, 4)
    assert model.score(*blobs(30)) > 0.9


@every_learner
def test_wide_sparse_rows_give_the_dense_model(make):
    X, y = task(make)
    wide = np.zeros((60, 1500))
    wide[:, ::400] = X
    for train in (lambda X: make().fit(X, y), lambda X: stream(make(), X, y)):
        assert_same_scores(train(wide), train(sp.csr_array(wide)), wide)


def test_the_cut_of_a_stream_does_not_change_adanorm():
    X, y = blobs(1000)
    whole = stream(adanorm(), X, y, 1000)
    for size in (1, 7):
        assert_same_scores(stream(adanorm(), X, y, size), whole, X, atol=1e-9)


@both_solvers
def test_memory_is_set_by_the_budgets(make):
    X, y = blobs(8000)
    y[60:] = -1
    tracemalloc.start()
    model = make().fit(X, y)
    model.predict_proba(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 4  # a quarter of a byte for each pair of rows
    assert len(snapshot(model)) < 1.2 * len(snapshot(make().fit(X[:500], y[:500])))


@both_solvers
def test_a_budget_too_large_for_memory_is_refused(make):
    X, y = blobs(60_000)
    model = make(budget_labeled=50_000)
    for train in (model.fit, lambda X, y: model.partial_fit(X, y, [0, 1, 2])):
        with pytest.raises(ValueError, match=r"need [\d.]+ GiB.*Lower the budgets"):
            train(X, y)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (AdaNormLogisticClassifier(max_iter=10**9, tol=None), "fit"),
        (sgd(max_iter=10**12), "fit"),
        (sgd(max_iter=10**12), "partial_fit"),
        (spectral(budget_labeled=1500, budget_unlabeled=1500), "fit"),
    ],
    ids=["adanorm", "sgd", "sgd-stream", "spectral"],
)
def test_ctrl_c_stops_training_and_keeps_the_earlier_model(model, method):
    X, y = blobs(3000)
    y[1500:] = -1
    earlier = type(model)(**model.get_params()).set_params(max_iter=100)
    earlier.fit(X[:30], y[:30]).set_params(max_iter=model.max_iter)
    before = snapshot(earlier)
    timer = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        getattr(earlier, method)(X, y)
    assert snapshot(earlier) == before
