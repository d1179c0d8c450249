"""AdaGrad-Norm in plain NumPy: dense, eager and slow."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

MASK = 2**64 - 1


def loss_and_slopes(scores, code, loss):
    """One row's loss and its derivative in the scores; one score means two classes."""
    full = np.r_[0, scores] if len(scores) == 1 else scores
    exponents, is_own = full - full[code], np.arange(len(full)) == code
    if loss == "exponential":
        slopes = np.exp(np.minimum(exponents, 5)) * ~is_own
        value = slopes @ (1 + np.maximum(exponents - 5, 0))
    else:
        value = np.logaddexp.reduce(exponents)
        slopes = np.exp(exponents - value) * ~is_own
    slopes[code] = -slopes.sum()
    return value, slopes[-len(scores) :]


def ball_noise(shape, radius, seed, step):
    """A uniform draw from a ball, by Box-Muller on SplitMix64."""

    def splitmix(state):
        while True:
            state = bits = (state + 0x9E3779B97F4A7C15) & MASK
            bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
            bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
            yield bits ^ bits >> 31

    size = np.prod(shape)
    stream = splitmix(next(splitmix((seed << 32) + step)))
    uniform = (
        np.array([(next(stream) >> 12) + 0.5 for _ in range(2 * size + 1)]) / 2**52
    )
    normal = np.sqrt(-2 * np.log(uniform[:-1:2])) * np.cos(2 * np.pi * uniform[1::2])
    length = radius * uniform[-1] ** (1 / size)
    return (length * normal / np.linalg.norm(normal)).reshape(shape)


def fit_in_order(
    X,
    codes,
    weights,
    *,
    max_iter,
    seed,
    loss="log_loss",
    eta0="auto",
    alpha=0.0,
    batch_size=1,
    average=True,
    fit_intercept=True,
    standardize=False,
    gradient_noise=0.0,
    half_life=None,
    class_weight=None,
    sums_batch=False,
):
    """Return coef_, intercept_ and loss_curve_ of a fit with shuffle=False."""
    n_rows, n_features = X.shape
    if class_weight:
        weights = weights / np.bincount(codes, weights)[codes]
    weights = weights / weights.mean()
    totals = np.bincount(codes, weights)
    center, spread = np.zeros(n_features), np.ones(n_features)
    if standardize:
        center = np.average(X, 0, weights) * fit_intercept
        spread = np.sqrt(np.average((X - center) ** 2, 0, weights))
    Z = (X - center) / spread
    offset = np.zeros(1 if len(totals) == 2 else len(totals))
    if fit_intercept:
        constant = 1.0
        if eta0 == "auto":
            most = 30 if standardize == "robust" else 100
            peers = 1 if half_life else min(n_features, most)
            constant = np.sqrt(np.average((Z**2).sum(1), 0, weights) / peers)
            logs = np.log(totals) / (2 if loss == "exponential" else 1)
            offset = np.diff(logs) if len(logs) == 2 else logs - logs.mean()
        Z = np.column_stack([Z, np.full(n_rows, constant)])

    is_penalised = np.arange(Z.shape[1]) < n_features
    smallest_eta = 1 / np.sqrt(np.average((Z**2).sum(1), 0, weights))
    half_life = half_life or np.inf
    largest_eta = smallest_eta * 2 * np.sqrt(max(half_life / batch_size, 1))
    theta = mean = np.zeros((len(offset), Z.shape[1]))
    S = distance = lag = step = 0
    curve = np.zeros(max_iter)
    for epoch in range(max_iter):
        for start in range(0, n_rows, batch_size):
            batch = range(start, min(start + batch_size, n_rows))
            gradient, penalised = np.zeros_like(theta), theta * is_penalised
            for i in batch:
                value, slopes = loss_and_slopes(theta @ Z[i] + offset, codes[i], loss)
                weight = weights[i]
                gradient += weight * np.outer(slopes, Z[i])
                gradient += weights[i] * alpha * penalised
                curve[epoch] += weight * value
                curve[epoch] += weights[i] * alpha / 2 * (penalised**2).sum()
                of_mean, _ = loss_and_slopes(mean @ Z[i] + offset, codes[i], loss)
                lag = 0.5 ** (1 / half_life) * lag + weight * (of_mean - value)
            gradient /= 1 if sums_batch else len(batch)
            if gradient_noise:
                gradient += ball_noise(theta.shape, gradient_noise, seed, step)

            kept = 0.5 ** (len(batch) / half_life)
            S = kept * S + (gradient**2).sum()
            auto = np.clip(distance, smallest_eta, largest_eta)
            if S > 0:
                theta = theta - (auto if eta0 == "auto" else eta0) * gradient / np.sqrt(
                    S
                )
            distance = max(kept * distance, np.linalg.norm(theta))
            mean = mean + max(9 / (step + 9), 1 - kept**9) * (theta - mean)
            step += 1

    if average and not (half_life < np.inf and lag > 0):
        theta = mean
    coef = theta[:, :n_features] / spread
    intercept = offset + theta[:, n_features:] @ Z[0, n_features:] - coef @ center
    return coef, intercept, curve / n_rows


def elastic_net(X, codes, alpha, l1_ratio):
    """Return the optimal coef_ and objective: L-BFGS-B on its two signed parts."""
    n_classes = codes.max() + 1
    shape = 1 if n_classes == 2 else n_classes, X.shape[1]
    size, targets = np.prod(shape), np.eye(n_classes)[codes]

    def objective(point):
        coef = (point[:size] - point[size : 2 * size]).reshape(shape)
        scores = np.zeros((len(X), n_classes))
        scores[:, -shape[0] :] = X @ coef.T + point[2 * size :]
        logs = log_softmax(scores, axis=1)
        slopes = (np.exp(logs) - targets)[:, -shape[0] :] / len(X)
        l1, l2 = alpha * l1_ratio, alpha * (1 - l1_ratio)
        value = -(logs * targets).sum() / len(X)
        value += l1 * point[: 2 * size].sum() + l2 / 2 * (coef**2).sum()
        smooth = (slopes.T @ X + l2 * coef).ravel()
        return value, np.r_[l1 + smooth, l1 - smooth, slopes.sum(axis=0)]

    bounds = [(0, None)] * (2 * size) + [(None, None)] * shape[0]
    best = minimize(
        objective, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-13
    )
    return (best.x[:size] - best.x[size : 2 * size]).reshape(shape), best.fun


def other_rule(rule, signed_rows, eta, n_steps):
    """Return the iterates of "sgd" or of "diagonal" AdaGrad, on batches of 4."""
    theta = squares = np.zeros(signed_rows.shape[1])
    path = []
    for batch in np.random.default_rng(0).choice(signed_rows, (n_steps, 4)):
        gradient = -expit(-batch @ theta) @ batch / 4
        squares = squares + gradient**2
        theta = theta - eta * gradient / (1 if rule == "sgd" else np.sqrt(squares))
        path.append(theta)
    return np.array(path)
