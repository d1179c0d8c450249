"""With no argument, the model is as good as one that an expert has scaled and tuned."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import PLAIN, documents, noisy, parameters, separable, stream
from tests.adanorm.test_dirty_data import by_fit, by_stream, every_way, on_partitions

pytestmark = pytest.mark.filterwarnings(
    "error::sklearn.exceptions.ConvergenceWarning:skadanorm"
)
in_epochs = pytest.mark.parametrize("train", [by_fit, on_partitions])


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X), labels=model.classes_)


def tuned(X, y, X_test, y_test):
    """Return logistic regression with the penalty that is best on the test rows."""
    grid = [LogisticRegression(C=C, max_iter=500) for C in (0.03, 0.1, 0.3, 1, 10)]
    return min((m.fit(X, y) for m in grid), key=lambda m: loss(m, X_test, y_test))


def embeddings(n_rows, width=200, n_classes=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    centers = 0.13 * rng.normal(size=(n_classes, width)) + rng.normal(size=width)
    return normalize(centers[y] + rng.normal(size=(n_rows, width))), y


def word_shares(n_rows=3000):
    """As a spam filter's table: mostly zero shares, beside long-tailed counts."""
    X, y = noisy(n_rows, 20)
    return np.c_[np.maximum(X[:, 3:] - 0.5, 0) / 5, 100 * np.exp(X[:, :3])], y


def deliveries(n_rows=2000):
    rng = np.random.default_rng(0)
    ordered, wait = rng.integers(2000, size=n_rows), rng.integers(1, 10, n_rows)
    return np.column_stack([ordered, ordered + wait]).astype(float), wait > 5


@in_epochs
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, word_shares])
def test_a_raw_table_is_learned_as_well_as_by_linear_svc(load, train):
    X, y = load() if load is word_shares else load(return_X_y=True)
    peer = LinearSVC().fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert train(X[::2], y[::2]).score(X[1::2], y[1::2]) > peer - 0.01


@every_way
@pytest.mark.parametrize(("level", "unit"), [(37, 0.5), (0, 0.01), (1.7e9, 86400)])
def test_the_unit_and_level_of_a_column_change_no_prediction(level, unit, train):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 6)), rng.integers(2, size=2000)
    X[:, 0] += 2 * y - 1
    moved = np.c_[level + unit * X[:, 0], X[:, 1:]]
    model, expected = train(moved, y), train(X, y).predict_proba(X)
    assert model.score(moved, y) > 0.83
    assert np.abs(model.predict_proba(moved) - expected).mean() < 0.01


@in_epochs
def test_embeddings_are_neither_scaled_nor_overfitted(train):
    X, y = embeddings(3000)
    model, test = train(X[:600], y[:600]), (X[600:], y[600:])
    best = tuned(X[:600], y[:600], *test)
    assert model.standardize_ is False
    assert loss(model, *test) < 1.05 * loss(best, *test)
    assert model.score(*test) > best.score(*test) - 0.02


def test_a_hundred_rows_give_honest_probabilities():
    ratios, excess = [], []
    for seed in range(6):
        X, y = noisy(2100, 30, 2 + seed % 2, seed=seed)
        model, test = by_fit(X[:100], y[:100]), (X[100:], y[100:])
        ratios.append(loss(model, *test) / loss(tuned(X[:100], y[:100], *test), *test))
        excess.append(model.predict_proba(X[100:]).max(1).mean() - model.score(*test))
    assert np.mean(ratios) < 1.1 and np.mean(np.abs(excess)) < 0.06


@in_epochs
@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("n_others", [0, 30])
def test_the_difference_of_two_dates_is_learned(n_others, container, train):
    X, y = deliveries()
    X = container(np.c_[X, np.random.default_rng(1).normal(size=(2000, n_others))])
    assert train(X, y).score(X, y) > 0.99


@pytest.mark.parametrize(
    "params", [PLAIN, {"l1_ratio": 0.5}, {"eta0": 0.01}, {"alpha": 1e-4}], ids=str
)
def test_a_fit_that_cannot_find_that_difference_warns(params):
    X, y = deliveries()
    with pytest.warns(ConvergenceWarning, match="no better than chance"):
        assert by_fit(X, y, **params).score(X, y) < 0.7


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_stream_that_cannot_find_that_difference_warns(container):
    X, y = deliveries()
    with pytest.warns(ConvergenceWarning, match="no better than chance"):
        assert by_stream(container(X), y).score(X, y) < 0.7


@in_epochs
@pytest.mark.parametrize("shape", [(40, 3), (300, 300), (3000, 10)])
def test_labels_that_no_column_tells_get_their_prior_and_no_warning(shape, train):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.random(shape[0]) < 0.3
    probabilities = train(X, y).predict_proba(rng.normal(size=shape))[:, 1]
    assert np.abs(probabilities - y.mean()).mean() < 0.1


@pytest.mark.parametrize("n_coded", [150, 250, 400])
@pytest.mark.parametrize(("code", "level"), [(-999, 0), (0, 100)])
def test_a_stream_outgrows_a_code_in_its_first_rows(code, level, n_coded):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    y = 2 * X[:, 0] + X[:, 1] + 0.8 * rng.normal(size=5000) > 0
    X[:, 0] += level
    coded = X.copy()
    coded[:n_coded, 0] = code
    assert by_stream(coded, y).score(X, y) > by_stream(X, y).score(X, y) - 0.03


