"""Projection over long runs, and what a budget costs."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_classification

from skadanorm._s3vm.sgd.distances import RowTable
from skadanorm._s3vm.sgd.solver import workspace_bytes

from .helpers import accuracy, blobs, fit, rbf, settings, states
from .reference import RIDGE


def test_the_factor_stays_exact_on_near_duplicates():
    X, y, _ = blobs(n_rows=10, spread=0.5)
    rng = np.random.default_rng(0)
    X, y = np.tile(X, (30, 1)), np.tile(y, 30)
    X += rng.normal(size=X.shape) * 10 ** rng.uniform(-9, -1, (300, 1))
    codes = np.where(rng.random(300) < 0.5, y, -1)
    state = fit(X, codes, budget_labeled=25, budget_unlabeled=25, max_iter=100_000)

    for support in (state.labeled, state.unlabeled):
        factor = np.zeros((25, 25))
        factor[np.triu_indices(25)] = support.packed_factor
        np.fill_diagonal(factor, 1 / factor.diagonal())
        gram = rbf(support.vectors, support.vectors, 0.5) + RIDGE * np.eye(25)
        assert_allclose(factor.T @ factor, gram, atol=1e-12)
    assert accuracy(state, X, y) == 1


def test_projection_beats_removal_under_a_tight_budget():
    X, y = load_digits(return_X_y=True)
    chosen = {"gamma": 5e-4, "budget_labeled": 40, "max_iter": 5000}
    projection, removal = (
        accuracy(fit(X[::2], y[::2], maintenance=rule, **chosen), X[1::2], y[1::2])
        for rule in ("projection", "removal")
    )
    assert projection > max(0.9, removal)


def test_the_average_survives_removal_on_noisy_unbalanced_data():
    X, y = make_classification(
        2000, n_features=10, weights=[0.75], flip_y=0.1, random_state=0
    )
    state = fit(X, y, gamma=0.1, budget_labeled=100, maintenance="removal")
    assert accuracy(state, X, y) > 0.8


def test_workspace_bytes_bounds_the_peak():
    X, _, codes = blobs(n_rows=1500, n_labeled=700, n_features=2)
    chosen = {"budget_labeled": 300, "budget_unlabeled": 500, "max_iter": 1500}
    tracemalloc.start()
    for _ in states(X, codes, **chosen):
        pass
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    estimate = workspace_bytes(settings(**chosen), 1500)
    assert estimate / 5 < peak < estimate


def test_ctrl_c_gets_through_compiled_code():
    table = RowTable(np.zeros((1, 100_000)))
    rows = np.zeros(2000, np.int64)
    timer = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt) as caught:
        timer.start()
        table.between(rows, rows)
    assert "spend" in caught.traceback[-1].name
