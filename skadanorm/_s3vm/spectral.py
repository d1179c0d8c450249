"""The default solver: sketch the rows, fit a Gaussian process, make an SVM follow it.

The module implements `model.state.Solver`, and its memory is a sketch.
"""

from dataclasses import replace
from typing import TypeVar
from warnings import warn

import numpy as np
import scipy.sparse as sp

from skadanorm._base.progress import Progress
from skadanorm._base.threads import one_threaded_blas
from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.kernels import Radial
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import MOST_NODES, Posterior
from skadanorm._s3vm.gp.predictive import predictive
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.model.state import Counts, Model
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.rows import distinct
from skadanorm._s3vm.sketch.spacing import fixed_gamma
from skadanorm._s3vm.sketch.summary import Sketch, merge_sketches, sketch_rows
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.svm.machine import N_FOLDS, SVM
from skadanorm._s3vm.svm.width import NARROWEST, choose_width

Labeled = TypeVar("Labeled", Prototypes, Rows)
PEAK_MATRICES = 10  # square ones, over all support vectors, that are alive at once
COARSE = 0.5  # with fewer clusters a label, folds judge C better than a posterior
# Many labels drive a hinge's scores to -1 or 1, which say nothing of probabilities. If
# the loss is quadratic between those, the best score is twice the probability, less 1.
ROUNDING = 2.0

from_record = Sketch.from_record


def workspace_bytes(settings: Settings, counts: Counts) -> int:
    """Return the peak size of the solver's matrices."""
    n_vectors = settings.basis_size(counts.n_labeled, counts.n_unlabeled)
    return 8 * PEAK_MATRICES * n_vectors**2


def n_steps() -> int:
    """It sketches, then solves."""
    return 2


def has_learned(memory: Sketch) -> bool:
    """Return whether the sketch holds a label."""
    return len(memory.labeled) > 0


def add_classes(memory: Sketch, positions: Array, n_classes: int) -> Sketch:
    """Return the sketch in which class code i has become `positions[i]`."""
    return replace(memory, labeled=memory.labeled.recoded(positions))


def fit(model: Model, rows: Rows, progress: Progress, n_jobs: int | None) -> Model:
    """Sketch the rows, and solve while the labeled ones are still at hand."""
    progress.begin_step("sketch")
    sketch = sketch_rows(rows, model.capacity, [model.seed], n_jobs)
    progress.end_step(f"sketched {len(rows)} distinct rows")
    progress.begin_step("solve")
    model = replace(model, memory=sketch.distinct())
    is_labeled = rows.codes != UNLABELED
    model.solved = solve(model, rows.take(is_labeled), others=rows.take(~is_labeled))
    summary = f"solved, C_graph={model.solved.C_graph:.3g}"
    progress.end_step(summary, lambda: {"_model": model})
    return model


def update(model: Model, rows: Rows, n_jobs: int | None) -> Sketch:
    """Merge the batch's sketch into that of the earlier ones."""
    batch = sketch_rows(distinct(rows), model.capacity, [model.seed], n_jobs)
    return (
        merge_sketches(model.memory, batch, model.capacity) if model.memory else batch
    )


@one_threaded_blas()
def solve(
    model: Model,
    rows: Rows | None = None,
    posterior: Posterior | None = None,
    flips: Array | None = None,
    others: Rows | None = None,
) -> Expansion:
    """Return the function of a model's sketch.

    A caller that has the labeled rows gives them, with a sketch that is `distinct`. It
    may also have their posterior, the probability that each label is random, and the
    `others` that the unlabeled prototypes stand for.
    """
    sketch = model.memory.distinct() if rows is None else model.memory
    rows = sketch.labeled.as_rows() if rows is None else rows
    totals, prior = model.counts.class_totals, model.settings.class_prior
    is_present = totals * model.class_factors > 0
    if is_present.sum() == 1:
        nothing = sketch.labeled.centers[:0]
        return Expansion.constant(nothing, model.metric).among(is_present)
    if not (is_present.all() and len(sketch.unlabeled)):
        posterior = None
        flips = None if flips is None else flips[is_present[rows.codes]]
    if len(sketch.unlabeled) == 0 and str(prior) == "estimate":
        prior = "labels"
        warn(
            "class_prior='estimate' needs unlabeled rows, and C_graph and "
            "budget_unlabeled above 0. The labels' class shares are used instead."
        )
    prior = prior if isinstance(prior, str) else prior[is_present]

    def weighted(part: Labeled) -> Labeled:
        """A class's weight is that of each of its rows. Absent classes are left out."""
        part = part.take(is_present[part.codes])
        codes = (np.cumsum(is_present) - 1).astype(np.int32)[part.codes]
        weights = part.weights * model.class_factors[part.codes]
        return replace(part, codes=codes, weights=weights)

    sketch = Sketch(weighted(replace(sketch.labeled, exemplars=None)), sketch.unlabeled)
    known = weighted(rows), prior, posterior, flips, others
    expansion, shares = _solve(model, sketch, *known)
    if str(prior) != "labels":
        ratios = shares / shares.sum() * totals[is_present].sum() / totals[is_present]
        expansion = expansion.with_offsets(np.log(ratios))
    return expansion.among(is_present)


