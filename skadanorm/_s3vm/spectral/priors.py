"""The classes' shares: as the labels suggest, or as the unlabeled rows do."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import gammaln, softmax

from skadanorm._base.typing import Array
from skadanorm._base.warnings import warn_caller
from skadanorm._s3vm.model.calibration import calibrate, class_scores
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.spectral.problem import Problem

# Dirichlet concentrations, from very uneven classes to nearly even ones.
CONCENTRATIONS = 2.0 ** np.arange(-1, 9)
EM_STEPS = 200
# On probabilities that are too flat, as wrong labels make them, the estimate runs to
# the class with the fewest labels. So scores grow by up to this share as it gets rare.
BOLDNESS = 0.5
NUDGE_STEPS = 5
# Estimated proportions are not exact: a nudge of 1 may leave a log-ratio this far off.
SLACK = 0.1
# Of a class's logit: too little to turn a clear cluster, should the shares be off.
LARGEST_CORRECTION = 0.75


def class_proportions(counts: Array) -> Array:
    """Estimate the classes' shares, smoothed as far as the label counts look even."""
    priors = CONCENTRATIONS[:, np.newaxis]
    totals = counts.sum() + len(counts) * CONCENTRATIONS
    evidence = (gammaln(counts + priors) - gammaln(priors)).sum(axis=1)
    evidence += gammaln(len(counts) * CONCENTRATIONS) - gammaln(totals)
    return softmax(evidence) @ ((counts + priors) / totals[:, np.newaxis])


def class_shares(
    problem: Problem, evidence: Callable[[], tuple[Array, Array]]
) -> Array | None:
    """Return the shares that `class_prior` asks for; None for those of the labels.

    Only an estimate needs the evidence: scores of the unlabeled nodes, and held-out
    ones of the same model.
    """
    prior, targets = problem.class_prior, problem.targets
    if not isinstance(prior, str):
        return prior / prior.sum()
    if prior == "labels":
        return None
    if len(problem.unlabeled) == 0:
        warn_caller(
            "class_prior='estimate' needs unlabeled rows, and C_graph and "
            "budget_unlabeled above 0. The labels' class shares are used instead."
        )
        return None
    (scores, held_out), counts = evidence(), targets.counts
    calibration = calibrate(held_out, targets.codes, targets.held_out_weights, counts)
    scores = scores * (1 + BOLDNESS * (1 - counts.min() / counts.max()))
    likelihoods = np.exp(calibration.log_probabilities(scores)) / counts
    return estimate_shares(likelihoods, problem.unlabeled.weights, len(targets))


def estimate_shares(likelihoods: Array, weights: Array, n_labels: int) -> Array:
    """Return the classes' shares among weighted rows, by expectation maximisation.

    The rows, however many, are worth no more than the labels that the likelihoods came
    from. Beside Jeffreys' prior, that keeps the estimate from running away where
    classes overlap.
    """
    weights = weights * (n_labels / weights.sum())
    shares = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(EM_STEPS):
        totals = shares * ((weights / (likelihoods @ shares)) @ likelihoods) + 0.5
        shares = totals / totals.sum()
    return shares


def nudge_towards(
    proportions: Array, logits: Array, weights: Array, nudges: Array, limit: float
) -> Array:
    """Improve offsets of the logits that bring the mean belief to the proportions."""
    for _ in range(NUDGE_STEPS):
        predicted = weights @ softmax(logits + nudges, axis=1) / weights.sum() + 1e-12
        nudges = (nudges + np.log(proportions / predicted)) / (1 + SLACK)
        nudges = nudges.clip(-limit, limit)
    return nudges


def with_shares(expansion: Expansion, problem: Problem, shares: Array) -> Expansion:
    """Move the intercept from the labels' class shares to these, by Bayes' rule."""
    unlabeled, calibration = problem.unlabeled, expansion.calibration
    sharpness = calibration.sharpness.mean()
    totals = np.bincount(problem.labeled.codes, problem.labeled.weights)
    ratios = shares / (totals / totals.sum())
    offsets = np.log(ratios)
    if len(unlabeled):
        # Few labels place the boundary roughly; the unlabeled rows show how far off.
        kernel = expansion.kernel(np.dtype(np.float64))
        scores = expansion.scores_of(kernel(unlabeled.centers, unlabeled.spreads))
        logits = (
            sharpness * class_scores(scores) + offsets - np.log(problem.class_factors)
        )
        limit = LARGEST_CORRECTION * len(unlabeled) / (len(unlabeled) + 100)
        offsets += nudge_towards(shares, logits, unlabeled.weights, 0 * offsets, limit)
    offsets = offsets - offsets.mean() if len(offsets) > 2 else np.diff(offsets) / 2
    return replace(
        expansion,
        intercept=expansion.intercept + offsets / sharpness,
        # The doubt is spread evenly, and must not outweigh a class that is now rare.
        calibration=replace(calibration, doubt=calibration.doubt * float(ratios.min())),
    )
