"""Each test here fails if one step or candidate kernel is taken out.

The steps that guard a documented case are tested with it: favouring gaps in
test_learning.py, and what no label reaches in test_novelty.py.
"""

import numpy as np
import pytest
from sklearn.datasets import make_moons

from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import Given, Posterior
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.spectral import cross_validation, problem
from tests.s3vm.data import digits, keep_labels, points, small


def mean_error(X, y, per_class, n_draws=3):
    models = (small().fit(X, keep_labels(y, per_class, s)) for s in range(n_draws))
    return 1 - np.mean([model.score(X, y) for model in models])


def ball(rng):
    X = rng.normal(size=(400, 12))
    return X, (X**2).sum(axis=1) > 11.3


def faint_direction(rng):
    X = rng.normal(size=(400, 8)) * [5, 5, 5, 5, 5, 5, 5, 1]
    return X, X[:, -1] > 0


def leading_directions(rng):
    X = rng.normal(size=(400, 200)) * np.repeat([3, 1, 0.3], [2, 48, 150])
    return X, X[:, 2:50].sum(axis=1) > 0


def first_direction(rng):
    y = np.arange(400) % 2
    return rng.normal(size=(400, 100)) + 2.5 * np.eye(1, 100) * y[:, np.newaxis], y


def spiral(rng):
    turns = 4 * np.pi * np.sqrt(rng.uniform(0.1, 1, 400))
    return np.column_stack(
        [turns * np.cos(turns), turns * np.sin(turns)]
    ), turns // 2 % 2


def moons(_):
    return make_moons(400, noise=0.05, random_state=0)


def rays(rng):
    angles = rng.uniform(0, 2 * np.pi, 200)
    half = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.lognormal(
        size=(200, 1)
    )
    return np.stack([half, -half], 1).reshape(400, 2), (
        angles // (np.pi / 4) % 2
    ).repeat(2)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("RBF", ball),
        ("linear, even", faint_direction),
        ("linear, mild", leading_directions),
        ("linear, steep", first_direction),
        ("graph, smooth", spiral),
        ("graph, gap", moons),
        ("graph by angle", rays),
    ],
)
def test_each_kernel_is_the_favourite_of_some_data(name, data):
    """A kernel of noise would lose its weight, whatever the data."""
    X, y = data(np.random.default_rng(0))
    labels = Labels.of(y[:150].astype(int), np.ones(150))
    basis = Basis.of(points(X), 5, None)
    posterior = Posterior.of(basis, points(X[:150]), labels, Metric(), Given())
    assert basis.nodes.kernels[posterior.weights.argmax()].name == name
    assert np.mean(posterior.at_anchors.means.argmax(axis=1)[150:] == y[150:]) > 0.7


def test_evened_components_find_a_direction_of_little_variance():
    X = np.random.default_rng(0).normal(size=(600, 8)) * [5, 5, 5, 5, 5, 5, 5, 1]
    assert mean_error(X, (X[:, -1] > 0).astype(int), 20) < 0.3


def test_whitening_separates_long_parallel_classes():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 6)) * [4, 4, 4, 4, 4, 1]
    X[:, -1] += 5 * y
    assert mean_error(X, y, 4, n_draws=6) < 0.13


@pytest.mark.parametrize("seed", range(3))
def test_clusters_that_the_labels_contradict_get_no_favour(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 6))
    X[:, 1:] += 20 * rng.normal(size=(8, 5))[rng.integers(8, size=400)]
    y = (X[:, 0] > 0).astype(int)
    assert small(metric="learned").fit(X, keep_labels(y, 15)).score(X, y) > 0.85


def test_self_training_and_its_nudges_help_from_one_label_a_class():
    X, y = (part[:700] for part in digits())
    assert mean_error(X, y, 1) < 0.18


def test_a_weaker_nudge_is_taken_where_even_labels_hide_uneven_classes():
    rng = np.random.default_rng(0)
    y = (rng.random(800) < 0.1).astype(int)
    X = rng.normal(size=(800, 50))
    X[:, 0] += 5 * y
    assert mean_error(X, y, 2) < 0.02  # 0.07 with the strongest nudge alone


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_rows_that_do_not_help_do_little_harm(metric):
    X = np.random.default_rng(0).normal(size=(1200, 5))
    y = ((X**2).sum(axis=1) > 4.3).astype(int)
    hidden = np.where(np.arange(1200) < 300, y, -1)
    model, alone = (small(metric=metric, C_graph=c).fit(X, hidden) for c in ("auto", 0))
    assert model.score(X, y) > alone.score(X, y) - 0.025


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
