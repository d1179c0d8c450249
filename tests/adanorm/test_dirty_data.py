"""Wild rows and cells, robust scaling, and sorted streams."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import documents, noisy, stream
from tests.adanorm.partitions import fit_on_parts


def by_fit(X, y, **params):
    return AdaNormLogisticClassifier(random_state=0, **params).fit(X, y)


def by_stream(X, y, **params):
    return stream(X, y, 100, **params)


def on_partitions(X, y, **params):
    parts = np.split(np.arange(len(y)), [1, 9, len(y) // 2])
    estimator = AdaNormLogisticClassifier(random_state=0, **params)
    return fit_on_parts(estimator, X, y, parts)[0]


every_way = pytest.mark.parametrize("train", [by_fit, by_stream, on_partitions])


def caught(function):
    with warnings.catch_warnings(record=True, action="always") as found:
        function()
    return [str(warning.message) for warning in found]


@every_way
@pytest.mark.parametrize("rows", [[0, 1, 2], [10, 700, 1999], np.arange(5, 2000, 30)])
@pytest.mark.parametrize("standardize", [False, "robust"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_wild_rows_do_not_spoil_the_model(container, standardize, rows, train):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 10))
    y, dirty = (X[:, 0] > 0).astype(int), X.copy()
    dirty[rows] = 1e5 * rng.normal(size=(len(rows), 10))
    model = train(container(dirty), y, standardize=standardize)
    assert model.score(X, y) > (0.96 if len(rows) == 3 else 0.9)


@every_way
@pytest.mark.parametrize("row", [0, 5, 1000])
def test_one_wild_cell_is_harmless(row, train):
    X, y = noisy(2000)
    X = (X + 3) * np.geomspace(1e-2, 1, 6)
    clean, dirty = train(X, y, standardize=True), X.copy()
    dirty[row, np.abs(clean.coef_ * X.std(axis=0)).argmax()] = 9999
    with warnings.catch_warnings(action="error"):
        model = train(dirty, y)
    assert model.score(X, y) > clean.score(X, y) - 0.01


@every_way
def test_a_twentieth_of_all_cells_can_be_wild(train):
    X, y = noisy(4000)
    dirty = np.where(np.random.default_rng(1).random(X.shape) < 0.05, 9999, X)
    model = train(dirty, y, standardize="robust")
    assert model.score(X, y) > by_fit(X, y).score(X, y) - 0.015


def test_fit_sees_through_a_long_run_of_wild_values_at_the_start():
    X, y = noisy(4000)
    dirty = X.copy()
    dirty[:160] *= 1e4
    model = by_fit(dirty, y, standardize="robust", shuffle=False)
    assert_allclose(model.coef_, by_fit(X, y).coef_, atol=0.3)


def test_rows_in_a_heavy_tail_do_not_take_over_the_steps():
    X, y = noisy(4000, n_classes=4)
    rng = np.random.default_rng(1)
    dirty = np.where(rng.random(X.shape) < 0.03, 25 * rng.normal(size=X.shape), X)
    model = by_fit(dirty, y, standardize="robust")
    assert np.abs(model.predict_proba(X) - by_fit(X, y).predict_proba(X)).mean() < 0.19


@every_way
def test_robust_scaling_does_not_depend_on_units_or_origins(train):
    X, y = noisy(600, n_classes=3)
    raw = (X + np.array([0, 5, -50, 1e6, 0, 1])) * np.geomspace(1e-6, 1e6, 6)
    plain, scaled = (train(Z, y, standardize="robust", shuffle=False) for Z in (X, raw))
    assert_allclose(scaled.predict_proba(raw), plain.predict_proba(X), atol=1e-5)


def test_robust_scaling_follows_a_lasting_change_of_scale():
    X, y = noisy(8000)
    X[:500] *= 1e-3
    model = by_stream(X, y, standardize="robust")
    assert model.score(X[500:], y[500:]) > by_fit(X[500:], y[500:]).score(X, y) - 0.02


def test_robust_scaling_weighs_rare_words_up():
    X, y = documents(4000, 2**18, n_classes=8, topical=0.1)
    robust, plain = (
        by_stream(X[:2000], y[:2000], standardize=kind).score(X[2000:], y[2000:])
        for kind in ("robust", False)
    )
    assert robust > plain + 0.03


def test_robust_scaling_learns_a_word_from_its_first_row():
    X, y = documents(600, 2**12)
    model, new = by_stream(X, y, standardize="robust"), X.getnnz(axis=0).argmin()
    model.partial_fit(sp.csr_matrix(([0.3], [new], [0, 1]), (1, 2**12)), [2])
    assert model.coef_[:, new].argmax() == 2


@pytest.mark.parametrize("size", [10, 200, 3000])
def test_rows_sorted_by_label_get_one_warning(size):
    X, y = noisy(3000, n_classes=4)
    order = np.tile(np.argsort(y), 2)
    (message,) = caught(lambda: stream(X[order], y[order], size))
    assert "Shuffle" in message
    with warnings.catch_warnings(action="ignore"):
        stored = pickle.dumps(stream(X[order], y[order], size))
    assert caught(lambda: pickle.loads(stored).partial_fit(X[order], y[order])) == []
    assert caught(lambda: stream(X[order], y[order], size, half_life=100)) == []
    assert caught(lambda: stream(X, y, size)) == []
    assert caught(lambda: stream(X, np.arange(3000) % 500 == 0, size)) == []
