"""The blocks behind batch_size="auto", and the stopping rule that goes with them."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skadanorm._adanorm import sampling
from skadanorm._adanorm.kernel import blocks
from skadanorm._adanorm.kernel.shuffle import shuffled
from skadanorm.margin import margin_path
from tests.adanorm.data import documents, noisy, parameters, plain, separable
from tests.adanorm.reference import fit_in_order


def one_epoch(**params):
    return plain(shuffle=False, max_iter=1, tol=None, **params)


@pytest.mark.parametrize(
    ("n_classes", "width", "params"),
    [
        (2, 1, {}),
        (2, 37, {"loss": "exponential", "class_weight": "balanced"}),
        (3, 11, {"alpha": 0.1, "standardize": True}),
        (4, 24, {"loss": "exponential", "fit_intercept": False}),
        (5, 70, {"average": False}),
        (7, 16, {"standardize": True, "class_weight": "balanced"}),
    ],
    ids=str,
)
def test_every_kernel_equals_the_reference(n_classes, width, params, monkeypatch):
    X, y = noisy(1035, width, n_classes, density=0.8)
    X = np.abs(X).astype(np.float32).astype(float)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    coef, intercept, curve = fit_in_order(
        X, y, weights, max_iter=1, seed=0, batch_size=32, sums_batch=True, **params
    )
    monkeypatch.setattr(sampling, "has_vectors", lambda: True)
    for n_bytes in (0, 16, 32):
        monkeypatch.setattr(blocks, "widest_vector", n_bytes)
        for dtype, tolerance in (np.float64, 1e-9), (np.float32, 2e-5):
            for container in np.asarray, sp.csr_array:
                model = one_epoch(**params).fit(container(X.astype(dtype)), y, weights)
                assert_allclose(parameters(model), np.c_[coef, intercept], 0, tolerance)
                assert_allclose(model.loss_curve_, curve, tolerance)


@pytest.mark.parametrize(
    "params",
    [
        {"alpha": 0.02, "l1_ratio": 0.7},
        {"standardize": "robust", "loss": "exponential"},
        {"class_weight": {0: 1e50, 1: 1e49, 2: 2e50}},
    ],
    ids=str,
)
def test_blocks_take_the_steps_of_mini_batches(params):
    X, y = noisy(1024, 20, 3)
    X[::100] *= 1e4
    batched = one_epoch(batch_size=32, **params).fit(X, y)
    for dtype, tolerance in (np.float64, 1e-9), (np.float32, 1e-4):
        model = one_epoch(**params).fit(X.astype(dtype), y)
        assert_allclose(parameters(model), parameters(batched), atol=tolerance)
        assert_array_equal(model.coef_ == 0, batched.coef_ == 0)


@pytest.mark.parametrize(
    ("X", "params", "n_steps"),
    [
        (noisy(1024)[0], {}, 32),
        (noisy(1023)[0], {}, 1023),
        (noisy(1024)[0], {"eta0": 1.0}, 1024),
        (noisy(1024)[0], {"half_life": 100}, 1024),
        (noisy(1024)[0], {"gradient_noise": 0.1}, 1024),
        (noisy(1024)[0], {"batch_size": 2}, 512),
        (documents(1024, 700)[0].toarray(), {}, 32),
        (documents(1024, 1500)[0].toarray(), {}, 1024),
    ],
)
def test_what_auto_chooses(X, params, n_steps):
    y = np.arange(len(X)) % 2
    for rows in X, sp.csr_array(X):
        assert one_epoch(**params).fit(rows, y).t_ == n_steps
    if "batch_size" not in params:
        assert plain(**params).partial_fit(X, y, [0, 1]).t_ == len(X)


def test_without_vector_instructions_auto_takes_single_rows(monkeypatch):
    monkeypatch.setattr(blocks, "widest_vector", 0)  # as in a build with MSVC
    X, y = noisy(1024)
    for params in {}, {"alpha": "auto", "standardize": "auto"}:
        assert one_epoch(**params).fit(X, y).t_ == len(X)


@pytest.mark.parametrize("n_bytes", [0, 16, 32])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [3, 13])
def test_a_row_takes_nothing_from_what_follows_it(width, dtype, n_bytes, monkeypatch):
    monkeypatch.setattr(blocks, "widest_vector", n_bytes)
    X, y = noisy(1035, width)
    expected = one_epoch().fit(X.astype(dtype), y)
    # A huge row of no weight follows each row, and NaN follows the array.
    memory = np.full((2 * len(y) + 8, width), np.nan, dtype)
    spaced = memory[: 2 * len(y) - 1]
    spaced[::2], spaced[1::2] = X, 1e9
    weights = 1 - np.arange(len(spaced)) % 2
    model = one_epoch().fit(spaced, y.repeat(2)[:-1], weights)
    assert (parameters(model) == parameters(expected)).all()
    assert model.margin_ == pytest.approx(expected.margin_)


def test_neither_order_nor_copies_in_place_of_weights_matter():
    X, y = noisy(1200, n_classes=3)
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=1200)
    rows = rng.permutation(np.arange(1200).repeat(counts))
    weighted, copied = plain().fit(X, y, counts), plain().fit(X[rows], y[rows])
    assert weighted.t_ < weighted.n_iter_ * 100
    assert_array_equal(parameters(weighted), parameters(copied))


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 2.0**44), ("f8", 2.0**300)])
def test_the_unit_does_not_matter(dtype, unit):
    X, y = noisy(1100, n_classes=3)
    small, large = (plain().fit((X * u).astype(dtype), y) for u in (1 / unit, unit))
    assert_allclose(small.coef_ / unit, large.coef_ * unit)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_blocks_head_for_the_largest_margin(dtype):
    X, y = separable(1024)
    model = plain(fit_intercept=False, tol=None, max_iter=500)
    path = margin_path(model, X.astype(dtype), y, n_points=4)
    assert (np.diff(path.angle) < 0).all() and path.angle[-1] < 1
    assert path.margin[-1] > 0.8 * path.best_margin


def test_a_warm_start_goes_on_where_fit_ended():
    X, y = noisy(1100)
    warm = plain(max_iter=2, tol=None, warm_start=True).fit(X, y).fit(X, y)
    whole = plain(max_iter=4, tol=None).fit(X, y)
    assert_array_equal(parameters(warm), parameters(whole))


@pytest.mark.parametrize("average", [False, True])
def test_a_stream_goes_on_as_gently_as_after_single_rows(average):
    X, y = noisy(4100, 20)

    def moved(**params):
        model = plain(max_iter=5, tol=None, average=average, **params)
        before = parameters(model.fit(X[:4000], y[:4000]))
        return np.linalg.norm(
            parameters(model.partial_fit(X[4000:], y[4000:])) - before
        )

    assert 0.5 < moved() / moved(batch_size=1) < 2


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("dtype", "origin"), [("f4", 0), ("f4", 1e5), ("f8", 1e3)])
def test_the_margin_is_exact(dtype, origin, n_classes):
    X, y = noisy(1100, 30, n_classes)
    X = (X / 100 + origin).astype(dtype)
    model = plain(standardize=True, max_iter=1, tol=None).fit(X, y)
    scores = model.decision_function(X)
    scores = np.c_[0 * scores, scores] if n_classes == 2 else scores
    leads = scores[np.arange(1100), y][:, np.newaxis] - scores
    least = leads[np.arange(n_classes) != y[:, np.newaxis]].min()
    assert model.margin_ == pytest.approx(least / np.linalg.norm(model.coef_))


def test_fit_stops_once_the_model_is_as_good_as_the_optimum():
    X, y = noisy(20_000, 10, 3)
    model, patient = plain().fit(X, y), plain(n_iter_no_change=5).fit(X, y)
    best = LogisticRegression(C=1e6).fit(X, y).predict_proba(X)
    assert model.n_iter_ < patient.n_iter_ / 2
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, best) + 1e-3


def test_fit_stops_before_it_only_fits_noise_unless_tol_asks_for_that():
    X, y = noisy(12_000, 100, 8)
    X *= np.geomspace(0.1, 1, 100)
    early, late = (plain(tol=tol).fit(X[:6400], y[:6400]) for tol in (1e-3, 1e-5))
    assert early.n_iter_ <= 15 < 60 < late.n_iter_
    own, longer = (log_loss(y[6400:], m.predict_proba(X[6400:])) for m in (early, late))
    assert own < 1.01 * longer


def test_wide_separable_rows_are_learned_to_the_end():
    X, y = noisy(1024, 700)
    assert log_loss(y, plain().fit(X, y).predict_proba(X)) < 0.01


def test_every_order_is_as_likely():
    orders = [tuple(shuffled(np.arange(4), 7, step)) for step in range(2400)]
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(found) == np.arange(4)).all() and len(found) == 24
    assert chisquare(counts).pvalue > 0.01
