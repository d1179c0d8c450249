"""Each test here fails if one step or candidate kernel is taken out.

The steps that guard a documented case are tested with it: favouring gaps in
test_learning.py, and doubt beyond the labels in test_novelty.py.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skadanorm._s3vm.spectral import cross_validation, problem
from skadanorm._s3vm.spectral.basis import Basis
from skadanorm._s3vm.spectral.kernels import ALL
from skadanorm._s3vm.spectral.posterior import Posterior
from skadanorm._s3vm.spectral.regression import Targets
from tests.s3vm.data import digits, keep_labels, points, small


def mean_error(X, y, per_class, n_draws=3):
    models = (small().fit(X, keep_labels(y, per_class, s)) for s in range(n_draws))
    return 1 - np.mean([model.score(X, y) for model in models])


@pytest.fixture(scope="module")
def nodes_of_digits():
    X, _ = digits()
    return Basis.of(points(X[:300]), 5, None).place(points(X[:0]))


@pytest.mark.parametrize(
    "name",
    [
        *("RBF, wide", "RBF, medium", "RBF, narrow"),
        *("linear, even", "linear, mild", "linear, steep"),
        *("graph, rough", "graph, smooth", "graph, band", "graph, gap"),
        *("angle graph, rough", "angle graph, smooth", "angle graph, band"),
    ],
)
def test_each_kernel_explains_its_own_functions_better_than_all_others(
    name, nodes_of_digits
):
    (own,) = (kernel for kernel in nodes_of_digits.kernels if kernel.name == name)
    others = [kernel for kernel in nodes_of_digits.kernels if kernel is not own]
    variances, axes = np.linalg.eigh(own.block(ALL, ALL).astype(float))
    draws = np.random.default_rng(0).normal(size=(300, 40))
    targets = Targets(np.zeros(300, int), np.ones(300), np.ones(40))
    vars(targets)["values"] = axes * np.sqrt(variances.clip(0)) @ draws

    def left_out_error(kernels):
        scores = Posterior.of(kernels, targets).left_out_scores
        return np.mean((scores - targets.values) ** 2)

    assert left_out_error([own, *others]) < 0.995 * left_out_error(others)


def test_evened_components_find_a_direction_of_little_variance():
    X = np.random.default_rng(0).normal(size=(600, 8)) * [5, 5, 5, 5, 5, 5, 5, 1]
    assert mean_error(X, (X[:, -1] > 0).astype(int), 20) < 0.3


def test_whitening_separates_long_parallel_classes():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 6)) * [4, 4, 4, 4, 4, 1]
    X[:, -1] += 5 * y
    assert mean_error(X, y, 4, n_draws=6) < 0.13


def test_self_training_and_its_nudges_help_from_one_label_a_class():
    X, y = (part[:700] for part in digits())
    assert mean_error(X, y, 1) < 0.18


def test_a_weaker_nudge_is_taken_where_even_labels_hide_uneven_classes():
    rng = np.random.default_rng(0)
    y = (rng.random(800) < 0.1).astype(int)
    X = rng.normal(size=(800, 50))
    X[:, 0] += 5 * y
    assert mean_error(X, y, 2) < 0.014


@pytest.mark.parametrize(("metric", "n_labels"), [("euclidean", 300), ("learned", 950)])
def test_rows_that_do_not_help_give_the_supervised_model(metric, n_labels):
    X = np.random.default_rng(0).normal(size=(1200, 5))
    y = ((X**2).sum(axis=1) > 4.3).astype(int)
    hidden = np.where(np.arange(1200) < n_labels, y, -1)
    model = small(metric=metric, budget_labeled=1000).fit(X, hidden)
    alone = small(metric=metric, budget_labeled=1000, C_graph=0).fit(X, hidden)
    assert model.C_graph_ == 0
    assert_allclose(model.decision_function(X), alone.decision_function(X), atol=1e-6)


def test_held_out_rows_correct_the_C_that_clusters_suggest(monkeypatch):
    monkeypatch.setattr(problem, "MOST_LABELED_NODES", 100)
    X = np.random.default_rng(1).random((3000, 2))
    y = np.floor(5 * X).sum(axis=1) % 2  # a chessboard
    tuned = small().fit(X[:1000], y[:1000])
    assert small(C=0.01).fit(X[:1000], y[:1000]).C_ == 0.01
    monkeypatch.setattr(cross_validation, "C_MULTIPLIERS", np.ones(1))
    plain = small().fit(X[:1000], y[:1000])
    assert pytest.approx(8 * plain.C_) == tuned.C_
    assert tuned.score(X[1000:], y[1000:]) > plain.score(X[1000:], y[1000:]) + 0.01
