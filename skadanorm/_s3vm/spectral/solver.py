"""From a sketch to a model: choose the width, teach, train the SVM, calibrate."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from skadanorm._s3vm.calibration import DEFAULT_SHARPNESS, fit_sharpness
from skadanorm._s3vm.clusters import Clusters, Rows, concatenate
from skadanorm._s3vm.expansion import Expansion, class_scores
from skadanorm._s3vm.geometry import Geometry, fixed_gamma
from skadanorm._s3vm.kmeans import cluster_rows
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sketch import Sketch
from skadanorm._s3vm.spectral.evidence import LEAST_NOISE, Targets, choose_rbf
from skadanorm._s3vm.spectral.student import (
    Examples,
    Guidance,
    project,
    train_student,
)
from skadanorm._s3vm.spectral.teacher import Lesson, teach
from skadanorm._s3vm.ward import merge_down
from skadanorm._typing import Array

Labeled = TypeVar("Labeled", Clusters, Rows)

# Choosing costs the cube of the labeled nodes, so more labels are clustered to this.
MOST_LABELED_NODES = 1000
# C times the noise: the hinge is then as steep as the squared loss at a wrong sign.
HINGE_SLOPE = 2.0
# The cost of missing the teacher's score, for a cluster of average weight.
GUIDANCE_WEIGHT = 30.0
GUIDED_C = 30.0
LARGEST_GUIDED_SCORE = 3.0  # class weights must not drive the scores beyond all margins
DEFAULT_MAX_ITER = 500
# A class without labels scores this far below the mean of the others.
ABSENT_GAP = 10.0
# Square float64 matrices, over all support vectors, that are alive at the peak.
PEAK_MATRICES = 10


@dataclass(frozen=True)
class _Choice:
    """What the labels chose, in the caller's units."""

    gamma: float
    C: float
    lesson: Lesson | None


def solve(
    sketch: Sketch, settings: Settings, class_factors: Array, rows: Rows | None = None
) -> Expansion:
    """Return the model. `rows`, if given, are all the labeled rows of the sketch."""
    totals = np.bincount(
        sketch.labeled.codes, sketch.labeled.weights, len(class_factors)
    )
    is_present = totals * class_factors > 0
    recoded = (np.cumsum(is_present) - 1).astype(np.int32)

    def of_present(labeled: Labeled) -> Labeled:
        kept = is_present[labeled.codes]
        labeled = labeled if kept.all() else labeled.take(kept)
        return replace(labeled, codes=recoded[labeled.codes])

    if is_present.sum() == 1:
        expansion = _constant(sketch.labeled)
    else:
        expansion = _solve_for_present(
            Sketch(of_present(sketch.labeled), sketch.unlabeled),
            settings,
            class_factors[is_present],
            None if rows is None else of_present(rows),
        )
    return expansion if is_present.all() else _add_absent(expansion, is_present)


def workspace_bytes(n_vectors: int) -> int:
    """Return the peak size of the solver's matrices."""
    return 8 * PEAK_MATRICES * n_vectors**2


def _solve_for_present(
    sketch: Sketch, settings: Settings, factors: Array, rows: Rows | None
) -> Expansion:
    labeled, unlabeled, n_classes = sketch.labeled, sketch.unlabeled, len(factors)
    are_clustered = rows is not None and len(rows) > len(labeled)
    nodes = _labeled_nodes(labeled, rows if are_clustered else None, n_classes)
    choice = _choose(unlabeled, nodes, settings, n_classes)

    if rows is not None and are_clustered:
        spreads = np.zeros(len(rows))
    else:
        rows = Rows(
            labeled.centers, np.arange(len(labeled)), labeled.codes, labeled.weights
        )
        spreads = labeled.spreads
    weights = rows.weights * factors[rows.codes]
    totals = np.bincount(rows.codes, weights)
    examples = Examples(replace(rows, weights=choice.C * weights), spreads, n_classes)

    guidance = sharpness = None
    if choice.lesson is not None:
        guidance, sharpness = _guide(choice.lesson, unlabeled, nodes, factors)
        if len(rows) > len(nodes):  # the teacher's doubts are about clusters, not rows
            sharpness = None
    vectors = _within_budget(labeled, settings.budget_labeled)
    basis = concatenate(unlabeled, vectors)
    max_iter = settings.max_iter or DEFAULT_MAX_ITER
    student = train_student(
        basis, examples, guidance, choice.gamma, max_iter, sharpness is None
    )
    if sharpness is None:
        tested = student.held_out
        sharpness = fit_sharpness(
            student.held_out_scores, rows.codes[tested], weights[tested], totals
        )

    dual_coef = student.dual_coef
    if guidance is None and len(vectors) == len(rows) and student.is_support.any():
        dual_coef = project(vectors, dual_coef, student.is_support, choice.gamma)
        vectors = vectors.take(student.is_support)
    share = 0.0 if choice.lesson is None else choice.lesson.graph_share
    return Expansion(
        unlabeled.centers,
        vectors.centers,
        dual_coef,
        student.intercept,
        sharpness,
        choice.gamma,
        choice.C,
        share / max(1 - share, 1e-12) if settings.C_graph is None else settings.C_graph,
        student.n_iter,
        student.converged,
    )


