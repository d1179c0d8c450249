"""The supplement's update in plain NumPy, with every matrix written out.

A model is a matrix of coefficients with a row for each row of X. Only the random
numbers are shared with the solver.
"""

from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import cdist

from skadanorm._s3vm.sgd.sampling import Purpose, uniforms

RIDGE = 1e-3
TIE = 1e-8
N_HEIRS = 8


def edge_chances(X, weights, settings):
    """Return the chance of drawing each second end (column), given the first (row)."""
    joined = np.ones((len(X), len(X)))
    if settings.graph == "knn":
        distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
        ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
        joined = ranks < settings.n_neighbors
    return joined * weights / (joined @ weights)[:, None]


def pick(weights, chance):
    return np.argmax(np.cumsum(weights) >= (1 - chance) * weights.sum())


def hinge_descent(scores, code, tie):
    """Return minus the subgradient of the hinge loss in a row's scores."""
    if len(scores) == 1:
        direction = np.array([2.0 * code - 1])
    else:
        others = np.where(np.arange(len(scores)) == code, -np.inf, scores)
        rival = np.argmax(others >= others.max() - tie)
        direction = np.eye(len(scores))[code] - np.eye(len(scores))[rival]
    return direction * (direction @ scores <= 1 + tie)


def run(X, codes, weights, factors, settings, seed=0):
    """Yield a record of each step."""
    kernel = np.exp(-settings.gamma * cdist(X, X, "sqeuclidean"))
    label_weights = np.where(codes >= 0, weights * factors[codes], 0)
    C, C_graph = np.array([settings.C, settings.C_graph]) * label_weights.sum()
    second_ends = edge_chances(X, weights, settings)
    n_outputs = 1 if len(factors) == 2 else len(factors)
    w, total = np.zeros((2, len(X), n_outputs))
    labeled, unlabeled = [], []

    for t in range(1, settings.max_iter + 1):
        chances = uniforms(seed, Purpose.STEPS, t - 1, 3)
        i, u = pick(label_weights, chances[0]), pick(weights, chances[1])
        v = pick(second_ends[u], chances[2])

        tie = TIE * C / max(t - 1, 1)
        alpha = hinge_descent(kernel[i] @ w, codes[i], tie)
        gap = (kernel[u] - kernel[v]) @ w
        beta = -np.sign(gap) * (np.abs(gap) > tie) / n_outputs
        pull = C_graph * kernel[u, v] * beta
        gradient = w.copy()
        for row, change in [(i, C * alpha), (u, pull), (v, -pull)]:
            gradient[row] -= change
            members = labeled if codes[row] >= 0 else unlabeled
            if change.any() and row not in members:
                members.append(row)
        w = w - gradient / t

        dropped = {}
        for members, budget in [
            (labeled, settings.budget_labeled),
            (unlabeled, settings.budget_unlabeled),
        ]:
            victims = []
            while budget is not None and len(members) > budget:
                sizes = np.abs(w[members]).sum(axis=1)
                weakest = np.argmax(sizes <= sizes.min() + TIE * C / t)
                victims.append(members.pop(weakest))
            for victim in victims:
                dropped[victim] = w[victim].copy()
                if settings.maintenance == "projection" and members:
                    gram = kernel[np.ix_(members, members)]
                    shares = np.linalg.solve(
                        gram + RIDGE * np.eye(len(members)), kernel[members, victim]
                    )
                    w[members] += np.outer(shares, w[victim])
                    total[members] += np.outer(shares, total[victim])
                elif members:
                    residual = kernel[members, victim]
                    for _ in range(N_HEIRS):
                        at = np.argmax(abs(residual) >= abs(residual).max() - TIE)
                        heir, share = members[at], residual[at]
                        total[heir] += share * total[victim]
                        residual = residual - share * kernel[members, heir]
                w[victim] = total[victim] = 0

        total = total + w
        yield SimpleNamespace(
            t=t,
            drawn=(i, u, v),
            gradient=gradient,
            dropped=dropped,
            members=labeled + unlabeled,
            w=w,
            average=total / (t + 1),
        )
