"""A pool's posterior with the guesses in its prior mean.

The mean is a weighted sum of the neighbours' guesses and the row's own. The labels set
the two weights, and the Gaussian process learns what the guesses get wrong.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.preprocessing import normalize

from skadanorm._base.threads import one_threaded_blas
from skadanorm._base.typing import Array
from skadanorm._data.weights import class_factors
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.gp.basis import Nodes, Term
from skadanorm._s3vm.gp.kernels import Linear
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import MOST_NODES, Latent, Posterior
from skadanorm._s3vm.gp.predictive import SOFT_SLOPE, Targets
from skadanorm._s3vm.gp.self_training import self_train
from skadanorm._s3vm.model.settings import with_class_shares
from skadanorm._s3vm.model.state import CompactModel
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.svm.machine import SVM
from skadanorm.labeling._model import selection
from skadanorm.labeling._model.conditioned import Conditioned
from skadanorm.labeling._model.mixing import FLOOR, fit_weights, mixed
from skadanorm.labeling._model.ordering import Candidates
from skadanorm.labeling._model.parameters import for_classes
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

    @one_threaded_blas()
    def probabilities(self, rows: Array) -> Array:
        """Return these rows' probabilities, which are worked out in blocks."""
        result = np.empty((len(rows), self.n_classes))
        for start in range(0, len(rows), MOST_NODES):
            nodes = self.smoother.at_rows(rows[start : start + MOST_NODES])
            result[start:][:MOST_NODES] = self._trained(nodes, self.posterior.at(nodes))
        return result

    @one_threaded_blas()
    def classifier(self, template: Any, classes: Array) -> BudgetedS3VMClassifier:
        """Return a copy of the template that follows the posterior, without guesses.

        It only predicts, since no sketch could tell a stream what the guesses said.
        """
        estimator, index = for_classes(template, classes), self.index
        settings = with_class_shares(index.settings, estimator.class_prior, classes)
        wanted = self._trained(self.smoother.anchors, self.posterior.at_anchors)
        shares = index.basis.shares
        odds = class_factors(estimator.class_weight, classes, shares @ wanted)
        if not isinstance(settings.class_prior, str):
            odds *= settings.class_prior / (shares @ wanted)
        points = replace(index.anchors, weights=len(shares) * shares)
        logits = np.log(wanted * odds + 1e-12)
        targets = Targets(points, logits, FLOOR, np.ones(len(points)))
        said = replace(index.anchors, codes=wanted.argmax(axis=1))
        estimator._model = CompactModel(self._svm(said).following(targets))
        return estimator

    def _svm(self, said: Prototypes) -> SVM:
        """Return the labels' SVM, in the metric that the anchors' classes suggest."""
        index, settings, n_classes = self.index, self.index.settings, self.n_classes
        kernel: Any = terms_given(index, said)[0].at(self.smoother.anchors)
        metric = kernel.metric if index.metric.is_learned else index.metric
        centers = merge_down(index.anchors, max(settings.capacity(n_classes))).centers
        trust = np.maximum(1 - 2 * self._doubts[0], 1e-6)
        hinge = self._distinct[0], trust, n_classes, settings.C or 1.0
        vectors = centers, centers[:0]
        return SVM(vectors, metric, kernel.gamma, *hinge, settings.max_iter)

    def _kinds(self, rows: Array, codes: Array) -> Array:
        return codes * (self.n_classes + 1) + self.smoother.guesses[rows] + 1

    def _rank(self, candidates: Candidates, skipped: Array, n: int) -> Array:
        blind, guesses = self._at_anchors, self.smoother.guesses
        # Roughly the chance that each guess is wrong at an anchor; last, that of none.
        doubts = np.c_[expit(-logit(blind) - self._weights[1]), 1 - blind.max(axis=1)]
        of_rows = (doubts**2)[self.index.cells.anchors, guesses]
        given = self.posterior, self.rows, skipped, n, self.seed
        return selection.rank(candidates, *given, self.smoother.at_rows, of_rows)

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
