"""The rows most likely of one class, for a reader who wants them all.

The classifier's posterior is a poor guide to the last few: it learns how common a class
is from labels that were sought for being of it, and trusts the graph, which the odd
members do not follow. So rows are ranked by a Gaussian-process regression on the same
labels, whose prior says that a row is not of the class. It needs no other class.

That order leaves a kind of row that is unlike every find to the very end, whereas the
bound on what is left assumes that no row comes later than at random. So a search that
has run dry takes turns with a second order, which goes where nothing has been read.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.metric.relevance import learn_components
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.ordering import Candidates

# The kernel is 1 / (1 + gamma d^2), whose long tail keeps ranking rows that are unlike
# every find. This is gamma times the rows' variance.
GAMMA = 1.5
NOISE = 1.0
# Below the 0 of other classes' rows, so that rows like none that was read come last.
PRIOR_MEAN = -0.05
MOST_NODES = 1500  # more labels are clustered
# Of a larger pool, this many rows are scored: from the best cells, and some at random.
MOST_SCORED, RANDOM_SHARE = 20_000, 0.25
N_PROBES = 200  # anchors whose variance is measured


def rank(
    candidates: Candidates, found: Array, n: int, seed: int, is_dry: bool = False
) -> Array:
    """Order at least n fresh rows, given the asked ones that are of the class."""
    index, rows = candidates.index, candidates.asked
    codes = np.isin(rows, found).astype(np.int32)
    nodes = cluster_rows(
        index.rows(rows, codes), MOST_NODES, index.is_sparse, [seed], None
    )
    scorers = [_scorer(index, nodes, metric) for metric in _metrics(index, nodes)]

    def score(coordinates: Matrix, spreads: Array) -> Array:
        return np.sum([each(coordinates, spreads) for each in scorers], axis=0)

    fresh, rng = candidates.fresh, np.random.default_rng([seed, len(rows)])
    if len(fresh) > max(MOST_SCORED, n):
        of_cells = score(index.anchors.centers, index.anchors.spreads)
        of_cells[index.cells.anchors[found]] = np.inf
        priorities = of_cells[index.cells.anchors[fresh]]
        chance = RANDOM_SHARE * MOST_SCORED / len(fresh)
        priorities[rng.random(len(fresh)) < chance] = np.inf
        order = np.lexsort((rng.random(len(fresh)), -priorities))
        fresh = np.sort(fresh[order[: max(MOST_SCORED, n)]])
    scores = [
        score(index.rows(block).features(), np.zeros(len(block)))
        for block in np.array_split(fresh, len(fresh) // 1000 + 1)
    ]
    ranked = fresh[np.argsort(-np.concatenate(scores), kind="stable")]
    if not is_dry:
        return ranked
    some = rng.choice(candidates.fresh, min(len(fresh), MOST_NODES), replace=False)
    others = some[_unlike_misses(index, nodes, some, min(n // 2 + 1, len(some)))]
    # The turns go by the rows read, since a reader may ask for one row at a time.
    turns = np.insert(ranked, np.arange(len(others)) + len(rows) % 2, others)
    return turns[np.sort(np.unique(turns, return_index=True)[1])]


def _unlike_misses(index: Index, nodes: Prototypes, rows: Array, n: int) -> list[int]:
    """Pick rows that are far from any miss, for how far they are from a find.

    Each pick is taken for a miss, so that the next goes elsewhere.
    """
    coordinates = index.metric.project(index.rows(rows).features())
    to_rows = Distances(coordinates, None, index.X.dtype)

    def distances(points: Matrix) -> Array:
        return to_rows.measure(to_rows.shift(points)).clip(min=1e-6)

    to_nodes, picks = distances(index.metric.project(nodes.centers)), []
    to_miss, to_find = (to_nodes[nodes.codes == code].min(axis=0) for code in (0, 1))
    for _ in range(n):
        picks.append(int(np.argmax(to_miss / to_find)))
        to_miss = np.minimum(to_miss, distances(coordinates[picks[-1:]])[0])
    return picks


def _metrics(index: Index, nodes: Prototypes) -> list[Metric]:
    """A learned metric sees through useless columns; the plain one finds new kinds."""
    metric = index.metric
    if not metric.is_learned or nodes.codes.all():
        return [metric]
    components = learn_components(nodes.centers, nodes.codes, np.ones(len(nodes)))[0]
    return [metric, replace(metric, components=components)]


def _scorer(
    index: Index, nodes: Prototypes, metric: Metric
) -> Callable[[Matrix, Array], Array]:
    """Return the regression's mean, as a function of coordinates and spreads."""
    probes = index.anchors.take(slice(None, None, len(index.anchors) // N_PROBES + 1))
    probes = replace(probes, centers=metric.project(probes.centers))
    gamma = GAMMA / Spacing.of(probes).unit
    centers = metric.project(nodes.centers)
    to_nodes = Distances(centers, gamma, index.X.dtype)

    def kernel(exponents: Array, spreads: Array) -> Array:
        exponents += 1 + gamma * nodes.spreads
        exponents += gamma * spreads[:, np.newaxis]
        return np.reciprocal(exponents, out=exponents)

    gram = kernel(gamma * pairwise_distances(centers), nodes.spreads)
    gram += np.diag(NOISE / nodes.weights)
    duals = np.linalg.solve(gram, nodes.codes - PRIOR_MEAN)  # SciPy's holds the GIL

    def score(coordinates: Matrix, spreads: Array) -> Array:
        exponents = to_nodes.measure(to_nodes.shift(metric.project(coordinates)))
        return kernel(exponents, spreads) @ duals.astype(exponents.dtype)

    return score
