"""What the other labels say of each label, and of the pool, with no refitting."""

from dataclasses import dataclass, replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.spectral.posterior import Posterior
from skadanorm._s3vm.spectral.regression import Regression, Targets, deal
from skadanorm._s3vm.spectral.supervised import Supervised
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._index import Index

# Smoother than the evidence would choose, so that one wrong label cannot make its
# neighbours look wrong.
LEAST_NOISE = 1.0
# A posterior costs the cube of its labels, so more are judged in separate groups.
LARGEST_GROUP = 1500
# The weight of the best other class's score, beside that of the label's own. A rival
# is weaker evidence: a hard row has one too.
RIVAL_WEIGHT = 1 / 3
# To overrule a label, a rival must lead by more than the margin that this share of
# the anchors is below. Rows that were chosen for being hard seldom have such a lead.
HARD_SHARE = 0.12
# Counting predictions makes rare classes too rare, so the labels keep this much say.
LABELS_SAY = 0.3


@dataclass(frozen=True)
class Review:
    """Smooth scores, with a column for each class."""

    codes: Array
    left_out_scores: Array  # of each labeled row, without its own label
    anchor_scores: Array

    @classmethod
    def of(cls, index: Index, answers: Answers) -> "Review":
        """Score the labels and the anchors."""
        codes, n_classes = answers.codes, len(answers.classes)
        left_out = np.zeros((len(codes), n_classes))
        anchors = np.zeros((len(index.anchors), n_classes))
        if n_classes < 2 or index.basis is None:
            counts = np.bincount(codes)
            return cls(codes, left_out + counts, anchors + counts)
        n_groups = -(-len(codes) // LARGEST_GROUP)
        groups = deal(codes, n_groups)
        # A small class joins every group, where it would otherwise have no peers.
        is_shared = np.bincount(codes)[codes] < 2 * n_groups
        for group in range(n_groups):
            members = (groups == group) | is_shared
            left_out[members], scores = _scores(
                index, answers.rows[members], codes[members]
            )
            anchors += scores / n_groups
        return cls(codes, left_out, anchors)

    def suspicions(self) -> Array:
        """Return a value for each label that is higher, the more likely it is wrong."""
        own, rivals = self._own_and_rivals()
        return RIVAL_WEIGHT * rivals - own

    def is_trusted(self) -> Array:
        """Flag the labels to learn from."""
        own, rivals = self._own_and_rivals()
        limit = np.quantile(margins(self.anchor_scores), HARD_SHARE)
        # A hard row's class still scores above average; a slip's is like any other.
        is_trusted = (rivals - own <= limit) | (own > self.left_out_scores.mean(axis=1))
        # A class that fails half the time is rare or scattered, rather than mislabeled.
        passed = np.bincount(self.codes, is_trusted) / np.bincount(self.codes)
        return is_trusted | (passed <= 0.5)[self.codes]

    def class_shares(self, anchor_weights: Array) -> Array:
        """Return the classes' shares of the pool, mostly as they are predicted.

        Expectation maximisation needs calibrated scores, which neither chosen nor wrong
        labels can give.
        """
        counts, winners = np.bincount(self.codes), self.anchor_scores.argmax(axis=1)
        totals = np.bincount(winners, anchor_weights, len(counts))
        return np.average(
            [counts / counts.sum(), totals / totals.sum()],
            axis=0,
            weights=[LABELS_SAY, 1 - LABELS_SAY],
        )

    def _own_and_rivals(self) -> tuple[Array, Array]:
        scores = self.left_out_scores
        is_own = self.codes[:, np.newaxis] == np.arange(scores.shape[1])
        return scores[is_own], scores.max(axis=1, where=~is_own, initial=-np.inf)


def margins(scores: Array) -> Array:
    """Return the lead of each row's best score over its second."""
    second, first = np.partition(scores, -2)[:, -2:].T
    return first - second


def _scores(index: Index, rows: Array, codes: Array) -> tuple[Array, Array]:
    """Return these labels' left-out scores, and the anchors' scores."""
    assert index.basis is not None
    points, targets = index.points(rows, codes), Targets.of(codes, np.ones(len(codes)))
    posterior = Posterior.of(index.basis.place(points).kernels, targets)
    smooth: list[Regression] = [
        replace(posterior, noise=max(posterior.noise, LEAST_NOISE))
    ]
    if index.metric.is_learned:
        supervised = Supervised.of(points, targets, index.metric, index.gamma)
        smooth.append(supervised.regression(index.anchors))
    return (
        np.mean([each.left_out_scores for each in smooth], axis=0),
        np.mean([each.scores[: len(index.anchors)] for each in smooth], axis=0),
    )
