"""The default solver's steps in plain NumPy, written for clarity alone."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import norm


def lloyd_step(X, weights, centers, penalties):
    nearest = (cdist(X, centers, "sqeuclidean") + penalties).argmin(axis=1)
    groups = [nearest == group for group in np.unique(nearest)]
    means = np.array([np.average(X[g], 0, weights[g]) for g in groups])
    spreads = [
        np.average(((X[g] - mean) ** 2).sum(axis=1), weights=weights[g])
        for g, mean in zip(groups, means, strict=True)
    ]
    return means, np.array([weights[g].sum() for g in groups]), np.array(spreads)


def ward(centers, weights, size):
    """Merge the pair that adds least variance, measuring every pair anew each time."""
    centers, weights = centers.copy(), weights.copy()
    while len(weights) > size:
        costs = cdist(centers, centers, "sqeuclidean")
        costs /= np.add.outer(1 / weights, 1 / weights)
        np.fill_diagonal(costs, np.inf)
        kept, gone = pair = list(np.unravel_index(costs.argmin(), costs.shape))
        centers[kept] = np.average(centers[pair], 0, weights[pair])
        weights[kept] += weights[gone]
        centers, weights = np.delete(centers, gone, 0), np.delete(weights, gone)
    return centers, weights


def gaussian_process(prior, labeled, targets, noises):
    """Return the posterior mean and covariance at every node."""
    observed = prior[np.ix_(labeled, labeled)] + np.diag(noises)
    gain = prior[:, labeled] @ np.linalg.inv(observed)
    return gain @ targets, prior - gain @ prior[labeled]


def probit_sites(prior, signs, noise, n_sweeps=15):
    """Rasmussen and Williams's algorithm 3.5: one site at a time, without shortcuts."""
    precisions, shifts = np.zeros((2, len(signs)))
    for i in np.tile(np.arange(len(signs)), n_sweeps):
        covariance = np.linalg.solve(np.eye(len(signs)) + prior * precisions, prior)
        variance = 1 / (1 / covariance[i, i] - precisions[i])
        mean = variance * (covariance[i] @ shifts / covariance[i, i] - shifts[i])
        z = signs[i] * mean / np.sqrt(noise + variance)
        ratio = norm.pdf(z) / norm.cdf(z)
        new_mean = mean + signs[i] * variance * ratio / np.sqrt(noise + variance)
        new_variance = variance - variance**2 * ratio * (z + ratio) / (noise + variance)
        precisions[i] = 1 / new_variance - 1 / variance
        shifts[i] = new_mean / new_variance - mean / variance
    return precisions, shifts


def log_evidence(kernel, targets, noise, offset):
    """Up to a constant, at the best amplitude."""
    covariance = kernel + offset + noise * np.eye(len(kernel))
    misfit = np.trace(targets.T @ np.linalg.solve(covariance, targets))
    return -np.linalg.slogdet(covariance)[1] - len(kernel) * np.log(misfit)


def admm(design, quadratic, linear, signs, costs, penalty, relaxation, n_steps):
    """Textbook scaled ADMM on z = signs * (design @ coef), for one column."""
    signed = signs[:, np.newaxis] * design
    metric = penalty * costs
    z, u = np.ones(len(signs)), np.zeros(len(signs))
    for _ in range(n_steps):
        coef = np.linalg.solve(
            quadratic + signed.T @ (metric[:, np.newaxis] * signed),
            linear + signed.T @ (metric * (z - u)),
        )
        v = relaxation * signed @ coef + (1 - relaxation) * z + u
        z = np.where(v > 1, v, np.minimum(v + 1 / penalty, 1))
        u = v - z
    return coef
