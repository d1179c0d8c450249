"""The basis, conditioned on the labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import Basis, Nodes
from skadanorm._s3vm.gp.kernels import Kernel
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.learned import LearnedKernel, cross_fit
from skadanorm._s3vm.gp.likelihood import class_probabilities
from skadanorm._s3vm.gp.propagation import (
    Approximation,
    Fold,
    Gaussian,
    Hyperprior,
    LeftOut,
    mixture,
    propagate,
)
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes

# Few, with a pull towards the start: ten labels cannot rank a dozen kernels.
N_SWEEPS = 6
LEARNED_ODDS = 1.5  # a learned kernel's weight at the start, beside all others together

Family = Callable[[Nodes], Kernel]


@dataclass(frozen=True)
class Given:
    """What the settings fix; None is left to the labels."""

    gamma: float | None = None
    graph_share: float | None = None
    noise_ratio: float | None = None


@dataclass(frozen=True)
class Latent:
    """The posterior of the classes' scores at some points."""

    kernels: list[Kernel]
    means: Array  # a column for each class
    whitened: Array  # rows whose products are the covariance that the labels remove
    prior_variances: Array
    noise: float

    @cached_property
    def variances(self) -> Array:
        """The variance at each point, which all classes share."""
        explained = np.einsum("ij,ij->i", self.whitened, self.whitened)
        return np.maximum(self.prior_variances - explained, 0)

    @property
    def scores(self) -> Array:
        """The means, in units of the predictive deviation."""
        return self.means / np.sqrt(self.variances + self.noise)[:, np.newaxis]

    @cached_property
    def probabilities(self) -> Array:
        """The predictive probability of each class, stray labels aside."""
        return class_probabilities(self.scores)


@dataclass(frozen=True)
class Posterior:
    """A Gaussian-process classifier on a mixture of kernels."""

    basis: Basis
    families: tuple[Family, ...]  # the kernels that labels have shaped
    labeled: Nodes
    labels: Labels
    folds: list[Fold]
    hyperprior: Hyperprior
    approximation: Approximation

    @classmethod
    def of(
        cls,
        basis: Basis,
        points: Prototypes,
        labels: Labels,
        metric: Metric,
        given: Given,
    ) -> "Posterior":
        """Condition the basis on labeled points, and learn the metric if it asks."""
        labeled = basis.place(points)
        grams = _grams(labeled.kernels)
        folds, families = [Fold(slice(None), grams)], list[Family]()
        is_graph = np.array(
            [kernel.name.startswith("graph") for kernel in labeled.kernels]
        )
        odds = np.ones(len(grams))
        if metric.is_learned:
            learned, held_out = cross_fit(basis, points, labels, metric, given.gamma)
            folds = [
                Fold(members, grams + _grams([family(labeled)]))
                for members, family in held_out
            ]
            families.append(learned)
            odds = np.append(odds, LEARNED_ODDS * odds.sum())
            is_graph = np.append(is_graph, False)
        hyperprior = Hyperprior(odds, is_graph, given.graph_share, given.noise_ratio)
        fitted = propagate(folds, labels, hyperprior, N_SWEEPS)
        return cls(basis, tuple(families), labeled, labels, folds, hyperprior, fitted)

    def with_graph(self, family: Family, favours: Array) -> "Posterior":
        """Return the posterior with one more graph, and each kernel's odds favoured."""
        grams = _grams([family(self.labeled)])
        folds = [replace(fold, grams=fold.grams + grams) for fold in self.folds]
        hyperprior = replace(
            self.hyperprior,
            odds=np.append(self.hyperprior.odds, 1) * favours,
            is_graph=np.append(self.hyperprior.is_graph, True),
        )
        sites = self.approximation.sites
        return replace(
            self,
            families=(*self.families, family),
            folds=folds,
            hyperprior=hyperprior,
            approximation=propagate(
                folds, self.labels, hyperprior, N_SWEEPS - 1, sites
            ),
        )

    @property
    def left_out(self) -> LeftOut:
        """What the other labels say of each label."""
        return self.approximation.left_out

    @property
    def learned(self) -> LearnedKernel | None:
        """The learned metric and its width, if there is one."""
        return next((f for f in self.families if isinstance(f, LearnedKernel)), None)

    @property
    def weights(self) -> Array:
        """The kernels' variances."""
        return self.approximation.hyperparameters.weights

    @property
    def noise(self) -> float:
        """The variance of the noise, which with the kernels' sums to 1."""
        return self.approximation.hyperparameters.noise

    @property
    def graph_share(self) -> float:
        """The graph kernels' share of the kernels' variance."""
        return float(self.weights @ self.hyperprior.is_graph / self.weights.sum())

    @cached_property
    def at_anchors(self) -> Latent:
        """The posterior at the anchors."""
        return self._latent(self.basis.nodes)

    @cached_property
    def at_labels(self) -> Latent:
        """The posterior at the labeled nodes, their own labels included."""
        return self._latent(self.labeled)

    def at(self, points: Prototypes) -> Latent:
        """Return the posterior at other points."""
        return self._latent(self.basis.place(points))

    def covariance(self, first: Latent, second: Latent) -> Array:
        """Return the covariance between two sets of points; anchors are best second."""
        prior = self._prior(first.kernels, second.kernels)
        return prior - first.whitened @ second.whitened.T

    def kernels(self, nodes: Nodes) -> list[Kernel]:
        """Return all kernels at these nodes."""
        return nodes.kernels + [family(nodes) for family in self.families]

    @cached_property
    def labeled_kernels(self) -> list[Kernel]:
        """All kernels at the labeled nodes."""
        return self.kernels(self.labeled)

    @cached_property
    def gaussian(self) -> Gaussian:
        """The sites, under the kernels that have seen every label."""
        grams = self.folds[0].grams
        if len(self.folds) > 1:
            grams = _grams(self.labeled_kernels)
        gram = mixture(grams, self.weights)
        return Gaussian(gram, self.approximation.sites, self.labels)

    def _latent(self, nodes: Nodes) -> Latent:
        kernels, gaussian = self.kernels(nodes), self.gaussian
        cross = self._prior(self.labeled_kernels, kernels).T
        return Latent(
            kernels,
            cross @ gaussian.duals,
            cross @ gaussian.whitener.T.astype(np.float32),
            mixture([kernel.diagonal() for kernel in kernels], self.weights),
            self.noise,
        )

    def _prior(self, first: list[Kernel], second: list[Kernel]) -> Array:
        blocks = [a.between(b) for a, b in zip(first, second, strict=True)]
        return mixture(blocks, self.weights)


def _grams(kernels: list[Kernel]) -> list[Array]:
    return [kernel.between(kernel) for kernel in kernels]
