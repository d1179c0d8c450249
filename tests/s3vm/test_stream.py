import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

from skadanorm._s3vm import spectral
from tests.s3vm.data import blobs, digits, documents, keep_labels, small

both_solvers = pytest.mark.parametrize("solver", ["spectral", "sgd"])


def feed(model, X, y, size, classes):
    for start in range(0, len(y), size):
        batch = slice(start, start + size)
        model.partial_fit(X[batch], y[batch], classes=classes)
    return model


@pytest.mark.parametrize("order", ["shuffled", "by class", "labels last"])
@pytest.mark.parametrize("per_class", [8, 60])
def test_a_stream_is_about_as_good_as_fit(order, per_class):
    X, y = digits()
    hidden = keep_labels(y, per_class)
    keys = {"shuffled": np.arange(len(y)), "by class": y, "labels last": hidden >= 0}
    rows = np.argsort(keys[order], kind="stable")
    stream = feed(small(), X[rows], hidden[rows], 100, range(10))
    assert stream.score(X, y) > small().fit(X, hidden).score(X, y) - 0.025


def test_within_the_budgets_single_rows_give_the_model_of_fit():
    X, y = blobs(90, spread=3)
    X, hidden = np.tile(X, (2, 1)), np.tile(keep_labels(y, 4), 2)
    stream = feed(small(), X, hidden, 1, [-1, 0, 1, 2])
    assert_allclose(
        stream.decision_function(X), small().fit(X, hidden).decision_function(X)
    )


@both_solvers
def test_single_rows_past_the_budgets(solver):
    X, y = make_moons(400, noise=0.1, random_state=0)
    model = small(solver=solver, budget_labeled=20, budget_unlabeled=40)
    feed(model, X, np.where(np.arange(400) % 4, -1, y), 1, [0, 1])
    assert len(model.support_vectors_) <= 60
    assert model.score(X, y) > 0.93


@pytest.mark.parametrize(("X", "y"), [blobs(4000), documents(4000, length=100)])
def test_the_pickle_stops_growing(X, y):
    hidden = np.where(np.arange(4000) % 2, y, -1)
    model, sizes = small(budget_labeled=20, budget_unlabeled=20), []
    for half in (slice(2000), slice(2000, None)):
        feed(model, X[half], hidden[half], 200, np.unique(y))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.1 * sizes[0]


@both_solvers
def test_each_new_label_shows_at_once(solver):
    X, y = blobs()
    model = small(solver=solver).partial_fit(X, np.full(600, -1), classes=[0, 1, 2])
    with pytest.raises(NotFittedError, match="no labeled row"):
        model.predict(X)
    for label in (2, 0, 1):
        model.partial_fit(X[y == label][:5], [label] * 5)
        assert model.score(X[y == label], y[y == label]) > 0.9
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("label", [0, 1])
def test_one_of_two_classes_is_predicted_until_the_other_comes(label):
    X, _ = blobs(20)
    model = small().partial_fit(X, [label] * 20, classes=[0, 1])
    assert_array_equal(model.predict(X), label)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), label)


@both_solvers
def test_predicting_does_not_change_what_is_learned(solver):
    X, y = blobs(spread=3)
    hidden = keep_labels(y, 50)
    quiet, asked = small(solver=solver), small(solver=solver)
    for batch in np.array_split(np.arange(600), 3):
        quiet.partial_fit(X[batch], hidden[batch], classes=[0, 1, 2])
        asked.partial_fit(X[batch], hidden[batch], classes=[0, 1, 2]).predict(X)
    assert_array_equal(asked.decision_function(X), quiet.decision_function(X))


def test_threads_share_one_solve(monkeypatch):
    X, y = blobs()
    model = feed(small(), X, keep_labels(y, 5), 200, [0, 1, 2])
    solves, solve = [], spectral.solve
    monkeypatch.setattr(
        spectral, "solve", lambda *args: solves.append(1) or solve(*args)
    )
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.decision_function, [X] * 8))
    assert len(solves) == 1
    assert_allclose(results, [results[0]] * 8)


def test_showing_a_stream_does_not_solve_it(monkeypatch):
    X, y = blobs()
    model = feed(small(), X, keep_labels(y, 5), 200, [0, 1, 2])
    with monkeypatch.context() as patched:
        patched.setattr(spectral, "solve", lambda *_: pytest.fail("it was solved"))
        assert "BudgetedS3VMClassifier" in estimator_html_repr(model)
    model.predict(X)
    assert "dual_coef_" in dir(model)


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_solve_can_predict(monkeypatch):
    X, y = blobs(60)
    model, solve = feed(small(), X, y, 60, [0, 1, 2]), spectral.solve
    has_begun, may_end = threading.Event(), threading.Event()

    def stall_once(*args):
        if not has_begun.is_set():
            has_begun.set()
            may_end.wait()
        return solve(*args)

    monkeypatch.setattr(spectral, "solve", stall_once)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.predict, X)
        has_begun.wait()
        child = multiprocessing.get_context("fork").Process(
            target=model.predict, args=[X]
        )
        child.start()
        child.join(60)
        child.kill()
        may_end.set()
    assert child.exitcode == 0


@both_solvers
def test_partial_fit_goes_on_from_fit(solver):
    X, y = digits()
    model = small(solver=solver).fit(X[:900], keep_labels(y[:900], 1))
    before = model.score(X[1400:], y[1400:])
    model.partial_fit(X[900:1400], y[900:1400])
    assert model.score(X[1400:], y[1400:]) > max(before + 0.03, 0.85)


@both_solvers
def test_budgets_may_shrink_in_mid_stream_but_the_solver_may_not_change(solver):
    X, y = blobs(spread=3)
    hidden = keep_labels(y, 50)
    model = small(solver=solver).fit(X, hidden)
    model.set_params(budget_labeled=6, budget_unlabeled=4).partial_fit(
        X[:9], hidden[:9]
    )
    assert len(model.support_vectors_) <= 10
    model.set_params(solver="sgd" if solver == "spectral" else "spectral")
    with pytest.raises(ValueError, match="solver"):
        model.partial_fit(X, hidden)


def test_further_epochs_change_nothing_while_the_rows_fit():
    X, y = (part[:220] for part in digits())
    hidden = keep_labels(y, 4)
    stream = feed(small(), np.tile(X, (6, 1)), np.tile(hidden, 6), 330, range(10))
    expected = small().fit(X, hidden).decision_function(X)
    assert_allclose(stream.decision_function(X), expected, atol=1e-3)


@both_solvers
def test_with_every_class_weight_at_zero_there_is_nothing_to_predict(solver):
    X, y = blobs(60, n_classes=2)
    model = small(solver=solver).fit(X, y).set_params(class_weight={0: 0, 1: 0})
    with pytest.raises(NotFittedError, match="positive weight"):
        model.partial_fit(X, y).predict_proba(X)
