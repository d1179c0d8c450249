"""What a solve is asked, with the views of it that the stages share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import Given
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.model.state import Model
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.spacing import capped_weights, fixed_gamma
from skadanorm._s3vm.sketch.ward import merge_down

Labeled = TypeVar("Labeled", Prototypes, Rows)

# A posterior costs the cube of the labeled nodes, so more labels are clustered to this.
MOST_LABELED_NODES = 1000
# C times the noise: the hinge is then as steep as the squared loss at a wrong sign.
HINGE_SLOPE = 2.0
COARSE = 0.5  # labeled nodes per example
N_FOLDS = 5


@dataclass(frozen=True)
class Problem:
    """A sketch and its settings, in which every class has a label."""

    unlabeled: Prototypes
    labeled: Prototypes
    examples: Rows  # for the hinge: the labeled rows, or what stands for them
    class_factors: Array
    class_prior: str | Array
    metric: Metric
    settings: Settings

    @classmethod
    def of(cls, model: Model, rows: Rows | None, is_present: Array) -> "Problem":
        """Leave out the classes that are not present, and renumber the others."""
        sketch, prior = model.memory, model.settings.class_prior
        recoded = (np.cumsum(is_present) - 1).astype(np.int32)

        def of_present(labeled: Labeled) -> Labeled:
            kept = is_present[labeled.codes]
            labeled = labeled if kept.all() else labeled.take(kept)
            return replace(labeled, codes=recoded[labeled.codes])

        return cls(
            sketch.unlabeled,
            replace(of_present(sketch.labeled), exemplars=None),
            of_present(sketch.labeled_rows() if rows is None else rows),
            model.class_factors[is_present],
            prior if isinstance(prior, str) else prior[is_present],
            model.metric,
            model.settings,
        )

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.class_factors)

    @cached_property
    def labeled_nodes(self) -> Prototypes:
        """The labels, as finely as a posterior can afford."""
        labeled, rows = self.labeled, self.examples
        size = max(MOST_LABELED_NODES, self.n_classes)
        if labeled.spreads.any() and len(labeled) < min(len(rows), 0.9 * size):
            nodes = cluster_rows(rows, size, sp.issparse(labeled.centers), [0], None)
        else:
            nodes = merge_down(labeled, size)
        return replace(nodes, exemplars=None)

    @cached_property
    def labels(self) -> Labels:
        """What the labeled nodes say."""
        return Labels.of(self.labeled_nodes.codes, self.labeled_nodes.weights)

    @property
    def resolution(self) -> float:
        """Labeled nodes per example. Below 1, a posterior sees only clusters."""
        nodes = self.labeled_nodes
        return min(len(nodes) / len(self.examples), 1.0) if nodes.spreads.any() else 1.0

    @cached_property
    def given_gamma(self) -> float | None:
        """The width that the settings fix, if they do."""
        nodes = concatenate(self.unlabeled, self.labeled_nodes)
        return fixed_gamma(self.settings.gamma, nodes)

    @property
    def is_coarse(self) -> bool:
        """Whether folds judge C and the probabilities better than a posterior."""
        has_folds = len(self.examples) >= N_FOLDS * self.n_classes
        return self.resolution < COARSE and has_folds

    def C_for(self, noise_ratio: float) -> float:
        """Return the given C, or that which suits this noise."""
        return self.settings.C or _hinge_slope(self.labeled_nodes) / noise_ratio


def given_by(settings: Settings, gamma: float | None, labeled: Prototypes) -> Given:
    """Return what the settings fix of the posterior of these nodes."""
    C, C_graph = settings.C, settings.C_graph
    return Given(
        gamma,
        None if C_graph is None else C_graph / (1 + C_graph),
        None if C is None else _hinge_slope(labeled) / C,
    )


def _hinge_slope(labeled: Prototypes) -> float:
    """C times the noise, in the unit of the caller's weights."""
    return HINGE_SLOPE / float(capped_weights(labeled.weights).mean())