def _labeled_nodes(labeled: Clusters, rows: Rows | None, n_classes: int) -> Clusters:
    """Return the labels in as much detail as choosing can afford."""
    size = max(MOST_LABELED_NODES, n_classes)
    if rows is not None and len(labeled) < 0.9 * size:
        return cluster_rows(rows, size, sp.issparse(labeled.centers), [0], None)
    return merge_down(labeled, size)


def _choose(
    unlabeled: Clusters, nodes: Clusters, settings: Settings, n_classes: int
) -> _Choice:
    everything = concatenate(unlabeled, nodes)
    geometry = Geometry(everything)
    targets = Targets.of(nodes.codes, nodes.weights, n_classes)
    # `targets` has weights of mean 1, and `geometry` its own unit of length.
    slope = HINGE_SLOPE / nodes.weights.mean()
    given_gamma = fixed_gamma(settings.gamma, everything)
    gamma = None if given_gamma is None else given_gamma * geometry.unit
    chosen_gamma, chosen_noise = choose_rbf(geometry, targets, gamma)
    lesson = None
    if len(unlabeled):
        C, C_graph = settings.C, settings.C_graph
        share = None if C_graph is None else C_graph / (1 + C_graph)
        noise = (
            None
            if C is None
            else float(np.clip(slope / C, LEAST_NOISE, 1 / LEAST_NOISE))
        )
        lesson = teach(geometry, targets, settings.n_neighbors, gamma, share, noise)
        # To follow the teacher, kernels must be narrow enough to tell clusters apart.
        chosen_gamma = max(chosen_gamma, geometry.local_gamma)
        chosen_noise = min(chosen_noise, HINGE_SLOPE / GUIDED_C)
    return _Choice(
        given_gamma or chosen_gamma / geometry.unit,
        settings.C or float(slope / chosen_noise),
        lesson,
    )


def _guide(
    lesson: Lesson, unlabeled: Clusters, nodes: Clusters, factors: Array
) -> tuple[Guidance, Array]:
    """Turn the lesson into targets for the SVM, and calibrate its scores."""
    n_classes = len(factors)
    # Left out, a class's only label cannot be predicted, and says nothing.
    weights = nodes.weights * (np.bincount(nodes.codes)[nodes.codes] > 1)
    totals = np.bincount(nodes.codes, nodes.weights)
    scores, left_out = lesson.unlabeled_scores, lesson.left_out_scores
    sharpness = fit_sharpness(left_out, nodes.codes, weights, totals)
    if np.ptp(factors) > 0:
        # Class weights multiply the odds, as in Bayes' rule.
        shifts = np.log(factors) / sharpness.mean()
        shifts -= shifts.mean()
        scores, left_out = scores + shifts, left_out + shifts
        sharpness = fit_sharpness(
            left_out, nodes.codes, weights * factors[nodes.codes], totals * factors
        )
    scores = scores + 2 / n_classes - 1  # from centred signs to the SVM's
    scores -= np.maximum(scores.max(axis=1, keepdims=True) - LARGEST_GUIDED_SCORE, 0)
    scores = np.maximum(scores, -LARGEST_GUIDED_SCORE)
    return Guidance(
        scores if n_classes > 2 else (scores[:, 1:] - scores[:, :1]) / 2,
        GUIDANCE_WEIGHT * unlabeled.weights / unlabeled.weights.mean(),
    ), sharpness


def _within_budget(labeled: Clusters, budget: int | None) -> Clusters:
    """With fewer vectors than classes, the classes have to share them."""
    if budget is None or len(labeled) <= budget:
        return labeled
    return merge_down(replace(labeled, codes=np.zeros_like(labeled.codes)), budget)


def _constant(labeled: Clusters) -> Expansion:
    nothing = labeled.take([]).centers
    sharpness = np.full(1, DEFAULT_SHARPNESS)
    return Expansion(
        nothing, nothing, np.zeros((1, 0)), np.zeros(1), sharpness, 1.0, 1.0, 0.0, 0
    )


def _add_absent(expansion: Expansion, is_present: Array) -> Expansion:
    """Give the classes without labels scores that never win."""
    parts = np.column_stack([expansion.dual_coef, expansion.intercept])
    if is_present.sum() == 2:
        parts = class_scores(parts.T).T
    full = np.tile(parts.mean(axis=0), (len(is_present), 1))
    full[:, -1] -= ABSENT_GAP
    full[is_present] = parts
    if len(is_present) == 2:
        full = (full[1:] - full[:1]) / 2
    sharpness = np.full(len(is_present), DEFAULT_SHARPNESS)
    sharpness[is_present] = expansion.sharpness
    return replace(
        expansion,
        dual_coef=full[:, :-1].copy(),
        intercept=full[:, -1].copy(),
        sharpness=sharpness,
    )
