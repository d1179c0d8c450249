"""The supplement's lemmas and theorem, for two classes and removal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from skadanorm._s3vm.sgd import state as sgd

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


class Objective:
    """The paper's J on eight labeled rows and twelve others, with its exact minimum."""

    def __init__(self, X, codes, chosen):
        self.X, self.gamma, self.C = X, chosen.gamma, 8 * chosen.C
        self.kernel = rbf(X, X, self.gamma)
        chances = reference.edge_chances(X, np.ones(20), chosen) / 20
        u, v = np.nonzero(chances)
        self.margins = np.eye(20)[:8] * (2 * codes[:8, None] - 1)
        self.gaps = np.eye(20)[u] - np.eye(20)[v]
        self.costs = 8 * chosen.C_graph * chances[u, v] * self.kernel[u, v]

    def __call__(self, vectors, coef):
        f = rbf(self.X, vectors, self.gamma) @ coef
        hinge = np.maximum(0, 1 - self.margins @ f).mean()
        norm = coef @ rbf(vectors, vectors, self.gamma) @ coef
        return norm / 2 + self.C * hinge + self.costs @ np.abs(self.gaps @ f)

    def solve(self):
        """Return the minimiser's coefficients on X, and the dual's bound on J."""
        terms = np.vstack([self.margins, self.gaps])
        linear = np.r_[np.ones(8), np.zeros(len(self.gaps))]

        def minus_dual(a):
            f = self.kernel @ (a @ terms)
            return a @ terms @ f / 2 - linear @ a, terms @ f - linear

        bounds = [(0, self.C / 8)] * 8 + [(-cost, cost) for cost in self.costs]
        options = {"ftol": 0, "gtol": 1e-10}
        dual = minimize(
            minus_dual, 0 * linear, jac=True, bounds=bounds, options=options
        )
        return dual.x @ terms, -dual.fun


@pytest.mark.parametrize("graph", ["knn", "complete"])
def test_without_budgets_the_objective_meets_theorem_8(graph):
    X, _, codes = blobs(n_rows=20, n_labeled=8, spread=1.5)
    chosen = {"C": 0.5, "C_graph": 1.0, "gamma": 0.2, "graph": graph, "n_neighbors": 3}
    objective = Objective(X, codes, settings(**chosen))
    minimiser, least = objective.solve()
    assert objective(X, minimiser) - least < 1e-5  # the solve is exact

    n_steps = 1_000_000
    T, G = n_steps + 1, 2 * 8 * (0.5 + 2 * 1.0)
    bound = G**2 * (np.log(T) + 1) / (2 * T)
    vectors, coef = sgd.expansion(fit(X, codes, max_iter=n_steps, **chosen))
    assert 0 <= objective(vectors, coef[0]) - least <= bound

    # The bound is loose. Only after so many steps does it rule out a nearby problem.
    for change in {"C": 0.4}, {"C": 0.6}, {"C_graph": 0}, {"C_graph": 3.0}:
        wrong, _ = Objective(X, codes, settings(**chosen | change)).solve()
        assert objective(X, wrong) - least > bound
