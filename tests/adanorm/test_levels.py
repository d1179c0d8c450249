"""Streams in which a column moves to a new level, and columns that hold wild codes."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import noisy, parameters, stream
from tests.adanorm.test_dirty_data import every_way

both_scalings = pytest.mark.parametrize("standardize", [True, "robust"])
ROW = np.arange(10_000)


def task():
    """Only the first two of six columns tell the class."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(ROW), 6))
    return X, (X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=len(ROW)) > 0).astype(int)


def accuracies(X, y, standardize):
    """Predict, then learn, in batches of 200 from row 5,000 on."""
    model, scores = stream(X[:5000], y[:5000], 5000, standardize=standardize), []
    for rows in np.split(ROW[5000:], 25):
        scores.append(model.score(X[rows], y[rows]))
        model.partial_fit(X[rows], y[rows])
    return np.array(scores)


MOVES = {
    "step": lambda x: 1e-6 * x + (ROW >= 5000),
    "new year": lambda x: np.where(ROW < 5000, 20231207, 20240076) + ROW // 200,
    "to zero": lambda x: (x + 1000) * (ROW < 5000),
    "to and fro": lambda x: x + 1000 * (ROW >= 5000) * (ROW // 700 % 2),
    "with gaps": lambda x: np.where(ROW % 3, 1e-6 * x + (ROW >= 5000), np.nan),
}


@both_scalings
@pytest.mark.parametrize("move", MOVES)
def test_a_useless_column_that_moves_costs_one_batch(move, standardize):
    X, y = task()
    steady = accuracies(X, y, standardize)
    X[:, 5] = MOVES[move](X[:, 5])
    assert (accuracies(X, y, standardize) > steady - 0.03)[1:].all()


@pytest.mark.parametrize(
    ("change", "end"),
    [(lambda x: x + 100, None), (lambda x: 1000 * x, None), (lambda x: -999, 5200)],
    ids=["level", "unit", "outage"],
)
def test_robust_scaling_keeps_what_it_knows_of_a_useful_column(change, end):
    X, y = task()
    steady = accuracies(X, y, "robust")
    X[5000:end, 0] = change(X[5000:end, 0])
    assert accuracies(X, y, "robust")[2:].mean() > steady[2:].mean() - 0.01


def test_a_burst_of_one_minor_class_is_no_new_level():
    X, y = task()
    is_burst = ROW % 1000 >= 940
    X[is_burst, 5], y[is_burst] = X[is_burst, 5] + 30, 2
    assert stream(X, y, 500, standardize="robust").score(X, y) > 0.9


@both_scalings
@pytest.mark.parametrize("move", ["to zero", "with gaps"])
def test_neither_cuts_nor_layout_nor_storage_matter(move, standardize):
    X, y = task()
    X[:, 5] = MOVES[move](X[:, 5])
    X, y = X[4700:5200], y[4700:5200]
    whole = stream(X, y, 500, standardize=standardize).decision_function(X[400:])
    for rows, cut in (X, 1), (sp.csr_array(X), 7):
        model = stream(rows[:305], y[:305], cut, standardize=standardize)
        model = pickle.loads(pickle.dumps(model)).partial_fit(rows[305:], y[305:])
        assert_allclose(model.decision_function(X[400:]), whole, atol=1e-6)


def with_coded_noise(n_rows):
    X, y = noisy(n_rows, 8, 5)
    rng = np.random.default_rng(1)
    noise = np.where(rng.random((n_rows, 5)) < 0.03, -999, rng.normal(size=(n_rows, 5)))
    return np.c_[X, noise], y


@every_way
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_useless_columns_with_wild_codes_are_left_out(container, train):
    X, y = with_coded_noise(10_000)
    robust, plain = (
        train(container(X[:5000]), y[:5000], standardize=kind)
        for kind in ("robust", True)
    )
    assert not robust.coef_[:, 8:].any() and robust.coef_[:, :8].all()
    assert robust.score(X[5000:], y[5000:]) > plain.score(X[5000:], y[5000:]) - 0.005
    assert_allclose(robust.decision_function(X), X @ robust.coef_.T + robust.intercept_)


@every_way
def test_a_column_whose_wild_values_tell_the_class_stays(train):
    X, y = task()
    is_rare = (ROW % 50 == 0) & (y == 0)
    X[is_rare, 5], y[is_rare] = 30, 1
    assert train(X, y, alpha=0).score(X[is_rare], y[is_rare]) > 0.7
    assert train(X, y).coef_[0, 5] > 0.15


def test_a_weight_that_is_assigned_to_a_muted_column_counts():
    X, y = with_coded_noise(3000)
    model = AdaNormLogisticClassifier(standardize="robust", random_state=0).fit(X, y)
    before = parameters(model)
    assert_array_equal(parameters(pickle.loads(pickle.dumps(model))), before)
    assert model.coef_[0, 8] == 0
    model.coef_[0, 8] = 5
    assert model.partial_fit(X[:1], y[:1]).coef_[0, 8] > 4
