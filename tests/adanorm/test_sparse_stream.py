"""A call costs its nonzeros, and keeps every promise that a call on a copy would."""

import _thread
import copy
import multiprocessing
import pickle
import threading
import tracemalloc

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import estimator_html_repr

from skadanorm import AdaNormLogisticClassifier
from skadanorm._adanorm import stream as stream_module
from tests.adanorm.data import documents, parameters, stream

SETTINGS = [
    {},
    {"standardize": True},
    {"standardize": "robust", "class_weight": "balanced"},
    {"standardize": True, "alpha": 0.02, "average": False},
    {"standardize": "robust", "alpha": 1e-3, "l1_ratio": 0.7},
    {"alpha": 0.5, "eta0": 1.0},
    {"standardize": True, "half_life": 10},
    {"alpha": 1e-3, "l1_ratio": 1.0, "half_life": 100},
]


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("params", SETTINGS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_small_sparse_batches_give_the_model_of_one_dense_batch(n_classes, params):
    X, y = documents(400, 1500, n_classes)
    model, dense = stream(X, y, 3, **params), stream(X.toarray(), y, 400, **params)
    assert_allclose(model.decision_function(X), dense.decision_function(X), atol=1e-7)
    assert_allclose(parameters(model), parameters(dense), atol=1e-7)


@pytest.mark.parametrize("standardize", [False, True, "robust"])
def test_dense_and_sparse_batches_can_alternate(standardize):
    X, y = documents(300, 1500)
    model = stream(X[:100], y[:100], 5, standardize=standardize)
    for at in range(100, 300, 10):
        rows = X[at : at + 10]
        model.partial_fit(rows if at % 30 else rows.toarray(), y[at : at + 10])
    whole = stream(X, y, 300, standardize=standardize)
    assert_allclose(parameters(model), parameters(whole), atol=1e-7)


@pytest.mark.parametrize("standardize", [False, True, "robust"])
@pytest.mark.parametrize("width", [2**20, 2**31 - 1, 2**40])
def test_memory_and_pickles_follow_the_columns_seen(width, standardize):
    X, y = documents(300, width)

    def use():
        fitted = AdaNormLogisticClassifier(
            standardize=standardize, tol=None, max_iter=2
        )
        for model in (stream(X, y, 32, standardize=standardize), fitted.fit(X, y)):
            loaded = pickle.loads(pickle.dumps(model))
            assert estimator_html_repr(model)
            assert loaded.partial_fit(X, y).compact().score(X, y) > 0.9

    assert peak_bytes(use) < 6e6


@pytest.mark.parametrize("params", SETTINGS[:5], ids=str)
def test_learning_and_predicting_a_batch_never_pass_over_the_model(params):
    X, y = documents(6020, 2**20, n_classes=8, n_words=200_000)
    model = stream(X[:6000], y[:6000], 6000, **params)
    peaks = [
        peak_bytes(lambda i=i: model.partial_fit(X[[i]], y[[i]]).predict(X[[i]]))
        for i in range(6000, 6020)
    ]
    assert np.median(peaks) < 50_000 < 8 * len(np.unique(X.indices))


@pytest.mark.parametrize("params", SETTINGS, ids=str)
def test_copies_go_on_to_the_same_bits_and_share_nothing(params, tmp_path):
    X, y = documents(400, 2**14)
    model = stream(X[:300], y[:300], 5, **params)
    joblib.dump(model, tmp_path / "model")
    stored, before = (tmp_path / "model").read_bytes(), model.decision_function(X)
    copies = [copy.copy(model), joblib.load(tmp_path / "model", mmap_mode="r+")]
    for each in (model, *copies):
        assert_array_equal(each.decision_function(X), before)
        for at in range(300, 400, 5):
            each.partial_fit(X[at : at + 5], y[at : at + 5])
        assert_array_equal(each.decision_function(X), model.decision_function(X))
    assert (tmp_path / "model").read_bytes() == stored


def test_a_call_that_fails_after_its_steps_changes_nothing():
    X, y = documents(600, 2**14)
    model = stream(X, y, 50, standardize="robust", eta0=1.0)
    before = pickle.dumps(stream(X, y, 50, standardize="robust", eta0=1.0))
    with pytest.raises(ValueError, match="overflowed"):
        model.partial_fit(X[:3] * 1e99, (y[:3] + 1) % 3, sample_weight=1e99)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("delay", np.linspace(0.002, 0.02, 8))
def test_ctrl_c_leaves_the_model_of_a_whole_number_of_batches(delay):
    X, y = documents(604, 2**14)
    model, (X_more, y_more) = stream(X[:600], y[:600], 600), (X[600:], y[600:])
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(delay, _thread.interrupt_main).start()
        while True:
            model.partial_fit(X_more, y_more)
    expected = stream(X[:600], y[:600], 600)
    while expected.t_ < model.t_:
        expected.partial_fit(X_more, y_more)
    assert_array_equal(parameters(model), parameters(expected))


def test_a_thread_predicts_with_the_model_from_before_or_after_a_call():
    X, y = documents(1000, 2**14)
    batches = [(X[at : at + 4], y[at : at + 4]) for at in range(600, 1000, 4)]
    model, rows = stream(X[:600], y[:600], 600, standardize="robust"), X[:20]
    twin = copy.deepcopy(model)
    allowed = {twin.decision_function(rows).tobytes()}
    allowed |= {twin.partial_fit(*b).decision_function(rows).tobytes() for b in batches}
    trainer = threading.Thread(target=lambda: [model.partial_fit(*b) for b in batches])
    trainer.start()
    while trainer.is_alive():
        assert model.decision_function(rows).tobytes() in allowed


def during_the_steps(monkeypatch, action):
    """Run `action` on another thread, once partial_fit has taken its steps."""
    learn = stream_module.learn_batch

    def learn_and_pause(*arguments):
        result = learn(*arguments)
        monkeypatch.undo()
        thread = threading.Thread(target=action)
        thread.start()
        thread.join()
        return result

    monkeypatch.setattr(stream_module, "learn_batch", learn_and_pause)


def test_a_thread_that_predicts_does_not_wait_for_the_steps(monkeypatch):
    X, y = documents(600, 2**14)
    model, seen = stream(X, y, 600), []
    before = model.decision_function(X)
    during_the_steps(monkeypatch, lambda: seen.append(model.decision_function(X)))
    model.partial_fit(X[:4], y[:4])
    assert_array_equal(seen[0], before)


def test_a_copy_that_is_made_during_the_steps_stays_as_it_is(monkeypatch):
    X, y = documents(600, 2**14)
    model, copies = stream(X, y, 600), []
    before = model.decision_function(X)
    during_the_steps(monkeypatch, lambda: copies.append(copy.copy(model)))
    model.partial_fit(X[:4], y[:4])
    assert_array_equal(copies[0].decision_function(X), before)
    assert_array_equal(
        parameters(copies[0].partial_fit(X[:4], y[:4])), parameters(model)
    )


@pytest.mark.parametrize("start", [0, 600])
def test_two_threads_that_train_take_turns(start, monkeypatch):
    X, y = documents(608, 2**14)
    model, other = stream(X[:start], y[:start], 600), (X[start:604], y[start:604])
    during_the_steps(monkeypatch, lambda: model.partial_fit(*other, [0, 1, 2]))
    model.partial_fit(X[604:], y[604:], [0, 1, 2])
    assert_allclose(parameters(model), parameters(stream(X, y, 608)), atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="fork"
)
def test_a_child_that_is_forked_during_training_predicts():
    X, y = documents(600, 2**14)
    model, is_over = stream(X, y, 600), threading.Event()

    def train():
        while not is_over.is_set():
            model.partial_fit(X[:4], y[:4])

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        for _ in range(5):
            context = multiprocessing.get_context("fork")
            child = context.Process(target=model.predict, args=(X,), daemon=True)
            child.start()
            child.join(30)
            assert child.exitcode == 0
    finally:
        is_over.set()
        trainer.join()


@pytest.mark.parametrize("part", ["indices", "indptr"])
def test_the_short_path_still_checks_the_structure(part):
    X, y = documents(100, 2**14)
    model, broken = stream(X, y, 100), X[:5].copy()
    getattr(broken, part)[2] = 2**14
    for call in (model.predict, lambda X: model.partial_fit(X, y[:5])):
        with pytest.raises(ValueError, match="not a valid sparse matrix"):
            call(broken)


def test_repeated_entries_and_empty_rows():
    X, y = documents(100, 2**14)
    parts = X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr
    halves, empty = sp.csr_matrix(parts, X.shape), sp.csr_matrix(X.shape)
    models = [stream(empty, y, 50).partial_fit(rows, y) for rows in (X, halves)]
    assert_array_equal(*map(parameters, models))
    assert_array_equal(models[0].decision_function(empty)[0], models[0].intercept_)