@pytest.mark.filterwarnings("ignore:The rows seem to be sorted")
@pytest.mark.parametrize("is_text", [True, False])
def test_a_batch_of_one_new_class_does_not_wipe_out_the_others(is_text):
    X, y = documents(4000, 2**14, 5, topical=0.2) if is_text else embeddings(4000)
    old, new = np.flatnonzero(y > 0), np.flatnonzero(y == 0)
    model, test = stream(X[old[:2000]], y[old[:2000]], 100), old[2000:]
    before = model.score(X[test], y[test])
    model.partial_fit(X[new[:204]], y[new[:204]], np.unique(y))
    assert model.score(X[test], y[test]) > before - 0.1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("alpha", [0.1, "auto"])
def test_class_weights_are_sample_weights(alpha, method):
    X, y = noisy(500, n_classes=3)
    factors, classes = np.array([5, 1, 0.3]), [[0, 1, 2]] * (method != "fit")
    by_class, by_row = (
        AdaNormLogisticClassifier(alpha=alpha, class_weight=given, random_state=0)
        for given in (dict(enumerate(factors)), None)
    )
    getattr(by_class, method)(X, y, *classes)
    getattr(by_row, method)(X, y, *classes, sample_weight=factors[y])
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("container", [sp.csr_array, pd.DataFrame, np.asfortranarray])
def test_the_container_changes_no_choice(container):
    X, y = word_shares(500)
    model, expected = by_fit(container(X), y), by_fit(X, y)
    assert model.standardize_ == expected.standardize_ == "robust"
    assert model.alpha_ == pytest.approx(expected.alpha_, rel=0.5)
    assert (
        np.abs(model.predict_proba(container(X)) - expected.predict_proba(X)).max()
        < 0.1
    )


def test_the_model_is_the_optimum_for_the_alpha_that_it_reports():
    X, y = noisy(400, 20, 3)
    model = by_fit(X * np.geomspace(1e-3, 1e3, 20), y, standardize=True)
    exact = LogisticRegression(C=1 / (400 * model.alpha_)).fit(scale(X), y)
    found = model.predict_proba(X * np.geomspace(1e-3, 1e3, 20))
    assert np.abs(found - exact.predict_proba(scale(X))).mean() < 0.01


def test_a_chosen_l1_penalty_drops_useless_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 100))
    y = X[:, 0] - X[:, 1] + rng.logistic(size=3000) / 2 > 0
    lasso, ridge = (by_fit(X[:300], y[:300], l1_ratio=ratio) for ratio in (1, 0))
    assert lasso.coef_[0, :2].all() and np.count_nonzero(lasso.coef_) < 40
    assert loss(lasso, X[300:], y[300:]) < 0.9 * loss(ridge, X[300:], y[300:])


@pytest.mark.parametrize("n_rare", [1, 2, 12])
def test_a_rare_class_spoils_no_choice(n_rare):
    X, y = noisy(3000)
    common = by_fit(X[:500], y[:500])
    X[:n_rare, 0], y[:n_rare] = 6, 2
    model = by_fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > common.score(X[500:], y[500:]) - 0.02
    assert n_rare < 12 or (model.predict(X[:n_rare]) == 2).all()


def test_a_rare_category_does_not_escape_the_penalty():
    X, y = noisy(300)
    flags = np.eye(300)[:, :40]
    model = by_fit(np.c_[X, 7 + 100 * flags], y, alpha=0.01, tol=1e-5)
    exact = LogisticRegression(C=1 / 3).fit(np.c_[scale(X), 2 * flags], y)
    assert_allclose(50 * model.coef_[0, 6:], exact.coef_[0, 6:], atol=0.05)


@pytest.mark.parametrize("params", [{"eta0": 0.5}, {"refine_margin": True}], ids=str)
def test_the_papers_settings_turn_both_choices_off(params):
    X, y = separable()
    model = by_fit(X, y, **params)
    assert (model.alpha_, model.standardize_) == (0, False)
    assert (parameters(model) == parameters(by_fit(X, y, **params, **PLAIN))).all()


def test_a_stream_after_fit_keeps_the_scaling_and_lets_the_penalty_fade():
    X, y = embeddings(3000, 30)
    model = pickle.loads(pickle.dumps(by_fit(X[:300], y[:300])))
    alpha, before = model.alpha_, loss(model, X[2000:], y[2000:])
    model.partial_fit(X[300:2000], y[300:2000])
    assert model.standardize_ is False and 0 < model.alpha_ < alpha / 4
    assert loss(model, X[2000:], y[2000:]) < before


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_large_fit_neither_copies_x_nor_makes_it_dense(is_sparse):
    X, y = noisy(60_000, 100, density=0.5)
    X = sp.csr_array(X) if is_sparse else X
    tracemalloc.start()
    by_fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 100 / 2


def test_a_column_that_the_sample_of_a_large_fit_misses_is_learned():
    X, y = noisy(40_000, 16)
    X[:, :2] = 0, 5
    X[:3, 0], X[3:6, 1], y[:6] = 1, 6, 1
    model = by_fit(X, y, alpha=1e-6)
    assert (model.coef_[0, :2] > 0).all()
    assert_allclose(model.coef_[0, 2:], by_fit(X[:, 2:], y).coef_[0], atol=0.03)


@in_epochs
def test_a_class_that_a_plain_sample_would_miss_is_not_penalised_away(train):
    X, y = np.random.default_rng(2).normal(size=(200_000, 20)), np.arange(200_000) < 30
    X[y, 0] += 3
    model = train(X, y)
    assert model.coef_[0, 0] == pytest.approx(3, rel=0.25)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)
    assert model.alpha_ * len(y) > 0.01
