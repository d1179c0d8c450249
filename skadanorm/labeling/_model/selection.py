"""Which rows to label next: those that are expected to lower the error most.

A label at x settles the share cov(a, x)^2 / (var(a) var(x)) of what is unknown at an
anchor a, noise included, and more the less its class can be foreseen. Summed over the
anchors by weight and by their risk of error, that is the gain of x. A batch is chosen
greedily, each row lowering the gains of its like.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.posterior import Latent, Posterior
from skadanorm._s3vm.gp.propagation import START_NOISE, mixture
from skadanorm._s3vm.metric.distances import Distances, pairwise_distances
from skadanorm._s3vm.sketch.cleaning import copy_distance
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm.labeling._model.cells import isolations_at
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.ordering import Candidates

# The shortlist: a longer one costs its square, and chose no better.
LEAST_SHORTLIST, SHORTLIST_PER_ROW = 400, 5
# Past this many, the rest of a batch is drawn by risk alone, as the shortlist is.
LARGEST_GREEDY_BATCH = 300
MOST_SKIPPED_NODES = 300  # bounds the cost of steering away from skipped rows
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


@dataclass(frozen=True)
class Outlook:
    """What the labels leave open, at the anchors and at some rows."""

    anchor_weights: Array  # risks over variances
    risks: Array  # of the rows
    to_anchors: Array  # covariances, a row for each of the rows
    among: Array
    noise: float


def rank(
    candidates: Candidates,
    posterior: Posterior | None,
    labeled: Array,
    skipped: Array,
    n: int,
    seed: int,
) -> Array:
    """Order the fresh rows: the greedy batch, others by risk, and near-copies last.

    With fewer than two classes there is no posterior, and the batch covers the prior.
    """
    index, n_greedy = candidates.index, min(n, LARGEST_GREEDY_BATCH)
    rng = np.random.default_rng([seed, len(candidates.asked)])
    risks = np.ones(len(index.anchors))
    if posterior is not None:
        risks = _risks(posterior.at_anchors)
    rows = _draw(candidates.fresh, index.cells.anchors[candidates.fresh], risks, rng)
    size = max(LEAST_SHORTLIST, SHORTLIST_PER_ROW * n_greedy)
    shortlist, rest = rows[:size], rows[size:]

    # A skip says nothing of the classes, but the rows around it are as little use.
    seen = skipped if posterior else candidates.asked
    seen = seen[rng.permutation(len(seen))[:MOST_SKIPPED_NODES]]
    points = index.points(np.append(shortlist, seen))
    outlook = _outlook(posterior, points) if posterior else _prior(index.basis, points)
    noises = np.where(np.isin(seen, labeled), outlook.noise, SKIP_NOISE)
    points = points.take(slice(len(shortlist)))
    limit = copy_distance(index.basis.spacing.distances) * index.basis.spacing.unit
    is_copy = _least_distances(index, points, candidates.asked) <= limit
    are_copies = pairwise_distances(points.centers) <= limit
    worths = _worths(index, index.cells.isolations[shortlist])
    picks = _greedy(
        _having_seen(outlook, noises), *worths, is_copy, are_copies, n_greedy
    )

    is_copy |= are_copies[picks].any(axis=0)
    is_left = np.ones(len(shortlist), bool)
    is_left[picks] = False
    parts = shortlist[picks], shortlist[~is_copy], rest, shortlist[is_copy & is_left]
    return np.concatenate(parts)


def _risks(latent: Latent) -> Array:
    """Return the probability of an error at each point."""
    return 1 - latent.probabilities.max(axis=1) + 1e-12


def _outlook(posterior: Posterior, points: Prototypes) -> Outlook:
    anchors, latent = posterior.at_anchors, posterior.at(points)
    least_share = (posterior.basis.shares @ anchors.probabilities).min()
    at_boundary = 0.5 - min(least_share, BOUNDARY_WIDTH)
    return Outlook(
        _risks(anchors) / (anchors.variances + posterior.noise),
        np.minimum(_risks(latent), at_boundary) ** RISK_POWER,
        posterior.covariance(latent, anchors),
        posterior.covariance(latent, latent),
        posterior.noise,
    )


def _prior(basis: Basis, points: Prototypes) -> Outlook:
    own = basis.place(points).kernels
    weights = np.full(len(own), 1 / len(own))
    to_anchors, among = (
        mixture([a.between(b) for a, b in zip(own, others, strict=True)], weights)
        for others in (basis.nodes.kernels, own)
    )
    risks = np.ones(len(basis.anchors)), np.ones(len(points))
    return Outlook(*risks, to_anchors, among, START_NOISE)


def _draw(rows: Array, cells: Array, risks: Array, rng: np.random.Generator) -> Array:
    """Shuffle the rows, risky cells first. A crowded cell gets no more draws."""
    rates = (risks / risks.max() + LEAST_RISK)[cells] / np.bincount(cells)[cells]
    return rows[np.argsort(rng.exponential(size=len(rows)) / rates)]


def _worths(index: Index, isolations: Array) -> tuple[Array, Array]:
    """Return a weight for each anchor, and for rows of these isolations."""
    anchors = index.anchors
    of_anchors = isolations_at(anchors, np.arange(len(anchors)), anchors.spreads)
    worths = (
        np.maximum(each / EDGE, 1) ** -ISOLATION_POWER
        for each in (of_anchors, isolations)
    )
    return next(worths) * index.basis.shares, next(worths)


def _least_distances(index: Index, points: Prototypes, positions: Array) -> Array:
    """Return each point's squared distance to the nearest of these rows."""
    to_points = Distances(points.centers, None, np.dtype(np.float64))
    least, rows = np.full(len(points), np.inf), index.rows(positions)
    for block in to_points.blocks(index.X, len(rows)):
        shifted = to_points.shift(rows.take(block).features())
        least = np.minimum(least, to_points.measure(shifted).min(axis=0))
    return least / to_points.gamma


