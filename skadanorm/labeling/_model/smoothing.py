"""What the guesses of similar rows say of a row, by kernel ridge regression."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.utils import gen_batches

from skadanorm._base.threads import one_threaded_blas
from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import Nodes, Term
from skadanorm._s3vm.gp.kernels import Kernel
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import MOST_NODES, prior_covariance
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.mixing import fit_weights

MOST_SMOOTHED = 10_000  # guesses; ten for each anchor say all that the anchors can hold
PENALTIES = 4.0 ** np.arange(-2, 4)  # the guesses' noise, over a signal of 1


@dataclass(frozen=True)
class Smoother:
    """A regression of the guesses, with the anchors as inducing points."""

    index: Index
    guesses: Array  # each row's code, which is negative if it has none
    terms: list[Term]
    kernels: list[Kernel]  # at the anchors
    duals: Array  # which give logits of the guesses
    rows: Array  # that it has learned from, sorted
    left_out: Array  # the logits of each of those, had it no guess

    @classmethod
    @one_threaded_blas()
    def of(cls, index: Index, guesses: Array, n_classes: int, seed: int) -> "Smoother":
        """Learn from a sample of the guesses. Copies of a row would confirm it."""
        is_first = index.cells.originals == np.arange(len(index))
        rows = np.flatnonzero(is_first & (guesses >= 0))
        rows = np.random.default_rng(seed).permutation(rows)[:MOST_SMOOTHED]
        some, rows, basis = rows[:MOST_NODES], np.sort(rows), index.basis
        terms = terms_given(index, index.points(some, guesses[some]))
        kernels = [term.at(basis.nodes) for term in terms]
        blank = cls(index, guesses, terms, kernels, *np.empty((3, 0)))

        variances, axes = np.linalg.eigh(blank._covariances(basis.nodes))
        axes = (axes / np.sqrt(abs(variances)))[:, variances > 1e-5 * variances[-1]]
        features = np.empty((len(rows), axes.shape[1]), np.float32)
        for block in gen_batches(len(rows), MOST_NODES) if len(rows) else ():
            features[block] = blank._covariances(index.nodes(rows[block])) @ axes
        targets = np.eye(n_classes)[guesses[rows]]
        coef, left_out = _ridge(features, targets - 1 / n_classes)
        slope = fit_weights(left_out[np.newaxis], targets, np.zeros(1), np.full(1, 10))
        return replace(
            blank, duals=axes @ coef * slope, rows=rows, left_out=left_out * slope
        )

    @cached_property
    def anchors(self) -> Nodes:
        """The anchors, which have no guess of their own."""
        return self.at(self.index.basis.nodes)

    def at_rows(self, rows: Array) -> Nodes:
        """Place rows of the pool, with their guesses."""
        nodes = self.index.nodes(rows)
        return self.at(nodes, self.guesses[rows], self.index.cells.originals[rows])

    def at(
        self, nodes: Nodes, guesses: Array | None = None, rows: Array | None = None
    ) -> Nodes:
        """Add the neighbours' logits, and the own guess or else its expectation."""
        logits = self._covariances(nodes) @ self.duals
        if rows is not None:
            is_seen = np.isin(rows, self.rows)
            logits[is_seen] = self.left_out[np.searchsorted(self.rows, rows[is_seen])]
        own = softmax(logits, axis=1)
        if guesses is not None:
            own[guesses >= 0] = np.eye(own.shape[1])[guesses[guesses >= 0]]
        return replace(nodes, guesses=np.array([logits, own - 1 / own.shape[1]]))

    def _covariances(self, nodes: Nodes) -> Array:
        odds = np.array([*(term.odds for term in self.terms), 0])
        kernels = [term.at(nodes) for term in self.terms]
        return prior_covariance(kernels, self.kernels, odds / odds.sum())


def _ridge(features: Array, targets: Array) -> tuple[Array, Array]:
    """Return the coefficients and left-out predictions, at the penalty that is best."""
    variances, axes = np.linalg.eigh((features.T @ features).astype(float))
    rotated, fits = features @ axes, []
    moments, squares = rotated.T @ targets, rotated**2
    for penalty in PENALTIES:
        shrinkage = 1 / (abs(variances) + penalty)[:, np.newaxis]
        coef = shrinkage * moments
        fits.append((coef, (targets - rotated @ coef) / (1 - squares @ shrinkage)))
    coef, misses = min(fits, key=lambda fit: np.vdot(fit[1], fit[1]))
    return axes @ coef, targets - misses


def terms_given(index: Index, points: Prototypes) -> list[Term]:
    """Return the basis's terms, after that of the metric that the codes suggest."""
    basis = index.basis
    if not index.metric.is_learned or len(points) == 0:
        return basis.terms
    return [basis.learned_term(labels_of(points), index.metric), *basis.terms]


def labels_of(points: Prototypes) -> Labels:
    """Return the points as labels, though some classes may be absent."""
    codes = np.unique(points.codes, return_inverse=True)[1]
    return replace(Labels.of(replace(points, codes=codes)), points=points)
