"""Guesses are evidence: what they do to a pool's probabilities, rows and model."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import approx_fprime
from sklearn.kernel_ridge import KernelRidge

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from skadanorm.labeling._model import mixing, smoothing
from tests.labeling.data import blobs, label_rounds, small_pool


def noisy(y, share, seed=0):
    """The truth, with this share of the rows drawn again at random."""
    rng = np.random.default_rng(seed)
    at_random = rng.integers(y.max() + 1, size=len(y))
    return np.where(rng.random(len(y)) < share, at_random, y)


def accuracy(pool, y):
    return np.mean(pool.classes_[pool.probabilities_.argmax(axis=1)] == y)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "learned"])
def test_there_is_a_model_before_the_first_label(metric, form):
    X, y = blobs([200] * 3)
    pool = small_pool(form(X[:400]), guesses=noisy(y, 0.3)[:400], metric=metric)
    assert (pool.y_ == -1).all() and pool.classes_.tolist() == [0, 1, 2]
    assert pool.estimator_.score(form(X[400:]), y[400:]) > 0.97
    assert pool.suspects().size == 0 and len(pool.suggest(5)) == 5


def test_good_guesses_tell_what_the_features_cannot():
    X, y = blobs([300] * 3, spread=8)
    pool, plain = small_pool(X, guesses=noisy(y, 0.1)), small_pool(X)
    for each in pool, plain:
        label_rounds(each, y, 3, 20)
    assert accuracy(pool, y) > 0.9 and accuracy(plain, y) < 0.7


def test_labels_show_that_clear_clusters_beat_noisy_guesses():
    X, y = blobs([300] * 3)
    pool = small_pool(X, guesses=noisy(y, 0.4))
    label_rounds(pool, y, 2, 10)
    assert accuracy(pool, y) > 0.99


def test_useless_guesses_do_no_harm():
    gaps = []
    for seed in range(3):
        X, y = blobs([200] * 3, spread=3.5, seed=seed)
        pool, plain = small_pool(X, guesses=noisy(y, 1, seed + 1)), small_pool(X)
        for each in pool, plain:
            label_rounds(each, y, 3, 20)
        gaps.append(accuracy(plain, y) - accuracy(pool, y))
    assert np.mean(gaps) < 0.02


def test_a_steady_mistake_is_learned():
    X, y = blobs([200] * 4, spread=20)
    pool = small_pool(X, guesses=np.array([1, 0, 2, 3])[y])
    assert accuracy(pool, y) < 0.55
    label_rounds(pool, y, 4, 15)
    assert accuracy(pool, y) > 0.95


def test_wrong_guesses_are_suggested_first():
    X, y = blobs([300] * 3, spread=2)
    guesses = noisy(y, 0.15)
    rows = small_pool(X, guesses=guesses).add(range(30), y[:30]).suggest(20)
    assert np.mean(guesses[rows] != y[rows]) > 0.4  # one in ten is wrong


def test_probabilities_hold_on_data_from_a_known_model():
    X, y = blobs([1000] * 2, spread=6)
    guesses = noisy(y, 0.4)
    guesses[::5] = -1
    pool = small_pool(X, guesses=guesses).add(range(300), y[:300])
    logits = (X[:, 1] - X[:, 0]) * 10 / np.sqrt(2) / 36
    logits += np.array([-1, 1, 0])[guesses] * np.log(0.8 / 0.2)
    truth = 1 / (1 + np.exp(-logits))
    assert np.abs(pool.probabilities_[300:, 1] - truth[300:]).mean() < 0.07
    assert (pool.probabilities_[:300, 1] == y[:300]).all()


def test_equal_rows_keep_their_own_guesses():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(600, 2)), rng.integers(2, size=600)
    guesses = noisy(y, 0.4, 1)
    pool = small_pool(X, guesses=guesses).add(range(300), y[:300])
    said = pool.probabilities_[np.arange(300, 600), guesses[300:]]
    assert np.abs(said - 0.8).mean() < 0.06


def test_many_labels_are_clustered_with_their_guesses():
    X, y = blobs([800] * 2, spread=20)
    pool = small_pool(X, guesses=noisy(y, 0.1)).add(range(1200), y[:1200])
    assert pool.probabilities_[np.arange(1200, 1600), y[1200:]].mean() > 0.85


def test_a_row_does_not_vouch_for_its_own_guess(monkeypatch):
    """The closed form is kernel ridge regression, refitted without the row."""
    monkeypatch.setattr(smoothing, "PENALTIES", [1.0])
    X, y = blobs([20] * 2, spread=4)
    guesses = noisy(y, 0.3)
    smoother = small_pool(X, guesses=guesses)._learner._conditioned.smoother
    to_anchors = smoother._covariances(smoother.index.nodes(np.arange(40)))
    among = smoother._covariances(smoother.index.basis.nodes).astype(float)
    gram = to_anchors @ np.linalg.pinv(among, 1e-5, hermitian=True) @ to_anchors.T
    expected = []
    for row in range(40):
        others = np.delete(np.arange(40), row)
        ridge = KernelRidge(kernel="precomputed")
        ridge.fit(gram[np.ix_(others, others)], guesses[others] - 0.5)
        expected.append(ridge.predict(gram[[row]][:, others])[0])
    assert np.corrcoef(expected, smoother.left_out[:, 1])[0, 1] > 0.9999


def test_the_weights_are_the_mode_of_their_posterior():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 200, 3))
    targets = rng.multinomial(1, mixing.mixed(scores, np.array([1.0, 2.0])))

    def loss(weights):
        likelihood = np.vdot(targets, np.log(mixing.mixed(scores, weights)))
        return np.sum((weights - 0.5) ** 2) / 8 - likelihood

    weights = mixing.fit_weights(scores, targets, np.full(2, 0.5), np.full(2, 2.0))
    assert np.abs(approx_fprime(weights, loss)).max() < 0.01
    np.testing.assert_allclose(weights, [1, 2], atol=0.4)


def test_a_class_that_is_never_guessed_is_learned_from_its_labels():
    X, y = blobs([200] * 3)
    pool = small_pool(X, guesses=np.minimum(y, 1))
    rows = np.concatenate([np.flatnonzero(y == c)[:5] for c in range(3)])
    pool.add(rows, y[rows])
    assert accuracy(pool, y) > 0.97 and pool.estimator_.score(X, y) > 0.97


def test_the_model_follows_the_templates_weights_and_shares():
    X, y = blobs([300] * 2, spread=6)
    said = [
        small_pool(X, guesses=y, **params).estimator_.predict(X).mean()
        for params in ({}, {"class_weight": {0: 1, 1: 5}}, {"class_prior": [0.9, 0.1]})
    ]
    assert said[1] > said[0] + 0.15 and said[2] < said[0] - 0.15


def test_the_model_is_stored_but_refuses_to_forget_the_guesses():
    X, y = blobs([100] * 2)
    model = pickle.loads(pickle.dumps(small_pool(X, guesses=y).estimator_))
    assert isinstance(model, BudgetedS3VMClassifier) and model.score(X, y) == 1
    with pytest.raises(ValueError, match="pool's guesses"):
        model.partial_fit(X, y)


def test_guesses_survive_pickling_extend_and_rename():
    X, y = blobs([100] * 3)
    names = np.array(["a", "b", "c"])[y]
    pool = small_pool(X[:200], guesses=names[:200]).add(range(6), names[:6])
    pool.rename({"a": "z"}).extend(X[200:250], guesses=names[200:250]).extend(X[250:])
    twin = pickle.loads(pickle.dumps(pool))
    truth = np.where(names == "a", "z", names)
    assert twin.guesses_.tolist() == [*truth[:250], *[None] * 50]
    np.testing.assert_allclose(twin.probabilities_, pool.probabilities_, atol=1e-6)
    assert accuracy(twin, truth) == 1


@pytest.mark.parametrize("n_rows", [2, 3])
def test_tiny_pools_work(n_rows):
    X = np.arange(n_rows, dtype=float)[:, np.newaxis]
    pool = LabelPool(X, guesses=["a"] * (n_rows - 1) + ["b"], random_state=0)
    np.testing.assert_allclose(pool.add(0, "a").probabilities_.sum(axis=1), 1)
    assert len(pool.suggest(9)) == n_rows - 1
    assert pool.estimator_.predict(X[:1]) == ["a"]