def _having_seen(outlook: Outlook, noises: Array) -> Outlook:
    """Return the outlook at the other rows, had the last ones been observed."""
    if len(noises) == 0:
        return outlook
    rest, seen, among = slice(-len(noises)), slice(-len(noises), None), outlook.among
    gains = solve(among[seen, seen] + np.diag(noises), among[seen, rest]).T
    return Outlook(
        outlook.anchor_weights,
        outlook.risks[rest],
        outlook.to_anchors[rest] - gains @ outlook.to_anchors[seen],
        among[rest, rest] - gains @ among[seen, rest],
        outlook.noise,
    )


def _greedy(
    outlook: Outlook,
    anchor_worths: Array,
    worths: Array,
    is_copy: Array,
    are_copies: Array,
    n: int,
) -> Array:
    """Return the picks among the outlook's rows.

    A pick changes the matrices by a low rank, so only their diagonals are updated.
    """
    among, weights = outlook.among, worths * outlook.risks
    effects = outlook.to_anchors * np.sqrt(anchor_worths * outlook.anchor_weights)
    overlaps = effects @ effects.T
    variances, gains = among.diagonal().astype(np.float64), overlaps.diagonal().copy()
    # For each pick: its covariances, and the multiple of its effects that rows lose.
    columns, shares, halves = np.zeros((3, n, len(weights)))

    picks: list[int] = []
    is_open = ~is_copy
    while (at := len(picks)) < n and is_open.any():
        totals = np.maximum(variances, 0) + outlook.noise
        pick = int(np.where(is_open, weights * gains / totals, -np.inf).argmax())
        picks.append(pick)
        is_open &= ~are_copies[pick]
        columns[at] = among[pick] - shares[:at, pick] @ columns[:at]
        shares[at] = columns[at] / totals[pick]
        lost = shares[:at, pick] @ halves[:at] + halves[:at, pick] @ shares[:at]
        halves[at] = overlaps[pick] - lost - shares[at] * gains[pick] / 2
        gains -= 2 * shares[at] * halves[at]
        variances -= columns[at] * shares[at]
    return np.array(picks, np.intp)
