"""The compiled solver equals the plain NumPy one, step for step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm._s3vm.sgd import budget, solver
from skadanorm._s3vm.sgd import state as sgd

from . import reference
from .helpers import blobs, fit, settings, states


@pytest.mark.parametrize("maintenance", ["removal", "projection"])
@pytest.mark.parametrize("graph", ["knn", "complete"])
@pytest.mark.parametrize(
    ("n_classes", "budgets"),
    [(2, (7, 11)), (4, (9, 6)), (2, (1, 0)), (3, (None, 5)), (2, (None, None))],
)
def test_each_step(every_step, monkeypatch, maintenance, graph, n_classes, budgets):
    monkeypatch.setattr(solver, "ROUND_STEPS", 70)
    X, _, codes = blobs(n_classes=n_classes, spread=1.5, n_features=11)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(X))
    factors = np.linspace(1, 2, n_classes)
    chosen = {
        "C": 0.4,
        "C_graph": 0.9,
        "gamma": 0.02,
        "budget_labeled": budgets[0],
        "budget_unlabeled": budgets[1],
        "maintenance": maintenance,
        "graph": graph,
        "max_iter": 250,
    }
    ours = states(X, codes, weights=weights, factors=factors, **chosen)
    theirs = reference.run(X, codes, weights, factors, settings(**chosen))
    for state, step in zip(ours, theirs, strict=True):
        vectors, coef = sgd.expansion(state)
        assert_array_equal(vectors, X[step.members])
        assert_allclose(coef.T, step.average[step.members], atol=1e-10)
        for support, cap in zip((state.labeled, state.unlabeled), budgets, strict=True):
            assert cap is None or len(support.vectors) <= cap


def test_a_small_kernel_cache_changes_nothing(monkeypatch):
    X, _, codes = blobs()
    chosen = {"budget_labeled": 8, "budget_unlabeled": 8, "max_iter": 2000}
    expected = sgd.expansion(fit(X, codes, **chosen))[1]
    monkeypatch.setattr(budget, "CACHE_ENTRIES", 1)
    assert_array_equal(sgd.expansion(fit(X, codes, **chosen))[1], expected)


def test_calibration_scores_discount_the_rows_own_vector():
    X, _, codes = blobs(n_classes=3)
    chosen = {"C": 1.0, "C_graph": 1.0, "max_iter": 200}
    steps = list(reference.run(X, codes, np.ones(60), np.ones(3), settings(**chosen)))
    drawn = [step.drawn[0] for step in steps[100:]]
    kernel = np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2))
    expected = []
    for row, before in zip(drawn, steps[99:], strict=False):
        others = [at for at in before.members if at != row and codes[at] >= 0]
        own = (1 - kernel[row, others].max()) * before.average[row]
        expected.append(kernel[row] @ before.average - own)

    scores, sample_codes, weights = sgd.calibration_sample(fit(X, codes, **chosen))
    assert_allclose(scores, expected, atol=1e-10)
    assert_array_equal(sample_codes, codes[drawn])
    assert weights.sum() == pytest.approx(24)
