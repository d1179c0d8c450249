"""Which rows to label next: those that are expected to lower the error most.

A label at x settles the share cov(a, x)^2 / (var(a) var(x)) of what is unknown at an
anchor a, noise included, and more the less its class can be foreseen. Summed over the
anchors by weight and by their risk of error, that is the gain of x. A batch is chosen
greedily, each row lowering the gains of its like.
"""

from collections.abc import Callable

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import Basis, Nodes
from skadanorm._s3vm.gp.posterior import (
    START_NOISE,
    Latent,
    Posterior,
    prior_covariance,
)
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.sketch.junk import copy_distance
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.ordering import Candidates

# The shortlist: a longer one costs its square, and chose no better.
LEAST_SHORTLIST, SHORTLIST_PER_ROW = 400, 5
# Past this many, the rest of a batch is drawn by risk alone, as the shortlist is. It
# also bounds the skipped rows that a batch steers away from.
LARGEST_GREEDY_BATCH = 300
# A skip counts as a very noisy label, so that a few cannot hide a whole class.
SKIP_NOISE = 5.0
# Junk is always uncertain, so a row's worth falls as this power of its isolation. That
# starts a little beyond the data's edge, where a rare class's rows lie.
ISOLATION_POWER, EDGE = 4, 1.5
LEAST_RISK = 0.02  # in drawing the shortlist, since an anchor is not each of its rows
# A label seldom changes a decision unless its own row is near the boundary, so a row's
# gain goes with this power of its risk. That is what leads to a rare class's rows.
RISK_POWER = 3
# But where classes overlap, labels on the boundary alone never show how steep it is. So
# risks this near a half count alike, unless a class is rarer than that.
BOUNDARY_WIDTH = 0.2


def rank(
    candidates: Candidates,
    posterior: Posterior | None,
    labeled: Array,
    skipped: Array,
    n: int,
    seed: int,
    place: Callable[[Array], Nodes],
    doubts: Array | None = None,
) -> Array:
    """Order the fresh rows: the greedy batch, others by risk, and near-copies last.

    With fewer than two classes there is no posterior, and the batch covers the prior.
    `place` puts rows in the basis, and `doubts` favours rows whose guess may be wrong.
    """
    index, n_greedy = candidates.index, min(n, LARGEST_GREEDY_BATCH)
    rng, basis = np.random.default_rng([seed, len(candidates.asked)]), index.basis
    cells = index.cells.anchors[candidates.fresh]
    risks = _risks(posterior.at_anchors) if posterior else np.ones(len(index.anchors))
    risks = risks[cells] if doubts is None else doubts[candidates.fresh]
    # Risky cells come first, and a crowded cell gets no more draws.
    rates = (risks / risks.max() + LEAST_RISK) / np.bincount(cells)[cells]
    rows = candidates.fresh[np.argsort(rng.exponential(size=len(cells)) / rates)]
    shortlist, rest = np.split(
        rows, [max(LEAST_SHORTLIST, SHORTLIST_PER_ROW * n_greedy)]
    )

    # A skip says nothing of the classes, but the rows around it are as little use.
    seen = skipped if posterior else candidates.asked
    seen = seen[rng.permutation(len(seen))[:LARGEST_GREEDY_BATCH]]
    nodes, own = place(np.append(shortlist, seen)), slice(len(shortlist))
    points = nodes.points
    effects, among, worths = (
        _given(posterior, nodes) if posterior else _prior(basis, nodes)
    )
    noises = np.full(len(points), posterior.noise if posterior else START_NOISE)
    noises[len(shortlist) :][~np.isin(seen, labeled)] = SKIP_NOISE
    isolations = np.maximum(index.cells.isolations[shortlist] / EDGE, 1)
    worths = worths[own] * isolations**-ISOLATION_POWER

    limit = copy_distance(basis.spacing.distances) * basis.spacing.unit
    is_copy = _least_distances(index, points.take(own), candidates.asked) <= limit
    are_copies = pairwise_distances(points.centers[own]) <= limit
    picks = greedy(effects, among, noises, worths, ~is_copy, are_copies, n_greedy)
    is_copy |= are_copies[picks].any(axis=0)
    is_left = np.ones(len(shortlist), bool)
    is_left[picks] = False
    parts = shortlist[picks], shortlist[~is_copy], rest, shortlist[is_copy & is_left]
    return np.concatenate(parts)


def _risks(latent: Latent) -> Array:
    """Return the probability of an error at each point."""
    return 1 - latent.probabilities.max(axis=1) + 1e-12


def _given(posterior: Posterior, nodes: Nodes) -> tuple[Array, Array, Array]:
    """Return weighted covariances with the anchors, the points' own, and worths."""
    anchors, latent = posterior.at_anchors, posterior.at(nodes)
    shares = posterior.basis.shares
    weights = shares * _risks(anchors) / (anchors.variances + posterior.noise)
    at_boundary = 0.5 - min((shares @ anchors.probabilities).min(), BOUNDARY_WIDTH)
    effects = posterior.covariance(latent, anchors) * np.sqrt(weights)
    worths = np.minimum(_risks(latent), at_boundary) ** RISK_POWER
    return effects, posterior.covariance(latent, latent), worths


def _prior(basis: Basis, nodes: Nodes) -> tuple[Array, Array, Array]:
    """Return the same without labels."""
    terms = basis.terms
    weights = np.ones(len(terms) + 1) / len(terms)
    own, anchors = ([term.at(at) for term in terms] for at in (nodes, basis.nodes))
    effects = prior_covariance(own, anchors, weights) * np.sqrt(basis.shares)
    return effects, prior_covariance(own, own, weights), np.ones(len(effects))


def _least_distances(index: Index, points: Prototypes, positions: Array) -> Array:
    """Return each point's squared distance to the nearest of these rows."""
    to_points = Distances(points.centers)
    least, rows = np.full(len(points), np.inf), index.rows(positions)
    for block in to_points.blocks(index.X, len(rows)):
        least = np.minimum(least, to_points(rows.take(block).features()).min(axis=0))
    return least / to_points.gamma


def greedy(
    effects: Array,
    among: Array,
    noises: Array,
    worths: Array,
    is_open: Array,
    are_copies: Array,
    n: int,
) -> Array:
    """Pick n of the first points, which have worths. The others are observed first.

    A pick changes the matrices by a low rank, so only their diagonals are updated.
    """
    overlaps, picks = effects @ effects.T, list(range(len(worths), len(among)))
    variances, gains = among.diagonal().astype(np.float64), overlaps.diagonal().copy()
    # For each pick: its covariances, and the multiple of its effects that rows lose.
    columns, shares, halves = np.zeros((3, n + len(picks), len(among)))
    for at in range(len(columns)):
        totals = np.maximum(variances, 0) + noises
        if at == len(picks):
            if not is_open.any():
                break
            values = worths * (gains / totals)[: len(worths)]
            picks.append(int(np.where(is_open, values, -np.inf).argmax()))
            is_open = is_open & ~are_copies[picks[-1]]
        pick = picks[at]
        columns[at] = among[pick] - shares[:at, pick] @ columns[:at]
        shares[at] = columns[at] / totals[pick]
        lost = shares[:at, pick] @ halves[:at] + halves[:at, pick] @ shares[:at]
        halves[at] = overlaps[pick] - lost - shares[at] * gains[pick] / 2
        gains -= 2 * shares[at] * halves[at]
        variances -= columns[at] * shares[at]
    return np.array(picks[len(among) - len(worths) :], np.intp)
