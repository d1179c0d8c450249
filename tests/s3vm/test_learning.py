"""What the default solver promises its users."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from threadpoolctl import threadpool_info

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm import spectral
from tests.s3vm.data import blobs, digits, documents, keep_labels, small


def svc_error(X, y, hidden):
    labeled = hidden >= 0
    return 1 - SVC(C=10).fit(X[labeled], y[labeled]).score(X, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("X", "y"),
    [
        make_moons(400, noise=0.06, random_state=0),
        make_circles(400, noise=0.05, factor=0.5, random_state=0),
    ],
)
def test_one_label_a_class_is_enough_where_there_is_a_gap(X, y, seed):
    model = small().fit(X, keep_labels(y, 1, seed))
    assert model.score(X, y) > 0.99
    assert model.C_graph_ > 1


def test_unlabeled_digits_halve_the_error():
    X, y = digits()
    hidden = keep_labels(y, 4)
    error = 1 - BudgetedS3VMClassifier(random_state=0).fit(X, hidden).score(X, y)
    spreading = LabelSpreading("knn", n_neighbors=10).fit(X, hidden)
    assert error < svc_error(X, y, hidden) / 2
    assert error < 1 - spreading.score(X, y)


def test_a_graph_that_misleads_is_not_trusted():
    rng = np.random.default_rng(0)
    X, _ = make_blobs(1000, 8, centers=12, random_state=0)
    X[:, 0] = rng.normal(size=1000)  # the class cuts through every cluster
    y = (X[:, 0] > 0).astype(int)
    hidden = keep_labels(y, 40)
    model = small().fit(X, hidden)
    assert model.C_graph_ < 1
    assert 1 - model.score(X, y) < svc_error(X, y, hidden)


@pytest.mark.parametrize("seed", range(3))
def test_even_labels_do_not_force_even_classes(seed):
    centers = np.zeros((2, 10))
    centers[1, 0] = 6
    X, y = make_blobs([950, 50], centers=centers, random_state=0)
    assert small().fit(X, keep_labels(y, 5, seed)).score(X, y) > 0.98


def test_a_hundred_classes():
    X, y = make_blobs(2000, 20, centers=100, random_state=0)
    model = small(budget_unlabeled=400).fit(X, keep_labels(y, 1))
    assert model.dual_coef_.shape == (100, len(model.support_vectors_))
    assert model.score(X, y) > 0.97


def test_text_stays_sparse_and_the_container_does_not_matter():
    X, y = documents(n_words=5000)
    hidden = keep_labels(y, 5)
    model = small().fit(X, hidden)
    assert sp.issparse(model.support_vectors_)
    assert 1 - model.score(X, y) < svc_error(X, y, hidden) / 2
    dense = small().fit(X.toarray(), hidden)
    assert_allclose(dense.decision_function(X.toarray()), model.decision_function(X))


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
@pytest.mark.parametrize("budgets", [(1, 0), (2, 1), (5, 2), (7, 30), (None, None)])
def test_the_attributes_are_the_model_and_keep_the_budgets(solver, budgets):
    X, y = blobs(120)
    model = small(solver=solver, budget_labeled=budgets[0], budget_unlabeled=budgets[1])
    model.fit(X, keep_labels(y, 6))
    kernel = rbf_kernel(X, model.support_vectors_, gamma=model.gamma_)
    expected = kernel @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-8)
    assert len(model.support_vectors_) <= (120 if None in budgets else sum(budgets))


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
def test_zero_c_graph_ignores_the_unlabeled_rows(solver):
    X, y = blobs(spread=3)
    hidden = keep_labels(y, 10)
    model = small(solver=solver, C_graph=0).fit(X, hidden)
    alone = small(solver=solver, C_graph=0).fit(X[hidden >= 0], y[hidden >= 0])
    assert model.C_graph_ == 0
    assert_allclose(model.decision_function(X), alone.decision_function(X))


def test_given_values_are_kept_and_each_matters():
    X, y = make_moons(300, noise=0.15, random_state=0)
    hidden, given = keep_labels(y, 5), {"C": 3.0, "C_graph": 0.5, "gamma": 2.0}
    model = small(**given).fit(X, hidden)
    assert (model.C_, model.C_graph_, model.gamma_) == (3.0, 0.5, 2.0)
    for name, value in given.items():
        other = small(**{**given, name: value / 20}).fit(X, hidden)
        assert (
            np.abs(other.decision_function(X) - model.decision_function(X)).max() > 0.1
        )


@pytest.mark.parametrize("per_class", [20, 200])
def test_class_weights_trade_recall(per_class):
    X, y = blobs(400, n_classes=2, spread=5)
    hidden = keep_labels(y, per_class)
    recalls = [
        recall_score(y, small(class_weight={1: weight}).fit(X, hidden).predict(X))
        for weight in (0.1, 1, 10)
    ]
    assert recalls[0] + 0.03 < recalls[1] < recalls[2] - 0.03


def test_a_class_of_zero_weight_is_never_predicted():
    X, y = blobs()
    model = small(class_weight={1: 0}).fit(X, keep_labels(y, 5))
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(X[y != 1], y[y != 1]) > 0.95
    assert model.predict_proba(X)[:, 1].max() < 0.05


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_of_the_weights_does_not_matter(unit):
    X, y = blobs(spread=2.5)
    hidden, weights = keep_labels(y, 8), np.random.default_rng(0).uniform(1, 3, len(y))
    scores = small().fit(X, hidden, weights).decision_function(X)
    scaled = small().fit(X, hidden, unit * weights).decision_function(X)
    assert_allclose(scaled, scores, atol=1e-3)


def test_float32_far_from_the_origin_learns_the_same():
    X, y = blobs(spread=2)
    X, hidden = np.round(X * 64) / 64, keep_labels(y, 5)
    far = (X + 2**16).astype(np.float32)  # exact
    scores = small().fit(X, hidden).decision_function(X)
    assert_allclose(small().fit(far, hidden).decision_function(far), scores, atol=0.01)


def test_a_wild_row_does_not_set_the_width():
    X, y = make_moons(400, noise=0.06, random_state=0)
    hidden = keep_labels(y, 3)
    model = small().fit(np.vstack([X, [1e7, 1e7]]), np.append(hidden, -1))
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("n_unlabeled", [0, 1, 2, 50])
@pytest.mark.parametrize("values", [[0.0], [0.0, 1.0]])
def test_degenerate_rows_give_finite_probabilities(values, n_unlabeled):
    X = np.resize(values, 4 + n_unlabeled)[:, np.newaxis] * np.ones(3)
    model = small().fit(X, [0, 1, 0, 1] + [-1] * n_unlabeled)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.score(X[:2], [0, 1]) == len(values) / 2


def test_threads_change_nothing_and_memory_does_not_follow_the_rows():
    X, y = blobs(150_000)
    X, hidden = X.astype(np.float32), keep_labels(y, 5)
    before = [library["num_threads"] for library in threadpool_info()]
    tracemalloc.start()
    labels = small(n_jobs=2).fit(X, hidden).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(X) * 200 * 4 / 2  # half of the rows' kernel matrix
    assert_array_equal(small().fit(X, hidden).predict(X), labels)
    assert [library["num_threads"] for library in threadpool_info()] == before


@pytest.mark.parametrize("heavy_label", [-1, 0])
def test_one_much_repeated_row_does_not_rule_the_rest(heavy_label):
    X, y = (part[:500] for part in digits())
    hidden = keep_labels(y, 5)
    expected = small().fit(X, hidden).score(X, y)
    more = np.vstack([X, np.zeros(64)]), np.append(hidden, heavy_label)
    model = small().fit(*more, np.append(np.ones(500), 1e5))
    assert model.score(X, y) > expected - 0.04


def mean_error(X, y, per_class, n_draws=3):
    models = (small().fit(X, keep_labels(y, per_class, s)) for s in range(n_draws))
    return 1 - np.mean([model.score(X, y) for model in models])


def test_evened_components_find_a_direction_of_little_variance():
    X = np.random.default_rng(0).normal(size=(600, 8)) * [5, 5, 5, 5, 5, 5, 5, 1]
    assert mean_error(X, (X[:, -1] > 0).astype(int), 20) < 0.3


def test_whitening_separates_long_parallel_classes():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 6)) * [4, 4, 4, 4, 4, 1]
    X[:, -1] += 5 * y
    assert mean_error(X, y, 4, n_draws=6) < 0.13


@pytest.mark.parametrize("seed", range(3))
def test_clusters_that_the_labels_contradict_are_not_trusted(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 6))
    X[:, 1:] += 20 * rng.normal(size=(8, 5))[rng.integers(8, size=400)]
    y = (X[:, 0] > 0).astype(int)
    assert small(metric="learned").fit(X, keep_labels(y, 15)).score(X, y) > 0.85


@pytest.mark.parametrize("seed", [3, 11])
def test_clusters_that_mispredict_several_labels_are_not_trusted(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 10))
    X += 3 * rng.normal(size=(12, 10))[rng.integers(12, size=400)]
    unrelated = rng.integers(2, size=400)
    assert small().fit(X, keep_labels(unrelated, 6)).C_graph_ < 10


def test_self_training_helps_from_one_label_a_class():
    X, y = (part[:700] for part in digits())
    assert mean_error(X, y, 1, n_draws=12) < 0.18  # 0.22 without it


def test_even_labels_do_not_hide_uneven_classes_in_many_columns():
    rng = np.random.default_rng(0)
    y = (rng.random(800) < 0.1).astype(int)
    X = rng.normal(size=(800, 50))
    X[:, 0] += 5 * y
    assert mean_error(X, y, 2, n_draws=6) < 0.02


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_rows_that_do_not_help_do_little_harm(metric):
    X = np.random.default_rng(0).normal(size=(1200, 5))
    y = ((X**2).sum(axis=1) > 4.3).astype(int)
    hidden = np.where(np.arange(1200) < 300, y, -1)
    model, alone = (small(metric=metric, C_graph=c).fit(X, hidden) for c in ("auto", 0))
    assert model.score(X, y) > alone.score(X, y) - 0.025


def test_held_out_rows_correct_the_C_that_clusters_suggest(monkeypatch):
    monkeypatch.setattr(spectral, "MOST_NODES", 100)
    X = np.random.default_rng(1).random((3000, 2))
    y = np.floor(5 * X).sum(axis=1) % 2  # a chessboard
    tuned = small().fit(X[:1000], y[:1000])
    plain = small(C=tuned.C_ / 8).fit(X[:1000], y[:1000])
    assert tuned.score(X[1000:], y[1000:]) > plain.score(X[1000:], y[1000:]) + 0.01
