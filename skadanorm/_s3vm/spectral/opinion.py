"""Scores for the unlabeled prototypes: the first two stages, put together."""

from dataclasses import dataclass, replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.prototypes import Prototypes, concatenate
from skadanorm._s3vm.spectral.basis import Basis
from skadanorm._s3vm.spectral.posterior import Posterior, look_again
from skadanorm._s3vm.spectral.priors import class_proportions, class_shares
from skadanorm._s3vm.spectral.problem import Problem
from skadanorm._s3vm.spectral.regression import Targets
from skadanorm._s3vm.spectral.self_training import self_train
from skadanorm._s3vm.spectral.supervised import Supervised

# Labeled nodes join the unlabeled ones as anchors while that costs little.
CHEAP_ANCHORS = 1000
# A node is doubted if its variance is above that of this share of left-out labels.
USUAL_VARIANCE = 0.75
# Its scores shrink only past this many times that, as shrinking moves boundaries too.
TOLERATED_VARIANCE = 3
# Unlabeled rows are dropped if so many labels show that they save less of the loss.
FEWEST_TO_JUDGE, LEAST_GAIN = 30, 0.05
# Beside a learned metric, the basis counts for half at first, a quarter at this many
# labels, and for nothing once its share is below the least.
HALVING_LABELS, LEAST_SHARE = 100, 0.05


@dataclass(frozen=True)
class Opinion:
    """Scores for the SVM to follow, a column for each class."""

    points: Prototypes
    scores: Array
    held_out_scores: Array  # of each labeled node, without its own label
    cut: float  # the share of the graph's edges between its classes; 1 without a graph


@dataclass(frozen=True)
class PoolOpinion(Opinion):
    """An opinion on the unlabeled prototypes, with what else they showed."""

    reach: Array  # how well the labels cover each one, up to 1
    class_shares: Array | None  # None for those of the labels
    graph_share: float
    local_gamma: float


def opinion_of_labels(supervised: Supervised) -> Opinion:
    """Return the scores of the supervised process at its own nodes."""
    scores = supervised.regression(supervised.labeled.take([])).scores
    return Opinion(supervised.labeled, scores, supervised.held_out_scores, 1.0)


def form_opinion(problem: Problem, supervised: Supervised) -> PoolOpinion | None:
    """Score the unlabeled nodes; None if there are none, or they do not help."""
    is_optional, n_labels = problem.settings.C_graph is None, len(problem.examples)
    share = basis_share(n_labels) if problem.metric.is_learned else 1.0
    if len(problem.unlabeled) == 0 or (is_optional and share < LEAST_SHARE):
        return None
    basis, first, second = _posteriors(problem)
    held_out, n_unlabeled = first.left_out_scores, len(problem.unlabeled)
    if share == 1 and is_optional and not helps(held_out, supervised):
        return None
    targets, alone = problem.targets, np.zeros(1)
    if share < 1:
        alone = (1 - share) * supervised.scores(problem.unlabeled)
        held_out = share * held_out + (1 - share) * supervised.held_out_scores
    untrained = share * first.scores[:n_unlabeled] + alone
    shares = class_shares(problem, lambda: (untrained, held_out))
    of_labels = class_proportions(targets.counts)
    trained = self_train(second, basis.graph, of_labels if shares is None else shares)
    scores, prior = share * trained + alone, 2 * (of_labels - 1 / targets.n_classes)
    certainty = certainties(second)
    of_nodes, of_held_out = (np.minimum(TOLERATED_VARIANCE * c, 1) for c in certainty)
    return PoolOpinion(
        problem.unlabeled,
        prior + (scores - prior) * of_nodes[:n_unlabeled, np.newaxis] ** share,
        prior + (held_out - prior) * of_held_out[:, np.newaxis] ** share,
        basis.graph.cut(scores),
        (second.reach * certainty[0])[:n_unlabeled],
        shares,
        second.graph_share,
        basis.spacing.local_gamma / basis.spacing.unit,
    )


def basis_share(n_labels: int) -> float:
    """Return the weight of the basis's scores, beside those of a learned metric."""
    return 0.5 / (1 + n_labels / HALVING_LABELS)


def certainties(posterior: Posterior) -> tuple[Array, Array]:
    """Return the usual variance over each node's and left-out label's, up to 1.

    Kernels that go by angle give a cluster that no label reaches to some class, as
    firmly as any other. Its variance tells it from them.
    """
    targets, left_out = posterior.targets, 1 - posterior.left_out_reach
    # A scattered class is more doubtful everywhere, and no stranger for that.
    of_classes = np.bincount(targets.codes, left_out) / targets.counts
    usual = np.maximum(np.quantile(left_out, USUAL_VARIANCE), of_classes) + 1e-6

    def certainty(scores: Array, variances: Array) -> Array:
        return 1 / np.maximum(variances / usual[scores.argmax(axis=1)], 1)

    return (
        certainty(posterior.scores, 1 - posterior.reach),
        certainty(posterior.left_out_scores, left_out),
    )


def helps(held_out: Array, supervised: Supervised) -> bool:
    """Whether scores may beat the supervised ones, to within a standard error."""
    targets: Targets = supervised.targets
    judges = targets.held_out_weights > 0
    if judges.sum() < FEWEST_TO_JUDGE:
        return True
    own, alone = (
        ((targets.values - scores)[judges] ** 2).sum(axis=1)
        for scores in (held_out, supervised.held_out_scores)
    )
    gains = alone - own
    return bool(
        gains.mean() + gains.std() / len(gains) ** 0.5 > LEAST_GAIN * alone.mean()
    )


def _posteriors(problem: Problem) -> tuple[Basis, Posterior, Posterior]:
    settings, targets = problem.settings, problem.targets
    # Heavy labels say that a class matters, not that its rows are many.
    weights = targets.weights * targets.class_weights.min()
    labeled = replace(problem.labeled_nodes, weights=weights)
    n_joining = max(CHEAP_ANCHORS - len(problem.unlabeled), 0)
    anchors = concatenate(problem.unlabeled, labeled.take(slice(n_joining)))
    basis = Basis.of(anchors, settings.n_neighbors, problem.given_gamma)
    nodes = basis.place(labeled.take(slice(n_joining, None)))
    share = settings.C_graph and settings.C_graph / (1 + settings.C_graph)
    noise = problem.given_noise
    first = Posterior.of(nodes.kernels, targets, share, noise)
    return basis, first, look_again(first, nodes, share, noise)