def _solve(
    model: Model,
    sketch: Sketch,
    rows: Rows,
    prior: str | Array,
    posterior: Posterior | None,
    flips: Array | None,
    others: Rows | None,
) -> tuple[Expansion, Array]:
    """Return the function for rows drawn as the labels were, and the class shares."""
    settings, labeled, unlabeled = model.settings, sketch.labeled, sketch.unlabeled
    labels, metric = Labels.of(_nodes(labeled, rows)), model.metric
    is_clustered, n_classes = labels.points.spreads.any(), len(labels.counts)
    # Below 1, a posterior sees only clusters of the rows, and has less to say.
    resolution = min(len(labels) / len(rows), 1) if is_clustered else 1
    is_coarse = resolution < COARSE and len(rows) >= N_FOLDS * n_classes
    if len(unlabeled) or metric.is_learned or labels.copies.max() > 1:
        basis = posterior.basis if posterior else _basis(unlabeled, labels, settings)
        posterior = posterior or Posterior.of(basis, labels, metric, settings)
        if flips is None and not is_clustered:
            rows, flips = labels.points.as_rows(), posterior.fit.flips
        radial, noise = posterior.kernels[0], posterior.noise / (1 - posterior.noise)
        assert isinstance(radial, Radial)
        metric, gamma = radial.metric if metric.is_learned else metric, radial.gamma
    if not posterior or (is_coarse and not metric.is_learned):
        points = concatenate(unlabeled, labels.points)
        gamma, noise = choose_width(labels, fixed_gamma(settings.gamma, points))
    elif not metric.is_learned and settings.gamma == "adaptive":
        # To follow the posterior, kernels must be near the anchors' spacing in width.
        best = choose_width(labels, None)[0]
        gamma = float(np.clip(best, gamma / NARROWEST, gamma * NARROWEST))

    if len(labeled) > (budget := settings.budget_labeled or len(labeled)):
        labeled = merge_down(replace(labeled, codes=0 * labeled.codes), budget)
    # A label that is as likely wrong as right pulls as much one way as the other.
    trust = np.ones(len(rows)) if flips is None else np.maximum(1 - 2 * flips, 1e-6)
    C = settings.C or labels.C_times_noise / noise
    vectors = unlabeled.centers, labeled.centers
    svm = SVM(vectors, metric, gamma, rows, trust, n_classes, C, settings.max_iter)
    may_change_C = is_coarse and settings.C is None
    if is_clustered and settings.C is None:
        svm = replace(svm, rounding=ROUNDING)
    if not posterior:
        svm, fitted = svm.cross_validated(may_change_C)
        return svm.alone(fitted), labels.counts if isinstance(prior, str) else prior
    svm, calibration = svm.cross_validated(may_change_C) if is_coarse else (svm, None)
    targets, shares, C_graph = predictive(posterior, prior, others)
    # The posterior may lack a part of the classes' weights, which multiplies the odds.
    lacking = np.log(labels.class_weights * labels.counts / posterior.labels.counts)
    # n labels of a class cannot show odds beyond n to 1, so it is held to that.
    lacking /= max(np.ptp(lacking) / np.log1p(labels.counts.mean()), 1)
    targets = replace(targets, logits=targets.logits + lacking)
    expansion = svm.following(targets, resolution**2, calibration)
    return replace(expansion, C_graph=settings.C_graph or C_graph), shares


def _nodes(labeled: Prototypes, rows: Rows) -> Prototypes:
    """Return the labels, as finely as a posterior can afford."""
    size = max(MOST_NODES, labeled.codes.max() + 1)
    if labeled.spreads.any() and len(labeled) < min(len(rows), 0.9 * size):
        return cluster_rows(rows, size, sp.issparse(labeled.centers), [0], None)
    return merge_down(labeled, size)


def _basis(unlabeled: Prototypes, labels: Labels, settings: Settings) -> Basis:
    """Labeled points join the unlabeled ones as anchors while that costs little."""
    # Heavy labels say that a class matters, not that its rows are many.
    weights = labels.weights * labels.class_weights.min()
    joining = replace(labels.points, weights=weights)
    if len(unlabeled) == 0:
        return Basis(joining, 0, settings.gamma)
    joining = joining.take(slice(max(MOST_NODES - len(unlabeled), 0)))
    return Basis(concatenate(unlabeled, joining), settings.n_neighbors, settings.gamma)
