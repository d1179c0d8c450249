"""Which rows to label next: those that would settle the most doubt.

A label at x removes cov(a, x)^2 / (var(x) + noise) of the variance at an anchor a,
whatever the label turns out to be. Summed over the anchors by weight and doubt, that is
the gain of x. A batch is chosen greedily, each row lowering the gains of its like.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.sketch.isolation import STRAY_FACTOR
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, concatenate
from skadanorm._s3vm.sketch.spacing import capped_weights
from skadanorm._s3vm.spectral.evidence import START_NOISE
from skadanorm._s3vm.spectral.kernels import blend
from skadanorm._s3vm.spectral.opinion import basis_share
from skadanorm._s3vm.spectral.posterior import Posterior
from skadanorm._s3vm.spectral.problem import MOST_LABELED_NODES
from skadanorm._s3vm.spectral.regression import OFFSET_VARIANCE, Targets
from skadanorm._s3vm.spectral.supervised import Supervised
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._index import Cells, Index
from skadanorm.labeling._review import margins

# The shortlist: a longer one costs its square, and chose no better.
LEAST_SHORTLIST, SHORTLIST_PER_ROW = 400, 5
# Past this many, the rest of a batch is drawn by doubt alone, as the shortlist is.
LARGEST_GREEDY_BATCH = 300
MOST_SKIPPED_NODES = 300  # bounds the cost of steering away from skipped rows
# A skip counts as a very noisy label, so that a few cannot hide a whole class.
SKIP_NOISE = 5.0
# Doubt falls by a factor e over the margin that this share of the anchors is below.
DOUBTED_SHARE = 0.2
# Junk is always in doubt, so a node's worth falls as this power of its isolation.
ISOLATION_POWER = 4
LEAST_DOUBT = 0.02  # in drawing the shortlist, since an anchor is not each of its rows


@dataclass(frozen=True)
class Belief:
    """What the labels leave open, at the anchors followed by some points."""

    doubts: Array
    covariance: Array
    noise: float


class Learner:
    """The labels as the posterior takes them. With fewer than two classes, none."""

    def __init__(self, index: Index, answers: Answers, seed: int) -> None:
        self.index, self.supervised = index, None
        n_classes = len(answers.classes)
        self.is_blind = n_classes < 2
        if self.is_blind:
            return
        rows = index.rows(answers.rows, answers.codes)
        size = max(MOST_LABELED_NODES, n_classes)
        self.labeled = cluster_rows(rows, size, index.is_sparse, [seed], None)
        self.targets = Targets.of(self.labeled.codes, self.labeled.weights)
        if index.metric.is_learned:
            self.supervised = Supervised.of(
                self.labeled, self.targets, index.metric, index.gamma
            )

    def anchor_doubts(self) -> Array:
        """Return the doubt at each anchor."""
        nowhere = self.index.points(np.arange(0))
        if self.is_blind:
            return np.ones(len(self.index.anchors))
        return self._doubts(self._posterior(nowhere), nowhere)

    def belief(self, points: Prototypes) -> Belief:
        """Return the belief at the anchors and these points."""
        assert self.index.basis is not None
        size = len(self.index.anchors) + len(points)
        if self.is_blind:
            kernels = self.index.basis.place(points).kernels
            weights, nodes = np.full(len(kernels), 1 / len(kernels)), slice(size)
            prior = blend(kernels, weights, nodes, nodes) + OFFSET_VARIANCE
            return Belief(np.ones(size), prior, START_NOISE)
        posterior = self._posterior(points)
        doubts = self._doubts(posterior, points)
        return Belief(doubts, posterior.covariance(slice(size)), posterior.noise)

    def _posterior(self, points: Prototypes) -> Posterior:
        assert self.index.basis is not None
        nodes = self.index.basis.place(concatenate(points, self.labeled))
        return Posterior.of(nodes.kernels, self.targets)

    def _doubts(self, posterior: Posterior, points: Prototypes) -> Array:
        anchors, nodes = self.index.anchors, slice(-len(self.targets))
        scores = posterior.scores[nodes]
        if self.supervised is not None:
            share = basis_share(len(self.targets))
            alone = self.supervised.scores(concatenate(anchors, points))
            scores = share * scores + (1 - share) * alone
        # Chosen labels cannot calibrate the scores, so margins are only compared.
        leads = margins(scores)
        scale = np.quantile(leads[: len(anchors)], DOUBTED_SHARE) + 1e-12
        return np.exp(-leads / scale)


def choose_rows(
    index: Index, cells: Cells, answers: Answers, reserved: Array, n: int, seed: int
) -> Array:
    """Return up to n open rows, best first.

    Copies, junk and the `reserved` rows come only when there are no others.
    """
    is_open = np.ones(len(index), bool)
    is_open[answers.asked] = False
    is_junk = cells.isolations > STRAY_FACTOR
    is_fresh = (cells.originals == np.arange(len(index))) & ~is_junk
    is_fresh[cells.originals[np.append(answers.asked, reserved)]] = False
    fresh = np.flatnonzero(is_fresh)
    if index.basis is not None and len(fresh):
        fresh = _rank(index, cells, answers, fresh, n, seed)
    if len(fresh) >= n:
        return fresh[:n]
    is_open[fresh] = False
    others = np.flatnonzero(is_open)
    others = others[np.argsort(is_junk[others], kind="stable")]
    return np.append(fresh, others[: n - len(fresh)])


def _rank(
    index: Index, cells: Cells, answers: Answers, rows: Array, n: int, seed: int
) -> Array:
    """Order the rows: the greedy batch, others by doubt, and near-copies last."""
    learner, n_greedy = Learner(index, answers, seed), min(n, LARGEST_GREEDY_BATCH)
    rng = np.random.default_rng([seed, len(answers.asked)])
    rows = _draw(rows, cells.anchors[rows], learner.anchor_doubts(), rng)
    size = max(LEAST_SHORTLIST, SHORTLIST_PER_ROW * n_greedy)
    shortlist, rest = rows[:size], rows[size:]
    points = index.points(shortlist)

    # A skip says nothing of the classes, but the rows around it are as little use.
    seen = answers.asked if learner.is_blind else answers.skipped
    seen = rng.permutation(seen)[:MOST_SKIPPED_NODES]
    belief = learner.belief(concatenate(points, index.points(seen)))
    is_copy = _copies_of(index, points, answers.asked)
    are_copies = pairwise_distances(points.centers) <= index.copy_distance
    worths = _worths(index, cells.isolations[shortlist])
    noises = np.where(np.isin(seen, answers.rows), belief.noise, SKIP_NOISE)
    picks = _greedy(_having_seen(belief, noises), worths, is_copy, are_copies, n_greedy)

    is_copy |= are_copies[picks].any(axis=0)
    is_left = np.ones(len(shortlist), bool)
    is_left[picks] = False
    parts = shortlist[picks], shortlist[~is_copy], rest, shortlist[is_copy & is_left]
    return np.concatenate(parts)


def _draw(rows: Array, cells: Array, doubts: Array, rng: np.random.Generator) -> Array:
    """Shuffle the rows, doubted cells first. A crowded cell gets no more draws."""
    rates = (doubts + LEAST_DOUBT)[cells] / np.bincount(cells)[cells]
    return rows[np.argsort(rng.exponential(size=len(rows)) / rates)]


def _worths(index: Index, isolations: Array) -> Array:
    """Return a weight for each anchor, and then for candidates of these isolations."""
    anchors = index.anchors
    of_anchors = index.isolations(np.arange(len(anchors)), anchors.spreads)
    worths = np.maximum(np.append(of_anchors, isolations), 1) ** -ISOLATION_POWER
    worths[: len(anchors)] *= capped_weights(anchors.weights)
    return worths


def _copies_of(index: Index, points: Prototypes, positions: Array) -> Array:
    """Flag the points that are near-copies of one of these rows."""
    to_points = Distances(points.centers, None, np.dtype(np.float64))
    least, rows = np.full(len(points), np.inf), index.rows(positions)
    for block in to_points.blocks(index.X, len(rows)):
        shifted = to_points.shift(rows.take(block).features())
        least = np.minimum(least, to_points.measure(shifted).min(axis=0))
    return least <= index.copy_distance * to_points.gamma


def _having_seen(belief: Belief, noises: Array) -> Belief:
    """Return the belief at the other nodes, had the last ones been observed."""
    if len(noises) == 0:
        return belief
    rest, seen = slice(-len(noises)), slice(-len(noises), None)
    full = belief.covariance
    among = full[seen, seen] + np.diag(noises)
    left = full[rest, rest] - full[rest, seen] @ solve(among, full[seen, rest])
    return Belief(belief.doubts[rest], left, belief.noise)


def _greedy(
    belief: Belief, worths: Array, is_copy: Array, are_copies: Array, n: int
) -> Array:
    """Return the picks among the candidates, which are the nodes after the anchors."""
    n_anchors, noise = len(worths) - len(is_copy), belief.noise
    candidates, weights = slice(n_anchors, None), worths * belief.doubts
    covariance = belief.covariance[:, candidates].astype(np.float64)

    picks: list[int] = []
    is_open = ~is_copy
    while len(picks) < n and is_open.any():
        totals = np.maximum(np.diag(covariance[candidates]), 0) + noise
        gains = weights[:n_anchors] @ covariance[:n_anchors] ** 2 / totals
        pick = int(np.where(is_open, gains * weights[candidates], -1).argmax())
        picks.append(pick)
        is_open &= ~are_copies[pick]
        with_pick = covariance[n_anchors + pick] / totals[pick]
        covariance -= np.outer(covariance[:, pick], with_pick)
    return np.array(picks, np.intp)
