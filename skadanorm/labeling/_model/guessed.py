"""A pool's posterior with the guesses in its prior mean.

The mean is a weighted sum of the neighbours' guesses and the row's own. The labels set
the two weights, and the Gaussian process learns what the guesses get wrong.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.preprocessing import normalize

from skadanorm._base.threads import one_threaded_blas
from skadanorm._base.typing import Array
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.gp.basis import Nodes, Term
from skadanorm._s3vm.gp.kernels import Linear
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import MOST_NODES, Latent, Posterior
from skadanorm._s3vm.gp.predictive import SOFT_SLOPE
from skadanorm._s3vm.gp.self_training import self_train
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm.labeling._model import classifier, selection
from skadanorm.labeling._model.conditioned import Conditioned
from skadanorm.labeling._model.mixing import fit_weights, mixed
from skadanorm.labeling._model.ordering import Candidates
from skadanorm.labeling._model.smoothing import Smoother, labels_of, terms_given

# Prior means and deviations of three weights: of the neighbours' logits, the own guess
# and the process. With no label, a guess of two classes is about 3 times in 4 right.
WEIGHTS = np.array([[0.25, 1.2, 0.6], [0.3, 1.5, 0.5]])


@dataclass(frozen=True)
class Guessed(Conditioned):
    """A class needs no label here, if it is guessed."""

    smoother: Smoother

    @property
    def n_classes(self) -> int:
        """The number of classes that have a label or a guess."""
        return self.smoother.duals.shape[1]

    @cached_property
    def posterior(self) -> Posterior:
        """Too many labels are clustered, apart for each guess."""
        rows, width, index = self._distinct[0], self.n_classes + 1, self.index
        if len(rows) == 0:  # a label of no weight leaves the prior as it is
            first = np.zeros(1, np.int32)
            labels = Labels.of(index.points(first, first))
            labels = replace(labels, copies=np.full(1, 1e-6))
            return self._given(labels, self.smoother.at_rows(first))
        if len(rows) <= MOST_NODES:
            return self._condition(rows.as_prototypes(index.is_sparse), slice(None))
        kinds = self._kinds(rows.indices, rows.codes)
        pairs, kinds = np.unique(kinds, return_inverse=True)
        rows, size = replace(rows, codes=kinds), max(MOST_NODES, len(pairs))
        points = cluster_rows(rows, size, index.is_sparse, [self.seed], None)
        codes, guesses = np.divmod(pairs[points.codes], width)
        nodes = self.smoother.at(index.basis.place(points), guesses - 1)
        return self._given(labels_of(replace(points, codes=codes)), nodes)

    def probabilities(self, rows: Array) -> Iterator[Array]:
        """Yield these rows' probabilities, in at least one block."""
        yield np.zeros((0, self.n_classes))
        for start in range(0, len(rows), MOST_NODES):
            with one_threaded_blas():
                nodes = self.smoother.at_rows(rows[start : start + MOST_NODES])
                block = self._trained(nodes, self.posterior.at(nodes))
            yield block

    @one_threaded_blas()
    def classifier(self, template: Any, classes: Array) -> BudgetedS3VMClassifier:
        """Return a copy of the template that follows the posterior, without guesses."""
        anchors = self.smoother.anchors
        wanted = self._trained(anchors, self.posterior.at_anchors)
        said = replace(anchors.points, codes=wanted.argmax(axis=1))
        kernel: Any = terms_given(self.index, said)[0].at(anchors)
        labels = self._distinct[0], self._doubts[0]
        return classifier.following(
            template, classes, self.index, *labels, wanted, kernel
        )

    def _kinds(self, rows: Array, codes: Array) -> Array:
        return codes * (self.n_classes + 1) + self.smoother.guesses[rows] + 1

    def _rank(self, candidates: Candidates, skipped: Array, n: int) -> Array:
        guesses, blind = self.smoother.guesses, self._at_anchors
        cells = self.index.cells.anchors
        # Roughly the chance that a row's guess is wrong, at no cost for each row.
        doubts = expit(-logit(blind[cells, guesses]) - self._weights[1])
        risks = np.where(guesses < 0, 1 - blind.max(axis=1)[cells], doubts)
        given = self.posterior, self.rows, skipped, n, self.seed
        return selection.rank(candidates, *given, self.smoother.at_rows, risks**2)

    def _condition(self, points: Prototypes, which: Any) -> Posterior:
        labels = replace(labels_of(points), is_confirmed=self._is_confirmed[which])
        rows = self._distinct[0].indices[which]
        return self._given(labels, self.smoother.at_rows(rows))

    def _given(self, labels: Labels, nodes: Nodes) -> Posterior:
        labels, (prior, slope) = replace(labels, n_classes=self.n_classes), self._prior
        weights = fit_weights(nodes.guesses, _counts(labels), *prior[:, :2]) / slope
        basis = copy.copy(self.index.basis)
        basis.nodes = self.smoother.anchors
        # These learn a steady mistake: that one class is guessed for another.
        of_guesses = [
            Term(lambda at: _centred(softmax(at.guesses[0], axis=1))),
            Term(lambda at: _centred(at.guesses[1])),
        ]
        terms = terms_given(self.index, labels.points) + of_guesses
        given = basis, labels, self.index.settings, terms, nodes
        return Posterior(*given, mean=lambda at: np.tensordot(weights, at.guesses, 1))

    @property
    def _prior(self) -> tuple[Array, float]:
        """That of the weights, and the slope of the softmax nearest to the probit."""
        slope = 1 + np.log(self.n_classes) / 4
        prior = WEIGHTS * [1, 1, slope]
        prior[0, 1] += np.log(self.n_classes - 1) / 4  # a guess has more to beat
        return prior, slope

    @cached_property
    def _weights(self) -> Array:
        """The calibration, on labels that are each left out of the process."""
        posterior, fit = self.posterior, self.posterior.fit
        scores = self._scores(posterior.nodes, fit.left_out, fit.cavity_variances)
        return fit_weights(scores, _counts(posterior.labels), *self._prior[0])

    @cached_property
    def _at_anchors(self) -> Array:
        """The probabilities there, before self-training."""
        latent = self.posterior.at_anchors
        scores = self._scores(self.smoother.anchors, latent.scores, latent.variances)
        return mixed(scores, self._weights)

    @cached_property
    def _moves(self) -> Array:
        """What self-training adds to the anchors' scores."""
        basis, latent = self.posterior.basis, self.posterior.at_anchors
        term = basis.discriminant_term(softmax(SOFT_SLOPE * latent.means, axis=1))
        shares = basis.shares @ self._at_anchors
        trained = self_train(self.posterior.with_term(term), shares)[0]
        return trained.scores - latent.scores

    def _trained(self, nodes: Nodes, latent: Latent) -> Array:
        """Return the final probabilities. A point moves with the anchors nearby."""
        scores = latent.scores
        if nodes.ties is not None and len(self.rows):
            scores = scores + normalize(nodes.ties, "l1") @ self._moves
        return mixed(self._scores(nodes, scores, latent.variances), self._weights)

    def _scores(self, nodes: Nodes, scores: Array, variances: Array) -> Array:
        deviations = np.sqrt(variances + self.posterior.noise)[:, np.newaxis]
        learned = scores - self.posterior.mean(nodes) / deviations
        return np.array([*nodes.guesses, learned])


def _counts(labels: Labels) -> Array:
    return np.eye(labels.n_classes)[labels.codes] * labels.weights[:, np.newaxis]


def _centred(features: Array) -> Linear:
    return Linear((features - features.mean(axis=1, keepdims=True)).astype(np.float32))
