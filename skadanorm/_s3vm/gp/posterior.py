"""A Gaussian-process classifier, conditioned on weighted labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import Basis, Nodes, Term
from skadanorm._s3vm.gp.kernels import Kernel
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.likelihood import class_probabilities
from skadanorm._s3vm.gp.propagation import (
    Approximation,
    Fold,
    condition,
    mixture,
    propagate,
)
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model.settings import Settings

# A posterior costs the cube of its labels, so callers cluster more to this number.
MOST_NODES = 1000
START_NOISE = 0.15


@dataclass(frozen=True)
class Latent:
    """The posterior of the classes' scores at some points."""

    kernels: list[Kernel]
    means: Array  # a column for each class
    variances: Array  # which all classes share
    explained: Array  # the share of the prior variance that the labels remove
    whitened: Array  # rows whose products are the covariance that they remove
    noise: float

    @property
    def scores(self) -> Array:
        """The means, in units of the predictive deviation."""
        return self.means / np.sqrt(self.variances + self.noise)[:, np.newaxis]

    @cached_property
    def probabilities(self) -> Array:
        """The predictive probability of each class, label noise aside."""
        return class_probabilities(self.scores)


@dataclass(frozen=True)
class Posterior:
    """The prior is a sum of terms, whose weights the labels choose."""

    basis: Basis
    labels: Labels
    settings: Settings
    terms: list[Term]
    nodes: Nodes  # the labels, placed
    start: Array | None = None  # the sites of a similar posterior
    mean: Callable[[Nodes], Any] = lambda nodes: 0.0  # of the prior

    @classmethod
    def of(
        cls, basis: Basis, labels: Labels, metric: Metric, settings: Settings
    ) -> "Posterior":
        """Condition the basis on the labels, and learn the metric if it is to be."""
        learned = [basis.learned_term(labels, metric)] if metric.is_learned else []
        terms = learned + basis.terms
        return cls(basis, labels, settings, terms, basis.place(labels.points))

    def with_term(self, term: Term) -> "Posterior":
        """Return the posterior with one more term in its prior."""
        return replace(self, terms=[*self.terms, term], start=self.fit.sites)

    @cached_property
    def fit(self) -> Approximation:
        """The hyperparameters, the sites, and what the others say of each label."""
        odds = np.array([term.odds for term in self.terms])
        expected = np.append(odds / odds.sum() * (1 - START_NOISE), START_NOISE)
        folds: list[Fold] = [(slice(None), self._grams)]
        if held_out := self.terms[0].held_out:
            own = [(members, at(self.nodes)) for members, at in held_out]
            folds = [(members, [k.between(k), *self._grams[1:]]) for members, k in own]
        given = folds, self.labels, expected, self._constrain
        return propagate(*given, self.start, self.mean(self.nodes))

    @property
    def noise(self) -> float:
        """The variance of the noise, which with the kernels' sums to 1."""
        return float(self.fit.variances[-1])

    @property
    def C_graph(self) -> float:
        """The graph kernels' variance, over that of the others."""
        others, graphs = np.bincount(self._is_graph, self.fit.variances[:-1], 2)
        return float(graphs / others)

    @cached_property
    def kernels(self) -> list[Kernel]:
        """The terms' kernels at the labels. The first is that of the metric."""
        return [term.at(self.nodes) for term in self.terms]

    @cached_property
    def at_anchors(self) -> Latent:
        """The posterior at the anchors."""
        return self.at(self.basis.nodes)

    @cached_property
    def at_labels(self) -> Latent:
        """The posterior at the labeled points, their own labels included."""
        return self.at(self.nodes)

    def covariance(self, first: Latent, second: Latent) -> Array:
        """Return the posterior covariance between two sets of points."""
        prior = prior_covariance(first.kernels, second.kernels, self.fit.variances)
        return prior - first.whitened @ second.whitened.T

    def _constrain(self, variances: Array) -> Array:
        """Return the nearest variances that sum to 1 and keep a given C and C_graph."""
        weights, noise = np.split(variances / variances[:-1].sum(), [-1])
        C, C_graph, is_graph = self.settings.C, self.settings.C_graph, self._is_graph
        if C_graph is not None and is_graph.any():
            weights[is_graph] *= C_graph / (1 + C_graph) / weights[is_graph].sum()
            weights[~is_graph] /= (1 + C_graph) * weights[~is_graph].sum()
        noise = np.clip(self.labels.C_times_noise / C if C else noise, 1e-3, 1e3)
        return np.append(np.maximum(weights, 1e-12), noise) / (1 + noise)

    @property
    def _is_graph(self) -> Array:
        return np.array([term.is_graph for term in self.terms])

    @cached_property
    def _grams(self) -> list[Array]:
        return [kernel.between(kernel) for kernel in self.kernels]

    @cached_property
    def _conditioned(self) -> tuple[Array, Array]:
        gram = mixture(self._grams, self.fit.variances)
        return condition(gram, self.fit.sites, self.labels)

    def at(self, nodes: Nodes) -> Latent:
        """Return the posterior at points that the basis has placed."""
        weights, (whitener, duals) = self.fit.variances, self._conditioned
        if nodes is self.nodes:
            kernels, cross = self.kernels, mixture(self._grams, weights)
        else:
            kernels = [term.at(nodes) for term in self.terms]
            cross = prior_covariance(kernels, self.kernels, weights)
        prior = mixture([kernel.diagonal() for kernel in kernels], weights)
        whitened = cross @ whitener.T.astype(np.float32)
        removed = np.minimum(np.einsum("ij,ij->i", whitened, whitened), prior)
        moments = self.mean(nodes) + cross @ duals, prior - removed, removed / prior
        return Latent(kernels, *moments, whitened, self.noise)


def prior_covariance(own: list[Kernel], others: list[Kernel], weights: Array) -> Array:
    """Return the weighted sum of the kernels, between two sets of points."""
    return mixture([a.between(b) for a, b in zip(own, others, strict=True)], weights)
