"""A pool's basis, conditioned on its labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skadanorm._base.threads import one_threaded_blas
from skadanorm._base.typing import Array
from skadanorm._data.weights import check_weighted_classes
from skadanorm._s3vm import spectral, training
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import MOST_NODES, Posterior
from skadanorm._s3vm.metric.origin import deal
from skadanorm._s3vm.model.state import Counts
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows
from skadanorm._s3vm.sketch.summary import Sketch
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm.labeling._model import search, selection
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.ordering import Candidates
from skadanorm.labeling._model.parameters import for_classes

# With under this share of the mean class's labels, a class has too few for the
# posterior to tell where its boundary lies.
SCARCE = 0.25


@dataclass(frozen=True)
class Conditioned:
    """A function of its fields alone, which keeps the posterior once it has it."""

    index: Index
    rows: Array  # the labeled ones
    codes: Array  # among which every class occurs
    is_confirmed: Array
    seed: int

    @property
    def n_classes(self) -> int:
        """The number of classes that have a label."""
        return int(self.codes.max(initial=-1)) + 1

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior, which needs two classes. Too many labels are clustered."""
        rows, size = self._distinct[0], max(MOST_NODES, self.n_classes)
        points = cluster_rows(rows, size, self.index.is_sparse, [self.seed], None)
        return self._condition(points, slice(None) if len(rows) <= size else None)

    @one_threaded_blas()
    def suggest(self, n: int, skipped: Array, reserved: Array) -> Array:
        """Return up to n open rows that teach most; `reserved` ones come last."""
        candidates = Candidates.of(self.index, np.union1d(self.rows, skipped), reserved)
        if n == 0 or len(candidates.fresh) == 0:
            return candidates.complete(candidates.fresh, n)
        ranked = self._rank(candidates, skipped, n)
        return candidates.complete(self._with_scarce(ranked, candidates, n), n)

    @one_threaded_blas()
    def find(
        self, n: int, code: int, skipped: Array, reserved: Array, is_dry: bool
    ) -> Array:
        """Return the open rows most likely of a class; `reserved` ones come last."""
        found, asked = self.rows[self.codes == code], np.union1d(self.rows, skipped)
        # Copies count too: each is one more row of the class.
        is_open = np.ones(len(self.index), bool)
        is_open[asked] = is_open[reserved] = False
        candidates = Candidates(self.index, asked, np.flatnonzero(is_open))
        if n == 0 or len(candidates.fresh) == 0:
            return candidates.complete(candidates.fresh, n)
        ranked = search.rank(candidates, found, n, self.seed, is_dry)
        return candidates.complete(ranked, n)

    @one_threaded_blas()
    def suspicions(self) -> Array:
        """Return the probability that each label is wrong."""
        if self.n_classes < 2 or len(self.rows) == 0:
            return np.zeros(len(self.rows))
        return self._doubts[1, self._distinct[1]] * ~self.is_confirmed

    @one_threaded_blas()
    def classifier(self, template: Any, classes: Array) -> BudgetedS3VMClassifier:
        """Return a copy of the template that follows the posterior."""
        estimator, index = for_classes(template, classes), self.index
        rows, seed = self._distinct[0], self.seed
        # The sketch's size, not the pool's, is what the solver has to find memory for.
        counts = replace(
            Counts.of(rows, len(classes)), n_unlabeled=len(index.prototypes)
        )
        model = training.new_model(estimator, index.settings, counts, seed)
        model.columns = index.columns
        check_weighted_classes(counts.class_totals * model.class_factors, classes)

        most_labeled, most_unlabeled = model.capacity
        labeled = cluster_rows(
            rows, most_labeled, index.is_sparse, [seed], None, keep_exemplars=True
        )
        unlabeled = index.prototypes
        if most_unlabeled == 0:
            unlabeled = unlabeled.take([])
            if isinstance(
                estimator.class_prior, str
            ):  # there is nothing to estimate from
                model.settings = replace(model.settings, class_prior="labels")
        elif most_unlabeled < len(unlabeled):
            unlabeled = merge_down(index.anchors, most_unlabeled)
        model.counts = replace(counts, n_unlabeled=len(index))
        model.memory = Sketch(labeled, unlabeled).distinct()
        others = index.rows(np.flatnonzero(~index.cells.is_junk))
        model.solved = spectral.solve(
            model, rows, self.posterior, self._doubts[0], others
        )
        estimator._model = model
        return estimator

    @cached_property
    def _distinct(self) -> tuple[Rows, Array]:
        """The labeled rows with copies merged, and each label's place among them."""
        kinds = self._kinds(self.rows, self.codes)
        originals = self.index.cells.originals[self.rows]
        keys = originals * (kinds.max(initial=0) + 1) + kinds
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        rows = self.index.rows(self.rows[firsts], self.codes[firsts])
        return replace(rows, weights=np.bincount(places).astype(float)), places

    @cached_property
    def _doubts(self) -> Array:
        """The probabilities that each distinct label is random, and wrong."""
        rows = self._distinct[0]
        n_groups = -(-len(rows) // max(MOST_NODES, self.n_classes))
        # Clusters would hide single labels, so many are judged in separate groups. A
        # small class joins every group, where it would otherwise have no peers.
        groups, doubts = deal(rows.codes, n_groups), np.empty((2, len(rows)))
        is_shared = np.bincount(rows.codes)[rows.codes] < 2 * n_groups
        for members in ((groups == group) | is_shared for group in range(n_groups)):
            points = rows.take(members).as_prototypes(self.index.is_sparse)
            judge = self._condition(points, members) if n_groups > 1 else self.posterior
            doubts[:, members] = judge.fit.flips, judge.fit.suspicions
        return doubts

    def _kinds(self, rows: Array, codes: Array) -> Array:
        """Return numbers that tell apart the labels that must not be merged."""
        return codes

    def _rank(self, candidates: Candidates, skipped: Array, n: int) -> Array:
        posterior = self.posterior if self.n_classes > 1 else None
        given = posterior, self.rows, skipped, n, self.seed
        return selection.rank(candidates, *given, self.index.nodes)

    def _with_scarce(self, ranked: Array, candidates: Candidates, n: int) -> Array:
        """Give a class with few labels its share of the batch, from a search for it."""
        codes, counts = np.unique(self.codes, return_counts=True)
        if not 1 < len(counts) <= n or counts.min() >= SCARCE * counts.mean():
            return ranked
        found, size = self.rows[self.codes == codes[counts.argmin()]], n // len(counts)
        sought = search.rank(candidates, found, size, self.seed)[:size]
        others = ranked[~np.isin(ranked, sought)]
        return np.insert(others, min(n - size, len(others)), sought)

    def _condition(self, points: Prototypes, which: Array | slice | None) -> Posterior:
        """Condition on these of the distinct labels, or else on clusters of them."""
        labels = Labels.of(points, None if which is None else self._is_confirmed[which])
        index = self.index
        return Posterior.of(index.basis, labels, index.metric, index.settings)

    @cached_property
    def _is_confirmed(self) -> Array:
        """Whether each distinct label is."""
        return np.bincount(self._distinct[1], self.is_confirmed) > 0
