"""The supplement's lemmas and theorem, for two classes and removal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from skadanorm._s3vm import sgd

from . import reference
from .helpers import blobs, fit, rbf, settings, states

ROUNDING = 1 + 1e-12


@pytest.mark.parametrize("graph", ["knn", "complete"])
def test_lemmas_1_to_6_hold_along_a_run(every_step, graph):
    X, _, codes = blobs(spread=1.5)
    chosen = {
        "C": 0.5,
        "C_graph": 0.25,
        "gamma": 0.2,
        "budget_labeled": 6,
        "budget_unlabeled": 9,
        "maintenance": "removal",
        "graph": graph,
        "max_iter": 600,
    }
    C, C_graph = 0.5 * 24, 0.25 * 24
    kernel = rbf(X, X, 0.2)
    as_vertex, as_end = np.zeros((2, len(X)))
    n_dropped = np.zeros(2, int)

    def norm(coef):
        return np.sqrt(coef.ravel() @ kernel @ coef.ravel())

    steps = reference.run(X, codes, np.ones(60), np.ones(2), settings(**chosen))
    for state, step in zip(states(X, codes, **chosen), steps, strict=True):
        # The reference shows the inside of a step; this ties it to the solver.
        w = np.zeros(len(X))
        sums = np.r_[state.labeled.coef[0, 0], state.unlabeled.coef[0, 0]]
        w[step.members] = C * sums / step.t
        assert_allclose(w, step.w[:, 0], atol=1e-12)

        assert np.abs(w).sum() <= (C + 2 * C_graph) * ROUNDING  # Lemma 1
        assert norm(w) <= (C + 2 * C_graph) * ROUNDING  # Lemma 2
        assert norm(step.gradient) <= 2 * (C + 2 * C_graph) * ROUNDING  # Lemma 3

        as_vertex[step.drawn[0]] += 1
        as_end[list(step.drawn[1:])] += 1
        h, H = np.zeros(len(X)), 0
        for row, (delta,) in step.dropped.items():
            bound = as_vertex[row] * C + as_end[row] * C_graph
            assert abs(delta) <= bound / step.t * ROUNDING  # Lemmas 4 and 5
            h[row], H = step.t * delta, H + bound
            as_vertex[row] = as_end[row] = 0
            n_dropped[int(codes[row] < 0)] += 1
        assert norm(h) <= H * ROUNDING  # Lemma 6
    assert n_dropped.min() > 50


@pytest.mark.parametrize("graph", ["knn", "complete"])
def test_without_budgets_the_objective_meets_theorem_8(graph):
    X, _, codes = blobs(n_rows=20, n_labeled=8, spread=1.5)
    chosen = {
        "C": 0.5,
        "C_graph": 1.0,
        "gamma": 0.2,
        "budget_labeled": None,
        "budget_unlabeled": None,
        "graph": graph,
        "n_neighbors": 3,
    }
    C, C_graph = 0.5 * 8, 1.0 * 8
    kernel = rbf(X, X, 0.2)
    chances = reference.edge_chances(X, np.ones(20), settings(**chosen)) / 20
    u, v = np.nonzero(chances)
    margins = np.eye(20)[:8] * (2 * codes[:8, None] - 1)
    gaps = np.eye(20)[u] - np.eye(20)[v]
    costs = C_graph * chances[u, v] * kernel[u, v]

    def objective(vectors, coef):
        f = rbf(X, vectors, 0.2) @ coef
        hinge = np.maximum(0, 1 - margins @ f).mean()
        norm = coef @ rbf(vectors, vectors, 0.2) @ coef
        return norm / 2 + C * hinge + costs @ np.abs(gaps @ f)

    terms = np.vstack([margins, gaps])
    linear = np.r_[np.ones(8), np.zeros(len(u))]

    def minus_dual(a):
        f = kernel @ (a @ terms)
        return a @ terms @ f / 2 - linear @ a, terms @ f - linear

    bounds = [(0, C / 8)] * 8 + [(-cost, cost) for cost in costs]
    options = {"ftol": 0, "gtol": 1e-10}
    dual = minimize(minus_dual, 0 * linear, jac=True, bounds=bounds, options=options)
    best = -dual.fun
    assert objective(X, dual.x @ terms) - best < 1e-5  # the solve is exact

    excesses = []
    for n_steps in (100, 1000, 30_000):
        runs = [fit(X, codes, max_iter=n_steps, seed=s, **chosen) for s in range(3)]
        models = [sgd.expansion(state) for state in runs]
        excess = np.mean([objective(rows, coef[0]) for rows, coef in models]) - best
        T, G = n_steps + 1, 2 * (C + 2 * C_graph)
        assert 0 <= excess <= G**2 * (np.log(T) + 1) / (2 * T)
        excesses.append(excess)
    assert excesses[0] > excesses[1] > excesses[2]
    assert excesses[2] < 1e-3 * best
